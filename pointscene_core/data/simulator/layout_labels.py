"""Labels of a plan's rooms and openings, with whether the scan shows each well enough to ask for it."""

from collections.abc import Collection

import numpy as np

from pointscene_core.data.simulator.plan import Room
from pointscene_core.data.simulator.stage import Hole, Item, Stage
from pointscene_core.scene import ROOM_KINDS

_KINDS = {
    "bedroom": "bedroom", "dorm": "bedroom", "hotel": "bedroom", "living": "living_room", "lounge": "living_room",
    "studio": "living_room", "kitchen": "kitchen", "bathroom": "bathroom", "restroom": "bathroom", "office": "office",
    "cubicles": "office", "meeting": "meeting_room", "classroom": "meeting_room", "corridor": "corridor",
}  # fmt: skip
_CELL = 0.2  # metres: the grid on which coverage is counted
_SEEN = 0.5  # the share of a room's plan, or of a jamb, that makes it seen; and of a hole, that makes it shut
_HEAD = 1.6  # metres: under this height, even a scan that stops short shows a room and its doorways


def label_rooms(stage: Stage, points: np.ndarray) -> dict[str, np.ndarray]:
    """The `room_*` arrays of a `Sample`."""
    rooms = stage.plan.rooms
    cells = np.unique(np.floor(points[points[:, 2] < _HEAD, :2] / _CELL) @ [1, 1j])
    x, y = (cells.real + 0.5) * _CELL, (cells.imag + 0.5) * _CELL
    return {
        "room_corners": np.array([(*xy, row) for row, room in enumerate(rooms) for xy in room.corners], np.float32),
        "room_kinds": np.array([ROOM_KINDS.index(_KINDS.get(room.purpose, "other")) for room in rooms], np.int16),
        "room_seen": np.array([_count_inside(room, x, y) * _CELL**2 > _SEEN * room.area for room in rooms]),
    }


def label_openings(stage: Stage, points: np.ndarray, labelled: Collection[Item]) -> dict[str, np.ndarray]:
    """The `opening*` arrays of a `Sample`. One with a shut door or a window is seen if that is `labelled`."""
    rows, joined, seen = [], [], []
    for hole in stage.holes:
        pose, thickness = hole.pose, stage.plan.thickness
        rows.append((*pose.moved(0, hole.width / 2)[:2], *pose.moved(0, -hole.width / 2)[:2], hole.bottom, hole.top))
        places = pose.moved(0.02), pose.moved(-thickness - 0.02)
        joined.append([next((k for k, r in enumerate(stage.plan.rooms) if r.contains(*p[:2])), -1) for p in places])
        seen.append(hole.filling in labelled if hole.filling else _gapes(hole, thickness, points))
    return {
        "openings": np.array(rows, np.float32).reshape(-1, 6),
        "opening_rooms": np.array(joined, np.int16).reshape(-1, 2),
        "opening_seen": np.array(seen, bool),
    }


def _count_inside(room: Room, x: np.ndarray, y: np.ndarray) -> int:
    return sum(map(room.contains, x.tolist(), y.tolist()))


def _gapes(hole: Hole, thickness: float, points: np.ndarray) -> bool:
    """Whether the map shows both of a doorway's jambs, and has not closed the way between them."""
    out, left = hole.pose.locate(points[:, 0], points[:, 1])
    near = (out < 0.08) & (out > -thickness - 0.08) & (points[:, 2] > _CELL) & (points[:, 2] < _HEAD)
    left, layers, half = left[near], np.floor(points[near, 2] / _CELL), hole.width / 2
    height = (_HEAD - _CELL) / _CELL
    jambs = [len(np.unique(layers[abs(left - hand * (half + 0.1)) < 0.15])) / height for hand in (-1, 1)]
    between = abs(left) < half - 0.1
    shut = len(np.unique(np.floor((left[between] + half - 0.1) / _CELL) + 1j * layers[between]))
    return min(jambs) > _SEEN and shut < _SEEN * height * np.ceil((hole.width - 0.2) / _CELL)
