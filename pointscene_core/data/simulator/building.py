"""The fabric of a building: walls around their holes, floor, ceiling, beams and skirting."""

from pointscene_core.data.simulator.doors import add_doors, link_rooms, open_onto
from pointscene_core.data.simulator.openings import add_niche
from pointscene_core.data.simulator.plan import Side
from pointscene_core.data.simulator.stage import SHELL, TRIM, Stage, cuboid, quad
from pointscene_core.data.simulator.windows import add_windows, glaze


def build(stage: Stage) -> None:
    plan, dice = stage.plan, stage.dice
    if plan.is_flat:
        link_rooms(stage)
    elif plan.hall:
        for stage.room in (room for room in plan.rooms if room is not plan.hall):
            open_onto(stage, plan.hall)
            glaze(stage, plan.hall)
    else:
        for stage.room in plan.rooms:
            add_doors(stage)
    for step in (_add_features, add_windows, add_niche, _add_reliefs):
        for stage.room in plan.rooms:
            step(stage)
    skirting = (dice.uniform(0.01, 0.03), dice.uniform(0.06, 0.16)) if dice.chance(0.6) else None
    for side in (side for room in plan.rooms for side in room.sides):
        _raise_wall(stage, side, skirting)
    x0, y0, x1, y1 = plan.extent
    out = 3.0 if plan.is_tile else 0.3
    for z in (0.0, plan.height):
        corners = (x0 - out, y0 - out), (x1 + out, y0 - out), (x1 + out, y1 + out), (x0 - out, y1 + out)
        stage.fabric[SHELL].append(quad(*((x, y, z) for x, y in corners)))


def _raise_wall(stage: Stage, side: Side, skirting: tuple[float, float] | None) -> None:
    height, done = stage.plan.height, 0.0
    panels = []
    for start, end, bottom, top in sorted(side.holes):
        panels += [(done, start, 0.0, height), (start, end, 0.0, bottom), (start, end, top, height)]
        done = end
    for start, end, bottom, top in [*panels, (done, side.length, 0.0, height)]:
        if top > bottom:
            a, b = side.at(start)[:2], side.at(end)[:2]
            stage.fabric[SHELL].append(quad((*a, bottom), (*b, bottom), (*b, top), (*a, top)))
            if skirting and bottom == 0:
                middle = side.at((start + end) / 2).moved(skirting[0] / 2)
                stage.fabric[SHELL].append(cuboid(middle, 0.0, (skirting[0], end - start, min(top, skirting[1]))))


def _add_features(stage: Stage) -> None:
    """Soffits, beams, rails, roof slopes, columns and rugs: structure that is neither a wall nor an object."""
    dice, height, trim = stage.dice, stage.plan.height, stage.fabric[TRIM]
    side = stage.side(1.0)
    if side is None:
        return
    middle = side.at(side.length / 2)
    feature = dice.weighted({"none": 0.66, "soffit": 0.12, "beams": 0.08, "rail": 0.09, "slope": 0.05})
    drop = dice.uniform(0.12, max(0.15, min(0.6, height - 2.1)))
    if feature == "soffit":
        depth = dice.uniform(0.15, 0.9)
        trim.append(cuboid(middle.moved(depth / 2), height - drop, (depth, side.length, drop)))
        stage.block(middle.moved(depth / 2), height - drop, (depth, side.length, drop))
    elif feature == "beams":
        pitch, width = dice.uniform(0.8, 2.5), dice.uniform(0.1, 0.35)
        for pose in (middle.moved(pitch * i) for i in range(1, 8)):
            if stage.room.contains(pose.x, pose.y):
                trim.append(cuboid(pose, height - drop, (width, side.length, drop)))
    elif feature == "rail" and not side.holes:
        depth = dice.uniform(0.02, 0.09)
        trim.append(
            cuboid(middle.moved(depth / 2), dice.uniform(0.7, 2.0), (depth, side.length, dice.uniform(0.05, 0.2)))
        )
    elif feature == "slope" and not side.holes and len(stage.plan.rooms) == 1:
        knee, run, a, b = dice.uniform(1.2, 1.9), dice.uniform(0.6, 1.5), side.at(0), side.at(side.length)
        trim.append(quad((*a[:2], knee), (*b[:2], knee), (*b.moved(run)[:2], height), (*a.moved(run)[:2], height)))
        stage.block(middle.moved(run / 4), knee, (run / 2, side.length, height - knee))
    pose, girth = stage.floor_pose(central=True), dice.uniform(0.15, 0.5)
    if stage.room.area > 22 and dice.chance(0.18) and stage.is_free(pose, 0.0, (1.5, 1.5, height)):
        stage.panel(pose, 0.0, (girth, girth * dice.uniform(1.0, 1.5), height))
    pose, rug = stage.floor_pose(central=True), (dice.uniform(0.6, 2.2), dice.uniform(1, 3), dice.uniform(0.01, 0.035))
    if dice.chance(0.3) and stage.is_free(pose, 0.0, rug, stage.clearances):
        trim.append(cuboid(pose, 0.0, rug))


def _add_reliefs(stage: Stage) -> None:
    """Pipes, shallow pilasters and panelling, whose edges are not those of doors or pictures."""
    dice, height = stage.dice, stage.plan.height
    for _ in range(dice.count(0.6)):
        girth = dice.uniform(0.03, 0.1)
        size = dice.choice(
            (
                (girth, girth, height),
                (dice.uniform(0.02, 0.06), dice.uniform(0.15, 0.7), height),
                (dice.uniform(0.015, 0.04), dice.uniform(1.2, 3.5), dice.uniform(0.7, 1.3)),
            )
        )
        pose = stage.wall_pose(size[0], size[1], 0.0)
        if pose and stage.is_free(pose.moved(0.05), 0.0, (size[0] + 0.1, *size[1:])):
            stage.fabric[TRIM].append(cuboid(pose, 0.0, size))
            stage.block(pose, 1.0, (*size[:2], max(size[2] - 1.0, 0.01)))  # low furniture may stand tight against it
