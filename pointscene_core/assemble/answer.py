"""The last step: a level scene in the caller's frame, with a report of what it is worth."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pointscene_core.assemble.tile import Tile
from pointscene_core.errors import Message, NoRoomError, Setting
from pointscene_core.geometry.similarity import move_scene
from pointscene_core.options import Units, axis_name, metres_per_unit, up_axis
from pointscene_core.prepare.level.building import Building
from pointscene_core.prepare.level.storeys import bounds
from pointscene_core.scene import IN_WALL, Report, Scene

_USUAL_HEIGHT = (1.0, 7.0)  # metres, of a storey
_SURE = 0.8  # the score of an object that could hardly be one on its side
_WALLED = 0.6  # the share of its perimeter that walls must make up for a room to confirm which way is up
_SURE_VOXELS = 2  # a lower step may come out as one voxel, like the terraces of a gentle slope
_UP, _UNITS = Setting("up"), Setting("units")


def answer(level_scene: Scene, building: Building, tiles: Sequence[Sequence[Tile]], min_score: float) -> Scene:
    """The scene in the caller's frame and units, `reported`."""
    return reported(move_scene(level_scene, building.frame.to_level.inverse()), building, tiles, min_score)


def reported(scene: Scene, building: Building, tiles: Sequence[Sequence[Tile]], min_score: float) -> Scene:
    """A scene in the caller's frame with its report. One without objects and walls is no room, and frees nothing."""
    least_step = max(max(footing.least_step, _SURE_VOXELS * footing.voxel) for footing in scene.footings)
    report = Report(tilt_degrees=building.frame.tilt_degrees, least_step=least_step)
    if scene.objects or scene.walls:
        return replace(scene, report=replace(report, caution=building.caution or _caution(scene)))
    why = _why_empty(building, tiles, min_score)
    report = replace(report, why_empty=why, caution=building.caution, least_step=0.0)
    obstacles = tuple(replace(obstacle, room=None) for obstacle in scene.obstacles)
    return replace(scene, rooms=(), openings=(), obstacles=obstacles, footings=(), report=report)


def withheld(reason: NoRoomError, up: str, units: Units) -> Scene:
    """The empty scene of a cloud that did not get past levelling."""
    direction = np.array(up_axis(up) or (0, 0, 1.0))
    return Scene(up=direction, metres_per_unit=metres_per_unit(units), report=Report(why_empty=reason.message))


def _caution(scene: Scene) -> str:
    """What a scene with too little furniture leaves unconfirmed, or ""."""
    if any(item.score >= _SURE and item.label not in IN_WALL for item in scene.objects):
        return ""
    heights = [np.linalg.norm(wall.corners[3] - wall.corners[0]) * scene.metres_per_unit for wall in scene.walls]
    if heights and not _USUAL_HEIGHT[0] < max(heights) < _USUAL_HEIGHT[1]:
        return Message(
            f"the tallest wall is {max(heights):.1f} m high, and no furniture confirms the scale: check ", _UNITS
        )
    if not _has_walled_room(scene):
        return Message("there is neither a room nor clear furniture: scan more, and check ", _UP)
    if scene.up[2] < np.abs(scene.up).max():  # not +z
        return Message("no furniture is clear enough to confirm which way is up: check ", _UP)
    return ""


def _has_walled_room(scene: Scene) -> bool:
    lengths = {wall.id: np.linalg.norm(wall.corners[1] - wall.corners[0]) for wall in scene.walls}
    return any(
        sum(lengths[wall] for wall in room.walls)
        > _WALLED * np.linalg.norm(room.floor - np.roll(room.floor, 1, axis=0), axis=1).sum()
        for room in scene.rooms
    )


def _why_empty(building: Building, tiles: Sequence[Sequence[Tile]], min_score: float) -> str:
    points = np.concatenate([storey.points for storey in building.storeys])
    low, high = bounds(points)
    (length, width, height), axis = high - low, axis_name(building.frame.to_level.rotation[2])
    seen = f"saw {len(points):,} points over {length:.1f} x {width:.1f} m, {height:.1f} m high with {axis} up"
    found = [detections for own in tiles for tile in own for detections in tile.detections]
    if not found:
        return f"{seen}: too few for a room"
    if not _USUAL_HEIGHT[0] < height < _USUAL_HEIGHT[1]:
        return Message(f"{seen}, which is no room's height: check ", _UNITS, " and ", _UP)
    if max(float(detections.class_scores.max(initial=0)) for detections in found) > min_score / 2:
        return Message(f"{seen}, but nothing scored over {min_score:g}: scan more, or lower ", Setting("min_score"))
    return Message(f"{seen}, but nothing like furniture or walls: check ", _UP, ", and that the scan is of a room")
