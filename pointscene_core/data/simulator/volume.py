"""Depth images fused into a truncated signed distance field (Curless and Levoy, 1996), and what mappers do to it."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from pointscene_core.data.simulator.plan import Plan
from pointscene_core.data.simulator.render import NEAR, Cameras, Frames
from pointscene_core.data.simulator.stage import SHELL

_UNMEASURED = np.float32(1e4)  # metres: a pixel without depth puts its voxels too far behind it to change them


@dataclass(eq=False)
class Volume:
    """A grid [X, Y, Z] of `voxel` metres whose first sample is at `origin` [3].

    `field` is the distance to a surface, positive in free space and NaN where unknown. `closest` is how near to a
    measured surface along its ray any view put a voxel, and `owner` that surface's owner.
    """

    origin: np.ndarray
    voxel: float
    field: np.ndarray
    closest: np.ndarray
    owner: np.ndarray

    def coordinates(self, axis: int) -> np.ndarray:
        return (self.origin[axis] + self.voxel * np.arange(self.field.shape[axis])).astype(np.float32)


def fuse(frames: Frames, cameras: Cameras, bounds: np.ndarray, voxel: float, band: float, carving: float) -> Volume:
    """Fuse within `bounds` [2, 3], truncating at `band` metres. Free space counts `carving` times as much as a surface,
    so the higher it is, the more thin parts vanish."""
    shape = tuple(np.ceil((bounds[1] - bounds[0]) / voxel).astype(int) + 1)
    total, weight = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    closest, owner = np.full(shape, 1e3, np.float32), np.full(shape, SHELL, np.int16)
    # Scaling by the slant turns a difference in depth into about the distance from the surface.
    slant = np.maximum(frames.cosine, 0.4) * np.linalg.norm(cameras.rays(), axis=-1)
    origins = (cameras.origins - bounds[0]) / voxel
    _integrate(
        np.stack([frames.depth, slant], -1), frames.owner, origins, cameras.axes * voxel, cameras.focal, band, carving,
        total, weight, closest, owner,
    )  # fmt: skip
    with np.errstate(invalid="ignore"):
        return Volume(bounds[0], voxel, total / weight, closest, owner)


def smooth(volume: Volume, amount: float) -> None:
    """Blur the known voxels with the kernel (`amount`, 1, `amount`) along each axis."""
    known = volume.field == volume.field
    total, weight = np.where(known, volume.field, np.float32(0)), known.astype(np.float32)
    _, rows, layers = known.shape
    for values in (total.reshape(-1), weight.reshape(-1)):
        for stride in (1, layers, rows * layers):
            share = values * np.float32(amount)
            values[stride:] += share[:-stride]
            values[:-stride] += share[stride:]
    inner = (slice(1, -1),) * 3  # the flat shifts wrap around at the faces
    np.divide(total[inner], weight[inner], out=volume.field[inner], where=known[inner])


def fill_shadows(volume: Volume, reach: float) -> None:
    """Take unknown space within `reach` metres behind a surface for solid, as meshers that close holes do."""
    np.copyto(volume.field, -volume.voxel / 2, where=np.isnan(volume.field) & (volume.closest < reach))


def close_room(volume: Volume, plan: Plan, snap: float) -> None:
    """Make the surface watertight as headsets do: unknown space is free, so objects become hollow shells, and flat
    walls, floor and ceiling bound everything, absorbing what was measured of them within `snap` metres."""
    x, y, z = volume.coordinates(0)[:, None], volume.coordinates(1)[None], volume.coordinates(2)
    gap, inside = np.full(volume.field.shape[:2], 1e3, np.float32), np.zeros(volume.field.shape[:2], bool)
    for side in (side for room in plan.rooms for side in room.sides):
        along, out = side.origin.locate(x, y)
        gap = np.minimum(gap, np.hypot(along - np.clip(along, 0, side.length), out))
        inside ^= ((side.start[1] > y) != (side.end[1] > y)) & ((out > 0) == (side.end[1] > side.start[1]))
    room = np.minimum(np.where(inside, gap, -gap)[..., None], np.minimum(z, plan.height - z))
    np.copyto(volume.field, volume.voxel * 0.7, where=np.isnan(volume.field))
    volume.field += (volume.owner == SHELL) * np.float32(snap)
    np.copyto(volume.owner, SHELL, where=room < 0)
    volume.field = np.minimum(volume.field, room)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _integrate(
    pixels: np.ndarray, seen: np.ndarray, origins: np.ndarray, axes: np.ndarray, focal: float, band: float,
    carving: float, total: np.ndarray, weight: np.ndarray, closest: np.ndarray, owner: np.ndarray,
) -> None:  # fmt: skip
    """`origins` are in voxels and `axes` turn voxels into metres. Each column is clipped to each camera's frustum.

    A column takes three short loops without branches, so that all but the look-ups in the image are vectorised.
    """
    height, width, layers = seen.shape[1], seen.shape[2], total.shape
    pixels, seen = pixels.reshape(-1, 2), seen.reshape(-1)
    total, weight, closest, owner = total.reshape(-1), weight.reshape(-1), closest.reshape(-1), owner.reshape(-1)
    depths, zooms = np.empty(layers[2], np.float32), np.empty(layers[2], np.float32)
    cells, gaps, whose = np.empty(layers[2], np.int32), np.empty(layers[2], np.float32), np.empty(layers[2], np.int16)
    tan_x, tan_y = (width / 2 - 0.01) / focal, (height / 2 - 0.01) / focal
    for c in range(len(origins)):
        far = 0.0
        for pixel in range(c * height * width, (c + 1) * height * width):
            far = max(far, pixels[pixel, 0] + 3 * band)
        dx, dy, dz = axes[c, 0, 2], axes[c, 1, 2], axes[c, 2, 2]
        slopes = (tan_x * dz - dx, tan_x * dz + dx, tan_y * dz - dy, tan_y * dz + dy, dz, -dz)
        for i in range(layers[0]):
            for j in range(layers[1]):
                a, b, up = i - origins[c, 0], j - origins[c, 1], -origins[c, 2]
                x = axes[c, 0, 0] * a + axes[c, 0, 1] * b + dx * up
                y = axes[c, 1, 0] * a + axes[c, 1, 1] * b + dy * up
                z = axes[c, 2, 0] * a + axes[c, 2, 1] * b + dz * up
                offsets = (tan_x * z - x, tan_x * z + x, tan_y * z - y, tan_y * z + y, z - NEAR, far - z)
                first, last = 0.0, layers[2] - 1.0
                for plane in range(6):
                    if slopes[plane] > 1e-9:
                        first = max(first, -offsets[plane] / slopes[plane])
                    elif slopes[plane] < -1e-9:
                        last = min(last, -offsets[plane] / slopes[plane])
                    elif offsets[plane] < 0:
                        last = -1.0
                if first > last:
                    continue
                start, count = int(np.ceil(first)), int(last) + 1 - int(np.ceil(first))
                for n in range(count):
                    depths[n] = z + dz * (start + n)
                    zooms[n] = focal / depths[n]
                    row = np.int32((y + dy * (start + n)) * zooms[n] + height / 2)
                    cells[n] = row * width + np.int32((x + dx * (start + n)) * zooms[n] + width / 2)
                for n in range(count):
                    cell = np.uint64(c * height * width + cells[n])
                    gap = (pixels[cell, 0] - depths[n]) * pixels[cell, 1]
                    gaps[n], whose[n] = gap - _UNMEASURED * np.float32(pixels[cell, 0] == 0), seen[cell]
                base = (i * layers[1] + j) * layers[2] + start
                for n in range(count):
                    at, zoom, gap, who = np.uint64(base + n), zooms[n], gaps[n], whose[n]
                    old_total, old_weight, old_closest, old_owner = total[at], weight[at], closest[at], owner[at]
                    free = np.float32(old_total + carving * zoom * band), np.float32(old_weight + carving * zoom)
                    surface = old_total + zoom * gap, old_weight + zoom
                    total[at] = free[0] if gap > band else surface[0] if gap > -band else old_total
                    weight[at] = free[1] if gap > band else surface[1] if gap > -band else old_weight
                    nearer = (gap <= band) & (abs(gap) < old_closest)
                    closest[at], owner[at] = abs(gap) if nearer else old_closest, who if nearer else old_owner
