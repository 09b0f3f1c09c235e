"""Where the surfaces leave up in doubt, a network settles it: it knows furniture only the right way up."""

from collections.abc import Sequence

import numpy as np

from pointscene_core.io.cloud import RawCloud
from pointscene_core.models.detections import Detections, Detector
from pointscene_core.options import axis_name
from pointscene_core.prepare.level.frame import LevelFrame
from pointscene_core.prepare.level.storeys import split_storeys
from pointscene_core.prepare.tiling import FEWEST_POINTS, TileGrid
from pointscene_core.scene import IN_WALL
from pointscene_core.tracking.memory import MapMemory, UpCheck

ODDS_PER_PIECE = 8.0  # the log odds that one sure piece of furniture gives to its frame
CONVINCING = 2.0  # sure pieces in one tile, with which no other frame is tried
_BEYOND_QUESTION = 4.0  # sure pieces in one tile, which a room the wrong way up does not show
_LIKELY, _CERTAIN = 8.0, 16.0  # log odds against a given up, for a caution and for no scene at all
_GROWTH = 0.2  # by which a map's size changes before its up is questioned again


def best_furnished(
    cloud: RawCloud, frames: Sequence[LevelFrame], found: Sequence[Detections], detector: Detector
) -> LevelFrame:
    """The likeliest of `frames`, given what `detector` `found` in each tile of the first. Each other costs one tile."""
    pieces = [max((_sure_pieces(detections, detector.classes) for detections in found), default=0.0)]
    for frame in frames[1:]:
        if max(pieces) >= CONVINCING:
            break
        pieces.append(_sure_pieces(detector.detect(_fullest_tile(cloud, frame)), detector.classes))
    return frames[int(np.argmax([ODDS_PER_PIECE * n - frame.doubt for n, frame in zip(pieces, frames, strict=False)]))]


def check_given_up(
    cloud: RawCloud, frame: LevelFrame, found: Sequence[Detections], detector: Detector, memory: MapMemory
) -> UpCheck:
    """Whether surfaces and furniture speak for one of `frame.rivals`, given what was `found` in each tile of `frame`.

    It costs nothing in a well furnished room, and at most a tile for each rival elsewhere.
    """
    own = max((_sure_pieces(detections, detector.classes) for detections in found), default=0.0)
    if own >= _BEYOND_QUESTION or not found:
        return UpCheck()
    if memory.up_check and abs(len(cloud.points) / memory.up_check[0] - 1) < _GROWTH:
        return memory.up_check[1]
    check, best = UpCheck(), _LIKELY
    for rival in frame.rivals():
        if own >= CONVINCING and rival.doubt >= 0:
            break
        if len(tile := _fullest_tile(cloud, rival)) < FEWEST_POINTS:
            continue
        pieces = _sure_pieces(detector.detect(tile), detector.classes)
        if pieces > own and (odds := ODDS_PER_PIECE * (pieces - own) - rival.doubt) > best:
            given, likelier = (axis_name(level.to_level.rotation[2]) for level in (frame, rival))
            note = f"the surfaces and furniture say that {likelier} is up, not {given}: set up to {likelier} or auto"
            check, best = UpCheck(note, odds > _CERTAIN and rival.doubt < 0), odds
        if pieces >= CONVINCING:
            break
    memory.up_check = len(cloud.points), check
    return check


def _sure_pieces(found: Detections, classes: Sequence[str]) -> float:
    """About how many pieces of furniture are beyond doubt. Things in walls look alike every way up."""
    furniture = [label not in IN_WALL for label in classes]
    return float((found.class_scores[:, furniture].max(1, initial=0) ** 4).sum())


def _fullest_tile(cloud: RawCloud, frame: LevelFrame) -> np.ndarray:
    points = max((storey.points for storey in split_storeys(RawCloud(cloud.points), frame)), key=len)
    tiles = TileGrid().covering(points).tiles(points)
    return points[max((rows for _, rows in tiles), key=len, default=slice(None))]
