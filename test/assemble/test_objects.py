import numpy as np
import pytest

from pointscene_core.assemble.storey import assemble_storey
from pointscene_core.assemble.tile import Tile
from pointscene_core.geometry.boxes import box_corners, facing_like, object_rows, points_in_boxes, turn_about_z
from pointscene_core.geometry.overlap import box_iou
from pointscene_core.models.detections import Detections
from pointscene_core.prepare.columns import build_columns
from pointscene_core.scene import LABELS, Mesh

EVERYWHERE = (-np.inf, -np.inf, np.inf, np.inf)
ROOM = np.array([2.5, 2, 1.25, 5, 4, 2.5, 0])
WALLS = np.array([[0, 0, 5, 0, 0, 2.5], [5, 0, 5, 4, 0, 2.5], [5, 4, 0, 4, 0, 2.5], [0, 4, 0, 0, 0, 2.5]])
TABLE = np.array([2.5, 2, 0.375, 0.8, 1.6, 0.75, 0.2])
CHAIR = np.array([2.0, 2, 0.45, 0.5, 0.5, 0.9, 0.2])


def shell(box, count=1500):
    cube = np.random.default_rng(0).uniform(-1, 1, (count, 3))
    return turn_about_z(cube / np.abs(cube).max(1, keepdims=True) * box[3:6] / 2, box[6]) + box[:3]


def says(*findings, classes=LABELS, **more):
    """Detections from (box, {label: score}) pairs."""
    scores = [[chances.get(label, 0.0) for label in classes] for _, chances in findings]
    boxes = np.array([box for box, _ in findings]).reshape(-1, 7)
    return Detections(boxes, np.array(scores).reshape(-1, len(classes)), **more)


def assemble(points, *networks, min_score=0.1, mesher=None, classes=LABELS):
    return assemble_storey(
        build_columns(points), [Tile(np.arange(len(points)), EVERYWHERE, networks)], classes, min_score, mesher
    )


def summary(scene):
    return [(item.label, round(item.score, 3)) for item in scene.objects]


def code_mesher(codes, labels):
    """A unit box's diagonal, with the code written into its faces."""
    return [Mesh(np.array([[-0.5] * 3, [0.5] * 3], np.float32), code.astype(np.int32)[None]) for code in codes]


@pytest.mark.parametrize("quarters", range(4))
def test_boxes_are_weighted_by_score_whichever_side_each_network_calls_the_front(quarters):
    other = facing_like(TABLE + np.eye(7)[0] * 0.15, TABLE[6] + quarters * np.pi / 2)
    scene = assemble(shell(TABLE), says((TABLE, {"chair": 0.8})), says((other, {"chair": 0.4})))
    assert summary(scene) == [("chair", 0.6)]
    np.testing.assert_allclose(object_rows(scene.objects)[0], TABLE + np.eye(7)[0] * 0.05, atol=1e-9)


def test_a_networks_repeats_add_nothing():
    repeats = says((TABLE, {"table": 0.8}), (TABLE + 0.05, {"table": 0.3}), (TABLE - 0.05, {"desk": 0.1}))
    scene = assemble(shell(TABLE), repeats, repeats, min_score=0.01)
    assert summary(scene) == [("table", 0.8)]
    np.testing.assert_allclose(object_rows(scene.objects)[0], TABLE, atol=0.025)


def test_a_silent_network_halves_the_score():
    assert summary(assemble(shell(TABLE), says((TABLE, {"table": 0.8})))) == [("table", 0.8)]
    assert summary(assemble(shell(TABLE), says((TABLE, {"table": 0.8})), says())) == [("table", 0.4)]


@pytest.mark.parametrize(
    ("first", "second", "merged"),
    [
        ({"table": 0.7}, {"desk": 0.9}, [("desk", 0.8)]),
        ({"chair": 0.8}, {"sofa": 0.4}, [("chair", 0.5)]),
        ({"bed": 0.5, "toilet": 0.4}, {"bathtub": 0.5, "toilet": 0.4}, [("toilet", 0.4)]),
        ({"window": 0.8}, {"curtain": 0.6}, [("window", 0.4), ("curtain", 0.3)]),
    ],
)
def test_disagreement_on_the_class_gives_one_object_unless_both_can_be_right(first, second, merged):
    smaller = TABLE * [1, 1, 1, 0.99, 1, 1, 1]
    assert summary(assemble(shell(TABLE), says((TABLE, first)), says((smaller, second)))) == merged


def test_a_part_of_an_object_is_marked_down():
    part = TABLE * [1, 1, 1, 1, 0.2, 1, 1]
    scene = assemble(shell(TABLE), says((TABLE, {"table": 0.9}), (part, {"desk": 0.8})), min_score=0.3)
    assert summary(scene) == [("table", 0.9)]


def test_neighbours_stay_two_when_one_network_draws_one_box_around_both():
    left, right, both = spanning(1, 2.4), spanning(2.4, 3.8), spanning(1, 3.8)
    apart = says((left, {"table": 0.9}), (right, {"table": 0.8}))
    scene = assemble(np.concatenate([shell(left), shell(right)]), apart, says((both, {"table": 0.95})), min_score=0.35)
    assert (box_iou(object_rows(scene.objects), np.array([left, right])).diagonal() > 0.6).tolist() == [True, True]


def test_other_classes_need_no_configuration():
    classes = ("pallet", "forklift")
    networks = [says((TABLE, {"forklift": score}), classes=classes) for score in (0.9, 0.5)]
    assert summary(assemble(shell(TABLE), *networks, classes=classes)) == [("forklift", 0.7)]


def test_points_come_from_the_mask_or_else_the_box_and_have_one_owner():
    points = np.concatenate([shell(TABLE), shell(CHAIR)])
    mask = np.arange(len(points)) < 1500
    nowhere = CHAIR + np.eye(7)[1] * 5
    pq = says((TABLE, {"table": 0.9}), (CHAIR, {"chair": 0.8}), (nowhere, {"chair": 0.85}))
    scene = assemble(points, pq, says((TABLE, {"table": 0.9}), owners=np.where(mask, 0, -1)))
    table, chair = scene.objects
    assert (table.id, chair.id) == (1, 2)
    np.testing.assert_array_equal(scene.instances == table.id, mask)
    np.testing.assert_array_equal(scene.instances == chair.id, ~mask & (points[:, 2] >= 0.04))


def test_a_chair_under_a_table_keeps_its_points():
    points = np.concatenate([shell(TABLE), shell(CHAIR)])
    scene = assemble(points, says((TABLE, {"table": 0.9}), (CHAIR, {"chair": 0.5})))
    assert (scene.instances[1500:][points[1500:, 2] > 0.05] == scene.objects[1].id).all()


@pytest.mark.parametrize(("doctr_yaw", "doctr_score", "yaw", "code"), [(0, 0.2, 0, 7), (3, 0.8, 3, 7), (3, 0.2, 0, 0)])
def test_a_shape_code_is_used_only_with_its_own_front(doctr_yaw, doctr_score, yaw, code):
    pq = says((CHAIR * [1, 1, 1, 1, 1, 1, 0], {"chair": 0.9}))
    doctr = says(([*CHAIR[:6], doctr_yaw], {"chair": doctr_score}), shape_codes=np.full((1, 3), 7.0))
    (chair,) = assemble(shell(CHAIR), pq, doctr, mesher=code_mesher).objects
    assert object_rows([chair])[0, 6] == pytest.approx(yaw, abs=0.1)
    assert chair.mesh.faces.tolist() == [[code] * 3]
    np.testing.assert_allclose(chair.mesh.vertices[1], chair.size / 2, rtol=1e-6)


def test_furniture_leaves_the_walls_and_floor_but_a_window_stays_in_its_wall():
    cabinet, skewed = np.array([0.2, 0.4, 0.4, 0.6, 1, 1, 0]), np.array([4.8, 2, 0.45, 0.6, 0.6, 0.9, 0.7])
    window = np.array([2, 4.02, 1.5, 0.2, 1, 1, -np.pi / 2])
    points = np.concatenate([shell(ROOM, 60_000), shell(cabinet).clip(0.05), shell(skewed).clip(None, 4.95)])
    findings = (cabinet, {"cabinet": 0.9}), (skewed, {"chair": 0.8}), (window, {"window": 0.7})
    scene = assemble(points, says(*findings, walls=WALLS, wall_scores=np.ones(4)))
    boxes = object_rows(scene.objects)
    assert points_in_boxes(box_corners(boxes[:2]).reshape(-1, 3), ROOM[None], 0.01).all()
    np.testing.assert_allclose(boxes[0], [0.25, 0.45, 0.45, 0.5, 0.9, 0.9, 0], atol=0.01)
    np.testing.assert_allclose(boxes[1, 3:], skewed[3:])
    np.testing.assert_allclose(boxes[2], window, atol=1e-3)
    assert not (scene.instances[:60_000] == scene.objects[0].id).any()
    holders = [wall.normal[1] for wall in scene.walls if wall.id == scene.objects[2].wall]
    assert holders == [pytest.approx(-1, abs=0.01)]
    ids = [thing.id for thing in (*scene.objects, *scene.walls, *scene.rooms)]
    assert ids == list(range(1, 9))


def test_a_shelf_in_a_recess_stays_on_its_points():
    shelf, points = np.array([2, -0.03, 1, 0.3, 0.8, 2, np.pi / 2]), shell(ROOM, 60_000)
    points = np.concatenate([points[~points_in_boxes(points, shelf[None])[0]], shell(shelf)])
    scene = assemble(points, says((shelf, {"bookshelf": 0.9}), walls=WALLS, wall_scores=np.ones(4)))
    assert len(scene.walls) == 4
    np.testing.assert_allclose(object_rows(scene.objects), [shelf], atol=0.02)


def test_a_display_that_the_scan_merged_with_its_wall_still_gets_points():
    display = np.array([2, 0.04, 1.5, 0.12, 1, 0.6, np.pi / 2])
    scene = assemble(shell(ROOM, 60_000), says((display, {"display": 0.9}), walls=WALLS, wall_scores=np.ones(4)))
    assert len(scene.points_of(scene.objects[0])) > 100


@pytest.mark.parametrize("seed", range(3))
def test_the_minimum_score_only_shortens_the_list(seed):
    rng, points = np.random.default_rng(seed), np.concatenate([shell(ROOM, 40_000), shell(TABLE), shell(CHAIR)])
    networks = []
    for _ in range(2):
        boxes = np.column_stack([rng.choice(points[-6000:], 120), rng.uniform(0.1, 1.5, (120, 3)), rng.random(120) * 7])
        boxes[0] = np.nan
        scores = rng.dirichlet(np.full(len(LABELS), 0.05), 120) * rng.random((120, 1))
        networks.append(Detections(boxes, scores, WALLS, np.ones(4)))
    full, short = (assemble(points, *networks, min_score=least) for least in (0.01, 0.3))
    scores = np.array([item.score for item in full.objects])
    assert (np.diff(scores) <= 0).all()
    assert 0 < len(short.objects) == (scores >= 0.3).sum() < len(scores)
    assert summary(short) == summary(full)[: len(short.objects)]
    np.testing.assert_array_equal(object_rows(short.objects), object_rows(full.objects[: len(short.objects)]))
    assert all(len(full.points_of(item)) for item in full.objects)


def two_tiles(points, left, right):
    """Cores that meet at x = 5, each seen with a metre of the other."""
    x = points[:, 0]
    tiles = [
        Tile(np.flatnonzero(x < 6), (-np.inf, -np.inf, 5, np.inf), (left,)),
        Tile(np.flatnonzero(x > 4), (5, -np.inf, np.inf, np.inf), (right,)),
    ]
    return assemble_storey(build_columns(points), tiles, LABELS, 0.1)


def spanning(x0, x1, y=2.0):
    return np.array([(x0 + x1) / 2, y, 0.4, x1 - x0, 0.6, 0.8, 0])


@pytest.mark.parametrize(
    ("whole", "left", "right"),
    [
        ((4.7, 5.3), (4.72, 5.32), (4.68, 5.28)),
        ((3.2, 5.5), (3.2, 5.5), (4, 5.5)),
        ((4.5, 8), (4.5, 6), (4.5, 8)),
        ((1, 9), (1, 6), (4, 9)),
    ],
    ids=["each tile puts it in the other", "cut on the right", "cut on the left", "cut in both"],
)
def test_an_object_on_a_seam_is_there_once_and_whole(whole, left, right):
    points = np.concatenate([shell(spanning(*whole)), shell(np.array([5, 2, 0, 10, 4, 0.01, 0]))])
    scene = two_tiles(points, says((spanning(*left), {"table": 0.9})), says((spanning(*right), {"desk": 0.7})))
    assert box_iou(object_rows(scene.objects), spanning(*whole)).tolist() == [[pytest.approx(1, abs=0.08)]]
    assert (scene.instances[:1500][points[:1500, 2] > 0.05] == 1).mean() > 0.8


def test_neighbours_on_a_seam_stay_apart_and_a_tile_answers_only_for_its_core():
    chairs = [spanning(4.4, 5), spanning(5, 5.6)]
    fragment = spanning(5.5, 6, y=3.5)
    points = np.concatenate([shell(box) for box in (*chairs, fragment, np.array([5, 2, 0, 10, 4, 0.01, 0]))])
    both = [(box, {"chair": 0.9}) for box in chairs]
    scene = two_tiles(points, says(*both, (fragment, {"chair": 0.9})), says(*both))
    assert sorted(item.center[0] for item in scene.objects) == pytest.approx([4.7, 5.3])
