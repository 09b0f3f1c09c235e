"""Parts that several families share."""

import math

import numpy as np

from pointscene_core.data.furniture.dice import Dice
from pointscene_core.data.furniture.kit import CORNERS, SIDES, Model, Span, around, divide, ends


def legs(m: Model, r: Dice, x: Span, y: Span, height: float, radius: float, splay: float = 0.0) -> None:
    """Four legs just inside a rectangle, square or round, straight or tapered."""
    (x0, x1), (y0, y1) = ends(x), ends(y)
    sides, taper = r.pick(4, 4, 6), r.pick(1, 1, 0.6)
    for sx, sy in CORNERS:
        px, py = (x1 if sx > 0 else x0) - sx * radius, (y1 if sy > 0 else y0) - sy * radius
        m.rod((px, py, height), (px + sx * splay, py + sy * splay, 0), radius, radius * taper, sides)


def frame(m: Model, x: Span, y: Span, z: Span, bar: float) -> None:
    """Four bars inside an upright rectangle that faces +x."""
    (y0, y1), (z0, z1) = ends(y), ends(z)
    m.box(x, (y0, y0 + bar), z)
    m.box(x, (y1 - bar, y1), z)
    m.box(x, (y0 + bar, y1 - bar), (z0, z0 + bar))
    m.box(x, (y0 + bar, y1 - bar), (z1 - bar, z1))


def star_base(m: Model, r: Dice, height: float, reach: float, spokes: int = 5, castors: bool = True) -> None:
    hub, start = r(0.09, 0.17), r(0, 6.3)
    m.rod((0, 0, hub - 0.03), (0, 0, height), r(0.02, 0.035), sides=6)
    for i in range(spokes):
        x, y = (reach * f(start + i * math.tau / spokes) for f in (math.cos, math.sin))
        m.rod((0, 0, hub), (x, y, 0.07 if castors else 0.015), 0.02, 0.015)
        if castors:
            m.box(around(x, 0.05), around(y, 0.05), (0, 0.06))


def disc_base(m: Model, r: Dice, height: float, radius: float, y: float = 0.0) -> None:
    stem, flare = r(0.02, 0.05), r.pick(0.025, 0.025, 0.12)
    profile = [(radius, 0), (radius, 0.02), (stem, flare), (stem, height)]
    m.lathe(profile, (0, y), power=r.pick(2, 2, 10))


def fronts(m: Model, r: Dice, x: float, y: Span, z: Span, columns: int, rows: int) -> None:
    """A grid of doors or drawers on the plane at `x`, with their handles."""
    handle, gap = r.pick("bar", "bar", "knob", "none"), r(0.004, 0.025)
    for column, (y0, y1) in enumerate(divide(y, columns, gap)):
        for z0, z1 in divide(z, rows, gap):
            m.box((x, x + 0.018), (y0, y1), (z0, z1))
            if handle == "none":
                continue
            length = 0.03 if handle == "knob" else 0.16
            if z1 - z0 > y1 - y0:
                edge = y0 + 0.05 if column % 2 else y1 - 0.05
                m.box((x + 0.018, x + 0.045), around(edge, 0.02), around((z0 + z1) / 2, length))
            else:
                m.box((x + 0.018, x + 0.045), around((y0 + y1) / 2, length), around((z0 + z1) / 2, 0.02))


def curved_panel(
    m: Model, width: float, z: tuple[float, float], thickness: float, bend: float, taper: float = 1.0
) -> None:
    """An upright panel behind x = 0 whose sides come forward by `bend`, and whose top is `taper` times as wide."""
    across, up = np.linspace(-1, 1, 5), np.array([[0], [0.5], [0.88], [1]])
    widths = width / 2 * (1 + (taper - 1) * up) * np.array([[0.95], [1], [1], [0.88]])
    m.sheet(bend * across**2, across * widths, z[0] + up * (z[1] - z[0]), (-thickness, 0, 0))


def tap(m: Model, r: Dice, x: float, y: float, z: float, height: float) -> None:
    m.tube([(x, y, z), (x, y, z + height), (x + r(0.1, 0.16), y, z + height - r(0, 0.04))], 0.014)


def filling(m: Model, r: Dice, depth: float, y: tuple[float, float], z: tuple[float, float], full: float) -> None:
    """Runs of books, piles and ornaments along one shelf whose back is at x = 0, covering about the share `full`.

    At 1, books fill it from end to end and nearly to the shelf above.
    """
    at, room = y[0], z[1] - z[0] - 0.02
    while y[1] - at > 0.06:
        end = min(at + r(0.1, 0.42), y[1])
        if full == 1:
            m.box((0.02, depth * r(0.78, 1.04)), (at, end), (z[0], z[0] + room * r(0.68, 1)))
        elif r.chance(full):
            style, front = r.random(), depth * r(0.6, 0.98)
            if style < 0.72:
                for run in divide((at, end), r.pick(1, 1, 2)):
                    spine = front - r(0, 0.04)
                    m.box((max(0.02, spine - r(0.15, 0.3)), spine), run, (z[0], z[0] + min(room, r(0.17, 0.33))))
            elif style < 0.9:
                m.box((0.02, front), (at, end - 0.02), (z[0], z[0] + room * r(0.15, 0.6)))
            else:
                foot = (depth / 2, (at + end) / 2)
                radius = min(end - at, depth) * r(0.2, 0.4)
                m.rod((*foot, z[0]), (*foot, z[0] + room * r(0.4, 0.9)), radius, radius * r(0.4, 1.1), 6)
        at = end


def panel_ends(m: Model, depth: Span, width: float, z: Span, thickness: float) -> None:
    for side in SIDES:
        m.box(depth, (side * width / 2, side * (width / 2 - thickness)), z)
