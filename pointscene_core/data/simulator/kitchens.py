"""Kitchen runs."""

import math

import numpy as np

from pointscene_core.data.simulator.groups import seat
from pointscene_core.data.simulator.stage import TRIM, Item, Stage, cuboid, posed


def kitchen(stage: Stage) -> None:
    """One or two runs of units, with a sink, a refrigerator and wall cabinets."""
    dice = stage.dice
    runs = [run for run in (_run(stage) for _ in range(dice.choice((1, 1, 2)))) if run]
    if len(runs) == 1 and dice.chance(0.5) and (wing := _wing(stage, runs[0])):
        runs.append(wing)
    fridge = stage.draw({"refrigerator": 0.9, "mini_fridge": 0.1})
    beside = (stage.beside(run, fridge, hand, dice.uniform(0.02, 0.1)) for run in runs for hand in (1, -1))
    if dice.chance(0.94) and (placed := next(filter(None, beside), None) or stage.by_wall(fridge)):
        _build_in(stage, placed)
    if runs and dice.chance(0.9):
        sink_into(stage, runs[0], dice.uniform(-0.5, 0.5) * (runs[0].thing.width - 0.9))
    for run in runs:
        if dice.chance(0.3):
            stage.beside(run, stage.draw({"stove": 0.8, "washing_machine": 0.2}), dice.sign(), 0.01)
        if dice.chance(0.25):  # a cooker within the run
            hob = stage.draw("stove")
            pose = run.pose.moved(0.02, dice.uniform(-0.5, 0.5) * (run.thing.width - hob.width))
            if stage.is_free(pose, 0.0, hob[1:], [run.blocker]):
                stage.merge(run, stage.add(hob._replace(depth=run.thing.depth, height=run.thing.height + 0.04), pose))
        if dice.chance(0.85):
            _hang_cabinets(stage, run)
        for _ in range(dice.count(1 + 2 * stage.mess)):
            stage.on_top(run, stage.draw({"kitchenware": 5, "appliance": 2, "small_item": 3}))
    if dice.chance(0.25) and (island := stage.in_open(stage.draw("island"), 0.6)):
        stool = stage.draw("bar_stool")
        for left in (-0.6, 0.0, 0.6)[: dice.randrange(4)]:
            seat(stage, stool, island.pose.moved(island.thing.depth / 2 + 0.2, left), island)


def work_counter(stage: Stage) -> None:
    """A run without a kitchen's fittings, as in a copy room or a laboratory."""
    if run := _run(stage):
        if stage.dice.chance(0.7):
            _hang_cabinets(stage, run)
        stage.on_top(run, stage.draw("appliance"))


def _build_in(stage: Stage, fridge: Item) -> None:
    """Put a cupboard over some refrigerators, and panels at their sides."""
    dice, (_, depth, width, height) = stage.dice, fridge.thing
    above = min(dice.uniform(0.3, 0.6), stage.plan.height - height - 0.08)
    if height > 1.3 and above > 0.25 and dice.chance(0.45):
        cupboard = stage.draw("wall_cabinet")._replace(
            depth=dice.choice((0.33, depth - 0.1)), width=width, height=above
        )
        stage.put(cupboard, fridge.pose.moved((cupboard.depth - depth) / 2), height + 0.05)
        for hand in (-1, 1) if dice.chance(0.4) else ():
            stage.panel(fridge.pose.moved(-0.04, hand * (width / 2 + 0.012)), 0.0, (depth - 0.08, 0.02, height + above))


def _wing(stage: Stage, run: Item) -> Item | None:
    """The other leg of an L, along the next wall or out into the room."""
    _, depth, width, _ = run.thing
    wing = run.thing._replace(width=stage.dice.uniform(0.9, 2.2))
    for hand in (-1, 1):
        pose = run.pose.moved((depth + wing.width) / 2, hand * (width - depth) / 2, -hand * math.pi / 2)
        if item := stage.put(wing, pose):
            return item
    return None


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


def sink_into(stage: Stage, host: Item, *lefts: float) -> None:
    """Let basins into an item's top at the rising offsets `lefts`. The top is laid again around the holes."""
    dice, (_, depth, width, height) = stage.dice, host.thing
    basin = stage.draw("basin")
    basin = basin._replace(
        depth=min(basin.depth, depth - 0.06), width=min(basin.width, width / len(lefts) - 0.06, 0.85)
    )
    bottom = height - basin.height * (dice.uniform(0.45, 0.6) if dice.chance(0.85) else 0.0)
    z = host.triangles[..., 2]
    host.triangles = host.triangles[(z.min(1) < bottom) | (np.ptp(z, axis=1) > 0.015)]
    rim, edges = (depth - basin.depth) / 2 + 0.02, [-width / 2]
    for left in lefts:
        stage.add(basin, host.pose.moved(0.0, left), bottom)
        edges += [left - basin.width / 2 + 0.02, left + basin.width / 2 - 0.02]
    for hand in (-1, 1):
        host.extend(cuboid(host.pose.moved(hand * (depth - rim) / 2), height - 0.03, (rim, width, 0.03)))
    for start, end in zip(edges[::2], [*edges[1::2], width / 2], strict=True):
        host.extend(cuboid(host.pose.moved(0.0, (start + end) / 2), height - 0.03, (depth, end - start, 0.03)))
