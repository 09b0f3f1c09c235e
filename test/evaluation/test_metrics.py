"""Detection, mask and layout scores, against worked examples and a plain statement of their rules."""

import numpy as np
import pytest

from pointscene_core.data.sample import Sample
from pointscene_core.evaluation.metrics import layout
from pointscene_core.evaluation.metrics.collisions import count_collisions
from pointscene_core.evaluation.metrics.detection import average_precision
from pointscene_core.evaluation.metrics.masks import compare_masks
from pointscene_core.evaluation.metrics.ranking import Comparison, Ranking, match, rank
from pointscene_core.models.detections import Detections

PLAN = np.array([[0.0, 0], [4, 0], [4, 3], [0, 3]])
WALLS = np.c_[PLAN, np.roll(PLAN, -1, 0), np.zeros(4), np.full(4, 2.5)]
FLIPPED = WALLS[:, [2, 3, 0, 1, 4, 5]]
HORIZONTALS = np.array([np.c_[PLAN, np.full(4, z)] for z in (0, 2.5)])


def cubes(*xs):
    return np.array([[x, 0, 0.5, 1, 1, 1, 0] for x in xs]).reshape(-1, 7)


def room(boxes, labels, **more):
    return Sample("room", ("chair", "table"), np.zeros((1, 3)), boxes, np.array(labels, np.int16), **more)


def test_average_precision_of_a_worked_example():
    found = Detections(cubes(0, 0.1, 5.5, 20), np.array([[0.9], [0.8], [0.7], [0.6]]))
    rooms = [room(cubes(0, 5, 10), [0, 0, 0])], [found], ["chair"]
    assert average_precision(*rooms, 0.25) == {"chair": pytest.approx(100 * (1 + 2 / 3) / 3)}
    assert average_precision(*rooms, 0.5) == {"chair": pytest.approx(100 / 3)}


def test_classes_are_matched_by_name_and_empty_rooms_count():
    samples = [room(cubes(0, 5), [0, 1]), room(cubes(0), [0]), room(cubes(), [])]
    scores = np.array([[0, 0, 0.9], [0, 0.5, 0]])
    found = [Detections(cubes(0, 5), scores), Detections(cubes(), scores[:0]), Detections(cubes(5), scores[1:] + 0.1)]
    assert average_precision(samples, found, ["bed", "table", "chair"], 0.25) == {"table": 50, "chair": 50}


def test_eleven_point_average_precision():
    ranking = Ranking(np.array([0.9, 0.8, 0.7]), np.array([True, False, True]), 4)
    assert ranking.average_precision(eleven_point=True) == pytest.approx(100 * (3 + 3 * 2 / 3) / 11)
    assert Ranking(np.empty(0), np.empty(0, bool), 2).average_precision(eleven_point=True) == 0


def test_only_coverage_moves_on_to_a_free_truth():
    both = Comparison(("a",), np.array([[0.9], [0.8]]), np.array(["a", "a"]), np.array([[0.9, 0.0], [0.8, 0.7]]))
    assert match(both, "a", 0.5)[1].tolist() == [0, -1]
    assert match(both, "a", 0.5, skip_claimed=True)[1].tolist() == [0, 1]


@pytest.mark.parametrize("seed", range(10))
def test_ranking_follows_the_voc_procedure(seed):
    rng = np.random.default_rng(seed)
    rooms = [
        Comparison(("a",), rng.random((k, 1)), rng.choice(["a", "b"], count), rng.random((k, count)))
        for k, count in rng.integers(0, 7, (5, 2))
    ]
    claimed, hits = set(), []
    for _, r, k in sorted((-s, r, k) for r, one in enumerate(rooms) for k, s in enumerate(one.class_scores[:, 0])):
        own = [(value, t) for t, value in enumerate(rooms[r].affinity[k]) if rooms[r].truths[t] == "a"]
        value, t = max(own, default=(0, None))
        hits.append(value > 0.5 and (r, t) not in claimed)
        claimed |= {(r, t)} if hits[-1] else set()
    assert rank(rooms, 0.5)["a"].hits.tolist() == hits


def test_mask_iou_leaves_out_objects_without_points():
    sample = room(cubes(0, 1, 2), [0, 1, 1], instances=np.array([0, 0, 0, -1, 2, 2], np.int16))
    found = Detections(cubes(0, 0), np.ones((2, 1)), owners=np.array([-1, 0, 0, 0, 0, -1]))
    compared = compare_masks(sample, found, ["chair"])
    assert compared.truths.tolist() == ["chair", "table"]
    np.testing.assert_allclose(compared.affinity, [[2 / 5, 1 / 5], [0, 0]])


def test_strict_wall_f1():
    assert layout.wall_f1([WALLS], [WALLS + 0.2]) == 100
    assert layout.wall_f1([WALLS], [WALLS + 0.25]) == 0
    assert layout.wall_f1([WALLS], [FLIPPED]) == 0
    assert layout.wall_f1([WALLS], [WALLS[[0, 0, 1, 1, 2, 3]]]) == 80
    assert layout.wall_f1([WALLS, WALLS], [WALLS, WALLS[:0]]) == pytest.approx(200 / 3)


def test_the_quirks_of_the_authors_scorer():
    sample = room(cubes(), [], walls=WALLS, horizontals=HORIZONTALS)
    assert layout.authors_polygons(sample, WALLS).f1 == 80
    assert layout.authors_polygons(sample, WALLS[[0, 0, 1, 1, 2, 3]]).f1 == 100
    assert layout.authors_polygons(sample, FLIPPED).f1 == 0
    clockwise = room(cubes(), [], walls=WALLS, horizontals=HORIZONTALS[:, [1, 0, 3, 2]])
    assert layout.authors_polygons(clockwise, WALLS[[0, 2]]) == layout.Tally(4, 4, 6)


def test_floors_and_ceilings_come_from_closed_loops_of_walls():
    sample = room(cubes(), [], walls=WALLS, horizontals=HORIZONTALS[:, ::-1], other_polygons=1)
    walls = WALLS[[2, 0, 3, 1]] + np.random.default_rng(0).uniform(-0.1, 0.1, (4, 6))
    assert layout.strict_polygons(sample, walls, layout.floors_and_ceilings(walls)) == layout.Tally(6, 6, 7)
    assert layout.floors_and_ceilings(walls[:3]) == layout.floors_and_ceilings(walls[:0]) == []


@pytest.mark.parametrize(
    ("x", "y", "yaw", "corners"),
    [(2, 1.5, 0, 0), (2, 0.5, 0, 0), (2, 0.4, 0, 2), (2, 0.6, np.pi / 4, 1), (0.4, 0.4, 0, 3), (2, -0.6, 0, 0)],
)
def test_collisions(x, y, yaw, corners):
    assert count_collisions(np.array([[x, y, 0.5, 1, 1, 1, yaw]]), WALLS) == corners
