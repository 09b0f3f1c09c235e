"""Kinds of scanner: how each is carried through a room, what it measures and how it makes a map."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from pointscene_core.data.furniture import CLUTTER
from pointscene_core.data.furniture.dice import Dice
from pointscene_core.data.simulator.plan import Pose
from pointscene_core.data.simulator.render import NEAR, Cameras, Frames
from pointscene_core.data.simulator.stage import FIRST_ITEM, Stage

STYLES = {
    "headset": 0.22, "coarse_mesh": 0.09, "phone": 0.09, "handheld": 0.47, "lidar": 0.05, "robot": 0.06, "frame": 0.02,
}  # fmt: skip
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
Range = tuple[float, float]


@dataclass(frozen=True)
class Sensor:
    """Lengths are in metres and angles in radians. The defaults are a depth camera in a standing person's hand."""

    stations: int  # places visited in a room of 16 square metres; 0 takes a single frame
    views: int  # at each station
    pitch: Range
    far: float
    noise: float  # in depth, at 2 m
    drift: float  # of the pose, over the whole scan
    holes: float  # the share of surface lost in patches
    eye: Range = (1.1, 1.75)
    image: tuple[int, int] = (84, 64)
    tangent: float = 0.68  # of half the horizontal field of view
    grazing: float = 0.15  # the least cosine of incidence that returns
    voxel: float = 0.0  # of the fused volume; 0 keeps the measured points
    band: float = 0.0
    carving: float = 1.0
    blur: float = 0.0
    shadows: float = 0.0  # how far behind surfaces unknown space is solid
    unknown: Literal["open", "closed"] = "open"
    webbing: float = 0.0  # learned depth smooths over steps up to this high, which fuses neighbours
    swell: float = 0.0  # the spread of how much whole objects are fattened or eaten away
    lumps: float = 0.004  # the ripple of objects' surfaces
    stops_short: float = 0.15  # the chance that the map ends at about head height
    disparity: float = 0.0  # the step of inverse depth, which turns far walls into terraces
    sag: float = 0.0  # how far the floor bends


def draw_sensor(dice: Dice, style: str, hard: bool) -> Sensor:
    sensor = _draw_style(dice, style)
    if not hard:
        return sensor
    stations = math.ceil(sensor.stations * 0.6)
    return replace(
        sensor, stations=stations, noise=sensor.noise * 1.6, drift=sensor.drift * 1.7, holes=sensor.holes * 1.5 + 0.04,
        lumps=sensor.lumps * 1.5,
    )  # fmt: skip


def _draw_style(dice: Dice, style: str) -> Sensor:
    between = dice.uniform
    if style == "lidar":
        return Sensor(
            dice.choice((1, 2, 3, 5)), 5, (-0.1, 0.0), 12.0, dice.scale(0.003, 0.025), between(0, 0.025),
            between(0, 0.04), eye=(0.9, 1.7), image=(110, dice.choice((110, 200))), tangent=0.8, grazing=0.05,
        )  # fmt: skip
    if style == "robot":
        eye, voxel = between(0.3, 1.2), dice.choice((0.0, 0.0, 0.05))
        return Sensor(
            dice.randint(7, 12), 5, (0.15 - 0.4 * eye, 0.3 - 0.3 * eye), between(3.5, 8), dice.scale(0.006, 0.03),
            between(0.01, 0.04), between(0, 0.06), eye=(eye, eye), tangent=0.85, voxel=voxel, band=between(0.1, 0.2),
            disparity=between(0.001, 0.0035) * dice.chance(0.4),
        )  # fmt: skip
    if style == "frame":
        return Sensor(0, 1, (-0.5, -0.05), between(5, 8), dice.scale(0.004, 0.02), 0.0, between(0, 0.04),
                      image=(280, 210), tangent=between(0.55, 0.95), stops_short=0.0,
                      disparity=between(0.001, 0.0035) * dice.chance(0.7))  # fmt: skip
    if style == "handheld":
        voxel = between(0.03, 0.042) if dice.chance(0.6) else 0.0
        top = dice.choice((-0.25, -0.1, 0.05, 0.2, 0.5))
        return Sensor(
            dice.randint(7, 15), dice.randint(4, 6), (-0.95, top), between(2.8, 4.5), dice.scale(0.002, 0.01),
            dice.scale(0.004, 0.03), dice.scale(0.008, 0.12), grazing=between(0.1, 0.3), voxel=voxel,
            image=(84, 64) if voxel else (128, 96),
            band=voxel * between(1.3, 2.2), carving=dice.scale(0.15, 0.8), lumps=between(0.002, 0.008),
            stops_short=0.35, sag=between(0.005, 0.022) * dice.chance(0.3),
        )  # fmt: skip
    worn = Sensor(
        dice.randint(7, 12), 4, (-0.85, 0.4), between(3.5, 5.5), dice.scale(0.005, 0.02), between(0.003, 0.02), 0.0,
        image=(76, 76), tangent=1.0, webbing=between(0.08, 0.45) if dice.chance(0.7) else 0.0,
        swell=between(0.003, 0.014), carving=dice.scale(0.25, 1.1), lumps=between(0.003, 0.014),
    )  # fmt: skip
    if style == "headset":
        voxel, shadows = between(0.038, 0.058), between(0.15, 0.6) if dice.chance(0.2) else 0.0
        band = max(1.25 * voxel, between(0.05, 0.11))
        return replace(worn, voxel=voxel, band=band, blur=between(0.1, 0.6), shadows=shadows, unknown="closed")
    if style == "phone":
        voxel, shadows = between(0.035, 0.055), between(0.12, 0.4)
        return replace(worn, voxel=voxel, band=voxel * between(1.4, 2.4), blur=between(0.2, 0.7), shadows=shadows,
                       holes=between(0, 0.03), pitch=(-0.95, between(0.0, 0.5)))  # fmt: skip
    voxel = between(0.045, 0.085)
    return replace(worn, voxel=voxel, band=voxel * between(1.2, 2.0), holes=between(0.005, 0.08),
                   carving=dice.scale(0.15, 0.8), pitch=(-0.85, between(-0.2, 0.5)))  # fmt: skip


def carry(stage: Stage, sensor: Sensor) -> Cameras:
    """Views from free places spread over the plan's extent, in the order of a walk around it."""
    dice, (x0, y0, x1, y1) = stage.dice, stage.plan.extent
    wanted = max(1, math.ceil(sensor.stations * max(0.7, (x1 - x0) * (y1 - y0) / 16) ** 0.6))
    places: list[tuple[float, float]] = []
    for attempt in range(12 * wanted):
        pose = Pose(dice.uniform(x0, x1), dice.uniform(y0, y1), 0.0)
        stage.room = next((room for room in stage.plan.rooms if room.contains(pose.x, pose.y)), stage.room)
        apart = 0.8 * math.sqrt((x1 - x0) * (y1 - y0) / wanted) * (1 - attempt / (8 * wanted))
        knee = min(sensor.eye[0] - 0.1, 0.3 if attempt < 8 * wanted else 1.0)
        spread = all(math.dist(pose[:2], place) > apart for place in places)
        if spread and stage.is_free(pose, knee, (0.45, 0.45, sensor.eye[1] - knee + 0.1), stage.clearances):
            places.append(pose[:2])
            if len(places) == wanted:
                break
    middle = (x0 + x1) / 2, (y0 + y1) / 2
    places = sorted(places or [middle], key=lambda p: math.atan2(p[1] - middle[1], p[0] - middle[0]))
    rng, stations, views = dice.arrays, len(places), sensor.views
    origins = np.repeat(np.c_[places, rng.uniform(*sensor.eye, stations)], views, 0)
    yaw = (np.arange(stations)[:, None] * _GOLDEN_ANGLE + np.arange(views) * math.tau / views).ravel() + dice.uniform(
        0, 7
    )
    pitch = rng.permutation(np.linspace(*sensor.pitch, len(yaw)))
    if not sensor.stations:
        yaw[0], pitch[0] = math.atan2(middle[1] - origins[0, 1], middle[0] - origins[0, 0]), dice(*sensor.pitch)
    elif sensor.pitch[0] < -0.5:  # a person, who looks at things
        _aim(stage, origins, yaw, pitch)
    turns = Rotation.from_euler("ZYX", np.c_[yaw, -pitch, rng.normal(0, 0.05, len(yaw))]).as_matrix()
    axes = np.stack([-turns[..., 1], -turns[..., 2], turns[..., 0]], 1)
    return Cameras(origins, axes, *sensor.image, sensor.image[0] / 2 / sensor.tangent, sensor.far)


def _aim(stage: Stage, origins: np.ndarray, yaw: np.ndarray, pitch: np.ndarray) -> None:
    """Turn some of the views to furniture at a comfortable distance."""
    targets = np.array([item.box[:3] for item in stage.items if item.label != CLUTTER]).reshape(-1, 3)
    for view, origin in enumerate(origins):
        offsets = targets - origin
        ranges = np.hypot(offsets[:, 0], offsets[:, 1])
        suitable = np.flatnonzero((ranges > 0.7) & (ranges < 2.8))
        if len(suitable) and stage.dice.chance(0.3):
            row = suitable[stage.dice.randrange(len(suitable))]
            yaw[view] = math.atan2(offsets[row, 1], offsets[row, 0]) + stage.dice.gauss(0, 0.2)
            pitch[view] = math.atan2(offsets[row, 2], ranges[row]) + stage.dice.gauss(-0.08, 0.1)


def drifted(cameras: Cameras, drift: float, dice: Dice) -> Cameras:
    """The poses as a tracker believes them: a random walk off the true ones, with a jump now and then."""
    steps = dice.arrays.normal(0, 1, (len(cameras.origins), 6))
    if dice.chance(0.15):
        steps[dice.randrange(len(steps))] *= math.sqrt(len(steps)) * 1.5
    walk = steps.cumsum(0) * (drift / math.sqrt(len(steps)))
    walk -= walk.mean(0)
    axes = cameras.axes @ Rotation.from_rotvec(walk[:, 3:] * (0.15, 0.15, 0.35)).as_matrix()
    return replace(cameras, origins=cameras.origins + walk[:, :3] * (1, 1, 0.5), axes=axes)


def measure(frames: Frames, sensor: Sensor, stage: Stage) -> Frames:
    """Add noise, and lose the pixels at grazing angles, on depth edges and on dark or shiny things."""
    dice, rng, depth = stage.dice, stage.dice.arrays, frames.depth
    limits = np.full(FIRST_ITEM + len(stage.items) + 1, sensor.grazing, np.float32)
    for row, item in enumerate(stage.items, FIRST_ITEM):
        if dice.chance((0.35 if item.label == "display" else 0.08) * (0.4 if sensor.webbing else 1)):
            limits[row] = dice.uniform(0.35, 0.75)
    valid = frames.cosine > limits.take(frames.owner)
    if dice.chance(0.6):
        behind = np.minimum(depth[:, :, 2:], depth[:, :, :-2]) - depth[:, :, 1:-1]
        valid[:, :, 1:-1] &= behind < 0.08  # parts one pixel wide
    if sensor.webbing:
        depth = _web(_web(depth, sensor.webbing).swapaxes(1, 2), sensor.webbing).swapaxes(1, 2)
    jitter = rng.random(depth.shape, np.float32) - rng.random(depth.shape, np.float32)
    noisy = depth + jitter * (0.4 + 0.3 * depth) * np.float32(sensor.noise * math.sqrt(6))
    if sensor.disparity:
        steps = np.rint(1 / (np.maximum(noisy, NEAR) * np.float32(sensor.disparity)))
        noisy = 1 / (steps * np.float32(sensor.disparity))
    return replace(frames, depth=noisy * valid)


def _web(depth: np.ndarray, step: float) -> np.ndarray:
    """Blur `depth` [C, H, W] down its columns wherever that bridges less than `step` metres."""
    bend = depth[:, 2:] + depth[:, :-2] - 2 * depth[:, 1:-1]
    blurred = depth.copy("K")
    blurred[:, 1:-1] += bend * (abs(bend) < step) / 3
    return blurred
