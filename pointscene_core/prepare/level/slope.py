"""The slope of the floor across a large building.

Normals give up to a few tenths of a degree. That is nothing in a room, but metres at the far end of a site, where the
floor would be missed or taken for another storey.
"""

import numpy as np

from pointscene_core.prepare.level.floors import BIN, find_floors

WIDE = 15.0  # metres: up to this the normals are good enough
_CELL = 8.0  # metres: the squares in which a floor is looked for
_MOST_CELLS, _TRIALS = 64, 400
_STEEPEST = np.radians(0.75)  # more than normals err by
_HELD = 10.0  # square metres: floors much nearer to one another than its root leave the slope to the normals
_REACH = 0.12  # metres from a plane to the floors that it explains


def floor_slope(centres: np.ndarray, areas: np.ndarray, lying: np.ndarray) -> np.ndarray:
    """The rise [2] along x and y of the plane through most of the local floors of nearly level patches.

    `centres` [P, 3] and `areas` [P] are in metres, and `lying` [P] marks the horizontal patches.
    """
    floors, weights = _local_floors(centres, areas, lying)
    if len(floors) < 2:
        return np.zeros(2)
    triples = floors[np.random.default_rng(0).choice(len(floors), (_TRIALS, 3), p=weights / weights.sum())]
    middles = triples.mean(1, keepdims=True)
    moments = (triples - middles).transpose(0, 2, 1) @ (triples - middles)
    slopes = np.linalg.solve(moments[:, :2, :2] + _HELD * np.eye(2), moments[:, :2, 2:])
    offsets = (floors - middles)[..., 2] - ((floors - middles)[..., :2] @ slopes)[..., 0]
    steepness = np.linalg.norm(slopes[..., 0], axis=1) / _STEEPEST
    support = closeness(offsets, _REACH) @ weights * (1 - 0.2 * steepness**2) * (steepness < 1)
    return slopes[support.argmax(), :, 0] * (support.max() > 0)


def closeness(offsets: np.ndarray, reach: float) -> np.ndarray:
    """Tukey's biweight."""
    return np.maximum(1 - (offsets / reach) ** 2, 0) ** 2


def _local_floors(centres: np.ndarray, areas: np.ndarray, lying: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The middle [F, 3] and the area [F] of the lowest floor in each of the fullest cells that show one."""
    x, y = ((centres[:, :2] - centres[:, :2].min(0)) / _CELL).astype(np.int64).T
    _, cell_of_patch = np.unique(x << 20 | y, return_inverse=True)
    middles, weights = [], []
    for cell in np.argsort(-np.bincount(cell_of_patch, areas), kind="stable")[:_MOST_CELLS]:
        rows = np.flatnonzero(cell_of_patch == cell)
        own = centres[rows]
        floor = find_floors(own[:, 2], own[:, :2], areas[rows], lying[rows])[0]
        on_floor = areas[rows] * lying[rows] * closeness(own[:, 2] - floor, 2 * BIN)
        if (area := on_floor.sum()) > 0.1:
            middles.append(on_floor @ own / area)
            weights.append(area)
    return np.array(middles), np.array(weights)
