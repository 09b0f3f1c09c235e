"""Predicted meshes against a room's true ones, as DIMR and DOCTR score them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np

from pointscene_core.data.sample import Sample
from pointscene_core.evaluation.metrics.light_field import light_field, light_field_distance
from pointscene_core.evaluation.metrics.ranking import Comparison, best_class_only, true_labels
from pointscene_core.evaluation.metrics.solids import VOXEL, Solid, chamfer, coverage, voxel_iou
from pointscene_core.geometry.overlap import box_iou
from pointscene_core.models.detections import Detections
from pointscene_core.models.shape.meshing import unit_box
from pointscene_core.scene import Mesh, Shape

FARTHEST_CHAMFER = 0.1  # metres: the loosest threshold


class RoomMeshes:
    """One room's solids. `meshes` are the predictions', in [-0.5, 0.5]^3; `library` is what `sample.shapes` indexes.

    A prediction is entered for its likeliest class only. A true object without a shape is a filled box.
    """

    def __init__(
        self,
        sample: Sample,
        library: Sequence[Shape],
        found: Detections,
        classes: Sequence[str],
        meshes: Sequence[Mesh],
    ) -> None:
        self._sample, self._classes, self._labels = sample, tuple(classes), true_labels(sample)
        self._rows = np.full(len(sample.boxes), -1) if sample.shapes is None else sample.shapes
        self._truths = [
            Solid(library[row].mesh if row >= 0 else unit_box(), box)
            for row, box in zip(self._rows, sample.boxes, strict=True)
        ]
        self._found = [Solid(mesh, box, seed=1) for mesh, box in zip(meshes, found.boxes, strict=True)]
        self._scores = best_class_only(found.class_scores)
        self._alike = np.array(self._classes)[found.class_scores.argmax(1), None] == self._labels
        grown = found.boxes + np.array([0, 0, 0, 2, 2, 2, 0]) * max(FARTHEST_CHAMFER, 2 * VOXEL)
        self._near = self._alike & (box_iou(grown, sample.boxes) > 0)

    def by_iou(self) -> Comparison:
        return self._compare(self._near, lambda k, t: voxel_iou(self._found[k], self._truths[t]))

    def by_chamfer(self) -> Comparison:
        """The affinity is minus the distance."""
        return self._compare(self._near, lambda k, t: -chamfer(self._found[k], self._truths[t], FARTHEST_CHAMFER))

    def by_coverage(self) -> Comparison:
        """Of the true objects' scanned points, so the sample needs `instances`."""
        sample = self._sample
        points = cache(lambda t: sample.points[sample.instances == t])
        return self._compare(self._near, lambda k, t: coverage(self._found[k], points(t)))

    def by_light_field(self) -> Comparison:
        """The affinity is minus the distance. As in DIMR, it does not matter where in the room the two stand."""
        field = cache(light_field)
        return self._compare(
            self._alike, lambda k, t: -light_field_distance(field(self._found[k]), field(self._truths[t]))
        )

    def shape_distances(self, pairs: np.ndarray, usual: Mapping[str, Mesh]) -> np.ndarray:
        """Chamfer distances [P, 3] to the true shape of the predicted one, its class's `usual` one and a filled box.

        All are put in the true box, so that the pose does not count. `pairs` [P, 2] are rows of the predictions and of
        the truth; those without a true shape are left out.
        """
        distances = []
        for k, t in pairs[self._rows[pairs[:, 1]] >= 0]:
            truth = self._truths[t]
            rivals = self._found[k].mesh, usual[self._labels[t]], unit_box()
            distances.append([chamfer(Solid(mesh, truth.box, seed=1), truth, every=7) for mesh in rivals])
        return np.reshape(distances, (-1, 3))

    def _compare(self, pairs: np.ndarray, measure: Callable[[int, int], float]) -> Comparison:
        affinity = np.full(pairs.shape, -np.inf)
        affinity[pairs] = [measure(k, t) for k, t in np.argwhere(pairs).tolist()]
        return Comparison(self._classes, self._scores, self._labels, affinity)
