"""Meshes that need not be watertight, as occupancy grids and labelled training points."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
from scipy.ndimage import uniform_filter

from pointscene_core.errors import InputError
from pointscene_core.models.shape.config import ShapeConfig
from pointscene_core.scene import Mesh, Shape

SIDE = 64
POOL = 16384  # training cells kept for each shape
_THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
_STEP = 0.6  # cells between samples of a triangle: under 1/sqrt(2), so that a flat face has no gaps


def voxelize(mesh: Mesh) -> np.ndarray:
    """Solid occupancy of [-0.5, 0.5]^3, [SIDE, SIDE, SIDE] bool, indexed x, y, z.

    A cell is solid if a triangle crosses it, or if it is hidden from the four sides and from above. Unlike a flood
    fill, this loses only the cells in line with a hole, and fills models that have no underside.
    """
    surface = np.zeros((SIDE, SIDE, SIDE), np.bool_)
    _mark_triangles((mesh.vertices[mesh.faces].astype(np.float64) + 0.5) * SIDE, surface)
    solid = np.ones_like(surface)
    for axis, backwards in ((0, False), (0, True), (1, False), (1, True), (2, True)):
        view = np.flip(surface, axis) if backwards else surface
        first = np.where(view.any(axis, keepdims=True), view.argmax(axis, keepdims=True), SIDE).astype(np.uint8)
        depth = np.arange(SIDE, dtype=np.uint8).reshape([-1 if a == axis else 1 for a in range(3)])
        solid &= (np.flip(depth, axis) if backwards else depth) >= first
    return solid


def encoder_grids(shapes: Sequence[Shape], config: ShapeConfig) -> np.ndarray:
    """The solid share of each of the encoder's cells, [S, grid, grid, grid] uint8 from 0 to 255."""
    with ThreadPoolExecutor(_THREADS) as pool:
        return np.stack(list(pool.map(lambda shape: _coarsen(_solid(shape), config.grid), shapes)))


def training_cells(shapes: Sequence[Shape], config: ShapeConfig) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`encoder_grids`, [S, POOL] int32 flat indices of cells drawn from each shape, and `voxelize` as bits."""

    def draw(row: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        solid = _solid(shapes[row])
        total = np.cumsum(_surface_weights(solid) if config.near_surface else _balanced_weights(solid), dtype=float)
        strata = (np.arange(POOL) + np.random.default_rng(row).random(POOL)) / POOL
        cells = np.searchsorted(total, strata * total[-1]).astype(np.int32)
        return _coarsen(solid, config.grid), cells, np.packbits(solid, bitorder="little")

    with ThreadPoolExecutor(_THREADS) as pool:
        grids, cells, bits = zip(*pool.map(draw, range(len(shapes))), strict=True)
    return np.stack(grids), np.stack(cells), np.stack(bits)


def _solid(shape: Shape) -> np.ndarray:
    if len(shape.mesh.faces) == 0 or not np.all(np.abs(shape.mesh.vertices) <= 0.51):
        raise InputError(f"the shape {shape.name!r} must have triangles, all within [-0.5, 0.5]^3")
    return voxelize(shape.mesh)


def _coarsen(solid: np.ndarray, grid: int) -> np.ndarray:
    k = SIDE // grid
    count = np.zeros((grid, grid, grid), np.float32)
    for x, y, z in np.ndindex(k, k, k):
        count += solid[x::k, y::k, z::k]
    return (count * (255 / k**3)).astype(np.uint8)


def _balanced_weights(solid: np.ndarray) -> np.ndarray:
    count = int(np.count_nonzero(solid))
    return np.where(solid, 1 / count, 1 / max(solid.size - count, 1))


def _surface_weights(solid: np.ndarray) -> np.ndarray:
    """High on both sides of the surface, and highest inside legs and boards."""
    around = uniform_filter(solid.astype(np.float32), 5, mode="nearest")
    spread = np.sqrt(np.abs(around * (1 - around)))
    return 0.03 + spread * (1 + 8 * solid * (1 - around) ** 2)


@numba.njit(cache=True, nogil=True)
def _mark_triangles(triangles: np.ndarray, surface: np.ndarray) -> None:
    """Sweep each of [F, 3, 3] triangles, in cell units, with lines parallel to its shortest edge."""
    lengths = np.empty(3)
    for corners in triangles:
        apex = 0
        for k in range(3):
            p, q = corners[(k + 1) % 3], corners[(k + 2) % 3]
            lengths[k] = ((p[0] - q[0]) ** 2 + (p[1] - q[1]) ** 2 + (p[2] - q[2]) ** 2) ** 0.5
            if lengths[k] < lengths[apex]:
                apex = k
        a, b, c = corners[apex], corners[(apex + 1) % 3], corners[(apex + 2) % 3]
        lines = int(max(lengths[0], lengths[1], lengths[2]) / _STEP) + 1
        for line in range(lines + 1):
            u = line / lines
            steps = int(u * lengths[apex] / _STEP) + 1
            for step in range(steps + 1):
                v = u * step / steps
                x = int(a[0] + u * (b[0] - a[0]) + v * (c[0] - b[0]) + 1e-6)
                y = int(a[1] + u * (b[1] - a[1]) + v * (c[1] - b[1]) + 1e-6)
                z = int(a[2] + u * (b[2] - a[2]) + v * (c[2] - b[2]) + 1e-6)
                surface[min(max(x, 0), SIDE - 1), min(max(y, 0), SIDE - 1), min(max(z, 0), SIDE - 1)] = True
