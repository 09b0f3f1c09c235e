"""map.yaml and map.pgm: each storey's floor plan, for Nav2's map_server."""

import re

import numpy as np

from pointscene_core.assemble.floor_plan import FREE, OCCUPIED, FloorPlan, floor_plan, main_storey
from pointscene_core.scene import Scene

MAP_NAME = re.compile(r"map(_\d+)?\.(yaml|pgm)")
_WHITE, _GREY, _BLACK = 254, 205, 0
_FREE_THRESHOLD = 0.196  # above this, map_server reads the grey of unknown cells as free


def nav2_maps(scene: Scene) -> dict[str, bytes]:
    """The files by name: `map.*` for the storey with the most floor, and `map_<storey>.*` for the others."""
    files: dict[str, bytes] = {}
    for storey in range(len(scene.footings)):
        if plan := floor_plan(scene, storey):
            stem = "map" if storey == main_storey(scene) else f"map_{storey}"
            files |= {f"{stem}.yaml": _description(plan, f"{stem}.pgm"), f"{stem}.pgm": _image(plan)}
    return files


def _description(plan: FloorPlan, image: str) -> bytes:
    x, y, _ = plan.corner + 0.0
    return (
        f"image: {image}\nmode: trinary\nresolution: {plan.resolution}\norigin: [{x:.4f}, {y:.4f}, 0.0]\n"
        f"negate: 0\noccupied_thresh: 0.65\nfree_thresh: {_FREE_THRESHOLD}\n"
    ).encode()


def _image(plan: FloorPlan) -> bytes:
    shades = np.full(256, _GREY, np.uint8)
    shades[[FREE, OCCUPIED]] = _WHITE, _BLACK
    rows, columns = plan.cells.shape
    return f"P5\n{columns} {rows}\n255\n".encode() + shades[plan.cells[::-1].view(np.uint8)].tobytes()
