"""From what the caller holds to finite points on surfaces."""

from typing import Any

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.io.cloud import RawCloud, byte_colors
from pointscene_core.io.limits import check_count
from pointscene_core.io.tsdf import zero_crossing

FARTHEST = 1e12  # a larger coordinate stands for "no return": the Earth is 1e10 mm across


def as_cloud(points: Any, colors: Any = None, distances: Any = None) -> RawCloud:
    """Check the arguments of `SceneParser.parse`. `points` is array-like, a `RawCloud` or an Open3D cloud."""
    if isinstance(points, RawCloud):
        colors = points.colors if colors is None else colors
        points, distances = points.points, points.distances if distances is None else distances
    if hasattr(points, "to_legacy"):
        points = points.to_legacy()
    if hasattr(points, "has_colors"):
        points, colors = points.points, points.colors if colors is None and points.has_colors() else colors
    points = _numbers(points, "points")
    if points.size == 0:
        raise InputError("the cloud has no points")
    if points.ndim not in (2, 3) or points.shape[-1] != 3:
        raise InputError(f"points must have the shape [N, 3], not {list(points.shape)}")
    check_count(points.size // 3)
    if colors is not None:
        colors = _numbers(colors, "colors")
        colors = colors[..., :3] if colors.shape == (*points.shape[:-1], 4) else colors  # without alpha
        colors = byte_colors(_per_point(colors, "colors", points.shape).reshape(-1, 3))
    if distances is not None:
        distances = _per_point(distances, "distances", points.shape[:-1]).reshape(-1)
    return RawCloud(points.reshape(-1, 3), colors, distances)


def surface_points(cloud: RawCloud) -> RawCloud:
    """The cloud's finite points as float64 or, if it has signed distances, their zero crossing."""
    points, colors, distances = cloud.points, cloud.colors, cloud.distances
    bounded = max(-float(points.min()), float(points.max())) < FARTHEST  # NaN fails too
    if not bounded or (distances is not None and not np.isfinite(distances).all()):
        near = np.abs(points) < np.float64(FARTHEST)
        valid = near[:, 0] & near[:, 1] & near[:, 2] & (True if distances is None else np.isfinite(distances))
        if not valid.any():
            raise InputError(f"none of the cloud's {len(points):,} points is valid: all hold NaN or infinite values")
        points = points.compress(valid, axis=0)
        colors, distances = (a if a is None else a.compress(valid, axis=0) for a in (colors, distances))
    points = np.require(points, np.float64, ["C", "W"])
    return RawCloud(points, colors) if distances is None else zero_crossing(points, distances, colors)


def _numbers(values: Any, name: str) -> np.ndarray:
    try:
        array = np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error
    if array.dtype.kind not in "fiu":
        raise InputError(f"{name} must be an array of numbers, not of {array.dtype}")
    return array


def _per_point(values: Any, name: str, shape: tuple[int, ...]) -> np.ndarray:
    array = _numbers(values, name)
    if array.shape not in (shape, (*shape, 1)):
        raise InputError(f"{name} must have the shape {list(shape)}, not {list(array.shape)}")
    return array
