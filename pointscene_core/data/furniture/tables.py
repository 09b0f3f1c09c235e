"""Tables and desks, centred on the origin."""

from pointscene_core.data.furniture.dice import Dice
from pointscene_core.data.furniture.kit import SIDES, Model, Span, around, ends
from pointscene_core.data.furniture.parts import disc_base, fronts, legs, panel_ends, star_base


def _end_frame(m: Model, style: str, x: Span, y: float, height: float, bar: float) -> None:
    """What holds up one end of a top."""
    back, front = ends(x)
    middle = (back + front) / 2
    if style == "tee":
        m.box(around(middle, 3 * bar), around(y, 2 * bar), (0, height))
        for z in ((0, 0.035), (height - 0.035, height)):
            m.box(x, around(y, 2.5 * bar), z)
    elif style == "loop":
        m.tube([(back, y, height), (back, y, bar), (front, y, bar), (front, y, height)], bar)
    elif style == "panel":
        m.box(x, around(y, 1.5 * bar), (0, height))
    else:
        for foot, other in ((back, front), (front, back)):
            m.rod((foot, y, 0), (other if style == "cross" else (foot + 3 * middle) / 4, y, height), bar)


def _support(m: Model, r: Dice, style: str, depth: float, width: float, height: float) -> None:
    bar, inset = r(0.012, 0.025) if min(depth, height) < 0.55 else r(0.016, 0.04), r.pick(0, 0.02, 0.05, 0.08)
    inset = min(inset, depth * 0.08)
    if style in ("legs", "apron"):
        x, y = depth - 2 * inset, width - 2 * inset * r.pick(1, 1, 2)
        legs(m, r, x, y, height, bar)
        if style == "apron":
            m.box(x - 0.01, y - 0.01, (height - r(0.04, 0.1), height))
        if width > 2.6:
            legs(m, r, x, r.pick(4 * bar, width / 3), height, bar)
    elif style == "splayed":
        legs(m, r, depth * 0.66, width - depth * 0.4, height, bar, depth * 0.12)
    elif style == "pedestal":
        count = 1 if width < 1.7 * depth else 2 if width < 3.2 else 3
        for i in range(count):
            disc_base(m, r, height, min(0.32, depth * 0.36), (i - (count - 1) / 2) * width / (count + 0.1))
    elif style == "star":
        star_base(m, r, height, min(0.42, depth * 0.45), r.pick(3, 4, 4), castors=False)
    elif style == "block":
        m.box(depth * r(0.45, 0.9), width * r(0.55, 0.9), (0, height))
    else:
        y = width / 2 - bar - r.pick(0, 0.04, 0.12) * width
        for side in SIDES:
            _end_frame(m, style, depth - 2 * bar - 2 * inset, side * y, height, bar)
        if r.chance(0.5):
            m.box(0.04, 2 * y, around(height * r.pick(0.5, 0.93), 0.06))


def _table(m: Model, r: Dice, depth: float, width: float, height: float, *styles: str, oval: bool = False) -> None:
    thick = r.pick(r(0.018, 0.03), r(0.025, 0.045), r(0.03, 0.07))
    z = (height - thick, height)
    if oval:
        m.lathe([(0.5, z[0]), (0.5, z[1])], stretch=(depth, width), power=2 if depth == width else r(2, 3), sides=24)
        depth, width = depth * 0.72, width * 0.72
    elif r.chance(0.3):
        radius = r.pick(0.03, 0.08, 0.2) * depth
        m.cushion(depth, width, z, radius, soft=False)
        depth, width = depth - 0.6 * radius, width - 0.6 * radius
    else:
        m.box(depth, width, z)
    m.top(depth, width, height)
    _support(m, r, r.pick(*styles), depth, width, z[0])


def dining_table(m: Model, r: Dice) -> None:
    depth, height = r(0.6, 1.05), r(0.71, 0.78)
    width = depth if r.chance(0.16) else depth * r(1.3, 2.4)
    _table(m, r, depth, width, height, "legs", "legs", "legs", "apron", "apron", "apron", "splayed", "pedestal",
           "tee", "loop", "panel", "cross", "trestle")  # fmt: skip
    if r.chance(0.07):
        m.cushion(depth + 0.03, width + 0.03, (height - r(0.15, 0.3), height + 0.003), 0.03, soft=False)  # a cloth


def round_table(m: Model, r: Dice) -> None:
    depth = r(0.65, 1.45)
    width = depth if r.chance(0.7) or depth > 1.2 else depth * r(1.3, 1.9)
    _table(m, r, depth, width, r(0.71, 0.77), "pedestal", "pedestal", "star", "legs", "apron", "splayed", oval=True)


def conference_table(m: Model, r: Dice) -> None:
    styles = ("legs", "legs", "apron", "pedestal", "tee", "loop", "panel", "block")
    _table(m, r, r(0.9, 1.6), r.pick(r(2, 3.2), r(2.4, 5)), r(0.72, 0.77), *styles, oval=r.chance(0.2))


def _low_table(m: Model, r: Dice, depth: float, width: float, height: float, oval: bool) -> None:
    styles = ("pedestal", "star") if oval else ("apron", "panel", "loop", "cross")
    if r.chance(0.25) and not oval:
        _table(m, r, depth, width, height, "legs", "apron")
        m.box(depth * 0.88, width * 0.9, around(height * r(0.25, 0.5), 0.02))
    else:
        _table(m, r, depth, width, height, "legs", "legs", "splayed", "splayed", "block", *styles, oval=oval)


def coffee_table(m: Model, r: Dice) -> None:
    square = r.chance(0.35)
    depth = r(0.55, 1.05) if square else r(0.45, 0.78)
    _low_table(m, r, depth, depth if square else depth * r(1.4, 2.2), r(0.3, 0.52), r.chance(0.55 if square else 0.15))


def side_table(m: Model, r: Dice) -> None:
    depth = r(0.34, 0.6)
    _low_table(m, r, depth, depth * r.pick(1, 1, r(1, 1.4)), r(0.42, 0.68), r.chance(0.4))


def console_table(m: Model, r: Dice) -> None:
    _low_table(m, r, r(0.3, 0.48), r(0.8, 1.7), r(0.7, 0.88), oval=False)


def bar_table(m: Model, r: Dice) -> None:
    depth, height = r(0.55, 0.85), r(0.9, 1.12)
    if r.chance(0.4):
        _table(m, r, depth, depth, height, "pedestal", "star", oval=r.chance(0.7))
    else:
        _table(m, r, depth, r(1.1, 2.4), height, "legs", "loop", "panel", "tee")


def _desk(m: Model, r: Dice, depth: float, width: float, height: float, style: str) -> None:
    under = height - r(0.02, 0.045)
    m.slab(depth, width, (under, height))
    if style in ("drawers", "twin"):
        hand, foot, unit = r.pick(*SIDES), r.pick(0, 0.03, 0.12, 0.3), r(0.33, 0.45)
        for side in SIDES if style == "twin" and width > 1.35 else (hand,):
            y = around(side * (width - unit - 0.02) / 2, unit)
            m.box(depth - 0.08, y, (foot, under))
            fronts(m, r, depth / 2 - 0.04, y, (foot + 0.03, under), 1, r.randint(2, 4))
        if r.chance(0.6):
            panel_ends(m, depth - 0.04, width - 0.01, (0, under), 0.025)
        else:
            legs(m, r, depth - 0.04, width - 0.02, under, 0.02)
    elif style == "panel":
        panel_ends(m, depth - 0.02, width, (0, under), r(0.02, 0.05))
    else:
        _support(m, r, style, depth, width, under)
    if r.chance(0.75 if style in ("panel", "drawers", "twin") else 0.2):
        m.box(around(-depth / 2 + 0.06, 0.02), width - 0.06, (r(0.05, 0.45), under))
    if r.chance(0.2):
        m.box((-depth * 0.1, depth / 2 - 0.02), width * r(0.45, 0.8), (under - r(0.07, 0.12), under))


def desk(m: Model, r: Dice) -> None:
    style = r.pick("legs", "legs", "apron", "tee", "tee", "loop", "panel", "drawers", "drawers", "twin", "trestle")
    depth, width = r(0.52, 0.85), r.pick(r(0.9, 1.4), r(1.2, 1.7), r(1.4, 2.1))
    height = r(0.9, 1.15) if style == "tee" and r.chance(0.25) else r(0.71, 0.78)
    _desk(m, r, depth, width, height, style)
    if r.chance(0.1):
        m.box((-depth / 2 - 0.025, -depth / 2), width, (height - 0.1, height + r(0.12, 0.42)))  # a privacy screen
    elif r.chance(0.06):  # a riser
        shelf, rise = (-depth / 2, -depth / 2 + r(0.18, 0.25)), height + r(0.1, 0.2)
        panel_ends(m, shelf, width, (height, rise), 0.02)
        m.slab(shelf, width, (rise, rise + 0.02))


def corner_desk(m: Model, r: Dice) -> None:
    depth, width, height, hand = r(0.6, 0.8), r(1.4, 2.1), r(0.72, 0.77), r.pick(*SIDES)
    _desk(m, r, depth, width, height, r.pick("legs", "tee", "panel", "drawers", "loop"))
    wing, end = r(0.45, 0.7), depth / 2 + r(0.5, 1.2)
    y = around(hand * (width - wing) / 2, wing)
    m.slab((depth / 2, end), y, (height - 0.03, height))
    if r.chance(0.5):
        m.box((end - r.pick(0.03, 0.42), end), y, (0, height - 0.03))
    else:
        legs(m, r, (depth / 2, end), y, height - 0.03, 0.022)
