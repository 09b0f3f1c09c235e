"""Single scans that are already in the map's frame, added up into a map of even density and bounded size."""

import numpy as np

from pointscene_core.prepare.cloud import RawCloud
from pointscene_core.prepare.thinning import GRID_PHASE, thin

BACKLOG = 1_000_000  # points that may wait: a merge costs as much as the whole map, so it is put off until needed
FRINGE = 0.25  # of the hits of an adjacent voxel: one with fewer holds only the tail of that surface's noise


class ScanMap:
    """The mean of the points in each voxel of `voxel_size` metres. Past `max_points`, the farthest are forgotten."""

    def __init__(self, voxel_size: float, max_points: int) -> None:
        self._voxel_size, self._max_points = voxel_size, max_points
        self.reset()

    def reset(self) -> None:
        self._means: np.ndarray = np.empty((0, 3))
        self._hits: np.ndarray = np.empty(0)
        self._waiting: list[np.ndarray] = []

    def add(self, points: np.ndarray) -> None:
        """`points` [N, 3] in metres. Those that are not finite are dropped."""
        if len(finite := points[np.isfinite(points).all(axis=1)]):
            self._waiting.append(finite)
        if sum(map(len, self._waiting)) > BACKLOG:
            self._merge()

    def cloud(self) -> RawCloud:
        """Without the voxels that only noise hits, which would thicken every surface for as long as it is watched."""
        if self._waiting:
            self._merge()
        voxels, solid = np.floor(self._means / self._voxel_size + GRID_PHASE), np.ones(len(self._hits), bool)
        for shift in 0, 1:  # Two voxels that share a face share a cube of eight in one of these grids.
            centers, cube = thin(np.floor((voxels + shift) / 2), 1.0)
            most = np.zeros(len(centers))
            np.maximum.at(most, cube, self._hits)
            solid &= self._hits >= FRINGE * most[cube]
        return RawCloud(self._means[solid])

    def _merge(self) -> None:
        points = np.concatenate([self._means, *self._waiting])
        weights = np.concatenate([self._hits, np.ones(len(points) - len(self._hits))])
        voxel = thin(points, self._voxel_size)[1]
        hits = np.bincount(voxel, weights).astype(float)
        means = np.stack([np.bincount(voxel, weights * axis) for axis in points.T], axis=1) / hits[:, None]
        if len(means) > self._max_points:
            distances = np.linalg.norm(means - np.median(self._waiting[-1], axis=0), axis=1)
            near = np.argpartition(distances, self._max_points)[: self._max_points]
            means, hits = means[near], hits[near]
        self._means, self._hits, self._waiting = means, hits, []
