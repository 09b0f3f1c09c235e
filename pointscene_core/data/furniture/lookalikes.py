"""Things of no class that resemble cabinets, tables, refrigerators, bins and pictures."""

from pointscene_core.data.furniture.dice import Dice
from pointscene_core.data.furniture.kit import SIDES, Model, around, divide
from pointscene_core.data.furniture.parts import filling, frame, legs, panel_ends


def piano(m: Model, r: Dice) -> None:
    depth, width, height = r(0.3, 0.38), r(1.35, 1.55), r(0.95, 1.3)
    m.slab((0, depth), width, (0, height))
    m.box((depth, depth + 0.26), width, (0.6, r(0.72, 0.79)))
    panel_ends(m, (depth + r(0, 0.18), depth + 0.24), width, (0, 0.6), 0.05)


def bench(m: Model, r: Dice) -> None:
    depth, width, height = r(0.28, 0.42), r(0.75, 2), r(0.42, 0.52)
    m.cushion(depth, width, (height - r(0.04, 0.12), height), 0.03)
    legs(m, r, depth - 0.03, width - 0.1, height - 0.03, 0.025)


def screen(m: Model, r: Dice) -> None:
    """A whiteboard on wheels, or a room divider."""
    width, height = r(0.9, 2), r(1.4, 1.95)
    m.box(r(0.025, 0.06), width, (r.pick(0.08, r(0.6, 0.9)), height))
    for side in SIDES:
        m.box(0.04, around(side * width / 2, 0.04), (0, height))
        m.box(r(0.45, 0.6), around(side * width / 2, 0.05), (0, 0.08))


def cart(m: Model, r: Dice) -> None:
    depth, width, height = r(0.38, 0.55), r(0.5, 0.95), r(0.75, 1.05)
    legs(m, r, (0, depth), width, height, 0.015)
    for z in divide((0.12, height + 0.2), r.pick(2, 3)):
        m.box((0, depth), width, (z[0], z[0] + r(0.02, 0.08)))
        filling(m, r, depth, around(0, width), z, 0.5)


def dispenser(m: Model, r: Dice) -> None:
    """A water cooler or a boiler."""
    if r.chance(0.6):
        height = r(0.9, 1.1)
        m.box(0.32, r(0.3, 0.36), (0, height))
        m.lathe([(0.04, height), (0.135, height + 0.1), (0.135, height + r(0.35, 0.45))])
    else:
        radius, height = r(0.22, 0.3), r(1.2, 1.6)
        m.lathe([(radius, 0), (radius, height), (0.04, height + 0.04), (0.04, height + 0.5)])


def mirror(m: Model, r: Dice) -> None:
    width, height = r(0.4, 1.2), r(0.6, 1.3)
    m.box((0, 0.01), width, height)
    frame(m, (0, r(0.012, 0.04)), width, height, r(0.01, 0.06))
