"""CAD models from a folder of Sweet Home 3D furniture libraries (`.sh3f` files)."""

import io
import re
import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from pointscene_core.data.furniture.kinds import CLUTTER, KINDS
from pointscene_core.data.furniture.piece import Piece, make_piece
from pointscene_core.data.furniture.selection import KIND_OF_MODEL
from pointscene_core.data.furniture.simplify import area_normals, simplify
from pointscene_core.errors import InputError
from pointscene_core.scene import Mesh

INDEX = "PluginFurnitureCatalog.properties"
TRIANGLES, CLUTTER_TRIANGLES = 2000, 1400
LABELS_WITH_TOPS = frozenset({"table", "desk", "cabinet", "bookshelf", "refrigerator"})


def read_catalog(folder: Path) -> list[Piece]:
    """The selected models in the libraries under `folder`, simplified, in order of name."""
    pieces = {}
    for path in sorted(folder.rglob("*.sh3f")):
        try:
            with zipfile.ZipFile(path) as library:
                for entry in _entries(library):
                    if entry.get("id") in KIND_OF_MODEL:
                        pieces[entry["id"]] = _piece(library, entry)
        except (OSError, KeyError, zipfile.BadZipFile) as error:
            raise InputError(f"cannot read the furniture library {path}: {error}") from error
    if not pieces:
        raise InputError(f"{folder} holds none of the .sh3f libraries of the sweethome3d-furniture package")
    return [pieces[name] for name in sorted(pieces)]


def _entries(library: zipfile.ZipFile) -> list[dict[str, str]]:
    entries: dict[str, dict[str, str]] = defaultdict(dict)
    for key, number, value in re.findall(r"^(\w+)#(\d+)=(.*)", library.read(INDEX).decode("latin-1"), re.MULTILINE):
        entries[number][key] = value.strip()
    return list(entries.values())


def _piece(library: zipfile.ZipFile, entry: dict[str, str]) -> Piece:
    """Models are y-up and face +z once turned by `modelRotation`, and are stretched to a size in centimetres."""
    import trimesh  # Only here, so that training from a pack does without it.

    source = io.BytesIO(library.read(entry["model"].lstrip("/")))
    model = trimesh.load_mesh(source, "obj", skip_materials=True, process=False)
    model.remove_unreferenced_vertices()
    rotation = np.array(entry.get("modelRotation", "1 0 0 0 1 0 0 0 1").split(), float).reshape(3, 3)
    vertices = (np.asarray(model.vertices) @ rotation.T)[:, [2, 0, 1]]
    size = np.array([float(entry[axis]) for axis in ("depth", "width", "height")]) / 100
    mesh = Mesh((vertices - vertices.min(0)) / np.ptp(vertices, axis=0) * size, np.asarray(model.faces))
    kind = KIND_OF_MODEL[entry["id"]]
    label = KINDS[kind].label
    tops = _top(mesh, size) if label in LABELS_WITH_TOPS else np.empty((0, 5))
    return make_piece(entry["id"], kind, simplify(mesh, CLUTTER_TRIANGLES if label == CLUTTER else TRIANGLES), tops)


def _top(mesh: Mesh, size: np.ndarray) -> np.ndarray:
    """[1, 5] for the highest level surface that covers a good part of the footprint, or [0, 5]."""
    normals, corners = area_normals(mesh), mesh.vertices[mesh.faces]
    areas = np.abs(normals[:, 2])
    level = areas > 0.999 * np.linalg.norm(normals, axis=1)
    areas, corners = areas[level], corners[level]
    layer = np.round(corners[:, :, 2].mean(1) / 0.005).astype(int)
    covered = np.bincount(layer, areas, 1)
    wide = np.flatnonzero(covered > 0.3 * size[0] * size[1])
    if not len(wide):
        return np.empty((0, 5))
    points = corners[layer == wide[-1]].reshape(-1, 3)
    low, high = points[:, :2].min(0), points[:, :2].max(0)
    margin = 0 if covered[wide[-1]] > 0.9 * np.prod(high - low) else 0.15 * (high - low)  # stay on a round top
    return np.array([[*(low + margin), *(high - margin), np.median(points[:, 2])]])
