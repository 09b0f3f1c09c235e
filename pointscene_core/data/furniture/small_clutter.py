"""Things of no class that stand on furniture, or hang from a wall or the ceiling."""

import math

from pointscene_core.data.furniture.clutter import garment, lamp, potted
from pointscene_core.data.furniture.dice import Dice
from pointscene_core.data.furniture.kit import Model, around, divide
from pointscene_core.data.furniture.parts import filling


def small_plant(m: Model, r: Dice) -> None:
    potted(m, r, r(0.2, 0.6), r(0.1, 0.22))


def table_lamp(m: Model, r: Dice) -> None:
    lamp(m, r, r(0.3, 0.68), r(0.07, 0.18))


def laptop(m: Model, r: Dice) -> None:
    width = r(0.29, 0.38)
    m.box((0, width * 0.68), width, (0, 0.018))
    with m.placed((0, 0, 0.015), pitch=-r(0.1, 0.5)):
        m.box(0.008, width, (0, width * 0.66))


def keyboard(m: Model, r: Dice) -> None:
    width = r(0.29, 0.46)
    m.box(r(0.12, 0.18), width, (0, r(0.015, 0.035)))
    m.ball((0, -width / 2 - r(0.06, 0.14), 0.018), (0.055, 0.032, 0.018))


def books(m: Model, r: Dice) -> None:
    if r.chance(0.4):
        filling(m, r, 0.24, (0, r(0.15, 0.6)), (0, 0.34), 1)
        return
    count = r.randint(1, 6)
    for z in divide((0, count * r(0.015, 0.045)), count):
        with m.placed((r(-0.02, 0.02), r(-0.02, 0.02), 0), yaw=r(-0.3, 0.3)):
            m.box(r(0.15, 0.23), r(0.22, 0.31), z)


def small_item(m: Model, r: Dice) -> None:
    style, radius, height = r.pick("bottle", "vase", "mug", "box", "ornament"), r(0.03, 0.05), r(0.15, 0.34)
    if style == "bottle":
        m.lathe([(radius, 0), (radius, height * 0.62), (0.014, height * 0.8), (0.014, height)], sides=8)
    elif style == "vase":
        m.lathe([(r(0.03, 0.1), height * level) for level in (0, 0.4, 0.9, 1.2)], sides=8)
    elif style == "mug":
        m.lathe([(radius * 0.85, 0), (radius, height / 2), (radius * 0.85, height / 2), (0.02, 0.01)], sides=8)
    elif style == "box":
        m.box(r(0.06, 0.25), r(0.1, 0.32), (0, r(0.05, 0.26)))
    else:
        m.ball((0, 0, 0), (radius * 1.6, radius * 2, height / 2), 0.4 * r.noise(5, 8, 1))


def kitchenware(m: Model, r: Dice) -> None:
    style, radius = r.pick("pot", "bowl", "kettle", "coffee maker"), r(0.08, 0.15)
    if style == "coffee maker":
        width, height = r(0.16, 0.3), r(0.28, 0.42)
        m.box((0, 0.14), width, (0, height))
        for z in ((0, 0.04), (height * 0.65, height)):
            m.box((0.14, 0.3), width, z)
    elif style == "kettle":
        m.lathe([(0.085, 0), (0.065, r(0.16, 0.24)), (0.02, 0.25)])
        m.tube([(0, 0.06, 0.2), (0, 0.13, 0.18), (0, 0.08, 0.04)], 0.012)
    else:
        base, height = (radius, r(0.05, 0.2)) if style == "pot" else (radius / 2, r(0.05, 0.1))
        m.lathe([(base, 0), (radius, height), (radius - 0.01, height), (base - 0.01, 0.01)])
        if style == "pot":
            m.rod((0, radius, height - 0.01), (0, radius + r(0.04, 0.18), height), 0.01)


def appliance(m: Model, r: Dice) -> None:
    depth, width, height = r(0.25, 0.44), r(0.3, 0.56), r(0.1, 0.34)
    m.cushion((0, depth), width, (0, height), r(0.005, 0.04), soft=False)
    if r.chance(0.4):
        m.box((depth, depth + 0.1), 0.23, around(height * 0.3, 0.012))
        with m.placed((0.04, 0, height), pitch=-0.4):
            m.box(0.01, 0.23, (0, 0.12))


def pillow(m: Model, r: Dice) -> None:
    size = r(0.34, 0.52)
    with m.placed(pitch=r.pick(0, r(0.7, 1.3))):
        m.cushion(size, size * r(1, 1.4), r(0.1, 0.17), 0.08)


def radiator(m: Model, r: Dice) -> None:
    depth, width, height = r(0.07, 0.18), r(0.5, 1.8), r(0.35, 0.75)
    if r.chance(0.5):
        m.box((0.03, 0.03 + depth), width, (0, height))
    else:
        for y in divide(width, round(width / 0.07), 0.025):
            m.box((0.03, 0.03 + depth), y, (0, height))
    for z in (0.05, height - 0.05):
        m.box((0, 0.06), width + 0.06, around(z, 0.03))


def hanging_clothes(m: Model, r: Dice) -> None:
    count = r.randint(1, 4)
    m.box((0, 0.04), count * 0.22, (-0.06, 0))
    for y in divide(count * 0.24, count):
        if r.chance(0.3):
            m.cushion((0.02, 0.08), around(sum(y) / 2, r(0.25, 0.45)), (-r(0.4, 0.8), 0), 0.02)
        else:
            garment(m, r, 0.1, sum(y) / 2, 0)


def wall_box(m: Model, r: Dice) -> None:
    style = r.pick("box", "box", "clock", "sconce")
    if style == "box":
        m.cushion((0, r(0.07, 0.2)), r(0.1, 0.4), r(0.12, 0.5), 0.02)
    elif style == "clock":
        radius = r(0.11, 0.2)
        m.rod((0, 0, 0), (0.045, 0, 0), radius, sides=12)
    else:
        m.box((0, 0.12), 0.04, 0.04)
        m.lathe([(r(0.04, 0.1), 0), (r(0.04, 0.1), r(0.1, 0.22))], (0.12, 0))


def air_conditioner(m: Model, r: Dice) -> None:
    m.cushion((0, r(0.18, 0.26)), r(0.7, 1.1), r(0.25, 0.34), r(0.02, 0.07))


def range_hood(m: Model, r: Dice) -> None:
    width, slope = r(0.6, 0.9), r.pick(0.06, r(0.15, 0.3))
    m.lathe([(1, 0), (1, 0.05), (0.4, slope)], stretch=(0.25, width / 2), sides=4)
    m.box((-0.25, 0.05), 0.28, (0.05, r(0.5, 0.8)))


def ceiling_lamp(m: Model, r: Dice) -> None:
    style = r.pick("pendant", "pendant", "dome", "strip", "fan", "projector")
    drop, radius = r(0.15, 0.75) if style == "pendant" else r(0.05, 0.3), r(0.1, 0.28)
    if style == "dome":
        m.lathe([(radius * 0.4, -0.12), (radius * 0.85, -0.07), (radius, 0)])
        return
    m.rod((0, 0, 0), (0, 0, -drop), 0.01)
    if style == "pendant":
        m.lathe([(radius * r(0.6, 1), -drop - r(0.12, 0.3)), (radius, -drop - 0.1), (radius * r(0.1, 1), -drop)])
    elif style == "strip":
        m.box(r(0.07, 0.35), r(0.6, 1.6), (-drop - 0.06, -drop))
    elif style == "projector":
        m.cushion(0.28, 0.35, (-drop - 0.11, -drop), 0.02)
    else:
        m.ball((0, 0, -drop - 0.05), (0.11, 0.11, 0.09))
        blades = r.randint(3, 5)
        for blade in range(blades):
            with m.placed((0, 0, -drop), yaw=blade * math.tau / blades):
                m.box((0.08, 0.6), 0.12, 0.01)
