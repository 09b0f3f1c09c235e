"""The stage `assemble`: one scene from what the networks found in a building's tiles."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pointscene_core.assemble.footing import footing
from pointscene_core.assemble.storey import assemble_storey
from pointscene_core.assemble.tile import Tile
from pointscene_core.geometry.similarity import lift_scene
from pointscene_core.models.detections import Mesher
from pointscene_core.options import Robot
from pointscene_core.prepare.level.storeys import Storey
from pointscene_core.scene import Scene


def assemble(
    storeys: Sequence[Storey],
    tiles: Sequence[Sequence[Tile]],
    classes: Sequence[str],
    min_score: float,
    mesher: Mesher | None,
    robot: Robot,
) -> Scene:
    """The scene in the level frame, given each storey's `tiles`. Ids count from 1, storey by storey."""
    scenes, used = [], 0
    footings = tuple(footing(storey, robot) for storey in storeys)
    for number, (storey, own) in enumerate(zip(storeys, tiles, strict=True)):
        flat = assemble_storey(storey.columns, own, classes, min_score, mesher, footings[number])
        flat = replace(flat, rooms=tuple(replace(room, storey=number) for room in flat.rooms))
        scenes.append(lift_scene(flat.renumbered(used.__add__) if used else flat, storey.ground.at))
        used += max(flat.ids, default=0)
    colors = [storey.colors for storey in storeys if storey.colors is not None]
    return Scene(
        objects=tuple(item for scene in scenes for item in scene.objects),
        walls=tuple(wall for scene in scenes for wall in scene.walls),
        rooms=tuple(room for scene in scenes for room in scene.rooms),
        openings=tuple(opening for scene in scenes for opening in scene.openings),
        obstacles=tuple(obstacle for scene in scenes for obstacle in scene.obstacles),
        floors=tuple(storey.ground.floor for storey in storeys),
        points=np.concatenate([scene.points for scene in scenes]),
        instances=np.concatenate([scene.instances for scene in scenes]),
        colors=np.concatenate(colors) if colors else None,
        footings=footings,
    )
