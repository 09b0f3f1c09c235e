"""OBJ and STL files."""

import io
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import trimesh

from pointscene_core.io.readers.surfaces import Surface, mesh_cloud
from pointscene_core.prepare.cloud import RawCloud

logging.getLogger("trimesh").setLevel(logging.ERROR)  # a missing texture is no matter


def read_mesh(path: Path, scale: float) -> RawCloud:
    """`scale` is in metres per unit."""
    kind, content = path.suffix[1:].lower(), path.read_bytes()
    source = io.BytesIO(_plain_obj(content) if kind == "obj" else content)
    beside = trimesh.resolvers.FilePathResolver(str(path))
    parts = trimesh.load_scene(source, kind, beside, process=False).geometry.values()
    clouds = [
        RawCloud(np.asarray(part.vertices), part.colors[:, :3] if len(part.colors) == len(part.vertices) else None)
        for part in parts
        if isinstance(part, trimesh.PointCloud)
    ]
    return mesh_cloud([_surface(part) for part in parts if isinstance(part, trimesh.Trimesh)], clouds, scale)


def _surface(mesh: trimesh.Trimesh) -> Surface:
    vertices, faces, visual = np.asarray(mesh.vertices), np.asarray(mesh.faces), mesh.visual
    if isinstance(visual, trimesh.visual.ColorVisuals) and visual.defined:
        return Surface(vertices, faces, np.asarray(visual.vertex_colors)[:, :3])
    image, uv = getattr(getattr(visual, "material", None), "image", None), getattr(visual, "uv", None)
    if image is None or uv is None:
        return Surface(vertices, faces)
    return Surface(vertices, faces, None, np.asarray(image.convert("RGB")), np.asarray(uv)[:, :2] * (1, -1) + (0, 1))


def _plain_obj(content: bytes) -> bytes:
    """Without what trimesh misreads: a byte-order mark, names in another encoding, CR, tabs and relative indices."""
    text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n").replace("\t", " ")
    if re.search(r"\nf [^\n]*-", text):
        text = "\n".join(_with_absolute_indices(text.splitlines()))
    return text.encode()


def _with_absolute_indices(lines: Sequence[str]) -> Iterator[str]:
    """The index -1 means the last vertex before its face, where trimesh takes the last of the file."""
    seen = dict.fromkeys(("v", "vt", "vn"), 0)

    def absolute(corner: str) -> str:
        indices = zip(corner.split("/"), seen.values(), strict=False)
        return "/".join(str(count + 1 + int(index)) if index.startswith("-") else index for index, count in indices)

    for line in lines:
        kind, _, rest = line.lstrip().partition(" ")
        if kind in seen:
            seen[kind] += 1
        yield " ".join(["f", *map(absolute, rest.split())]) if kind == "f" else line
