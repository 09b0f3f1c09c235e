"""The result of parsing a cloud. Everything is in the input's own frame and units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

# The classes of the shipped weights.
LABELS = (
    "cabinet", "bed", "chair", "sofa", "table", "door", "window", "bookshelf", "picture", "counter", "desk",
    "curtain", "refrigerator", "shower_curtain", "toilet", "sink", "bathtub", "trash_bin", "display",
)  # fmt: skip

ROOM_KINDS = ("bedroom", "living_room", "kitchen", "bathroom", "office", "meeting_room", "corridor", "other")

OPENINGS = frozenset({"door", "window"})

# The complement of PQ-Transformer's C_pc: these may overlap a wall.
IN_WALL = OPENINGS | {"picture", "curtain"}


@dataclass(frozen=True, eq=False)
class Convexes(Sequence[np.ndarray]):
    """Convexes whose vertices share one array, so that they move at once: convex c has `points[rows[c]]`."""

    points: np.ndarray
    rows: Sequence[slice]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index] if isinstance(index, slice) else self.points[self.rows[index]]


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles with outward faces: `vertices` [V, 3] float32 and `faces` [F, 3] int32.

    `convexes` are the convex solids whose union it is, where those are known: the [V, 3] float32 vertices of each.
    """

    vertices: np.ndarray
    faces: np.ndarray
    convexes: Sequence[np.ndarray] = ()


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
    `wall` is the id of the wall that holds a door or window, `room` that of the room that holds the object, and `on`
    that of the object that it stands on. `surfaces` are level polygons [P, 3] on which things can be put.
    """

    id: int
    label: str
    score: float
    center: np.ndarray
    size: np.ndarray
    rotation: np.ndarray
    mesh: Mesh | None = None
    wall: int | None = None
    room: int | None = None
    on: int | None = None
    surfaces: tuple[np.ndarray, ...] = ()


@dataclass(frozen=True, eq=False)
class Wall:
    """`normal` [3] points into the room; seen from there, `corners` [4, 3] run anticlockwise from the bottom left.

    `back` is the id of the wall on the other face of the same partition.
    """

    id: int
    score: float
    corners: np.ndarray
    normal: np.ndarray
    back: int | None = None


@dataclass(frozen=True, eq=False)
class Room:
    """`floor` and `ceiling` are [P, 3] polygons, anticlockwise seen from above. `walls` holds wall ids."""

    id: int
    storey: int
    floor: np.ndarray
    ceiling: np.ndarray
    walls: tuple[int, ...]
    kind: str = "other"


@dataclass(frozen=True, eq=False)
class Opening:
    """A hole in a wall: of `kind` "doorway" if it reaches the floor, and "window" if not.

    `corners` [4, 3] run as those of the first of its `walls`. It joins one or two `rooms`, and `object` is its door or
    window. It is `passable` if the points show floor through it and nothing in the way.
    """

    id: int
    kind: str
    score: float
    corners: np.ndarray
    walls: tuple[int, ...] = ()
    rooms: tuple[int, ...] = ()
    passable: bool = False
    object: int | None = None


@dataclass(frozen=True, eq=False)
class Obstacle:
    """A box, posed as a `SceneObject`'s, around what is in a robot's way and belongs to no object or wall."""

    id: int
    center: np.ndarray
    size: np.ndarray
    rotation: np.ndarray
    room: int | None = None


@dataclass(frozen=True)
class Change:
    """The object `id` has "appeared", "vanished" or "moved" since the previous scene."""

    id: int
    change: str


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
    """Objects, walls, rooms, openings and obstacles. Ids are unique across all of them; 0 is the background.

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
    openings: tuple[Opening, ...] = ()
    obstacles: tuple[Obstacle, ...] = ()
    changes: tuple[Change, ...] = ()

    @property
    def ids(self) -> list[int]:
        kinds = self.objects, self.walls, self.rooms, self.openings, self.obstacles
        return [part.id for parts in kinds for part in parts]

    def renumbered(self, new_id: Callable[[int], int]) -> "Scene":
        """The same scene with each id, and each reference to one, replaced."""

        def one(old: int | None) -> int | None:
            return old and new_id(old)

        def each(old: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(map(new_id, old))

        owners = np.zeros(max((item.id for item in self.objects), default=0) + 1, np.int32)
        owners[[item.id for item in self.objects]] = [new_id(item.id) for item in self.objects]
        return replace(
            self,
            objects=tuple(
                replace(o, id=new_id(o.id), wall=one(o.wall), room=one(o.room), on=one(o.on)) for o in self.objects
            ),
            walls=tuple(replace(w, id=new_id(w.id), back=one(w.back)) for w in self.walls),
            rooms=tuple(replace(r, id=new_id(r.id), walls=each(r.walls)) for r in self.rooms),
            openings=tuple(
                replace(o, id=new_id(o.id), walls=each(o.walls), rooms=each(o.rooms), object=one(o.object))
                for o in self.openings
            ),
            obstacles=tuple(replace(o, id=new_id(o.id), room=one(o.room)) for o in self.obstacles),
            instances=owners.take(self.instances),
        )

    def rows_of(self, storey: int) -> slice:
        """The rows of `points` that a storey's footing describes."""
        first = sum(len(footing.heights) for footing in self.footings[:storey])
        return slice(first, first + len(self.footings[storey].heights))

    def points_of(self, item: SceneObject) -> np.ndarray:
        """The [M, 3] points that lie on an object."""
        return self.points[self.instances == item.id]
