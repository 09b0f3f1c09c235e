"""Things of no class that resemble cabinets, shelves, tables, beds, bathtubs, refrigerators, bins and pictures."""

import numpy as np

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


def car(m: Model, r: Dice) -> None:
    """A saloon, an estate or a pickup, longest along y."""
    length, half, waist, sill = r(3.6, 4.9), r(0.8, 0.95), r(0.8, 1.05), r(0.17, 0.3)
    roof, tail, pickup = waist + r(0.45, 0.7), r.pick(0.03, 0.05, 0.2), r.chance(0.2)
    if pickup:
        tail = 0.38
        with m.placed((0, -0.32 * length, sill)):
            _open_box(m, 2 * half, 0.36 * length, waist - sill, 0.08, 0.4)
    m.cushion(2 * half, ((-0.14 if pickup else -0.5) * length, length / 2), (sill, waist), r(0.15, 0.35))
    back, front = (tail - 0.5) * length, r(0.18, 0.27) * length
    layers = (half - 0.03, back, front, waist - 0.05), (half - 0.22, back + r(0.1, 0.6), front - r(0.5, 0.8), roof)
    if r.chance(0.5):
        m.loft(np.array([[(-x, a, z), (x, a, z), (x, b, z), (-x, b, z)] for x, a, b, z in layers]))
    else:  # its windows return nothing
        (x0, a0, b0, z0), (x1, a1, b1, z1) = layers
        m.cushion(2 * x1, (a1, b1), (z1 - 0.06, z1), 0.1)
        for side in SIDES:
            for low, high in ((a0, a1), ((a0 + b0) / 2, (a1 + b1) / 2), (b0, b1)):
                m.rod((side * x0, low, z0), (side * x1, high, z1), 0.04)
    for side in SIDES:
        for y in (-0.3 * length, 0.31 * length):
            m.rod((side * (half - 0.2), y, 0.31), (side * (half + 0.01), y, 0.31), 0.31, sides=10)


def _open_box(m: Model, depth: float, width: float, height: float, wall: float, floor: float) -> None:
    m.box(depth, width, (0, floor))
    for side in SIDES:
        m.box(around(side * (depth - wall) / 2, wall), width, (0, height))
        m.box(depth, around(side * (width - wall) / 2, wall), (0, height))


def crate(m: Model, r: Dice) -> None:
    """An open bulk crate, laundry cart or planter, which is half full or on castors."""
    depth, width, height, raised = r(0.45, 1.0), r(0.8, 1.4), r(0.5, 0.95), r.pick(0.0, 0.12, 0.18)
    legs(m, r, depth - 0.08, width - 0.08, raised + 0.02, 0.035)
    with m.placed((0, 0, raised)):
        _open_box(m, depth, width, height, r(0.015, 0.04), 0.04)
    for _ in range(r.randint(0 if raised else 3, 8)):
        centre = (r(-0.25, 0.25) * depth, r(-0.3, 0.3) * width, raised + r(0.4, 1) * height)
        m.ball(centre, (0.22 * depth, 0.2 * width, r(0.1, 0.25)), 0.3 * r.noise(5, 8, 1))


def platform(m: Model, r: Dice) -> None:
    """Stacked pallets or boards, or a low stage, bare or under cartons."""
    depth, width, layers = r(0.8, 1.6), r(1.2, 2.4), r.randint(1, 4)
    for layer in range(layers):
        with m.placed((r(-0.04, 0.04), r(-0.06, 0.06), 0.15 * layer), yaw=r(-0.04, 0.04)):
            m.box(depth, width, (0.11, 0.15))
            for y in (-0.46 * width, 0, 0.46 * width):
                m.box(depth, around(y, 0.1), (0, 0.11))
    load = r.pick(0, 0.4, 0.9)
    for x in divide(depth, 2, 0.04):
        for span in divide(width, r.randint(2, 4), 0.04):
            if r.chance(load):
                m.box(x, span, (0.15 * layers, 0.15 * layers + r(0.2, 0.8)))


def pile(m: Model, r: Dice) -> None:
    """Cartons, sacks and boards heaped against a wall."""
    for y in divide(r(0.9, 2.6), r.randint(2, 5)):
        z, top = 0.0, r(0.5, 1.9)
        if r.chance(0.2):
            with m.placed((0.25, 0, 0), pitch=-0.2 / top):
                m.box(r(0.03, 0.1), y, (0, top))
            continue
        while z < top:
            depth, width, height = r(0.25, 0.55), (y[1] - y[0]) * r(0.65, 1), r(0.12, 0.45)
            with m.placed((depth / 2 + r(0, 0.08), sum(y) / 2 + r(-0.05, 0.05), z), yaw=r(-0.2, 0.2)):
                if r.chance(0.8):
                    m.box(depth, width, (0, height))
                else:
                    m.ball((0, 0, height / 2), (depth / 2, width / 2, 0.6 * height), 0.25 * r.noise(5, 8, 1))
            z += height


def machine_rack(m: Model, r: Dice) -> None:
    """Servers or instruments between posts, with their cables."""
    depth, width, height = r(0.6, 1.05), r(0.55, 0.8), r(1.2, 2.1)
    legs(m, r, (0, depth), width, height, 0.025)
    m.box((0, depth), width, (height - 0.04, height))
    z = 0.08
    while (end := z + r.pick(0.045, 0.09, 0.18, 0.3)) < height:
        if r.chance(0.7):
            m.box((depth * r(0, 0.4), depth - r(0.02, 0.12)), width - 0.08, (z, end - 0.01))
        z = end
    for _ in range(r.randint(0, 5)):
        y, low = r(-0.4, 0.4) * width, r(0.1, 0.6) * height
        m.tube([(depth, y, low + r(0.3, 0.7)), (depth + r(0.03, 0.12), -y, low), (depth, -y, low + 0.1)], 0.015)


def wall_clutter(m: Model, r: Dice) -> None:
    """Tools, coats, notices, meters and pipes, crowded on a stretch of wall."""
    width, height = r(0.8, 2.6), r(0.7, 1.7)
    m.box((0, r.pick(0.002, 0.002, 0.02)), width, (0, height))
    shares = [r.random() ** 2 for _ in range(4)]
    for style in r.choices(("box", "soft", "tool", "pipe"), shares, k=round(width * height * r(4, 11)) + 2):
        y, z = r(-0.45, 0.45) * width, r(0.1, 0.9) * height
        if style == "box":
            m.box((0, r.scale(0.02, 0.22)), around(y, r(0.08, 0.4)), around(z, r(0.08, 0.4)))
        elif style == "soft":
            out = r(0.04, 0.12)
            m.ball((out, y, z), (out, r(0.08, 0.22), r(0.1, 0.45)), 0.3 * r.noise(5, 8, 1))
        elif style == "tool":
            m.rod((0.04, y, z + r(0.1, 0.3)), (0.05, y + r(-0.1, 0.1), z - r(0.1, 0.3)), r(0.012, 0.035))
        else:
            m.tube([(0.06, r.sign() * width / 2, z), (0.06, y, z), (0.06, y, r.pick(0, height))], r(0.012, 0.04))
