"""Objects cut out of a few rooms and pasted into many, so that their shape is learnt and not their surroundings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pointscene_core.data.own.rooms import MARGIN, SKIN
from pointscene_core.data.sample import Sample
from pointscene_core.geometry.boxes import points_in_boxes, turn_about_z

RESTING_GAP = 0.15  # metres between an underside and the floor or top that carries it, as loosely as boxes are drawn
BROADER = 2.0  # times an object's footprint that its carrier has, so that small things are not stacked
WALL_GAP = 0.25  # metres behind an object within which a wall belongs to its place
WALL_RELIEF = 0.08  # metres by which a wall's own points stand out of it
STRETCH = 0.15  # relative, along each axis: the next piece of a kind is seldom of the same size
MOST_NOISE = 0.012  # metres: another scan is seldom as clean
MOST_HIDDEN = 0.3  # the share of an object's points that another scan may miss
STRAYS = 3  # points that may lie in a place that counts as free
TRIES = 24


@dataclass(frozen=True, eq=False)
class Cutout:
    """An object's `points` [n, 3] in its box's frame, that box's `size` [3], and the height of its `bottom` in metres.

    `on_furniture` if it stood on another object. If it was at a wall, `wall` holds the gap in metres and its yaw
    from the wall's direction.
    """

    label: str
    points: np.ndarray
    size: np.ndarray
    bottom: float
    on_furniture: bool
    wall: tuple[float, float] | None


def cut_out(room: Sample, row: int) -> Cutout:
    """The object in a `row` of the boxes of a room that has masks."""
    box = room.boxes[row].astype(np.float64)
    points = room.points[room.instances == row] - box[:3]
    points[:, :2] = turn_about_z(points[:, :2], -box[6])
    bottom = box[2] - box[5] / 2
    under = points_in_boxes(np.array([[*box[:2], bottom - RESTING_GAP]]), room.boxes)[:, 0]
    on_furniture = bottom > RESTING_GAP and bool(under.any())
    return Cutout(room.classes[room.labels[row]], points, box[3:6], bottom, on_furniture, _wall_behind(room, box))


def paste(room: Sample, cutouts: Sequence[Cutout], random: np.random.Generator) -> Sample:
    """`room`, which has masks and the cutouts' classes, with a varied copy of each that finds a free place."""
    for cutout in cutouts:
        cutout = _varied(cutout, random)
        places = (_place(room, cutout, random) for _ in range(TRIES))
        if (box := next((box for box in places if box is not None), None)) is not None:
            room = _with(room, cutout, box)
    return room


def _wall_behind(room: Sample, box: np.ndarray) -> tuple[float, float] | None:
    places = []
    for wall in () if room.walls is None else room.walls:
        length, direction = _course(wall)
        along, out = turn_about_z(box[:2] - wall[:2], -direction)
        if 0 < along < length and out > -WALL_GAP:
            places.append((out - _reach(box[3:6], box[6] - direction), box[6] - direction))
    return min((place for place in places if place[0] < WALL_GAP), default=None)


def _course(wall: np.ndarray) -> tuple[float, float]:
    """A wall's length in metres, and its direction in radians."""
    x, y = wall[2:4] - wall[:2]
    return float(np.hypot(x, y)), float(np.arctan2(y, x))


def _reach(size: np.ndarray, turn: float) -> float:
    """How many metres a box reaches from its centre towards a wall, from whose direction it is turned by `turn`."""
    return float(abs(size[0] * np.sin(turn)) + abs(size[1] * np.cos(turn))) / 2


def _varied(cutout: Cutout, random: np.random.Generator) -> Cutout:
    """Stretched, with noise, and with a side unseen."""
    stretch = random.uniform(1 - STRETCH, 1 + STRETCH, 3)
    points = cutout.points * stretch + random.normal(0, random.uniform(0, MOST_NOISE), cutout.points.shape)
    hidden = max(random.uniform(-MOST_HIDDEN, MOST_HIDDEN), 0)
    seen = np.argsort(points @ random.normal(size=3))[int(hidden * len(points)) :]
    return replace(cutout, points=points[seen], size=cutout.size * stretch)


def _place(room: Sample, cutout: Cutout, random: np.random.Generator) -> np.ndarray | None:
    """A random box [7] in a place like the one that the object came from, or None if that place is taken."""
    bottom, yaw, points = cutout.bottom, random.uniform(-np.pi, np.pi), room.points
    if random.random() < 0.5:  # square to the walls, as most things stand
        yaw = np.pi / 2 * random.integers(4)
    if cutout.on_furniture:
        tops = room.boxes[:, 2] + room.boxes[:, 5] / 2
        broad = room.boxes[:, 3:5].prod(1) > BROADER * cutout.size[:2].prod()
        if not len(carriers := np.flatnonzero(broad & (abs(tops - bottom) < 2 * RESTING_GAP))):
            return None
        carrier = room.boxes[row := random.choice(carriers)]
        spot = random.uniform(-0.5, 0.5, 2) * np.maximum(carrier[3:5] - cutout.size[:2], 0)
        middle, bottom = carrier[:2] + turn_about_z(spot, carrier[6]), tops[row]
    elif cutout.wall and room.walls is not None and len(room.walls) and (bottom > RESTING_GAP or random.random() < 0.6):
        wall, (gap, turn) = random.choice(room.walls), cutout.wall
        (length, direction), half_width = _course(wall), _reach(cutout.size, turn + np.pi / 2)
        if length < 2 * half_width:
            return None
        spot = np.array([random.uniform(half_width, length - half_width), gap + _reach(cutout.size, turn)])
        middle, yaw = wall[:2] + turn_about_z(spot, direction), direction + turn
        points = points[abs(turn_about_z(points[:, :2] - wall[:2], -direction)[:, 1]) > WALL_RELIEF]
    elif len(floor := np.flatnonzero(points[:, 2] < SKIN)):
        middle = points[random.choice(floor), :2]
    else:
        return None
    box = np.array([*middle, bottom + cutout.size[2] / 2, *cutout.size, yaw])
    in_the_way = points_in_boxes(points, box[None])[0] & (points[:, 2] > bottom + SKIN)
    return box if in_the_way.sum() <= STRAYS and not points_in_boxes(box[None, :3], room.boxes).any() else None


def _with(room: Sample, cutout: Cutout, box: np.ndarray) -> Sample:
    """The object hides the floor, top or wall that it touches."""
    assert room.instances is not None
    kept = ~points_in_boxes(room.points, box[None], MARGIN)[0]
    points = box[:3] + np.column_stack([turn_about_z(cutout.points[:, :2], box[6]), cutout.points[:, 2]])
    return replace(
        room,
        points=np.concatenate([room.points[kept], points], dtype=np.float32),
        instances=np.concatenate([room.instances[kept], np.full(len(points), len(room.boxes))], dtype=np.int16),
        boxes=np.concatenate([room.boxes, box[None]], dtype=np.float32),
        labels=np.append(room.labels, room.classes.index(cutout.label)).astype(np.int16),
    )
