"""Cutting out of the chosen walls what crosses or doubles another.

The choice links each stretch to one other, but cannot see two chains that run over each other.
"""

from collections import defaultdict

import numpy as np

from pointscene_core.assemble.walls.abreast import abreast
from pointscene_core.geometry.pairs import near_pairs
from pointscene_core.geometry.walls import wall_bounds, wall_directions, wall_lengths

DOUBLE = 0.3  # metres: no room fits between walls that are this near and face the same way
LEAST_REST = 0.3  # metres of wall that are worth leaving between two cuts
OVERSHOOT = 0.6  # metres: a wall that runs farther past another really goes on there
_TOUCH = 1e-6  # metres

Span = tuple[float, float]  # metres from a wall's start


def untangle(walls: np.ndarray, chains: list[list[int]]) -> tuple[np.ndarray, list[list[int]]]:
    """`walls` [W, 4 or more] and their `chains`, with no wall doubling or crossing another. A cut breaks a chain."""
    for find_cuts in (_doubles, _crossings):
        walls, chains = cut(walls, chains, find_cuts(walls))
    return walls, chains


def _doubles(walls: np.ndarray) -> dict[int, list[Span]]:
    """The spans of each wall, in metres from its start, that run beside a longer one."""
    pairs, cuts = abreast(walls, DOUBLE, opposed=False), defaultdict(list)
    for wall, (low, high) in zip(pairs.shorter.tolist(), pairs.span.tolist(), strict=True):
        cuts[wall].append((low, high))
    return cuts


def _crossings(walls: np.ndarray) -> dict[int, list[Span]]:
    """Where two walls cross, the shortest of the four arms goes. If all are long, the shorter wall is split there."""
    a, b = near_pairs(wall_bounds(walls))
    starts, ends = walls[:, 0] + 1j * walls[:, 1], walls[:, 2] + 1j * walls[:, 3]
    lengths, along = wall_lengths(walls), wall_directions(walls).view(complex)[:, 0].conj()
    wall, other = np.stack([a, b]), np.stack([b, a])
    first, last = (((end[wall] - starts[other]) * along[other]).imag for end in (starts, ends))
    crossed = ((first * last < 0) & (np.minimum(np.abs(first), np.abs(last)) > _TOUCH)).all(0)
    cuts = defaultdict(list)
    for pair in np.flatnonzero(crossed).tolist():
        options = []
        for k, before, after in zip(wall[:, pair].tolist(), first[:, pair], last[:, pair], strict=True):
            at = lengths[k] * before / (before - after)
            options += [(at, k, (0.0, at)), (lengths[k] - at, k, (at, lengths[k]))]
        lost, k, span = min(options)
        if lost > OVERSHOOT:
            k = min(wall[:, pair].tolist(), key=lengths.__getitem__)
            at = next(span[1] for _, own, span in options if own == k)
            span = (at - _TOUCH, at + _TOUCH)
        cuts[k].append(span)
    return cuts


def cut(walls: np.ndarray, chains: list[list[int]], cuts: dict[int, list[Span]]) -> tuple[np.ndarray, list[list[int]]]:
    """`walls` and their `chains` without the spans, in metres from its start, that `cuts` lists for a wall."""
    if not cuts:
        return walls, chains
    lengths, directions = wall_lengths(walls), wall_directions(walls)
    kept: list[np.ndarray] = []
    parts: list[list[int]] = []
    for chain in chains:
        own: list[list[int]] = []
        for wall in chain:
            for low, high in _rests(lengths[wall], cuts[wall]) if wall in cuts else [(0.0, lengths[wall])]:
                row = walls[wall].copy()
                row[:2] += directions[wall] * low
                row[2:4] -= directions[wall] * (lengths[wall] - high)
                if not own or (kept[-1][2:4] != row[:2]).any():
                    own.append([])
                own[-1].append(len(kept))
                kept.append(row)
        if len(own) > 1 and (kept[-1][2:4] == kept[own[0][0]][:2]).all():  # a loop was opened
            own = [own[-1] + own[0], *own[1:-1]]
        parts += own
    return np.array(kept).reshape(-1, walls.shape[1]), parts


def _rests(length: float, cuts: list[Span]) -> list[Span]:
    """What is left of a wall. Between two cuts, that is nothing if it is short."""
    rests, reached = [], 0.0
    for low, high in [*sorted(cuts), (length, length)]:
        at_end = reached == 0 or low == length
        if low - reached > (_TOUCH if at_end else LEAST_REST):
            rests.append((reached, low))
        reached = max(reached, high)
    return rests
