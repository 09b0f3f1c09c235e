"""Where a wall stops short but its room does not: across a doorway without a lintel, or where nothing was scanned."""

import numpy as np

from pointscene_core.assemble.rooms.sections import EYES, FACE, cut_sections
from pointscene_core.assemble.walls.outline import Outline
from pointscene_core.geometry.pairs import near_pairs_between
from pointscene_core.geometry.walls import wall_bounds, wall_coordinates, wall_directions, wall_lengths
from pointscene_core.prepare.columns import CELL, Columns

LONGEST = 8.0  # metres by which a wall is carried on
WIDEST_DOOR = 1.3  # metres: more seen, open space than this joins two parts of one room
THICKEST = 0.45  # metres, of a partition
_IN_LINE = 0.2  # metres sideways within which a wall's end is met
_OVERSHOOT = 1e-6  # metres past the wall that is met, so that the two surely cross


def find_dividers(columns: Columns, outline: Outline) -> np.ndarray:
    """Lines [D, 4] that carry walls on from their free ends, with the room on the left, and part two rooms."""
    rows = outline.rows
    wall, forward = _free_ends(outline)
    if not len(wall):
        return np.empty((0, 4))
    origins = np.where(forward[:, None], rows[wall, 2:4], rows[wall, :2])
    ways = wall_directions(rows)[wall] * np.where(forward, 1, -1)[:, None]
    rays = np.hstack([origins, _first_met(np.hstack([origins, origins + LONGEST * ways]), rows)])
    lines = np.where(forward[:, None], rays, rays[:, [2, 3, 0, 1]])
    sections = cut_sections(columns, lines)
    face = sections.filled[FACE]
    gaping = face.any(1) & (face[:, EYES].mean(1) < 0.5)
    gaping[1:] |= gaping[:-1]  # a sparse cloud leaves every other step empty
    gaping &= (sections.along > 0) & (sections.along < wall_lengths(lines)[sections.line])
    return lines[np.bincount(sections.line, gaping, len(lines)) * CELL <= WIDEST_DOOR]


def _free_ends(outline: Outline) -> tuple[np.ndarray, np.ndarray]:
    """Walls [E] with an end that meets no wall or is a partition's tip, and whether that is their end or start [E]."""
    rows, lengths = outline.rows.tolist(), wall_lengths(outline.rows)
    ways, ends = wall_directions(outline.rows) @ np.array([1, 1j]), []
    for chain in outline.chains:
        closed = rows[chain[-1]][2:4] == rows[chain[0]][:2]
        long = [wall for wall in chain if lengths[wall] > THICKEST] or chain
        for wall, after in zip(long, long[1:] + long[:closed], strict=False):
            gap = (complex(*rows[after][:2]) - complex(*rows[wall][2:4])) / ways[wall]
            if (ways[after] / ways[wall]).real < -0.9 and -THICKEST < gap.imag < 0.1:
                ends += [(wall, True), (after, False)]
        if not closed:
            ends += [(wall, False) for wall in {chain[0], long[0]}] + [(wall, True) for wall in {chain[-1], long[-1]}]
    wall, forward = np.array(ends, int).reshape(-1, 2).T
    return wall, forward > 0


def _first_met(rays: np.ndarray, walls: np.ndarray) -> np.ndarray:
    """Where [E, 2] each of `rays` [E, 4] first crosses one of `walls` [W, 6] or passes its end; or else its own end."""
    ray, wall = near_pairs_between(wall_bounds(rays, _IN_LINE), wall_bounds(walls))
    starts, ends = walls[wall, :2], walls[wall, 2:4]
    (_, left), (_, right) = (wall_coordinates(rays[ray], places) for places in (starts, ends))
    share = np.divide(left, left - right, out=np.zeros(len(ray)), where=left != right)
    across = np.abs(left - right) > 0.3 * wall_lengths(walls)[wall]
    crossings = starts + (ends - starts) * np.clip(share, 0, 1)[:, None]
    crossings += _OVERSHOOT * wall_directions(rays)[ray] * ((share > 0) & (share < 1))[:, None]
    places = np.concatenate([crossings[across], starts[~across], ends[~across]])
    ray = np.concatenate([ray[across], ray[~across], ray[~across]])
    ahead, aside = wall_coordinates(rays[ray], places)
    order = np.argsort(-(ahead + np.abs(aside)))
    order = order[((ahead > CELL / 5) & (ahead < LONGEST) & (np.abs(aside) < _IN_LINE))[order]]
    met = rays[:, 2:].copy()
    met[ray[order]] = places[order]  # the nearest comes last and stays
    return met
