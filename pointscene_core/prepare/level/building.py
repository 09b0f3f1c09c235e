"""A cloud under one guess of its level frame, and what a network makes of it.

The networks know furniture only upright, at true scale and standing on the floor. So where the surfaces leave one of
these in doubt, the guess under which a network is surest of the furniture is the right one.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pointscene_core.prepare.level.frame import LevelFrame
from pointscene_core.prepare.level.storeys import Storey, split_storeys
from pointscene_core.prepare.surface import Surface
from pointscene_core.prepare.tiling import tile
from pointscene_core.scene import IN_WALL

# One tile's points [N, 3] float32 -> for each class, about how many pieces in it are beyond doubt.
Judge = Callable[[np.ndarray], dict[str, float]]

# These come in all sizes, or are plain boxes: a rack passes for one of them at any size and any way up.
ANY_SIZE = IN_WALL | {"bookshelf", "cabinet", "counter", "trash_bin"}

CONVINCING = 2.0  # sure pieces in one tile, which a wrong guess seldom shows
BEYOND_QUESTION = 4.0  # sure pieces in one tile, with which no other guess is tried
_FURNISHED = (0.3, 1.1)  # metres over the ground, between which most furniture has its points


@dataclass(frozen=True, eq=False)
class Building:
    """The `storeys` of `cloud` in `frame`, worked out when they are first asked for.

    The ground is followed up slopes of `steepest` degrees. `caution` is the doubt that remains about the frame.
    """

    cloud: Surface
    frame: LevelFrame
    steepest: float
    caution: str = ""

    @cached_property
    def storeys(self) -> list[Storey]:
        return split_storeys(self.cloud, self.frame, self.steepest)

    @property
    def main_storey(self) -> Storey:
        return max(self.storeys, key=lambda storey: len(storey.points))

    def in_frame(self, frame: LevelFrame, caution: str = "") -> "Building":
        return self if frame is self.frame else replace(self, frame=frame, caution=caution)

    def doubted(self, caution: str) -> "Building":
        """The same building, with its storeys, under a `caution`."""
        doubted = replace(self, caution=caution)
        vars(doubted)["storeys"] = self.storeys
        return doubted

    def sure_pieces(self, judge: Judge, ignored: Collection[str]) -> float:
        """About how many pieces of furniture, other than those `ignored`, are beyond doubt in the fullest tile."""
        points = self.main_storey.points
        if not (cuts := tile(points)):
            return 0.0
        furnished = (points[:, 2] > _FURNISHED[0]) & (points[:, 2] < _FURNISHED[1])
        fullest = max(cuts, key=lambda cut: np.count_nonzero(furnished[cut.rows]))
        return sum(count for label, count in judge(fullest.points).items() if label not in ignored)

    def clearness(self, judge: Judge) -> float:
        """The sure pieces of furniture, of which those of any size count half."""
        return (self.sure_pieces(judge, ANY_SIZE) + self.sure_pieces(judge, IN_WALL)) / 2
