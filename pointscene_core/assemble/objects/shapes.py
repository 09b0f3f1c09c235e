"""Objects' meshes: the shape model's, with a table's top as the points show it."""

from collections.abc import Sequence

import numpy as np

from pointscene_core.assemble.objects.merging import Candidates
from pointscene_core.assemble.objects.outlines import SNAP
from pointscene_core.assemble.tile import Tile
from pointscene_core.geometry.similarity import scale_mesh
from pointscene_core.models.detections import Mesher
from pointscene_core.scene import Mesh

_SLAB = (0.02, 0.08)  # metres: the least and the greatest thickness of a top
_BROAD = 0.5  # of the broadest convex's area in plan, from which a convex may be part of the top
_ROUND = (0.3, 0.7)  # how far a round top stays from its box's corners, as the sum of the shares of two half sides
_LEGS_IN = 0.75  # by which legs that stood in the corners come in under a round top
_CORNERS = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])


def decode_meshes(
    found: Candidates, labels: list[str], tiles: Sequence[Tile], mesher: Mesher | None
) -> list[Mesh | None]:
    """Each object's mesh in its box. One without a shape code gets the zero code, which is its class's usual shape."""
    widths = [d.shape_codes.shape[1] for tile in tiles for d in tile.detections if d.shape_codes is not None]
    if mesher is None or not labels:
        return [None] * len(labels)
    codes = np.zeros((len(labels), max(widths, default=0)), np.float32)
    for code, tile, (network, row) in zip(codes, found.tiles.tolist(), found.codes.tolist(), strict=True):
        if network >= 0 and (known := tiles[tile].detections[network].shape_codes) is not None:
            code[:] = known[row]
    return [scale_mesh(mesh, box[3:6]) for mesh, box in zip(mesher(codes, labels), found.boxes, strict=True)]


def fit_top(mesh: Mesh, size: np.ndarray, outline: np.ndarray) -> Mesh:
    """A table's `mesh` in a box of `size` [3], whose top was seen to be the polygon `outline` [P, 2].

    A top that the mesh has lower down is raised. If the outline is plainly a rectangle or plainly round, and the mesh's
    top is not, that is replaced. Any other outline may be of a top that was only partly seen.
    """
    if not mesh.convexes:
        return mesh
    half, convexes = size / 2, list(mesh.convexes)
    corners, starts = np.concatenate(convexes), np.cumsum([0, *map(len, convexes[:-1])])
    lows, highs = np.minimum.reduceat(corners, starts), np.maximum.reduceat(corners, starts)
    areas = (highs - lows)[:, :2].prod(1)
    slab = (highs[:, 2] + size[2] * (areas > _BROAD * areas.max())).argmax()
    top, thickness = highs[slab, 2], min(max(highs[slab, 2] - lows[slab, 2], _SLAB[0]), _SLAB[1])
    if 0 < top < half[2] - _SLAB[0]:
        mesh = _below(mesh, top, top, np.array([1, 1, size[2] / (top + half[2])]), half[2])
    has, seen = _corner_gaps(corners[corners[:, 2] > top - thickness], half), _corner_gaps(outline, half)
    if seen.max() < 1e-6 and has.max() * half[:2].min() > SNAP / 2:
        spread = 1.0
    elif _ROUND[0] < seen.min() and seen.max() < _ROUND[1] and has.max() < _ROUND[0]:
        spread = _LEGS_IN
    else:
        return mesh
    under = half[2] - thickness
    return _with_prism(_below(mesh, under, half[2], np.array([spread, spread, 1]), half[2]), outline, under, half[2])


def _corner_gaps(places: np.ndarray, half: np.ndarray) -> np.ndarray:
    """How far [4] `places` [n, 2 or 3] stay from each corner of a box: the sum of the shares of its `half` sides."""
    return 2 - (places[:, :2] / half[:2] @ _CORNERS.T).max(0)


def _below(mesh: Mesh, cut: float, highest: float, stretch: np.ndarray, floor: float) -> Mesh:
    """What of a mesh reaches under the height `cut`, pressed down to `highest`, then stretched from z = -`floor`."""

    def moved(places: np.ndarray) -> np.ndarray:
        return ((np.minimum(places, (np.inf, np.inf, highest)) + foot) * stretch - foot).astype(np.float32)

    foot, heights = np.array([0, 0, floor]), mesh.vertices[mesh.faces, 2]
    # A top that stays keeps its own upper face.
    faces = mesh.faces[heights.min(1) < cut + (_SLAB[0] if cut == highest else -_SLAB[0]) / 2]
    used, faces = np.unique(faces, return_inverse=True)
    convexes = tuple(moved(convex) for convex in mesh.convexes if convex[:, 2].min() < cut - _SLAB[0] / 4)
    return Mesh(moved(mesh.vertices[used]), faces.reshape(-1, 3).astype(np.int32), convexes)


def _with_prism(mesh: Mesh, polygon: np.ndarray, bottom: float, top: float) -> Mesh:
    """`mesh` and an upright prism over a convex, anticlockwise `polygon` [P, 2]."""
    count = len(polygon)
    prism = np.column_stack([np.tile(polygon, (2, 1)), np.repeat([bottom, top], count)]).astype(np.float32)
    caps = [face for k in range(1, count - 1) for face in ((0, k + 1, k), (count, count + k, count + k + 1))]
    edges = [(k, (k + 1) % count) for k in range(count)]
    sides = [face for a, b in edges for face in ((a, b, count + b), (a, count + b, count + a))]
    faces = np.concatenate([mesh.faces, np.array(caps + sides, np.int32) + len(mesh.vertices)])
    return Mesh(np.concatenate([mesh.vertices, prism]), faces, (*mesh.convexes, prism))
