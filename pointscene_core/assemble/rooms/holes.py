"""Holes in walls: those that the scan looked through, and those that a door or window fills."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from pointscene_core.assemble.objects.placement import holding_walls
from pointscene_core.assemble.rooms.sections import (
    BEFORE,
    BEYOND,
    BODY,
    EYES,
    FACE,
    FLOOR,
    LAYERS,
    SILL,
    Sections,
    cut_sections,
    height_of,
)
from pointscene_core.geometry.pairs import near_pairs
from pointscene_core.geometry.walls import wall_bounds, wall_coordinates, wall_directions, wall_lengths
from pointscene_core.prepare.columns import CELL, Columns

NARROWEST = 0.4  # metres, of a hole: coarse voxels and a door's leaf narrow a doorway so far
USUAL_DOOR = 2.05  # metres: the height of a doorway whose lintel was not scanned
_JAMB = 4  # steps beside a hole in which its jamb is looked for
_SAME_HOLE = 0.5  # metres across a wall within which two holes are its two faces
_SOME, _MOST = 0.3, 0.7  # shares of a jamb, a floor or a view that count as seen in part, and as seen
_HINGE = 0.3  # metres from a jamb to the edge of its open leaf
# Metres before its wall within which a shut door lies; beside an open doorway, it might be that one's leaf.
_FLUSH, _SUNK = 0.07, 0.02


@dataclass(eq=False)
class Hole:
    """A `row` [6] like a wall's, whose bottom is 0 for a doorway, in the `lines` that it was found in, best first.

    It is `shut` if only a door or window shows it, and `frameless` if only the floor that runs through it does.
    """

    row: np.ndarray
    score: float
    lines: list[int] = field(default_factory=list)
    shut: bool = False
    frameless: bool = False

    @property
    def gaping(self) -> bool:
        """Whether it is an open doorway."""
        return not (self.shut or self.row[4])


def find_holes(
    columns: Columns, lines: np.ndarray, boxes: np.ndarray, labels: Sequence[str], scores: np.ndarray
) -> list[Hole]:
    """The holes in `lines` [W, 6], given doors and windows as `boxes` [K, 7]. A divider is a line of no height."""
    if not len(lines):
        return []
    sections = cut_sections(columns, lines)
    holes = [hole for start, end in _gaps(sections) if (hole := _seen_through(sections, lines, start, end))]
    is_door = np.equal(labels, "door") if len(labels) else np.zeros(0, bool)
    limits = np.where(is_door, np.where(_at_a_jamb(holes, boxes), _SUNK, _FLUSH), _SAME_HOLE / 2)
    for box, line in holding_walls(boxes, lines).items():
        if (row := _filled(boxes[box], is_door[box], lines[[line]], limits[box])) is not None:
            holes.append(Hole(row, float(scores[box]), [line], shut=True))
    return _merged(holes, lines)


def _gaps(sections: Sections) -> Iterator[tuple[int, int]]:
    """The runs of steps at which a line is empty at eye height, right through the body of a wall."""
    empty = (sections.filled[FACE, :, EYES] | sections.filled[BODY, :, EYES]).sum(1) <= 2
    empty[sections.starts[1:] - 1] = empty[sections.starts[:-1]] = False
    edges = np.flatnonzero(np.diff(empty)).reshape(-1, 2) + 1
    return iter(edges[(edges[:, 1] - edges[:, 0]) * CELL > NARROWEST - CELL / 2].tolist())


def _seen_through(sections: Sections, lines: np.ndarray, start: int, end: int) -> Hole | None:
    """The hole at a gap, unless the wall there may merely not have been scanned."""
    line, filled = int(sections.line[start]), sections.filled
    inner = filled[:, start + 1 : end - 1]
    inner = inner[:, 1:] | inner[:, :-1]  # a sparse cloud leaves every other step empty
    shares = inner.mean(1)
    wall = np.flatnonzero(shares[FACE] > 0.5)
    low = int(wall[wall < EYES.start].max(initial=0)) + 1
    high = int(wall[wall >= EYES.stop].min(initial=LAYERS))
    first, last = sections.starts[line : line + 2]
    sides = slice(max(start - _JAMB, first), start), slice(end, min(end + _JAMB, last))
    jambs = sorted(
        float(filled[FACE : BODY + 1, side, max(low, SILL) : EYES.stop].any((0, 1)).mean()) for side in sides
    )
    floor = inner[..., FLOOR].any(2).mean(1)
    capped = high < LAYERS and shares[BEFORE, high] < _MOST  # by a lintel, and not just by the ceiling
    in_view = shares[BEFORE, EYES].mean() < _SOME
    framed = capped and in_view and jambs[0] > _MOST
    ends = lines[line, :2] + np.outer(sections.along[[start, end - 1]] + (-CELL, CELL), wall_directions(lines[[line]]))
    if low > SILL:
        behind = inner[BEYOND].any(1).mean()
        row = np.append(ends, (height_of(low), height_of(high)))
        return Hole(row, float(sum(jambs) + behind) / 4, [line]) if framed and behind > _MOST else None
    floored = min(floor[FACE], floor[BODY]) > _SOME
    clear = in_view and shares[FACE : BODY + 1, SILL : EYES.start].mean() < _SOME / 2
    has_jamb = jambs[1] > _MOST and (capped or (clear and jambs[0] > _SOME and floor[BEYOND] > _SOME))
    sure = (floored and has_jamb) or (framed and floor[BODY:].max() > _SOME)
    if not sure:  # then it is only as wide as the floor that runs through it
        through = sections.along[start + 1 : end - 2][inner[..., FLOOR].any(2).all(0)]
        if len(through) * CELL < NARROWEST / 2:
            return None
        ends = lines[line, :2] + np.outer(through[[0, -1]] + (-2 * CELL, 3 * CELL), wall_directions(lines[[line]]))
    row = np.append(ends, (0.0, height_of(high) if high < LAYERS else USUAL_DOOR))
    return Hole(row, float(sum(jambs) + floor[BODY] + capped) / 4, [line], frameless=not sure)


def _leaves(boxes: np.ndarray) -> np.ndarray:
    """The middle lines [K, 4] of thin `boxes` [K, 7]."""
    heading = boxes[:, 6] + np.pi / 2 * (boxes[:, 4] > boxes[:, 3])
    half = np.column_stack([np.cos(heading), np.sin(heading)]) * boxes[:, 3:5].max(1, keepdims=True) / 2
    return np.hstack([boxes[:, :2] - half, boxes[:, :2] + half])


def _at_a_jamb(holes: list[Hole], boxes: np.ndarray) -> np.ndarray:
    """Which of `boxes` [K, 7] have an edge at a jamb of a doorway among `holes`."""
    jambs = np.array([hole.row[:4] for hole in holes if not hole.row[4]]).reshape(-1, 2)
    if not len(jambs):
        return np.zeros(len(boxes), bool)
    return KDTree(jambs).query(_leaves(boxes).reshape(-1, 2, 2))[0].min(1) < _HINGE


def _filled(box: np.ndarray, is_door: bool, wall: np.ndarray, limit: float) -> np.ndarray | None:
    """The row [6] of the hole that a `box` [7] fills, if it lies along `wall` [1, 6] and under `limit` before it."""
    along, before = wall_coordinates(wall, _leaves(box[None]).reshape(2, 2))
    (start, end), width = np.clip(np.sort(along), 0, wall_lengths(wall)[0]), box[3:5].max()
    if abs(along[1] - along[0]) < 0.9 * width or end - start < max(width / 2, NARROWEST):
        return None
    if not -_SAME_HOLE < before.mean() < limit:
        return None
    heights = 0.0 if is_door else max(box[2] - box[5] / 2, CELL), box[2] + box[5] / 2
    return np.append(wall[0, :2] + np.outer((start, end), wall_directions(wall)), heights)


def _merged(holes: list[Hole], lines: np.ndarray) -> list[Hole]:
    """One hole for each that was found on both faces of a wall, or both by looking through it and by its filling.

    A doorway comes before a window, which may be the glass of its door, and a wall's hole before a divider's.
    A frameless hole comes last.
    """
    holes = sorted(holes, key=lambda h: (h.frameless, h.row[4] > 0, h.shut, not lines[h.lines[0], 5], -h.score))
    rows = np.array([hole.row for hole in holes]).reshape(-1, 6)
    better, worse = near_pairs(wall_bounds(rows, _SAME_HOLE / 2))
    (a, before_a), (b, before_b) = (wall_coordinates(rows[better], rows[worse, k : k + 2]) for k in (0, 2))
    lengths = wall_lengths(rows)
    shared = np.minimum(np.maximum(a, b), lengths[better]) - np.maximum(np.minimum(a, b), 0)
    same = (shared > 0.3 * np.minimum(lengths[better], lengths[worse])) & (abs(before_a + before_b) < 2 * _SAME_HOLE)
    same &= np.minimum(rows[better, 5], rows[worse, 5]) > np.maximum(rows[better, 4], rows[worse, 4])
    gone: set[int] = set()
    for kept, other in sorted(zip(better[same].tolist(), worse[same].tolist(), strict=True)):
        if kept not in gone and other not in gone:
            gone.add(other)
            holes[kept].lines += [line for line in holes[other].lines if line not in holes[kept].lines]
    return [hole for k, hole in enumerate(holes) if k not in gone]
