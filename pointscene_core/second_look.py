"""Where the surfaces leave up in doubt, a network settles it: it knows furniture only the right way up."""

from collections.abc import Sequence

import numpy as np

from pointscene_core.cloud.levelling import LevelFrame
from pointscene_core.cloud.raw import RawCloud
from pointscene_core.cloud.storeys import split_storeys
from pointscene_core.cloud.tiling import TileGrid
from pointscene_core.detections import Detections, Detector
from pointscene_core.labels import IN_WALL

ODDS_PER_PIECE = 8.0  # the log odds that one sure piece of furniture gives to its frame
CONVINCING = 2.0  # sure pieces in one tile, with which no other frame is tried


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


def _sure_pieces(found: Detections, classes: Sequence[str]) -> float:
    """About how many pieces of furniture are beyond doubt. Things in walls look alike every way up."""
    furniture = [label not in IN_WALL for label in classes]
    return float((found.class_scores[:, furniture].max(1, initial=0) ** 4).sum())


def _fullest_tile(cloud: RawCloud, frame: LevelFrame) -> np.ndarray:
    points = max((storey.points for storey in split_storeys(RawCloud(cloud.points), frame)), key=len)
    tiles = TileGrid().covering(points).tiles(points)
    return points[max((rows for _, rows in tiles), key=len, default=slice(None))]
