"""Chairs, stools, armchairs and sofas."""

import math

import numpy as np

from pointscene_core.data.furniture.dice import Dice
from pointscene_core.data.furniture.kit import CORNERS, SIDES, Model, around, divide
from pointscene_core.data.furniture.parts import curved_panel, disc_base, legs, star_base


def _open_arms(m: Model, r: Dice, depth: float, width: float, seat: float) -> None:
    style, top = r.pick("loop", "post", "rail"), seat + r(0.17, 0.26)
    for side in SIDES:
        y, front = side * (width / 2 + 0.025), depth * 0.3
        m.box((-depth * (0.2 if style == "post" else 0.55), front), around(y, 0.055), (top - 0.025, top))
        for x in {"loop": (-depth * 0.35, front), "post": (0,), "rail": (front,)}[style]:
            m.rod((x, y - side * 0.03, seat - 0.05), (x, y, top - 0.01), 0.015)


def _clothes(m: Model, r: Dice, width: float, height: float) -> None:
    """A jacket over a backrest that rises to `height` behind x = 0."""
    m.ball((-0.05, r(-0.04, 0.04), height - 0.2), (r(0.07, 0.11), width * 0.55, 0.23), 0.15 * r.noise(5, 8, 1))
    m.cushion((-0.13, -0.05), width * r(0.7, 1.1), (height - r(0.45, 0.7), height - 0.1))


def _backrest(m: Model, r: Dice, style: str, width: float, height: float, post: float) -> None:
    if style == "shell":
        curved_panel(m, width, (-0.03, height), r(0.012, 0.04), r(0.04, 0.16), r(0.7, 1))
    elif style == "padded":
        m.cushion((-r(0.04, 0.08), 0), width, (r.pick(-0.05, -0.05, 0.1), height), 0.025)
    else:
        for side in SIDES:
            m.rod((0, side * (width / 2 - post), -0.03), (0, side * (width / 2 - post), height - 0.01), post)
        rail = r(0.14, 0.3) if style == "panel" else r(0.04, 0.1)
        curved_panel(m, width, (height - rail, height), r(0.015, 0.04), r(0.005, 0.04))
        if style == "ladder":
            for z in divide((0.06, height - rail), r.randint(1, 3), 0.05):
                m.box(0.015, width - post, around(sum(z) / 2, 0.045))
        elif style == "slats":
            count = r.pick(1, 3, 4, 5, 6)
            for y in divide(width - 0.08, count):
                m.box(0.015, around(sum(y) / 2, 0.13 / count), (0, height - rail))
        elif style == "cross":
            for side in SIDES:
                m.rod((0, side * width * 0.45, 0.02), (0, -side * width * 0.45, height - rail), 0.013)


def dining_chair(m: Model, r: Dice) -> None:
    depth, width, seat = r(0.39, 0.5), r(0.39, 0.52), r(0.43, 0.49)
    base = r.pick("wood", "wood", "wood", "tube", "tube", "splayed", "cantilever", "sled", "folding", "pedestal")
    backs = ("ladder", "slats", "slats", "cross", "panel", "padded", "padded") if base == "wood" else ()
    back = r.pick(*backs or ("panel", "panel", "shell", "shell", "padded"))
    thick, post = r(0.05, 0.11) if back == "padded" else r(0.02, 0.055), r(0.015, 0.022) if base == "wood" else 0.011
    m.cushion(depth, width, (seat - thick, seat), r.pick(0.02, 0.05, 0.1, 0.17), soft=False)
    under, x = seat - thick, depth / 2 - 0.02
    if base in ("wood", "tube"):
        legs(m, r, depth - 0.02, width - 0.02, under, post, r(0, 0.02 if base == "wood" else 0.05))
        if base == "wood" and r.chance(0.5):
            for side in SIDES:
                m.box(depth - 0.04, around(side * (width / 2 - 0.025), 0.018), around(0.19, 0.025))
    elif base == "splayed":
        legs(m, r, depth * 0.55, width * 0.55, under, 0.014, r(0.08, 0.13))
    elif base == "pedestal":
        disc_base(m, r, under, 0.23) if r.chance(0.4) else star_base(m, r, under, 0.3, 4, castors=False)
    else:
        for y in (-width / 2 + 0.01, width / 2 - 0.01):
            if base == "folding":
                m.rod((x + 0.04, y, 0), (-x, y, seat + 0.05), post)
                m.rod((-x - 0.08, y, 0), (x * 0.6, y, under), post)
            else:
                path = [(-x, y, under), (x, y, under), (x, y, post), (-x - 0.05, y, post), (-x * 0.8, y, under)]
                m.tube(path if base == "sled" else path[:-1], post)
        m.box(around(-x - 0.05, 0.02), width, (0, 0.02))
    height = r(0.28, 0.44) if r.chance(0.65) else r(0.44, 0.6)
    with m.placed((-depth / 2 + 0.02, 0, seat), pitch=-r(0.05, 0.28)):
        _backrest(m, r, back, width, height, post)
        if r.chance(0.08):
            _clothes(m, r, width, height)
    if r.chance(0.25):
        _open_arms(m, r, depth, width, seat)


def office_chair(m: Model, r: Dice) -> None:
    depth, width, seat, thick = r(0.44, 0.53), r(0.44, 0.55), r(0.44, 0.56), r(0.05, 0.12)
    star_base(m, r, seat - thick, r(0.27, 0.34), r.pick(5, 5, 5, 4))
    m.cushion(depth, width, (seat - thick, seat), r(0.04, 0.14))
    m.box(0.24, 0.18, (seat - thick - 0.05, seat - thick))
    gap, height = r.pick(0, 0.02, 0.06, 0.13), r.pick(r(0.38, 0.52), r(0.5, 0.62), r(0.55, 0.76))
    with m.placed((-depth / 2 + 0.01, 0, seat), pitch=-r(0.03, 0.28)):
        curved_panel(m, width * r(0.85, 1.03), (gap, height), r(0.025, 0.1), r(0.02, 0.09), r(0.7, 1.05))
        m.box((-0.07, -0.02), r(0.05, 0.12), (-thick - 0.03, height * 0.55))
        if height > 0.52 and r.chance(0.35):
            m.box((-0.04, -0.02), 0.05, (height - 0.05, height + 0.1))
            m.cushion((-0.03, 0.05), r(0.24, 0.32), (height + 0.04, height + r(0.15, 0.2)), 0.03)
        elif r.chance(0.14):
            _clothes(m, r, width, height)
    m.box((-depth / 2 - 0.03, 0), 0.07, around(seat - thick - 0.015, 0.03))
    if r.chance(0.75):
        _open_arms(m, r, depth, width, seat)


def _stool(m: Model, r: Dice, seat: float, backed: bool) -> None:
    width, thick, base = r(0.3, 0.42), r(0.025, 0.08), r.pick("legs", "legs", "legs", "disc", "star")
    m.lathe([(width / 2, seat - thick), (width / 2, seat)], power=r.pick(2, 2, 8))
    if base == "legs":
        splay = r(0.02, 0.07)
        legs(m, r, width * 0.72, width * 0.72, seat - thick, r(0.011, 0.02), splay)
        reach = width * 0.36 + splay / 2
        m.tube([(sx * reach, sy * reach, seat * 0.38) for sx, sy in (*CORNERS, CORNERS[0])], 0.009)
    elif base == "disc":
        disc_base(m, r, seat - thick, r(0.18, 0.22))
    else:
        star_base(m, r, seat - thick, 0.26)
    if backed:
        with m.placed((-width / 2 + 0.02, 0, seat), pitch=-r(0.05, 0.2)):
            _backrest(m, r, r.pick("shell", "panel", "padded"), width, r(0.16, 0.36), 0.012)


def stool(m: Model, r: Dice) -> None:
    _stool(m, r, r(0.42, 0.55), backed=False)


def bar_stool(m: Model, r: Dice) -> None:
    _stool(m, r, r(0.62, 0.8), backed=r.chance(0.6))


def _tub_chair(m: Model, r: Dice) -> None:
    radius, seat, back, wall = r(0.3, 0.43), r(0.4, 0.47), r(0.68, 0.92), r(0.04, 0.13)
    foot, arm = r.pick(0.03, 0.1, 0.22, 0.3), min(back, seat + r(0.1, 0.28))
    angles = np.linspace(-2.15, 2.15, 11)
    rim = arm + (back - arm) * np.cos(angles * 0.73) ** 2
    outwards = np.stack([-np.cos(angles), np.sin(angles), np.zeros(11)], 1)
    reach = np.array([[r(0.8, 1)], [1]]) * radius / np.linalg.norm(outwards, r(2, 4), axis=1)
    m.sheet(reach * outwards[:, 0], reach * outwards[:, 1], np.stack([np.full(11, foot), rim]), -wall * outwards)
    m.cushion((-radius * 0.75, radius * 0.9), radius * 1.6, (foot, seat), radius * 0.45)
    if foot > 0.2 and r.chance(0.4):
        disc_base(m, r, foot, 0.28) if r.chance(0.5) else star_base(m, r, foot, 0.36, 4, castors=False)
    else:
        legs(m, r, radius * 1.2, radius * 1.2, foot, 0.018, foot * 0.25)


def _lounge_chair(m: Model, r: Dice) -> None:
    depth, width, seat, thick = r(0.5, 0.62), r(0.52, 0.66), r(0.37, 0.45), r(0.05, 0.14)
    with m.placed((0, 0, seat), pitch=-r(0.03, 0.18)):
        m.cushion(depth, width, (-thick, 0))
    with m.placed((-depth / 2, 0, seat - 0.08), pitch=-r(0.2, 0.48)):
        m.cushion((-thick / 2, thick / 2), width, (0, r(0.42, 0.75)))
    arm = seat + r.pick(-0.08, 0.14, 0.17, 0.2)
    bentwood, x = r.chance(0.35), depth / 2
    for y in (-width / 2 - 0.02, width / 2 + 0.02):
        rest = [(-x - 0.08, y, arm - 0.03), (x - 0.03, y, arm), (x, y, 0.02)]
        m.tube([*rest, (-x - 0.15, y, 0.02)] if bentwood else [(-x - 0.13, y, 0), *rest], 0.02)


def _upholstered(m: Model, r: Dice, width: float, seats: int, corner: str = "") -> None:
    """A sofa or armchair whose back is at x = 0. `corner` adds a "chaise" or a backed "wing" at one end."""
    single = seats == 1
    depth, seat = r(0.68, 0.92) if single else r(0.74, 1.05), r(0.38, 0.48)
    height = r(0.85, 1.1) if r.chance(0.3 if single else 0.12) else r(0.66, 0.9)
    foot, wall, radius = r.pick(0.02, 0.04, 0.08, 0.14, 0.2), r(0.1, 0.24), r.pick(0.02, 0.04, 0.06, 0.09)
    if r.chance(0.12):  # low-slung
        seat, height, foot = r(0.26, 0.37), r(0.55, 0.72), min(foot, 0.08)
    arm = 0.0 if r.chance(0.14) else r(0.06, 0.18 if single else 0.28)
    arm_top = min(height, seat + r(0.1, 0.3))
    hand, inner = r.pick(*SIDES), width / 2 - arm
    reach = r(1.4, 1.75) if corner == "chaise" else r(1.6, 2.7)
    loose = r.chance(0.6)
    m.box((0.03, depth - 0.03), width - 0.04, (foot, seat - 0.1))
    legs(m, r, (0.04, depth - 0.04), width - 0.08, foot, 0.022)
    with m.placed((0.1, 0, foot), pitch=-r.pick(0, 0, 0.08, 0.16)):
        m.cushion((-0.1, wall - 0.1), width, (0, height - foot - (r(0, 0.16) if loose else 0)), radius)
    for y in divide(2 * inner, seats, 0.01):
        m.cushion((wall * 0.6, depth), y, (seat - 0.15, seat + r(-0.01, 0.01)), radius)
        if loose:
            with m.placed((wall * 0.85, 0, seat - 0.02), pitch=-r(0.12, 0.3)):
                m.cushion((0, 0.17), y, (0, height - seat + r(0, 0.03)), 0.07)
    if not single and r.chance(0.12):  # a throw
        m.ball((depth * 0.6, r(-0.6, 0.6) * inner, seat + 0.03), (0.3, r(0.25, 0.4), 0.09), 0.3 * r.noise(5, 8, 1))
    m.top((wall + 0.2, depth - 0.04), 2 * inner - 0.1, seat)
    rolled, winged = r.chance(0.2), single and height > 0.95 and r.chance(0.6)
    for side in SIDES if arm else ():
        m.cushion((0.02, depth - 0.02), (side * inner, side * width / 2), (foot, arm_top), radius)
        middle = side * (inner + arm / 2)
        if rolled:
            m.rod((0.08, middle, arm_top - 0.05), (depth - 0.02, middle, arm_top - 0.05), arm * 0.5 + 0.02, sides=8)
        if winged:
            m.cushion((0.02, 0.33), around(middle, 0.08), (arm_top - 0.05, height - 0.03))
    if corner:
        y = (hand * (width / 2 - (r(0.75, 1) if corner == "chaise" else depth)), hand * width / 2)
        m.cushion((depth - 0.1, reach), y, (foot, seat), radius)
        m.top((depth, reach - 0.25), (y[0], y[1] - hand * 0.35), seat)
        legs(m, r, (depth, reach - 0.04), (min(y) + 0.04, max(y) - 0.04), foot, 0.022)
        if corner == "wing":
            for x in divide((0, reach - r.pick(0, 0, 0.6)), 2):
                m.cushion(x, (y[1], y[1] - hand * (wall + 0.1 * loose)), (foot, height), radius)
            if arm and r.chance(0.6):
                m.cushion((reach - arm, reach), y, (foot, arm_top), radius)
    for _ in range(r.pick(0, 0, 1) if single else r.pick(0, 0, 1, 2, 3)):
        size = r(0.34, 0.48)
        with m.placed((wall + 0.2, r(-1, 1) * max(inner - 0.25, 0), seat), r(-0.5, 0.5), -r(0.2, 0.7)):
            m.cushion(0.13, size, (0, size * 0.9), 0.06)


def armchair(m: Model, r: Dice) -> None:
    style = r.random()
    if style < 0.28:
        _tub_chair(m, r)
    elif style < 0.5:
        _lounge_chair(m, r)
    else:
        _upholstered(m, r, r(0.64, 1.02), 1)


def sofa(m: Model, r: Dice) -> None:
    width = r.pick(r(1.25, 1.8), r(1.7, 2.3), r(1.9, 2.9))
    _upholstered(m, r, width, max(2, math.floor(width / r(0.6, 0.95))))


def corner_sofa(m: Model, r: Dice) -> None:
    _upholstered(m, r, r(2.1, 3.3), 3, r.pick("chaise", "wing"))
