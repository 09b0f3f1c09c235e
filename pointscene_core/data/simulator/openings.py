"""Doors and windows: their holes, frames, leaves and curtains."""

import math

from pointscene_core.data.simulator.plan import Pose, Side
from pointscene_core.data.simulator.stage import SHELL, TRIM, Stage, cuboid, quad

_CURTAINED = {"bedroom": 0.6, "living": 0.5, "studio": 0.45, "lounge": 0.3}


def add_doors(stage: Stage) -> None:
    dice, room = stage.dice, stage.room
    for _ in range(1 + dice.count(2.0 if room.purpose == "corridor" else 0.5 if len(stage.plan.rooms) == 1 else 0.2)):
        kind = dice.weighted({"door": 0.78, "double_door": 0.1, "sliding_door": 0.12})
        width = dice.uniform(0.68, 1.0) if kind == "door" else dice.uniform(1.2, 1.9)
        height = min(dice.triangular(1.85, 2.25, 2.03), stage.plan.height - 0.1)
        if found := _cut(stage, width, 0.0, height, outer=False):
            _hang_door(stage, kind, *found, width, height)


def add_windows(stage: Stage) -> None:
    dice, room = stage.dice, stage.room
    mean = 0.35 if room.purpose in ("bathroom", "corridor", "storage") else 0.7 + room.area / 35
    sill = dice.triangular(0.45, 1.3, 0.9) if dice.chance(0.88) else dice.uniform(0.05, 0.4)
    top = min(max(sill + 0.6, dice.uniform(1.9, 2.6)), stage.plan.height - 0.12)
    recess, glazed, curtained = dice.uniform(0.04, 0.28), dice.chance(0.4), _CURTAINED.get(room.purpose, 0.15)
    covering = dice.weighted({"none": 1 - curtained, "blind": 0.2, "open": curtained / 2, "drawn": curtained / 2})
    for _ in range(dice.count(mean)):
        width = dice.scale(0.6, 2.8)
        found = _cut(stage, width, sill, top, outer=True)
        if found is None:
            continue
        pose = found[0]
        _line_hole(stage, pose, width, sill, top, recess + 0.04)
        frame = stage.draw("window")._replace(depth=dice.uniform(0.05, 0.09), width=width, height=top - sill)
        window = stage.add(frame, pose.moved(-recess), sill)
        if glazed or covering == "blind":  # a shade or film that the sensor sees; a blind in the reveal is the window's
            drop = (top - sill) * (1.0 if dice.chance(0.6) else dice.uniform(0.3, 1.0))
            window.extend(cuboid(pose.moved(0.01 - recess), top - drop, (0.01, width, drop)))
        if dice.chance(0.6):
            ledge = dice.uniform(0.02, 0.12)
            stage.fabric[TRIM].append(cuboid(pose.moved(ledge / 2), sill - 0.035, (ledge, width + 0.1, 0.035)))
        _cover_window(stage, covering, pose, width, sill, top)
        if sill > 0.7 and dice.chance(0.35):
            heater = stage.draw("radiator")._replace(width=width * dice.uniform(0.6, 1.0), height=sill - 0.25)
            stage.put(heater, pose.moved(heater.depth / 2 + 0.03), 0.12)
        stage.keep_clear(pose.moved(0.15), sill + 0.15, (0.3, width, top - sill - 0.15))


def _cover_window(stage: Stage, covering: str, pose: Pose, width: float, sill: float, top: float) -> None:
    dice = stage.dice
    rail = min(top + dice.uniform(0.05, 0.35), stage.plan.height - 0.02)
    hem = dice.uniform(0.02, 0.15) if dice.chance(0.65) else max(0.02, sill - 0.15)
    if covering == "blind" and dice.chance(0.3):
        drop = (top - sill) * dice.uniform(0.6, 1.1)
        blind = stage.draw("blind")._replace(width=width + 0.1, height=drop)
        stage.put(blind, pose.moved(blind.depth / 2 + 0.02), max(0.02, top + 0.05 - drop))
    elif covering == "drawn":
        cloth = stage.draw("curtain")._replace(width=width + dice.uniform(0.0, 0.6), height=rail - hem)
        hung = pose.moved(cloth.depth / 2 + dice.uniform(0.04, 0.15))
        if not stage.put(cloth, hung, hem):
            stage.put(cloth._replace(width=width), hung, hem)
    elif covering == "open":
        for hand in (-1, 1):
            span = dice.uniform(0.3, max(0.45, width * 0.45))
            cloth = stage.draw("bunched_curtain" if span < 0.6 else "curtain")._replace(width=span, height=rail - hem)
            stage.put(cloth, pose.moved(cloth.depth / 2 + 0.05, hand * (width / 2 + 0.2 - span / 2)), hem)


def _cut(stage: Stage, width: float, bottom: float, top: float, outer: bool) -> tuple[Pose, bool] | None:
    """Cut a hole through a wall. Returns its middle, facing into the room, and whether another room lies behind."""
    dice, plan = stage.dice, stage.plan
    for _ in range(10):
        side = stage.side(width + 0.14)
        if side is None:
            return None
        spare = side.length - width - 0.14
        along = dice.uniform(0, spare)
        if not outer and dice.chance(0.55):
            nook = min(spare, dice.uniform(0, 0.2))
            along = dice.choice((nook, spare - nook))
        along += 0.07 + width / 2
        pose = side.at(along)
        faces = [(side, along)]
        for other in (other for room in plan.rooms for other in room.sides if other is not side):
            there, behind = other.origin.locate(pose.x, pose.y)
            opposed = math.cos(other.origin.yaw - side.origin.yaw) < -0.9
            if opposed and -0.9 < behind < 0 and -width / 2 < there < other.length + width / 2:
                faces.append((other, there if abs(behind + plan.thickness) < 0.01 else -1.0))
        if (outer and len(faces) > 1) or not all(_has_space(face, middle, width) for face, middle in faces):
            continue
        for face, middle in faces:
            face.holes.append((middle - width / 2, middle + width / 2, bottom, top))
        return pose, len(faces) > 1
    return None


def _has_space(side: Side, middle: float, width: float) -> bool:
    low, high = middle - width / 2, middle + width / 2
    return low > 0.05 and high < side.length - 0.05 and all(h[0] > high + 0.12 or h[1] < low - 0.12 for h in side.holes)


def _line_hole(stage: Stage, pose: Pose, width: float, bottom: float, top: float, depth: float) -> None:
    ring = [(-width / 2, bottom), (-width / 2, top), (width / 2, top), (width / 2, bottom)]
    for (a, za), (b, zb) in zip(ring, ring[1:] + ring[:1], strict=True):
        corners = (0.0, a, za), (0.0, b, zb), (-depth, b, zb), (-depth, a, za)
        stage.fabric[SHELL].append(quad(*((*pose.moved(out, left)[:2], z) for out, left, z in corners)))


def _hang_door(stage: Stage, kind: str, pose: Pose, shared: bool, width: float, height: float) -> None:
    dice, thickness = stage.dice, stage.plan.thickness
    _line_hole(stage, pose, width, 0.0, height, thickness)
    if dice.chance(0.8):
        board, proud = dice.uniform(0.05, 0.1), dice.uniform(0.012, 0.035)
        for face in (pose.moved(proud / 2), pose.moved(-thickness - proud / 2)):
            stage.fabric[TRIM].append(cuboid(face, height, (proud, width + 2 * board, board)))
            for hand in (-1, 1):
                post = face.moved(0.0, hand * (width + board) / 2)
                stage.fabric[TRIM].append(cuboid(post, 0.0, (proud, board, height)))
    leaf = stage.draw(kind)._replace(width=width, height=height)
    states = {"closed": 0.48, "ajar": 0.12, "open": 0.28, "empty": 0.12}
    state = dice.weighted(states) if kind == "door" else dice.weighted({"closed": 0.85, "empty": 0.15})
    if state in ("ajar", "open"):
        angles = [dice.uniform(0.2, 1.2)] if state == "ajar" else [dice.uniform(1.2, 1.65)]
        if state == "open" and dice.chance(0.6):
            angles = [dice.uniform(2.85, 3.08), dice.uniform(1.5, 1.62), *angles]
        first = dice.sign()
        for angle, hand in ((angle, hand) for angle in angles for hand in (first, -first)):
            swung = pose.moved(leaf.depth / 2, -hand * width / 2, -hand * angle).moved(0.0, hand * width / 2)
            if stage.is_free(swung, 0.0, (0.03, width - 0.1, height)):
                stage.add(leaf, swung if hand > 0 else swung.moved(0.0, 0.0, math.pi))
                break
    elif state == "closed":
        stage.add(leaf, pose.moved(-dice.choice((dice.uniform(0.02, 0.05), dice.uniform(0.04, thickness)))))
    for way in (1, -1) if shared else (1,):
        stage.keep_clear(pose.moved(way * 0.35 - (way < 0) * thickness), 0.0, (0.7, width, height))
    if not shared and state != "closed":  # the floor next door, and often a wall
        stage.fabric[TRIM].append(cuboid(pose.moved(-1.0), -0.012, (2.0, 2.6, 0.01)))
        far = pose.moved(-thickness - dice.uniform(0.9, 1.8))
        ends = [far.moved(0.0, left)[:2] for left in (-1.5, 0.0, 1.5)]
        if dice.chance(0.6) and not any(room.contains(*end) for room in stage.plan.rooms for end in ends):
            stage.fabric[TRIM].append(cuboid(far, 0.0, (0.02, 3.0, stage.plan.height)))
