"""Setting light objects free, so that they start at rest: on something, and inside nothing.

A simulator throws apart bodies that overlap, and boxes from a scan often do by a few centimetres. Here each solid is
taken as the upright prism around it, which makes the shifts that clear an overlap a matter of plane geometry.
"""

from dataclasses import dataclass, replace

import numpy as np
import shapely

from pointscene_core.geometry.boxes import turn_about_z
from pointscene_core.io.twin.bodies import Body, Inertial

# The kilograms of a usual one, and the cubic metres of its box.
LIGHT = {"chair": (7.0, 0.28), "trash_bin": (1.5, 0.04), "display": (4.5, 0.04)}
MOST_SHIFT = 0.25  # metres, sideways to clear an overlap
MOST_DROP = 0.15  # metres, up or down to a support: a thing that is farther from any hangs on a wall
_MASS_RANGE = (0.4, 4.0)  # times the usual one's, however small or large the box
_PLAY = 0.002  # metres that are left between bodies
_LOW_CENTER = 0.4  # of its height: the centre of mass of a thing that is made to stand


@dataclass(frozen=True, eq=False)
class Prisms:
    """The footprints [K] of a body's solids, and their lowest and highest z [K]."""

    footprints: np.ndarray
    bottoms: np.ndarray
    tops: np.ndarray

    @staticmethod
    def around(body: Body) -> "Prisms":
        solids = body.solids()
        footprints = np.array([shapely.multipoints(vertices[:, :2]).convex_hull for vertices in solids], object)
        return Prisms(footprints, *(np.array([end(vertices[:, 2]) for vertices in solids]) for end in (min, max)))


def set_free(bodies: list[Body], labels: dict[str, str], floor: float) -> list[Body]:
    """One storey's `bodies`, with the light ones freed that can be put at rest. `labels` go by name."""
    bodies, prisms = list(bodies), [Prisms.around(body) for body in bodies]
    light = [row for row, body in enumerate(bodies) if labels.get(body.name) in LIGHT]
    bounds = [shapely.GeometryCollection(list(each.footprints)).envelope for each in prisms]
    neighbours = shapely.STRtree(bounds)
    for row in sorted(light, key=lambda row: prisms[row].bottoms.min()):
        near = [other for other in neighbours.query(bounds[row], "dwithin", 2 * MOST_SHIFT) if other != row]
        others = _joined([prisms[other] for other in near])
        bears = np.repeat([other not in light for other in near], [len(prisms[other].tops) for other in near])
        shift = _shift_to_rest(bodies[row], prisms[row], others, bears.astype(bool), floor)
        if shift is not None:
            inertial = _inertial(bodies[row], *LIGHT[labels[bodies[row].name]])
            bodies[row] = replace(bodies[row], position=bodies[row].position + shift, inertial=inertial)
            prisms[row] = Prisms.around(bodies[row])
    return bodies


def _joined(parts: list[Prisms]) -> Prisms:
    columns = ([getattr(part, name) for part in parts] for name in ("footprints", "bottoms", "tops"))
    return Prisms(*(np.concatenate([[], *column]) for column in columns))


def _base(body: Body) -> shapely.Geometry:
    """The convex area that a body stands on, in the world."""
    vertices = np.concatenate(body.solids())
    return shapely.multipoints(vertices[vertices[:, 2] < vertices[:, 2].min() + 1e-6, :2]).convex_hull


def _shift_to_rest(body: Body, own: Prisms, others: Prisms, bears: np.ndarray, floor: float) -> np.ndarray | None:
    """The least shift [3] that stands a body on the floor, or on `others` where `bears` [K], clear of them all."""
    base, bottom = _base(body), own.bottoms.min()
    if not base.area:
        return None
    middle = np.array(base.centroid.coords[0])
    reach = shapely.Point(0, 0).buffer(MOST_SHIFT)
    levels = np.unique(others.tops[bears & (np.abs(others.tops - bottom) <= MOST_DROP)].round(4))
    for level in [floor] * bool(bottom - floor <= MOST_DROP) + sorted(levels, key=lambda top: abs(top - bottom)):
        allowed = reach
        if level != floor:  # The whole base must lie on the support, or else enough of it.
            support = shapely.union_all(others.footprints[bears & (np.abs(others.tops - level) < _PLAY / 2)])
            support = support.buffer(_PLAY).buffer(-_PLAY - base.exterior.distance(base.centroid))
            allowed = reach & shapely.transform(support, lambda places: places - middle)
        if allowed.is_empty:
            continue
        rise = level - bottom + _PLAY / 2
        allowed = allowed - _clashing_shifts(own, others, rise)
        if not allowed.is_empty:
            return np.append(shapely.shortest_line(allowed, shapely.Point(0, 0)).coords[0], rise)
    return None


def _clashing_shifts(own: Prisms, others: Prisms, rise: float) -> shapely.Geometry:
    """The sideways shifts at which `own`, raised by `rise`, touches `others`: their Minkowski difference."""
    level = (own.bottoms[:, None] + rise < others.tops) & (own.tops[:, None] + rise > others.bottoms)
    rows, columns = np.nonzero(level & shapely.dwithin(own.footprints[:, None], others.footprints, MOST_SHIFT + _PLAY))
    corners = shapely.get_coordinates
    differences = [
        shapely.linestrings((corners(theirs)[:, None] - corners(ours)).reshape(-1, 2))
        for ours, theirs in zip(own.footprints[rows], others.footprints[columns], strict=True)
    ]
    return shapely.union_all(shapely.convex_hull(differences)).buffer(_PLAY, join_style="bevel")


def _inertial(body: Body, usual_mass: float, usual_volume: float) -> Inertial:
    """That of an evenly filled box, with its centre low over the middle of the base: meshes are too rough for more."""
    vertices = turn_about_z(np.concatenate(body.solids()) - body.position, -body.yaw)
    size = np.ptp(vertices, axis=0)
    # Furniture is made of sheets and tubes, so its mass grows with its area.
    mass = usual_mass * float(np.clip((size.prod() / usual_volume) ** (2 / 3), *_MASS_RANGE))
    middle = turn_about_z(_base(body).centroid.coords[0] - body.position[:2], -body.yaw)
    center = np.append(middle, vertices[:, 2].min() + _LOW_CENTER * size[2])
    return Inertial(mass, center, mass * (size @ size - size**2) / 12)
