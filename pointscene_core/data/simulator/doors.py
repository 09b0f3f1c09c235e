"""Doors: their frames, their leaves and what lies behind them."""

import math
from collections.abc import Mapping

import numpy as np

from pointscene_core.data.simulator.openings import cut, line_hole
from pointscene_core.data.simulator.plan import Pose, Room
from pointscene_core.data.simulator.stage import TRIM, Hole, Item, Stage, Thing, cuboid

_STATES = {
    "door": {"closed": 0.5, "ajar": 0.1, "open": 0.25, "outwards": 0.07, "empty": 0.08},
    "double_door": {"closed": 0.9, "empty": 0.1},
    "sliding_door": {"closed": 0.75, "half": 0.18, "empty": 0.07},
}
_WALKED_THROUGH = {"closed": 0.12, "ajar": 0.05, "open": 0.45, "outwards": 0.18, "empty": 0.2}  # by a flat's scanner
_OFF_A_HALL = {"closed": 0.35, "ajar": 0.07, "open": 0.4, "outwards": 0.03, "empty": 0.15}
_HUBS = {"corridor": 30.0, "living": 4.0, "bathroom": 0.01}  # how readily a room leads to others; the rest have 1
_WITH_CLOSETS = ("bedroom", "dorm", "hotel", "studio")


def add_doors(stage: Stage) -> None:
    dice, room = stage.dice, stage.room
    more = 2.0 if room.purpose == "corridor" else 0.7 if len(stage.plan.rooms) == 1 and room.area > 7 else 0.2
    for index in range(1 + dice.count(more)):
        wide = 2.5 if index and room.purpose in _WITH_CLOSETS else 1.0
        kind = dice.weighted({"door": 0.8, "double_door": 0.1 * wide, "sliding_door": 0.11 * wide})
        width = dice.triangular(0.6, 1.1, 0.85) if kind == "door" else dice.uniform(1.15, 1.95)
        height = min(dice.triangular(1.78, 2.35, 2.03), stage.plan.height - 0.1)
        if found := cut(stage, width, 0.0, height, outer=False):
            leaf = stage.draw(kind)._replace(width=width, height=height)
            _hang(stage, leaf, *found, _STATES[kind], in_use=index == 0 or dice.chance(0.55))


def link_rooms(stage: Stage) -> None:
    """Give a flat its front door, and each room a doorway from one that can be reached. Some are wide and bare."""
    dice, plan = stage.dice, stage.plan
    reached = [plan.rooms[-1]]
    for attempt in range(200):
        if not (ahead := [side for room in plan.rooms if room not in reached for side in room.sides]):
            break
        stage.room = dice.choices(reached, [_HUBS.get(room.purpose, 1.0) for room in reached])[0]
        front, bare = attempt == 0, stage.room.purpose == "living" and dice.chance(0.3)
        width = dice.uniform(1.1, 3.0) if bare and not front else dice.triangular(0.7, 1.1, 0.85)
        height = min(dice.triangular(1.9, 2.35, 2.03), plan.height - 0.1)
        if found := cut(stage, width, 0.0, height, outer=front, into=() if front else ahead):
            states = _STATES["door"] if front else {"empty": 1.0} if bare else _WALKED_THROUGH
            _hang(stage, stage.draw("door")._replace(width=width, height=height), *found, states, in_use=True)
            behind = found[0].moved(-plan.thickness - 0.02)
            reached += [room for room in plan.rooms if room.contains(behind.x, behind.y)]


def open_onto(stage: Stage, hall: Room) -> None:
    """Give the room a door to a corridor."""
    dice = stage.dice
    width, height = dice.triangular(0.8, 1.15, 0.9), min(dice.triangular(1.95, 2.35, 2.05), stage.plan.height - 0.1)
    if found := cut(stage, width, 0.0, height, outer=False, into=hall.sides):
        _hang(stage, stage.draw("door")._replace(width=width, height=height), *found, _OFF_A_HALL, in_use=True)


def _hang(stage: Stage, leaf: Thing, pose: Pose, shared: bool, states: Mapping[str, float], in_use: bool) -> None:
    """Furniture may stand before a closed door that is not `in_use`."""
    dice, thickness, (_, _, width, height) = stage.dice, stage.plan.thickness, leaf
    line_hole(stage, pose, width, 0.0, height, thickness)
    board, proud = dice.uniform(0.04, 0.11), dice.scale(0.012, 0.045)
    faces = (pose.moved(proud / 2), pose.moved(-thickness - proud / 2))[: (1 + shared) * dice.chance(0.85)]
    frames = [_frame(face, width, height, board, proud) for face in faces]
    state = dice.weighted(states)
    flush = leaf.depth / 2 * dice.uniform(0.3, 1.0)  # the leaf's depth includes its handles
    sunk = pose.moved(-dice.weighted({flush: 1, dice.uniform(0.02, 0.06): 3, dice.uniform(0.04, thickness): 3}))
    if state == "closed":
        door = stage.add(leaf, sunk)
        door.extend(*frames)
        door.grow(cuboid(pose, 0.0, (0.01, width, height)), *frames[:1])
        _hang_clothes(stage, door, sunk.moved(0.03))
    else:
        stage.fabric[TRIM] += frames
    stage.holes.append(Hole(pose, width, 0.0, height, door if state == "closed" else None))
    if state == "half":
        stage.add(stage.draw("door")._replace(width=width / 2, height=height), sunk.moved(0.0, dice.sign() * width / 4))
    elif state in ("ajar", "open", "outwards"):
        _swing(stage, leaf, pose, state, shared)
    reach = 0.7 if in_use or state != "closed" else 0.06
    for way in (1, -1) if shared else (1,):
        stage.keep_clear(pose.moved(way * reach / 2 - (way < 0) * thickness), 0.0, (reach, width, height))
    if not shared and state != "closed":
        _next_door(stage, pose, width, closet=state == "half" or (state != "outwards" and dice.chance(0.2)))


def _frame(face: Pose, width: float, height: float, board: float, proud: float) -> np.ndarray:
    posts = [cuboid(face.moved(0.0, hand * (width + board) / 2), 0.0, (proud, board, height)) for hand in (-1, 1)]
    return np.concatenate([*posts, cuboid(face, height, (proud, width + 2 * board, board))])


def _swing(stage: Stage, leaf: Thing, pose: Pose, state: str, shared: bool) -> None:
    dice, width = stage.dice, leaf.width
    angles = [dice.uniform(0.15, 1.2)] if state == "ajar" else [dice.uniform(1.2, 1.65)]
    if state == "open" and dice.chance(0.65):
        angles = [dice.uniform(2.75, 3.08), dice.uniform(1.45, 1.62), *angles]
    elif state == "outwards":
        pose, angles = pose.moved(-stage.plan.thickness, 0.0, math.pi), [dice.uniform(0.1, 1.6)]
    first = dice.sign()
    for angle, hand in ((angle, hand) for angle in angles for hand in (first, -first)):
        swung = pose.moved(leaf.depth / 2, -hand * width / 2, -hand * angle).moved(0.0, hand * width / 2)
        if (state == "outwards" and not shared) or stage.is_free(swung, 0.0, (0.03, width - 0.1, leaf.height)):
            door = stage.add(leaf, swung if hand > 0 else swung.moved(0.0, 0.0, math.pi))
            _hang_clothes(stage, door, swung.moved(0.0, 0.0, math.pi).moved(0.03))
            return


def _hang_clothes(stage: Stage, door: Item, face: Pose) -> None:
    if stage.dice.chance(0.07 * stage.mess) and door.thing.piece.kind == "door":
        clothes = stage.draw("hanging_clothes")
        clothes = clothes._replace(width=min(clothes.width, 0.55))
        stage.add(clothes, face.moved(clothes.depth / 2), max(0.1, stage.dice.uniform(1.6, 1.9) - clothes.height))


def _next_door(stage: Stage, pose: Pose, width: float, closet: bool) -> None:
    """The floor outside a doorway and often a wall, or a closet full of clothes."""
    dice, plan = stage.dice, stage.plan
    stage.fabric[TRIM].append(cuboid(pose.moved(-1.0), -0.012, (2.0, 2.6, 0.01)))
    far = pose.moved(-plan.thickness - (dice.uniform(0.55, 0.7) if closet else dice.uniform(0.9, 1.8)))
    ends = [far.moved(0.0, left)[:2] for left in (-1.5, 0.0, 1.5)]
    if (closet or dice.chance(0.6)) and not any(room.contains(*end) for room in plan.rooms for end in ends):
        stage.fabric[TRIM].append(cuboid(far, 0.0, (0.02, 3.0, plan.height)))
        if closet:
            stage.add(stage.draw("coat_rack")._replace(depth=0.5, width=width), far.moved(0.28))
