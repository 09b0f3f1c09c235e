"""A binary glTF file, built node by node. A general library takes ten times as long over a room's many small nodes."""

import json
import struct
from typing import Any

import numpy as np

from pointscene_core.io.writers.colors import Color

POINTS, LINES, TRIANGLES = 0, 1, 4
_COMPONENTS = {"uint8": 5121, "uint32": 5125, "float32": 5126}
_VERTICES, _INDICES = 34962, 34963  # what a buffer view is bound to
_LINEAR = (np.arange(256) / 255) ** 2.2  # glTF's colours are linear


class GltfBuilder:
    def __init__(self) -> None:
        self._lists: dict[str, list[Any]] = {}
        self._materials: dict[tuple[Color, float, bool], int] = {}
        self._chunks: list[memoryview] = []
        self._length = 0

    def add_mesh(
        self, name: str, mode: int, vertices: np.ndarray, indices: np.ndarray, color: Color, opacity: float = 1.0
    ) -> int:
        """Lines or triangles, as `indices` [n, 2 or 3] into `vertices` [V, 3]. Returns the mesh's number."""
        primitive = {
            "attributes": {"POSITION": self._positions(vertices)},
            "indices": self._accessor(indices.astype("<u4").ravel(), "SCALAR", _INDICES),
            "material": self._material(color, opacity, lit=mode == TRIANGLES),
            "mode": mode,
        }
        return self._append("meshes", {"name": name, "primitives": [primitive]})

    def add_cloud(self, name: str, points: np.ndarray, colors: np.ndarray) -> int:
        """`points` [N, 3] with `colors` [N, 3] or [3] uint8. Returns the mesh's number."""
        rgba = np.full((len(points), 4), 255, np.uint8)
        rgba[:, :3] = (_LINEAR * 255).round().astype(np.uint8).take(colors)
        attributes = {"POSITION": self._positions(points), "COLOR_0": self._accessor(rgba, "VEC4", normalized=True)}
        return self._append("meshes", {"name": name, "primitives": [{"attributes": attributes, "mode": POINTS}]})

    def add_node(self, name: str, mesh: int, **pose: np.ndarray) -> None:
        """`pose` may have a `translation` [3], a `rotation` [x, y, z, w] and a `scale` [3]."""
        self._append("nodes", {"name": name, "mesh": mesh, **{key: value.tolist() for key, value in pose.items()}})

    def finished(self) -> bytes:
        nodes = list(range(len(self._lists.get("nodes", ()))))
        tree = {"asset": {"version": "2.0", "generator": "pointscene"}, "scene": 0, **self._lists}
        tree |= {"scenes": [{"nodes": nodes}], "buffers": [{"byteLength": self._length}]} if nodes else {"scenes": [{}]}
        text = json.dumps(tree, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)
        parts: list[bytes | memoryview] = [struct.pack("<I4s", len(text), b"JSON"), text]
        parts += [struct.pack("<I4s", self._length, b"BIN"), *self._chunks] if nodes else []
        return b"".join([struct.pack("<4sII", b"glTF", 2, 12 + sum(map(len, parts))), *parts])

    def _positions(self, vertices: np.ndarray) -> int:
        vertices = np.ascontiguousarray(vertices, "<f4")
        columns = vertices.T.copy()  # NumPy reduces long rows much faster than short ones
        return self._accessor(vertices, "VEC3", min=columns.min(1).tolist(), max=columns.max(1).tolist())

    def _accessor(self, array: np.ndarray, kind: str, target: int = _VERTICES, **more: Any) -> int:
        """Every row here is a multiple of four bytes, so no padding is needed."""
        view = {"buffer": 0, "byteOffset": self._length, "byteLength": array.nbytes, "target": target}
        self._chunks.append(array.data.cast("B"))
        self._length += array.nbytes
        layout = {"componentType": _COMPONENTS[array.dtype.type.__name__], "count": len(array), "type": kind}
        return self._append("accessors", {"bufferView": self._append("bufferViews", view), **layout, **more})

    def _material(self, color: Color, opacity: float, lit: bool) -> int:
        if (key := (color, opacity, lit)) not in self._materials:
            linear = _LINEAR.take(color).round(4).tolist()
            surface = {"baseColorFactor": [*linear, opacity], "metallicFactor": 0.0, "roughnessFactor": 0.8}
            material = {"pbrMetallicRoughness": surface, "alphaMode": "BLEND" if opacity < 1 else "OPAQUE"}
            self._materials[key] = self._append("materials", material | ({} if lit else {"emissiveFactor": linear}))
        return self._materials[key]

    def _append(self, name: str, entry: dict[str, Any]) -> int:
        self._lists.setdefault(name, []).append(entry)
        return len(self._lists[name]) - 1
