"""Rooms, kinds and openings of plain buildings, with objects that a detector is said to have found."""

from itertools import combinations

import numpy as np
import pytest
import shapely

from places import box, noisy, with_block, within
from pointscene_core.assemble.building import assemble
from pointscene_core.assemble.floor_plan import floor_plan
from pointscene_core.assemble.rooms.dividers import find_dividers
from pointscene_core.assemble.rooms.passage import leads_through
from pointscene_core.assemble.rooms.spaces import find_spaces
from pointscene_core.assemble.tile import Tile
from pointscene_core.assemble.walls.outline import Outline
from pointscene_core.geometry.boxes import turn_about_z
from pointscene_core.models.detections import Detections
from pointscene_core.options import Robot
from pointscene_core.prepare.columns import build_columns
from pointscene_core.prepare.level.storeys import flat_storey
from pointscene_core.queries.routes import route
from pointscene_core.scene import LABELS

HEIGHT = 2.6
LEFT, RIGHT = (0, 0, 4, 4), (4.12, 0, 8, 4)
CLASSES = (*LABELS, "cone")


def shell(x0, y0, x1, y1):
    return box((x0, y0, 0), (x1, y1, HEIGHT), 1500)


def loop(*corners):
    return np.column_stack([corners, np.roll(corners, -1, 0), np.tile([0, HEIGHT], (len(corners), 1))])


def walls_of(x0, y0, x1, y1):
    return loop((x0, y0), (x1, y0), (x1, y1), (x0, y1))


def pierced(points, y0, y1, bottom=0.0, top=2.05):
    """With a hole through the wall at x = 4, and its sill."""
    sill = box((4, y0, bottom), (4.12, y1, bottom + 0.001), 1500, [2])
    return np.concatenate([points[~within(points, (3.95, y0, bottom + 0.001), (4.17, y1, top))], sill])


def parse(points, rooms, objects=(), yaw=0.0, min_score=0.45):
    """`objects` are (label, score, box); each gets a few points of its own."""
    boxes = np.array([row for *_, row in objects], float).reshape(-1, 7)
    scores = np.array([score * np.equal(CLASSES, label) for label, score, _ in objects]).reshape(-1, len(CLASSES))
    own = [box(row[:3] - row[3:6] / 2.2, row[:3] + row[3:6] / 2.2, 300) for row in boxes if row[3] > 0.2]
    points = turn_about_z(noisy(np.concatenate([points, *own])), yaw).astype(np.float32)
    walls = np.concatenate([walls_of(*room) for room in rooms])
    walls[:, :4] = turn_about_z(walls[:, :4].reshape(-1, 2), yaw).reshape(-1, 4)
    found = Detections(boxes, scores, walls, np.full(len(walls), 0.95))
    tile = Tile(np.arange(len(points)), (-np.inf, -np.inf, np.inf, np.inf), (found,))
    storey = flat_storey(points)
    storey.ground.seen[:] = True
    return assemble([storey], [[tile]], CLASSES, min_score, None, Robot())


def shape(room):
    return shapely.Polygon(room.floor[:, :2])


def thing(label, x, y, score=0.9):
    return label, score, (x, y, 0.35, 0.6, 0.6, 0.7, 0)


@pytest.fixture(scope="module")
def pair():
    return np.concatenate([shell(*LEFT), shell(*RIGHT)])


@pytest.mark.parametrize(("width", "yaw"), [(0.8, 0.0), (0.8, 0.6), (3.0, 0.0)])
def test_a_doorway_joins_two_rooms_and_lies_in_both_faces(pair, width, yaw):
    scene = parse(pierced(pair, 0.5, 0.5 + width), [LEFT, RIGHT], yaw=yaw)
    (doorway,) = scene.openings
    assert (doorway.kind, doorway.passable, len(doorway.walls)) == ("doorway", True, 2)
    assert sorted(doorway.rooms) == [room.id for room in scene.rooms]
    corners = turn_about_z(doorway.corners, -yaw)
    assert sorted(corners[:2, 1]) == pytest.approx([0.5, 0.5 + width], abs=0.08)
    assert corners[:, 2] == pytest.approx([0, 0, 2.05, 2.05], abs=0.11)
    wall = next(wall for wall in scene.walls if wall.id == doorway.walls[0])
    assert np.diff(wall.corners[:2], axis=0)[0] @ np.diff(doorway.corners[:2], axis=0)[0] > 0
    assert [len(room.floor) for room in scene.rooms] == [4, 4]


@pytest.mark.parametrize(("y0", "y1", "passable"), [(1.0, 1.15, True), (1.0, 2.0, False), (1.25, 1.75, False)])
def test_a_doorway_is_passable_only_if_the_floor_plan_leads_through(pair, y0, y1, passable):
    scene = parse(with_block(pierced(pair, 1, 2), (3.9, y0, 0), (4.2, y1, 0.12)), [LEFT, RIGHT])
    (doorway,) = scene.openings
    assert (doorway.kind, doorway.passable) == ("doorway", passable)
    assert leads_through(floor_plan(scene), doorway.corners[[1, 0], :2].ravel()) == passable


def test_a_hole_above_a_sill_is_a_window(pair):
    (window,) = parse(pierced(pair, 1, 2.2, 0.8, 2.0), [LEFT, RIGHT]).openings
    assert (window.kind, window.passable, len(window.rooms)) == ("window", False, 2)
    assert window.corners[1:3, 2] == pytest.approx([0.8, 2.0], abs=0.11)


@pytest.mark.parametrize("bottom", [0.01, 0.8])
@pytest.mark.parametrize("x", [0.0, 4.0], ids=["outer wall", "one face of a partition"])
def test_a_patch_that_was_not_scanned_is_no_opening(pair, x, bottom):
    assert parse(pair[~within(pair, (x - 0.05, 1, bottom), (x + 0.05, 2, 2.05))], [LEFT, RIGHT]).openings == ()


def test_a_shut_door_is_a_doorway_that_cannot_be_passed(pair):
    scene = parse(pair, [LEFT, RIGHT], [("door", 0.9, (4.03, 2, 1.0, 0.12, 0.9, 2.0, 0))])
    (doorway,) = scene.openings
    assert (doorway.kind, doorway.passable, len(doorway.rooms)) == ("doorway", False, 2)
    assert doorway.object == scene.objects[0].id


def test_a_leaf_folded_against_the_wall_belongs_to_its_doorway(pair):
    leaf = box((3.92, 2, 0), (3.96, 2.9, 2), 1500)
    door = "door", 0.9, (3.95, 2.45, 1.0, 0.12, 0.9, 2.0, 0)
    scene = parse(np.concatenate([pierced(pair, 1.1, 2), leaf]), [LEFT, RIGHT], [door])
    (doorway,) = scene.openings
    assert (doorway.passable, doorway.object) == (True, scene.objects[0].id)


def test_floor_glimpsed_through_a_doorway_is_a_room_without_walls():
    glimpse = box((4, 0.5, 0), (6.5, 2.5, 0.001), 1500, [2])
    scene = parse(np.concatenate([pierced(shell(*LEFT), 1, 2), glimpse]), [LEFT], [thing("chair", 6, 2)])
    inside, outside = sorted(scene.rooms, key=lambda room: room.floor[:, 0].mean())
    assert (len(inside.floor), len(inside.walls), outside.walls) == (4, 4, ())
    assert shape(outside).contains(shapely.box(4.1, 0.6, 6.4, 2.4))
    assert shape(outside).area < 6.5
    assert (shape(inside) & shape(outside)).area < 0.01
    assert scene.objects[0].room == outside.id
    assert [(o.passable, o.rooms) for o in scene.openings] == [(True, (inside.id, outside.id))]


def spaces_of(points, rows, chains):
    columns = build_columns(points)
    dividers = find_dividers(columns, Outline(rows, np.ones(len(rows)), chains))
    return find_spaces(columns, rows, dividers, np.empty((0, 2)))


@pytest.mark.parametrize(("gap", "top", "count"), [(0.9, 1.8, 2), (2.5, 1.8, 1), (0.9, 9.0, 1)])
def test_a_partition_parts_two_rooms_if_its_gap_may_be_a_doorway(gap, top, count):
    rows = loop((0, 0), (4, 0), (4, 4 - gap), (4.12, 4 - gap), (4.12, 0), (8, 0), (8, 4), (0, 4))
    points = with_block(shell(0, 0, 8, 4), (4, 0, 0), (4.12, 4 - gap, HEIGHT))
    assert len(spaces_of(points[points[:, 2] < top], rows, [list(range(8))])) == count


def floor_of(plan):
    points = box((*plan.bounds[:2], 0), (*plan.bounds[2:], 0.001), 600, [2])
    return points[shapely.contains_xy(plan, *points[:, :2].T)]


def test_a_room_with_an_open_stretch_stays_before_its_walls():
    corners = [(7, 1), (7, 0), (10, 0), (10, 6), (0, 6), (0, 4), (6, 4), (6, 1)]
    plan = shapely.Polygon(corners)
    (space,) = find_spaces(build_columns(floor_of(plan)), loop(*corners)[:-1], np.empty((0, 4)), np.empty((0, 2)))
    assert (space.shape ^ plan).area < 1  # the open end is padded; a convex outline would add 14
    assert len(space.walls) == 7


def test_an_open_side_follows_what_was_seen_but_spans_a_shadow():
    plan = shapely.box(0, 0, 9, 9) - shapely.box(3, 3, 9, 9)
    seen = plan - shapely.box(6, 1, 7, 3) - shapely.box(0.8, 4, 2.2, 7)
    (space,) = spaces_of(floor_of(seen), loop((0, 9), (0, 0), (9, 0))[:2], [[0, 1]])
    assert (plan - space.shape).area < 0.5
    assert (space.shape - plan).area < 3


def test_a_crack_between_two_walls_joins_no_rooms():
    cracked = [[4, 0, 4, 2.5, 0, HEIGHT], [4.3, 1.5, 4.3, 4, 0, HEIGHT]]
    rows = np.concatenate([walls_of(0, 0, 8, 4), cracked])
    spaces = find_spaces(build_columns(shell(0, 0, 8, 4)), rows, np.empty((0, 4)), np.empty((0, 2)))
    assert [space.shape.area for space in spaces] == pytest.approx([16, 16], abs=1)


def test_a_divider_parts_two_rooms_despite_a_crack_behind_the_wall_that_it_meets():
    rows = np.concatenate([walls_of(0, 0, 8, 2.6), [(6, 2.4, 2, 2.4, 0, HEIGHT)]])
    spaces = find_spaces(build_columns(shell(0, 0, 8, 2.6)), rows, np.array([[4, -1e-6, 4, 2.4]]), np.empty((0, 2)))
    assert [space.shape.area for space in spaces] == pytest.approx([10, 10], abs=0.5)


def test_a_room_within_a_room_is_cut_out_of_it():
    inner = walls_of(3, 3, 5, 5)
    rows = np.concatenate([walls_of(0, 0, 8, 8), inner, loop((2.9, 2.9), (2.9, 5.1), (5.1, 5.1), (5.1, 2.9))])
    spaces = spaces_of(
        np.concatenate([shell(0, 0, 8, 8), shell(3, 3, 5, 5)]), rows, np.arange(12).reshape(3, 4).tolist()
    )
    shapes = [shapely.Polygon(space.corners) for space in spaces]
    assert sorted(part.area for part in shapes) == pytest.approx([4, 59], abs=0.3)
    assert all(part.is_valid for part in shapes)
    assert all((a & b).area < 1e-9 for a, b in combinations(shapes, 2))


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (["bed", "desk", "chair"], "bedroom"),
        (["sofa", "table"], "living_room"),
        (["counter", "sink", "table", "chair"], "kitchen"),
        (["toilet", "sink"], "bathroom"),
        (["desk", "chair"], "office"),
        (["table", *["chair"] * 6], "meeting_room"),
        (["cone", "trash_bin"], "other"),
    ],
)
def test_furniture_tells_a_rooms_kind(labels, kind):
    objects = [thing(label, 0.8 + k % 3 * 1.2, 0.8 + k // 3 * 1.2) for k, label in enumerate(labels)]
    scene = parse(shell(*LEFT), [LEFT], objects)
    assert [room.kind for room in scene.rooms] == [kind]
    assert {item.room for item in scene.objects} == {scene.rooms[0].id}
    assert [item.score for item in scene.objects] == pytest.approx([0.9] * len(labels))


@pytest.mark.parametrize("min_score", [0.01, 0.45])
def test_a_bathtub_in_a_corridor_loses_score_and_nothing_else_does(min_score):
    corridor, objects = (
        (0, 0, 10, 1.8),
        [thing("bathtub", 2, 1, 0.7), thing("cone", 4, 1, 0.6), thing("chair", 6, 1, 0.5)],
    )
    scene = parse(shell(*corridor), [corridor], objects, min_score=min_score)
    assert [room.kind for room in scene.rooms] == ["corridor"]
    expected = {"cone": 0.6, "chair": 0.5} | ({"bathtub": 0.26} if min_score < 0.2 else {})
    assert {item.label: round(item.score, 2) for item in scene.objects} == expected
    assert [item.label for item in scene.objects] == list(expected)


def test_a_wall_across_free_floor_has_a_passable_doorway(monkeypatch):
    rows = np.concatenate([walls_of(0, 0, 12, 2.4), [(6, 0, 6, 2.4, 0, HEIGHT)]])
    outline = Outline(rows, np.ones(5), [[0, 1, 2, 3], [4]])
    monkeypatch.setattr("pointscene_core.assemble.storey.find_walls", lambda *_: outline)
    scene = parse(with_block(shell(0, 0, 12, 2.4), (5.8, 0.3, 0), (6.0, 1.2, 0.9)), [(0, 0, 12, 2.4)])
    assert len(scene.rooms) == 2
    assert route(scene, *(room.id for room in scene.rooms)) == [opening.id for opening in scene.openings]


def test_floor_seen_past_the_end_of_a_wall_joins_the_rooms_on_its_sides():
    floor = floor_of(shapely.box(0, 0, 8, 4))
    scene = parse(np.concatenate([floor, box((4, 0, 0), (4.12, 3, HEIGHT), 1500)]), [(4.12, 0, 8, 3), (0, 0, 4, 3)])
    assert len(scene.rooms) == 2
    (doorway,) = scene.openings
    assert sorted(doorway.corners[:2, 1]) == pytest.approx([3, 4], abs=0.2)
    assert route(scene, *(room.id for room in scene.rooms)) == [doorway.id]


def with_frame(points, x, posts):
    """With a beam across a corridor 2.4 m wide, and `posts` under it."""
    for y in posts:
        points = with_block(points, (x, y, 0), (x + 0.1, y + 0.2, 2.1))
    return np.concatenate([points, box((x, 0, 2.1), (x + 0.1, 2.4, 2.35), 1500)])


@pytest.mark.parametrize(("posts", "count"), [((0.0, 0.2, 0.5, 1.6, 2.0, 2.2), 1), ((), 0)], ids=["frame", "beam"])
def test_a_door_frame_parts_a_corridor_without_a_wall(posts, count):
    columns, rows = build_columns(with_frame(shell(0, 0, 12, 2.4), 5, posts)), walls_of(0, 0, 12, 2.4)
    dividers = find_dividers(columns, Outline(rows, np.ones(4), [[0, 1, 2, 3]]))
    assert dividers[:, 0] == pytest.approx([5.05] * count, abs=0.15)
    assert len(find_spaces(columns, rows, dividers, np.empty((0, 2)))) == count + 1


def test_a_room_that_joins_two_corridors_is_no_bathroom():
    rooms = [(-6, 0.5, -0.12, 2.3), LEFT, (4.12, 0.5, 10, 2.3)]
    points = pierced(np.concatenate([shell(*room) for room in rooms]), 1, 2)
    points = pierced(points + np.array([4.12, 0, 0]), 1, 2) - (4.12, 0, 0)
    scene = parse(points, rooms, [thing("bathtub", 2, 3, 0.8)])
    assert ([room.kind for room in scene.rooms], scene.objects) == (["corridor"] * 3, ())


def test_a_doubtful_bathtub_and_its_curtain_make_no_large_room_a_bathroom():
    scene = parse(shell(*LEFT), [LEFT], [thing("bathtub", 1, 1, 0.72), thing("shower_curtain", 1, 2, 0.72)])
    assert (scene.rooms[0].kind, scene.objects) == ("other", ())


def test_fixtures_vouch_for_each_other_in_a_bedroom():
    objects = [thing("bed", 1, 1), thing("toilet", 3, 1, 0.6), thing("sink", 3, 3, 0.8)]
    scene = parse(shell(*LEFT), [LEFT], objects)
    assert (scene.rooms[0].kind, scene.objects[-1].score) == ("bedroom", pytest.approx(0.6))


def test_any_tangle_of_walls_gives_simple_rooms_that_keep_apart():
    random, floor = np.random.default_rng(0), box((0, 0, 0), (8, 8, 0.001), 300, [2])
    for trial in range(60):
        loops = [loop(*random.uniform(0, 8, (5, 2)).round(trial % 2))[: random.integers(2, 6)] for _ in range(4)]
        chains = np.split(np.arange(sum(map(len, loops))), np.cumsum([len(rows) for rows in loops])[:-1])
        spaces = spaces_of(floor, np.concatenate(loops), [chain.tolist() for chain in chains])
        shapes = [shapely.Polygon(space.corners) for space in spaces]
        assert all(part.is_valid and part.exterior.is_ccw for part in shapes)
        assert 40 < sum(part.area for part in shapes) < shapely.union_all(shapes).area + 0.3
