"""Labels for what a scan shows: an object or wall that left almost no points has none."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pointscene_core.data.sample import Sample
from pointscene_core.data.simulator.layout_labels import label_openings, label_rooms
from pointscene_core.data.simulator.plan import Plan, Side
from pointscene_core.data.simulator.stage import FIRST_ITEM, SHELL, Item, Stage, box_row
from pointscene_core.scene import LABELS

MOST_OBJECTS, MOST_WALLS = 64, 32
_LEAST_DEPTH = {"door": 0.12, "window": 0.14, "display": 0.12, "curtain": 0.14, "shower_curtain": 0.12, "picture": 0.08}
_FLUSH = ("picture", "door", "display")  # these can vanish into their wall
_OF_ANY_SIZE = ("window", "curtain", "bookshelf", "counter", "cabinet")  # a part does not tell how large the whole is
_SUPPORTS = ("table", "desk", "counter", "cabinet")
_SEEN_TOP = 0.25  # the share of a top that the scan must show
_RELIEF = 0.008  # metres, beyond the wall's noise, that make a trace
_REACH = 0.1  # metres past its box within which a point can still be an object's
_CELL = 0.1  # metres: the grid on which a wall's coverage is counted


def label(name: str, stage: Stage, points: np.ndarray, owners: np.ndarray, shape_rows: Mapping[str, int]) -> Sample:
    x0, y0, x1, y1 = stage.plan.extent
    margin = 0.0 if stage.plan.is_tile else 0.7
    order = np.argsort(owners, kind="stable")
    starts = np.searchsorted(owners[order], FIRST_ITEM + np.arange(len(stage.items) + 1))
    step = 1 + len(points) // 20000
    everything = np.ascontiguousarray(points[::step].T)
    shell = everything.compress(owners[::step] == SHELL, 1)
    found = []
    for index, item in enumerate(stage.items):
        x, y, z, depth, width, height, _ = item.box
        if item.label not in LABELS or not (x0 - margin < x < x1 + margin and y0 - margin < y < y1 + margin):
            continue
        depth = max(depth, _LEAST_DEPTH.get(item.label, 0.0))
        rows = order[starts[index] : starts[index + 1]]
        own = points[rows]
        forward, left = item.pose.locate(own[:, 0], own[:, 1])
        outside = np.maximum(
            np.maximum(abs(forward) - depth / 2, abs(left) - width / 2), abs(own[:, 2] - z) - height / 2
        )
        rows, forward = rows[outside < _REACH], forward[outside < _REACH]
        face = max(depth * width, width * height, depth * height)
        if len(rows) < max(12, face * (18 if item.label == "window" else 45)):
            continue
        if item.label in _FLUSH and not _stands_out(item, forward, shell):
            continue
        if item.label in _LEAST_DEPTH:
            depth = max(depth, 2 * _ranked(abs(forward), 0.85))
        pose, shape = item.pose, shape_rows[item.thing.piece.shape.name] if item.has_shape else -1
        if item.label in _OF_ANY_SIZE:
            start, end, top = _seen_part(item, np.concatenate([everything, points[rows].T], 1))
            if (end - start, top) != (width, height):
                pose, width, height, shape = pose.moved(0.0, (start + end) / 2), end - start, top, -1
        pose = pose._replace(yaw=(pose.yaw + np.pi) % (2 * np.pi) - np.pi)
        found.append((rows, box_row(pose, item.z, (depth, width, height)), LABELS.index(item.label), shape, item))
    found = sorted(found, key=lambda entry: -len(entry[0]))[:MOST_OBJECTS]
    instances = np.full(len(points), -1, np.int16)
    for row, entry in enumerate(found):
        instances[entry[0]] = row
    sample = Sample(
        name,
        LABELS,
        points,
        np.array([entry[1] for entry in found], np.float32).reshape(-1, 7),
        np.array([entry[2] for entry in found], np.int16),
        instances,
        _seen_walls(stage.plan, points),
        np.array([entry[3] for entry in found], np.int32),
        tops=np.array([_seen_top(entry[4], points[entry[0]]) for entry in found], np.float32),
    )
    layout: dict[str, Any] = label_rooms(stage, points) | label_openings(stage, points, [entry[4] for entry in found])
    return replace(sample, **layout)


def _seen_top(item: Item, points: np.ndarray) -> float:
    """The height of the highest broad, level face of a support, if its `points` [n, 3] show that. Otherwise 0."""
    if item.label not in _SUPPORTS:
        return 0.0
    level = item.triangles[np.ptp(item.triangles[..., 2], axis=1) < 0.001]
    areas = np.abs(np.cross(level[:, 1] - level[:, 0], level[:, 2] - level[:, 0])[:, 2]) / 2
    millimetres, face = np.unique(np.rint(level[:, 0, 2] * 1000), return_inverse=True)
    broad = np.flatnonzero(np.bincount(face, areas) > 0.3 * item.thing.depth * item.thing.width)
    if not len(broad):
        return 0.0
    top = float(millimetres[broad[-1]]) / 1000
    cells = np.unique(np.floor(points[abs(points[:, 2] - top) < 0.05, :2] / _CELL), axis=0)
    forward, left = item.pose.locate(*((cells + 0.5) * _CELL).T)
    inner = (abs(forward) < item.thing.depth / 2 - _CELL / 2) & (abs(left) < item.thing.width / 2 - _CELL / 2)
    return top if inner.sum() * _CELL**2 > _SEEN_TOP * item.thing.depth * item.thing.width else 0.0


def _ranked(values: np.ndarray, share: float) -> float:
    """A quantile, without the overhead of `np.quantile`."""
    rank = int(share * len(values))
    return float(np.partition(values, rank)[rank])


def _stands_out(item: Item, forward: np.ndarray, shell: np.ndarray) -> bool:
    """Whether an item's points, `forward` [n] of its middle, differ from those of `shell` [3, N] around it."""
    _, _, z, depth, width, height, _ = item.box
    out, left = item.pose.locate(shell[0], shell[1])
    beyond = np.maximum(abs(left) - width / 2, abs(shell[2] - z) - height / 2)
    wall = out[(abs(out) < depth / 2 + 0.08) & (beyond > 0.02) & (beyond < 0.25) & (shell[2] > 0.2)]
    if len(wall) < 15:
        return True
    level = _ranked(wall, 0.5)
    return _ranked(abs(forward - level), 0.9) > _RELIEF + min(2.4 * _ranked(abs(wall - level), 0.5), 0.035)


def _seen_part(item: Item, points: np.ndarray) -> tuple[float, float, float]:
    """An item's right and left ends and its height, cut back if the map, `points` [3, N], ends well short of them."""
    _, depth, width, height = item.thing
    out, left = item.pose.locate(points[0], points[1])
    up = points[2] - item.z
    near = (abs(out) < depth / 2 + 0.2) & (abs(left) < width / 2 + 0.11) & (abs(up - height / 2) < height / 2 + 0.11)
    start, end = max(float(left[near].min()), -width / 2), min(float(left[near].max()), width / 2)
    top = max(float(up[near].max()), 0.2)
    if not 0.2 < end - start < 0.75 * width:
        start, end = -width / 2, width / 2
    return start, end, top if top < 0.75 * height else height


def _seen_walls(plan: Plan, points: np.ndarray) -> np.ndarray:
    upright = points.compress((points[:, 2] > 0.12) & (points[:, 2] < plan.height - 0.12), 0)
    x, y, z = np.ascontiguousarray(upright[:: 1 + len(upright) // 40000].T)
    walls = []
    for side in (side for room in plan.rooms for side in room.sides if side.length >= 0.2):
        if span := _seen_span(side, x, y, z):
            walls.append((span[1] - span[0], *side.at(span[0])[:2], *side.at(span[1])[:2], 0.0, plan.height))
    return np.array(sorted(walls, reverse=True)[:MOST_WALLS], np.float32).reshape(-1, 7)[:, 1:].copy()


def _seen_span(side: Side, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[float, float] | None:
    """The stretch of a wall that was scanned. It runs on across doorways and behind the furniture that hides it."""
    along, out = side.origin.locate(x, y)
    near = np.flatnonzero((out > -0.055) & (out < 0.65) & (along > 0.04) & (along < side.length - 0.04))
    columns, on_wall = (along[near] / _CELL).astype(int), out[near] < 0.07
    covered = np.zeros((int(side.length / _CELL) + 1, 64), bool)
    covered[columns[on_wall], (z[near[on_wall]] / _CELL).astype(int)] = True
    filled = covered.sum(1)
    if filled.sum() * _CELL**2 < min(0.7, 0.45 * side.length):
        return None
    seen = np.flatnonzero((filled >= 3) | (np.bincount(columns, minlength=len(filled)) >= 12))
    if not len(seen):
        return None
    start, end = seen[0] * _CELL, min((seen[-1] + 1) * _CELL, side.length)
    for low, high, _, _ in side.holes:
        if low - 0.2 < start < high + 0.2 and low < 0.4:
            start = 0.0
        if low - 0.2 < end < high + 0.2 and side.length - high < 0.4:
            end = side.length
    start, end = 0.0 if start < 0.35 else start, side.length if side.length - end < 0.35 else end
    return (start, end) if end - start >= 0.2 else None
