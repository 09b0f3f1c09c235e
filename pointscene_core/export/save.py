"""A scene's folder of output files."""

from contextlib import ExitStack
from pathlib import Path

from pointscene_core.export.glb import scene_glb
from pointscene_core.export.plan import plan_png
from pointscene_core.export.ply import labelled_ply
from pointscene_core.export.scene_json import scene_json
from pointscene_core.files import atomic
from pointscene_core.scene import Scene


def save_scene(scene: Scene, folder: Path | str) -> None:
    """Write scene.json, scene.glb, plan.png and points.ply. None replaces an older file until all four are written."""
    contents = {
        "scene.json": scene_json(scene).encode(),  # first in, so last to appear
        "scene.glb": scene_glb(scene),
        "plan.png": plan_png(scene),
        "points.ply": labelled_ply(scene),
    }
    with ExitStack() as stack:
        for name, content in contents.items():
            stack.enter_context(atomic(Path(folder) / name)).write_bytes(content)
