"""Groups found in libraries, open offices, lecture rooms and copy rooms."""

import math

from pointscene_core.data.simulator.groups import equip, surround
from pointscene_core.data.simulator.stage import Item, Stage


def stacks(stage: Stage) -> None:
    """Parallel runs of shelves, most of them back to back. Each run is one object."""
    dice, origin = stage.dice, stage.floor_pose(central=True)
    unit = stage.draw({"packed_bookshelf": 6, "bookshelf": 2, "rack": 1})
    aisle, backed = dice.uniform(0.8, 1.4), dice.chance(0.75)
    bays = max(1, round(dice.uniform(2.0, 6.0) / unit.width))
    for row in range(-2, dice.randint(1, 3)):
        run: list[Item] = []
        for bay in range(bays):
            spine = origin.moved(row * (aisle + (1 + backed) * unit.depth), (bay - (bays - 1) / 2) * unit.width)
            if stage.is_free(spine, 0.0, (2 * unit.depth + 1.2, unit.width, unit.height)):
                run += [stage.add(unit, spine.moved(0, 0, t).moved(unit.depth / 2)) for t in (0, math.pi)[: 1 + backed]]
            elif run:
                break
        for other in run[1:]:
            stage.merge(run[0], other)


def cubicles(stage: Stage) -> None:
    """A row of desks between partitions, along a wall or facing a second row."""
    dice = stage.dice
    desk, chair = stage.draw({"desk": 0.7, "corner_desk": 0.3}), stage.draw("office_chair")
    height, reach, pitch = dice.uniform(1.1, 1.75), desk.depth + dice.uniform(0.0, 0.8), desk.width + 0.09
    origin = stage.wall_pose(0.0, desk.width, 0.05) if dice.chance(0.5) else None
    origin = origin or stage.floor_pose(central=True)
    placed = []
    for turn in (0.0, math.pi):
        for column in range(-1, 2):
            back = origin.moved(0.0, column * pitch, turn)
            pose = back.moved(desk.depth / 2 + 0.04)
            if stage.is_free(pose.moved(0.3), 0.0, (desk.depth + 0.6, desk.width, height)):
                placed.append(stage.add(desk, pose))
                stage.panel(back, 0.0, (0.05, pitch, height))
                for hand in (-1, 1):
                    stage.panel(back.moved(reach / 2 + 0.03, hand * pitch / 2), 0.0, (reach, 0.05, height))
                if height > 1.55 and dice.chance(0.5):
                    locker = stage.draw("wall_cabinet")._replace(width=min(desk.width, 1.2), height=0.38)
                    stage.put(locker, back.moved(locker.depth / 2 + 0.04), height - 0.38)
    for item in placed:
        equip(stage, item, chair)


def seat_rows(stage: Stage) -> None:
    dice, origin = stage.dice, stage.floor_pose(central=True)
    chair = stage.draw({"dining_chair": 6, "armchair": 1, "office_chair": 1})
    across, along, untidy = chair.width + dice.scale(0.02, 0.35), chair.depth + dice.uniform(0.35, 0.7), dice(0, 0.15)
    for row in range(-1, dice.randint(1, 3)):
        for column in range(-2, dice.randint(2, 4)):
            stage.put(chair, origin.moved(row * along, column * across, dice.gauss(0, untidy)))


def chair_stack(stage: Stage) -> None:
    """A stack is one chair."""
    dice, chair = stage.dice, stage.draw("dining_chair")
    if lowest := stage.by_wall(chair):
        pose, rise = lowest.pose, dice.uniform(0.06, 0.11)
        for level in range(1, dice.randint(2, 6)):
            stage.merge(lowest, stage.add(chair, pose.moved(0.025 * level), rise * level))


def table_run(stage: Stage) -> None:
    """Unlike tables end to end."""
    dice, table = stage.dice, stage.draw("dining_table")
    first = stage.in_open(table, 0.5) or stage.by_wall(table)
    if first is None:
        return
    other = stage.draw("dining_table")._replace(
        depth=table.depth * dice(0.85, 1.1), height=table.height + dice(-0.04, 0.04)
    )
    gap, chair = dice.scale(0.01, 0.15), stage.draw({"dining_chair": 1, "office_chair": 1})
    for item in (first, stage.beside(first, other, 1, gap) or stage.beside(first, other, -1, gap)):
        if item and dice.chance(0.5):
            surround(stage, item, chair, ends=False)
