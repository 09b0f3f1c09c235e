"""Holes through walls, and the shelves and cupboards that are built into some."""

import math
from collections.abc import Collection

import numpy as np

from pointscene_core.data.simulator.plan import Pose, Side
from pointscene_core.data.simulator.stage import SHELL, Stage, quad


def add_niche(stage: Stage) -> None:
    """Now and then, shelves or a cupboard whose front is about flush with the wall."""
    dice = stage.dice
    if not dice.chance(0.18):
        return
    unit = stage.draw({"bookshelf": 3, "packed_bookshelf": 2, "wardrobe": 5, "locker": 2, "sideboard": 2, "dresser": 1})
    _, depth, width, height = unit
    bottom = dice.choice((0.0, 0.0, dice.uniform(0.3, 0.9))) if unit.piece.shape.label == "bookshelf" else 0.0
    top = min(bottom + height, stage.plan.height - 0.1)
    if found := cut(stage, width, bottom, top, outer=True):
        line_hole(stage, found[0], width, bottom, top, depth)
        stage.add(unit._replace(height=top - bottom), found[0].moved(dice.uniform(0, 0.08) - depth / 2), bottom)
        stage.keep_clear(found[0].moved(0.15), bottom, (0.3, width, top - bottom))


def cut(
    stage: Stage, width: float, bottom: float, top: float, outer: bool, into: Collection[Side] = ()
) -> tuple[Pose, bool] | None:
    """Cut a hole through a wall, which comes out in one of `into` if any are given.

    Returns its middle, facing into the room, and whether another room lies behind.
    """
    dice, plan = stage.dice, stage.plan
    for _ in range(10):
        side = stage.side(width + 0.14)
        if side is None:
            return None
        spare = side.length - width - 0.14
        along = dice.uniform(0, spare)
        if not outer and dice.chance(0.55):
            nook = min(spare, dice.uniform(0, 0.2))
            along = dice.choice((nook, spare - nook))
        along += 0.07 + width / 2
        pose = side.at(along)
        faces = [(side, along)]
        for other in (other for room in plan.rooms for other in room.sides if other is not side):
            there, behind = other.origin.locate(pose.x, pose.y)
            opposed = math.cos(other.origin.yaw - side.origin.yaw) < -0.9
            if opposed and -0.9 < behind < 0 and -width / 2 < there < other.length + width / 2:
                faces.append((other, there if abs(behind + plan.thickness) < 0.01 else -1.0))
        if (outer and len(faces) > 1) or not all(_has_space(face, middle, width) for face, middle in faces):
            continue
        if into and faces[-1][0] not in into:
            continue
        for face, middle in faces:
            face.holes.append((middle - width / 2, middle + width / 2, bottom, top))
        return pose, len(faces) > 1
    return None


def _has_space(side: Side, middle: float, width: float) -> bool:
    low, high = middle - width / 2, middle + width / 2
    return low > 0.05 and high < side.length - 0.05 and all(h[0] > high + 0.12 or h[1] < low - 0.12 for h in side.holes)


def line_hole(stage: Stage, pose: Pose, width: float, bottom: float, top: float, depth: float) -> np.ndarray:
    """Build the four faces of a hole's reveal, and return their triangles."""
    ring = [(-width / 2, bottom), (-width / 2, top), (width / 2, top), (width / 2, bottom)]
    faces = []
    for (a, za), (b, zb) in zip(ring, ring[1:] + ring[:1], strict=True):
        corners = (0.0, a, za), (0.0, b, zb), (-depth, b, zb), (-depth, a, za)
        faces.append(quad(*((*pose.moved(out, left)[:2], z) for out, left, z in corners)))
    stage.fabric[SHELL] += faces
    return np.concatenate(faces)
