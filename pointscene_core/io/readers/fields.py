"""Coordinates, colours and signed distances among a file's columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.prepare.cloud import RawCloud, byte_colors

_CHANNELS = (("red", "green", "blue"), ("r", "g", "b"), ("diffuse_red", "diffuse_green", "diffuse_blue"))
PACKED_COLORS = ("rgb", "rgba")  # PCL's 0xAARRGGBB, declared as a float or an integer
_LEAST_OPACITY = 0.2  # a fainter Gaussian splat is haze in the air


def from_columns(columns: Mapping[str, Any] | Sequence[np.ndarray], distance_field: str | None) -> RawCloud:
    """A cloud from columns [N], by name in any case. Unnamed ones are x, y, z, then "4", "5" and so on."""
    named = {name.lower(): c for name, c in columns.items()} if isinstance(columns, Mapping) else _named(columns)
    for name in ("x", "y", "z", *([distance_field.lower()] if distance_field else [])):
        if name not in named:
            raise InputError(f"the cloud has no field named {name!r}; its fields are {', '.join(named)}")
    distances = np.array(named[distance_field.lower()]).reshape(-1) if distance_field else None
    return RawCloud(_stacked(named, "xyz"), _colors(named), distances)


def opaque(splats: RawCloud, opacity: np.ndarray) -> RawCloud:
    """Without the Gaussian splats that can hardly be seen. `opacity` [N] runs from 0 to 1."""
    if not (kept := opacity >= _LEAST_OPACITY).any():
        raise InputError(f"all Gaussian splats have an opacity under {_LEAST_OPACITY}")
    return splats.subset(kept)


def _named(columns: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    named = dict(zip(("x", "y", "z", *map(str, range(4, len(columns) + 1))), columns, strict=False))
    # Colours follow the coordinates, or an intensity. Normals in their place are never all positive.
    rgb = columns[4:7] if len(columns) == 7 else columns[3:6]
    if len(rgb) == 3 and all(0 <= channel.min(initial=0) <= channel.max(initial=0) <= 65535 for channel in rgb):
        named.update(zip("rgb", rgb, strict=True))
    return named


def _colors(named: Mapping[str, Any]) -> np.ndarray | None:
    for names in _CHANNELS:
        if all(name in named for name in names):
            colors = byte_colors(_stacked(named, names))
            return colors if colors.any() else None  # LAS has the fields even without a camera
    packed = next((named[name] for name in PACKED_COLORS if name in named), None)
    if packed is None or packed.dtype.itemsize != 4:
        return None
    return packed.astype(packed.dtype.newbyteorder("<")).reshape(-1, 1).view(np.uint8)[:, 2::-1].copy()


def _stacked(named: Mapping[str, Any], names: Sequence[str]) -> np.ndarray:
    return np.column_stack([np.asarray(named[name]) for name in names])
