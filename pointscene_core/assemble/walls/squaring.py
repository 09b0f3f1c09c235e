"""Making walls exactly parallel or square to each other where the points allow it."""

import cmath

import numpy as np

from pointscene_core.assemble.walls.fitting import Fit, fit_walls
from pointscene_core.geometry.pairs import near_pairs
from pointscene_core.geometry.walls import wall_bounds, wall_directions, wall_lengths
from pointscene_core.prepare.columns import Columns

NEARLY_SQUARE = np.radians(12)  # a wall that is farther from square was built so
SQUARE_SUPPORT = 0.7  # the share of a candidate's surface that it must keep when it is turned square
MAX_SHIFT = 0.03  # metres, root mean square, by which squaring may move a wall off its surface
NEIGHBOURS = 2.5  # metres: walls this near are squared to each other, so that a map may bend with drift


def fit_squarely(columns: Columns, walls: np.ndarray, trust: float) -> Fit:
    """`walls` [W, 4] fitted as by `fit_walls`.

    A free fit can run askew from a wall to the furniture before it. So each is also tried along the storey's main
    directions, and stays there unless that loses much of its surface.
    """
    free = fit_walls(columns, walls, trust)
    if not free.support.any():
        return free
    headings = _headings(free.rows)
    turns = _turns(headings, _main_heading(headings, free.support * free.extent))
    tried = np.flatnonzero(np.abs(turns) < NEARLY_SQUARE)
    square = fit_walls(columns, _turned(free, turns)[tried], trust, turn=False)
    better = square.support >= SQUARE_SUPPORT * free.support[tried]
    for field, squared in zip(free, square, strict=True):
        field[tried[better]] = squared[better]
    return free


def square_up(fit: Fit) -> np.ndarray:
    """The walls [W, 4], turned so that neighbours are exactly parallel or square if their surfaces nearly are.

    A group grows from the wall whose direction is surest, and shares the least-squares direction of all its surfaces.
    """
    neighbours: list[list[int]] = [[] for _ in fit.rows]
    sureness = fit.support * fit.extent**2 + 1e-9
    for a, b in np.transpose(near_pairs(wall_bounds(fit.rows, NEIGHBOURS / 2))).tolist():
        neighbours[a].append(b)
        neighbours[b].append(a)
    headings = _headings(fit.rows)
    votes, slack = (sureness * headings).tolist(), np.minimum(MAX_SHIFT / (fit.extent + 1e-9), NEARLY_SQUARE).tolist()
    shared, free = headings.copy(), set(range(len(votes)))
    for seed in np.argsort(-sureness, kind="stable").tolist():
        if seed not in free:
            continue
        free.remove(seed)
        group, total = [seed], votes[seed]
        for wall in group:  # which grows meanwhile
            for other in neighbours[wall]:
                if other in free and abs(cmath.phase(total / votes[other])) / 4 < slack[other]:
                    free.remove(other)
                    group.append(other)
                    total += votes[other]
        shared[group] = total
    return _turned(fit, _turns(headings, shared))


def _headings(rows: np.ndarray) -> np.ndarray:
    """Unit complex numbers [W] at four times each wall's angle, which are equal for parallel and square walls."""
    return np.exp(4j * np.arctan2(rows[:, 3] - rows[:, 1], rows[:, 2] - rows[:, 0]))


def _turns(headings: np.ndarray, targets: np.ndarray | complex) -> np.ndarray:
    """The least angles [W] in radians that bring `headings` to `targets`."""
    return np.angle(targets * headings.conj()) / 4


def _main_heading(headings: np.ndarray, weights: np.ndarray) -> complex:
    """The weighted mean of the headings around the most common degree."""
    degrees = np.bincount(np.rint(np.angle(headings, deg=True) / 4).astype(int) % 90, weights, 90)
    best = np.radians(np.argmax(degrees + np.roll(degrees, 1) + np.roll(degrees, -1)))
    near = np.abs(_turns(headings, np.exp(4j * best))) < np.radians(2)
    return complex(weights[near] @ headings[near])


def _turned(fit: Fit, turns: np.ndarray) -> np.ndarray:
    """The walls [W, 4], each turned by `turns` [W] radians about the middle of its surface."""
    along = wall_directions(fit.rows).view(complex)[:, 0]
    pivots = fit.rows.view(complex)[:, 0] + along * fit.pivot
    along = along * np.exp(1j * turns)
    return np.column_stack([pivots - along * fit.pivot, pivots + along * (wall_lengths(fit.rows) - fit.pivot)]).view(
        float
    )
