"""A scene's folder of output files."""

from contextlib import ExitStack
from pathlib import Path

from pointscene_core.files import atomic
from pointscene_core.io.writers.details import DETAILS, scene_details
from pointscene_core.io.writers.glb import scene_glb
from pointscene_core.io.writers.nav2_map import MAP_NAME, nav2_maps
from pointscene_core.io.writers.plan_picture import plan_png
from pointscene_core.io.writers.ply import labelled_ply
from pointscene_core.io.writers.scene_json import scene_json
from pointscene_core.scene import Scene

FILES = ("scene.json", "scene.glb", "plan.png", "points.ply")  # they appear last to first


def save_scene(scene: Scene, folder: Path | str) -> None:
    """Write the four `FILES` and the maps. None replaces an older file until all are written."""
    contents = scene_json(scene).encode(), scene_glb(scene), plan_png(scene), labelled_ply(scene)
    files = dict(zip(FILES, contents, strict=True)) | {DETAILS: scene_details(scene)} | nav2_maps(scene)
    with ExitStack() as stack:
        for name, content in files.items():
            stack.enter_context(atomic(Path(folder) / name)).write_bytes(content)
    for path in Path(folder).iterdir():
        if MAP_NAME.fullmatch(path.name) and path.name not in files:
            path.unlink()
