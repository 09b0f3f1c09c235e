"""Turn a result into a world for MuJoCo or Gazebo."""

import argparse
from pathlib import Path

from pointscene_core.cli.wording import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("result", type=Path, metavar="DIR/STEM", help="a folder that parse wrote")
    add("--to", choices=("mjcf", "sdf"), required=True, help="MuJoCo's format, or Gazebo's")
    add("--out", type=Path, required=True, metavar="FOLDER", help="gets scene.xml or scene.sdf, and the meshes")


def run(args: argparse.Namespace) -> int:
    from pointscene_core.io.twin.export import FORMATS, export_scene
    from pointscene_core.io.writers.result_folder import read_scene

    scene = read_scene(args.result)
    world = export_scene(scene, args.to, args.out)
    free, plain = sum(bool(body.inertial) for body in world.bodies), sum(item.mesh is None for item in scene.objects)
    shift = ", ".join(f"{value + 0.0:.3f}" for value in world.from_scene.translation)
    lines = [
        f"{args.result}: {free} free and {len(world.bodies) - free} fixed bodies",
        *[f"{plain} of {len(scene.objects)} objects have no mesh, and are plain boxes"] * bool(plain),
        f"turned upright, then shifted by ({shift}) m",
        f"written to {args.out / FORMATS[args.to][0]}",
    ]
    print(*map(printable, lines), sep="\n  ")
    return 0
