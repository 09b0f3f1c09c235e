"""A plan while it is being built and furnished: what stands where, and whether one more thing fits."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pointscene_core.data.furniture import Piece
from pointscene_core.data.furniture.dice import Dice
from pointscene_core.data.simulator.plan import Plan, Pose, Side
from pointscene_core.geometry.overlap import box_iou

# Who owns a triangle: walls, floor and ceiling; the rest of the building; or item number `owner - FIRST_ITEM`.
SHELL, TRIM, FIRST_ITEM = 0, 1, 2
_SLACK = 0.02  # metres by which boxes may overlap
_QUAD = np.array([[0, 1, 2], [0, 2, 3]])
_CUBE = (np.indices((2, 2, 2)).reshape(3, 8).T - 0.5)[
    np.array([[0, 1, 3, 2], [4, 5, 7, 6], [0, 1, 5, 4], [2, 3, 7, 6], [0, 2, 6, 4], [1, 3, 7, 5]])[:, _QUAD]
].reshape(12, 3, 3)


class Thing(NamedTuple):
    """A piece at a chosen size, in metres."""

    piece: Piece
    depth: float
    width: float
    height: float


@dataclass(eq=False)
class Item:
    """A thing in its place, with its underside at `z`. `triangles` [T, 3, 3] are in the plan's frame."""

    thing: Thing
    pose: Pose
    z: float
    triangles: np.ndarray
    blocker: int
    label: str
    has_shape: bool = True

    @property
    def box(self) -> tuple[float, ...]:
        return box_row(self.pose, self.z, self.thing[1:])

    def extend(self, *triangles: np.ndarray) -> None:
        self.triangles = np.concatenate([self.triangles, *triangles])

    def grow(self, *triangles: np.ndarray) -> None:
        """Enlarge the box until it holds these triangles too."""
        x, y, z = np.concatenate(triangles).reshape(-1, 3).T
        piece, depth, width, height = self.thing
        local = np.stack([*self.pose.locate(x, y), z])
        x0, y0, z0 = np.minimum(local.min(1), (-depth / 2, -width / 2, self.z)).tolist()
        x1, y1, z1 = np.maximum(local.max(1), (depth / 2, width / 2, self.z + height)).tolist()
        self.thing, self.z = Thing(piece, x1 - x0, y1 - y0, z1 - z0), z0
        self.pose = self.pose.moved((x0 + x1) / 2, (y0 + y1) / 2)


class Hole(NamedTuple):
    """A doorway or window. `pose` is its middle, facing into the room, and `filling` the door or window in it."""

    pose: Pose
    width: float
    bottom: float
    top: float
    filling: Item | None = None


def box_row(pose: Pose, z: float, size: Sequence[float]) -> tuple[float, ...]:
    return (pose.x, pose.y, z + size[2] / 2, *size, pose.yaw)


def posed(unit: np.ndarray, pose: Pose, z: float, size: Sequence[float]) -> np.ndarray:
    """Points [..., 3] of the unit box, stretched to `size` and stood at `pose` with the underside at `z`."""
    cos, sin = math.cos(pose.yaw), math.sin(pose.yaw)
    matrix = np.array([[cos * size[0], sin * size[0], 0], [-sin * size[1], cos * size[1], 0], [0, 0, size[2]]])
    moved = unit.reshape(-1, 3) @ matrix + (pose.x, pose.y, z + size[2] / 2)
    return moved.astype(np.float32).reshape(unit.shape)


def cuboid(pose: Pose, z: float, size: Sequence[float]) -> np.ndarray:
    return posed(_CUBE, pose, z, size)


def quad(*corners: Sequence[float]) -> np.ndarray:
    return np.array(corners, np.float32)[_QUAD]


class Stage:
    """Things are placed in `room`, one of the plan's. `mess` scales the amount of clutter and disorder."""

    def __init__(self, plan: Plan, pieces: Mapping[str, Sequence[Piece]], dice: Dice, hard: bool) -> None:
        self.plan, self.dice, self.room, self._pieces = plan, dice, plan.rooms[0], pieces
        self.mess = dice.uniform(1.5, 4.0) if hard else dice.choice((0.1, 0.5, 1.0, 1.0, 1.5, 2.0, 3.0, 4.0))
        self.items: list[Item] = []
        self.holes: list[Hole] = []
        self.fabric: dict[int, list[np.ndarray]] = {SHELL: [], TRIM: []}
        self.clearances: list[int] = []  # blockers that only keep doors and windows free
        self._blockers = np.empty((0, 7))
        for side in (side for room in plan.rooms for side in room.sides):
            self.block(side.at(side.length / 2).moved(-0.04), 0.0, (0.08, side.length, plan.height))

    def draw(self, kind: str | Mapping[str, float]) -> Thing:
        """A random piece of a kind, or of one of several weighted kinds, stretched a little."""
        dice = self.dice
        piece = dice.choice(self._pieces[kind if isinstance(kind, str) else dice.weighted(kind)])
        depth, width, height = piece.size.tolist()
        height = min(height * dice.triangular(0.88, 1.14, 1.0), self.plan.height - 0.03)
        return Thing(piece, depth * dice.triangular(0.83, 1.22, 1.0), width * dice.triangular(0.83, 1.22, 1.0), height)

    def block(self, pose: Pose, z: float, size: Sequence[float]) -> int:
        self._blockers = np.concatenate([self._blockers, [box_row(pose, z, size)]])
        return len(self._blockers) - 1

    def keep_clear(self, pose: Pose, z: float, size: Sequence[float]) -> None:
        self.clearances.append(self.block(pose, z, size))

    def is_free(self, pose: Pose, z: float, size: Sequence[float], ignore: Sequence[int] = ()) -> bool:
        if z + size[2] > self.plan.height + _SLACK or not self.room.contains(pose.x, pose.y):
            return False
        row = box_row(pose, z + _SLACK / 2, [max(side - _SLACK, 0.002) for side in size])
        shared = box_iou(np.array(row), self._blockers)[0]
        shared[list(ignore)] = 0
        return not shared.any()

    def add(self, thing: Thing, pose: Pose, z: float = 0.0) -> Item:
        """Place a thing, whatever is there."""
        shape = thing.piece.shape
        triangles = posed(shape.mesh.vertices, pose, z, thing[1:]).take(shape.mesh.faces, 0)
        self.items.append(Item(thing, pose, z, triangles, self.block(pose, z, thing[1:]), shape.label))
        return self.items[-1]

    def put(self, thing: Thing, pose: Pose, z: float = 0.0, ignore: Sequence[int] = ()) -> Item | None:
        """Place a thing if it touches none but the blockers in `ignore`."""
        return self.add(thing, pose, z) if self.is_free(pose, z, thing[1:], ignore) else None

    def merge(self, item: Item, other: Item, keeps_shape: bool = False) -> None:
        """Make two items the one object that a person would see in them."""
        self.items.remove(other)
        item.extend(other.triangles)
        item.grow(other.triangles)
        item.has_shape &= keeps_shape

    def panel(self, pose: Pose, z: float, size: Sequence[float]) -> bool:
        """Build a box of no class, such as a partition, if there is room for it."""
        free = self.is_free(pose, z, size)
        if free:
            self.fabric[TRIM].append(cuboid(pose, z, size))
            self.block(pose, z, size)
        return free

    def lift(self, item: Item, by: float) -> None:
        item.z += by
        item.triangles[..., 2] += by
        self._blockers[item.blocker, 2] += by

    def side(self, length: float) -> Side | None:
        """A random wall of at least this length."""
        sides = [side for side in self.room.sides if side.length >= length]
        return self.dice.choices(sides, [side.length for side in sides])[0] if sides else None

    def wall_pose(self, depth: float, width: float, gap: float) -> Pose | None:
        """Where a footprint could stand with its back to a wall. Corners and middles are favoured."""
        side = self.side(width)
        if side is None:
            return None
        dice, spare = self.dice, side.length - width
        nook = min(spare, dice.scale(0.01, 0.2))
        along = dice.choice((nook, spare - nook, dice.triangular(0, spare), dice.uniform(0, spare)))
        return side.at(along + width / 2).moved(depth / 2 + gap)

    def floor_pose(self, central: bool = False) -> Pose:
        """Anywhere in the room's bounds, mostly square to the walls."""
        dice, (x0, y0, x1, y1) = self.dice, self.room.bounds
        draw: Callable[[float, float], float] = dice.triangular if central else dice.uniform
        yaw = dice.randrange(4) * math.pi / 2 + dice.gauss(0, 0.03) if dice.chance(0.85) else dice.uniform(0, math.tau)
        return Pose(draw(x0, x1), draw(y0, y1), yaw)

    def by_wall(self, thing: Thing, z: float = 0.0, front: float = 0.3, gap: float | None = None) -> Item | None:
        """Place a thing with its back to a wall and `front` metres free before it."""
        for _ in range(24):
            behind = gap if gap is not None else self.dice.scale(0.01, 0.18)
            pose = self.wall_pose(thing.depth, thing.width, behind)
            if pose is None:
                return None
            if gap is None and self.dice.chance(0.12):
                turn = self.dice.gauss(0, 0.1)
                pose = pose.moved(abs(turn) * thing.width / 2, 0.0, turn)
            if self.is_free(pose.moved(front / 2), z, (thing.depth + front, thing.width, thing.height)):
                return self.add(thing, pose, z)
        return None

    def in_open(self, thing: Thing, around: float = 0.0, any_yaw: bool = False) -> Item | None:
        """Place a thing with `around` metres free on every side."""
        for _ in range(20):
            pose = self.floor_pose(central=around > 0.2)
            if any_yaw:
                pose = pose._replace(yaw=self.dice.uniform(0, math.tau))
            if self.is_free(pose, 0.0, (thing.depth + 2 * around, thing.width + 2 * around, thing.height)):
                return self.add(thing, pose)
        return None

    def beside(self, item: Item, thing: Thing, hand: int, gap: float) -> Item | None:
        """Place a thing to an item's left (`hand` 1) or right (-1), with their backs in line."""
        left = hand * ((item.thing.width + thing.width) / 2 + gap)
        return self.put(thing, item.pose.moved((thing.depth - item.thing.depth) / 2, left), item.z)

    def on_top(
        self, host: Item, thing: Thing, spot: tuple[float, float] | None = None, turn: float = 0.0
    ) -> Item | None:
        """Stand a thing on a random one of an item's tops, or on its largest at `spot`: 0 to 1 forward and leftward."""
        tops = host.thing.piece.tops
        if not len(tops):
            return None
        areas = ((tops[:, 2] - tops[:, 0]) * (tops[:, 3] - tops[:, 1]) + 1e-6).tolist()
        top = tops[areas.index(max(areas))] if spot else self.dice.choices(tops, areas)[0]
        _, depth, width, height = host.thing
        x0, y0, x1, y1, z = (top * (depth, width, depth, width, height)).tolist()
        spare_x, spare_y = x1 - x0 - thing.depth, y1 - y0 - thing.width
        if min(spare_x, spare_y) < -0.12:
            return None
        u, v = spot or (self.dice.random(), self.dice.random())
        pose = host.pose.moved((x0 + x1) / 2 + (u - 0.5) * spare_x, (y0 + y1) / 2 + (v - 0.5) * spare_y, turn)
        tucked = [item.blocker for item in self.items if item.label == "chair"]
        return self.put(thing, pose, host.z + height / 2 + z, [host.blocker, *self.clearances, *tucked])

    def triangles(self) -> tuple[np.ndarray, np.ndarray]:
        """All triangles [T, 3, 3] float32, sorted by owner, and where each owner's begin [owners + 1]."""
        parts = [np.concatenate([np.empty((0, 3, 3), np.float32), *self.fabric[owner]]) for owner in (SHELL, TRIM)]
        parts += [item.triangles for item in self.items]
        return np.concatenate(parts), np.cumsum([0] + [len(part) for part in parts])
