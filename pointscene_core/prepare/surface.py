"""The stage `surface`: from what the caller holds to finite points that lie on surfaces."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pointscene_core.errors import InputError, NoRoomError, Setting
from pointscene_core.geometry.points import spread_rows
from pointscene_core.options import AUTO, Units, metres_per_unit
from pointscene_core.prepare.cloud import RawCloud, byte_colors
from pointscene_core.prepare.dust import find_dust
from pointscene_core.prepare.lattice import find_lattice
from pointscene_core.prepare.limits import check_count, check_precision
from pointscene_core.prepare.tsdf import zero_crossing

FARTHEST = 1e12  # a larger coordinate stands for "no return": the Earth is 1e10 mm across
_BAND_LAYERS, _BAND_THICKNESS = 4.5, 0.22  # voxels and metres: a surface that is thicker by both is a TSDF's band
USUAL_HEIGHT = 2.7  # metres, of a storey


@dataclass(frozen=True, eq=False)
class Surface:
    """Finite `points` [N, 3] float64 in the caller's frame and units, and their `colors` [N, 3] uint8.

    A unit is `scale` metres, which is only a first guess unless `has_scale`. `voxel` is the size, in those units, of
    the mapper's voxels if the points are their centres, and 0 otherwise.
    """

    points: np.ndarray
    colors: np.ndarray | None = None
    scale: float = 1.0
    has_scale: bool = True
    voxel: float = 0.0

    def take(self, rows: np.ndarray) -> "Surface":
        colors = None if self.colors is None else self.colors.take(rows, 0)
        return replace(self, points=self.points.take(rows, 0), colors=colors)


def surface(points: Any, colors: Any = None, distances: Any = None, units: Units = "m") -> Surface:
    """The surface in the arguments of `SceneParser.parse`, without invalid points and floating noise."""
    return sifted(finite_surface(points, colors, distances, units))


def finite_surface(points: Any, colors: Any = None, distances: Any = None, units: Units = "m") -> Surface:
    """The first half of `surface`: all valid points, with nothing known of their voxels."""
    scale, cloud = metres_per_unit(units), as_cloud(points, colors, distances)
    if units != AUTO:
        check_precision(cloud.points, scale)
    cloud = surface_points(cloud)
    return Surface(cloud.points, cloud.colors, _rough_scale(cloud.points) if units == AUTO else scale, units != AUTO)


def sifted(cloud: Surface) -> Surface:
    """The second half: `cloud` without floating noise, and with the size of its voxels."""
    points, colors, scale = cloud.points, cloud.colors, cloud.scale
    if (dust := find_dust(points, scale)) is not None:
        points, colors = points[~dust], colors if colors is None else colors[~dust]
    voxel, layers = find_lattice(points)
    if layers > _BAND_LAYERS and layers * voxel * scale > _BAND_THICKNESS:
        raise NoRoomError(
            f"saw {len(points):,} voxels that fill a volume, {layers:.0f} or more deep, and no flat surface: "
            "they look like a TSDF's, so name the field of their signed distances with ",
            Setting("distance_field"),
        )
    return Surface(points, colors, scale, cloud.has_scale, voxel)


def _rough_scale(points: np.ndarray) -> float:
    """The metres in a unit if the cloud, in the direction in which it is thinnest, is as high as a storey."""
    probe = points[spread_rows(len(points), 2000)]
    probe = probe - np.median(probe, axis=0)
    radii = np.linalg.norm(probe, axis=1)
    probe = probe[radii <= np.percentile(radii, 95)]
    low, high = np.percentile(probe @ np.linalg.eigh(probe.T @ probe)[1][:, 0], (2, 98))
    return USUAL_HEIGHT / float(high - low) if high > low else 1.0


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
