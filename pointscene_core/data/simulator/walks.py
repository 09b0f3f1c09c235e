"""How a scanner is carried or driven through a stage, and where it believes that it was."""

import math
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from pointscene_core.data.furniture import CLUTTER
from pointscene_core.data.furniture.dice import Dice
from pointscene_core.data.simulator.plan import Corner, Pose
from pointscene_core.data.simulator.render import Cameras
from pointscene_core.data.simulator.sensors import Sensor
from pointscene_core.data.simulator.stage import Stage

_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


def carry(stage: Stage, sensor: Sensor) -> Cameras:
    """The views from every station, in the order of a walk around the plan."""
    dice, (x0, y0, x1, y1) = stage.dice, stage.plan.extent
    middle = (x0 + x1) / 2, (y0 + y1) / 2
    places = sorted(_stations(stage, sensor) or [middle], key=lambda p: math.atan2(p[1] - middle[1], p[0] - middle[0]))
    rng, stations, views = dice.arrays, len(places), sensor.views
    origins = np.repeat(np.c_[places, rng.uniform(*sensor.eye, stations)], views, 0)
    headings = np.repeat(np.arange(stations) * _GOLDEN_ANGLE + dice.uniform(0, math.tau), views)
    around = np.tile(np.arange(views) * math.tau / views, stations)
    if sensor.sweep:  # a station's views are one scan, and rock together
        rocking = np.repeat(rng.normal((sensor.tilt, 0), 0.015, (stations, 2)), views, 0)
        turns = Rotation.from_euler("ZYX", np.c_[headings, rocking]) * Rotation.from_euler("Z", around[:, None])
    else:
        yaw, pitch = headings + around, rng.permutation(np.linspace(*sensor.pitch, len(around)))
        if not sensor.stations:
            yaw[0], pitch[0] = math.atan2(middle[1] - origins[0, 1], middle[0] - origins[0, 0]), dice(*sensor.pitch)
        elif sensor.pitch[0] < -0.5:  # a person, who looks at things
            _aim(stage, origins, yaw, pitch)
        turns = Rotation.from_euler("ZYX", np.c_[yaw, -pitch, rng.normal(0, 0.05, len(yaw))])
    forward, left, up = np.moveaxis(turns.as_matrix(), -1, 0)
    focal = sensor.image[0] / 2 / sensor.tangent
    return Cameras(origins, np.stack([-left, -up, forward], 1), *sensor.image, focal, sensor.far)


def _stations(stage: Stage, sensor: Sensor) -> list[Corner]:
    """Free places spread over the part of the plan that is explored, in the rooms that are entered."""
    dice, plan = stage.dice, stage.plan
    x0, y0, x1, y1 = plan.extent
    if not plan.is_flat:
        x1 = x0 + sensor.explored * (x1 - x0)
    rooms = [room for room in plan.rooms if plan.hall in (None, room) or dice.chance(sensor.enters)]
    area = (x1 - x0) * (y1 - y0)
    wanted = max(1, math.ceil(sensor.stations * max(0.7, area / 16) ** 0.6))
    places: list[Corner] = []
    for attempt in range(12 * wanted + 20):
        pose = Pose(dice.uniform(x0, x1), dice.uniform(y0, y1), 0.0)
        room = next((room for room in rooms if room.contains(pose.x, pose.y)), None)
        apart = 0.8 * math.sqrt(area / wanted) * (1 - attempt / (8 * wanted))
        if room is None or any(math.dist(pose[:2], place) <= apart for place in places):
            continue
        stage.room, knee = room, min(sensor.eye[0] - 0.1, 0.3 if attempt < 8 * wanted else 1.0)
        if stage.is_free(pose, knee, (0.45, 0.45, sensor.eye[1] - knee + 0.1), stage.clearances):
            places.append(pose[:2])
            if len(places) == wanted:
                break
    return places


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


def drifted(cameras: Cameras, sensor: Sensor, dice: Dice) -> Cameras:
    """The poses as a tracker believes them: a random walk off the true ones, with a jump now and then."""
    together = sensor.views if sensor.sweep else 1
    steps = dice.arrays.normal(0, 1, (len(cameras.origins) // together, 6))
    if dice.chance(0.15):
        steps[dice.randrange(len(steps))] *= math.sqrt(len(steps)) * 1.5
    walk = np.repeat(steps.cumsum(0) * (sensor.drift / math.sqrt(len(steps))), together, 0)
    walk -= walk.mean(0)
    axes = cameras.axes @ Rotation.from_rotvec(walk[:, 3:] * (0.15, 0.15, 0.35)).as_matrix()
    return replace(cameras, origins=cameras.origins + walk[:, :3] * (1, 1, 0.5), axes=axes)
