"""Object boxes, walls, rooms and meshes from indoor point clouds."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pointscene_core.installation import place_numba_cache

if TYPE_CHECKING:
    from pointscene_core.errors import InputError
    from pointscene_core.io.readers.formats import read_cloud
    from pointscene_core.io.writers.result_folder import read_scene
    from pointscene_core.io.writers.save import save_scene
    from pointscene_core.parser import SceneParser
    from pointscene_core.queries.approach import approach_poses
    from pointscene_core.queries.routes import route
    from pointscene_core.scene import Scene
    from pointscene_core.stream import SceneStream
    from pointscene_core.tracking.previous import continue_scene

__all__ = [
    "InputError",
    "Scene",
    "SceneParser",
    "SceneStream",
    "approach_poses",
    "continue_scene",
    "read_cloud",
    "read_scene",
    "route",
    "save_scene",
]

# PyTorch's idle threads spin for milliseconds by default, which makes a parse twenty times slower on cores that are
# shared, as a robot's are with its mapper. OpenMP reads these once, when PyTorch is imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")

place_numba_cache()

_MODULES = {
    "InputError": "errors",
    "Scene": "scene",
    "SceneParser": "parser",
    "SceneStream": "stream",
    "approach_poses": "queries.approach",
    "continue_scene": "tracking.previous",
    "read_cloud": "io.readers.formats",
    "read_scene": "io.writers.result_folder",
    "route": "queries.routes",
    "save_scene": "io.writers.save",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `pointscene --help` does not wait for PyTorch."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
