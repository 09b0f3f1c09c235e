"""Cabinets, shelves, counters and refrigerators, with the back at x = 0."""

from pointscene_core.data.furniture.dice import Dice
from pointscene_core.data.furniture.kit import SIDES, Model, around, divide
from pointscene_core.data.furniture.parts import filling, fronts, legs, panel_ends


def _cabinet(m: Model, r: Dice, depth: float, width: float, height: float, foot: float, *bays: int) -> None:
    """A carcass on a plinth or legs. Each of `bays` is a column of that many fronts, or open shelves for 0."""
    if foot > 0.11:
        legs(m, r, (0.02, depth - 0.02), width - 0.04, foot, r(0.012, 0.025), r.pick(0, 0, 0.015))
    elif foot:
        m.box((0, depth - r.pick(0, 0.05)), width, (0, foot))
    lip, z = r.pick(0, 0, 0.012, 0.025), (foot, height - 0.02)
    m.slab((0, depth + 0.018 + lip), width + 2 * lip, (z[1], height))
    if len(set(bays)) == 1 and bays[0]:
        m.box((0, depth), width, z)
        fronts(m, r, depth, width, z, len(bays), bays[0])
        return
    for y, rows in zip(divide(width, len(bays)), bays, strict=True):
        if rows:
            m.box((0, depth), y, z)
            fronts(m, r, depth, y, z, 1, rows)
        else:
            with m.placed((0, sum(y) / 2, foot)):
                _shelves(m, r, depth, y[1] - y[0], z[1] - foot, 1, r(0, 0.7), backed=True)


def _count(length: float, each: float) -> int:
    return max(1, round(length / each))


def _hutch(m: Model, r: Dice) -> None:
    """A cupboard under a shallower one, with a niche between them."""
    depth, width, waist, height = r(0.42, 0.55), r(0.8, 1.7), r(0.78, 0.92), r(1.75, 2.1)
    upper, z, columns = depth - r(0.08, 0.18), (waist + r.pick(0.02, r(0.3, 0.5)), height), _count(width, 0.45)
    _cabinet(m, r, depth, width, waist, 0.07, *[1] * columns)
    m.box((0, 0.02), width, (waist, height))
    panel_ends(m, (0, upper), width, (waist, height), 0.02)
    m.slab((0, upper), width, z)
    fronts(m, r, upper, width, z, columns, 1)


def wardrobe(m: Model, r: Dice) -> None:
    if r.chance(0.12):
        _hutch(m, r)
        return
    width = r.pick(r(0.5, 1), r(0.8, 1.6), r(1.4, 2.8))
    bays = [r.pick(1, 1, 1, 2)] * _count(width, r.pick(0.45, 0.5, 0.9))
    if len(bays) > 2 and r.chance(0.25):
        bays[r.randrange(len(bays))] = r.pick(0, 5)
    _cabinet(m, r, r(0.45, 0.64), width, r(1.72, 2.35), r.pick(0.05, 0.08, 0.08, 0.13), *bays)


def dresser(m: Model, r: Dice) -> None:
    width = r(0.55, 1.65)
    height = r(0.7, 0.98 if width > 1.1 else 1.35)
    bays = [_count(height, r(0.2, 0.28))] * _count(width, 0.75)
    _cabinet(m, r, r(0.38, 0.53), width, height, r.pick(0.04, 0.07, 0.12, 0.17), *bays)


def nightstand(m: Model, r: Dice) -> None:
    _cabinet(m, r, r(0.3, 0.46), r(0.35, 0.6), r(0.42, 0.7), r.pick(0.02, 0.05, 0.12, 0.2), r.pick(0, 1, 2, 2, 3))


def sideboard(m: Model, r: Dice) -> None:
    width = r.pick(r(0.7, 1.3), r(1.1, 2), r(1.8, 3.6))
    mixed = width < 2.2 and r.chance(0.45)
    bays = [r.pick(1, 1, 3, 3, 0) if mixed and i else 1 for i in range(_count(width, r(0.42, 0.65)))]
    _cabinet(m, r, r(0.35, 0.58), width, r(0.6, 1.2), r.pick(0.02, 0.06, 0.08, 0.14, 0.22), *bays)


def tv_unit(m: Model, r: Dice) -> None:
    width, side = r(0.9, 2.6), r.pick(1, 1, 2)
    middle = [r.pick(0, 0, side)] * _count(width - 1, 0.6)
    _cabinet(m, r, r(0.33, 0.5), width, r(0.36, 0.62), r.pick(0.02, 0.05, 0.12, 0.15), side, *middle, side)


def filing_cabinet(m: Model, r: Dice) -> None:
    height = r.pick(r(0.5, 0.67), r(0.55, 0.67), r(0.7, 0.75), r(1, 1.05), r(1.28, 1.4))
    width = r(0.75, 1.05) if height > 0.68 and r.chance(0.4) else r(0.37, 0.48)
    _cabinet(m, r, r(0.44, 0.65), width, height, 0.04, 3 if height < 0.68 else _count(height, 0.33))


def locker(m: Model, r: Dice) -> None:
    columns = r.randint(2, 5)
    bays = [r.pick(1, 1, 2, 3, 4)] * columns
    _cabinet(m, r, r(0.38, 0.55), columns * r(0.3, 0.5), r(1.4, 2.1), r.pick(0.05, 0.08, 0.14), *bays)


def base_cabinet(m: Model, r: Dice) -> None:
    bays = [r.pick(1, 1, 1, 3, 4) for _ in range(r.randint(1, 5))]
    _cabinet(m, r, r(0.53, 0.59), len(bays) * r(0.42, 0.62), r(0.84, 0.89), r(0.08, 0.11), *bays)


def wall_cabinet(m: Model, r: Dice) -> None:
    columns = r.randint(1, 6)
    _cabinet(m, r, r(0.27, 0.37), columns * r(0.38, 0.52), r.pick(r(0.38, 0.6), r(0.6, 0.8), r(0.7, 0.95)), 0,
             *[1] * columns)  # fmt: skip


def vanity(m: Model, r: Dice) -> None:
    width = r(0.5, 1.4)
    _cabinet(m, r, r(0.4, 0.54), width, r(0.76, 0.86), r.pick(0.08, 0.1, 0.2), *[r.pick(1, 2)] * _count(width, 0.45))


def _shelves(
    m: Model, r: Dice, depth: float, width: float, height: float, columns: int, full: float, backed: bool
) -> None:
    board, rows = r(0.016, 0.036), _count(height, r(0.3, 0.42))
    panel_ends(m, (0, depth), width, (0, height), board)
    bays = divide(width - 2 * board, columns)
    for y in bays[1:]:
        m.box((0, depth), around(y[0], board), (0, height))
    if backed:
        m.box((0, 0.012), width, (0, height))
    m.box((0, depth), width, (height - board, height))
    closed = r.pick(1, 2) if height > 1.6 and r.chance(0.2) else 0
    for row, (z0, z1) in enumerate(divide((0, height - board), rows)):
        m.box((0, depth), width - board, (z0, z0 + board))
        if row < closed:
            m.box((0, depth), width, (z0, z1))
        elif width > 2:
            filling(m, r, depth, (bays[0][0], bays[-1][1]), (z0 + board, z1), full)
        else:
            for y in bays:
                filling(m, r, depth, y, (z0 + board, z1), full)


def _bookcase(m: Model, r: Dice, depth: float, width: float, height: float) -> None:
    cubes = width < 2 and r.chance(0.25)
    full = r.pick(r(0, 0.3), r(0.4, 0.8), r(0.7, 1), r(0.85, 1))
    columns = _count(width, 0.37 if cubes else r(0.65, 0.95))
    _shelves(m, r, depth, width, height, columns, full, backed=r.chance(0.3 if cubes else 0.75))
    m.top((0, depth), width, height)


def bookshelf(m: Model, r: Dice) -> None:
    _bookcase(m, r, r(0.25, 0.42), r.pick(r(0.4, 0.8), r(0.75, 1), r(0.9, 1.9)), r(1.35, 2.25))


def low_bookshelf(m: Model, r: Dice) -> None:
    _bookcase(m, r, r(0.25, 0.42), r.pick(r(0.5, 1), r(0.8, 2.2)), r(0.65, 1.3))


def library_wall(m: Model, r: Dice) -> None:
    _bookcase(m, r, r(0.28, 0.42), r(2, 4.5), r(1.8, 2.4))


def desk_shelf(m: Model, r: Dice) -> None:
    _bookcase(m, r, r(0.2, 0.32), r(0.45, 1.4), r(0.35, 1.05))


def packed_bookshelf(m: Model, r: Dice) -> None:
    depth, width = r(0.24, 0.36), r.pick(r(0.6, 1), r(0.8, 1), r(1, 2.8))
    height = r.pick(r(0.9, 1.5), r(1.7, 2.2), r(1.8, 2.35))
    _shelves(m, r, depth, width, height, _count(width, 0.9), 1, backed=r.chance(0.7))
    m.top((0, depth), width, height)


def wall_unit(m: Model, r: Dice) -> None:
    depth, width, waist = r(0.26, 0.35), r.pick(r(0.8, 1.8), r(1.8, 4)), r(0.45, 0.9)
    _cabinet(m, r, depth + r(0.04, 0.22), width, waist, 0.06, *[1] * _count(width, 0.6))
    with m.placed((0, 0, waist)):
        _shelves(m, r, depth, width, r(1.9, 2.4) - waist, _count(width, 0.85), r(0.4, 0.95), backed=r.chance(0.6))


def hutch(m: Model, r: Dice) -> None:
    depth, width, niche = r(0.22, 0.34), r(0.9, 1.5), r(0.35, 0.55)
    panel_ends(m, (0, depth), width, (0, niche), 0.022)
    m.box((0, 0.015), width, (r.pick(0, niche - 0.15), niche))
    height = r.pick(r(0.28, 0.4), r(0.3, 0.75))
    with m.placed((0, 0, niche)):
        _shelves(m, r, depth, width, height, r.pick(1, 1, 2, 3), r.pick(r(0.3, 0.9), 1), backed=r.chance(0.7))
    m.top((0, depth), width, niche + height)


def wall_shelf(m: Model, r: Dice) -> None:
    depth, width = r(0.2, 0.34), r(0.6, 2)
    if r.chance(0.5):
        _bookcase(m, r, depth, width, r(0.35, 1.15))
        return
    rows, pitch = r.randint(2, 4), r(0.3, 0.4)
    for side in SIDES:
        m.box((0, 0.02), around(side * width * 0.36, 0.025), (0, pitch * (rows - 0.3)))
    for z in divide((0, rows * pitch), rows):
        m.box((0, depth), width, around(z[0], 0.026))
        filling(m, r, depth, around(0, width), z, r(0.6, 1))


def rack(m: Model, r: Dice) -> None:
    depth, width, height = r(0.3, 0.55), r(0.6, 1.8), r(1, 2.1)
    legs(m, r, (0, depth), width, height, r(0.012, 0.022))
    for z in divide((0.1, height), _count(height, r(0.36, 0.5))):
        m.box((0, depth), width, (z[0] - 0.03, z[0]))
        filling(m, r, depth, around(0, width), z, r(0.3, 1))
    m.slab((0, depth), width, (height - 0.03, height))


def worktop(m: Model, r: Dice) -> None:
    depth, width, thick = r(0.6, 0.66), r(0.9, 3.2), r(0.03, 0.06)
    m.box((0, depth), width, (0, thick))
    m.top((0.03, depth), width, thick)
    if r.chance(0.4):
        m.box((0, 0.02), width, (thick, thick + r(0.04, 0.1)))


def island(m: Model, r: Dice) -> None:
    depth, width, height = r(0.6, 1.15), r(1.2, 3.2), r(0.87, 0.95)
    style = r.pick("island", "island", "waterfall", "reception")
    overhang, under = r(0.2, 0.32) if depth > 0.8 and r.chance(0.7) else 0.02, height - r(0.03, 0.07)
    m.box((overhang + 0.04, depth - 0.09), width - 0.1, (0, 0.1))
    m.box((overhang, depth - 0.05), width - 0.05, (0.1, under))
    fronts(m, r, depth - 0.05, width - 0.05, (0.1, under), _count(width, 0.55), r.pick(1, 1, 3))
    m.box((0, depth), width, (under, height))
    m.top((0.3 * (style == "reception"), depth), width, height)
    if style == "waterfall":
        panel_ends(m, (0, depth), width, (0, under), 0.05)
    elif style == "reception":
        ledge = r(1.05, 1.18)
        m.box((0, 0.08), width, (0, ledge - 0.04))
        m.slab((-0.06, 0.26), width, (ledge - 0.04, ledge))


def _fridge(m: Model, r: Dice, depth: float, width: float, height: float, splits: tuple[float, ...]) -> None:
    """`splits` are where the doors meet, as shares of the height."""
    m.slab((0, depth - 0.06), width, (0, height))
    columns, radius = 2 if width > 0.82 else 1, r.pick(0.008, 0.02, 0.03)
    hand, handles = r.pick(*SIDES), r.chance(0.7)
    for low, high in zip((0.03, *splits), (*splits, 1), strict=True):
        z = (low * height + 0.006, high * height - 0.006)
        for y in divide(width, columns, 0.008):
            m.cushion((depth - 0.06, depth), y, z, radius, soft=False)
            grip = hand * (width / 2 - 0.06) if columns == 1 else sum(y) * 0.1
            if handles:
                m.box((depth, depth + 0.045), around(grip, 0.025), around(sum(z) / 2, (z[1] - z[0]) * 0.55))


def refrigerator(m: Model, r: Dice) -> None:
    splits = r.pick((), (r(0.32, 0.42),), (r(0.32, 0.42),), (r(0.66, 0.75),))
    if r.chance(0.45):
        _fridge(m, r, r(0.68, 0.82), r(0.7, 0.95), r(1.62, 1.85), splits)
    else:
        _fridge(m, r, r(0.57, 0.68), r(0.54, 0.62), r(1.25, 2.03), splits)


def mini_fridge(m: Model, r: Dice) -> None:
    _fridge(m, r, r(0.45, 0.6), r(0.44, 0.58), r.pick(r(0.5, 0.65), r(0.8, 0.88), r(0.8, 1.15)), ())
