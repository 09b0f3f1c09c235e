"""A scene that continues a saved one."""

from dataclasses import replace

import numpy as np

from pointscene_core.geometry.similarity import Similarity, move_scene, upright_rotation
from pointscene_core.scene import Scene
from pointscene_core.tracking.judging import Look
from pointscene_core.tracking.tracker import Tracker
from pointscene_core.tracking.window import EVERYWHERE


def continue_scene(previous: Scene, scene: Scene) -> Scene:
    """`scene` with the ids, labels and rooms of a `previous` one of the same place, and the `changes` since.

    The two may differ by a shift, a turn, their units and their up axis. What `scene` misses though its points are
    still there is kept.
    """
    if scene.report.why_empty:
        return scene
    to_level = Similarity(upright_rotation(scene.up), scale=scene.metres_per_unit)
    level, tracker = move_scene(scene, to_level), Tracker()
    tracker.recall(levelled(previous, to_level))
    changes = tracker.update(level, Look(np.empty((0, 3)), trust=1.0))
    tracker.set_obstacles(level.obstacles, EVERYWHERE)
    scene = replace(scene, instances=tracker.instances(level.points, found=level.instances), changes=changes)
    return tracker.reported(scene, to_level.inverse())


def levelled(saved: Scene, to_level: Similarity) -> Scene:
    """A `saved` scene, z up and in metres, as near as may be to where `to_level` takes the same coordinates."""
    to_level = replace(to_level, scale=saved.metres_per_unit)
    middle = np.mean(
        [*(o.center for o in saved.objects), *(w.corners[0] for w in saved.walls)] or [np.zeros(3)], axis=0
    )
    upright, pivot = upright_rotation(to_level.rotation @ saved.up), to_level.apply(middle)
    return move_scene(saved, to_level.then(Similarity(upright, pivot - upright @ pivot)))
