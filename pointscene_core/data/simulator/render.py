"""Depth images of triangles."""

from dataclasses import dataclass

import numpy as np
from numba import njit

NEAR = 0.15  # metres


@dataclass(frozen=True, eq=False)
class Cameras:
    """C pinhole cameras: `origins` [C, 3], and `axes` [C, 3, 3] whose rows point right, down and forward.

    Images are `height` x `width`, centred on the axis, with `focal` in pixels; nothing is seen past the depth `far`.
    """

    origins: np.ndarray
    axes: np.ndarray
    width: int
    height: int
    focal: float
    far: float

    def rays(self) -> np.ndarray:
        """Each pixel's ray [H, W, 3] in its camera's frame, of depth one."""
        v, u = np.indices((self.height, self.width)) + 0.5
        rays = [(u - self.width / 2) / self.focal, (v - self.height / 2) / self.focal, np.ones_like(u)]
        return np.stack(rays, -1).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Frames:
    """[C, H, W] each: `depth` in metres (0 where nothing was measured), the `owner` of the triangle seen, and the
    `cosine` of the angle between the ray and its normal."""

    depth: np.ndarray
    owner: np.ndarray
    cosine: np.ndarray


def render(triangles: np.ndarray, starts: np.ndarray, cameras: Cameras) -> Frames:
    """Rasterise `triangles` [T, 3, 3] float32, of which owner i has the rows from `starts[i]` to `starts[i + 1]`."""
    shape = (len(cameras.origins), cameras.height, cameras.width)
    nearness = np.full(shape, 1 / cameras.far, np.float32)
    owner, distance = np.full(shape, -1, np.int16), np.zeros(shape, np.float32)
    _rasterise(triangles, starts, cameras.origins, cameras.axes, cameras.focal, nearness, owner, distance)
    depth = np.where(owner >= 0, 1 / nearness, np.float32(0))
    return Frames(depth, owner, distance * nearness / np.linalg.norm(cameras.rays(), axis=-1))


def back_project(frames: Frames, cameras: Cameras) -> tuple[np.ndarray, np.ndarray]:
    """The measured points [N, 3] float32, and their owners [N]."""
    depth = frames.depth.reshape(len(frames.depth), -1, 1)
    points = cameras.rays().reshape(-1, 3) @ cameras.axes.astype(np.float32) * depth
    points += cameras.origins[:, None].astype(np.float32)
    rows = np.flatnonzero(depth)
    return points.reshape(-1, 3).take(rows, 0), frames.owner.take(rows)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _rasterise(
    triangles: np.ndarray, starts: np.ndarray, origins: np.ndarray, axes: np.ndarray, focal: float,
    nearness: np.ndarray, owner: np.ndarray, distance: np.ndarray,
) -> None:  # fmt: skip
    """Homogeneous rasterisation (Olano and Greer, 1997), which needs no clipping of triangles that pass the camera.

    A ray is inside a triangle if it has no negative coordinate in the basis of its corners, and the coordinates add up
    to the inverse depth, `nearness`. `distance` is that of the triangle's plane from the camera.
    """
    height, width = nearness.shape[1:]
    tan_x, tan_y = width / 2 / focal, height / 2 / focal
    p, edge = np.empty((3, 3)), np.empty((3, 3))
    low, high = np.empty(3), np.empty(3)
    for who in range(len(starts) - 1):
        for a in range(3):
            low[a], high[a] = 1e9, -1e9
            for t in range(starts[who], starts[who + 1]):
                for i in range(3):
                    low[a], high[a] = min(low[a], triangles[t, i, a]), max(high[a], triangles[t, i, a])
        radius = np.sqrt((high[0] - low[0]) ** 2 + (high[1] - low[1]) ** 2 + (high[2] - low[2]) ** 2) / 2
        for c in range(len(origins)):
            for a in range(3):
                p[0, a] = 0.0
                for b in range(3):
                    p[0, a] += axes[c, a, b] * ((low[b] + high[b]) / 2 - origins[c, b])
            if abs(p[0, 0]) - tan_x * p[0, 2] > radius * np.sqrt(1 + tan_x**2):
                continue
            if abs(p[0, 1]) - tan_y * p[0, 2] > radius * np.sqrt(1 + tan_y**2):
                continue
            for t in range(starts[who], starts[who + 1]):
                for i in range(3):
                    x, y = triangles[t, i, 0] - origins[c, 0], triangles[t, i, 1] - origins[c, 1]
                    z = triangles[t, i, 2] - origins[c, 2]
                    for a in range(3):
                        p[i, a] = axes[c, a, 0] * x + axes[c, a, 1] * y + axes[c, a, 2] * z
                if max(p[0, 2], p[1, 2], p[2, 2]) < NEAR:
                    continue
                left, right, top, bottom = 0.0, width - 1.0, 0.0, height - 1.0
                if min(p[0, 2], p[1, 2], p[2, 2]) > 1e-3:
                    f0, f1, f2 = focal / p[0, 2], focal / p[1, 2], focal / p[2, 2]
                    left = max(left, np.ceil(min(p[0, 0] * f0, p[1, 0] * f1, p[2, 0] * f2) + right / 2))
                    right = min(right, np.floor(max(p[0, 0] * f0, p[1, 0] * f1, p[2, 0] * f2) + right / 2))
                    top = max(top, np.ceil(min(p[0, 1] * f0, p[1, 1] * f1, p[2, 1] * f2) + bottom / 2))
                    bottom = min(bottom, np.floor(max(p[0, 1] * f0, p[1, 1] * f1, p[2, 1] * f2) + bottom / 2))
                    if left > right or top > bottom:
                        continue
                for i in range(3):
                    j, k = (i + 1) % 3, (i + 2) % 3
                    edge[i, 0] = p[j, 1] * p[k, 2] - p[j, 2] * p[k, 1]
                    edge[i, 1] = p[j, 2] * p[k, 0] - p[j, 0] * p[k, 2]
                    edge[i, 2] = p[j, 0] * p[k, 1] - p[j, 1] * p[k, 0]
                volume = edge[0, 0] * p[0, 0] + edge[0, 1] * p[0, 1] + edge[0, 2] * p[0, 2]
                if abs(volume) < 1e-10:
                    continue
                inverse = 1 / volume
                nx = (edge[0, 0] + edge[1, 0] + edge[2, 0]) * inverse
                ny = (edge[0, 1] + edge[1, 1] + edge[2, 1]) * inverse
                nz = (edge[0, 2] + edge[1, 2] + edge[2, 2]) * inverse
                plane, x0 = 1 / np.sqrt(nx * nx + ny * ny + nz * nz), (1 - width) / 2 / focal
                for v in range(int(top), int(bottom) + 1):
                    y, first, last = (v + (1 - height) / 2) / focal, left, right
                    for i in range(3):
                        slope = edge[i, 0] * inverse / focal
                        offset = (edge[i, 0] * x0 + edge[i, 1] * y + edge[i, 2]) * inverse
                        if slope > 1e-12:
                            first = max(first, np.ceil(-offset / slope))
                        elif slope < -1e-12:
                            last = min(last, np.floor(-offset / slope))
                        elif offset < 0:
                            last = -1.0
                    if first > last:
                        continue
                    base, step = nx * x0 + ny * y + nz, nx / focal
                    for u in range(np.uint64(first), np.uint64(last + 1)):  # unsigned indices let it be vectorised
                        near = base + step * np.int32(u)
                        if (nearness[c, v, u] < near) & (near < 1 / NEAR):
                            nearness[c, v, u], owner[c, v, u], distance[c, v, u] = near, who, plane
