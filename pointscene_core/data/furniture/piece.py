"""A piece of furniture, as the room planner sees it."""

from dataclasses import dataclass

import numpy as np

from pointscene_core.data.furniture.kinds import KINDS
from pointscene_core.scene import Mesh, Shape


@dataclass(frozen=True, eq=False)
class Piece:
    """`size` [3] is (depth, width, height) in metres, and `kind` a key of `KINDS`.

    `tops` [T, 5] are the surfaces that things can stand on, as (x0, y0, x1, y1, z) in the shape's unit box.
    """

    shape: Shape
    kind: str
    size: np.ndarray
    tops: np.ndarray


def make_piece(name: str, kind: str, mesh: Mesh, tops: np.ndarray) -> Piece:
    """Fit a mesh and its `tops` [T, 5], both in metres, into the unit box."""
    low, high = mesh.vertices.min(0), mesh.vertices.max(0)
    size, centre = high - low, (high + low) / 2
    unit = Mesh(((mesh.vertices - centre) / size).astype(np.float32), mesh.faces.astype(np.int32))
    axes = [0, 1, 0, 1, 2]
    tops = np.clip((tops - centre[axes]) / size[axes], -0.5, 0.5)
    return Piece(Shape(name, KINDS[kind].label, unit), kind, size.astype(np.float64), tops)


def mirrored(piece: Piece) -> Piece:
    """The piece with left and right exchanged."""
    shape = piece.shape
    mesh = Mesh(shape.mesh.vertices * np.array([1, -1, 1], np.float32), shape.mesh.faces[:, ::-1].copy())
    tops = piece.tops[:, [0, 3, 2, 1, 4]] * (1, -1, 1, -1, 1)
    return Piece(Shape(f"{shape.name}/mirrored", shape.label, mesh), piece.kind, piece.size, tops)
