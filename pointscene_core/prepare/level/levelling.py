"""The stage `level`: which way is up, the scale, the storeys and their ground. What cannot be trusted is withheld."""

from collections.abc import Sequence

from pointscene_core.options import AUTO, Robot
from pointscene_core.prepare.level.building import Building, Judge
from pointscene_core.prepare.level.frame import LevelFrame, find_levels
from pointscene_core.prepare.level.judge_floor import settle_floor
from pointscene_core.prepare.level.judge_scale import check_scale, find_scale
from pointscene_core.prepare.level.judge_setting import check_indoors
from pointscene_core.prepare.level.judge_up import check_given_up, choose_up, is_surely_upright
from pointscene_core.prepare.level.storeys import STEEPEST
from pointscene_core.prepare.surface import Surface

_SLOPE_MARGIN = 2.0  # degrees past the robot's limit to which the ground is followed


def level(cloud: Surface, up: str, robot: Robot, judge: Judge) -> Building:
    """The building in `cloud`, or a `NoRoomError`. `up` is "auto" or an axis within 30 degrees of the truth."""
    return settle(cloud, find_levels(cloud.points, up, cloud.scale), up, robot, judge)


def settle(cloud: Surface, guesses: Sequence[LevelFrame], up: str, robot: Robot, judge: Judge) -> Building:
    """`level`, given the frames that the surfaces suggest. `judge` is asked only about what they leave in doubt."""
    building = Building(cloud, guesses[0], steepest_ground(robot))
    if cloud.has_scale:
        building = choose_up(building, guesses[1:], judge)
        is_upright = up != AUTO or is_surely_upright(building, guesses, judge)
        building = settle_floor(building, judge)
        check_scale(building, up, is_upright, judge)
    else:
        building = settle_floor(find_scale(building, up, judge), judge)
    if up != AUTO:
        building = check_given_up(building, judge)
    check_indoors(building, guesses if cloud.has_scale else (), judge)
    return building


def steepest_ground(robot: Robot) -> float:
    """The slope in degrees up to which a surface may be ground."""
    return max(STEEPEST, robot.max_slope + _SLOPE_MARGIN)
