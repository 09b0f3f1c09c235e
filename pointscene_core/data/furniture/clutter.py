"""Large things of no class, which the networks must learn to pass over."""

import math

from pointscene_core.data.furniture.dice import Dice
from pointscene_core.data.furniture.kit import SIDES, Model, Point, around, divide
from pointscene_core.data.furniture.parts import disc_base, legs, star_base


def _upper_body(m: Model, r: Dice, hip: Point, scale: float, lean: float, reach: float) -> None:
    """`reach` is how far forward the forearms point, from 0 (hanging) to 1.6 (level)."""
    girth, shoulder = r(0.9, 1.3), 0.52 * scale
    with m.placed(hip, pitch=lean):
        trunk = [(0.8, -0.08), (1, 0.05), (0.9, 0.22), (1.08, shoulder - 0.1), (0.95, shoulder), (0.3, shoulder + 0.05)]
        m.lathe(trunk, stretch=(0.11 * girth, 0.17 * girth), power=2.5)
        m.ball((0.02, 0, shoulder + 0.17), (0.1, 0.082, 0.125))
        for side in SIDES:
            y, bend = side * (0.17 * girth + 0.04), reach * r(0.6, 1.1)
            elbow = (r(-0.05, 0.12), y + side * r(0, 0.05), shoulder - 0.3)
            hand = (elbow[0] + 0.36 * math.sin(bend), y * r(0.5, 1), elbow[2] - 0.36 * math.cos(bend))
            m.rod((0, y - side * 0.02, shoulder - 0.02), elbow, 0.052, 0.044, 6)
            m.rod(elbow, hand, 0.043, 0.03, 6)


def _leg(m: Model, hip: Point, knee: Point, foot: tuple[float, float]) -> None:
    m.rod(hip, knee, 0.085, 0.06, 8)
    m.rod(knee, (*foot, 0.06), 0.06, 0.042, 8)
    m.box((foot[0] - 0.06, foot[0] + 0.19), around(foot[1], 0.09), (0, 0.07))


def person(m: Model, r: Dice) -> None:
    scale, stride = r(0.85, 1.1), r.pick(0.03, 0.05, 0.25)
    hip = 0.92 * scale
    for side in SIDES:
        knee = (side * stride * 0.6 + 0.03, side * 0.1, hip * 0.53)
        _leg(m, (0, side * 0.085, hip), knee, (side * stride, side * r(0.08, 0.18)))
    _upper_body(m, r, (0, 0, hip), scale, r(-0.03, 0.2), r.pick(0.2, 0.3, 1.6))


def sitting_person(m: Model, r: Dice) -> None:
    for side in SIDES:
        y = side * r(0.09, 0.19)
        _leg(m, (0, side * 0.085, 0.54), (0.42, y, 0.53), (r(0.3, 0.6), y))
    _upper_body(m, r, (0, 0, 0.55), r(0.88, 1.08), r(-0.15, 0.3), 1.6)


def potted(m: Model, r: Dice, height: float, spread: float) -> None:
    """A plant in its pot."""
    pot, radius = height * r(0.18, 0.35), spread * r(0.3, 0.5)
    m.lathe([(radius * r(0.6, 1), 0), (radius, pot)], power=r.pick(2, 2, 8), sides=8)
    style = r.pick("bush", "fronds", "leaves")
    m.rod((0, 0, pot), (0, 0, height * 0.7), 0.012)
    for _ in range(r.randint(4, 8) if style == "bush" else r.randint(12, 26)):
        yaw, z = r(0, math.tau), r(pot + 0.2 * height, height * 0.9)
        if style == "bush":
            size = spread * r(0.3, 0.6)
            centre = (spread * r(-0.5, 0.5), spread * r(-0.5, 0.5), z)
            m.ball(centre, (size, size, size), 0.45 * r.noise(5, 8, 1))
            continue
        root = spread * r(0.15, 0.5)
        with m.placed(yaw=yaw):
            m.rod((0, 0, pot if style == "fronds" else z - 0.1 * height), (root, 0, z), 0.006)
            with m.placed((root, 0, z), pitch=r(-1, 0.8), roll=r(-0.6, 0.6)):
                length = spread * r(0.4, 0.8)
                stretch = (length / 2, length * (0.12 if style == "fronds" else 0.3))
                m.lathe([(1, 0), (1, 0.005)], (length / 2, 0), stretch, sides=6)


def plant(m: Model, r: Dice) -> None:
    potted(m, r, r(0.6, 1.9), r(0.25, 0.55))


def lamp(m: Model, r: Dice, height: float, shade: float) -> None:
    """A lamp on a foot, whose shade has the radius `shade`."""
    reach = r.pick(0, 0, 0, shade * 2)
    m.lathe([(shade * 0.7, 0), (shade * r.pick(0.7, 0.4), 0.025), (0.012, r.pick(0.03, 0.2))])
    m.tube([(0, 0, 0), (0, 0, height * 0.75), (reach, 0, height - 0.02)], 0.012)
    drop = shade * r(0.7, 1.7)
    m.lathe([(shade * r.pick(1, 1, 0.4), height - drop), (shade * r(0.45, 1), height)], (reach, 0))


def floor_lamp(m: Model, r: Dice) -> None:
    lamp(m, r, r(1.3, 1.9), r(0.12, 0.25))


def box(m: Model, r: Dice) -> None:
    z, depth, width = 0.0, r(0.25, 0.55), r(0.3, 0.7)
    for _ in range(r.pick(1, 1, 1, 2, 2, 3, 4)):
        height = r(0.14, 0.42)
        with m.placed((r(-0.04, 0.04), r(-0.04, 0.04), z), yaw=r(-0.3, 0.3) if z else 0):
            m.box(depth, width, (0, height))
        z, depth, width = z + height, depth * r(0.75, 1), width * r(0.75, 1)
    for side in SIDES if r.chance(0.3) else ():
        with m.placed((side * depth / 2, 0, z), pitch=side * r(0.2, 1.8)):
            m.box(0.008, width, (0, depth / 2))


def bag(m: Model, r: Dice) -> None:
    if r.chance(0.35):
        width, height = r(0.34, 0.5), r(0.5, 0.76)
        m.cushion(r(0.2, 0.32), width, (0.03, height))
        handle = height + r.pick(0.04, 0.3)
        m.tube([(-0.08, -0.08, 0), (-0.08, -0.08, handle), (-0.08, 0.08, handle), (-0.08, 0.08, 0)], 0.01)
        return
    height = r(0.13, 0.27)
    with m.placed(pitch=r.pick(0, -0.3, -1.4)):
        m.ball((0, 0, height), (r(0.09, 0.16), r(0.15, 0.28), height), 0.18 * r.noise(5, 8, 1))
        m.cushion((-0.08, 0.17), 0.24, (0, height * 1.2), 0.05)


def heap(m: Model, r: Dice) -> None:
    size, flat = r(0.1, 0.35), r(0.2, 0.9)
    for _ in range(r.randint(1, 5)):
        radii = (size * r(0.5, 1), size * r(0.5, 1), size * flat * r(0.4, 1))
        m.ball((size * r(-1, 1), size * r(-1, 1), radii[2]), radii, 0.35 * r.noise(5, 8, 1))


def ottoman(m: Model, r: Dice) -> None:
    depth, height, foot = r(0.38, 0.7), r(0.3, 0.45), r.pick(0.02, 0.02, 0.1)
    width = depth * r.pick(1, 1, r(1, 1.7))
    m.cushion(depth, width, (foot, height), r.pick(0.03, 0.08, 0.3), soft=r.chance(0.6))
    legs(m, r, depth * 0.6, width * 0.6, foot + 0.05, 0.02)


def garment(m: Model, r: Dice, x: float, y: float, top: float, yaw: float = 0.0) -> None:
    drop = r(0.3, 0.55)
    with m.placed((x, y, top - drop), yaw):
        m.ball((0, 0, 0), (r(0.05, 0.11), r(0.16, 0.26), drop), 0.2 * r.noise(5, 8, 1))


def coat_rack(m: Model, r: Dice) -> None:
    height = r(1.5, 1.85)
    if r.chance(0.5):
        disc_base(m, r, height, 0.2)
        for _ in range(r.randint(1, 4)):
            yaw = r(0, math.tau)
            garment(m, r, 0.12 * math.cos(yaw), 0.12 * math.sin(yaw), height - 0.05, yaw)
        return
    y = r(0.4, 0.75)
    m.tube([(0, -y, 0), (0, -y, height), (0, y, height), (0, y, 0)], 0.014)
    for side in SIDES:
        m.box(0.45, around(side * y, 0.03), (0, 0.04))
    for _ in range(r.randint(3, 9)):
        garment(m, r, 0, r(-0.9, 0.9) * y, height - 0.05, 1.57)


def floor_device(m: Model, r: Dice) -> None:
    style = r.pick("speaker", "computer", "fan", "tripod", "extinguisher", "guitar")
    if style == "speaker":
        m.box(r(0.2, 0.32), r(0.16, 0.26), (0, r(0.75, 1.15)))
    elif style == "computer":
        m.box(r(0.38, 0.5), r(0.17, 0.23), (0, r(0.36, 0.5)))
    elif style == "fan":
        height = r(0.7, 1.2)
        disc_base(m, r, height, 0.19)
        m.ball((0.06, 0, height), (0.08, 0.21, 0.21))
    elif style == "tripod":
        height = r(1, 1.6)
        for angle in (0, 2.1, 4.2):
            m.rod((0.35 * math.cos(angle), 0.35 * math.sin(angle), 0), (0, 0, height), 0.013)
        m.box(0.12, 0.14, (height, height + 0.12))
    elif style == "extinguisher":
        m.lathe([(0.08, 0), (0.08, 0.42), (0.025, 0.5), (0.04, r(0.54, 0.62))])
    else:
        with m.placed(pitch=-0.2):
            m.ball((0, 0, 0.25), (0.06, 0.19, 0.25))
            m.box(0.03, 0.055, (0.4, r(0.9, 1.05)))


def copier(m: Model, r: Dice) -> None:
    depth, width, height = r(0.55, 0.7), r(0.55, 0.7), r(0.95, 1.2)
    m.box(depth, width, (0.04, height - 0.3))
    m.box((-depth / 2, depth * 0.2), width * 0.8, (height - 0.3, height - 0.15))
    m.cushion(depth * 0.95, width, (height - 0.17, height - 0.05), 0.02)
    m.box(depth * 0.7, around(-0.08, width * 0.6), (height - 0.05, height + 0.03))
    m.box((depth * 0.4, depth * 0.62), 0.28, around(height - 0.14, 0.04))
    m.box(0.32, (width / 2, width / 2 + r(0.05, 0.3)), around(height * 0.6, 0.03))


def stove(m: Model, r: Dice) -> None:
    width, height = r.pick(0.5, 0.6, 0.6, 0.76, 0.9), r(0.86, 0.92)
    m.slab(0.6, width, (0, height))
    m.box((0.3, 0.35), width * 0.8, around(height - 0.18, 0.025))
    for x in (-0.13, 0.14):
        for y in divide(width, 2):
            m.lathe([(0.09, height), (0.09, height + 0.025)], (x, sum(y) / 2), sides=8)
    if r.chance(0.5):
        m.box((-0.3, -0.23), width, (height, height + r(0.08, 0.25)))


def washing_machine(m: Model, r: Dice) -> None:
    depth, width, height = r(0.52, 0.68), r(0.59, 0.69), r(0.84, 0.98)
    floors = r.pick(1, 1, 1, 2)
    m.slab(depth, width, (0, height * floors))
    for floor in range(floors):
        with m.placed((depth / 2, 0, (floor + 0.5) * height), pitch=math.pi / 2):
            m.lathe([(0.24, 0), (0.22, 0.05), (0.16, 0.05), (0.13, 0.01)])


def _wheel(m: Model, y: float, radius: float) -> None:
    angles = [i * math.tau / 12 for i in range(13)]
    m.tube([(0, y + radius * math.cos(a), radius + radius * math.sin(a)) for a in angles], 0.02)


def equipment(m: Model, r: Dice) -> None:
    style = r.pick("ladder", "bicycle", "treadmill", "trainer", "airer", "easel")
    if style in ("ladder", "airer"):
        height, spread, y = (r(1, 1.9), 0.4, 0.22) if style == "ladder" else (r(0.9, 1.3), 0.3, r(0.3, 0.6))
        for side in SIDES:
            m.tube([(-spread, side * y, 0), (0, side * y, height), (spread, side * y, 0)], 0.018)
        for z0, _ in divide((0.25, height), round(height / 0.3)):
            x = spread * (1 - z0 / height)
            m.box(around(x, 0.07), 2 * y, around(z0, 0.025))
            if style == "airer":
                m.box(around(r.pick(x, -x), 0.03), around(r(-0.3, 0.3) * y, y), (max(0.05, z0 - r(0.2, 0.5)), z0))
    elif style == "bicycle":
        for side in SIDES:
            _wheel(m, side * 0.53, 0.33)
        saddle, crank, stem = (0, -0.25, r(0.85, 1)), (0, -0.1, 0.3), (0, 0.38, r(0.9, 1.05))
        m.tube([crank, (0, -0.53, 0.33), saddle, crank, stem, (0, 0.53, 0.33), stem, saddle], 0.018)
        m.box(0.55, around(stem[1], 0.03), around(stem[2], 0.03))
        m.ball(saddle, (0.07, 0.13, 0.03))
    elif style == "treadmill":
        m.box(0.72, r(1.5, 1.8), (0.03, 0.18))
        for side in SIDES:
            m.tube([(side * 0.34, 0.7, 0.1), (side * 0.34, 0.55, 1.05), (side * 0.34, 0.15, 1)], 0.03)
        m.box(0.7, (0.5, 0.66), (1.05, r(1.2, 1.4)))
    elif style == "trainer":
        m.ball((0, 0.1, 0.33), (0.1, 0.36, 0.28))
        for y, top, across in ((-0.35, r(0.8, 1), 0.22), (0.4, r(1.1, 1.4), 0.5)):
            m.box(0.5, around(y, 0.06), (0, 0.06))
            m.rod((0, y * 0.4, 0.05), (0, y, top), 0.03)
            m.cushion(across, around(y, 0.2), around(top, 0.06))
    else:
        star_base(m, r, 1, 0.33)
        with m.placed((0.03, 0, 0.9), pitch=-0.2):
            m.box(0.025, r(0.5, 0.72), (0, r(0.4, 1)))


def stairs(m: Model, r: Dice) -> None:
    width, rise, going, steps, solid = r(0.8, 1.15), r(0.17, 0.2), r(0.23, 0.28), r.randint(4, 12), r.chance(0.6)
    for step in range(steps):
        top = (step + 1) * rise
        m.box((-step * going, -(step + 1) * going), width, (0 if solid else top - 0.045, top))
    for y in (-width / 2, width / 2):
        m.rod((0, y, 0.05), (-steps * going, y, steps * rise), 0.035)
    for y in r.pick((), (width / 2,), (-width / 2,), (-width / 2, width / 2)) if steps < 10 else ():
        m.rod((0, y, 0.95), (-steps * going, y, steps * rise + 0.9), 0.022)
        for step in range(0, steps + 1, r.pick(1, 1, 3)):
            m.rod((-step * going, y, step * rise), (-step * going, y, step * rise + 0.92), 0.012)
