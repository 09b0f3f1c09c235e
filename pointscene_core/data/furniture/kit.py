"""A kit of closed solids. Metres and radians; +x is the front and +z the top."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import pairwise

import numpy as np

from pointscene_core.scene import Mesh

Point = Sequence[float]
Span = float | tuple[float, float]  # two ends in either order, or a length centred on zero

SIDES = (-1, 1)
CORNERS = ((-1, -1), (1, -1), (1, 1), (-1, 1))
_BOX = np.array([[x, y, z] for z in (4, 5) for x, y in ((0, 2), (1, 2), (1, 3), (0, 3))])
_QUADRANTS = np.repeat(np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]), 3, axis=0)
_ARC_ANGLES = np.radians([0, 45, 90, 90, 135, 180, 180, 225, 270, 270, 315, 360])
_ARCS = np.stack([np.cos(_ARC_ANGLES), np.sin(_ARC_ANGLES)], 1)


def around(centre: float, length: float) -> tuple[float, float]:
    return centre - length / 2, centre + length / 2


def ends(span: Span) -> tuple[float, float]:
    return span if isinstance(span, tuple) else (-span / 2, span / 2)


def divide(span: Span, count: int, gap: float = 0.0) -> list[tuple[float, float]]:
    """`count` equal parts of a rising span, each shortened by `gap`."""
    low, high = ends(span)
    step = (high - low) / count
    return [around(low + (i + 0.5) * step, step - gap) for i in range(count)]


@cache
def _skin(rings: int, sides: int) -> np.ndarray:
    """Faces over a stack of rings. The caps are ladders, which close thin bent outlines as well as convex ones."""
    grid = np.arange(rings * sides).reshape(rings, sides)
    following = np.roll(grid, -1, axis=1)
    walls = np.stack([grid[:-1], following[:-1], following[1:], grid[1:]], -1).reshape(-1, 4)
    rung = np.arange(sides // 2 - 1)
    cap = np.stack([rung, rung + 1, sides - 2 - rung, sides - 1 - rung], 1)
    quads = np.concatenate([walls, cap[:, ::-1], cap + grid[-1, 0]])
    return quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


@cache
def _outline(sides: int, power: float) -> np.ndarray:
    """[sides, 2] points of a superellipse that spans [-1, 1]: power 2 is a circle, and 8 nearly a square."""
    angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    circle = np.stack([np.cos(angles), np.sin(angles)], 1)
    outline = np.sign(circle) * np.abs(circle) ** (2 / power)
    return outline / outline.max(0)


class Model:
    """Collects solids, which may overlap, and the surfaces that things can stand on."""

    def __init__(self) -> None:
        self._vertices: list[np.ndarray] = []
        self._faces: list[np.ndarray] = []
        self.tops: list[tuple[float, ...]] = []

    def top(self, x: Span, y: Span, z: float) -> None:
        """Mark a surface. `placed` does not move it."""
        (x0, x1), (y0, y1) = sorted(ends(x)), sorted(ends(y))
        self.tops.append((x0, y0, x1, y1, z))

    def loft(self, rings: np.ndarray) -> None:
        """A solid through `rings` [R, N, 3], N even."""
        self._vertices.append(rings.reshape(-1, 3))
        self._faces.append(_skin(*rings.shape[:2]))

    def box(self, x: Span, y: Span, z: Span) -> None:
        self._vertices.append(np.array((*ends(x), *ends(y), *ends(z)), float)[_BOX])
        self._faces.append(_skin(2, 4))

    def slab(self, x: Span, y: Span, z: Span) -> None:
        """A box that things can stand on."""
        self.box(x, y, z)
        self.top(x, y, max(ends(z)))

    def cushion(self, x: Span, y: Span, z: Span, radius: float = 0.04, soft: bool = True) -> None:
        """A box with rounded upright edges and, if `soft`, a rounded top and bottom."""
        (x0, x1), (y0, y1), (z0, z1) = sorted(ends(x)), sorted(ends(y)), sorted(ends(z))
        radius = min(radius, 0.49 * (x1 - x0), 0.49 * (y1 - y0))
        rise = min(radius, 0.45 * (z1 - z0))
        core = _QUADRANTS * ((x1 - x0) / 2 - radius, (y1 - y0) / 2 - radius) + ((x0 + x1) / 2, (y0 + y1) / 2)
        profile = [(0.3, z0), (1, z0 + rise), (1, z1 - rise), (0.3, z1)] if soft else [(1, z0), (1, z1)]
        self._stack(core, radius * _ARCS, profile)

    def lathe(
        self,
        profile: Sequence[tuple[float, float]],
        at: Point = (0, 0),
        stretch: Point = (1, 1),
        power: float = 2,
        sides: int = 12,
    ) -> None:
        """Turn (radius, z) pairs about an upright axis. A profile that comes back down makes a bowl."""
        self._stack(np.asarray(at), _outline(sides, power) * stretch, profile)

    def _stack(self, core: np.ndarray, outline: np.ndarray, profile: Sequence[tuple[float, float]]) -> None:
        levels = np.array(profile)
        rings = np.empty((len(levels), len(outline), 3))
        rings[..., :2] = core + levels[:, :1, None] * outline
        rings[..., 2] = levels[:, 1:]
        self.loft(rings)

    def ball(self, centre: Point, radii: Point, lumps: np.ndarray | None = None) -> None:
        """An ellipsoid. `lumps` [5, 8, 1] change its radius by that share."""
        self.lathe([(0.35, -1), (0.82, -0.6), (1, 0), (0.82, 0.6), (0.35, 1)], sides=8)
        scale = 1 if lumps is None else 1 + lumps.reshape(-1, 1)
        self._vertices[-1] = self._vertices[-1] * scale * radii + centre

    def rod(self, start: Point, end: Point, radius: float, end_radius: float | None = None, sides: int = 4) -> None:
        """A straight bar, square unless it has more `sides`."""
        dx, dy, dz = (b - a for a, b in zip(start, end, strict=True))
        length = math.hypot(dx, dy, dz)
        dx, dy, dz = dx / length, dy / length, dz / length
        if abs(dz) > 0.7:
            norm = math.hypot(dx, dz)
            ux, uy, uz = dz / norm, 0.0, -dx / norm
        else:
            norm = math.hypot(dx, dy)
            ux, uy, uz = -dy / norm, dx / norm, 0.0
        section = _outline(sides, 2) @ [(ux, uy, uz), (dy * uz - dz * uy, dz * ux - dx * uz, dx * uy - dy * ux)]
        self.loft(np.array([section * radius + start, section * (end_radius or radius) + end]))

    def tube(self, path: Sequence[Point], radius: float, sides: int = 4) -> None:
        for start, end in pairwise(path):
            self.rod(start, end, radius, sides=sides)

    def sheet(self, x: np.ndarray | float, y: np.ndarray, z: np.ndarray, thickness: Point | np.ndarray) -> None:
        """The solid between a surface, whose coordinates broadcast to [U, V], and its copy moved by `thickness`."""
        front = np.stack(np.broadcast_arrays(x, y, z), -1)
        self.loft(np.concatenate([front, (front + thickness)[:, ::-1]], 1))

    @contextmanager
    def placed(self, at: Point = (0, 0, 0), yaw: float = 0, pitch: float = 0, roll: float = 0) -> Iterator[None]:
        """Turn, then move, the solids added in the block. A positive pitch tips the top towards +x."""
        first = len(self._vertices)
        yield
        (cy, sy), (cp, sp), (cr, sr) = ((math.cos(angle), math.sin(angle)) for angle in (yaw, pitch, roll))
        turned_axes = np.array(
            [
                (cy * cp, sy * cp, -sp),
                (cy * sp * sr - sy * cr, sy * sp * sr + cy * cr, cp * sr),
                (cy * sp * cr + sy * sr, sy * sp * cr - cy * sr, cp * cr),
            ]
        )
        shift = np.array(at)
        self._vertices[first:] = [vertices @ turned_axes + shift for vertices in self._vertices[first:]]

    def mesh(self) -> Mesh:
        """All the solids, each wound so that its faces point outwards."""
        vertex_counts, face_counts = np.array([[len(v) for v in self._vertices], [len(f) for f in self._faces]])
        vertices = np.concatenate(self._vertices)
        faces = np.concatenate(self._faces) + np.repeat(vertex_counts.cumsum() - vertex_counts, face_counts)[:, None]
        (ax, bx, cx), (ay, by, cy), (az, bz, cz) = vertices.T[:, faces.T]
        signed = ax * (by * cz - bz * cy) + ay * (bz * cx - bx * cz) + az * (bx * cy - by * cx)
        inside_out = np.repeat(np.add.reduceat(signed, face_counts.cumsum() - face_counts) < 0, face_counts)
        faces[inside_out] = faces[inside_out, ::-1]
        return Mesh(vertices, faces)
