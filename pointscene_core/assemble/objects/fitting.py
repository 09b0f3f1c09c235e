"""From the networks' boxes to a storey's objects: fitted to the points, the walls and each other."""

from collections.abc import Sequence

import numpy as np

from pointscene_core.assemble.objects.contacts import separate, stack
from pointscene_core.assemble.objects.instances import claim_points
from pointscene_core.assemble.objects.merging import SURE_FURNITURE, Candidates
from pointscene_core.assemble.objects.outlines import outline
from pointscene_core.assemble.objects.placement import holding_walls, keep_inside, seat_in_walls
from pointscene_core.assemble.objects.shapes import decode_meshes, fit_top
from pointscene_core.assemble.objects.sides import centre_sheets, fit_sides
from pointscene_core.assemble.objects.surfaces import TABLES, Level, find_levels
from pointscene_core.assemble.tile import Tile
from pointscene_core.geometry.boxes import turn_about_z, yaw_quaternions
from pointscene_core.models.detections import Mesher
from pointscene_core.prepare.columns import Columns
from pointscene_core.scene import IN_WALL, OPENINGS, SceneObject

_LOWEST_CEILING = 2.1  # metres: a lower wall is a partition, or was not scanned to its top


def fit_objects(
    columns: Columns,
    tiles: Sequence[Tile],
    found: Candidates,
    classes: Sequence[str],
    min_score: float,
    walls: np.ndarray,
    mesher: Mesher | None,
) -> tuple[tuple[SceneObject, ...], np.ndarray]:
    """The objects among `found`, best first, that score `min_score` and have points; and each point's owner [N].

    Ids count from 1, and go on through `walls` [W, 6].
    """
    labels = [classes[label] for label in found.labels.tolist()]
    hung, solid = np.array([(label in OPENINGS, label not in IN_WALL) for label in labels], bool).reshape(-1, 2).T
    sure = int(np.count_nonzero(found.scores >= SURE_FURNITURE))

    boxes = seat_in_walls(found.boxes, hung, walls)
    boxes = centre_sheets(columns, fit_sides(columns, boxes, labels), labels)
    boxes, clear = keep_inside(separate(boxes, labels, sure), solid, walls)
    levels = find_levels(columns, boxes, labels, walls[walls[:, 5] > _LOWEST_CEILING, 5].min(initial=np.inf))
    found.boxes[:], on = stack(boxes, labels, levels, sure)
    clear[:, 2::3] = found.boxes[:, 2::3]

    found = found.take(found.scores >= min_score)
    owner, counts = claim_points(columns.points, columns, tiles, found, clear[: len(found.scores)])
    kept = np.flatnonzero(counts)
    if len(kept) < len(counts):
        found, owner = found.take(kept), np.append(0, (counts > 0).cumsum()).astype(np.int32).take(owner)

    ids = {k: row + 1 for row, k in enumerate(kept.tolist())}
    openings = kept[hung[kept]]
    holders = {openings[k]: len(ids) + 1 + wall for k, wall in holding_walls(boxes[openings], walls).items()}
    meshes = decode_meshes(found, [labels[k] for k in ids], tiles, mesher)
    objects = []
    parts = zip(ids, found.scores.tolist(), found.boxes, yaw_quaternions(found.boxes[:, 6]), meshes, strict=True)
    for k, score, box, rotation, mesh in parts:
        outlines = [outline(_own_places(level, owner, ids[k]), box[3:5]) for level in levels[k]]
        if mesh and outlines and labels[k] in TABLES:
            mesh = fit_top(mesh, box[3:6], outlines[0])
        surfaces = tuple(
            np.column_stack([turn_about_z(polygon, box[6]) + box[:2], np.full(len(polygon), level.height)])
            for polygon, level in zip(outlines, levels[k], strict=True)
        )
        links = {"wall": holders.get(k), "on": ids.get(on.get(k, -1))}
        objects.append(
            SceneObject(ids[k], labels[k], score, box[:3], box[3:6], rotation, mesh, surfaces=surfaces, **links)
        )
    return tuple(objects), owner


def _own_places(level: Level, owner: np.ndarray, name: int) -> np.ndarray:
    """A level's places without those of other objects, such as the back of a chair beside it, unless most are."""
    owners = owner[level.rows]
    own = (owners == 0) | (owners == name)
    return level.places[own] if 2 * np.count_nonzero(own) > len(own) else level.places
