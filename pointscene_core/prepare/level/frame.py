"""The level frame: metres, z up, the lowest floor at z = 0, the main walls along x and y.

Its origin and its choice among the four quarter turns come from the cloud too, so the same points in any frame get the
same coordinates, the same voxels and the same scene.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pointscene_core.errors import InputError, NoRoomError, Setting
from pointscene_core.geometry.points import spread_rows
from pointscene_core.geometry.similarity import Similarity
from pointscene_core.options import up_axis
from pointscene_core.prepare.level.axes import MAX_TILT, PARALLEL, SQUARE, axes_about, cross, main_axis, refine_axis
from pointscene_core.prepare.level.floors import find_floors
from pointscene_core.prepare.level.patches import Patches, find_patches
from pointscene_core.prepare.level.reflections import without_reflection
from pointscene_core.prepare.level.slope import WIDE, closeness, floor_slope
from pointscene_core.prepare.level.upright import rank_ups
from pointscene_core.prepare.limits import UNITS_HINT, check_extent

MAX_DOUBT = 7.0  # log odds against an up direction that is still worth a look
LONG = 10.0  # metres: longer than a room
_RIVAL_DOUBT = 4.0  # the same, beside a given axis: a little more than custom alone gives to +z
_ROOM_RADIUS = (0.3, 30.0)  # metres: a cloud without surfaces and outside this range is in other units
_LEAST_FLAT_AREA = 0.5  # square metres
_LEAST_TELLING_AREA = 20.0  # square metres: a smaller corner of a room may look better on its side
_LEAST_DEPTH = 0.25  # metres along every axis


@dataclass(frozen=True, eq=False)
class LevelFrame:
    """`to_level` maps the input's coordinates to it. `floors` are heights in it, the first 0.

    `doubt` is the log odds of the likeliest up direction against this one. `tilt_degrees` is the angle from up to the
    nearest of the input's axes. Where up was given, `rivals` works out the frames that the surfaces make about as
    likely or more so, likeliest first, with their `doubt` counted from this one's. Unless `floor_seen`, the lowest
    floor is only a guess, and nothing there is ground. `area` is that of all surfaces, in square metres.
    """

    to_level: Similarity
    floors: tuple[float, ...] = (0.0,)
    doubt: float = 0.0
    area: float = 0.0
    rivals: Callable[[], Iterable["LevelFrame"]] = tuple
    floor_seen: bool = True

    @property
    def tilt_degrees(self) -> float:
        return float(np.degrees(np.arccos(min(np.abs(self.to_level.rotation[2]).max(), 1.0))))


def find_level(points: np.ndarray, up: str = "auto", scale: float = 1.0) -> LevelFrame:
    """The likeliest of `find_levels`."""
    return find_levels(points, up, scale)[0]


def find_levels(points: np.ndarray, up: str = "auto", scale: float = 1.0) -> list[LevelFrame]:
    """The level frames that finite float64 `points` [N, 3] may have, likeliest first: one, unless up is in doubt.

    `up` is "auto" or an axis within 30 degrees of the truth, and `scale` the metres in a unit.
    """
    given = up_axis(up)
    probe = points[spread_rows(len(points), 255)]
    radius = scale * float(np.median(np.linalg.norm(probe - np.median(probe, axis=0), axis=1)))
    check_extent(2 * radius)
    patches = find_patches(points, probe[0], scale)
    _check_surfaces(patches, len(points), radius)

    axis = main_axis(patches, None if given is None else np.array(given))
    _check_axis(patches, axis, up)
    patches = without_reflection(patches, axes_about(patches, axis))
    if given is not None:
        frame = _level_about(patches, axis, probe[0], scale, 0.0)
        return [replace(frame, rivals=partial(_rivals, patches, axis, probe[0], scale))]
    ups, doubts = rank_ups(patches, axes_about(patches, axis))
    # The table of `rank_ups` knows rooms, so in a longer cloud +z is always worth a look.
    worth_a_look = (doubts < MAX_DOUBT) | (ups[:, 2] > np.cos(MAX_TILT)) & (4 * radius > LONG)
    frames = [_level_about(patches, refine_axis(patches, ups[0]), probe[0], scale, 0.0)]
    return frames + list(_others(patches, ups[1:][worth_a_look[1:]], doubts[1:][worth_a_look[1:]], probe[0], scale))


def _rivals(patches: Patches, axis: np.ndarray, origin: np.ndarray, scale: float) -> Iterator[LevelFrame]:
    if patches.areas.sum() < _LEAST_TELLING_AREA:
        return
    ups, doubts = rank_ups(patches, axes_about(patches, axis))
    own = (ups @ axis).argmax()
    close = (doubts < min(doubts[own] + _RIVAL_DOUBT, MAX_DOUBT)) & (np.arange(len(ups)) != own)
    yield from _others(patches, ups[close], doubts[close] - doubts[own], origin, scale)


def _others(
    patches: Patches, ups: np.ndarray, doubts: np.ndarray, origin: np.ndarray, scale: float
) -> Iterator[LevelFrame]:
    for up, doubt in zip(ups, doubts.tolist(), strict=True):
        with suppress(InputError):  # too high that way up
            yield _level_about(patches, refine_axis(patches, up), origin, scale, doubt)


def _level_about(patches: Patches, axis: np.ndarray, origin: np.ndarray, scale: float, doubt: float) -> LevelFrame:
    axes = axes_about(patches, axis)
    upright = patches.turned(axes)
    size = np.ptp(upright.centres.T.copy(), axis=1)
    _check_size(size)
    if size[:2].max() > WIDE:
        axes = _untilt(floor_slope(upright.centres, upright.areas, _lying(upright))) @ axes
        upright = patches.turned(axes)
    floors = find_floors(upright.centres[:, 2], upright.centres[:, :2], upright.areas, _lying(upright))
    tilt, floors = _fit_floors(upright, floors)
    centre, turn = _centre_and_turn(upright)

    rotation = turn @ tilt @ axes
    shift = turn @ np.append((tilt @ centre)[:2], floors[0])
    to_level = Similarity(rotation, -scale * rotation @ origin - shift, scale)
    return LevelFrame(to_level, tuple(floor - floors[0] for floor in floors), doubt, float(patches.areas.sum()))


def _lying(upright: Patches) -> np.ndarray:
    return np.abs(upright.normals[:, 2]) > PARALLEL


def _fit_floors(upright: Patches, floors: list[float]) -> tuple[np.ndarray, list[float]]:
    """The small rotation [3, 3] that levels the lowest floor, and each floor's height after it.

    A plane through a whole floor is truer than its normals, which voxel centres pull towards their grid.
    """
    lying = _lying(upright)
    centres, areas = upright.centres[lying], upright.areas[lying]
    middle = areas @ centres / (areas.sum() + 1e-9)
    design = np.column_stack([centres[:, :2] - middle[:2], np.ones(len(centres))])
    plane = np.array([0.0, 0.0, floors[0]])
    for reach in (0.12, 0.08, 0.05, 0.04):
        weighted = design.T * closeness(centres[:, 2] - design @ plane, reach) * areas
        held = np.diag([2.0, 2.0, 1e-6])  # keeps the normals' slope where the floor is small
        plane = np.linalg.solve(weighted @ design + held, weighted @ centres[:, 2] + held[2] * plane)
    tilt = _untilt(plane[:2])
    z = tilt[2]
    fitted = [float(z @ (*middle[:2], floor)) for floor in (plane[2], *floors[1:])]
    for storey in range(1, len(fitted)):
        for reach in (0.12, 0.05):
            offsets = centres @ z - fitted[storey]
            weights = closeness(offsets, reach) * areas
            fitted[storey] += float(weights @ offsets / (weights.sum() + 1e-9))
    return tilt, fitted


def _untilt(slope: np.ndarray) -> np.ndarray:
    """The rotation [3, 3] that levels a plane which rises by `slope` [2] along x and y."""
    z = np.array([-slope[0], -slope[1], 1.0]) / np.hypot(1.0, np.hypot(slope[0], slope[1]))
    x = np.array([z[2], 0.0, -z[0]]) / np.hypot(z[2], z[0])
    return np.array([x, cross(z, x), z])


def _centre_and_turn(upright: Patches) -> tuple[np.ndarray, np.ndarray]:
    """The centre of area, and the quarter turn [3, 3] that puts the long side along x and the low things towards +x."""
    centre = upright.areas @ upright.centres / upright.areas.sum()
    offsets = upright.centres - centre
    spread = (offsets.T * upright.areas) @ offsets
    long = int(spread[1, 1] > spread[0, 0])
    x = np.eye(3)[long] * np.copysign(1, -spread[long, 2])
    return centre, np.array([x, [-x[1], x[0], 0.0], [0.0, 0.0, 1.0]])


def _check_surfaces(patches: Patches, count: int, radius: float) -> None:
    if patches.flat_area > max(_LEAST_FLAT_AREA, 0.08 * patches.areas.sum()) and radius > _ROOM_RADIUS[0]:
        return
    seen = f"{count:,} points about {2 * radius:,.3g} m across" if count > 1 else "a single point"
    if count < 100:
        raise NoRoomError(f"saw {seen}: too few for a room")
    if radius > _ROOM_RADIUS[1]:
        raise InputError(f"the cloud's points are spread over {2 * radius:,.0f} m and form no surfaces: ", UNITS_HINT)
    if radius == 0:
        raise NoRoomError(f"saw {count:,} points, most of them in the very same place")
    if radius <= _ROOM_RADIUS[0]:
        raise NoRoomError(
            f"saw {seen}: too small for a room, so check ", Setting("units"), " and that the scan has true scale"
        )
    raise NoRoomError(
        f"saw {seen} but no flat surface: points may be too far apart, or fill a volume "
        "(for TSDF voxels, name the signed distance with ",
        Setting("distance_field"),
        ")",
    )


def _check_axis(patches: Patches, axis: np.ndarray, up: str) -> None:
    cosines = np.abs(patches.normals @ axis)
    agreeing = patches.areas @ ((cosines > PARALLEL) | ((cosines < SQUARE) & patches.flat))
    if up == "auto":
        if agreeing < 0.5 * patches.flat_area:  # surfaces at random angles give 0.3
            raise NoRoomError("saw surfaces at all angles, but no floor or walls: is this noise, or not a room?")
    elif agreeing < 0.5 * patches.flat_area or axis @ up_axis(up) < np.cos(MAX_TILT + 0.1):
        raise NoRoomError(
            f"saw no floor or walls that are level within 30 degrees of {up}: set ", Setting("up"), " to auto"
        )


def _check_size(size: np.ndarray) -> None:
    check_extent(size[:2].max(), size[2])
    if size.min() < _LEAST_DEPTH:
        _, width, length = np.sort(size)
        raise NoRoomError(f"saw one flat surface of {length:.1f} x {width:.1f} m and nothing on it: is it a 2D scan?")
