"""A room's outline as one simple ring."""

import numpy as np
import shapely
from scipy.spatial import Delaunay
from shapely.ops import nearest_points

NARROWEST = 0.46  # metres: a strip that is narrower is the inside of a wall
THIN = 0.05  # metres: a partition thinner than this has no inside
_SLIT = 0.06  # metres, the width of the cut that leads to a room within a room
_CUT_CORNER = 0.8  # metres: a shorter link across a wall only cuts its corner
_GRID = 1e-6  # metres: on a fixed grid, edges that nearly coincide cannot make an overlay fail


def both(a: shapely.Geometry, b: shapely.Geometry) -> shapely.MultiPolygon:
    """The area that `a` and `b` share."""
    return shapely.MultiPolygon(_polygons(shapely.intersection(a, b, grid_size=_GRID)))


def minus(a: shapely.Geometry, b: shapely.Geometry) -> shapely.MultiPolygon:
    """The area of `a` outside `b`."""
    return shapely.MultiPolygon(_polygons(shapely.difference(a, b, grid_size=_GRID)))


def spanned(places: np.ndarray, longest: float, walls: shapely.Geometry) -> shapely.Geometry:
    """The area enclosed by links between neighbouring `places` [n, 2], of under `longest` metres and across no wall."""
    if len(places) < 4:  # too few to triangulate
        return shapely.convex_hull(shapely.multipoints(places))
    mesh = Delaunay(places - places[0], qhull_options="QJ")
    sides = places[mesh.simplices[:, [[1, 2], [2, 0], [0, 1]]]]  # in the order of `mesh.neighbors`
    lengths = np.linalg.norm(sides[:, :, 0] - sides[:, :, 1], axis=2)
    linked = lengths < longest
    long = linked & (lengths > _CUT_CORNER)
    linked[long] = ~shapely.intersects(walls, shapely.linestrings(sides[long]))
    kept = np.append(linked.all(1), False)
    border = shapely.linestrings(sides[kept[:-1, None] & ~kept[mesh.neighbors]])
    return shapely.union_all(shapely.get_parts(shapely.polygonize([shapely.union_all(border)])))


def wide_parts(shape: shapely.Geometry, walls: np.ndarray) -> list[shapely.Polygon]:
    """The pieces of `shape` that are left once its narrow strips are gone, those behind its `walls` [W, 4] too."""
    backs = shapely.buffer(shapely.linestrings(walls.reshape(-1, 2, 2)), -THIN / 5, single_sided=True)
    cores = _polygons(shapely.buffer(minus(shape, shapely.union_all(backs)), -NARROWEST / 2, join_style="mitre"))
    parts = []
    for core in sorted(cores, key=shapely.area, reverse=True):
        if pieces := _polygons(both(shape, shapely.buffer(core, NARROWEST / 2 + THIN / 4, join_style="mitre"))):
            parts.append(max(pieces, key=shapely.area))
            shape = minus(shape, parts[-1])
    return parts


def without_holes(shapes: list[shapely.Polygon]) -> list[shapely.Polygon]:
    """Each shape with its pillars filled in, and with a slit from its outside to each hole that holds another."""
    tree, simple = shapely.STRtree(shapely.point_on_surface(shapes)), []
    for shape in shapes:
        whole = shapely.Polygon(shape.exterior) if shape.interiors else shape
        for ring in shape.interiors:
            if len(tree.query(hole := shapely.Polygon(ring), "contains")):
                slit = shapely.LineString(nearest_points(whole.exterior, ring))
                parts = _polygons(minus(minus(whole, hole), shapely.buffer(slit, _SLIT / 2, cap_style="square")))
                whole = max(parts, key=shapely.area, default=whole)
        simple.append(whole)
    return simple


def corners_of(shape: shapely.Polygon) -> np.ndarray:
    """The corners [P, 2], anticlockwise, but for those on a straight side and those of partitions with no inside."""
    ring = shapely.get_coordinates(shapely.orient_polygons(shape).exterior)[:-1]
    corners = (ring @ np.array([1, 1j])).tolist()
    k = passed = 0
    while passed < len(corners) > 2:
        k %= len(corners)
        back, ahead = corners[k - 1] - corners[k], corners[(k + 1) % len(corners)] - corners[k]
        turn = back.conjugate() * ahead
        if abs(back) < THIN or abs(turn.imag) < (THIN if turn.real > 0 else 1e-3) * max(abs(back), abs(ahead)):
            del corners[k]
            k, passed = k - 1, 0
        else:
            k, passed = k + 1, passed + 1
    return np.array(corners, complex).view(np.float64).reshape(-1, 2)


def _polygons(shape: shapely.Geometry) -> list[shapely.Polygon]:
    return [part for part in shapely.get_parts(shape) if isinstance(part, shapely.Polygon) and not part.is_empty]
