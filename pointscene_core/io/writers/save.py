"""A scene's folder of output files."""

from collections.abc import Collection
from pathlib import Path

from pointscene_core.files import Moves, write_files
from pointscene_core.io.writers.details import DETAILS, scene_details
from pointscene_core.io.writers.glb import scene_glb
from pointscene_core.io.writers.nav2_map import MAP_NAME, nav2_maps
from pointscene_core.io.writers.plan_picture import plan_png
from pointscene_core.io.writers.ply import labelled_ply
from pointscene_core.io.writers.scene_json import scene_json
from pointscene_core.scene import Scene


def save_scene(scene: Scene, folder: Path | str, inputs: Collection[Path] = (), durable: bool = True) -> Moves:
    """Write the scene's files in place of an earlier scene's, and return what was moved aside.

    That is what pointscene did not write, what was changed since, and the real paths `inputs`. `durable` waits for the
    disk before the earlier scene is removed.
    """
    return write_files(Path(folder), "scene", scene_files(scene), MAP_NAME, inputs, durable)


def save_companions(scene: Scene, folder: Path) -> Moves:
    """`save_scene` beside a corrected scene.json, which stays, and which no later scene overwrites."""
    files = {name: content for name, content in scene_files(scene).items() if name != "scene.json"}
    return write_files(folder, "scene", files, MAP_NAME, ceded=["scene.json"])


def scene_files(scene: Scene) -> dict[str, bytes]:
    """By name. scene.json comes first, so that a folder that has it is complete."""
    return {
        "scene.json": scene_json(scene).encode(),
        "scene.glb": scene_glb(scene),
        "plan.png": plan_png(scene),
        "points.ply": labelled_ply(scene),
        DETAILS: scene_details(scene),
        **nav2_maps(scene),
    }
