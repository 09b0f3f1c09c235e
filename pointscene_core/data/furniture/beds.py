"""Beds, with the head at x = 0."""

import numpy as np

from pointscene_core.data.furniture.dice import Dice
from pointscene_core.data.furniture.kit import SIDES, Model, around, divide
from pointscene_core.data.furniture.parts import frame, legs


def _bedding(m: Model, r: Dice, length: float, width: float, top: float, drop: float) -> None:
    """Pillows, and a duvet that may hang over the sides by up to `drop`."""
    pillows = 1 if width < 1.25 else 2
    for layer in range(r.pick(0, 1, 1, 1, 2, 2)):
        for y0, y1 in divide(width - 0.1, pillows):
            with m.placed((0.28 + 0.14 * layer, (y0 + y1) / 2, top + 0.08 + 0.1 * layer), r(-0.2, 0.2), r(0, 0.7)):
                m.cushion(r(0.36, 0.48), min(r(0.5, 0.75), y1 - y0), r(0.1, 0.17), 0.07)
    if r.chance(0.12):
        return
    rumple, thrown_back = r.pick(0.01, 0.02, 0.05, 0.09), r.chance(0.25)
    x = np.linspace(r(0.8, 1.3) if thrown_back else r(0.1, 0.65), length + 0.03, 9)[:, None] + 0.03 * r.noise(9, 9)
    y = np.linspace(-1, 1, 9) * (width / 2 + 0.02)
    z = top + r(0.03, 0.07) + rumple * (1 + r.noise(9, 9)) * (1 - np.linspace(-1, 1, 9) ** 4)
    m.sheet(x, y, z, (top - 0.02 - z)[..., None] * (0, 0, 1))
    if drop and r.chance(0.65):
        hem = top - r(0.3, 1) * drop + 0.02 * r.noise(9)
        for side in SIDES:
            flare = side * (width / 2 + 0.01 + np.array([[0], [0.04]]) * (1 + r.noise(9)))
            m.sheet(x[:, 0], flare, np.stack([z[:, 0], hem]), (0, side * 0.025, 0))


def _board(m: Model, r: Dice, style: str, x: float, width: float, height: float) -> None:
    if style == "bars":
        frame(m, around(x, 0.04), width, (0.25, height), 0.045)
        for y in divide(width, int(width / 0.17)):
            m.box(around(x, 0.02), around(sum(y) / 2, 0.03), (0.25, height))
    else:
        m.cushion(around(x, r(0.08, 0.16) if style == "padded" else r(0.025, 0.06)), width, (0.05, height), 0.03)


def _bed(m: Model, r: Dice, width: float) -> None:
    length, style = r(1.9, 2.1), r.pick("frame", "frame", "frame", "divan", "divan", "platform")
    if r.chance(0.06):  # a mattress on the floor
        top = r(0.12, 0.28)
        m.cushion((0, length), width, (0, top))
        _bedding(m, r, length, width, top, 0)
        return
    base, rim = (r(0.1, 0.25), r(0.05, 0.18)) if style == "platform" else (r(0.25, 0.45), r(0.005, 0.05))
    top, clearance = base + r(0.15, 0.3), base - r(0.06, 0.18) if style == "frame" else 0.04
    m.box((0, length + rim), width + 2 * rim, (clearance, base))
    legs(m, r, (0, length + rim), width + 2 * rim, clearance, 0.028)
    m.cushion((0.02, length), width, (base - 0.02, top), r(0.03, 0.07))
    m.top((0.7, length - 0.1), width - 0.2, top + 0.05)
    if r.chance(0.8):
        board = r.pick("panel", "panel", "padded", "padded", "bars")
        _board(m, r, board, -0.02, width + 2 * rim + r.pick(0, 0, 0.1), top + r(0.2, 0.75))
        if r.chance(0.3):
            _board(m, r, board, length + rim + 0.02, width + 2 * rim, top + r(0, 0.25))
    _bedding(m, r, length, width, top, 0 if style == "platform" else top - 0.1)


def single_bed(m: Model, r: Dice) -> None:
    _bed(m, r, r.pick(0.8, 0.9, 0.9, 1, 1.07, 1.2))


def double_bed(m: Model, r: Dice) -> None:
    _bed(m, r, r.pick(1.35, 1.4, 1.5, 1.6, 1.6, 1.8, 1.93))


def bunk_bed(m: Model, r: Dice) -> None:
    length, width, upper = r(1.95, 2.08), r(0.9, 1.05), r(1.15, 1.5)
    legs(m, r, (0, length), width, upper + 0.4, r(0.02, 0.035))
    for base in (r(0.25, 0.35), upper):
        m.box((0, length), width, (base - 0.1, base))
        m.cushion((0.04, length - 0.04), width - 0.08, (base, base + 0.16))
        _bedding(m, r, length - 0.1, width - 0.1, base + 0.16, 0)
        for x in (0.02, length - 0.02):
            m.box(around(x, 0.025), width, (base + 0.2, base + 0.38))
    ladder = r.pick(*SIDES) * width / 2
    for y in (ladder, -ladder):
        m.box((0, length - 0.5 * (y == ladder)), around(y, 0.025), (upper + 0.28, upper + 0.38))
    m.box(around(length - 0.48, 0.04), around(ladder, 0.04), (0, upper + 0.38))
    for z in divide((0.3, upper), 4):
        m.box((length - 0.48, length), around(ladder, 0.03), around(z[0], 0.04))


def loft_bed(m: Model, r: Dice) -> None:
    length, width, base = r(2, 2.15), r(0.92, 1.05), r.pick(r(0.55, 0.8), r(0.55, 0.8), r(1.25, 1.55))
    posts = base + r(0.15, 0.4)
    legs(m, r, (0, length), width, posts, r(0.025, 0.04))
    m.box((0, length), width, (base - 0.08, base))
    m.cushion((0.05, length - 0.05), width - 0.06, (base, base + 0.18))
    m.top((0.7, length - 0.1), width - 0.2, base + 0.23)
    _bedding(m, r, length - 0.1, width - 0.06, base + 0.18, 0.45)
    for x in (0.02, length - 0.02):
        for z in divide((0.25, posts), round(posts / 0.35)):
            m.box(around(x, 0.025), width, (z[1] - 0.09, z[1]))
