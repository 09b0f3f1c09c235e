"""Floor plans: rooms as anticlockwise polygons, in metres."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from pointscene_core.data.furniture.dice import Dice

Metres = TypeVar("Metres", float, np.ndarray)
Corner = tuple[float, float]
Rectangle = tuple[float, float, float, float]  # x0, y0, x1, y1

# How common each purpose is as a room of its own, and the range of its sides.
PURPOSES = {
    "bedroom": (13, 2.6, 5.2), "living": (15, 3.0, 6.5), "office": (17, 2.2, 5.8), "meeting": (7, 3.0, 6.5),
    "classroom": (3.5, 4.5, 8.5), "lounge": (6, 3.5, 7.5), "kitchen": (8, 2.3, 5.0), "bathroom": (14, 1.45, 3.4),
    "corridor": (2, 1.3, 2.4), "storage": (2.5, 2.0, 5.0), "studio": (8, 4.0, 8.8), "dorm": (5, 2.8, 5.2),
    "hotel": (4, 3.3, 6.0), "library": (3.5, 3.5, 8.0), "cubicles": (3.5, 3.5, 8.0), "copy_room": (2.5, 2.2, 4.8),
    "restroom": (2, 2.6, 5.0), "garage": (4, 5.2, 9.0), "workshop": (3.5, 3.0, 7.5), "stairwell": (2, 2.6, 5.5),
}  # fmt: skip
_OFF_HALLS = {"office": 9, "meeting": 2, "copy_room": 1, "kitchen": 1, "storage": 1, "workshop": 1, "stairwell": 0.7}


class Pose(NamedTuple):
    """A place on the floor, and the direction that it faces."""

    x: float
    y: float
    yaw: float

    def moved(self, forward: float, left: float = 0.0, turn: float = 0.0) -> "Pose":
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return Pose(self.x + cos * forward - sin * left, self.y + sin * forward + cos * left, self.yaw + turn)

    def locate(self, x: Metres, y: Metres) -> tuple[Metres, Metres]:
        """How far forward and to the left a point is, or each of an array of points."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return cos * (x - self.x) + sin * (y - self.y), cos * (y - self.y) - sin * (x - self.x)


class Side:
    """One face of a wall, with its room on the left. `holes` are (from, to, bottom, top), measured from `start`."""

    def __init__(self, start: Corner, end: Corner) -> None:
        self.start, self.end, self.length = start, end, math.dist(start, end)
        self.origin = Pose(*start, math.atan2(end[1] - start[1], end[0] - start[0]))
        self.holes: list[Rectangle] = []

    def at(self, along: float) -> Pose:
        """A pose on the wall that faces into the room."""
        return self.origin.moved(along, 0.0, math.pi / 2)


@dataclass(eq=False)
class Room:
    purpose: str
    corners: list[Corner]
    sides: list[Side] = field(init=False)
    bounds: Rectangle = field(init=False)
    area: float = field(init=False)

    def __post_init__(self) -> None:
        self.sides = [Side(a, b) for a, b in zip(self.corners, self.corners[1:] + self.corners[:1], strict=True)]
        xs, ys = zip(*self.corners, strict=True)
        self.bounds = min(xs), min(ys), max(xs), max(ys)
        self.area = sum(s.start[0] * s.end[1] - s.end[0] * s.start[1] for s in self.sides) / 2

    def contains(self, x: float, y: float) -> bool:
        inside = False
        for side in self.sides:
            (ax, ay), (bx, by) = side.start, side.end
            if (ay > y) != (by > y) and x < ax + (y - ay) * (bx - ax) / (by - ay):
                inside = not inside
        return inside


@dataclass(frozen=True, eq=False)
class Plan:
    """`extent` bounds what is scanned: all the rooms or, if `is_tile`, a window cut out of them."""

    rooms: list[Room]
    height: float
    thickness: float
    extent: Rectangle
    is_tile: bool
    is_flat: bool = False  # one dwelling, in which a doorway leads to each room
    hall: Room | None = None  # a long corridor, off which all the other rooms open


def draw_fabric(dice: Dice) -> tuple[float, float]:
    """The height of the ceiling and the thickness of the walls."""
    height = dice.triangular(2.2, 3.0, 2.45) if dice.chance(0.82) else dice.uniform(2.8, 4.0)
    return height, dice.triangular(0.09, 0.3, 0.11)


def draw_plan(dice: Dice) -> Plan:
    height, thickness = draw_fabric(dice)
    layout = dice.weighted({"single": 0.7, "flat": 0.08, "tile": 0.1, "hall": 0.12})
    if layout == "hall":
        return _draw_hall(dice, height, thickness)
    if layout == "single":
        purpose = dice.weighted({name: row[0] for name, row in PURPOSES.items()})
        _, low, high = PURPOSES[purpose]
        sides = [dice.triangular(low, high, low + 0.3 * (high - low)), dice.uniform(low, high)]
        if purpose == "corridor":
            sides[1] = dice.uniform(4.0, 9.0)
        dice.shuffle(sides)
        extent = (0.0, 0.0, sides[0], sides[1])
        return Plan([Room(purpose, draw_outline(dice, extent))], height, thickness, extent, False)
    if layout == "flat":
        whole = extent = (0.0, 0.0, dice.uniform(5.5, 9.0), dice.uniform(3.2, 7.5))
    else:
        extent = (0.0, 0.0, dice.uniform(4.5, 8.5), dice.uniform(4.0, 8.0))
        beyond = [dice.uniform(0.7, 2.5) if dice.chance(0.6) else -0.1 for _ in range(4)]
        whole = (-beyond[0], -beyond[1], extent[2] + beyond[2], extent[3] + beyond[3])
    cells = divide(dice, whole, thickness, dice.scale(14, 32 if layout == "flat" else 70))
    cells = [c for c in cells if c[2] > 0.5 and c[3] > 0.5 and c[0] < extent[2] - 0.5 and c[1] < extent[3] - 0.5]
    rooms = [Room(_purpose(dice, cell), draw_outline(dice, cell, 0.5)) for cell in cells]
    return Plan(rooms, height, thickness, extent, layout == "tile")


def _draw_hall(dice: Dice, height: float, thickness: float) -> Plan:
    """A tile of an office floor: a corridor that runs on past both ends, with a row of rooms on one side or both."""
    length, width = dice.uniform(6.0, 9.5), dice.uniform(1.4, 3.0)
    near, far = dice.uniform(2.0, 3.5), dice.choice((0.3, dice.uniform(1.5, 3.0), dice.uniform(1.5, 3.0)))
    hall = Room("corridor", draw_outline(dice, (-2.9, near, length + 2.9, near + width), 0.0))
    rooms = [hall]
    for face, way in ((near - thickness, -1), (near + width + thickness, 1))[: 1 + (far > 1)]:
        x, (y0, y1) = dice.uniform(-2.0, 0.0), sorted((face, face + way * dice.uniform(2.8, 4.4)))
        while x < length - 1.0:
            end = min(x + dice.uniform(2.5, 5.0), length + 2.9)
            rooms.append(Room(dice.weighted(_OFF_HALLS), draw_outline(dice, (x, y0, end, y1), 0.0)))
            x = end + thickness
    return Plan(rooms, height, thickness, (0.0, 0.0, length, near + width + far), True, hall=hall)


def divide(dice: Dice, cell: Rectangle, thickness: float, largest: float) -> list[Rectangle]:
    """Cut a cell by walls into cells of at most about `largest` square metres."""
    x0, y0, x1, y1 = cell
    span = max(x1 - x0, y1 - y0)
    if span < 4.2 or (x1 - x0) * (y1 - y0) < largest * dice.uniform(0.7, 1.3):
        return [cell]
    cut = dice.triangular(1.4, span - 1.6)
    if x1 - x0 > y1 - y0:
        halves = (x0, y0, x0 + cut, y1), (x0 + cut + thickness, y0, x1, y1)
    else:
        halves = (x0, y0, x1, y0 + cut), (x0, y0 + cut + thickness, x1, y1)
    return [part for half in halves for part in divide(dice, half, thickness, largest)]


def _purpose(dice: Dice, cell: Rectangle) -> str:
    short, long = sorted((cell[2] - cell[0], cell[3] - cell[1]))
    fitting = {name: weight for name, (weight, low, high) in PURPOSES.items() if low <= short and long <= high * 1.3}
    return dice.weighted(fitting) if fitting else "corridor" if short < 2.6 else "studio"


def draw_outline(dice: Dice, cell: Rectangle, irregular: float = 1.0) -> list[Corner]:
    """A rectangle with bites taken out of its corners and sides. Bites never reach the middle, so they cannot meet."""
    x0, y0, x1, y1 = cell
    spans = (x1 - x0, y1 - y0)
    irregular *= dice.choice((0.0, 0.7, 1.0, 1.8)) * (1.0 if min(spans) > 2.2 else 0.5)
    frames = [Pose(x, y, i * math.pi / 2) for i, (x, y) in enumerate(((x0, y0), (x1, y0), (x1, y1), (x0, y1)))]
    corners: list[Corner] = []
    divided = False
    for i, frame in enumerate(frames):
        along, across = spans[i % 2], spans[1 - i % 2]
        path = [(0.0, 0.0)]
        if dice.chance(0.25 * irregular):
            reach = dice.choice((0.2, 0.42))
            a, b = (dice.uniform(0.2, max(0.25, reach * span)) for span in (along, across))
            path = [(0.0, b), (a, 0.0)] if dice.chance(0.18) else [(0.0, b), (a, b), (a, 0.0)]
        elif dice.chance(0.04 * irregular):
            path = [(dice.uniform(0.02, 0.2) * along, 0.0)]  # slants the side that ends here
        if along > 2.8 and dice.chance(0.13 * irregular):
            if not divided and across > 3.0 and dice.chance(0.45):  # a partition
                divided = True
                width, depth = dice.uniform(0.1, 0.2), dice.uniform(0.5, 0.4 * across)
                start = dice.uniform(0.44, 0.5) * along
            else:  # a pillar or chimney breast
                width, depth = dice.uniform(0.25, min(1.6, 0.3 * along)), dice.uniform(0.1, min(0.6, 0.18 * across))
                start = dice.uniform(max(path[-1][0] + 0.15, 0.25 * along), 0.5 * along)
            path += [(start, 0.0), (start, depth), (start + width, depth), (start + width, 0.0)]
        corners += [frame.moved(*step)[:2] for step in path]
    return corners if _is_simple(corners) else [frame[:2] for frame in frames]


def _is_simple(corners: list[Corner]) -> bool:
    """Whether every corner keeps clear of the sides that do not end in it, and no side doubles back or crosses one."""
    sides = Room("", corners).sides
    for i, side in enumerate(sides):
        for other in (sides[(i + j) % len(sides)] for j in range(2, len(sides) - 1)):
            (u0, v0), (u1, v1) = side.origin.locate(*other.start), side.origin.locate(*other.end)
            if abs(v0) < 0.08 and -0.08 < u0 < side.length + 0.08:
                return False
            if v0 * v1 < -1e-9 and 0 < u0 + (u1 - u0) * v0 / (v0 - v1) < side.length:
                return False
    return True
