"""The way from one room to another."""

import heapq

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.scene import Scene


def route(scene: Scene, from_room: int, to_room: int) -> list[int] | None:
    """The ids of the passable doorways on the shortest way between two rooms, in order, or None if there is no way.

    A way is measured in straight lines, from the middle of the first room through its doorways to that of the last.
    """
    middles = {room.id: (room.floor.min(0) + room.floor.max(0)) / 2 for room in scene.rooms}
    for room in (from_room, to_room):
        if room not in middles:
            raise InputError(f"the scene has no room {room}")
    doorways = [o for o in scene.openings if o.kind == "doorway" and o.passable]
    sills = {doorway.id: doorway.corners[:2].mean(0) for doorway in doorways}
    exits: dict[int, list[tuple[int, int]]] = {}
    for doorway in doorways:
        for here, there in zip(doorway.rooms, doorway.rooms[::-1], strict=True):
            exits.setdefault(here, []).append((doorway.id, there))

    ways: list[tuple[float, list[int], int]] = [(0.0, [], from_room)]  # its length, its doorways, where it has led
    taken = set()
    while ways:
        length, way, room = heapq.heappop(ways)
        if room == to_room:
            return way
        if (step := (room, *way[-1:])) in taken:
            continue
        taken.add(step)
        place = sills[way[-1]] if way else middles[room]
        for door, beyond in exits.get(room, ()):
            if beyond != room and door not in way:
                rest = np.linalg.norm(middles[to_room] - sills[door]) * (beyond == to_room)
                heapq.heappush(ways, (length + float(np.linalg.norm(sills[door] - place) + rest), [*way, door], beyond))
    return None
