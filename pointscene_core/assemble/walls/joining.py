"""Joining the chosen walls into chains that meet at their corners and share a top."""

import numpy as np

from pointscene_core.assemble.walls.evidence import spread, survey_walls
from pointscene_core.assemble.walls.graph import CORNER, Stretches
from pointscene_core.assemble.walls.lines import Lines
from pointscene_core.geometry.walls import wall_crossings, wall_directions, wall_lengths
from pointscene_core.prepare.columns import Columns

MIN_CHAIN_WORTH = 0.7  # about half a metre of sure wall; a small loop has no loose ends to pay for
CORNER_SHIFT = 0.4  # metres by which the last fit may move a corner
CEILING_STEP = 0.6  # metres: joined walls whose tops differ by less get one top


def join_walls(
    columns: Columns, rows: np.ndarray, chosen: Stretches, lines: Lines, height: float
) -> tuple[np.ndarray, list[list[int]]]:
    """The walls `chosen` on `lines`, at their fitted `rows` [W, 4], as rows with scores [W', 7], and their chains."""
    spans = [slice(int(start), int(end) + 1) for start, end in chosen.steps.tolist()]
    scores = [float(lines.belief[span].mean()) for span in spans]
    tops, roofed = _tops(columns, rows, [float(lines.top[span].max()) for span in spans], height)
    rows = rows.copy()
    _meet_at_corners(rows, chosen.following)

    walls: list[list[float]] = []
    chains = []
    lengths = wall_lengths(rows).tolist()
    for chain, closed in _chains(chosen.following.tolist()):
        if sum(chosen.worth[k] - CORNER for k in chain) < MIN_CHAIN_WORTH:
            continue
        level = _usual_top([tops[k] for k in chain], [lengths[k] * (1.0 if roofed[k] else 0.2) for k in chain])
        own = {k: tops[k] if roofed[k] and abs(tops[k] - level) > CEILING_STEP else level for k in chain}
        joined = _with_jogs([[*rows[k].tolist(), 0.0, own[k], scores[k]] for k in chain], closed)
        chains.append(list(range(len(walls), len(walls) + len(joined))))
        walls += joined
    return np.array(walls).reshape(-1, 7), chains


def _tops(columns: Columns, rows: np.ndarray, proposed: list[float], height: float) -> tuple[list[float], list[bool]]:
    """Each wall's top, and whether that is a scanned ceiling. Without one, the wall may be higher than its points."""
    seen, counts = survey_walls(columns, rows, height)
    wall = spread(counts)[0]
    roofed = np.bincount(wall, (seen.ceiling > 0) & (seen.ceiling > seen.top - 0.2), len(rows)) > 0.4 * counts
    heights = np.maximum(seen.top, seen.ceiling)
    measured = heights[np.lexsort((heights, wall))][counts.cumsum() - 1 - counts // 4]
    return np.where(roofed, measured, np.maximum(measured, proposed)).tolist(), roofed.tolist()


def _usual_top(tops: list[float], weights: list[float]) -> float:
    """The upper tercile: beams, soffits and unscanned parts only ever lower a top."""
    remaining = sum(weights) / 3
    for top, weight in sorted(zip(tops, weights, strict=True), reverse=True):
        if (remaining := remaining - weight) <= 0:
            return top
    return min(tops)


def _meet_at_corners(rows: np.ndarray, following: np.ndarray) -> None:
    """Move the ends of `rows` [W, 4] to where they cross the `following` walls; for a jog, to face each other."""
    a = np.flatnonzero(following >= 0)
    b = following[a]
    directions = wall_directions(rows)
    on_a, on_b = wall_crossings(rows[a], rows[b])
    past_end = on_a - wall_lengths(rows)[a]
    crossing = np.maximum(np.abs(past_end), np.abs(on_b)) < CORNER_SHIFT
    half_gap = (rows[b, :2] - rows[a, 2:]) / 2
    rows[a, 2:] += directions[a] * np.where(crossing, past_end, (half_gap * directions[a]).sum(1))[:, None]
    facing = rows[b, :2] - directions[b] * (half_gap * directions[b]).sum(1)[:, None]
    rows[b, :2] = np.where(crossing[:, None], rows[a, 2:], facing)


def _chains(following: list[int]) -> list[tuple[list[int], bool]]:
    """The paths and loops of a one-to-one `following`, each with whether it is a loop."""
    followed = set(following)
    chains = []
    seen = {-1}
    for start in sorted(range(len(following)), key=followed.__contains__):
        chain, wall = [], start
        while wall not in seen:
            seen.add(wall)
            chain.append(wall)
            wall = following[wall]
        if chain:
            chains.append((chain, wall == start))
    return chains


def _with_jogs(walls: list[list[float]], closed: bool) -> list[list[float]]:
    """A chain of rows with scores, with a wall added wherever one does not start where the last ended."""
    joined = []
    for wall, after in zip(walls, [*walls[1:], walls[0] if closed else None], strict=True):
        joined.append(wall)
        if after is not None and wall[2:4] != after[:2]:
            joined.append([*wall[2:4], *after[:2], 0.0, max(wall[5], after[5]), min(wall[6], after[6]) / 2])
    return joined
