"""A storey's mirrors, their ghosts and their glass."""

from dataclasses import dataclass

import numpy as np

from pointscene_core.prepare.columns import CELL, LAYER, Columns
from pointscene_core.prepare.ground.facets import Cells
from pointscene_core.prepare.mirrors.ghosts import DEPTH
from pointscene_core.prepare.mirrors.holes import mirrors_in_walls, wall_layers
from pointscene_core.prepare.mirrors.necks import mirrors_at_necks
from pointscene_core.prepare.thinning import POINT_SPACING
from pointscene_core.prepare.tracing import tall_columns, trace_walls

_MARGIN = 0.25  # metres by which a hole may be wider than it was found


@dataclass(frozen=True, eq=False)
class Mirror:
    """The hole runs for `width` metres from `start` [2] along the unit vector `along` [2], with the room on its left.

    `spread` is how fast the ghost widens with depth, and `filled` [steps] has the layers of wall at each step along it.
    """

    start: np.ndarray
    along: np.ndarray
    width: float
    spread: float
    filled: np.ndarray

    def hides(self, points: np.ndarray) -> np.ndarray:
        """Which of the level `points` [N, 3] lie in the ghost."""
        x, y = points[:, 0] - self.start[0], points[:, 1] - self.start[1]
        sideways, depth = x * self.along[0] + y * self.along[1], x * self.along[1] - y * self.along[0]
        within = np.abs(sideways - self.width / 2) < self.width / 2 + _MARGIN + self.spread * depth
        return within & (depth > CELL) & (depth < DEPTH[1])

    def glass(self) -> np.ndarray:
        """Points [G, 3] float32 that close the hole, up to the height of a door."""
        sideways, z = (grid.ravel() for grid in np.mgrid[0 : self.width : POINT_SPACING, 0.1:2.1:POINT_SPACING])
        filled = self.filled[np.minimum(sideways / CELL, len(self.filled) - 1).astype(int)]
        empty = filled >> np.rint(z / LAYER).astype(int) & 1 == 0
        return np.column_stack([self.start + np.outer(sideways, self.along), z])[empty].astype(np.float32)


def find_mirrors(columns: Columns, cells: Cells) -> list[Mirror]:
    """The mirrors in the walls of a storey."""
    tall = tall_columns(columns)[0]
    corner = np.array([columns.x, columns.y])
    mirrors: list[Mirror] = []
    runs = trace_walls(columns, tall) - np.tile(corner, 2)
    for x, y, ux, uy, width, spread in (
        *mirrors_in_walls(columns, tall, runs),
        *mirrors_at_necks(columns, tall, cells),
    ):
        start, along = corner + np.array([x, y]), np.array([ux, uy])
        middle = start + along * width / 2
        if all(np.linalg.norm(known.start + known.along * known.width / 2 - middle) > width / 2 for known in mirrors):
            filled = wall_layers(columns.blocks, columns.layers, x, y, ux, uy, round(width / CELL))
            mirrors.append(Mirror(start, along, width, spread, filled))
    return mirrors
