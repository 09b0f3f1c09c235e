"""A level frame that lasts from one cloud of a map to the next, so that the same points fall into the same voxels."""

from dataclasses import dataclass, replace

import numpy as np

from pointscene_core.errors import NoRoomError
from pointscene_core.geometry.similarity import Similarity, upright_rotation
from pointscene_core.options import Robot
from pointscene_core.prepare.level.building import Building, Judge
from pointscene_core.prepare.level.frame import LevelFrame, find_levels
from pointscene_core.prepare.level.levelling import settle, steepest_ground
from pointscene_core.prepare.surface import Surface

# A level frame is kept until the map's own differs from it by one of these.
_TILT = np.radians(0.3)
_YAW = np.radians(5)
_FLOOR = 0.03  # metres
_SHIFT = 200.0  # metres

_GROWTH = 0.2  # by which a map's area changes before it is judged again
_GROWTH_IF_REFUSED = 0.02  # a half-made map may have misled the networks, and the robot has no scene meanwhile


@dataclass(frozen=True, eq=False)
class _Verdict:
    """On a cloud whose surfaces suggested `guess` for `up`. Without a `frame`, `note` says why."""

    guess: LevelFrame
    up: str
    frame: LevelFrame | None
    note: str


class SteadyFrame:
    """The stage `level` with a memory. The ground is found anew in each cloud, so it follows a map that bends."""

    def __init__(self) -> None:
        self._verdict: _Verdict | None = None

    def level(self, cloud: Surface, up: str, robot: Robot, judge: Judge) -> Building:
        """As `levelling.level`, but a map is judged again only once it has grown or jumped."""
        guesses, last = find_levels(cloud.points, up, cloud.scale), self._verdict
        if (
            last
            and last.up == up
            and abs(guesses[0].area / last.guess.area - 1) < (_GROWTH if last.frame else _GROWTH_IF_REFUSED)
            and _agree(last.guess, guesses[0])
        ):
            if last.frame is None:
                raise NoRoomError(last.note)
            return Building(cloud, last.frame, steepest_ground(robot), last.note)
        try:
            building = settle(cloud, guesses, up, robot, judge)
        except NoRoomError as reason:
            self._verdict = _Verdict(guesses[0], up, None, reason.message)
            raise
        if last and last.frame and _agree(last.frame, building.frame):
            building = building.in_frame(last.frame, building.caution)
        elif last and last.frame:
            building = building.in_frame(_on_plan_of(last.frame, building.frame), building.caution)
        self._verdict = _Verdict(guesses[0], up, building.frame, building.caution)
        return building


def _on_plan_of(kept: LevelFrame, latest: LevelFrame) -> LevelFrame:
    """`latest` with the x and y of `kept` if the map has only tilted or risen a little, so that its tiles last."""
    old, new = kept.to_level, latest.to_level
    rotation = upright_rotation(old.rotation @ new.rotation[2]) @ old.rotation
    start = old.inverse().translation
    origin = new.apply(start)
    if not (old.scale == new.scale and _on_one_plan(old.rotation @ new.rotation.T, origin, _YAW)):
        return latest
    return replace(latest, to_level=Similarity(rotation, (0, 0, origin[2]) - new.scale * rotation @ start, new.scale))


def _on_one_plan(turn: np.ndarray, origin: np.ndarray, tilt: float) -> bool:
    """Whether two frames, given the `turn` [3, 3] between them and one's `origin` [3] in the other, are alike."""
    return bool(
        turn[2, 2] > np.cos(tilt) and np.abs(turn[0, :2]).max() > np.cos(_YAW) and np.hypot(*origin[:2]) < _SHIFT
    )


def _agree(kept: LevelFrame, latest: LevelFrame) -> bool:
    if kept.to_level.scale != latest.to_level.scale or len(kept.floors) != len(latest.floors):
        return False
    if kept.floor_seen != latest.floor_seen:
        return False
    turn = kept.to_level.rotation @ latest.to_level.rotation.T
    origin = kept.to_level.apply(latest.to_level.inverse().translation)
    rise = np.abs(origin[2] + np.subtract(latest.floors, kept.floors)).max()
    return bool(rise < _FLOOR) and _on_one_plan(turn, origin, _TILT)
