"""Whether a cloud has the scale that it was said to have, and its scale where it has none."""

import numpy as np

from pointscene_core.errors import InputError, Message, NoRoomError, Setting
from pointscene_core.geometry.points import spread_rows
from pointscene_core.options import METRES_PER_UNIT
from pointscene_core.prepare.level.building import ANY_SIZE, BEYOND_QUESTION, CONVINCING, Building, Judge
from pointscene_core.prepare.level.frame import find_levels
from pointscene_core.prepare.level.judge_up import choose_up
from pointscene_core.prepare.level.tops import find_tops

_STOREY = (2.3, 2.7, 3.5)  # metres: a low, a usual and a high storey
_TOPS = (0.36, 0.95)  # metres over the floor, between which seats, beds, tables and worktops lie
_LEAST_TOPS = 0.002  # their share of the points of a furnished room
_LITTLE, _MUCH = 0.25, 3.0  # tops at another scale, for each at the given one, that raise a doubt
_LEAST_PIECES = 0.8  # sure pieces of a known size, without which no other scale is believed
_CLEARER = 0.3  # sure pieces by which it must beat the given one
_STOOPING, _TOWERING = 1.9, 6.0  # metres
_FACTORS = 2.0 ** (np.arange(-3, 7) / 3)  # by which a first guess of the scale may be short; a quarter apart
_PLATEAU = 0.6  # the share of the most sure pieces that a scale near the true one shows


def check_scale(building: Building, up: str, is_upright: bool, judge: Judge) -> None:
    """Withhold a building whose furniture is far clearer at another size. Most cost no network pass.

    A wrong scale misleads the search for up, so unless the building `is_upright` its heights say nothing.
    """
    factors = _factors_by_tops(building) if is_upright else _factors_by_extent(building)
    if not factors or (own := building.clearness(judge)) >= BEYOND_QUESTION:
        return
    for factor in factors:
        rival = _at_scale(building, factor * building.frame.to_level.scale, up, None)
        if (
            rival
            and rival.sure_pieces(judge, ANY_SIZE - {"door"}) > _LEAST_PIECES
            and rival.clearness(judge) > own + _CLEARER
        ):
            scale = rival.frame.to_level.scale
            named = [name for name, metres in METRES_PER_UNIT.items() if abs(np.log(scale / metres)) < 0.25]
            raise NoRoomError(
                f"the furniture is about {1 / factor:.1f} times its usual size: set ",
                Setting("units"),
                f" to {''.join(f'{name}, ' for name in named)}the metres in a unit, or auto",
            )


def find_scale(building: Building, up: str, judge: Judge) -> Building:
    """`building`, whose scale is a first guess, at the middle of the scales at which its furniture is clearest."""
    scales = building.frame.to_level.scale * _FACTORS
    tried = [_at_scale(building, scale, up, judge) for scale in scales]
    pieces = np.array([each.clearness(judge) if each else 0.0 for each in tried])
    near = np.abs(np.arange(len(scales)) - np.convolve(pieces, (1, 1.5, 1), "same").argmax()) <= 2
    weights = near * np.maximum(pieces - _PLATEAU * pieces[near].max(), 0)
    if pieces[near].max() >= CONVINCING:
        scale = float(np.exp(np.average(np.log(scales), weights=weights)))
        if found := _at_scale(building, scale, up, judge):
            note = f"the scale of {scale:.3g} m a unit was judged by the furniture, and may be off by a quarter: "
            return found.doubted(Message(note + "measure one length, and set ", Setting("units"), " to the factor"))
    raise NoRoomError(
        "saw no furniture from which to judge the scale: measure one length, and set ",
        Setting("units"),
        " to the metres in a unit",
    )


def _at_scale(building: Building, scale: float, up: str, judge: Judge | None) -> Building | None:
    """The same cloud with `scale` metres in a unit, or None if it then shows no room. A `judge` helps to find up."""
    try:
        first, *others = find_levels(building.cloud.points, up, scale)
        scaled = building.in_frame(first)
        return choose_up(scaled, others, judge) if judge else scaled if scaled.storeys else None
    except InputError:
        return None


def _factors_by_extent(building: Building) -> list[float]:
    """The factors that would make the cloud as high as a storey in the direction in which it is thinnest."""
    points = building.cloud.points
    low, high = np.percentile(building.frame.to_level.apply(points[spread_rows(len(points), 2000)]), (1, 99), axis=0)
    return _factors_by_height(float((high - low).min()))


def _factors_by_height(height: float) -> list[float]:
    low, usual, high = _STOREY
    if height < low:  # the scan may have stopped short of the ceiling
        return [2.0, usual / height] if 0 < height < usual / 3 else [2.0]
    return [factor for factor in (usual / height, high / height) if factor < 0.75 and height > high]


def _factors_by_tops(building: Building) -> list[float]:
    """The factors that would bring the main storey's level surfaces to the heights of furniture.

    Little evidence will do for one that also gives the storey a usual height, and none at an extreme one.
    """
    tops = find_tops(building.main_storey.points[:, 2])
    factors = _factors_by_height(tops.top)
    if tops.is_roofed and tops.top < _STOOPING:
        return factors
    if tops.top > _TOWERING:  # a giant's table may have been taken for a storey
        return _factors_by_extent(building)
    shares = {2.0: _MUCH, 0.5: _MUCH} | dict.fromkeys(factors, _LITTLE)
    return [
        factor
        for factor, share in shares.items()
        if tops.between(_TOPS[0] / factor, _TOPS[1] / factor) > max(_LEAST_TOPS, share * tops.between(*_TOPS))
    ]
