"""Things that are thin along x: displays, pictures, doors, windows and curtains."""

import numpy as np

from pointscene_core.data.furniture.dice import Dice
from pointscene_core.data.furniture.kit import SIDES, Model, around, divide
from pointscene_core.data.furniture.parts import frame


def _screen(m: Model, r: Dice, width: float, height: float, bottom: float) -> None:
    bend, across = r(0.03, 0.08) if width > 2 * height else 0, np.linspace(-1, 1, 7)
    with m.placed((0, 0, bottom + height / 2)):
        m.sheet(bend * across**2, across * width / 2, np.array([[-0.5], [0.5]]) * height, (-r(0.012, 0.035), 0, 0))
        m.cushion((-r(0.04, 0.075), -0.01), width * r(0.4, 0.85), height * r(0.5, 0.8), 0.02, soft=False)


def monitor(m: Model, r: Dice) -> None:
    wide = r.chance(0.12)
    width, lift = r(0.75, 0.95) if wide else r(0.4, 0.72), r(0.06, 0.2)
    height = width * (0.42 if wide else r.pick(0.58, 0.58, 0.64, 0.8 if width < 0.46 else 0.6))
    if width < 0.6 and r.chance(0.1):
        width, height, lift = height, width, 0.06
    with m.placed(pitch=-r(0, 0.14)):
        _screen(m, r, width, height, lift)
    middle = lift + height / 2
    if r.chance(0.2):
        elbow = (-0.14, r(-0.18, 0.18), middle * 0.8)
        m.tube([(-0.18, 0, 0), (-0.18, 0, middle * 0.6), elbow, (-0.05, 0, middle)], 0.02)
    else:
        m.box((-0.1, -0.06), r(0.04, 0.12), (0, middle))
        m.lathe([(0.5, 0), (0.5, 0.015)], (-0.04, 0), (r(0.16, 0.23), r(0.2, 0.28)), r.pick(2, 8))


def tv(m: Model, r: Dice) -> None:
    width, lift, foot = r(0.7, 1.65), r(0.04, 0.1), r(0.18, 0.3)
    _screen(m, r, width, width * 0.58, lift)
    if r.chance(0.5):
        for y in (-width * 0.38, width * 0.38):
            m.tube([(foot / 2, y, 0.01), (-0.02, y, lift + 0.01), (-foot / 2, y, 0.01)], 0.01)
    else:
        m.box((-0.05, -0.01), width * 0.12, (0, lift + 0.1))
        m.cushion(foot, width * r(0.35, 0.55), (0, 0.018), 0.06, soft=False)


def wall_tv(m: Model, r: Dice) -> None:
    width = r(0.8, 1.9)
    _screen(m, r, width, width * 0.58, 0)
    m.box((-r(0.07, 0.15), -0.03), 0.35, around(width * 0.29, 0.3))


def picture(m: Model, r: Dice) -> None:
    width, depth = r.pick(r(0.25, 0.5), r(0.4, 0.8), r(0.6, 1.5)), r(0.02, 0.05)
    height = min(1.25, width * r.pick(0.5, 0.7, 0.75, 1, 1.3, 1.45))
    framed = r.chance(0.65)
    m.box((0, depth * (0.6 if framed else 1)), width, height)
    if framed:
        frame(m, (0, depth), width, height, r(0.015, 0.07))


def whiteboard(m: Model, r: Dice) -> None:
    width, height = r(0.9, 3), r(0.7, 1.25)
    m.box((0, 0.018), width, (0, height))
    frame(m, (0, 0.028), width, (0, height), 0.025)
    if r.chance(0.6):
        m.box((0, r(0.05, 0.08)), width * r.pick(0.3, 1), (0, 0.015))


def _leaf_style(r: Dice) -> str:
    return r.pick("flat", "flat", "flat", "flat", "panelled", "panelled", "panelled", "glazed", "half glazed")


def _leaf(m: Model, style: str, y: tuple[float, float], height: float, rows: int) -> None:
    if style == "flat":
        m.box(0.042, y, (0, height))
        return
    frame(m, 0.042, y, (0, height), 0.11)
    for z in divide((0, height), rows)[1:]:
        m.box(0.042, y, around(z[0], 0.1 if style == "panelled" else 0.035))
    if rows > 2:
        m.box(0.042, around(sum(y) / 2, 0.09 if style == "panelled" else 0.03), (0, height))
    m.box(0.02, y, (0, height * {"panelled": 1, "half glazed": 0.5, "glazed": 0.13}[style]))


def _handles(m: Model, style: str, y: float, inwards: int) -> None:
    m.box(0.13, around(y, 0.025), around(1.02, 0.025))
    across, tall = {"lever": (0.12, 0.022), "knob": (0.05, 0.05), "pull": (0.025, 0.4)}[style]
    for side in SIDES:
        m.box(around(side * 0.058, 0.02), around(y + inwards * (across / 2 - 0.015), across), around(1.02, tall))


def door(m: Model, r: Dice) -> None:
    width, height = r(0.68, 1), r(1.97, 2.15)
    _leaf(m, _leaf_style(r), around(0, width), height, r.randint(1, 4))
    _handles(m, r.pick("lever", "lever", "knob", "pull"), width / 2 - 0.07, -1)
    if r.chance(0.15):
        m.box((0, 0.068), around(-width * 0.25, 0.25), (height - 0.09, height - 0.02))  # a closer


def double_door(m: Model, r: Dice) -> None:
    width, height, style, rows = r(1.2, 1.9), r(2, 2.25), _leaf_style(r), r.randint(1, 4)
    handle = r.pick("lever", "knob", "pull")
    for side, y in zip(SIDES, divide(width, 2, 0.006), strict=True):
        _leaf(m, style, y, height, rows)
        _handles(m, handle, side * 0.07, side)


def sliding_door(m: Model, r: Dice) -> None:
    width, height, style, rows = r(1.2, 2.4), r(2, 2.3), _leaf_style(r), r.randint(1, 3)
    for side, y in zip(SIDES, divide(width, 2, -0.05), strict=True):
        with m.placed((side * 0.024, 0, 0)):
            _leaf(m, style, y, height, rows)
    m.box(0.1, width + 0.05, (height, height + 0.04))


def window(m: Model, r: Dice) -> None:
    width, height, depth, bar = r(0.55, 2.6), r(0.7, 1.8), r(0.06, 0.12), r(0.035, 0.07)
    frame(m, depth, width, (0, height), bar)
    transom = r.pick(0, 0, 0.3, 0.5, 0.72)
    if transom:
        m.box(depth * 0.8, width, around(height * transom, bar))
    glazing_bars = r.chance(0.15)
    for y in divide(width - bar, max(1, round(width / r(0.55, 1.2)))):
        frame(m, depth * 0.6, y, (bar / 2, height - bar / 2), bar)
        if glazing_bars:
            m.box(0.025, around(sum(y) / 2, 0.022), (0, height))
            for z in divide((0, height), 3)[1:]:
                m.box(0.025, y, around(z[0], 0.022))


def _drape(m: Model, r: Dice, width: float, height: float, depth: float, pleat: float, tied: bool = False) -> None:
    columns = 4 * min(20, max(3, round(width / pleat))) + 1
    phase = np.arange(columns) * np.pi / 2 + 0.5 * r.noise(columns).cumsum()
    x = depth / 2 * np.sin(phase) * np.array([[1], [r(0.7, 1)], [r(0.35, 0.9)]]) + 0.012 * r.noise(3, columns)
    y = np.linspace(0, width, columns) * np.array([[0.6 if tied else r(0.92, 1)], [0.4 if tied else 1], [1]])
    m.sheet(x, y * r.pick(*SIDES), np.array([[0], [0.42], [1]]) * height, (0.012, 0, 0))


def curtain(m: Model, r: Dice) -> None:
    _drape(m, r, r(0.9, 3.2), r.pick(r(1.3, 2), r(2.1, 2.6), r(2.1, 2.6)), r(0.05, 0.16), r(0.13, 0.3))


def bunched_curtain(m: Model, r: Dice) -> None:
    _drape(m, r, r(0.3, 0.8), r.pick(r(1.4, 2), r(2.1, 2.6)), r(0.1, 0.22), r(0.07, 0.14), tied=r.chance(0.25))


def shower_curtain(m: Model, r: Dice) -> None:
    width = r.pick(r(0.35, 0.8), r(0.8, 1.7))
    _drape(m, r, width, r(1.5, 1.9), r(0.1, 0.2) if width < 0.8 else r(0.05, 0.14), width / r(5, 10))


def blind(m: Model, r: Dice) -> None:
    width, height, style = r(0.7, 2.4), r(0.8, 2), r.pick("roller", "venetian", "roman", "vertical")
    m.box(0.06, width, (height - 0.06, height))
    if style == "vertical":
        turn = r(0.1, 0.7)
        for y in divide(width, round(width / 0.09)):
            with m.placed((0, sum(y) / 2, 0), yaw=turn):
                m.box(0.006, 0.095, (0, height))
    elif style == "roller":
        m.box(0.01, width - 0.03, (0, height))
        m.box(0.025, width - 0.03, (0, 0.03))
    else:
        z = np.linspace(0, height, round(height / (0.03 if style == "venetian" else 0.12)))
        m.sheet(0.025 * (np.arange(len(z)) % 2) - 0.015, np.array([[-0.5], [0.5]]) * width, z, (0.01, 0, 0))
