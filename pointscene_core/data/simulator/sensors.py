"""Kinds of scanner: what each measures and how it makes a map."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pointscene_core.data.furniture.dice import Dice
from pointscene_core.data.simulator.render import NEAR, Cameras, Frames
from pointscene_core.data.simulator.stage import FIRST_ITEM, Stage

ROBOT_STYLES = {"robot": 0.11, "rings": 0.11, "octomap": 0.075, "lidar": 0.04}
STYLES = {"headset": 0.15, "coarse_mesh": 0.06, "phone": 0.06, "handheld": 0.375, "frame": 0.02, **ROBOT_STYLES}
_CELLS = {0.05: 6, 0.02: 0.5, 0.03: 0.7, 0.04: 0.7, 0.06: 0.5, 0.08: 0.7, 0.1: 1}
# Lidars that see all round: how many rings, or 0 for a pattern that never repeats, and their elevations in degrees.
_LIDARS = {(16, -15, 15): 4, (32, -25, 15): 1.5, (32, -22.5, 22.5): 1.5, (64, -22.5, 22.5): 1, (0, -7, 45): 2.5}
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
    cell: float = 0.0  # if not 0, the map is the centres of occupied voxels this large
    sweep: Range | None = None  # the lowest and highest elevation of a lidar that sees all round
    rings: int = 0  # of that lidar; 0 scatters its returns
    tilt: float = 0.0  # of that lidar on its mount
    noise_growth: float = 0.3  # how much of `noise` each metre of depth adds
    fuzz: float = 0.0  # noise in every direction, from many scans that were not quite aligned
    explored: float = 1.0  # the share of the plan's length that was visited
    enters: float = 0.7  # the chance of going into each room off a corridor


def draw_sensor(dice: Dice, style: str, hard: bool) -> Sensor:
    sensor = _draw_robot(dice, style) if style in ROBOT_STYLES else _draw_style(dice, style)
    if not sensor.cell and dice.chance(0.2):
        sensor = replace(sensor, cell=dice.weighted(_CELLS))
    if not hard:
        return sensor
    stations = math.ceil(sensor.stations * 0.6)
    return replace(
        sensor, stations=stations, noise=sensor.noise * 1.6, drift=sensor.drift * 1.7, holes=sensor.holes * 1.5 + 0.04,
        lumps=sensor.lumps * 1.5,
    )  # fmt: skip


def _draw_robot(dice: Dice, style: str) -> Sensor:
    between, voxels = dice.uniform, style == "octomap"
    if voxels:
        style = dice.choice(("lidar", "rings", "robot"))
    if style == "lidar":
        sensor = Sensor(
            dice.choice((1, 2, 3, 5)), 5, (-0.1, 0.0), 12.0, dice.scale(0.003, 0.025), between(0, 0.025),
            between(0, 0.04), eye=(0.9, 1.7), image=(110, dice.choice((110, 200))), tangent=0.8, grazing=0.05,
        )  # fmt: skip
    elif style == "rings":
        (rings, low, high), eye = dice.weighted(_LIDARS), between(0.3, 1.3)
        stations = dice.choice((1, 2, 3, 3, 4, 6, 9) if rings and not voxels else (4, 6, 9))
        sweep, width = (math.radians(low), math.radians(high)), 200 if stations < 4 else 130
        sensor = Sensor(
            stations, 4, (0.0, 0.0), 12.0, dice.scale(0.007, 0.03), dice.scale(0.005, 0.04), between(0, 0.03),
            eye=(eye, eye), image=(width, round(1.42 * width * math.tan(min(max(map(abs, sweep)), 0.7)))),
            tangent=1.0, grazing=0.04, sweep=sweep, rings=rings, noise_growth=0.0, stops_short=0.0,
            tilt=between(0.2, 0.7) if dice.chance(0.3 if rings else 0.65) else 0.0,
        )  # fmt: skip
    else:
        eye, voxel = dice.triangular(0.15, 1.3, 0.35), dice.choice((0.0, 0.0, 0.05)) * (not voxels)
        pitch = between(0.0, 0.2) - 0.3 * eye
        sensor = Sensor(
            dice.randint(5, 12), 5, (pitch - 0.04, pitch + 0.04), between(3.0, 8), dice.scale(0.006, 0.04),
            between(0.01, 0.06), between(0, 0.06), eye=(eye, eye), tangent=between(0.6, 0.95), voxel=voxel,
            band=between(0.1, 0.2), disparity=between(0.001, 0.0035) * dice.chance(0.4),
        )  # fmt: skip
    sensor = replace(
        sensor, explored=between(0.3, 0.6) if dice.chance(0.25) else 1.0, enters=dice.choice((0.0, 0.3, 0.7))
    )
    if voxels:  # rays that pass through a voxel clear it, which wipes out most of the noise
        return replace(sensor, cell=dice.weighted({0.05: 4, 0.08: 2, 0.1: 2}), noise=sensor.noise / 2)
    return replace(sensor, fuzz=between(0.01, 0.05) if dice.chance(0.27) else 0.0)


def _draw_style(dice: Dice, style: str) -> Sensor:
    between = dice.uniform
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
            stops_short=0.35, sag=dice.scale(0.005, 0.035) * dice.chance(0.35),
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


def measure(frames: Frames, cameras: Cameras, sensor: Sensor, stage: Stage) -> Frames:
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
    if sensor.sweep:
        valid &= _beams(cameras, sensor.sweep, sensor.rings, dice)
    if sensor.webbing:
        depth = _web(_web(depth, sensor.webbing).swapaxes(1, 2), sensor.webbing).swapaxes(1, 2)
    jitter = rng.random(depth.shape, np.float32) - rng.random(depth.shape, np.float32)
    noisy = depth + jitter * (1 + sensor.noise_growth * (depth - 2)) * np.float32(sensor.noise * math.sqrt(6))
    if sensor.disparity:
        steps = np.rint(1 / (np.maximum(noisy, NEAR) * np.float32(sensor.disparity)))
        noisy = 1 / (steps * np.float32(sensor.disparity))
    return replace(frames, depth=noisy * valid)


def _beams(cameras: Cameras, sweep: Range, rings: int, dice: Dice) -> np.ndarray:
    """Which pixels [H, W], or [C, H, W], a lidar's beams go through."""
    rays = cameras.rays()
    elevation = np.arctan2(-rays[..., 1], np.hypot(rays[..., 0], 1))
    if not rings:
        scattered = dice.arrays.random((len(cameras.origins), *elevation.shape), np.float32) < dice.scale(0.08, 0.5)
        return scattered & (elevation > sweep[0]) & (elevation < sweep[1])
    ring = np.floor((elevation - sweep[0]) / (sweep[1] - sweep[0]) * (rings - 1)).clip(-1, rings - 1)
    return np.diff(ring, axis=0, append=ring[-1:]) != 0


def _web(depth: np.ndarray, step: float) -> np.ndarray:
    """Blur `depth` [C, H, W] down its columns wherever that bridges less than `step` metres."""
    bend = depth[:, 2:] + depth[:, :-2] - 2 * depth[:, 1:-1]
    blurred = depth.copy("K")
    blurred[:, 1:-1] += bend * (abs(bend) < step) / 3
    return blurred
