"""The JSON, arrays and pictures in a glTF 2.0 or GLB file."""

import base64
import io
import json
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from PIL import Image

from pointscene_core.errors import InputError
from pointscene_core.prepare.limits import check_complete, check_count

_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


class GltfFile:
    """`tree` is the JSON. The files that it names are read when they are needed, and only from its own folder."""

    def __init__(self, path: Path) -> None:
        self._folder, content = path.parent, path.read_bytes()
        self._buffers: dict[int, memoryview] = {}
        self._pictures: dict[int, np.ndarray | None] = {}
        if content.startswith(b"glTF"):
            version, size, text_size = struct.unpack_from("<3I", content, 4)
            _check_version(version)
            check_complete(len(content), size, "bytes")
            self._binary, content = memoryview(content)[28 + text_size :], content[20 : 20 + text_size]
        else:
            self._binary = memoryview(b"")
        try:
            self.tree: dict[str, Any] = json.loads(content.rstrip(b"\0").decode("utf-8-sig", errors="replace"))
        except ValueError as error:
            raise InputError(f"this is no complete {path.suffix[1:].upper()} file: it holds no whole JSON") from error
        _check_version(self.tree.get("asset", {}).get("version", 2))

    def array(self, index: int) -> np.ndarray:
        """An accessor's values [N, D], with its sparse ones in place, and normalised integers as fractions."""
        accessor = self.tree["accessors"][index]
        count, width, dtype = accessor["count"], _WIDTHS[accessor["type"]], np.dtype(_TYPES[accessor["componentType"]])
        check_count(count // 3)
        values = (
            self._rows(accessor, count, width, dtype) if "bufferView" in accessor else np.zeros((count, width), dtype)
        )
        if sparse := accessor.get("sparse"):
            rows = self._rows(
                sparse["indices"], sparse["count"], 1, np.dtype(_TYPES[sparse["indices"]["componentType"]])
            )
            values = values.copy()
            values[rows[:, 0]] = self._rows(sparse["values"], sparse["count"], width, dtype)
        if accessor.get("normalized") and dtype.kind != "f":
            return np.maximum(values / np.iinfo(dtype).max, -1)
        return values

    def picture(self, index: int) -> np.ndarray | None:
        """An image as [H, W, 3] uint8. None if it is missing or unreadable, since only colours depend on it."""
        if index not in self._pictures:
            image = self.tree["images"][index]
            try:
                content = self._linked(image["uri"]) if "uri" in image else self._view(image["bufferView"])
                self._pictures[index] = np.asarray(Image.open(io.BytesIO(content)).convert("RGB"))
            except (InputError, OSError, Image.DecompressionBombError):
                self._pictures[index] = None
        return self._pictures[index]

    def _rows(self, place: dict[str, Any], count: int, width: int, dtype: np.dtype) -> np.ndarray:
        data = self._view(place["bufferView"])[place.get("byteOffset", 0) :]
        stride = self.tree["bufferViews"][place["bufferView"]].get("byteStride") or width * dtype.itemsize
        check_complete(len(data), (count - 1) * stride + width * dtype.itemsize if count else 0, "bytes of an array")
        return np.ndarray((count, width), dtype, data, strides=(stride, dtype.itemsize))

    def _view(self, index: int) -> memoryview:
        view = self.tree["bufferViews"][index]
        if (number := view["buffer"]) not in self._buffers:
            uri = self.tree["buffers"][number].get("uri")
            self._buffers[number] = self._linked(uri) if uri else self._binary
        return self._buffers[number][view.get("byteOffset", 0) :][: view["byteLength"]]

    def _linked(self, uri: str) -> memoryview:
        if uri.startswith("data:"):
            return memoryview(base64.b64decode(uri.partition(",")[2]))
        name = Path(unquote(uri).replace("\\", "/"))
        if name.is_absolute() or ".." in name.parts or not (self._folder / name).is_file():
            raise InputError(f"it needs the file {uri!r}, which must be in its folder")
        return memoryview((self._folder / name).read_bytes())


def _check_version(version: int | str) -> None:
    if str(version).partition(".")[0] != "2":
        raise InputError(f"this is glTF {version}: export it as glTF 2.0")
