"""Lines that part rooms where no wall does: across a doorway or a corridor, or where nothing was scanned."""

import numpy as np
import shapely

from pointscene_core.assemble.rooms.sections import BEFORE, EYES, FACE, FLOOR, SILL, Sections, cut_sections
from pointscene_core.assemble.walls.evidence import spread
from pointscene_core.assemble.walls.outline import Outline
from pointscene_core.geometry.pairs import near_pairs_between
from pointscene_core.geometry.walls import wall_bounds, wall_coordinates, wall_directions, wall_lengths, wall_normals
from pointscene_core.prepare.columns import CELL, Columns

LONGEST = 8.0  # metres by which a wall is carried on
WIDEST_DOOR = 1.3  # metres: more seen, open space than this joins two parts of one room
WIDEST_ARCH = 1.6  # metres: what hangs over a wider gap between two corners is a beam
THICKEST = 0.45  # metres, of a partition
CORRIDOR_WIDTHS = 1.2, 3.5  # metres, of one that a door frame may stand across
LONG_WALL = 7.0  # metres: a corridor with a door across it runs along such a wall
NARROWEST_DOOR, LEAST_POSTS = 0.6, 0.22  # metres: of that door, and of the posts and panels beside it
_FRAME_DEPTH = 0.55  # metres from a frame's middle within which another line across the corridor is the same
_LINTEL = slice(19, 27)  # the layers from 1.85 to 2.65 m
_LOOSE, _TIP, _CORNER = range(3)  # a wall meets no other, ends a partition, or juts into its room
_IN_LINE = 0.2  # metres sideways within which a wall's end is met
_OVERSHOOT = 1e-6  # metres past the wall that is met, so that the two surely cross


def find_dividers(columns: Columns, outline: Outline) -> np.ndarray:
    """Lines [D, 4] that part two rooms, of which one is on the left."""
    carried = _carried_on(columns, outline)
    return np.concatenate([carried, _frames(columns, outline.rows, carried)])


def _carried_on(columns: Columns, outline: Outline) -> np.ndarray:
    """The dividers [D, 4] that carry walls on from their ends."""
    rows = outline.rows
    wall, forward, kind = np.array(_ends(outline), int).reshape(-1, 3).T
    if not len(wall):
        return np.empty((0, 4))
    origins = np.where(forward[:, None], rows[wall, 2:4], rows[wall, :2])
    ways = wall_directions(rows)[wall] * np.where(forward, 1, -1)[:, None]
    rays = np.hstack([origins, _first_met(np.hstack([origins, origins + LONGEST * ways]), rows)])
    lines = np.where(forward[:, None], rays, rays[:, [2, 3, 0, 1]])
    gap, lintel, bare = _measure(columns, lines)
    narrow = gap <= WIDEST_DOOR
    parting = np.choose(kind, [narrow | lintel, narrow & ~bare | lintel, lintel & (gap <= WIDEST_ARCH)])
    stub = wall_lengths(rows)[wall] <= THICKEST  # too short to tell where a wall runs
    return lines[parting & ~(stub & (wall_lengths(lines) > WIDEST_DOOR))]


def _frames(columns: Columns, walls: np.ndarray, dividers: np.ndarray) -> np.ndarray:
    """The dividers [D, 4] in door frames across corridors. With glass beside the door, these are too slight a wall."""
    lengths, (narrowest, widest), stride = wall_lengths(walls), CORRIDOR_WIDTHS, 2 * CELL
    wall, step = spread(np.where(lengths > LONG_WALL, lengths / stride, 0).astype(int))
    if not len(wall):
        return np.empty((0, 4))
    feet = walls[wall, :2] + wall_directions(walls)[wall] * ((step + 0.5) * stride)[:, None]
    ways = wall_normals(walls)[wall, :2]
    ends = _first_met(np.hstack([feet + 2 * _IN_LINE * ways, feet + (widest + CELL) * ways]), walls)
    lines = np.hstack([feet - _OVERSHOOT * ways, ends])
    lines = lines[(wall_lengths(lines) > narrowest) & (wall_lengths(lines) < widest)]
    sections = cut_sections(columns, lines)
    face, before, inside = _read(sections, lines)
    thin, empty = face & ~before, ~face[:, SILL : EYES.stop].any(1)
    gap, lintel, posts = (
        np.bincount(sections.line, inside & own, len(lines)) * CELL
        for own in (empty, empty & thin[:, _LINTEL].any(1), thin[:, EYES].mean(1) > 0.7)
    )
    framed = (gap > NARROWEST_DOOR) & (gap < WIDEST_ARCH) & (lintel > 0.7 * gap) & (posts > LEAST_POSTS)
    taken, frames = list(shapely.linestrings(np.concatenate([walls[:, :4], dividers]).reshape(-1, 2, 2))), []
    for line in lines[framed][np.argsort(-(lintel + posts)[framed])]:
        if not shapely.dwithin(taken, shapely.Point((line[:2] + line[2:]) / 2), _FRAME_DEPTH).any():
            taken.append(shapely.LineString(line.reshape(2, 2)))
            frames.append(line)
    return np.array(frames).reshape(-1, 4)


def _read(sections: Sections, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What is filled [S, LAYERS] on the lines and before them, two steps at a time; and the steps [S] on a line."""
    face, before = (sections.filled[band] | np.roll(sections.filled[band], 1, 0) for band in (FACE, BEFORE))
    return face, before, (sections.along > 0) & (sections.along < wall_lengths(lines)[sections.line])


def _measure(columns: Columns, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The metres of each line that were seen open; and whether those lie under a lintel, or under bare ceiling."""
    sections = cut_sections(columns, lines)
    face, before, inside = _read(sections, lines)
    gaping = inside & face.any(1) & (face[:, EYES].mean(1) < 0.5)
    hanging = (face & ~before)[:, _LINTEL].sum(1) >= 2
    roofed = before[:, _LINTEL.start + 2 :].any(1) & face[:, FLOOR].any(1) & ~hanging
    gap, lintel, bare = (np.bincount(sections.line, gaping & own, len(lines)) for own in (True, hanging, roofed))
    return gap * CELL, lintel > 0.7 * gap, bare > 0.7 * gap


def _ends(outline: Outline) -> list[tuple[int, bool, int]]:
    """Walls that could run on, whether from their end or their start, and the kind of end that this is."""
    rows, lengths = outline.rows.tolist(), wall_lengths(outline.rows).tolist()
    ways, ends = (wall_directions(outline.rows) @ np.array([1, 1j])).tolist(), []
    for chain in outline.chains:
        closed = rows[chain[-1]][2:4] == rows[chain[0]][:2]
        long = [wall for wall in chain if lengths[wall] > THICKEST] or chain
        for wall, after in zip(long, long[1:] + long[:closed], strict=False):
            gap = (complex(*rows[after][:2]) - complex(*rows[wall][2:4])) * ways[wall].conjugate()
            turn = ways[after] * ways[wall].conjugate()
            if turn.real < -0.9 and -THICKEST < gap.imag < CELL:
                ends += [(wall, True, _TIP), (after, False, _TIP)]
            elif turn.imag < -0.5 or abs(gap) > CELL:
                ends += [(wall, True, _CORNER), (after, False, _CORNER)]
        if not closed:
            ends += [(wall, False, _LOOSE) for wall in {chain[0], long[0]}]
            ends += [(wall, True, _LOOSE) for wall in {chain[-1], long[-1]}]
    return ends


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
    barring = np.append((np.minimum(abs(left), abs(right)) > 2 * CELL)[across], np.zeros(2 * (~across).sum(), bool))
    ray = np.concatenate([ray[across], ray[~across], ray[~across]])
    ahead, aside = wall_coordinates(rays[ray], places)
    order = np.argsort(-(ahead + np.abs(aside)))
    nearest = np.where(barring, -_IN_LINE, CELL / 5)  # a wall that has just crossed another ends there
    order = order[((ahead > nearest) & (ahead < LONGEST) & (np.abs(aside) < _IN_LINE))[order]]
    met = rays[:, 2:].copy()
    met[ray[order]] = places[order]  # the nearest comes last and stays
    return met
