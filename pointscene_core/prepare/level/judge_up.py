"""Which way is up, where the surfaces leave that in doubt. Things in walls look alike every way up."""

from collections.abc import Sequence

import numpy as np

from pointscene_core.errors import Message, NoRoomError, Setting
from pointscene_core.options import axis_name
from pointscene_core.prepare.level.building import ANY_SIZE, BEYOND_QUESTION, CONVINCING, Building, Judge
from pointscene_core.prepare.level.frame import LONG, LevelFrame
from pointscene_core.prepare.surface import USUAL_HEIGHT
from pointscene_core.scene import IN_WALL

ODDS_PER_PIECE = 8.0  # the log odds that one sure piece of furniture gives to its frame
_CUSTOM = 3.5  # the log odds that +z has over the other axes by custom alone
_LEAST_PIECES = 0.5  # sure seats, tables and beds, without which no rival of a given up is believed
_LIKELY, _CERTAIN = 8.0, 16.0  # log odds against a given up, for a caution and for no scene at all


def choose_up(building: Building, others: Sequence[LevelFrame], judge: Judge) -> Building:
    """The likeliest of `building` and the same in the `others` of its frames. Each that is tried costs one tile."""
    if not others:
        return building
    tried, pieces = [building], [building.sure_pieces(judge, IN_WALL)]
    for frame in others:
        if max(pieces) >= CONVINCING:
            break
        tried.append(building.in_frame(frame))
        pieces.append(tried[-1].sure_pieces(judge, IN_WALL))
    if max(pieces) < CONVINCING / 2 and (customary := _customary_if_alike(tried)):
        return customary
    odds = [ODDS_PER_PIECE * count - each.frame.doubt for count, each in zip(pieces, tried, strict=True)]
    return tried[int(np.argmax(odds))]


def is_surely_upright(building: Building, guesses: Sequence[LevelFrame], judge: Judge) -> bool:
    """Whether the up that was chosen among `guesses` is +z, with more than custom to speak for it."""
    if axis_name(building.frame.to_level.rotation[2]) != "z":
        return False
    is_clear = all(guess.doubt > _CUSTOM for guess in guesses if guess is not building.frame)
    return is_clear or building.sure_pieces(judge, IN_WALL) >= CONVINCING / 2


def _customary_if_alike(tried: Sequence[Building]) -> Building | None:
    """The building with +z up, if it is long and as fit a storey as the likeliest.

    A bare corridor is a tube, in which a flat wall makes a better floor than ground that bends.
    """
    customary = next((each for each in tried if axis_name(each.frame.to_level.rotation[2]) == "z"), None)
    if customary is None or np.ptp(customary.main_storey.points[:, 0]) < LONG:
        return None
    heights = [np.quantile(each.main_storey.points[::16, 2], 0.99) for each in (customary, tried[0])]
    own, other = np.abs(np.log(np.maximum(heights, 0.1) / USUAL_HEIGHT))
    return customary if own < other + 0.2 else None


def check_given_up(building: Building, judge: Judge) -> Building:
    """Withhold a building whose surfaces and furniture clearly speak for a rival of its up axis, or doubt it."""
    rivals = list(building.frame.rivals())
    if not rivals or (own := building.sure_pieces(judge, IN_WALL)) >= BEYOND_QUESTION:
        return building
    best, likelier = _LIKELY, None
    for rival in rivals:
        if own >= CONVINCING and rival.doubt >= 0:
            break
        turned = building.in_frame(rival)
        pieces = turned.sure_pieces(judge, IN_WALL) * (turned.sure_pieces(judge, ANY_SIZE) > _LEAST_PIECES)
        if pieces > own and (odds := ODDS_PER_PIECE * (pieces - own) - rival.doubt) > best:
            best, likelier = odds, rival
        if pieces >= CONVINCING:
            break
    if likelier is None:
        return building
    given, axis = (axis_name(frame.to_level.rotation[2]) for frame in (building.frame, likelier))
    note = Message(
        f"the surfaces and furniture say that {axis} is up, not {given}: set ", Setting("up"), f" to {axis} or auto"
    )
    if best > _CERTAIN and likelier.doubt < 0:
        raise NoRoomError(note)
    return building.doubted(note)
