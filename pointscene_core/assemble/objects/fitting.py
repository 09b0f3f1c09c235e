"""The networks' boxes, fitted to the points, the walls and each other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pointscene_core.assemble.objects.contacts import separate, stack
from pointscene_core.assemble.objects.outlines import outline
from pointscene_core.assemble.objects.placement import keep_inside
from pointscene_core.assemble.objects.sides import centre_sheets, fit_sides
from pointscene_core.assemble.objects.surfaces import find_levels
from pointscene_core.geometry.boxes import turn_about_z
from pointscene_core.prepare.columns import Columns
from pointscene_core.scene import IN_WALL, SceneObject

_LOWEST_CEILING = 2.1  # metres: a lower wall is a partition, or was not scanned to its top


@dataclass(frozen=True, eq=False)
class Fit:
    """K objects' `boxes` [K, 7], and copies that keep `clear` of the walls' points.

    `surfaces` are each object's polygons [P, 3], highest first, in the frame of its box. `on` maps the row of an object
    to that of the one that it stands on.
    """

    boxes: np.ndarray
    clear: np.ndarray
    surfaces: list[list[np.ndarray]]
    on: dict[int, int]

    def take(self, rows: np.ndarray) -> "Fit":
        new = {old: row for row, old in enumerate(rows.tolist())}
        on = {new[k]: new[host] for k, host in self.on.items() if k in new and host in new}
        return Fit(self.boxes[rows], self.clear[rows], [self.surfaces[k] for k in new], on)

    def furnish(self, objects: Sequence[SceneObject]) -> tuple[SceneObject, ...]:
        """The `objects` of these boxes, with their surfaces and what they stand on."""
        furnished = list(objects)
        for k, host in self.on.items():
            furnished[k] = replace(furnished[k], on=objects[host].id)
        for k, (box, surfaces) in enumerate(zip(self.boxes, self.surfaces, strict=True)):
            if surfaces:
                furnished[k] = replace(
                    furnished[k], surfaces=tuple(turn_about_z(s, box[6]) + box[:3] for s in surfaces)
                )
        return tuple(furnished)


def fit_objects(columns: Columns, boxes: np.ndarray, labels: Sequence[str], sure: int, walls: np.ndarray) -> Fit:
    """Fit `boxes` [K, 7], best first, among `walls` [W, 6]. Only better boxes and the first `sure` bear on each."""
    boxes = separate(centre_sheets(columns, fit_sides(columns, boxes, labels), labels), labels, sure)
    boxes, clear = keep_inside(boxes, np.array([label not in IN_WALL for label in labels], bool), walls)
    levels = find_levels(columns, boxes, labels, walls[walls[:, 5] > _LOWEST_CEILING, 5].min(initial=np.inf))
    boxes, on = stack(boxes, labels, levels, sure)
    clear[:, 2::3] = boxes[:, 2::3]
    surfaces = [
        [np.insert(outline(level.places, box[3:5]), 2, level.height - box[2], axis=1) for level in own]
        for box, own in zip(boxes, levels, strict=True)
    ]
    return Fit(boxes, clear, surfaces, on)
