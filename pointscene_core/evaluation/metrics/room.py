"""Everything that is measured in one room."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pointscene_core.data.sample import Sample
from pointscene_core.evaluation.metrics import layout
from pointscene_core.evaluation.metrics.collisions import count_collisions
from pointscene_core.evaluation.metrics.detection import compare_boxes
from pointscene_core.evaluation.metrics.graph import score_graph
from pointscene_core.evaluation.metrics.masks import compare_masks
from pointscene_core.evaluation.metrics.meshes import RoomMeshes
from pointscene_core.evaluation.metrics.ranking import Comparison, best_class_only, match, true_labels
from pointscene_core.evaluation.metrics.tops import top_errors
from pointscene_core.geometry.boxes import box_corners, wrap_angle
from pointscene_core.models.detections import Detections
from pointscene_core.scene import IN_WALL, Mesh, Scene, Shape

FOUND_IOU = 0.25  # a box that overlaps its object by more has found it
FACING_CLASSES = ("chair", "sofa", "bed")


@dataclass(frozen=True, eq=False)
class Prediction:
    """What was `found` in a sample, with masks over the sample's points and only the walls that are reported.

    `meshes` are in [-0.5, 0.5]^3. `horizontals` are [P, 3] floors and ceilings; None if no layout was looked for.
    `scene` is the assembled one, if these came from one.
    """

    found: Detections
    meshes: Sequence[Mesh] | None = None
    horizontals: Sequence[np.ndarray] | None = None
    scene: Scene | None = None


@dataclass(frozen=True, eq=False)
class Rules:
    """What all rooms are scored with. `classes` are the network's, and `usual` is each one's mean shape.

    Objects from `min_score` up are those that a user would be given. `axis_aligned` scores boxes by their bounds.
    """

    classes: tuple[str, ...]
    min_score: float
    library: Sequence[Shape] = ()
    usual: Mapping[str, Mesh] = field(default_factory=dict)
    axis_aligned: bool = False
    light_fields: bool = False


@dataclass(frozen=True, eq=False)
class RoomScores:
    """A score is absent where the sample lacks the labels, or the prediction the output.

    `turns` are the errors of found objects' fronts in degrees; `shapes` is `RoomMeshes.shape_distances`. `graph` is
    from `score_graph`, and `tops` from `top_errors`.
    """

    comparisons: dict[str, Comparison]
    layouts: dict[str, layout.Tally]
    collisions: int | None
    turns: np.ndarray
    shapes: np.ndarray
    graph: dict[str, layout.Tally]
    tops: np.ndarray


def score_room(sample: Sample, prediction: Prediction, rules: Rules) -> RoomScores:
    found, classes = prediction.found, rules.classes
    if rules.axis_aligned:
        boxes = compare_boxes(
            replace(sample, boxes=_bounds(sample.boxes)), replace(found, boxes=_bounds(found.boxes)), classes
        )
    else:
        boxes = compare_boxes(sample, found, classes)
    reported = best_class_only(found.class_scores) * (found.class_scores >= rules.min_score)
    pairs = _found_pairs(replace(boxes, class_scores=reported))
    comparisons, shapes = {"box": boxes}, np.empty((0, 3))
    if sample.instances is not None and found.owners is not None:
        comparisons["mask"] = compare_masks(sample, found, classes)
    if sample.shapes is not None and prediction.meshes is not None:
        meshes = RoomMeshes(sample, rules.library, found, classes, prediction.meshes)
        comparisons |= {"IoU": meshes.by_iou(), "CD": meshes.by_chamfer()}
        if sample.instances is not None:
            comparisons["PCR"] = meshes.by_coverage()
        if rules.light_fields:
            comparisons["LFD"] = meshes.by_light_field()
        shapes = meshes.shape_distances(pairs, rules.usual)

    facing = pairs[np.isin(true_labels(sample)[pairs[:, 1]], FACING_CLASSES) & sample.has_fronts]
    turns = np.degrees(np.abs(wrap_angle(found.boxes[facing[:, 0], 6] - sample.boxes[facing[:, 1], 6])))
    solid = reported[:, [label not in IN_WALL for label in classes]].any(1)
    collisions = None if prediction.horizontals is None else count_collisions(found.boxes[solid], found.walls)
    graph, tops = {}, np.empty(0)
    if scene := prediction.scene:
        graph = score_graph(sample, scene)
        tops = top_errors(sample, [item for item in scene.objects if item.score >= rules.min_score])
    return RoomScores(comparisons, _layouts(sample, prediction), collisions, turns, shapes, graph, tops)


def _found_pairs(boxes: Comparison) -> np.ndarray:
    """[P, 2] rows of predictions and of the true objects that they found."""
    pairs = np.concatenate([np.column_stack(match(boxes, label, FOUND_IOU)) for label in boxes.classes])
    return pairs[pairs[:, 1] >= 0]


def _layouts(sample: Sample, prediction: Prediction) -> dict[str, layout.Tally]:
    if sample.walls is None or prediction.horizontals is None:
        return {}
    walls = prediction.found.walls
    tallies = {
        "walls_strict": layout.strict_walls(sample.walls, walls),
        "walls_authors": layout.authors_walls(sample.walls, walls),
    }
    if sample.horizontals is not None:
        tallies["all_strict"] = layout.strict_polygons(sample, walls, prediction.horizontals)
        tallies["all_authors"] = layout.authors_polygons(sample, walls)
    return tallies


def _bounds(boxes: np.ndarray) -> np.ndarray:
    return np.column_stack([boxes[:, :3], np.ptp(box_corners(boxes), axis=1), np.zeros(len(boxes))])
