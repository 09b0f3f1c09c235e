"""Holes in walls: those that the scan looked through, and those that a door or window fills."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from pointscene_core.assemble.objects.placement import holding_walls
from pointscene_core.assemble.rooms.sections import (
    BEYOND,
    BODY,
    EYES,
    FACE,
    FLOOR,
    LAYERS,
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
_SILL = 3  # the layer from which a hole no longer reaches the floor: a threshold or thick floor fills those below
_SAME_HOLE = 0.5  # metres across a wall within which two holes are its two faces
_FLUSH = 0.07  # metres before its wall's face within which the middle of a shut door lies


@dataclass(eq=False)
class Hole:
    """A `row` [6] like a wall's, whose bottom is 0 for a doorway, in the `lines` that it was found in, best first.

    It is `shut` if only a door or window shows it.
    """

    row: np.ndarray
    score: float
    lines: list[int] = field(default_factory=list)
    shut: bool = False


def find_holes(
    columns: Columns, lines: np.ndarray, boxes: np.ndarray, labels: Sequence[str], scores: np.ndarray
) -> list[Hole]:
    """The holes in `lines` [W, 6], which are walls and dividers, given doors and windows as `boxes` [K, 7]."""
    if not len(lines):
        return []
    sections = cut_sections(columns, lines)
    holes = [hole for start, end in _gaps(sections) if (hole := _seen_through(sections, lines, start, end))]
    for box, line in holding_walls(boxes, lines).items():
        if hole := _filled(boxes[box], labels[box] == "door", float(scores[box]), lines, line):
            holes.append(hole)
    return _merged(holes)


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
    before, face, _, _ = inner.mean(1)
    wall = np.flatnonzero(face > 0.5)
    low = int(wall[wall < EYES.start].max(initial=0)) + 1
    high = int(wall[wall >= EYES.stop].min(initial=LAYERS))
    first, last = sections.starts[line : line + 2]
    sides = (
        filled[FACE : BODY + 1, max(start - _JAMB, first) : start],
        filled[FACE : BODY + 1, end : min(end + _JAMB, last)],
    )
    jambs = [float(side[..., max(low, _SILL) : EYES.stop].any((0, 1)).mean()) for side in sides]
    past = float(inner[BODY, :, FLOOR].any(1).mean())
    behind = float(inner[BEYOND].any(1).mean())
    ends = lines[line, :2] + np.outer(sections.along[[start, end - 1]] + (-CELL, CELL), wall_directions(lines[[line]]))
    hidden = float(before[EYES].mean())
    if low <= _SILL:
        if max(jambs) < 0.6 or min(jambs) < 0.3 or past < 0.3:
            return None
        top = height_of(high) if high < LAYERS else USUAL_DOOR
        return Hole(np.append(ends, (0.0, top)), (sum(jambs) + past + (high < LAYERS)) / 4, [line])
    if min(jambs) < 0.8 or high == LAYERS or behind < 0.5 or hidden > 0.3:
        return None
    return Hole(np.append(ends, (height_of(low), height_of(high))), (sum(jambs) + behind) / 4, [line])


def _filled(box: np.ndarray, is_door: bool, score: float, lines: np.ndarray, line: int) -> Hole | None:
    """The hole that a window or a shut door fills. A leaf that stands open fills none."""
    wall, way = lines[[line]], wall_directions(lines[[line]])[0]
    (along,), (before,) = wall_coordinates(wall, box[:2])
    heading, half = box[6] + np.pi / 2 * (box[4] > box[3]), box[3:5].max() / 2
    square = abs(np.cos(heading) * way[0] + np.sin(heading) * way[1])
    span = np.clip([along - half, along + half], 0, wall_lengths(wall)[0])
    if (
        square < 0.9
        or span[1] - span[0] < max(half, NARROWEST)
        or not -_SAME_HOLE < before < (_FLUSH if is_door else 0.2)
    ):
        return None
    heights = 0.0 if is_door else max(box[2] - box[5] / 2, CELL), box[2] + box[5] / 2
    return Hole(np.append(wall[0, :2] + np.outer(span, way), heights), score, [line], shut=True)


def _merged(holes: list[Hole]) -> list[Hole]:
    """One hole for each that was found on both faces of a wall, or both by looking through it and by its filling."""
    holes = sorted(holes, key=lambda hole: (hole.shut, -hole.score))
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
