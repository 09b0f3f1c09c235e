"""Arrangements in which real scans' objects are missed, or things of no class are taken for furniture."""

import math

from pointscene_core.data.simulator.stage import Item, Stage

_BIN_HOSTS = ("desk", "table", "cabinet", "counter", "sofa", "bed", "toilet", "refrigerator", "bookshelf", "trash_bin")


def parked(stage: Stage) -> None:
    """A car, and beside it another if there is room."""
    dice = stage.dice
    tries = (stage.in_open(stage.draw("car"), 0.1) or stage.by_wall(stage.draw("car"), front=0.0) for _ in range(4))
    car = next(filter(None, tries), None)
    if car and dice.chance(0.6):
        for hand in (-1, 1):
            stage.put(stage.draw("car"), car.pose.moved(hand * dice.uniform(2.3, 2.9)))


def flight(stage: Stage) -> None:
    """Stairs that rise towards a wall or along one."""
    dice, stairs = stage.dice, stage.draw("stairs")
    for _ in range(8 * dice.chance(0.5)):
        pose = stage.wall_pose(stairs.width, stairs.depth, 0.01)
        if pose and stage.put(stairs, pose.moved(0.0, 0.0, dice.sign() * math.pi / 2)):
            return
    stage.by_wall(stairs, front=0.0, gap=0.0)


def gallery(stage: Stage) -> None:
    """Small pictures in a row or a block."""
    dice = stage.dice
    picture = stage.draw("picture")._replace(depth=dice(0.015, 0.045), width=dice(0.25, 0.6), height=dice(0.25, 0.6))
    if first := stage.by_wall(picture, dice.uniform(1.0, 1.5), front=0.15, gap=0.004):
        gap, hand = dice.uniform(0.06, 0.25), dice.sign()
        for row in range(dice.choice((1, 1, 2))):
            for column in range(not row, dice.randint(2, 4)):
                pose = first.pose.moved(0.0, hand * column * (first.thing.width + gap))
                stage.put(first.thing, pose, first.z + row * (first.thing.height + gap))


def crowd(stage: Stage, host: Item) -> None:
    """Now and then, put a pedestal under a desk, and a bin tight against furniture or another bin."""
    dice, (_, depth, width, height) = stage.dice, host.thing
    if host.label == "desk" and width > 1.05 and dice.chance(0.3):
        pedestal = stage.draw({"filing_cabinet": 3, "nightstand": 1})._replace(
            depth=min(dice.uniform(0.45, 0.6), depth - 0.08), width=dice(0.36, 0.46), height=height - dice(0.07, 0.2)
        )
        out, left = (depth - pedestal.depth) / 2 + dice.uniform(-0.08, 0.1), (width - pedestal.width - 0.14) / 2
        hand = dice.sign()
        any(stage.put(pedestal, host.pose.moved(out, side * left), ignore=[host.blocker]) for side in (hand, -hand))
    if host.label in _BIN_HOSTS and host.z == 0 and dice.chance(0.2 if host.label == "trash_bin" else 0.06):
        thing, gap = stage.draw({"trash_bin": 3, "large_bin": 1}), dice.uniform(-0.01, 0.02)
        if not stage.beside(host, thing, dice.sign(), gap):
            stage.put(thing, host.pose.moved((depth + thing.depth) / 2 + gap, dice.uniform(-0.4, 0.4) * width))
