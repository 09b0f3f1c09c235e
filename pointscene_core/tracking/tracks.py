"""What is believed of one part of a scene, and how a new look changes that. Parts are z up, in metres."""

from dataclasses import dataclass, field, replace

import numpy as np

from pointscene_core.geometry.boxes import facing_like, wrap_angle, yaw_quaternions
from pointscene_core.geometry.similarity import scale_mesh
from pointscene_core.scene import SceneObject
from pointscene_core.tracking.parts import Part

SHOW, HIDE = 0.5, 0.25  # the support from which a part is reported, and under which it no longer is
FORGOTTEN_AFTER = 30  # looks in a row that have missed a part: until then it gets its id back
_NAMES = {"objects": "label", "rooms": "kind"}


@dataclass(eq=False)
class Track:
    """`part`, in `box` [7], has the lasting id. An object's own `points` [n, 3] are as of the last look that found it.

    `support` is a running mean, from 0 to 1, of how clearly it was found; `names` and `front` are such means of the
    votes for each label or kind, and for its front against the others.
    """

    kind: str
    part: Part
    box: np.ndarray
    points: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    support: float = 0.0
    is_shown: bool = False
    misses: int = 0
    names: dict[str, float] = field(default_factory=dict)
    front: float = 0.0
    is_unseen: bool = False  # it was shown, and then its place was left out of the map
    is_absent: bool = False  # its place was seen without it
    is_recalled: bool = False  # it comes from a saved scene, and its place has not been looked at since
    is_pinned: bool = False  # its name comes from a saved scene, where a person may have corrected it
    is_shut: bool = False  # a doorway that was not passable for its door, which may be of glass
    in_callers_frame: Part | None = None

    @property
    def name(self) -> str:
        return getattr(self.part, _NAMES[self.kind]) if self.kind in _NAMES else ""

    def set(self, part: Part, box: np.ndarray | None = None) -> None:
        self.part, self.box, self.in_callers_frame = part, self.box if box is None else box, None

    def adopt(self, part: Part, box: np.ndarray, weight: float) -> None:
        """Take the shape of a new finding, whose name and front get a vote of `weight`, from 0 to 1."""
        if self.kind == "objects":
            part, box = self._as_voted(part, box, weight)
        elif self.kind in _NAMES:
            part = replace(part, kind=self._vote(part, weight))
        self.set(replace(part, id=self.part.id), box)

    def _vote(self, part: Part, weight: float) -> str:
        if self.is_pinned:
            return self.name
        name = getattr(part, _NAMES[self.kind])
        self.names = {each: (1 - weight) * votes for each, votes in self.names.items()}
        self.names[name] = self.names.get(name, 0.0) + weight * getattr(part, "score", 1.0)
        return name if self.names[name] >= max(self.names.values()) else self.name

    def _as_voted(self, item: SceneObject, box: np.ndarray, weight: float) -> tuple[SceneObject, np.ndarray]:
        """`item` in `box` [7], under the label and the front that have the most votes, with a mesh that fits those."""
        label, is_turned = self._vote(item, weight), bool(abs(wrap_angle(box[6] - self.box[6])) > np.pi / 4)
        self.front = (1 - weight) * self.front + weight * (-item.score if is_turned else item.score)
        if self.front < 0 or label != self.name:
            self.front, is_turned = abs(self.front), False
        if label == item.label and not is_turned:
            return item, box
        box = facing_like(box, self.box[6]) if is_turned else box
        mesh = scale_mesh(self.part.mesh, box[3:6] / self.part.size) or (None if is_turned else item.mesh)
        return replace(item, label=label, size=box[3:6], rotation=yaw_quaternions(box[6:])[0], mesh=mesh), box
