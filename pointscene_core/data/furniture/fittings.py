"""Toilets, sinks, bathtubs and bins."""

from pointscene_core.data.furniture.dice import Dice
from pointscene_core.data.furniture.kit import SIDES, Model, around
from pointscene_core.data.furniture.parts import legs, tap


def toilet(m: Model, r: Dice) -> None:
    rim, width, length, power = r(0.38, 0.44), r(0.35, 0.4), r(0.44, 0.53), r(2, 3.2)
    tank = r(0.16, 0.22) if r.chance(0.75) else 0.0
    back, foot, lid = tank or 0.08, r(0.55, 0.9), r.pick("shut", "shut", "open", "up")
    profile = [(foot, 0), (foot * 0.92, 0.16), (0.95, rim - 0.1), (1, rim)]
    profile += [(1, rim + 0.025), (0.85, rim + 0.04)] if lid == "shut" else [(0.7, rim), (0.3, rim - 0.2)]
    m.lathe(profile, (back + length / 2 - 0.02, 0), (length / 2, width / 2), power, 16)
    m.cushion((0.03 if tank else 0, back + 0.2), width * r(0.55, 0.9), (0, rim), 0.04, soft=False)
    if tank:
        top, across = rim + r(0.3, 0.44), r(0.35, 0.5)
        m.cushion((0, tank), across, (rim - 0.03, top - 0.03), 0.04, soft=False)
        m.cushion((0, tank + 0.01), across + 0.02, (top - 0.03, top), 0.04, soft=False)
    elif r.chance(0.4):
        m.tube([(0.08, 0, rim), (0.08, 0, rim + 0.3), (0, 0, rim + 0.3)], 0.022, 6)
    if lid == "up":
        with m.placed((back + 0.02, 0, rim + length * 0.45), pitch=1.5):
            m.lathe([(1, -0.012), (1, 0.012)], stretch=(length * 0.46, width / 2), power=power, sides=16)


def _bowl(m: Model, r: Dice, depth: float, width: float, rim: float, deep: float, y: float = 0.0) -> None:
    """A bowl in front of a ledge, whose back is at x = 0."""
    power, base, inner = r.pick(2, 2.6, 4, 10), r(0.5, 0.97), r(0.8, 0.92)
    profile = [(base, rim - deep), (1, rim - 0.04), (1, rim), (inner, rim), (base * 0.75, rim - deep + 0.025)]
    m.lathe(profile, (depth / 2 + 0.025, y), (depth / 2 - 0.025, width / 2), power, 16)
    m.box((0, 0.09), around(y, width * (0.9 if power > 3 else 0.6)), (rim - 0.04, rim))


def pedestal_sink(m: Model, r: Dice) -> None:
    depth, rim, deep = r(0.4, 0.52), r(0.8, 0.88), r(0.14, 0.2)
    _bowl(m, r, depth, r(0.48, 0.68), rim, deep)
    tap(m, r, 0.05, 0, rim, r(0.07, 0.16))
    m.lathe([(r(0.1, 0.14), 0), (0.085, 0.25), (0.11, rim - deep + 0.01)], (depth * 0.42, 0), power=r(2, 4))


def wall_sink(m: Model, r: Dice) -> None:
    depth, deep = r(0.32, 0.52), r(0.12, 0.2)
    _bowl(m, r, depth, depth * r(1.1, 1.7), 0, deep)
    tap(m, r, 0.05, 0, 0, r(0.07, 0.16))
    if r.chance(0.6):
        m.tube([(depth / 2, 0, -deep), (depth / 2, 0, -deep - 0.16), (0, 0, -deep - 0.16)], r.pick(0.02, 0.02, 0.07), 6)


def basin(m: Model, r: Dice) -> None:
    depth, deep = r(0.36, 0.5), r(0.13, 0.2)
    if r.chance(0.25):
        width = r(0.36, 0.42)
        for side in SIDES:
            _bowl(m, r, depth, width, 0, deep, side * width / 2)
    else:
        _bowl(m, r, depth, r(0.42, 0.72), 0, deep)
    tap(m, r, 0.05, 0, 0, deep * r(0.8, 1.1))


def bathtub(m: Model, r: Dice) -> None:
    depth, width, rim = r(0.68, 0.85), r(1.45, 1.85), r(0.38, 0.6)
    hollow = [(0.84, rim), (0.78, rim - 0.15), (0.66, 0.13)]
    if r.chance(0.75):
        m.lathe([(1, 0), (1, rim), *hollow], stretch=(depth / 2, width / 2), power=r(6, 14), sides=24)
        for side in SIDES:
            m.box(around(side * (depth / 2 - 0.02), 0.04), width, (0, rim))
            m.box(depth, around(side * (width / 2 - 0.035), 0.07), (0, rim))
    else:
        rim, foot = max(rim, 0.55), r.pick(0, 0.1)
        outside = [(0.74, foot), (0.92, rim * 0.6), (1, rim), (0.9, rim)]
        m.lathe([*outside, *hollow[1:]], stretch=(depth / 2, width / 2), power=r(2.3, 4), sides=24)
        if foot:
            legs(m, r, depth * 0.55, width * 0.55, foot, 0.03, 0.03)
    if r.chance(0.5):
        with m.placed(yaw=r.pick(*SIDES) * 1.57):
            tap(m, r, 0.05 - width / 2, 0, rim - 0.02, 0.1)


def trash_bin(m: Model, r: Dice) -> None:
    height = r.pick(r(0.25, 0.4), r(0.3, 0.45), r(0.4, 0.7), r(0.6, 1))
    width, power = min(0.6, 0.14 + height * r(0.3, 0.55)), r.pick(2, 2, 5, 9)
    depth = width if power == 2 else width * r(0.55, 1)
    base, style = r(0.72, 1), r.pick("open", "open", "open", "lined", "lid", "dome")
    if height > 0.75 and power > 2:  # on wheels
        m.rod((-depth * 0.42, -width / 2, 0.09), (-depth * 0.42, width / 2, 0.09), 0.09, sides=8)
    profile = [(base, 0), (0.97, height - 0.03), (1, height - 0.03), (1, height)]
    if style == "lid":
        profile += [(0.9, height + 0.02)]
        m.box((0, depth / 2 + 0.03), 0.08, (0.01, 0.03))
    elif style == "dome":
        profile += [(0.8, height + width * 0.2), (0.35, height + width * 0.33)]
    else:
        level = r.pick(0.05, 0.05, 0.5, 0.8)
        profile += [(0.92, height), ((base + (1 - base) * level) * 0.9, height * level)]
    m.lathe(profile, stretch=(depth / 2, width / 2), power=power, sides=16)
    if style == "lined":
        m.ball((0, 0, height * 0.88), (depth * 0.46, width * 0.46, height * 0.16), 0.25 * r.noise(5, 8, 1))


def large_bin(m: Model, r: Dice) -> None:
    style = r.pick("slim", "slim", "drum", "drum", "square", "crate")
    if style == "slim":
        depth, width, height, power = r(0.48, 0.58), r(0.26, 0.32), r(0.6, 0.8), 7.0
    elif style == "drum":
        depth = width = r(0.45, 0.64)
        height, power = r(0.58, 0.85), 2.0
    elif style == "square":
        depth, width, height, power = r(0.38, 0.55), r(0.38, 0.55), r(0.7, 1.05), r(6, 14)
    else:
        depth, width, height, power = r(0.28, 0.4), r(0.38, 0.52), r(0.48, 0.55), 8.0
    if style == "slim" and r.chance(0.5):
        depth, width = width, depth
    profile = [(r(0.78, 0.97), 0), (0.95, height - 0.12), (1, height - r(0.04, 0.11)), (1, height)]
    if lidded := r.chance(0.4):
        rise, slot = r(0.02, 0.14), r(0.25, 0.5)
        profile += [(0.85, height + rise), (slot, height + rise), (slot, height - r.pick(0, 0.2))]
    else:
        profile += [(0.9, height), (0.75, height * r(0.1, 0.8))]
    m.lathe(profile, stretch=(depth / 2, width / 2), power=power, sides=16)
    if not lidded and r.chance(0.4):  # overfull
        m.ball((0, 0, height - 0.08), (depth * 0.42, width * 0.42, r(0.08, 0.18)), 0.3 * r.noise(5, 8, 1))
