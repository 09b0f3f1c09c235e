"""Choosing the walls among the lines, all at once.

The lines are cut into edges wherever they cross and wherever their worth changes sign. Each edge is dropped, or hands
over to one other edge: straight on, round a corner, or across an unseen jog. A loose end has a cost, so a weak edge is
kept if it closes a room, and a wall stops where another room's wall takes over. This is an assignment problem.
"""

from dataclasses import dataclass

import numpy as np

from pointscene_core.assemble.walls.assignment import assign
from pointscene_core.assemble.walls.lines import COST, REACH, REFUTED, SAME_DIRECTION, Lines
from pointscene_core.assemble.walls.squaring import NEARLY_SQUARE
from pointscene_core.geometry.pairs import near_pairs, near_pairs_between
from pointscene_core.geometry.walls import wall_bounds, wall_crossings, wall_directions, wall_lengths, wall_normals
from pointscene_core.prepare.columns import CELL

# In the units of `Lines.worth` times metres. An odd corner is one that is not square.
LOOSE_END, CORNER, ODD_CORNER, JOG, THROUGH = 0.3, 0.07, 0.25, 0.18, 0.1
SURE = 0.6  # the belief from which a wall is not in doubt
JOG_SLACK = 0.4  # metres by which the ends that a jog joins may miss each other along their lines
INSET = 0.01  # metres into their rooms at which lines are crossed, so a thin partition's faces come in the right order
_FOOT = 4  # steps from a crossing at which that belief is read
_SMOOTHING = np.ones(5)  # steps of worth that are read together to find its changes of sign


@dataclass(frozen=True, eq=False)
class Stretches:
    """W chosen walls: `rows` [W, 4], the `steps` [W, 2] of the lines between which each lies, its `worth` [W], and
    the index of the wall that it leads to, `following` [W], or -1."""

    rows: np.ndarray
    steps: np.ndarray
    worth: np.ndarray
    following: np.ndarray


def choose_walls(lines: Lines) -> Stretches:
    """The set of walls with the greatest worth, less the costs of its corners and loose ends."""
    directions = wall_directions(lines.rows)
    cuts, corners, rises, falls = _cuts(lines)
    order = np.argsort(cuts, kind="stable")
    rank = np.argsort(order)
    cuts = cuts[order]  # edge k runs from cut k to cut k + 1
    line = np.searchsorted(lines.first, cuts, side="right") - 1
    places = lines.rows[line, :2] + directions[line] * ((cuts - lines.first[line]) * CELL)[:, None]
    total = np.interp(cuts, np.arange(len(lines.worth) + 1), np.concatenate([[0], lines.worth.cumsum()]) * CELL)
    worth = np.where(line[1:] == line[:-1], np.diff(total), -1.0)

    edges = np.arange(len(worth))
    straight = np.flatnonzero(line[2:] == line[:-2])
    a, b = rank[corners]
    turn = (directions[line[a]] * directions[line[b]]).sum(1)
    corner_costs = np.where(np.abs(turn) < np.sin(NEARLY_SQUARE), CORNER, ODD_CORNER)
    blocked = np.zeros(len(cuts))  # going straight on through the foot of a wall that stands in the room
    side = np.sign(directions[line[a], 0] * directions[line[b], 1] - directions[line[a], 1] * directions[line[b], 0])
    blocked[a] = THROUGH * (lines.belief.take((cuts[b] + side * _FOOT).astype(int), mode="clip") > SURE)
    blocked[b] = THROUGH * (lines.belief.take((cuts[a] - side * _FOOT).astype(int), mode="clip") > SURE)
    fall, rise, jog_costs = _jogs(places, directions[line], line, rank[falls], rank[rises])
    source = np.concatenate([edges, straight, a - 1, b - 1, fall - 1])
    target = np.concatenate([edges, straight + 1, b, a, rise])
    costs = np.concatenate([worth, blocked[straight + 1], corner_costs, corner_costs, jog_costs])
    following = assign(source, target, costs, len(edges), 2 * LOOSE_END)

    kept = following != edges
    goes_on = following == edges + 1
    last = np.flatnonzero(kept & ~goes_on)
    first = np.flatnonzero(kept & ~np.concatenate([[False], goes_on[:-1]]))
    return Stretches(
        np.concatenate([places[first], places[last + 1]], axis=1),
        np.column_stack([cuts[first], cuts[last + 1]]),
        total[last + 1] - total[first],
        np.where(following[last] < 0, -1, np.searchsorted(first, following[last])),
    )


def _cuts(lines: Lines) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Where to cut, in steps. Then, as indices of those: the two cuts [2, X] of each crossing, the rises, the falls."""
    i, j = near_pairs(wall_bounds(lines.rows))
    inset = lines.rows + INSET * np.tile(wall_normals(lines.rows)[:, :2], 2)
    on_i, on_j = wall_crossings(inset[i], inset[j])
    room = wall_lengths(lines.rows) - CELL
    crossed = (on_i > CELL) & (on_i < room[i]) & (on_j > CELL) & (on_j < room[j])
    crossings = np.concatenate([(lines.first[i] + on_i / CELL)[crossed], (lines.first[j] + on_j / CELL)[crossed]])
    change = np.diff((np.convolve(lines.worth, _SMOOTHING, "same") > 0).astype(int))
    # The smoothing moves a sharp change outwards by about its half width.
    rises, falls = np.flatnonzero(change > 0) + 2.4, np.flatnonzero(change < 0) - 0.4
    changes = np.concatenate([rises, falls]).clip(1e-3, len(lines.worth) - 2e-3)
    cuts = np.concatenate([crossings, changes, lines.first[:-1], lines.first[1:] - 1e-3])
    index = np.arange(len(cuts))
    a, b = len(crossings), len(crossings) + len(rises)
    return cuts, index[:a].reshape(2, -1), index[a:b], index[b : b + len(falls)]


def _jogs(
    places: np.ndarray, directions: np.ndarray, line: np.ndarray, falls: np.ndarray, rises: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cuts where a wall may end and a parallel one begin, with a short unseen wall between, and the costs."""
    bounds = np.concatenate([places - REACH / 3, places + REACH / 3], axis=1)
    i, j = near_pairs_between(bounds[falls], bounds[rises])
    i, j = falls[i], rises[j]
    gap = places[j] - places[i]
    parallel = np.abs((directions[i] * directions[j]).sum(1)) > SAME_DIRECTION
    usable = parallel & (line[i] != line[j]) & (np.abs((gap * directions[i]).sum(1)) < JOG_SLACK)
    return i[usable], j[usable], JOG + (COST + REFUTED) * np.hypot(*gap[usable].T)
