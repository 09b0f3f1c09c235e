"""A catalog's CAD models in one small file, which loads in a moment and needs no mesh library."""

from pathlib import Path

import numpy as np

from pointscene_core.data.furniture.catalog import read_catalog
from pointscene_core.data.furniture.kinds import KINDS
from pointscene_core.data.furniture.piece import Piece
from pointscene_core.files import pack_arrays, read_arrays, write_named
from pointscene_core.scene import Mesh, Shape

CONTENT, FORMAT = "a furniture pack", 1
STEPS = np.iinfo(np.uint16).max


def write_pack(catalog: Path, path: Path) -> None:
    """Store the models of the folder `catalog`, for `build_library` to read in its place."""
    pieces = read_catalog(catalog)
    arrays = {"sizes": np.array([piece.size for piece in pieces])}
    for row, piece in enumerate(pieces):
        arrays[f"{row}.vertices"] = np.round((piece.shape.mesh.vertices + 0.5) * STEPS).astype(np.uint16)
        arrays[f"{row}.faces"] = piece.shape.mesh.faces.astype(np.uint16)
        arrays[f"{row}.tops"] = piece.tops
    header = {"kinds": {piece.shape.name: piece.kind for piece in pieces}}
    write_named(path, pack_arrays(CONTENT, FORMAT, arrays, header))


def read_pack(path: Path) -> list[Piece]:
    arrays, header = read_arrays(path, CONTENT, FORMAT)
    pieces = []
    for row, (name, kind) in enumerate(header["kinds"].items()):
        vertices = (arrays[f"{row}.vertices"] / STEPS - 0.5).astype(np.float32)
        shape = Shape(name, KINDS[kind].label, Mesh(vertices, arrays[f"{row}.faces"].astype(np.int32)))
        pieces.append(Piece(shape, kind, arrays["sizes"][row], arrays[f"{row}.tops"]))
    return pieces
