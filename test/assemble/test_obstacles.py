"""Boxes around what no network recognised."""

import numpy as np
import pytest

from places import OPEN_BELOW, TOP, area, box, noisy
from pointscene_core.assemble.obstacles import find_obstacles
from pointscene_core.geometry.boxes import object_rows, points_in_boxes, turn_about_z
from pointscene_core.geometry.walls import wall_corners
from pointscene_core.prepare.columns import build_columns
from pointscene_core.scene import Footing, Opening

WALL = np.array([[0.0, 0, 5, 0, 0, 2.5]])
CRATE = box((1, 1, 0), (1.6, 1.9, 0.5), faces=OPEN_BELOW)


def obstacles_in(*parts, boxes=(), walls=WALL[:0], openings=()):
    points = noisy(np.concatenate([box((-3, -3, 0), (6, 6, 0), 100, TOP), *parts]))
    heights = points[:, 2]
    footing = Footing(heights, abs(heights) < 0.03, np.empty((0, 3)), np.empty(0), 0.03, 0.0, 81.0, 1.6)
    found = find_obstacles(build_columns(points), footing, np.reshape(boxes, (-1, 7)), walls, openings, 5)
    assert [obstacle.id for obstacle in found] == list(range(5, 5 + len(found)))
    return object_rows(found)


def covered(boxes, places):
    return points_in_boxes(places, boxes, 0.005).any(0)


@pytest.mark.parametrize("yaw", [0, 0.5, 1.0])
def test_a_crate_is_one_tight_box_on_the_floor(yaw):
    (found,) = obstacles_in(turn_about_z(CRATE, yaw))
    assert covered(found[None], turn_about_z(CRATE, yaw)).all()
    assert found[3:6].prod() < 1.4 * 0.6 * 0.9 * 0.5
    assert found[2] - found[5] / 2 == pytest.approx(0)


def test_objects_walls_specks_and_what_is_overhead_need_none():
    wall, lamp = box((0, 0, 0), (5, 0, 2.5), faces=[1]), box((3, 3, 1.7), (3.4, 3.4, 2))
    assert not len(obstacles_in(CRATE, wall, lamp, [[4, 4, 1]], boxes=[1.3, 1.45, 0.25, 0.6, 0.9, 0.5, 0], walls=WALL))


def test_a_pen_keeps_its_inside_and_its_gate_free():
    fence = box((1, 1, 0), (3, 4, 1.2), faces=[0, 1, 3, 4])
    fence = fence[(fence[:, 0] > 1) | (abs(fence[:, 1] - 2.5) > 0.25)]
    found = obstacles_in(fence)
    assert len(found) <= 8 and covered(found, fence).all()
    assert not covered(found, np.concatenate([area(1.15, 1.15, 2.85, 3.85, 0.3), area(0, 2.35, 2, 2.65, 0.3)])).any()


def test_a_thin_pole_a_cable_and_a_beam_are_covered_but_not_the_floor_under_the_beam():
    steps = np.arange(0.04, 1.5, 0.04)[:, None]
    things = [(0, 2, 0) + steps * (0, 0, 1), (2, 2, 0.05) + steps * (0.7, 0.7, 0), (4, 1, 1.2) + steps * (0, 1, 0)]
    found = obstacles_in(*things)
    assert len(found) == 3 and covered(found, np.concatenate(things)).all()
    assert not covered(found, things[2] - (0, 0, 0.2)).any()


def test_a_wall_does_not_account_for_a_gate_in_its_doorway():
    gate = box((2.1, 0, 0.1), (2.9, 0, 0.8), faces=[1])
    doorway = Opening(1, "doorway", 1.0, wall_corners(np.array([[2.0, 0, 3, 0, 0, 2]]))[0])
    assert not len(obstacles_in(gate, walls=WALL))
    assert covered(obstacles_in(gate, walls=WALL, openings=[doorway]), gate).all()
