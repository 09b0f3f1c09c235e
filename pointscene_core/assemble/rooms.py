"""Rooms: chains of walls closed into polygons, across wide openings and unscanned sides where need be."""

import math
from dataclasses import dataclass

import numpy as np

from pointscene_core.assemble.walls.outline import Outline
from pointscene_core.geometry.pairs import near_pairs_between
from pointscene_core.geometry.walls import wall_bounds, wall_crossings, wall_directions, wall_lengths, wall_normals

MIN_AREA = 0.8  # square metres
THIN = 0.05  # metres
MAX_OPENING = 4.0  # metres between two chains of one room
MAX_OPEN_SHARE = 0.4  # of a room's perimeter that has no wall


@dataclass(frozen=True, eq=False)
class Enclosure:
    """A room's `polygon` [P, 2], anticlockwise, its ceiling's `height`, and its `walls` as rows of the outline."""

    polygon: np.ndarray
    height: float
    walls: list[int]


def close_rooms(outline: Outline) -> list[Enclosure]:
    """The rooms that the walls enclose. Pillars and free-standing partitions belong to the room around them."""
    rooms, loose = [], []
    for chain in _bridge_openings(outline):
        if (room := _enclosure(outline.rows, chain)) is not None:
            rooms.append(room)
        else:
            loose += chain
    if rooms and loose:
        rows = outline.rows[loose]
        before = (rows[:, :2] + rows[:, 2:4]) / 2 + 0.1 * wall_normals(rows)[:, :2]
        bounds = np.array([[*room.polygon.min(0), *room.polygon.max(0)] for room in rooms])
        placed = set()
        for r, w in zip(*near_pairs_between(bounds, np.tile(before, 2)), strict=True):
            if w not in placed and _contains(rooms[r].polygon, before[w]):
                rooms[r].walls.append(loose[w])
                placed.add(w)
    return rooms


def _bridge_openings(outline: Outline) -> list[list[int]]:
    """The chains, with open ones joined end to start over the shortest gaps that cross no wall."""
    rows = outline.rows
    done = [chain for chain in outline.chains if _gap(rows, chain[-1], chain[0]) == 0]
    chains = [chain for chain in outline.chains if _gap(rows, chain[-1], chain[0]) > 0]
    if len(chains) < 2:
        return done + chains
    ends, starts = rows[[chain[-1] for chain in chains]][:, [2, 3, 2, 3]], rows[[chain[0] for chain in chains]]
    i, j = near_pairs_between(wall_bounds(ends, MAX_OPENING), starts[:, [0, 1, 0, 1]])
    gaps = [(_gap(rows, chains[a][-1], chains[b][0]), a, b) for a, b in zip(i.tolist(), j.tolist(), strict=True)]
    ending, starting = ({chain[k]: chain for chain in chains} for k in (-1, 0))
    for gap, a, b in sorted(gaps):
        last, first = chains[a][-1], chains[b][0]
        if gap > MAX_OPENING or last not in ending or first not in starting:
            continue
        head, tail = ending[last], starting[first]
        if head is tail:
            if _enclosure(rows, head) is not None:
                done.append(head)
                del ending[last], starting[first]
        elif not _doubles_back(rows, last, first) and _is_open(rows, last, first):
            del ending[last], starting[first]
            starting[head[0]] = ending[tail[-1]] = head + tail
    return done + list(starting.values())


def _gap(rows: np.ndarray, last: int, first: int) -> float:
    return math.hypot(rows[first, 0] - rows[last, 2], rows[first, 1] - rows[last, 3])


def _doubles_back(rows: np.ndarray, last: int, first: int) -> bool:
    """Whether the way from the end of one wall to the start of another runs against either."""
    way = rows[first, :2] - rows[last, 2:4]
    return bool((wall_directions(rows[[last, first]]) @ way < -0.9 * _gap(rows, last, first)).any())


def _is_open(rows: np.ndarray, last: int, first: int) -> bool:
    """Whether the way from the end of one wall to the start of another crosses no wall."""
    way = np.array([[*rows[last, 2:4], *rows[first, :2]]])
    gap = _gap(rows, last, first)
    on_way, on_wall = wall_crossings(way, rows)
    return not ((on_way > 0.01) & (on_way < gap - 0.01) & (on_wall > 0) & (on_wall < wall_lengths(rows))).any()


def _enclosure(rows: np.ndarray, chain: list[int]) -> Enclosure | None:
    """The room that a chain makes when its end is joined to its start, if it makes one."""
    walls = rows[chain]
    corners = [complex(*corner) for corner in walls[:, :4].reshape(-1, 2).tolist()]
    corners = _without_spurs([corner for k, corner in enumerate(corners) if corner != corners[k - 1]])
    sides = [(corners[k - 1] - corners[0], corner - corners[0]) for k, corner in enumerate(corners)]
    lengths = wall_lengths(walls)
    area, perimeter = sum((a.conjugate() * b).imag for a, b in sides) / 2, sum(abs(b - a) for a, b in sides)
    if area < MIN_AREA or lengths.sum() < (1 - MAX_OPEN_SHARE) * perimeter:
        return None
    if _gap(rows, chain[-1], chain[0]) > 0 and not _is_open(rows, chain[-1], chain[0]):
        return None
    order = walls[:, 5].argsort()
    height = walls[order[np.searchsorted(lengths[order].cumsum(), lengths.sum() / 2)], 5]
    return Enclosure(np.array(corners).view(np.float64).reshape(-1, 2), float(height), list(chain))


def _without_spurs(corners: list[complex]) -> list[complex]:
    """Drop the corners of a partition too thin to have an inside, whose faces would make the polygon cross itself."""
    k = passed = 0
    while passed < len(corners) > 2:
        k %= len(corners)
        back, ahead = corners[k - 1] - corners[k], corners[(k + 1) % len(corners)] - corners[k]
        turn = back.conjugate() * ahead
        if abs(back) < THIN or (turn.real > 0 and abs(turn.imag) < THIN * max(abs(back), abs(ahead))):
            del corners[k]
            k, passed = k - 1, 0
        else:
            k, passed = k + 1, passed + 1
    return corners


def _contains(polygon: np.ndarray, place: np.ndarray) -> bool:
    """By the winding number."""
    rays = (polygon - place) @ np.array([1, 1j])
    return bool(np.angle(np.roll(rays, -1) * rays.conj()).sum() > np.pi)
