"""What the points say about a wall at places along it."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from pointscene_core.geometry.walls import wall_directions, wall_lengths
from pointscene_core.prepare.columns import ABOVE_FLOOR, CELL, LAYER, TOP_LAYER, Columns, cell_at, count_layers

LOWEST_CEILING, USUAL_CEILING = 2.1, 2.6  # metres
_HEADROOM = (1 << 16) - 1  # the layers up to 1.55 m
_SIDEWAYS, _FAR = 5, 8  # cells: to either side that a wall takes for itself, and into the room that it looks


@dataclass(frozen=True, eq=False)
class Survey:
    """For each of S places: how surely an upright surface is `present`, and how surely it is `walled`, both 0 to 1.

    Walled means that most of its height is filled, right up to the ceiling, that it faces scanned space, and that it is
    no face of furniture. `top` is the height of its highest point and `ceiling` that of the ceiling before it, or 0.

    A place is `clear` (1 or 0) if floor runs through it with nothing upright there, not even a lintel. It is `aloft` if
    its surface stands on a landing or gallery above head height, and so belongs to the level above. It is `faced` if
    anything was scanned just before it.
    """

    present: np.ndarray
    walled: np.ndarray
    top: np.ndarray
    ceiling: np.ndarray
    clear: np.ndarray
    aloft: np.ndarray
    faced: np.ndarray


def spread(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lay groups of `counts` [G] places end to end. Returns each place's group, and its index within that."""
    group = np.repeat(np.arange(len(counts)), counts)
    return group, np.arange(len(group)) - (counts.cumsum() - counts)[group]


def survey(columns: Columns, places: np.ndarray, directions: np.ndarray, counts: np.ndarray, height: float) -> Survey:
    """Look at `places` [S, 2], `CELL` apart along walls of `counts` [W] places that run in `directions` [W, 2].

    `height` is the storey's, for where no ceiling was scanned. A surface is evidence only for the first wall that
    passes near it in about the same direction.
    """
    results = np.zeros((7, len(places)))
    assumed = min(max(height, LOWEST_CEILING), USUAL_CEILING)
    taken = np.zeros(len(columns.layers), np.uint16)
    cells = np.empty((counts.max(initial=0), _SIDEWAYS + _FAR + 1), np.int64)
    _survey(columns, np.ascontiguousarray(places), directions, counts, assumed, taken, cells, results)
    return Survey(*results)


def survey_walls(columns: Columns, rows: np.ndarray, height: float) -> tuple[Survey, np.ndarray]:
    """The survey along the walls `rows` [W, 4 or more], and the number of places [W] that each has in it."""
    counts, directions = (wall_lengths(rows) / CELL).astype(int) + 1, wall_directions(rows)
    wall, step = spread(counts)
    places = rows[wall, :2] + directions[wall] * (step * CELL)[:, None]
    return survey(columns, places, directions, counts, height), counts


@njit(cache=True, nogil=True, error_model="numpy")
def _survey(
    columns: Columns,
    places: np.ndarray,
    directions: np.ndarray,
    counts: np.ndarray,
    assumed: float,
    taken: np.ndarray,
    cells: np.ndarray,
    out: np.ndarray,
) -> None:
    """`taken` has a bit for each of 16 directions in which a cell has served a wall."""
    blocks, layers, stats, furnished = columns.blocks, columns.layers, columns.stats, columns.furnished
    first, corner_x, corner_y = 0, columns.x, columns.y
    for wall in range(len(counts)):
        ux, uy = directions[wall, 0], directions[wall, 1]
        sector = int(np.arctan2(uy, ux) * 8 / np.pi + 16.5)
        rivals = 1 << (sector - 1) % 16 | 1 << sector % 16 | 1 << (sector + 1) % 16
        last_on = last_near = last_far = 0
        last_ceiling = 0.0
        for step in range(counts[wall]):
            k = first + step
            x, y = places[k, 0] - corner_x + ux * CELL / 2, places[k, 1] - corner_y + uy * CELL / 2
            on = near = far = 0
            top = ceiling = 0.0
            covered = True
            for side in range(-_SIDEWAYS, _FAR + 1):
                cells[step, side + _SIDEWAYS] = cell_at(blocks, x - side * CELL * uy, y + side * CELL * ux)
            for side in range(-2, 3):
                cell = np.uint64(cells[step, side + _SIDEWAYS])
                bits = layers[cell]
                covered &= (side > 0) | furnished[cell]
                dx, dy = stats[cell, 0] - x, stats[cell, 1] - y
                own = (bits & ABOVE_FLOOR != 0) & (taken[cell] & rivals == 0) & (abs(dy * ux - dx * uy) < 1.6 * CELL)
                on, top = on | own * bits, max(top, own * stats[cell, 3])
            for side in range(3, _FAR + 1):
                cell = np.uint64(cells[step, side + _SIDEWAYS])
                ceiling = max(ceiling, stats[cell, 3])
                near, far = (near | layers[cell], far) if side <= _SIDEWAYS else (near, far | layers[cell])
            # Two steps are read together, which covers the gaps of a sparse cloud.
            on, last_on = (on | last_on) & ABOVE_FLOOR, on
            near, last_near = near | last_near, near
            far, last_far = far | last_far, far
            ceiling, last_ceiling = max(ceiling, last_ceiling), ceiling
            out[2, k], out[3, k] = top, ceiling if ceiling >= LOWEST_CEILING else 0.0
            out[6, k] = (near | far) != 0
            if not (near and far) and layers[cells[step, 0]] | layers[cells[step, 1]]:
                continue  # the room is on the other side
            # What goes on into the room is a ceiling, a table top or another wall.
            on &= ~(near & far)
            under = (on & -on) - 1
            out[5, k] = on != 0 and (on | near | far) & _HEADROOM == 0 and near & far & under != 0 and not covered
            out[0, k] = min(max((count_layers(on) - 1) / 4, 0.0), 1.0)
            under_ceiling = -1 << (min(int(max(ceiling, assumed) / LAYER + 0.5), TOP_LAYER) - 2)
            behind = layers[cells[step, _SIDEWAYS - 2]] | layers[cells[step, _SIDEWAYS - 3]]
            out[4, k] = behind & near & 1 and count_layers(on) < 2
            sheet = behind & 1 and count_layers(behind) < 5  # floor right behind it: a door leaf, curtain or screen
            if on & under_ceiling and far and not (covered or sheet):
                out[1, k] = min(max((count_layers(on & ~near) * LAYER - 0.9) / 0.7, 0.0), 1.0)
        for step in range(counts[wall]):
            if out[0, first + step] > 0.5:
                for side in range(2 * _SIDEWAYS + 1):
                    taken[cells[step, side]] |= 1 << sector % 16
        first += counts[wall]
