"""Writing a scene for a simulator."""

from pathlib import Path

from pointscene_core.files import write_files
from pointscene_core.io.twin.mjcf import mjcf
from pointscene_core.io.twin.sdf import sdf
from pointscene_core.io.twin.world import World, mesh_files, world_of
from pointscene_core.scene import Scene

FORMATS = {"mjcf": ("scene.xml", mjcf), "sdf": ("scene.sdf", sdf)}


def export_scene(scene: Scene, to: str, folder: Path) -> World:
    """Write the world file of one of the `FORMATS`, and its meshes, in place of an earlier export in that format."""
    (name, describe), world = FORMATS[to], world_of(scene)
    meshes = f"meshes/{to}"  # apart, so that both formats can share a folder
    write_files(folder, f"the export to {to}", {name: describe(world, meshes), **mesh_files(world, meshes)})
    return world
