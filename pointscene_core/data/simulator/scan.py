"""A furnished stage as a scanner's map of it."""

import math

import numpy as np
from scipy.special import ndtri

from pointscene_core.data.furniture.dice import Dice
from pointscene_core.data.simulator.plan import Pose
from pointscene_core.data.simulator.render import back_project, render
from pointscene_core.data.simulator.sensors import Sensor, measure
from pointscene_core.data.simulator.stage import FIRST_ITEM, TRIM, Item, Stage, cuboid
from pointscene_core.data.simulator.surface import extract
from pointscene_core.data.simulator.volume import close_room, fill_shadows, fuse, smooth
from pointscene_core.data.simulator.walks import carry, drifted
from pointscene_core.geometry.boxes import turn_about_z
from pointscene_core.geometry.triangles import sample_points
from pointscene_core.prepare.thinning import POINT_SPACING, thin

_MOST_VOXELS = 1.4e6
_SKIRTED = {"sofa", "armchair", "single_bed", "double_bed", "tv_unit", "sideboard", "dresser"}
_CUT_OFF = ("window", "curtain", "door")
Cloud = tuple[np.ndarray, np.ndarray]  # points [N, 3] float32 and their owners [N]


def scan(stage: Stage, sensor: Sensor) -> Cloud:
    """The map, thinned to `POINT_SPACING` as the parser thins its input."""
    dice, plan = stage.dice, stage.plan
    margin = 0.0 if plan.is_tile else 0.4 if sensor.unknown == "closed" else dice.choice((0.45, 0.45, 0.8, 1.8))
    x0, y0, x1, y1 = plan.extent
    bounds = np.array([[x0 - margin, y0 - margin, -0.2], [x1 + margin, y1 + margin, plan.height + 0.2]])
    cell = sensor.cell
    density = 1500 if cell else dice.scale(400, 1800) if dice.chance(0.92) else dice.scale(120, 400)
    _deceive(stage, sensor)
    cloud = _map(stage, sensor, bounds, density)
    if sensor.fuzz:
        cloud = cloud[0] + dice.arrays.standard_normal(cloud[0].shape, np.float32) * sensor.fuzz, cloud[1]
    if not cell:  # what follows is smooth, and far cheaper on the thinned map
        cloud = _thinned(cloud, POINT_SPACING)
    cloud = _lose_patches(cloud, stage, sensor)
    if sensor.unknown == "open":
        cloud = _add_debris(_reflect(cloud, stage, bounds), bounds, dice)
    points, owners = cloud
    _warp(points, owners, sensor, stage)
    if cell:
        yaw, shift = dice.uniform(0, math.tau) * dice.chance(0.65), dice.arrays.random(3)
        points, owners = _thinned((np.floor(turn_about_z(points, yaw) / cell + shift), owners), 1.0)
        points = turn_about_z((points + 0.5 - shift) * cell, -yaw).astype(np.float32)
        return _thinned((points, owners), POINT_SPACING)
    return points, owners


def _map(stage: Stage, sensor: Sensor, bounds: np.ndarray, density: float) -> Cloud:
    dice, cameras = stage.dice, carry(stage, sensor)
    frames = measure(render(*stage.triangles(), cameras), cameras, sensor, stage)
    cameras = drifted(cameras, sensor, dice)
    if not sensor.voxel:
        points, owners = back_project(frames, cameras)
        (x0, y0, _), (x1, y1, _) = bounds.tolist()
        keep = (points[:, 0] > x0) & (points[:, 0] < x1) & (points[:, 1] > y0) & (points[:, 1] < y1)
        cloud = _select((points, owners), keep)
        if density > 900 or sensor.sweep:
            return cloud
        cloud = _thinned(cloud, 0.025)
        return _select(cloud, dice.arrays.random(len(cloud[0])) < density / 1100)
    voxel = max(sensor.voxel, float(np.cbrt((bounds[1] - bounds[0]).prod() / _MOST_VOXELS)))
    bounds = bounds - [dice.arrays.random(3) * voxel, np.zeros(3)]
    volume = fuse(frames, cameras, bounds, voxel, sensor.band * voxel / sensor.voxel, sensor.carving)
    if sensor.swell:
        swell = dice.arrays.normal(0.4 * sensor.swell, sensor.swell, FIRST_ITEM + len(stage.items)).astype(np.float32)
        swell[:FIRST_ITEM] = 0
        volume.field -= swell[volume.owner]
    if sensor.shadows:
        fill_shadows(volume, sensor.shadows)
    if sensor.blur:
        smooth(volume, sensor.blur)
    if sensor.unknown == "closed":
        close_room(volume, stage.plan, dice.scale(0.004, 0.05))
    triangles, owners = extract(volume)
    points, rows = sample_points(triangles, density, dice.arrays)
    return points, owners.take(rows)


def _deceive(stage: Stage, sensor: Sensor) -> None:
    """Sensors look through mesh backs and chrome legs, and learned depth closes the dark gaps under heavy furniture."""
    for item in stage.items:
        piece, depth, width, _ = item.thing
        if piece.kind in _SKIRTED:
            if sensor.webbing and stage.dice.chance(0.6):
                item.extend(cuboid(item.pose, 0.0, (depth - 0.14, width - 0.14, 0.25)))
        elif item.label == "chair":
            if stage.dice.chance(0.06):
                item.triangles = item.triangles[item.triangles[..., 2].max(1) < stage.dice.uniform(0.62, 0.8)]
            if stage.dice.chance(0.2):
                item.triangles = item.triangles[item.triangles[..., 2].min(1) > 0.3]


def _waves(points: np.ndarray, wavelength: float, dice: Dice, channels: int = 1, count: int = 6) -> np.ndarray:
    """Smooth random fields [channels, N] of unit variance at `points` [N, 3]."""
    rng = dice.arrays
    directions = rng.normal(0, math.tau / wavelength / math.sqrt(3), (count, 3)).astype(np.float32)
    mix = rng.normal(size=(channels, count))
    mix *= math.sqrt(2) / np.linalg.norm(mix, axis=1, keepdims=True)
    phases = directions @ points.T + rng.uniform(0, math.tau, (count, 1)).astype(np.float32)
    return mix.astype(np.float32) @ np.sin(phases, out=phases)


def _lose_patches(cloud: Cloud, stage: Stage, sensor: Sensor) -> Cloud:
    """Holes, which are larger on some things than on others, and the ragged ends of a half-finished or cropped map."""
    dice, (points, owners) = stage.dice, cloud
    keep = np.ones(len(points), bool)
    if sensor.holes:
        patches = 0.85 * _waves(points, dice.scale(0.7, 2.0), dice)[0] + 0.53 * _waves(points, 0.3, dice)[0]
        lost = sensor.holes * dice.arrays.lognormal(-0.3, 0.9, FIRST_ITEM + len(stage.items))
        lost[:FIRST_ITEM] = sensor.holes * 0.6
        lost[_owners(stage, "window")] += dice.choice((0.0, dice.uniform(0.05, 0.45)))
        keep = patches > ndtri(np.minimum(lost, 0.55)).take(owners)
        if dice.chance(0.16):
            (x0, y0, x1, y1), heading = stage.plan.extent, dice.uniform(0, math.tau)
            beyond, _ = Pose((x0 + x1) / 2, (y0 + y1) / 2, heading).locate(points[:, 0], points[:, 1])
            keep &= beyond + 0.12 * patches < dice.uniform(0.08, 0.35) * math.hypot(x1 - x0, y1 - y0)
        if dice.chance(sensor.stops_short):
            keep &= points[:, 2] + dice.uniform(0.05, 0.2) * patches < dice.triangular(1.35, 2.5, 2.0)
        for item in stage.items:
            if item.label in _CUT_OFF and dice.chance(sensor.stops_short * 0.6):
                keep &= ~_beyond_a_cut(item, points, 0.08 * patches, dice)
    if dice.chance(0.12):
        keep &= points[:, 2] < dice.uniform(1.9, stage.plan.height - 0.05)
    return _select(cloud, keep)


def _beyond_a_cut(item: Item, points: np.ndarray, ragged: np.ndarray, dice: Dice) -> np.ndarray:
    """Which `points` [N, 3] a scan lacks whose edge runs through an item in a wall: those above, or to one side."""
    _, _, z, _, width, height, _ = item.box
    out, left = item.pose.locate(points[:, 0], points[:, 1])
    near = (abs(out) < 0.45 + ragged) & (abs(left) < width / 2 + dice.uniform(0.2, 1.2) + ragged)
    if dice.chance(0.65):
        return near & (points[:, 2] + ragged + dice.gauss(0, 0.15) * left > z + dice.uniform(-0.15, 0.35) * height)
    return near & (dice.sign() * left + ragged > dice.uniform(-0.1, 0.3) * width) & (points[:, 2] > 0.1)


def _owners(stage: Stage, *kinds: str) -> list[int]:
    return [owner for owner, item in enumerate(stage.items, FIRST_ITEM) if item.thing.piece.kind in kinds]


def _reflect(cloud: Cloud, stage: Stage, bounds: np.ndarray) -> Cloud:
    """A mirror is a hole, and behind most lies a part of the room's reflection."""
    for owner in _owners(stage, "mirror"):
        mirror, (points, owners) = stage.items[owner - FIRST_ITEM], _select(cloud, cloud[1] != owner)
        _, _, z, _, width, height, yaw = mirror.box
        out, left = mirror.pose.locate(points[:, 0], points[:, 1])
        spread = 1 + out / stage.dice.uniform(0.6, 1.5)
        seen = (out > 0.08) & (out < stage.dice.uniform(-0.5, 2.0))
        seen &= (abs(left) < spread * width / 2) & (abs(points[:, 2] - z) < spread * height / 2)
        phantom = points[seen] - out[seen, None] * np.array([2 * math.cos(yaw), 2 * math.sin(yaw), 0], np.float32)
        phantom = phantom[((phantom > bounds[0]) & (phantom < bounds[1])).all(1) & (len(stage.plan.rooms) == 1)]
        cloud = np.concatenate([points, phantom]), np.pad(owners, (0, len(phantom)), constant_values=TRIM)
    return cloud


def _add_debris(cloud: Cloud, bounds: np.ndarray, dice: Dice) -> Cloud:
    """Scraps that float near real surfaces, and stray points anywhere."""
    rng, (points, owners) = dice.arrays, cloud
    extra = [rng.uniform(bounds[0], bounds[1], (dice.choice((0, 0, 0, 0, 0, 0, 20, 200)), 3))]
    for _ in range(dice.choice((0, 0, 3, 12)) if len(points) else 0):
        centre = points[dice.randrange(len(points))] + rng.normal(0, 0.15, 3)
        extra.append(centre + rng.normal(size=(dice.randint(3, 25), 2)) @ rng.normal(0, 0.03, (2, 3)))
    scraps = np.concatenate(extra, dtype=np.float32)
    return np.concatenate([points, scraps]), np.concatenate([owners, np.zeros(len(scraps), owners.dtype)])


def _warp(points: np.ndarray, owners: np.ndarray, sensor: Sensor, stage: Stage) -> None:
    """Bend the whole map a little, dent its walls, ripple the objects in it and smear its windows."""
    dice = stage.dice
    if sensor.sag:
        points[:, 2] += _waves(points, dice.uniform(5, 10), dice, 1, 3)[0] * np.float32(sensor.sag)
    if not sensor.webbing and dice.chance(0.45):  # a depth camera's bias varies over its image
        points += _waves(points, dice.uniform(0.8, 2.0), dice, 3).T * np.float32(dice.uniform(0.001, 0.005))
    if sensor.webbing and dice.chance(0.7):
        dents = np.maximum(_waves(points, dice.uniform(1.2, 3.0), dice)[0] - np.float32(dice.uniform(0.4, 1.2)), 0)
        points += dents[:, None] * (dice.arrays.normal(0, 0.02, 3) * (1, 1, 0.4)).astype(np.float32)
    if sensor.unknown == "open" or dice.chance(0.3):
        points += _waves(points, dice.uniform(3, 8), dice, 3, 4).T * np.float32(dice.uniform(0.0, 0.011))
    rows = np.flatnonzero(owners >= FIRST_ITEM)
    lumps = np.full(FIRST_ITEM + len(stage.items), sensor.lumps, np.float32)
    lumps[_owners(stage, "window")] *= dice.scale(1, 4)
    lumps[_owners(stage, "picture", "door", "whiteboard")] *= 0.5
    ripples = _waves(points.take(rows, 0), dice.uniform(0.2, 0.5), dice, 3)
    points[rows] += (ripples * lumps.take(owners.take(rows))).T


def _select(cloud: Cloud, keep: np.ndarray) -> Cloud:
    return cloud[0].compress(keep, 0), cloud[1].compress(keep)


def _thinned(cloud: Cloud, spacing: float) -> Cloud:
    points, voxel_of_point = thin(cloud[0], spacing)
    owners = np.empty(len(points), cloud[1].dtype)
    owners[voxel_of_point] = cloud[1]
    return points, owners
