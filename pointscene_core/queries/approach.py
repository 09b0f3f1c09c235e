"""Where a robot can stand to face an object."""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy import ndimage
from scipy.spatial.transform import Rotation

from pointscene_core.assemble.floor_plan import FREE, OCCUPIED, RESOLUTION, FloorPlan, floor_plan
from pointscene_core.errors import InputError, Setting
from pointscene_core.geometry.boxes import object_rows, turn_about_z, yaw_quaternions
from pointscene_core.geometry.similarity import Similarity, move_scene, upright_rotation
from pointscene_core.geometry.solids import openings_by_wall
from pointscene_core.geometry.storeys import ground_under, one_storey, storey_of_box
from pointscene_core.geometry.walls import wall_coordinates, wall_lengths, wall_normals, wall_rows
from pointscene_core.scene import IN_WALL, Scene, SceneObject

REACH = 1.0  # metres from the robot's rim to the object's footprint, at most
MAX_RADIUS = 5.0  # metres
MOST_POSES, SPACING = 16, 0.3  # and the metres between any two, so that each is a real alternative
_BEST_GAP = 0.2  # metres from the rim to the footprint: within an arm's reach, and outside a planner's usual margin
_AMPLE = 0.15  # metres of free floor around the rim beyond which more is no better
_HUNG = 0.15  # metres by which the centre of a thing on a wall may be misplaced behind the wall's face
_ANY_SIDE = frozenset({"table", "bed", "trash_bin", "door", "window"})  # these are not used from their front alone
# What each drawback adds to a pose's cost, which is otherwise the metres by which it misses the best gap.
_ASKEW, _BEHIND, _CRAMPED, _ACROSS_THINGS, _CUT_OFF = 0.4, 1.0, 2.0, 2.0, 1.5


@dataclass(frozen=True, eq=False)
class ApproachPose:
    """A place on the ground, `position` [3] in the scene's frame and units, and the quaternion `rotation` [x, y, z, w]
    whose +x faces the object's centre and whose +z is up. `gap` is the metres from the robot's rim to the object."""

    position: np.ndarray
    rotation: np.ndarray
    gap: float


def approach_poses(
    scene: Scene, object_id: int, radius: float = 0.3, *, resolution: float = RESOLUTION
) -> list[ApproachPose]:
    """Where a robot of `radius` metres can stand and face an object, best first; empty if there is no such place.

    Each has its whole disc on free cells of the floor plan at `resolution`, its rim within `REACH` of the object's
    footprint, and no wall between it and the object.
    """
    if not 0 <= radius <= MAX_RADIUS:
        raise InputError(Setting("radius"), f" must be from 0 to {MAX_RADIUS:g} metres, not {radius}")
    item = next((item for item in scene.objects if item.id == object_id), None)
    if item is None:
        raise InputError(f"the scene has no object {object_id}")
    number = storey_of_box(scene, item)
    if (plan := floor_plan(scene, number, resolution)) is None:
        raise InputError("the scene has no floor plan: parse the cloud again, or read the whole folder of its result")

    # The work is done in a level frame, in metres, whose origin is the object's centre.
    turn = upright_rotation(scene.up)
    to_level = Similarity(turn, -scene.metres_per_unit * turn @ item.center, scene.metres_per_unit)
    storey = move_scene(one_storey(scene, number), to_level)
    to_plan = Similarity(plan.turn @ turn.T, scene.metres_per_unit * plan.turn @ item.center - plan.corner)
    item = next(item for item in storey.objects if item.id == object_id)
    box = object_rows([item])[0]

    places, clearance = _standing_places(storey, plan, to_plan, np.hypot(*box[3:5]) / 2 + REACH + radius, radius)
    gaps = _distances(places, box) - radius
    allowed = (gaps > -radius) & (gaps <= REACH)
    for unseen in _boxes_without_points(storey, places[:, 2].max(initial=-np.inf)):
        allowed &= _distances(places, unseen) > radius
    allowed[allowed] = _in_sight(places[allowed], item, storey)
    places, clearance, gaps = places[allowed], clearance[allowed], gaps[allowed]

    costs = np.abs(gaps - _BEST_GAP) + _CRAMPED * np.maximum(radius + _AMPLE - clearance, 0)
    costs += _stance_costs(places, box, item.label) + _access_costs(places, box, plan, to_plan, radius)
    best = _spread_out(places, costs)
    if not best:
        return []
    headings = Rotation.from_quat(yaw_quaternions(np.arctan2(-places[best, 1], -places[best, 0])))
    rotations = (Rotation.from_matrix(turn.T) * headings).as_quat()
    return list(map(ApproachPose, to_level.inverse().apply(places[best]), rotations, gaps[best].tolist()))


def _standing_places(
    storey: Scene, plan: FloorPlan, to_plan: Similarity, within: float, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    """Places [n, 3] on the ground `within` metres of the origin that are clear for `radius`, and their clearances [n].

    They lie half a cell apart, so a cell's nearest point is on the same lattice, and the clearance is exact.
    """
    ground = ground_under(storey)
    height = ground(np.zeros((1, 2)))[0]
    middle = to_plan.apply(np.array([0, 0, height]))[1::-1] / plan.resolution
    half = (within + radius + 2 * _AMPLE) / plan.resolution
    first, last = (np.clip(middle + side, 0, plan.cells.shape).astype(int) for side in (-half, half + 1))
    closed = np.pad(plan.cells[first[0] : last[0], first[1] : last[1]] != FREE, 1, constant_values=True)
    nodes = np.zeros(2 * np.array(closed.shape) + 1, bool)
    nodes[1::2, 1::2] = closed
    clearance = ndimage.distance_transform_edt(~ndimage.maximum_filter(nodes, 3)) * plan.resolution / 2
    rows, columns = np.nonzero(clearance > radius + 1e-6)
    on_plan = (np.column_stack([columns, rows]) / 2 - 1 + first[::-1]) * plan.resolution - to_plan.translation[:2]

    # In a tilted map, where a cell lies in the level frame depends on the ground's height there.
    unslant, rise = np.linalg.inv(to_plan.rotation[:2, :2]), to_plan.rotation[:2, 2]
    heights = ground((on_plan - height * rise) @ unslant.T)
    return np.column_stack([(on_plan - np.outer(heights, rise)) @ unslant.T, heights]), clearance[rows, columns]


def _offsets(places: np.ndarray, box: np.ndarray) -> np.ndarray:
    """From the nearest point of the footprint of `box` [7] to each of `places` [n, 3], as [n, 2] in the box's axes."""
    local = turn_about_z(places[:, :2] - box[:2], -box[6])
    return local - local.clip(-box[3:5] / 2, box[3:5] / 2)


def _distances(places: np.ndarray, box: np.ndarray) -> np.ndarray:
    return np.linalg.norm(_offsets(places, box), axis=1)


def _boxes_without_points(storey: Scene, ground: float) -> np.ndarray:
    """The rows [K, 7] of objects that the floor plan knows nothing of, such as those added to scene.json by hand."""
    seen = set(np.unique(storey.instances).tolist())
    boxes = object_rows([item for item in storey.objects if item.id not in seen and item.label not in IN_WALL])
    return boxes[boxes[:, 2] - boxes[:, 5] / 2 < ground + storey.footings[0].robot_height]


def _in_sight(places: np.ndarray, item: SceneObject, storey: Scene) -> np.ndarray:
    """Whether each of `places` [n, 3] sees an object at the origin, past walls and through passable doorways."""
    walls, openings = list(storey.walls), openings_by_wall(storey)
    if item.wall is not None:  # A door or window is seen from both sides of its partition.
        own = {item.wall, *(wall.back for wall in walls if wall.id == item.wall)}
        walls = [wall for wall in walls if wall.id not in own and wall.back != item.wall]
    rows, target = wall_rows(walls), np.zeros(2)
    along, before = wall_coordinates(rows, np.zeros((len(rows), 2)))
    offsets = np.where((along > 0) & (along < wall_lengths(rows)), np.abs(before), np.inf)
    if offsets.min(initial=np.inf) < _HUNG and before[nearest := offsets.argmin()] <= 0:
        target = wall_normals(rows)[nearest, :2] * (1e-3 - before[nearest])

    faces = shapely.linestrings(rows[:, :4].reshape(-1, 2, 2))
    for row, wall in enumerate(walls):
        for doorway in (opening for opening in openings[wall.id] if opening.passable):
            faces[row] -= shapely.LineString(doorway.corners[:2, :2]).buffer(REACH, cap_style="flat")
    shapely.prepare(barrier := shapely.multilinestrings(shapely.get_parts(faces[~shapely.is_empty(faces)])))
    lines = shapely.linestrings(np.stack([places[:, :2], np.broadcast_to(target, (len(places), 2))], axis=1))
    return ~shapely.intersects(barrier, lines)


def _stance_costs(places: np.ndarray, box: np.ndarray, label: str) -> np.ndarray:
    """Best is square to the middle of a side, and of the front if the object is used from there."""
    x, y = np.abs(local := turn_about_z(places[:, :2], -box[6])).T
    beside = (np.abs(_offsets(places, box)) @ (-1, 1)) > 0
    costs = _ASKEW * np.where(beside, np.arctan2(x, y), np.arctan2(y, x))
    return costs + _BEHIND * (label not in _ANY_SIDE) * np.where(beside, 0.5, local[:, 0] < 0)


def _access_costs(
    places: np.ndarray, box: np.ndarray, plan: FloorPlan, to_plan: Similarity, radius: float
) -> np.ndarray:
    """For things between a place and the object, and for a pocket that is cut off from the rest of the floor."""

    def cells(points: np.ndarray) -> tuple[np.ndarray, ...]:
        found = (to_plan.apply(points)[:, 1::-1] / plan.resolution).astype(int)
        return tuple(found.clip(0, np.array(plan.cells.shape) - 1).T)

    steps = np.linspace(0, 1, 24, endpoint=False)
    outward = np.column_stack([turn_about_z(_offsets(places, box), box[6]), np.zeros(len(places))])
    blocked = np.mean([plan.cells[cells(places - step * outward)] == OCCUPIED for step in steps], axis=0)

    regions, _ = ndimage.label(ndimage.distance_transform_edt(plan.cells == FREE) * plan.resolution > radius)
    areas = np.append(0, np.bincount(regions.ravel())[1:])[regions[cells(places)]]
    return _ACROSS_THINGS * blocked * _distances(places, box) + _CUT_OFF * (1 - areas / areas.max(initial=1))


def _spread_out(places: np.ndarray, costs: np.ndarray) -> list[int]:
    """The rows of the cheapest places, of which no two are nearer than `SPACING`."""
    left = np.argsort(costs, kind="stable")
    chosen: list[int] = []
    while len(left) and len(chosen) < MOST_POSES:
        chosen.append(int(left[0]))
        left = left[np.linalg.norm(places[left] - places[left[0]], axis=1) >= SPACING]
    return chosen
