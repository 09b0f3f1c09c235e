"""Furniture that belongs together: a table and its chairs, a desk and its screens, a sofa and what faces it."""

import math

from pointscene_core.data.simulator.plan import Pose
from pointscene_core.data.simulator.stage import Item, Stage, Thing

_WORK_CHAIRS = {"office_chair": 0.72, "dining_chair": 0.25, "stool": 0.03}
_BEDS = {
    "bedroom": {"double_bed": 0.6, "single_bed": 0.31, "bunk_bed": 0.06, "loft_bed": 0.03},
    "dorm": {"single_bed": 0.5, "loft_bed": 0.4, "bunk_bed": 0.1},
    "hotel": {"double_bed": 0.85, "single_bed": 0.15},
}
_SIDE_PIECES = {"side_table": 5, "nightstand": 1, "floor_lamp": 2, "plant": 1.5, "low_bookshelf": 0.7}


def seat(stage: Stage, chair: Thing, edge: Pose, table: Item) -> None:
    """Draw a chair up to a table's `edge`, which faces away from the table: tucked in, pulled out or swivelled."""
    dice = stage.dice
    swivel = 0.3 if chair.piece.kind == "office_chair" else 0.08
    for _ in range(3):
        if dice.chance(swivel * (0.6 + 0.5 * stage.mess)):
            out, turn = dice.uniform(0.4, 1.3), dice.gauss(0, 1.2)
        else:
            out, turn = dice.triangular(-0.25, 0.85, 0.2), dice.gauss(0, 0.14)
        pose = edge.moved(out * chair.depth, dice.gauss(0, 0.04), math.pi + turn)
        core = (0.85 * chair.depth, 0.85 * chair.width, chair.height)  # chairs do not fill their boxes' corners
        if stage.is_free(pose, 0.0, core, [table.blocker, *stage.clearances]):
            stage.add(chair, pose)
            if dice.chance(0.03) and chair.piece.kind != "bar_stool":
                stage.add(stage.draw("sitting_person"), pose.moved(0.15))
            return


def surround(stage: Stage, table: Item, chair: Thing, ends: bool = True) -> None:
    dice, (piece, depth, width, _) = stage.dice, table.thing
    pitch, present = chair.width + dice.uniform(0.03, 0.3), dice.choice((0.55, 0.85, 1.0))
    if piece.kind == "round_table":
        count, phase = max(2, int((depth + width) * 1.4 / pitch)), dice.uniform(0, math.tau)
        angles = [phase + math.tau * i / count for i in range(count)]
        edges = [table.pose.moved(math.cos(a) * depth / 2, math.sin(a) * width / 2, a) for a in angles]
    else:
        count = max(1, int(width / pitch))
        lefts = [((i + 0.5) / count - 0.5) * width for i in range(count)]
        edges = [table.pose.moved(0, 0, turn).moved(depth / 2, left) for turn in (0, math.pi) for left in lefts]
        if ends and dice.chance(0.55):
            edges += [table.pose.moved(0, 0, hand * math.pi / 2).moved(width / 2) for hand in (-1, 1)]
    for edge in edges:
        if dice.chance(present):
            seat(stage, chair, edge, table)


def dining(stage: Stage) -> None:
    dice = stage.dice
    table = stage.draw({"dining_table": 0.66, "round_table": 0.22, "bar_table": 0.12})
    item = (stage.in_open(table, 0.45) if dice.chance(0.75) else None) or stage.by_wall(table, front=0.5)
    if item:
        chairs = {"bar_stool": 1.0} if table.piece.kind == "bar_table" else {"dining_chair": 9, "office_chair": 1}
        surround(stage, item, stage.draw(chairs))


def conference(stage: Stage) -> None:
    """One large table, or several pushed together."""
    dice, chair = stage.dice, stage.draw({"office_chair": 0.6, "dining_chair": 0.4})
    for attempt in range(7):
        joined = dice.chance(0.4)
        table = stage.draw("dining_table" if joined or attempt > 3 else "conference_table")
        rows, columns = (dice.choice((1, 1, 2)), dice.choice((2, 2, 3))) if joined else (1, 1)
        depth, width = table.depth + 0.015, table.width + dice.uniform(0.0, 0.05)
        for _ in range(24):
            pose = stage.floor_pose(central=True)
            if stage.is_free(
                pose, 0.0, (rows * depth + 1.6 - 0.2 * attempt, columns * width + 0.6, 1.0), stage.clearances
            ):
                spots = [(i - (rows - 1) / 2, j - (columns - 1) / 2) for i in range(rows) for j in range(columns)]
                for item in [stage.add(table, pose.moved(i * depth, j * width)) for i, j in spots]:
                    surround(stage, item, chair)
                return


def workplace(stage: Stage) -> None:
    """A desk, or a row or block of like desks."""
    dice = stage.dice
    desk, chair = stage.draw({"desk": 0.88, "corner_desk": 0.12}), stage.draw(_WORK_CHAIRS)
    first = (stage.by_wall(desk, front=0.6) if dice.chance(0.8) else None) or stage.in_open(desk, 0.25)
    first = first or stage.by_wall(desk := stage.draw("desk"), front=0.45)
    if first is None:
        return
    desks: list[Item | None] = [first]
    if stage.room.purpose in ("office", "classroom") and dice.chance(0.4):
        desks.append(stage.beside(first, desk, dice.sign(), dice.scale(0.01, 0.3)))
        desks += [stage.put(desk, d.pose.moved(-desk.depth - 0.02, 0.0, math.pi)) for d in desks if d]
    for item in filter(None, desks):
        equip(stage, item, chair)


def equip(stage: Stage, desk: Item, chair: Thing) -> None:
    """Give a desk its shelves, screens, chair and bin."""
    dice, (piece, depth, width, height) = stage.dice, desk.thing
    if piece.kind == "desk" and dice.chance(0.4 if stage.room.purpose == "dorm" else 0.07):
        stage.on_top(desk, stage.draw("hutch")._replace(width=width - 0.04), (0.0, 0.5))
    elif dice.chance(0.14):
        above = stage.draw({"wall_shelf": 2, "wall_cabinet": 1})._replace(width=width * dice.uniform(0.6, 1.0))
        back = desk.pose.moved(-depth / 2 - 0.2)
        if not stage.room.contains(back.x, back.y):
            stage.put(above, desk.pose.moved((above.depth - depth) / 2), dice.uniform(1.25, 1.5))
    screen, on_arms = stage.draw("monitor"), dice.uniform(0.08, 0.22) if dice.chance(0.2) else 0.0
    if on_arms:
        span = dice.uniform(0.5, 0.9)
        screen = stage.draw("wall_tv")._replace(
            depth=dice.uniform(0.05, 0.12), width=span, height=dice.uniform(0.33, 0.48)
        )
    screens = dice.weighted({0: 0.3, 1: 0.5, 2: 0.2})
    for i in range(screens):
        across = (
            dice.triangular(0, 1)
            if screens == 1
            else 0.5 + (i - 0.5) * (screen.width + 0.05) / (width - screen.width + 1e-3)
        )
        lifted = screen._replace(height=screen.height * dice.uniform(1.0, 1.15))
        monitor = stage.on_top(desk, lifted, (dice.uniform(0, 0.4), min(max(across, 0), 1)), dice.gauss(0, 0.12))
        if monitor and on_arms:
            stage.lift(monitor, on_arms)
    if screens == 0 and dice.chance(0.3):
        stage.on_top(desk, stage.draw("desk_shelf"), (0.0, dice.random()))
    if dice.chance(0.6):
        stage.on_top(desk, stage.draw("keyboard" if screens else "laptop"), (0.85, dice.triangular(0, 1)))
    if dice.chance(0.5):
        under = stage.draw({"filing_cabinet": 0.4, "trash_bin": 0.35, "floor_device": 0.15, "box": 0.1})
        if under.height < height - 0.05:
            pose = desk.pose.moved((depth - under.depth) / 2 - 0.03, dice.sign() * (width - under.width - 0.14) / 2)
            stage.put(under, pose, ignore=[desk.blocker])
        else:
            stage.beside(desk, under, dice.sign(), 0.03)
    if dice.chance(0.88):
        edge = depth / 2 if piece.kind == "desk" else min(depth / 2, 0.85 - depth / 2)
        seat(stage, chair, desk.pose.moved(edge, dice.gauss(0, 0.1 * width)), desk)
    if dice.chance(0.25):
        stage.beside(desk, stage.draw("trash_bin"), dice.sign(), dice.uniform(0.02, 0.2))


def desk_rows(stage: Stage) -> None:
    dice = stage.dice
    table, chair = stage.draw({"dining_table": 0.7, "desk": 0.3}), stage.draw({"dining_chair": 3, "office_chair": 1})
    table = table._replace(depth=min(table.depth, dice.uniform(0.5, 0.8)))
    origin, aisle, gangway = stage.floor_pose(central=True), dice.choice((0.02, 0.5, 0.8)), dice.uniform(0.85, 1.3)
    for i in range(-2, 2):
        for j in range(-1, 2):
            pose = origin.moved(i * (table.depth + gangway), j * (table.width + aisle), dice.gauss(0, 0.01))
            if dice.chance(0.9) and (item := stage.put(table, pose)):
                count = max(1, int(table.width / 0.7))
                for k in range(count):
                    seat(stage, chair, pose.moved(table.depth / 2, ((k + 0.5) / count - 0.5) * table.width), item)


def sitting(stage: Stage) -> None:
    dice = stage.dice
    sofa = stage.draw({"sofa": 0.82, "corner_sofa": 0.18})
    item = (stage.by_wall(sofa, front=0.5) if dice.chance(0.78) else None) or stage.in_open(sofa, 0.25)
    item = item or stage.by_wall(stage.draw("sofa"))
    if item is None:
        return
    sofa, table = item.thing, stage.draw({"coffee_table": 0.9, "ottoman": 0.1})
    reach = min(sofa.depth, 1.1) - sofa.depth / 2 + dice.uniform(0.2, 0.6) + table.depth / 2
    centre = item.pose.moved(reach, dice.gauss(0, 0.15))
    if dice.chance(0.75):
        nook = [item.blocker] if sofa.piece.kind == "corner_sofa" else []
        stage.put(table, centre.moved(0.25 * len(nook), 0.0, dice.gauss(0, 0.05)), ignore=nook)
    armchair = stage.draw("armchair")
    for hand in (-1, 1):
        if dice.chance(0.45):
            stage.beside(item, stage.draw(_SIDE_PIECES), hand, dice.uniform(0.02, 0.2))
        if dice.chance(0.4):
            other = armchair if dice.chance(0.75) else stage.draw("sofa")
            away = centre.moved(0.2, 0.0, hand * dice.choice((1.57, 1.57, dice.uniform(0.3, 1.5))))
            stage.put(other, away.moved(table.width / 2 + other.depth / 2 + dice.uniform(0.3, 0.8), 0.0, math.pi))


def media(stage: Stage) -> None:
    """A television on or over a low unit."""
    dice = stage.dice
    unit = stage.by_wall(stage.draw({"tv_unit": 6, "sideboard": 1.5, "dresser": 1.5, "console_table": 0.6}), front=0.6)
    if unit is None:
        return
    if dice.chance(0.7):
        screen = stage.draw("tv")
        shrink = min(1.0, unit.thing.width / screen.width)
        screen = screen._replace(width=screen.width * shrink, height=screen.height * shrink)
        stage.on_top(unit, screen, (dice.uniform(0.1, 0.7), dice.triangular(0, 1)), dice.gauss(0, 0.04))
    else:
        screen = stage.draw("wall_tv")
        pose = unit.pose.moved((screen.depth - unit.thing.depth) / 2 + 0.02)
        stage.put(screen, pose, unit.thing.height + dice.uniform(0.1, 0.6))
    for hand in (-1, 1):
        if dice.chance(0.3):
            stage.beside(
                unit, stage.draw({"floor_device": 3, "bookshelf": 1, "plant": 1}), hand, dice.uniform(0.02, 0.3)
            )


def wall_screen(stage: Stage) -> None:
    """A large screen, or two side by side."""
    dice, screen = stage.dice, stage.draw("wall_tv")
    screen = screen._replace(depth=dice.uniform(0.05, 0.14), width=screen.width * dice.choice((1, 1, 1, 1.3, 1.8)))
    item = stage.by_wall(screen, dice.uniform(0.85, 1.4), gap=dice.uniform(0.01, 0.1))
    if item and dice.chance(0.15):
        stage.beside(item, screen, dice.sign(), dice.uniform(0.03, 0.2))


def sleeping(stage: Stage) -> None:
    dice = stage.dice
    for kind in (_BEDS.get(stage.room.purpose, _BEDS["bedroom"]), "single_bed"):
        bed, item = stage.draw(kind), None
        if dice.chance(0.15 if bed.piece.kind == "double_bed" else 0.6):  # its long side to the wall
            for _ in range(6):
                if not item and (pose := stage.wall_pose(bed.width, bed.depth, dice.uniform(0.01, 0.1))):
                    item = stage.put(bed, pose.moved(0.0, 0.0, dice.sign() * math.pi / 2))
        if item := item or stage.by_wall(bed):
            stand = stage.draw({"nightstand": 0.7, "side_table": 0.3})
            for hand in (-1, 1):
                if dice.chance(0.65):
                    stage.beside(item, stand, hand, dice.uniform(0.02, 0.2))
            if dice.chance(0.5 if stage.room.purpose == "hotel" else 0.1):
                any(stage.beside(item, bed, hand, dice.uniform(0.65, 1.0)) for hand in (-1, 1))
            for _ in range(3 * (bed.piece.kind == "loft_bed")):
                stored = stage.draw({"dresser": 2, "box": 3, "bag": 2, "mini_fridge": 1, "desk": 1})
                if stored.height < bed.height - 0.5 and stored.depth < bed.width:
                    pose = item.pose.moved(dice.uniform(-0.5, 0.5) * max(0.0, bed.depth - stored.width - 0.2))
                    stage.put(stored, pose.moved(0.0, 0.0, dice.sign() * math.pi / 2), ignore=[item.blocker])
            return


def row_of(stage: Stage, kinds: dict[str, float], most: int) -> None:
    """Up to `most` like pieces along a wall, or now and then out in the room. Shelves that touch are one object."""
    dice, thing = stage.dice, stage.draw(kinds)
    if thing.piece.kind == "library_wall" and dice.chance(0.5):
        thing = thing._replace(height=min(stage.plan.height - 0.03, dice.uniform(2.2, 3.2)))
    item = stage.in_open(thing, 0.1) if dice.chance(0.1) else stage.by_wall(thing)
    gap = dice.scale(0.02, 0.4) if thing.piece.shape.label == "chair" else dice.scale(0.005, 0.1)
    hand = dice.sign()
    row = [item] if item else []
    for _ in range(dice.randrange(most) if item else 0):
        if more := stage.beside(row[-1], thing, hand, gap) or stage.beside(row[0], thing, -hand, gap):
            row.append(more)
    for other in row[1:] if thing.piece.shape.label == "bookshelf" and gap < 0.06 else ():
        stage.merge(row[0], other)
