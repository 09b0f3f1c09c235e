"""Kitchen runs and bathrooms."""

import math

import numpy as np

from pointscene_core.data.simulator.groups import seat
from pointscene_core.data.simulator.stage import TRIM, Item, Stage, cuboid, posed


def kitchen(stage: Stage) -> None:
    """One or two runs of units, with a sink, a refrigerator and wall cabinets."""
    dice = stage.dice
    runs = [run for run in (_run(stage) for _ in range(dice.choice((1, 1, 2)))) if run]
    fridge = stage.draw({"refrigerator": 0.9, "mini_fridge": 0.1})
    beside = (stage.beside(run, fridge, hand, dice.uniform(0.02, 0.1)) for run in runs for hand in (1, -1))
    if dice.chance(0.92) and not any(beside):
        stage.by_wall(fridge)
    if runs and dice.chance(0.9):
        _sink_into(stage, runs[0], dice.uniform(-0.5, 0.5) * (runs[0].thing.width - 0.9))
    for run in runs:
        if dice.chance(0.3):
            stage.beside(run, stage.draw({"stove": 0.8, "washing_machine": 0.2}), dice.sign(), 0.01)
        if dice.chance(0.85):
            _hang_cabinets(stage, run)
        for _ in range(dice.count(1 + 2 * stage.mess)):
            stage.on_top(run, stage.draw({"kitchenware": 5, "appliance": 2, "small_item": 3}))
    if dice.chance(0.25) and (island := stage.in_open(stage.draw("island"), 0.6)):
        stool = stage.draw("bar_stool")
        for left in (-0.6, 0.0, 0.6)[: dice.randrange(4)]:
            seat(stage, stool, island.pose.moved(island.thing.depth / 2 + 0.2, left), island)


def _run(stage: Stage) -> Item | None:
    """Base units under a worktop, labelled as one counter from the floor up."""
    dice = stage.dice
    depth, height = dice.uniform(0.58, 0.68), dice.uniform(0.86, 0.96)
    for width in (dice.uniform(2.2, 4.0), dice.uniform(1.6, 2.6), dice.uniform(1.2, 1.8)):
        whole = stage.draw("island")._replace(depth=depth, width=width, height=height)
        if run := stage.by_wall(whole, front=0.6, gap=0.005):
            if dice.chance(0.65):
                units = stage.draw("base_cabinet").piece.shape.mesh
                below = posed(units.vertices, run.pose.moved(-0.01), 0.0, (depth - 0.02, width, height - 0.04))
                run.triangles, run.has_shape = below[units.faces], False
                run.extend(cuboid(run.pose, height - 0.04, (depth, width, 0.04)))
            return run
    return None


def _hang_cabinets(stage: Stage, run: Item) -> None:
    dice, width = stage.dice, run.thing.width
    z = dice.uniform(1.33, 1.55)
    cabinet = stage.draw("wall_cabinet")
    cabinet = cabinet._replace(height=min(dice.uniform(0.6, 1.0), stage.plan.height - z))
    back = run.pose.moved(-run.thing.depth / 2)
    spans = [(0.0, width)]
    if dice.chance(0.6):
        gap = dice.uniform(0.3, width - 0.7)
        spans = [(0.0, gap), (gap + 0.7, width)]
        hood = stage.draw("range_hood")._replace(width=0.66)
        if dice.chance(0.6):
            stage.put(hood, back.moved(hood.depth / 2, gap + 0.35 - width / 2), 1.55)
    for start, end in spans:
        pose = back.moved(cabinet.depth / 2, (start + end - width) / 2)
        if end - start > 0.3 and stage.put(cabinet._replace(width=end - start), pose, z) and dice.chance(0.25):
            above = stage.plan.height - z - cabinet.height
            stage.fabric[TRIM].append(cuboid(pose, z + cabinet.height, (cabinet.depth, end - start, above)))
            stage.block(pose, z + cabinet.height, (cabinet.depth, end - start, above))


def _sink_into(stage: Stage, host: Item, left: float) -> None:
    """Let a basin into an item's top, which is laid again around the hole."""
    dice, (_, depth, width, height) = stage.dice, host.thing
    basin = stage.draw("basin")
    basin = basin._replace(depth=min(basin.depth, depth - 0.06), width=min(basin.width, width - 0.06, 0.85))
    bottom = height - basin.height * (dice.uniform(0.45, 0.6) if dice.chance(0.85) else 0.0)
    stage.add(basin, host.pose.moved(0.0, left), bottom)
    z = host.triangles[..., 2]
    host.triangles = host.triangles[(z.min(1) < bottom) | (np.ptp(z, axis=1) > 0.015)]
    rim = (depth - basin.depth) / 2 + 0.02
    for hand in (-1, 1):
        span = (width - basin.width) / 2 - hand * left + 0.02
        host.extend(
            cuboid(host.pose.moved(hand * (depth - rim) / 2), height - 0.03, (rim, width, 0.03)),
            cuboid(host.pose.moved(0.0, hand * (width - span) / 2), height - 0.03, (depth, span, 0.03)),
        )


def washing(stage: Stage) -> None:
    dice = stage.dice
    kind = dice.weighted({"vanity": 0.5, "pedestal_sink": 0.22, "wall_sink": 0.28})
    thing = stage.draw(kind)
    z = max(0.0, dice.uniform(0.88, 1.02) - thing.height) if kind == "wall_sink" else 0.0
    item = stage.by_wall(thing, z, gap=0.005)
    if item is None:
        return
    if kind == "vanity":
        _sink_into(stage, item, 0.0)
    elif stage.room.area > 7 and dice.chance(0.4):
        stage.beside(item, thing, dice.sign(), dice.uniform(0.1, 0.4))
    if dice.chance(0.3):
        cabinet = stage.draw("wall_cabinet")._replace(depth=dice.uniform(0.12, 0.22), width=dice.uniform(0.4, 0.9))
        stage.put(cabinet, item.pose.moved((cabinet.depth - thing.depth) / 2), dice.uniform(1.2, 1.4))


def bathing(stage: Stage) -> None:
    """A tub or a shower tray, most with a curtain."""
    dice = stage.dice
    tub = stage.draw("bathtub")
    if shower := dice.chance(0.15):
        tub = tub._replace(depth=dice.uniform(0.75, 0.95), width=dice.uniform(0.8, 1.2), height=0.1)
    item = stage.by_wall(tub, gap=0.005) or stage.by_wall(tub._replace(width=min(tub.width, 1.5)), front=0.1, gap=0.005)
    if item is None:
        return
    if shower:
        item.label = "clutter"
    if dice.chance(0.8):
        span, hem = item.thing.width * dice.uniform(0.25, 1.0), dice.uniform(0.1, 0.45)
        cloth = stage.draw("shower_curtain")._replace(width=span, height=dice.uniform(1.85, 2.1) - hem)
        edge = item.pose.moved(tub.depth / 2 + dice.uniform(-0.08, 0.05))
        stage.add(cloth, edge.moved(0.0, dice.sign() * (item.thing.width - span) / 2), hem)
        stage.fabric[TRIM].append(cuboid(edge, hem + cloth.height, (0.025, item.thing.width, 0.025)))


def lavatory(stage: Stage) -> None:
    """A toilet, in a large room often between the panels of a stall."""
    dice = stage.dice
    item = stage.by_wall(stage.draw("toilet"), front=0.35, gap=dice.uniform(0.01, 0.08))
    if item and stage.room.area > 6 and dice.chance(0.3):
        for hand in (-1, 1):
            pose, size = item.pose.moved(0.7 - item.thing.depth / 2, hand * 0.48, math.pi / 2), (0.03, 1.4, 1.7)
            if stage.is_free(pose, 0.2, size):
                stage.fabric[TRIM].append(cuboid(pose, 0.2, size))
                stage.block(pose, 0.2, size)
    elif item and dice.chance(0.5):
        stage.beside(item, stage.draw("trash_bin"), dice.sign(), dice.uniform(0.05, 0.25))
