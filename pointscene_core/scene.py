"""The result of parsing a cloud. Everything is in the input's own frame and units."""

from dataclasses import dataclass, field

import numpy as np

# The classes of the shipped weights.
LABELS = (
    "cabinet", "bed", "chair", "sofa", "table", "door", "window", "bookshelf", "picture", "counter", "desk",
    "curtain", "refrigerator", "shower_curtain", "toilet", "sink", "bathtub", "trash_bin", "display",
)  # fmt: skip

OPENINGS = frozenset({"door", "window"})

# The complement of PQ-Transformer's C_pc: these may overlap a wall.
IN_WALL = OPENINGS | {"picture", "curtain"}


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles with outward faces: `vertices` [V, 3] float32 and `faces` [F, 3] int32."""

    vertices: np.ndarray
    faces: np.ndarray


@dataclass(frozen=True, eq=False)
class Shape:
    """An object's mesh, stretched to fill [-0.5, 0.5]^3, with +x its front and +z its top. It may not be watertight."""

    name: str
    label: str
    mesh: Mesh


@dataclass(frozen=True, eq=False)
class SceneObject:
    """A box around a whole object, unseen parts too. Its own +x is the front and +z the top.

    `center` [3], `size` [3] and `rotation` [x, y, z, w] are float64. The vertices of `mesh` are in the box's own frame.
    `wall` is the id of the wall that holds a door or window.
    """

    id: int
    label: str
    score: float
    center: np.ndarray
    size: np.ndarray
    rotation: np.ndarray
    mesh: Mesh | None = None
    wall: int | None = None


@dataclass(frozen=True, eq=False)
class Wall:
    """`normal` [3] points into the room; seen from there, `corners` [4, 3] run anticlockwise from the bottom left."""

    id: int
    score: float
    corners: np.ndarray
    normal: np.ndarray


@dataclass(frozen=True, eq=False)
class Room:
    """`floor` and `ceiling` are [P, 3] polygons, anticlockwise seen from above. `walls` holds wall ids."""

    id: int
    storey: int
    floor: np.ndarray
    ceiling: np.ndarray
    walls: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Footing:
    """What a robot meets on one storey, from which its floor plan is drawn. Only `brinks` is not in metres.

    For the storey's share of the scene's points, `heights` [n] is how far each is over the ground, and `drivable` [n]
    whether it is ground that is not too steep. `brinks` [B, 3] are places at the ground's height under which points lie
    `depths` [B] lower. `least_step` is the lowest thing that the points can show, `voxel` the size of the mapper's
    voxels or 0, and `area` that of the ground that was seen.
    """

    heights: np.ndarray
    drivable: np.ndarray
    brinks: np.ndarray
    depths: np.ndarray
    least_step: float
    voxel: float
    area: float
    robot_height: float


@dataclass(frozen=True)
class Report:
    """How a parse went. `why_empty` says what was seen, and the likely cause, when nothing was found.

    `caution` is the doubt that remains about a scene that was given. `least_step` is the height in metres above which
    a thing blocks the floor plan: the robot's step height, or more where the map is too coarse or noisy to show that.
    """

    device: str = ""
    tilt_degrees: float = 0.0
    seconds: dict[str, float] = field(default_factory=dict)
    why_empty: str = ""
    caution: str = ""
    least_step: float = 0.0


@dataclass(frozen=True, eq=False)
class Scene:
    """Objects, walls and rooms. Ids are unique across all three; 0 is the background.

    `points` [N, 3] float64 are the thinned surface points that were parsed, `instances` [N] int32 the id of the object
    that each belongs to, and `colors` [N, 3] uint8 their colours where the input had any. `floors` holds each storey's
    usual floor height along `up`, lowest first, and `footings` what its floor plan is drawn from.
    """

    objects: tuple[SceneObject, ...] = ()
    walls: tuple[Wall, ...] = ()
    rooms: tuple[Room, ...] = ()
    up: np.ndarray = field(default_factory=lambda: np.array([0.0, 0.0, 1.0]))
    metres_per_unit: float = 1.0
    floors: tuple[float, ...] = ()
    points: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    instances: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    colors: np.ndarray | None = None
    report: Report = field(default_factory=Report)
    footings: tuple[Footing, ...] = ()

    def rows_of(self, storey: int) -> slice:
        """The rows of `points` that a storey's footing describes."""
        first = sum(len(footing.heights) for footing in self.footings[:storey])
        return slice(first, first + len(self.footings[storey].heights))

    def points_of(self, item: SceneObject) -> np.ndarray:
        """The [M, 3] points that lie on an object."""
        return self.points[self.instances == item.id]
