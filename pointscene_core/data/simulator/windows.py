"""Windows, with their blinds, curtains and heaters."""

from pointscene_core.data.simulator.openings import cut, line_hole
from pointscene_core.data.simulator.plan import Pose, Room
from pointscene_core.data.simulator.stage import TRIM, Hole, Item, Stage, cuboid

_CURTAINED = {
    "bedroom": 0.55,
    "living": 0.5,
    "studio": 0.45,
    "lounge": 0.3,
    "dorm": 0.4,
    "hotel": 0.95,
    "restroom": 0.0,
}
_MOSTLY_WINDOWLESS = ("bathroom", "restroom", "corridor", "storage", "copy_room", "garage", "stairwell")


def add_windows(stage: Stage) -> None:
    dice, room = stage.dice, stage.room
    mean = 0.35 if room.purpose in _MOSTLY_WINDOWLESS else 0.8 + room.area / 35
    sill = dice.triangular(0.45, 1.3, 0.9) if dice.chance(0.88) else dice.uniform(0.05, 0.4)
    top = min(max(sill + 0.6, dice.uniform(1.9, 2.6)), stage.plan.height - 0.12)
    recess, glazed, curtained = dice.uniform(0.03, 0.28), dice.chance(0.4), _CURTAINED.get(room.purpose, 0.15)
    covering = dice.weighted({"none": 1 - curtained, "blind": 0.3, "open": curtained / 2, "drawn": curtained / 2})
    if dice.chance(curtained * (0.6 if room.purpose == "hotel" else 0.15)) and _curtain_wall(stage):
        mean -= 0.8
    for _ in range(dice.count(max(mean, 0.0))):
        width = dice.scale(0.6, 2.8) if dice.chance(0.88) else dice.uniform(2.5, 5.0)
        found = cut(stage, width, sill, top, outer=True)
        if found is None:
            continue
        pose = found[0]
        frame = stage.draw("window")._replace(depth=dice.uniform(0.05, 0.09), width=width, height=top - sill)
        window = stage.add(frame, pose.moved(-recess), sill)
        stage.holes.append(Hole(pose, width, sill, top, window))
        window.grow(line_hole(stage, pose, width, sill, top, recess + 0.04))
        if covering == "blind":
            _lower_blind(stage, window, pose, recess)
        elif glazed:  # a film or an insect screen, which the sensor sees
            drop = (top - sill) * (1.0 if dice.chance(0.6) else dice.uniform(0.3, 1.0))
            window.extend(cuboid(pose.moved(0.01 - recess), top - drop, (0.01, width, drop)))
        if dice.chance(0.6):
            ledge = dice.uniform(0.02, 0.12)
            stage.fabric[TRIM].append(cuboid(pose.moved(ledge / 2), sill - 0.035, (ledge, width + 0.1, 0.035)))
        if covering in ("open", "drawn"):
            _hang_curtains(stage, covering == "drawn", pose, width, sill, top)
        if sill > 0.7 and dice.chance(0.4):
            heater = stage.draw("radiator")._replace(width=width * dice.uniform(0.6, 1.0), height=sill - 0.25)
            if dice.chance(0.25):  # boxed in
                stage.panel(pose.moved(0.16), 0.0, (dice.uniform(0.18, 0.32), heater.width, sill - 0.12))
            else:
                stage.put(heater, pose.moved(heater.depth / 2 + 0.03), 0.12)
        reach = dice.choice((0.3, 0.3, 0.05))
        stage.keep_clear(pose.moved(reach / 2), sill + 0.15, (reach, width, top - sill - 0.15))


def glaze(stage: Stage, hall: Room) -> None:
    """Often, panes between the room and a corridor. They return nothing, so the room is seen through them."""
    dice = stage.dice
    sill, top = dice.choice((0.08, dice.uniform(0.7, 1.1))), min(dice.uniform(2.0, 2.6), stage.plan.height - 0.12)
    width = dice.uniform(0.5, 2.2)
    if dice.chance(0.45) and (found := cut(stage, width, sill, top, outer=False, into=hall.sides)):
        pose, thickness = found[0], stage.plan.thickness
        frame = stage.draw("window")._replace(depth=0.06, width=width, height=top - sill)
        window = stage.add(frame, pose.moved(-thickness / 2), sill)
        stage.holes.append(Hole(pose, width, sill, top, window))
        window.grow(line_hole(stage, pose, width, sill, top, thickness))


def _lower_blind(stage: Stage, window: Item, pose: Pose, recess: float) -> None:
    """A blind, in the reveal or just before it, is part of its window."""
    dice, (_, _, width, height) = stage.dice, window.thing
    drop = height * (1.0 if dice.chance(0.6) else dice.uniform(0.3, 1.0))
    blind = stage.draw("blind")._replace(width=width, height=drop)
    out = blind.depth / 2 if dice.chance(0.3) else -dice.uniform(0.02, recess)
    stage.merge(window, stage.add(blind, pose.moved(out), window.z + height - drop), keeps_shape=True)


def _hang_curtains(stage: Stage, drawn: bool, pose: Pose, width: float, sill: float, top: float) -> None:
    dice = stage.dice
    rail = min(top + dice.uniform(0.05, 0.35), stage.plan.height - 0.02)
    hem = dice.uniform(0.02, 0.15) if dice.chance(0.65) else max(0.02, sill - 0.15)
    if drawn:
        cloth = stage.draw("curtain")._replace(width=width + dice.uniform(0.0, 0.6), height=rail - hem)
        hung = pose.moved(cloth.depth / 2 + dice.uniform(0.04, 0.15))
        if not stage.put(cloth, hung, hem):
            stage.put(cloth._replace(width=width), hung, hem)
        return
    for hand in (-1, 1):
        span = dice.uniform(0.3, max(0.45, width * 0.45))
        cloth = stage.draw("bunched_curtain" if span < 0.6 else "curtain")._replace(width=span, height=rail - hem)
        for beyond in (0.2, 0.0):
            if stage.put(cloth, pose.moved(cloth.depth / 2 + 0.05, hand * (width / 2 + beyond - span / 2)), hem):
                break


def _curtain_wall(stage: Stage) -> bool:
    """A curtain over most of a wall, from the floor to the ceiling. Returns whether one was hung."""
    dice, side = stage.dice, stage.side(2.0)
    if side is None or side.holes:
        return False
    width = min(side.length - 0.05, 5.5) * dice.choice((1.0, dice.uniform(0.65, 1.0)))
    cloth = stage.draw({"curtain": 0.9, "blind": 0.1})._replace(width=width, height=min(stage.plan.height - 0.08, 2.9))
    pose = side.at(side.length / 2).moved(cloth.depth / 2 + dice.uniform(0.03, 0.15))
    first = stage.put(cloth._replace(width=width / 2), pose.moved(0.0, width / 4), 0.04)
    if first and (second := stage.put(cloth._replace(width=width / 2), pose.moved(0.0, -width / 4), 0.04)):
        stage.merge(first, second, keeps_shape=True)
    return first is not None
