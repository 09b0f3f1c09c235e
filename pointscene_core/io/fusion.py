"""Depth images and their poses, fused into a truncated signed distance field by Open3D, in bounded memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.geometry.similarity import Similarity
from pointscene_core.prepare.cloud import RawCloud
from pointscene_core.prepare.tsdf import zero_crossing

BLOCK_SIDE = 8  # voxels
BLOCK_BYTES = BLOCK_SIDE**3 * 8  # a float32 distance and weight for each voxel
TRUNCATION = 3.0  # voxels
MAX_WEIGHT = 16.0  # A voxel remembers about this many images, so a chair that was carried off fades.
BATCH = 2048  # Open3D doubles its table whenever a call could overflow it, so calls stay within this spare room.
STRIDE = 4  # Open3D finds the blocks near the surface from every fourth pixel.

# Image.encoding: the pixel's type, and metres per unit (REP 118).
ENCODINGS = {"16UC1": ("u2", 0.001), "mono16": ("u2", 0.001), "32FC1": ("f4", 1.0)}


@dataclass(frozen=True, eq=False)
class DepthImage:
    """`depth` [H, W] in float32 metres along the optical axis, 0 where unknown; `intrinsics` [3, 3] in pixels."""

    depth: np.ndarray
    intrinsics: np.ndarray


def decode_depth(image: Any, info: Any) -> DepthImage:
    """From a rectified sensor_msgs/Image and its CameraInfo."""
    if image.encoding not in ENCODINGS:
        raise InputError(f"the depth image's encoding is {image.encoding!r}, not one of {', '.join(ENCODINGS)}")
    datatype, metres = ENCODINGS[image.encoding]
    dtype = np.dtype((">" if image.is_bigendian else "<") + datatype)
    if image.step < image.width * dtype.itemsize or len(image.data) < image.height * image.step:
        raise InputError("the depth image is truncated: its step or its data are too short for its size")
    intrinsics = _intrinsics(info, image.width, image.height)
    pixels: np.ndarray = np.ndarray((image.height, image.width), dtype, image.data, 0, (image.step, dtype.itemsize))
    depth = np.where(np.isfinite(pixels) & (pixels > 0), pixels, 0).astype(np.float32) * np.float32(metres)
    return DepthImage(depth, intrinsics)


def _intrinsics(info: Any, width: int, height: int) -> np.ndarray:
    """[3, 3] for an image of this size. A CameraInfo describes the whole sensor, which may be cropped and binned."""
    whole = np.array(np.reshape(info.p, (3, 4))[:, :3] if info.p[0] else np.reshape(info.k, (3, 3)), np.float64)
    if not (np.isfinite(whole).all() and whole[0, 0] > 0 and whole[1, 1] > 0):
        raise InputError("the camera info has no focal length: the camera is not calibrated")
    if (width, height) == (info.width, info.height):  # Some drivers calibrate the binned image, and still say binning.
        return whole
    window, across, down = info.roi, max(info.binning_x, 1), max(info.binning_y, 1)  # REP 104
    expected = (window.width or info.width) // across, (window.height or info.height) // down
    if (width, height) != expected:
        raise InputError(
            f"the depth image is {width} x {height} but its camera info is for {expected[0]} x {expected[1]}"
        )
    whole[:2, 2] -= window.x_offset, window.y_offset
    return whole / [[across], [down], [1]]


class DepthFusion:
    """A map of at most `megabytes`. Once it is full, the blocks farthest from the camera are forgotten."""

    def __init__(self, voxel_size: float = 0.03, max_depth: float = 5.0, megabytes: int = 256) -> None:
        try:
            import open3d
        except ImportError as error:
            raise InputError(f"depth fusion needs Open3D, from the extra `fuse` of pointscene: {error}") from error
        self._open3d = open3d
        self._voxel_size, self._max_depth = voxel_size, max_depth
        self._max_blocks = megabytes * 2**20 // BLOCK_BYTES
        self._grid = open3d.t.geometry.VoxelBlockGrid(
            ("tsdf", "weight"),
            (open3d.core.float32,) * 2,
            ((1,), (1,)),
            voxel_size,
            BLOCK_SIDE,
            self._max_blocks + BATCH,
        )
        self._origin = np.zeros(3)  # Open3D computes in float32, so the grid lies around the first camera.

    @property
    def fill(self) -> float:
        """The share of the memory that is in use."""
        return float(self._grid.hashmap().size() / self._max_blocks)

    def reset(self) -> None:
        self._forget(*self._blocks())

    def integrate(self, image: DepthImage, camera: Similarity) -> None:
        """`camera` takes the optical frame (x right, y down, z forward) to the map's."""
        if not self._grid.hashmap().size():
            self._origin = camera.translation.round()
        view = Similarity(camera.rotation, camera.translation - self._origin).inverse()
        tensor = self._open3d.core.Tensor
        depth = self._open3d.t.geometry.Image(tensor(np.ascontiguousarray(image.depth)))
        extrinsics = tensor(np.vstack([np.column_stack([view.rotation, view.translation]), [0, 0, 0, 1]]))

        height, width = np.array(image.depth.shape) // STRIDE * STRIDE
        probes = image.depth[:height:STRIDE, :width:STRIDE]
        if ((probes > 0) & (probes < self._max_depth)).any():
            arguments = (depth, tensor(image.intrinsics), extrinsics, 1.0, self._max_depth, TRUNCATION)
            self._allocate(self._grid.compute_unique_block_coordinates(*arguments).numpy(), view)

        # Every block in sight is updated, near a surface or not: seeing through an object is what removes it.
        keys, slots = self._blocks()
        seen = self._in_sight(view.apply(self._centers(keys)), image)
        # Open3D rounds pixel coordinates down, where ROS puts whole numbers at pixel centres.
        intrinsics = tensor(image.intrinsics + np.array([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]))
        for start in range(0, len(seen), BATCH):
            self._grid.integrate(
                tensor(keys[seen[start:][:BATCH]]), depth, intrinsics, extrinsics, 1.0, np.inf, TRUNCATION
            )
        weights = self._voxels("weight")
        weights[slots[seen]] = np.minimum(weights[slots[seen]], MAX_WEIGHT)

    def surface(self) -> RawCloud:
        """The zero crossings, in the map's frame. Open3D's own miss a wall that runs through voxel centres."""
        voxels = self.voxels()
        if voxels.distances is None or not voxels.distances.min(initial=0) < 0 < voxels.distances.max(initial=0):
            return RawCloud(np.empty((0, 3)))
        return zero_crossing(voxels.points, voxels.distances)

    def voxels(self) -> RawCloud:
        """Observed voxels within the truncation distance, with their signed distances in metres."""
        keys, slots = self._blocks()
        distances = self._voxels("tsdf")[slots]
        block, z, y, x = np.nonzero((self._voxels("weight")[slots] > 0) & (np.abs(distances) < 1))
        points = (keys[block] * BLOCK_SIDE + np.stack([x, y, z], axis=1)) * self._voxel_size + self._origin
        return RawCloud(points, distances=distances[block, z, y, x] * (TRUNCATION * self._voxel_size))

    def _voxels(self, attribute: str) -> np.ndarray:
        """A writable view [slot, z, y, x]."""
        return self._grid.attribute(attribute).numpy()[..., 0]

    def _blocks(self) -> tuple[np.ndarray, np.ndarray]:
        """The blocks in use: their coordinates [B, 3] and their slots [B] in the table."""
        table = self._grid.hashmap()
        slots = table.active_buf_indices().numpy() if table.size() else np.empty(0, np.int32)
        return table.key_tensor().numpy()[slots], slots

    def _centers(self, keys: np.ndarray) -> np.ndarray:
        return (keys + 0.5) * (BLOCK_SIDE * self._voxel_size)

    def _allocate(self, wanted: np.ndarray, view: Similarity) -> None:
        table, tensor = self._grid.hashmap(), self._open3d.core.Tensor
        new = wanted[~table.find(tensor(wanted))[1].numpy()]
        if table.size() + len(new) > self._max_blocks:
            keys, slots = self._blocks()
            ranges = np.linalg.norm(view.apply(self._centers(np.concatenate([keys, new]))), axis=1)
            far = np.ones(len(ranges), bool)
            far[np.argsort(ranges)[: self._max_blocks]] = False
            self._forget(keys[far[: len(keys)]], slots[far[: len(keys)]])
            new = new[~far[len(keys) :]]
        if len(new):
            table.activate(tensor(new))

    def _forget(self, keys: np.ndarray, slots: np.ndarray) -> None:
        """Open3D hands a freed slot to the next block as it is."""
        if len(keys):
            self._voxels("tsdf")[slots] = self._voxels("weight")[slots] = 0
            self._grid.hashmap().erase(self._open3d.core.Tensor(keys))

    def _in_sight(self, centers: np.ndarray, image: DepthImage) -> np.ndarray:
        """Indices of the blocks that reach into the frustum, from their `centers` [B, 3] in the optical frame."""
        (fx, _, cx), (_, fy, cy), _ = image.intrinsics
        height, width = image.depth.shape
        sides = np.array([[fx, 0, cx], [-fx, 0, width - cx], [0, fy, cy], [0, -fy, height - cy]])
        reach = BLOCK_SIDE * self._voxel_size
        inside = (centers @ (sides.T / np.linalg.norm(sides, axis=1)) > -reach).all(axis=1)
        return np.flatnonzero(inside & (centers[:, 2] < self._max_depth + reach))
