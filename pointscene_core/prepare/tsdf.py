"""The surface inside a cloud of TSDF voxels, whose grid may have any size, origin and orientation."""

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.prepare.cloud import RawCloud

_NEIGHBOURHOOD = 200  # voxels from which the grid's axes are read
_ANCHORS = np.array([4, 2, 6, 1, 3, 5, 7]) / 8  # where among the voxels that is tried: a speck does not show the axes
_STEPS = (1 << 42, 1 << 21, 1)  # what a step along each axis adds to a voxel's key
_NOT_A_TSDF = "is that field an intensity, and the cloud already a surface?"


def zero_crossing(points: np.ndarray, distances: np.ndarray, colors: np.ndarray | None = None) -> RawCloud:
    """A point on each grid edge along which the sign changes, by linear interpolation.

    `points` [N, 3] float64 are voxel centres; `distances` [N] are in any unit, negative behind the surface.
    """
    behind = distances < 0
    if behind.all() or not behind.any():
        span = f"{distances.min():g} to {distances.max():g}"
        raise InputError(f"the distances run from {span} and never change sign: {_NOT_A_TSDF}")
    anchors = np.flatnonzero(behind)[(behind.sum() * _ANCHORS).astype(int)]
    keys = next((found for row in anchors if (found := _grid_keys(points, points[row])) is not None), None)
    if keys is None:
        raise InputError(f"the points with distances do not lie on a voxel grid: {_NOT_A_TSDF}")
    order = np.argsort(keys, kind="stable")
    inner, outer = _edges(keys[order], behind[order])
    inner, outer = order[inner], order[outer]
    if not len(inner):
        raise InputError("no two neighbouring voxels differ in sign, so the distances hold no surface")
    depth = -distances[inner].astype(np.float64)
    jump = distances[outer] + depth
    # Where the band behind a surface ends in free space, the distance leaps across the whole truncation range.
    real = jump <= max(1.25 * float(np.abs(distances).max()), 1.5 * np.median(jump))
    inner, outer, along = inner[real], outer[real], (depth / jump)[real]
    start = points[inner]
    surface = start + along[:, None] * (points[outer] - start)
    return RawCloud(surface, None if colors is None else colors[np.where(along < 0.5, inner, outer)])


def _edges(keys: np.ndarray, behind: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows of the sorted `keys` at both ends of each edge from a voxel behind the surface to one before it."""
    inner, outer = np.flatnonzero(behind), np.flatnonzero(~behind)
    inner_keys, outer_keys = keys[inner], keys[outer]
    starts, ends = [], []
    for step in (*_STEPS, *(-step for step in _STEPS)):
        wanted = inner_keys + step
        found = np.searchsorted(outer_keys[:-1], wanted)
        hit = np.flatnonzero(outer_keys[found] == wanted)
        starts.append(inner[hit])
        ends.append(outer[found[hit]])
    return np.concatenate(starts), np.concatenate(ends)


def _grid_keys(points: np.ndarray, anchor: np.ndarray) -> np.ndarray | None:
    """Each voxel's three grid indices, counted from the voxel at `anchor`, in one int64; None if no grid fits."""
    offsets = points - anchor
    squared = np.einsum("ij,ij->i", offsets, offsets)
    nearest = np.argpartition(squared, min(_NEIGHBOURHOOD, len(points) - 1))[:_NEIGHBOURHOOD]
    basis = _shortest_steps(offsets[nearest])
    # Coordinates are rounded, so the axes are fitted to ever farther voxels, each fit numbering those of the next.
    known = np.concatenate([offsets[nearest], offsets[:: len(offsets) // 4000 + 1]])
    for reach in (3, 8, 24, 100, 1000):
        cells = np.rint(known @ np.linalg.pinv(basis))
        near = np.abs(cells).max(1) <= reach
        basis = np.linalg.lstsq(cells[near], known[near], rcond=None)[0]
    to_cells = np.linalg.pinv(basis)
    on_grid = np.linalg.norm(np.rint(known @ to_cells) @ basis - known, axis=1) < 0.2 * np.linalg.norm(basis[0])
    if on_grid.mean() < 0.9:
        return None
    return np.rint(offsets @ to_cells).clip(-(1 << 19), 1 << 19).astype(np.int64) @ np.array(_STEPS)


def _shortest_steps(voxels: np.ndarray) -> np.ndarray:
    """The three shortest steps between `voxels` [V, 3] that are about square to one another, as rows."""
    steps = (voxels[:, None] - voxels).reshape(-1, 3)
    lengths = np.linalg.norm(steps, axis=1)
    usable = lengths > 1e-3 * lengths.max()
    basis = np.zeros((3, 3))
    for axis in basis:
        axis[:] = steps[np.where(usable, lengths, np.inf).argmin()]
        usable &= np.abs(steps @ axis) < 0.2 * lengths * np.linalg.norm(axis)
    return basis
