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


@dataclass(frozen=True)
class Report:
    """How a parse went. `why_empty` says what was seen, and the likely cause, when nothing was found.

    `caution` is the parser's own reason to doubt a scene that it gave.
    """

    device: str = ""
    tilt_degrees: float = 0.0
    seconds: dict[str, float] = field(default_factory=dict)
    why_empty: str = ""
    caution: str = ""


@dataclass(frozen=True, eq=False)
class Scene:
    """Objects, walls and rooms. Ids are unique across all three; 0 is the background.

    `points` [N, 3] float64 are the thinned surface points that were parsed, `instances` [N] int32 the id of the object
    that each belongs to, and `colors` [N, 3] uint8 their colours where the input had any. `floors` holds each storey's
    floor height along `up`, lowest first.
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

    def points_of(self, item: SceneObject) -> np.ndarray:
        """The [M, 3] points that lie on an object."""
        return self.points[self.instances == item.id]
