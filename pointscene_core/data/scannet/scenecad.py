"""SceneCAD's layouts: the polygons of a scan's walls, floor and ceiling."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
import trimesh

from pointscene_core.data.foreign_files import reading
from pointscene_core.data.sample import Sample

Z_UP = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])  # (x, y, z) -> (x, -z, y)
UPRIGHT, LEVEL = 0.2, 0.8  # bounds on a unit normal's z, as in PQ-Transformer
PROBE = 0.05  # metres from a wall at which to look for its room's floor


def with_layout(sample: Sample, path: Path, alignment: np.ndarray, face_origin: bool) -> Sample:
    """Add the layout in `path` to a sample whose scan was moved by `alignment` [4, 4].

    Walls face the side that has floor or ceiling. With `face_origin` they all face the frame's origin, as the labels of
    PQ-Transformer's authors do; in a room that is not convex, some then face outwards.
    """
    with reading(path):
        layout = json.loads(path.read_bytes())
        vertices = trimesh.transform_points(np.array(layout["verts"], np.float64), alignment @ Z_UP)
        polygons = [vertices[corners] for corners in layout["quads"]]
        if not np.isfinite(vertices).all():
            raise ValueError("some vertices are not finite")
    facing = [(polygon, normal) for polygon in polygons if (normal := _normal(polygon)) is not None]
    level = [polygon for polygon, normal in facing if abs(normal[2]) > LEVEL]
    floors = [] if face_origin else [shapely.Polygon(polygon[:, :2]) for polygon in level]
    walls = [_wall(quad, normal, floors) for quad, normal in facing if len(quad) == 4 and abs(normal[2]) < UPRIGHT]
    horizontals = [polygon for polygon in level if len(polygon) == 4]
    return replace(
        sample,
        walls=np.array(walls, np.float32).reshape(-1, 6),
        horizontals=np.array(horizontals, np.float32).reshape(-1, 4, 3),
        other_polygons=len(polygons) - len(walls) - len(horizontals),
    )


def _normal(polygon: np.ndarray) -> np.ndarray | None:
    """Newell's unit normal; None for a polygon without area."""
    area = np.cross(polygon, np.roll(polygon, -1, axis=0)).sum(0)
    return area / length if (length := np.linalg.norm(area)) > 1e-9 else None


def _wall(quad: np.ndarray, normal: np.ndarray, floors: list[shapely.Polygon]) -> list[float]:
    """The upright rectangle with the quad's centre and the mean lengths of its opposite edges."""
    edges = np.roll(quad, -1, axis=0) - quad
    lengths = np.linalg.norm(edges, axis=1)
    width, height = lengths[::2].mean(), lengths[1::2].mean()
    if abs(edges[0, 2]) > 0.5 * lengths[0]:
        width, height = height, width
    middle, z = quad[:, :2].mean(0), quad[:, 2].mean()
    inward = normal[:2] / np.linalg.norm(normal[:2])
    ahead, behind = (shapely.contains_xy(floors, *(middle + side * inward)).any() for side in (PROBE, -PROBE))
    if behind if ahead != behind else inward @ middle > 0:
        inward = -inward
    half = np.array([inward[1], -inward[0]]) * width / 2
    return [*(middle - half), *(middle + half), z - height / 2, z + height / 2]
