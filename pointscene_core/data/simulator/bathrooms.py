"""Baths, basins and toilets."""

from pointscene_core.data.simulator.kitchens import sink_into
from pointscene_core.data.simulator.stage import TRIM, Item, Stage, cuboid


def washing(stage: Stage) -> None:
    dice = stage.dice
    for widest in (1.6, 0.7, 0.5):
        kind = dice.weighted({"vanity": 0.55, "pedestal_sink": 0.2, "wall_sink": 0.25})
        thing = stage.draw(kind)
        thing = thing._replace(width=min(thing.width, widest))
        z = max(0.0, dice.uniform(0.88, 1.02) - thing.height) if kind == "wall_sink" else 0.0
        if item := stage.by_wall(thing, z, front=widest / 5, gap=0.005):
            break
    else:
        return
    if kind == "vanity":
        sink_into(stage, item, 0.0)
    elif stage.room.area > 7 and dice.chance(0.4):
        stage.beside(item, thing, dice.sign(), dice.uniform(0.1, 0.4))
    if dice.chance(0.3):
        cabinet = stage.draw("wall_cabinet")._replace(depth=dice.uniform(0.12, 0.22), width=dice.uniform(0.4, 0.9))
        stage.put(cabinet, item.pose.moved((cabinet.depth - thing.depth) / 2), dice.uniform(1.2, 1.4))
    elif dice.chance(0.8):
        _hang_mirror(stage, item)


def bathing(stage: Stage) -> None:
    """A tub or a shower tray, most with a curtain."""
    dice = stage.dice
    tub = stage.draw("bathtub")
    if shower := dice.chance(0.15):
        tub = tub._replace(depth=dice.uniform(0.75, 0.95), width=dice.uniform(0.8, 1.2), height=0.1)
    ends = [side for side in stage.room.sides if 1.35 < side.length < 2.0 and not shower]
    alcoves = (stage.put(tub._replace(width=s.length - 0.02), s.at(s.length / 2).moved(tub.depth / 2)) for s in ends)
    item = next(filter(None, alcoves), None) or stage.by_wall(tub, gap=0.005)
    item = item or stage.by_wall(tub._replace(width=min(tub.width, 1.5)), front=0.1, gap=0.005)
    if item is None:
        return
    stage.keep_clear(item.pose, 0.7, (tub.depth, item.thing.width, 1.4))
    if shower:
        item.label = "clutter"
    if dice.chance(0.8):
        span, hem = item.thing.width * dice.uniform(0.25, 1.0), dice.uniform(0.1, 0.45)
        cloth = stage.draw("shower_curtain")._replace(width=span, height=dice.uniform(1.85, 2.1) - hem)
        edge = item.pose.moved(tub.depth / 2 + dice.uniform(-0.08, 0.05))
        stage.add(cloth, edge.moved(0.0, dice.sign() * (item.thing.width - span) / 2), hem)
        stage.fabric[TRIM].append(cuboid(edge, hem + cloth.height, (0.025, item.thing.width, 0.025)))


def washstand(stage: Stage) -> None:
    """A long counter with several basins, on cupboards or hung from the wall."""
    dice = stage.dice
    count, pitch, height = dice.randint(2, 3), dice.uniform(0.7, 0.95), dice.uniform(0.8, 0.9)
    top = stage.draw("vanity")._replace(depth=dice.uniform(0.52, 0.62), width=count * pitch, height=height)
    item = stage.by_wall(top, front=0.5, gap=0.005)
    if item is None:
        washing(stage)
        return
    if dice.chance(0.5):
        item.label, item.has_shape = "counter", False
        item.triangles = cuboid(item.pose.moved(top.depth / 2 - 0.015), height - 0.18, (0.03, top.width, 0.18))
    sink_into(stage, item, *((i - (count - 1) / 2) * pitch for i in range(count)))
    _hang_mirror(stage, item)


def _hang_mirror(stage: Stage, under: Item) -> None:
    dice = stage.dice
    mirror = stage.draw("mirror")._replace(width=under.thing.width * dice(0.75, 1.0), height=dice(0.6, 1.05))
    stage.put(mirror, under.pose.moved((mirror.depth - under.thing.depth) / 2), dice.uniform(1.05, 1.2))


def lavatory(stage: Stage) -> None:
    dice = stage.dice
    item = stage.by_wall(stage.draw("toilet"), front=0.35, gap=dice.uniform(0.01, 0.08))
    if item and dice.chance(0.55):
        gap, basket = dice.uniform(0.05, 0.25), stage.draw("trash_bin")
        any(stage.beside(item, basket, hand, gap) for hand in (-1, 1))


def stalls(stage: Stage) -> None:
    """Toilets between panels, behind doors that stop short of the floor."""
    dice, toilet = stage.dice, stage.draw("toilet")
    depth, pitch, lift, height = dice(1.35, 1.6), dice(0.85, 1.05), dice(0.12, 0.32), dice(1.45, 1.75)
    poses = (stage.wall_pose(0.0, pitch + 0.06, 0.01) for _ in range(12))
    size = (depth + 0.5, pitch - 0.06, 1.9)
    origin = next((pose for pose in poses if pose and stage.is_free(pose.moved(size[0] / 2), 0.0, size)), None)
    if origin is None:
        lavatory(stage)
        return
    for column in (0, 1, -1):
        back = origin.moved(0.0, column * pitch)
        if not stage.is_free(back.moved(size[0] / 2), 0.0, size):
            continue
        stage.add(toilet, back.moved(toilet.depth / 2))
        for hand in (-1, 1):
            stage.panel(back.moved(depth / 2, hand * pitch / 2), lift, (depth, 0.03, height))
            stage.panel(back.moved(depth + 0.02, hand * (pitch / 2 - 0.06)), 0.0, (0.03, 0.12, lift + height))
        leaf = stage.draw("door")._replace(depth=0.08, width=pitch - 0.26, height=height)
        hinge = back.moved(depth + 0.02, -leaf.width / 2, dice.choice((0.0, dice(0.2, 1.5), dice(1.2, 1.5))))
        stage.add(leaf, hinge.moved(0.0, leaf.width / 2), lift)
