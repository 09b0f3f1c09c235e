"""One scene from those of a building's storeys."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pointscene_core.geometry.similarity import Similarity, move_scene
from pointscene_core.scene import Scene


def stack_storeys(scenes: Sequence[Scene], floors: Sequence[float]) -> Scene:
    """Lift each of `scenes`, whose floor is at z = 0 and whose ids start at 1, to its floor, and keep ids unique."""
    if len(scenes) == 1 and floors[0] == 0:
        return replace(scenes[0], floors=(0.0,))
    lifted, used = [], 0
    for storey, (scene, floor) in enumerate(zip(scenes, floors, strict=True)):
        lifted.append(_renumbered(move_scene(scene, Similarity(translation=np.array([0.0, 0.0, floor]))), used, storey))
        used += max((part.id for parts in (scene.objects, scene.walls, scene.rooms) for part in parts), default=0)
    colors = [scene.colors for scene in lifted if scene.colors is not None]
    return Scene(
        objects=tuple(item for scene in lifted for item in scene.objects),
        walls=tuple(wall for scene in lifted for wall in scene.walls),
        rooms=tuple(room for scene in lifted for room in scene.rooms),
        floors=tuple(floors),
        points=np.concatenate([scene.points for scene in lifted]),
        instances=np.concatenate([scene.instances for scene in lifted]),
        colors=np.concatenate(colors) if colors else None,
    )


def _renumbered(scene: Scene, used: int, storey: int) -> Scene:
    return replace(
        scene,
        objects=tuple(replace(o, id=o.id + used, wall=o.wall and o.wall + used) for o in scene.objects),
        walls=tuple(replace(w, id=w.id + used) for w in scene.walls),
        rooms=tuple(
            replace(r, id=r.id + used, storey=storey, walls=tuple(wall + used for wall in r.walls)) for r in scene.rooms
        ),
        instances=np.where(scene.instances > 0, scene.instances + used, 0).astype(np.int32),
    )
