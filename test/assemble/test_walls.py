import json

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from pointscene_core.assemble.storey import assemble_storey
from pointscene_core.assemble.tile import Tile
from pointscene_core.assemble.walls.assignment import assign
from pointscene_core.assemble.walls.graph import choose_walls
from pointscene_core.assemble.walls.lines import Lines
from pointscene_core.assemble.walls.partitions import find_backs, part_faces
from pointscene_core.assemble.walls.untangling import untangle
from pointscene_core.evaluation.metrics.layout import wall_f1
from pointscene_core.geometry.boxes import object_rows, turn_about_z
from pointscene_core.geometry.walls import (
    wall_coordinates,
    wall_corners,
    wall_directions,
    wall_lengths,
    wall_normals,
    wall_rows,
)
from pointscene_core.models.detections import Detections
from pointscene_core.prepare.columns import CELL, build_columns
from pointscene_core.prepare.thinning import POINT_SPACING, thin
from pointscene_core.prepare.tiling import TileGrid

EVERYWHERE = (-np.inf, -np.inf, np.inf, np.inf)
HEIGHT = 2.6
RECTANGLE = [(0, 0), (5, 0), (5, 4), (0, 4)]
NOTCHED = [(0.5, 0), (3, 0), (3, 0.4), (4, 0.4), (4, 5), (0, 5), (0, 0.4), (0.5, 0.4)]
SLANTED = [(0, 0), (5, 0), (5, 2), (3.2, 4), (0, 4.6)]
PARTITIONED = [(0, 0), (2.4, 0), (2.4, 2), (2.65, 2), (2.65, 0), (5, 0), (5, 4), (0, 4)]


def rows_of(polygon, height=HEIGHT):
    corners = np.array(polygon, float)
    return np.column_stack([corners, np.roll(corners, -1, 0), np.zeros(len(corners)), np.full(len(corners), height)])


def surfaces(rows):
    parts = []
    for row, length in zip(rows, wall_lengths(rows), strict=True):
        s, z = np.meshgrid(np.arange(0.02, length, 0.04) / length, np.arange(row[4] + 0.02, row[5], 0.04))
        parts.append(np.column_stack([row[:2] + s.reshape(-1, 1) * (row[2:4] - row[:2]), z.ravel()]))
    return np.concatenate(parts)


def scan(polygon, height=HEIGHT, ceiling=True):
    corners = np.array(polygon, float) @ [1, 1j]
    x, y = (np.arange(v.min() + 0.02, v.max(), 0.04) for v in (corners.real, corners.imag))
    plan = (x[:, None] + 1j * y).ravel()
    rays = corners - plan[:, None]
    plan = plan[np.angle(np.roll(rays, -1, 1) * rays.conj()).sum(1) > np.pi]
    levels = [np.column_stack([plan.real, plan.imag, np.full(len(plan), z)]) for z in (0, height)[: 1 + ceiling]]
    points = np.concatenate([surfaces(rows_of(polygon, height)), *levels])
    return points + np.random.default_rng(0).normal(0, 0.008, points.shape)


def proposals(rows, seed=0, shortest=0.0):
    """Three rough guesses at each wall that is long enough, as a network gives them."""
    rng = np.random.default_rng(seed)
    rows = np.repeat(rows[wall_lengths(rows) > shortest], 3, axis=0)
    along, across, slack = wall_directions(rows), wall_normals(rows)[:, :2], np.minimum(wall_lengths(rows) / 4, 0.4)
    offset = rng.uniform(-0.1, 0.1, len(rows))
    for end in (slice(0, 2), slice(2, 4)):
        rows[:, end] += along * rng.uniform(-slack, slack)[:, None]
        rows[:, end] += across * (offset + rng.uniform(-slack, slack) / 8)[:, None]
    return rows, np.tile([0.9, 0.5, 0.3], len(rows) // 3)


def found(walls=None, scores=None, boxes=()):
    boxes = np.array(boxes, float).reshape(-1, 7)
    return Detections(boxes, np.full((len(boxes), 1), 0.9), *(() if walls is None else (walls, scores)))


def assemble(points, detections, label="cabinet"):
    return assemble_storey(
        build_columns(points), [Tile(np.arange(len(points)), EVERYWHERE, (detections,))], [label], 0.3
    )


def assert_walls(scene, truth, tolerance=0.06):
    rows = wall_rows(scene.walls)
    assert len(rows) == len(truth), rows.round(2)
    assert np.abs(truth[:, None] - rows).max(2).min(1).max() < tolerance, rows.round(2)


def area(room):
    x, y, _ = room.floor.T
    return (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


@pytest.mark.parametrize("polygon", [RECTANGLE, NOTCHED, SLANTED, PARTITIONED])
@pytest.mark.parametrize("yaw", [0.0, 0.5])
@pytest.mark.parametrize("shortest", [0.0, 1.1, np.inf], ids=["all proposed", "long ones proposed", "none proposed"])
def test_walls_lie_on_the_points_and_close_one_room(polygon, yaw, shortest):
    polygon = turn_about_z(np.array(polygon, float), yaw)
    truth = rows_of(polygon)
    scene = assemble(scan(polygon), found(*proposals(truth, shortest=shortest)))
    assert_walls(scene, truth, 0.08)
    (room,) = scene.rooms
    by_id = {wall.id: wall for wall in scene.walls}
    corners = wall_corners(wall_rows([by_id[name] for name in room.walls]))
    assert len(corners) == len(room.floor) == len(polygon)
    np.testing.assert_array_equal(corners[:, 0], np.roll(corners[:, 1], -1, axis=0))
    assert area(room) > 16
    np.testing.assert_allclose(room.ceiling - room.floor, [[0, 0, HEIGHT]] * len(polygon), atol=0.05)


def test_voxel_centres_ten_centimetres_apart_are_enough():
    points = np.unique(np.rint(scan(NOTCHED) / 0.1), axis=0) * 0.1
    assert_walls(assemble(points, found(*proposals(rows_of(NOTCHED)))), rows_of(NOTCHED), 0.1)


@pytest.mark.parametrize("thickness", [0.03, 0.12, 0.3])
def test_two_rooms_stay_apart_and_their_walls_span_the_doorway(thickness):
    left, right = [(0, 0), (3, 0), (3, 4), (0, 4)], [(3 + thickness, 0), (7, 0), (7, 4), (3 + thickness, 4)]
    points = np.concatenate([scan(left), scan(right)])
    x, y, z = points.T
    points = points[~((abs(x - 3.1) < 0.3) & (abs(y - 2) < 0.45) & (z > 0.05) & (z < 2.05))]
    truth = np.concatenate([rows_of(left), rows_of(right)])
    rough = np.concatenate([truth[[1, 3, 5, 7]], rows_of([(0, 0), (7, 0), (7, 4), (0, 4)])[[0, 2]]])
    door = [2.7, 1.55, 1.02, 0.08, 0.85, 2.04, np.pi / 2]  # standing open
    points = np.concatenate([points, surfaces(np.array([[2.2, 1.55, 3, 1.55, 0, 2.04]]))])
    scene = assemble(points, found(*proposals(rough), [door]), "door")
    assert_walls(scene, truth, 0.07)
    assert [len(room.walls) for room in scene.rooms] == [4, 4]
    (holder,) = (wall for wall in scene.walls if wall.id == scene.objects[0].wall)
    np.testing.assert_allclose(holder.normal, [-1, 0, 0], atol=0.02)


def test_a_wardrobe_and_proposals_in_thin_air_are_not_walls():
    wardrobe = rows_of([(1, 0), (1, 0.6), (3, 0.6), (3, 0)], 2.1)[:3]
    points = scan(RECTANGLE)
    x, y, z = points.T
    points = np.concatenate([points[~((abs(x - 2) < 1) & (y < 0.6) & (z < 2.1))], surfaces(wardrobe)])
    walls, scores = proposals(rows_of(RECTANGLE))
    false = [[1, 0.6, 3, 0.6, 0, HEIGHT], [0.5, 2.5, 4.5, 2.5, 0, HEIGHT], [np.nan] * 6, [2, 2, 2, 2, 0, 0]]
    scene = assemble(points, found(np.vstack([walls, false]), np.append(scores, [0.35, 0.95, 0.9, 0.9])))
    assert_walls(scene, rows_of(RECTANGLE))


def test_furniture_that_reaches_the_ceiling_is_not_a_wall():
    points = scan(RECTANGLE)
    unit = surfaces(rows_of([(1, 0), (1, 0.6), (3, 0.6), (3, 0)])[:3])
    points = np.concatenate([points[~((abs(points[:, 0] - 2) < 1) & (points[:, 1] < 0.6))], unit])
    scene = assemble(points, found(*proposals(rows_of(RECTANGLE)), [[2, 0.3, 1.3, 2, 0.6, 2.6, 0]]))
    assert_walls(scene, rows_of(RECTANGLE))


def test_an_unscanned_jog_is_filled_in():
    polygon = [(0, 0), (3, 0), (3, 0.5), (6, 0.5), (6, 4), (0, 4)]
    points = scan(polygon)
    points = points[~((abs(points[:, 0] - 3) < 0.04) & (points[:, 1] < 0.48))]
    assert_walls(assemble(points, found(*proposals(rows_of(polygon), shortest=1))), rows_of(polygon), 0.12)


def test_a_half_scanned_room_has_the_walls_that_were_seen_at_the_proposed_height():
    points = scan(RECTANGLE, ceiling=False)
    points = points[(points[:, 0] < 3) & (points[:, 2] < 1.7)]
    truth = rows_of([(3, 4), (0, 4), (0, 0), (3, 0)])[:3]
    scene = assemble(points, found(*proposals(truth)))
    assert_walls(scene, truth, 0.2)
    assert [area(room) for room in scene.rooms] == [pytest.approx(12, abs=0.6)]


def test_a_partition_without_thickness_has_two_faces_and_leaves_the_polygon_simple():
    polygon = [(0, 0), (2.4, 0), (2.4, 2), (2.401, 2), (2.401, 0), (5, 0), (5, 4), (0, 4)]
    truth = np.delete(rows_of(polygon), 2, axis=0)
    scene = assemble(scan(polygon), found(*proposals(truth)))
    assert_walls(scene, truth, 0.1)
    (room,) = scene.rooms
    assert len(room.walls) == 7
    assert np.abs(room.floor[:, 1] - 2).min() > 1.9


def test_a_pillar_belongs_to_the_room_around_it():
    pillar = rows_of([(2, 2), (2, 2.6), (2.6, 2.6), (2.6, 2)])
    points = scan(RECTANGLE)
    points = np.concatenate([points[np.abs(points[:, :2] - 2.3).max(1) > 0.3], surfaces(pillar)])
    truth = np.concatenate([rows_of(RECTANGLE), pillar])
    scene = assemble(points, found(*proposals(truth)))
    assert_walls(scene, truth)
    assert [len(room.walls) for room in scene.rooms] == [8]


@pytest.mark.parametrize(("lean", "square"), [(0.05, True), (0.3, False)])
def test_a_corner_is_made_square_only_where_the_points_allow(lean, square):
    polygon = turn_about_z(np.array([(0, 0), (5, 0), (5 + lean, 4), (0, 4)]), 0.4)
    scene = assemble(scan(polygon), found(*proposals(rows_of(polygon))))
    assert_walls(scene, rows_of(polygon), 0.05)
    normals = np.array([wall.normal for wall in scene.walls])
    assert (np.abs(normals @ normals.T) < 1e-9).sum() == (8 if square else 4)


@pytest.mark.parametrize("thickness", [0.0, 0.12, 0.3])
def test_the_faces_of_a_partition_name_each_other_and_stand_back_to_back(thickness):
    left, right = [(0, 0), (3, 0), (3, 4), (0, 4)], [(3 + thickness, 0), (7, 0), (7, 4), (3 + thickness, 4)]
    truth = np.concatenate([rows_of(left), rows_of(right)])
    scene = assemble(np.concatenate([scan(left), scan(right)]), found(*proposals(truth)))
    a, b = (wall for wall in scene.walls if wall.back is not None)
    assert (a.back, b.back) == (b.id, a.id)
    depth = (a.corners[0] - b.corners) @ a.normal
    assert (depth > 0).all() and depth == pytest.approx(thickness, abs=0.04)


def test_a_corridors_wall_is_the_back_of_each_room_and_a_pillar_has_none():
    walls = np.array([[0, 0, 9, 0], [3, -0.1, 0, -0.1], [9, -0.1, 3.1, -0.1]])
    pillar = rows_of([(2, 2), (2, 2.4), (2.4, 2.4), (2.4, 2)])[:, :4]
    assert find_backs(np.concatenate([walls, pillar])) == [2, 0, 0, None, None, None, None]


def test_a_face_that_runs_through_the_other_is_laid_behind_it():
    rows = part_faces(np.array([[0, 0, 9, 0], [6, 0.08, 1, -0.04]]))
    np.testing.assert_allclose(rows, [[0, 0, 9, 0], [6, -0.01, 1, -0.01]])


def test_an_overshoot_and_a_double_are_cut_off_and_their_loop_opens_there():
    loop = rows_of(RECTANGLE)[:, :4]
    walls, chains = untangle(np.vstack([loop, [2, 2, 2, 4.3], [-3, 0.2, 3, 0.2]]), [[0, 1, 2, 3], [4], [5]])
    np.testing.assert_allclose(walls[chains[0]], [[3, 0, 5, 0], *loop[1:3], [0, 4, 0, 0.2]])
    np.testing.assert_allclose(walls[chains[1]], [[2, 2, 2, 4]])


@pytest.mark.parametrize("seed", range(20))
def test_no_walls_cross_after_untangling(seed):
    walls, chains = untangle(np.random.default_rng(seed).uniform(0, 6, (12, 4)), [[k] for k in range(12)])
    a, b = (walls[k] for k in np.triu_indices(len(walls), 1))

    def straddles(p, q):
        return wall_coordinates(p, q[:, :2])[1] * wall_coordinates(p, q[:, 2:])[1] < -1e-5

    assert len(walls) > 6 and not (straddles(a, b) & straddles(b, a)).any()
    assert [k for chain in chains for k in chain] == list(range(len(walls)))


@pytest.mark.parametrize(("opening", "faces"), [(1.0, 2), (2.0, 2), (6.0, 4)])
def test_a_sure_proposal_spans_a_doorway_but_not_metres_of_open_floor(opening, faces):
    hall = [(0, 0), (8, 0), (8, 10), (0, 10)]
    line = rows_of([(4, 0), (4, 10)])
    stubs = surfaces(line[:1])
    points = np.concatenate([scan(hall), stubs[abs(stubs[:, 1] - 5) > opening / 2]])
    rows = wall_rows(assemble(points, found(*proposals(np.concatenate([rows_of(hall), line])))).walls)
    between = rows[(abs(rows[:, [0, 2]] - 4) < 0.1).all(1)]
    assert len(between) == faces
    assert wall_lengths(between).sum() == pytest.approx(20 if faces == 2 else 8, abs=0.6)


@pytest.mark.parametrize(("floor_seen", "end"), [(False, 4.0), (True, 2.2)])
def test_a_wall_runs_on_to_the_next_through_a_shadow_but_not_over_floor(floor_seen, end):
    partition = np.array([[2.5, 0, 2.5, 2.2, 0, HEIGHT]])
    points = scan(RECTANGLE)
    x, y, _ = points.T
    points = np.concatenate([points[floor_seen | (abs(x - 2.5) > 0.5) | (abs(y - 3.05) > 0.85)], surfaces(partition)])
    rows = wall_rows(assemble(points, found(*proposals(np.concatenate([rows_of(RECTANGLE), partition])))).walls)
    assert rows[(abs(rows[:, [0, 2]] - 2.5) < 0.1).all(1)][:, [1, 3]].max() == pytest.approx(end, abs=0.25)


def test_a_wall_on_a_landing_above_head_height_is_not_this_storeys():
    points = scan(RECTANGLE, 3.0, ceiling=False)
    points = points[(points[:, 0] < 3.8) | (points[:, 2] > 1.9)]
    landing = scan([(3.8, 0), (5, 0), (5, 4), (3.8, 4)], 0.1, ceiling=False)
    points = np.concatenate([points, landing[landing[:, 2] < 0.02] + (0, 0, 1.9)])
    rows = wall_rows(assemble(points, found(*proposals(rows_of(RECTANGLE, 3.0)))).walls)
    assert len(rows) == 3 and rows[:, [0, 2]].max() < 4.3


@pytest.mark.parametrize("seed", range(8))
def test_noise_and_stray_proposals_at_the_corners_change_no_wall(seed):
    rng = np.random.default_rng(seed)
    points = scan(RECTANGLE)
    points = points[rng.random(len(points)) > 0.03]
    walls, scores = proposals(rows_of(RECTANGLE), seed)
    strays = rows_of([(-1, 1.2), (1.2, -1), (3.8, -1), (6, 1.2), (6, 2.8), (3.8, 5), (1.2, 5), (-1, 2.8)])[::2]
    strays[:, :4] += rng.normal(0, 0.05, (4, 4))
    detections = found(np.vstack([walls, strays]), np.append(scores, rng.uniform(0.3, 0.7, 4)))
    assert_walls(assemble(points + rng.normal(0, 0.003, points.shape), detections), rows_of(RECTANGLE), 0.02)


def test_a_shut_door_is_seated_in_its_wall_and_an_open_one_stays():
    shut, ajar = [0.35, 0.12, 1.0, 0.1, 0.9, 2.0, np.pi / 2 + 0.1], [3, 0.25, 1.0, 0.1, 0.9, 2.0, np.pi / 2 + 0.5]
    leaf = surfaces(np.array([[2.6, 0.03, 3.4, 0.47, 0, 2.0]]))
    detections = found(*proposals(rows_of(RECTANGLE)), [shut, ajar])
    leaves = np.concatenate([leaf, surfaces(np.array([[0.1, 0.09, 0.8, 0.09, 0, 2.0]]))])
    boxes = object_rows(assemble(np.concatenate([scan(RECTANGLE), leaves]), detections, "door").objects)
    seated, left = boxes[boxes[:, 0].argsort()]
    np.testing.assert_allclose(seated, [0.45, 0.05, 1.0, 0.1, 0.9, 2.0, np.pi / 2], atol=0.02)
    np.testing.assert_allclose(left, ajar, atol=1e-6)


def test_a_bent_corridor_of_many_tiles_has_four_walls():
    corridor = [(0, 0), (30, 0), (30, 2), (0, 2)]
    points = scan(corridor)

    def drift(x):
        return 0.15 * (x / 15 - 1) ** 2

    points[:, 1] += drift(points[:, 0])
    tiles = []
    for seed, (core, rows) in enumerate(TileGrid().covering(points).tiles(points)):
        seen = rows_of(corridor)
        seen[:, 0:4:2] = seen[:, 0:4:2].clip(points[rows, 0].min(), points[rows, 0].max())
        seen[:, 1:4:2] += drift(seen[:, 0:4:2])
        tiles.append(Tile(rows, core, (found(*proposals(seen, seed)),)))  # with false walls where the tile ends
    scene = assemble_storey(build_columns(points), tiles, ["cabinet"], 0.3)
    assert len(tiles) > 3
    assert_walls(scene, rows_of(corridor), 0.2)
    assert len(scene.rooms) == 1


@pytest.mark.parametrize("seed", range(20))
def test_the_sparse_assignment_is_as_cheap_as_scipys(seed):
    rng = np.random.default_rng(seed)
    costs = np.where(rng.random((40, 40)) < 0.1, rng.normal(0, 1, (40, 40)).round(1), np.inf)
    source, target = np.isfinite(costs).nonzero()
    chosen = assign(source, target, costs[source, target], 40, 0.6)
    costs = np.hstack([costs, np.full((40, 40), 0.6)])
    assert len(set(chosen[chosen >= 0])) == (chosen >= 0).sum()
    assert costs[np.arange(40), chosen].sum() == pytest.approx(costs[linear_sum_assignment(costs)].sum())


@pytest.mark.parametrize("count", [0, 1, 3000])
def test_a_bare_floor_has_no_walls(count):
    points = np.random.default_rng(0).random((count, 3)) * [4, 4, 0]
    scene = assemble(points, found(*proposals(rows_of(RECTANGLE))))
    assert (scene.walls, scene.rooms, len(scene.instances)) == ((), (), count)


@pytest.mark.parametrize(("shortest", "least_f1"), [(1.0, 93), (np.inf, 85)])
def test_rough_proposals_become_the_walls_of_real_rooms(scans, shortest, least_f1):
    trimesh = pytest.importorskip("trimesh")
    truths, results = [], []
    for path in sorted((scans / "rooms").glob("*.ply")):
        points = thin(np.array(trimesh.load(path, process=False).vertices, np.float32), POINT_SPACING)[0]
        labels = json.loads(path.with_suffix(".json").read_text())["walls"]
        truths.append(np.array([[*w["start"], *w["end"], w["bottom"], w["top"]] for w in labels]))
        results.append(wall_rows(assemble(points, found(*proposals(truths[-1], shortest=shortest))).walls))
    assert wall_f1(truths, results) >= least_f1


@pytest.mark.parametrize("seed", range(40))
def test_any_evidence_gives_walls_that_lie_on_their_lines(seed):
    rng = np.random.default_rng(seed)
    rows = rng.uniform(0, 6, (rng.integers(1, 6), 4))
    first = np.append(0, np.ceil(np.hypot(*(rows[:, 2:] - rows[:, :2]).T) / CELL).cumsum()).astype(int)
    worth = rng.uniform(-1, 1, first[-1])  # changes sign anywhere, in a line's first and last steps too
    chosen = choose_walls(Lines(rows, first, worth, rng.random(first[-1]), np.zeros(first[-1])))
    start, end = np.searchsorted(first, chosen.steps, side="right").T
    assert (start == end).all() and (start > 0).all() and (start < len(first)).all()
