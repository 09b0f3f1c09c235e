"""Lines on which walls may stand, and what each stretch of them is worth as a wall."""

from dataclasses import dataclass

import numpy as np

from pointscene_core.assemble.walls.evidence import spread, survey
from pointscene_core.geometry.pairs import near_pairs
from pointscene_core.geometry.walls import wall_bounds, wall_coordinates, wall_directions, wall_lengths
from pointscene_core.prepare.columns import CELL, Columns

REACH = 1.5  # metres by which a line may be extended to a corner
SAME_LINE = 0.12  # metres: a smaller step between two pieces is a bump in one wall
SAME_DIRECTION = np.cos(np.radians(20))
SOLID_SUPPORT = 1.0  # a piece with less joins a line, but cannot tie two lines together
WIDEST_DOORWAY = 2.5  # metres of clear floor, without a lintel, over which the network may still say that a wall runs
END_BLUR = 0.15  # metres over which a proposal's vote fades to either side of its end

# The worth of a metre of wall is the sum of these, each times its evidence, less the costs. Hidden wall pays `COST`,
# which a sure vote just outweighs. Over clear floor, aloft or outside the scan, it pays `REFUTED` too.
VOTED, VOTED_AND_PRESENT, WALLED = 0.35, 1.0, 0.65
COST, REFUTED = 0.25, 0.35


@dataclass(frozen=True, eq=False)
class Pieces:
    """Fitted candidates: `rows` [P, 4] (start, end), their `support` [P], and the network's `scores` and `tops`."""

    rows: np.ndarray
    support: np.ndarray
    scores: np.ndarray
    tops: np.ndarray


@dataclass(frozen=True, eq=False)
class Lines:
    """L lines `rows` [L, 4], with the room on the left, cut into steps of `CELL` and laid end to end.

    Line l has the steps `first[l]` up to `first[l + 1]`. Each step has a `worth` for each metre, a `belief` from 0 to
    1, and the `top` that the network gave it, or 0.
    """

    rows: np.ndarray
    first: np.ndarray
    worth: np.ndarray
    belief: np.ndarray
    top: np.ndarray


def build_lines(columns: Columns, pieces: Pieces, height: float) -> Lines:
    """Gather at least one piece into lines, and weigh the evidence along them."""
    weight = pieces.support + 0.01 * wall_lengths(pieces.rows)
    order = np.argsort(weight, kind="stable")
    rows, weight, scores = pieces.rows[order], weight[order], pieces.scores[order]
    line = _collinear_groups(rows, weight)
    lines = _lines_through(rows, weight, line)
    counts = np.ceil(wall_lengths(lines) / CELL).astype(int)
    first = np.concatenate([[0], counts.cumsum()])

    # Where pieces overlap, the best supported comes last and so says where the surface is: long walls bend with drift.
    (start, before), (end, after) = (wall_coordinates(lines[line], rows[:, k : k + 2]) for k in (0, 2))
    piece, step = spread(((end - start + 2 * END_BLUR) / CELL).astype(int))
    along = (step + 0.5) * CELL - END_BLUR
    step = first[line[piece]] + ((start[piece] + along) / CELL).astype(int)
    length = (end - start)[piece]
    offset, vote, top = np.zeros((3, first[-1]))
    offset[step] = before[piece] + (after - before)[piece] * along / length
    fade = np.minimum(np.minimum(along, length - along) / (2 * END_BLUR) + 0.5, 1)
    np.maximum.at(vote, step, scores[piece] * fade)
    best = scores[piece] * fade >= vote[step]
    top[step[best]] = pieces.tops[order][piece[best]]

    owner, step = spread(counts)
    directions = wall_directions(lines)
    places = lines.view(complex)[owner, 0] + directions.view(complex)[owner, 0] * ((step + 0.5) * CELL + 1j * offset)
    seen = survey(columns, places.view(float).reshape(-1, 2), directions, counts, height)
    merit = vote * (VOTED + VOTED_AND_PRESENT * seen.present) + WALLED * seen.walled
    doorway = vote * (_length_around(seen.clear * (vote > 0), first, owner) < WIDEST_DOORWAY)
    against = np.maximum.reduce([seen.clear * (1 - doorway), (1 - seen.faced) * (1 - vote), seen.aloft])
    worth = merit * (1 - seen.aloft) - COST - REFUTED * against
    return Lines(lines, first, worth, 1 - (1 - vote) * (1 - 0.7 * seen.walled), top)


def _length_around(marked: np.ndarray, first: np.ndarray, line: np.ndarray) -> np.ndarray:
    """For each step, the metres of `marked` [S] steps on its `line` [S] within `WIDEST_DOORWAY` to either side."""
    total, step, reach = np.append(0, marked.cumsum()), np.arange(len(marked)), round(WIDEST_DOORWAY / CELL)
    return CELL * (total[np.minimum(step + reach, first[line + 1])] - total[np.maximum(step - reach, first[line])])


def _collinear_groups(rows: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """A line's number [P] for each piece, given in order of rising weight. The line with the best piece is 0."""
    weak, strong = near_pairs(wall_bounds(rows, REACH))
    directions = wall_directions(rows)
    parallel = (directions[weak] * directions[strong]).sum(1) > SAME_DIRECTION
    weak, strong = weak[parallel], strong[parallel]
    base = rows[strong]
    apart = np.maximum(*(np.abs(wall_coordinates(base, rows[weak, k : k + 2])[1]) for k in (0, 2)))
    close = apart < SAME_LINE
    weak, strong = weak[close], strong[close]
    strongest = np.arange(len(rows))
    np.maximum.at(strongest, weak, strong)
    tied = (weight[weak] > SOLID_SUPPORT) | (strong == strongest[weak])
    weak, strong = weak[tied], strong[tied]
    group = np.arange(len(rows))
    while (group[weak] != group[strong]).any():
        np.maximum.at(group, group[weak], group[strong])
        np.maximum.at(group, group[strong], group[weak])
        group = group[group]
    return np.unique(-group, return_inverse=True)[1]


def _lines_through(rows: np.ndarray, weight: np.ndarray, line: np.ndarray) -> np.ndarray:
    """The principal axis [L, 4] of each group of pieces, running `REACH` past them."""
    starts, ends = rows[:, 0] + 1j * rows[:, 1], rows[:, 2] + 1j * rows[:, 3]

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(line, weight * values.real) + 1j * np.bincount(line, weight * values.imag)

    center = total((starts + ends) / 2) / np.bincount(line, weight)
    starts, ends = starts - center[line], ends - center[line]
    axis = np.exp(0.5j * np.angle(total(starts**2 + starts * ends + ends**2)))
    axis *= np.where((total(ends - starts) / axis).real < 0, -1, 1)
    low, high = np.zeros((2, len(axis)))
    np.minimum.at(low, line, (starts / axis[line]).real)
    np.maximum.at(high, line, (ends / axis[line]).real)
    return np.column_stack([center + (low - REACH) * axis, center + (high + REACH) * axis]).view(np.float64)
