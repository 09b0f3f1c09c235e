from dataclasses import replace

import numpy as np
import pytest

from flat import DOORWAY, FRAMES, flat, thing
from pointscene_core.geometry.similarity import move_scene
from pointscene_core.geometry.solids import floor_triangles, present_objects, solid_walls
from pointscene_core.scene import Opening


def is_solid(walls, place):
    own = [((place - wall.origin) @ wall.axes, wall.boxes) for wall in walls]
    return any(((boxes[:, 0] <= at) & (at <= boxes[:, 1])).all(1).any() for at, boxes in own)


@pytest.mark.parametrize("frame", FRAMES)
def test_walls_fill_partitions_and_corners_and_leave_rooms_and_openings(frame):
    walls = solid_walls(move_scene(flat(), FRAMES[frame]))
    partition, lintel, sill, corner = (4.12, 3, 1), (4.19, 1.5, 2.1), (2, 4.05, 0.9), (-0.08, -0.08, 1)
    assert all(is_solid(walls, FRAMES[frame].apply(np.array(place))) for place in (partition, lintel, sill, corner))
    free = (3.99, 3, 1), (4.21, 3, 1), (4.05, 1.5, 0.001), (4.15, 1.5, 1.9), (2, 4.05, 1.5), (2, -0.11, 1)
    assert not any(is_solid(walls, FRAMES[frame].apply(np.array(place))) for place in free)


def test_overlapping_openings_are_cut_once_and_through_both_faces():
    scene = flat()
    over_the_door = Opening(33, "window", 1, np.array([[4, 2.5, 1.8], [4, 1.5, 1.8], [4, 1.5, 3], [4, 2.5, 3]]), (12,))
    whole, cut = (solid_walls(replace(scene, openings=holes)) for holes in ((), (scene.openings[0], over_the_door)))
    for row in (1, 7):
        before, after = (np.ptp(walls[row].boxes, axis=1).prod(1).sum() for walls in (whole, cut))
        assert before - after == pytest.approx(0.1 * (2 + 0.7 - 0.1))


def test_a_doorway_goes_through_a_long_wall_that_names_another_as_its_back():
    scene = flat()
    walls = tuple(replace(wall, back=None) if wall.id == 12 else wall for wall in scene.walls)
    cut = solid_walls(replace(scene, walls=walls, openings=(replace(scene.openings[0], walls=(18,)),)))
    assert [wall.id for wall in cut if DOORWAY in wall.holes] == [12, 18]


def test_a_floor_that_is_not_convex_is_filled_and_faces_up():
    outline = np.array([[0, 0, 0], [4, 0, 0], [4, 1, 0], [1, 1, 0], [1, 3, 0], [0, 3, 0.0]])
    tilt = FRAMES["tilted"]
    a, b, c = floor_triangles(tilt.apply(outline), tilt.rotation[:, 2]).transpose(1, 0, 2)
    areas = np.cross(b - a, c - a) @ tilt.rotation[:, 2] / 2
    assert areas.min() > 0 and areas.sum() == pytest.approx(6)


@pytest.mark.parametrize(
    ("center", "passable", "present"),
    [
        ((4.1, 1.5, 1), True, False),
        ((4.1, 1.5, 1), False, True),
        ((3.5, 1.95, 1), True, True),
        ((4, 2.5, 1), True, True),
    ],
)
def test_a_door_is_left_out_only_where_it_would_close_a_passable_doorway(center, passable, present):
    scene = flat()
    openings = tuple(replace(o, object=5, passable=passable) for o in scene.openings if o.id == DOORWAY)
    door = thing(5, "door", center, (0.1, 1, 2))
    assert bool(present_objects(replace(scene, objects=(door,), openings=openings))) == present
