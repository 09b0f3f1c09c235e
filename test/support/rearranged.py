"""Rooms with blocks in them, and a detector for those that errs on demand."""

from dataclasses import replace

import numpy as np

from places import SIDES, BlockFinder, box, with_block, within
from pointscene_core import SceneParser
from pointscene_core.geometry.boxes import facing_like

SPOTS = [(1.2, 1.0), (3.6, 2.9), (1.5, 3.0), (5.0, 1.1), (5.2, 3.0)]


def furnished(spots=SPOTS, length=6.5, width=4.0):
    points = box((0, 0, 0), (length, width, 2.6), 600)
    for x, y in spots:
        points = with_block(points, (x - 0.3, y - 0.2, 0), (x + 0.3, y + 0.2, 0.8))
    return points


def row_of_rooms():
    """Eight unlike rooms along x, joined by doorways from y = 1.5 to 2.5, and the spots of their blocks."""
    starts = (0, 4, 9.5, 15, 19.7, 23.2, 30, 34.3)
    spots = [(s + x, y) for k, s in enumerate(starts) for x, y in ((1.1 + 0.1 * k, 0.8), (2.4, 3.2 - 0.1 * (k % 3)))]
    points = furnished(spots, 40)
    for x in starts[1:]:
        wall = box((x - 0.06, 0, 0), (x + 0.06, 4, 2.6), 600, SIDES)
        points = np.concatenate([points, wall[~within(wall, (x - 1, 1.5, -1), (x + 1, 2.5, 2.05))]])
    return points, spots


class Fickle(BlockFinder):
    """Misses the `missed`th block from the middle, and turns all fronts by `turn`. `say` sets its label."""

    missed, turn = None, 0.0

    def say(self, label, score=0.9):
        self.scores = score * np.equal(self.classes, label)

    def detect(self, points):
        found = super().detect(points)
        scores = found.class_scores.copy()
        if self.missed is not None:
            scores[np.argsort(np.hypot(*found.boxes[:, :2].T))[self.missed]] = 0
        return replace(found, boxes=facing_like(found.boxes, self.turn), class_scores=scores)


def block_parser(**settings):
    return SceneParser(device="cpu", detectors=[Fickle()], **settings)


def id_at(scene, spot, reach=0.15):
    """The id of the one object at a spot, or None."""
    (found,) = [item.id for item in scene.objects if np.linalg.norm(item.center[:2] - spot) < reach] or [None]
    return found


def lasting_ids(scene):
    return {part.id for part in (*scene.objects, *scene.walls, *scene.rooms, *scene.openings)}


def changes_of(scene):
    return {(change.id, change.change) for change in scene.changes}
