"""Real rooms in other frames, in other forms and as one building, with the shipped weights.

`pytest -m acceptance -rP` shows the figures.
"""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from pointscene_core import SceneParser, read_cloud
from pointscene_core.evaluation.metrics.layout import wall_f1
from pointscene_core.geometry.boxes import object_rows
from pointscene_core.geometry.overlap import box_iou
from pointscene_core.geometry.similarity import Similarity, move_scene, upright_rotation
from pointscene_core.geometry.walls import wall_rows
from pointscene_core.prepare.tiling import TileGrid

pytestmark = pytest.mark.acceptance

UNLABELLED = {"window", "curtain", "picture", "sink"}


@pytest.fixture(scope="module")
def parser():
    return SceneParser()


@pytest.fixture(scope="module")
def rooms(scans):
    return {path.stem: read_cloud(path).points.astype(np.float64) for path in sorted(scans.glob("rooms/*.ply"))}


@pytest.fixture(scope="module")
def scenes(parser, rooms):
    return {name: parser.parse(points) for name, points in rooms.items()}


@pytest.fixture(scope="module")
def score(scans):
    """Object F1 and wall F1 of the rooms' scenes against their labels."""

    def f1(scenes):
        right, total, true_walls = 0, 0, []
        for name, scene in scenes.items():
            truth = json.loads((scans / f"rooms/{name}.json").read_text())
            rows = np.array([[*o["center"], *o["size"], o["yaw"]] for o in truth["objects"]])
            objects = [item for item in scene.objects if item.label not in UNLABELLED]
            hits = paired(same_objects(objects, rows, [o["label"] for o in truth["objects"]]))
            ignored = [
                any((2 * abs(o.center - r["center"]) <= r["size"]).all() for r in truth["ignore"]) for o in objects
            ]
            right, total = right + hits.sum(), total + len(rows) + (hits | ~np.array(ignored, bool)).sum()
            true_walls.append(np.array([[*w["start"], *w["end"], w["bottom"], w["top"]] for w in truth["walls"]]))
        scores = np.array([200 * right / total, wall_f1(true_walls, [wall_rows(s.walls) for s in scenes.values()])])
        print("object and wall F1:", scores.round(1))
        return scores

    return f1


def same_objects(objects, rows, labels):
    own, other = (
        np.array([name.replace("desk", "table") for name in names], str)
        for names in ([o.label for o in objects], labels)
    )
    return (box_iou(object_rows(objects), rows) > 0.25) & (own[:, None] == other)


def paired(same):
    """Which rows have a column of their own."""
    rows, columns = linear_sum_assignment(same, maximize=True)
    return np.isin(np.arange(len(same)), rows[same[rows, columns]])


def agreement(a, b):
    """Object F1 and wall F1 between two scenes."""
    objects = same_objects(a.objects, object_rows(b.objects), [item.label for item in b.objects])
    walls = wall_f1([wall_rows(a.walls)], [wall_rows(b.walls)])
    return np.array([200 * paired(objects).sum() / sum(objects.shape), walls])


def tsdf_of(points, voxel=0.05):
    """Voxels near the points, and their distances from the tangent planes, which face the places that see them."""
    tree, random = KDTree(points), np.random.default_rng(0)
    neighbours = tree.query(points, 12)[1]
    around = points[neighbours] - points[:, None]
    around -= around.mean(1, keepdims=True)
    normals = np.linalg.eigh(around.transpose(0, 2, 1) @ around)[1][..., 0]
    eyes = random.permutation(points[points[:, 2] < 0.05])[:300] + np.outer(random.uniform(0.3, 2.2, 300), (0, 0, 1))
    votes = np.zeros(len(points))
    for eye in eyes[tree.query(eyes)[0] > 0.4][:60]:
        ranges = np.linalg.norm(points - eye, axis=1)
        rays = (points - eye) / ranges[:, None]
        pixels, depths = np.rint(20 * rays + 20).astype(int) @ (41 * 41, 41, 1), np.full(41**3, np.inf)
        np.minimum.at(depths, pixels, ranges)
        votes -= (rays * normals).sum(1) * np.where(ranges < 1.03 * depths[pixels] + 0.02, 1, 0.01)
    alike = (normals[neighbours] * normals[:, None]).sum(2)
    for _ in range(10):
        votes = (alike * votes[neighbours]).mean(1)
    normals *= np.sign(votes)[:, None]
    axes = [np.arange(low - 0.163, high + 0.2, voxel) for low, high in zip(points.min(0), points.max(0), strict=True)]
    voxels = np.stack(np.meshgrid(*axes), -1).reshape(-1, 3)
    gaps, nearest = tree.query(voxels, distance_upper_bound=3 * voxel)
    voxels, nearest, gaps = (values[np.isfinite(gaps)] for values in (voxels, nearest, gaps))
    distances = ((voxels - points[nearest]) * normals[nearest]).sum(1)
    over_surface = gaps**2 - distances**2 < voxel**2
    return voxels[over_surface], distances[over_surface]


def test_against_the_labels(scenes, score):
    assert (score(scenes) >= (93, 95)).all()


def test_turned_tilted_and_moved_far(parser, rooms, scenes):
    random = np.random.default_rng(0)
    for name, points in rooms.items():
        turn = Rotation.from_euler("zxz", (random.uniform(0, 360), 15, random.uniform(0, 360)), degrees=True)
        move = Similarity(turn.as_matrix(), np.array([3e5, 4e5, 120.0]))
        same = agreement(scenes[name], move_scene(parser.parse(move.apply(points)), move.inverse()))
        print(name, same.round(1))
        assert same.min() >= 90, name


def test_half_rooms_are_the_right_way_up(parser, rooms):
    halves = [p[side * (p - p.mean(0))[:, axis] > 0] for p in rooms.values() for axis in (0, 1) for side in (1, -1)]
    upright = [parser.parse(points).up[2] > 0.99 for points in halves]
    print(sum(upright), "of", len(halves))
    assert np.mean(upright) >= 0.9


@pytest.mark.parametrize("yaw", [0, 27])
def test_as_voxel_centres(parser, rooms, scenes, score, yaw):
    move, found = Similarity(Rotation.from_euler("z", yaw, degrees=True).as_matrix()), {}
    for name, points in rooms.items():
        centres = (np.unique(np.floor(move.apply(points) / 0.05 + 0.3), axis=0) + 0.2) * 0.05
        found[name] = move_scene(parser.parse(centres), move.inverse())
    assert (score(found) >= 0.9 * score(scenes)).all()


def test_as_tsdf_volumes(parser, rooms, scenes, score):
    volumes = {name: tsdf_of(points) for name, points in rooms.items()}
    found = {name: parser.parse(voxels, distances=distances) for name, (voxels, distances) in volumes.items()}
    assert (score(found) >= 0.9 * score(scenes)).all()


def registered(points, target, up):
    """The rigid motion that lays `points` on `target`, by ICP from each of 24 headings."""
    tree, sample, fits = KDTree(target), points[:: len(points) // 1500], []
    for heading in np.radians(np.arange(0, 360, 15)):
        turn = Rotation.from_euler("z", heading).as_matrix() @ upright_rotation(up)
        move = Similarity(turn, target.mean(0) - turn @ sample.mean(0))
        for _ in range(25):
            gaps, nearest = tree.query(move.apply(sample))
            matched = target[nearest]
            turn = Rotation.align_vectors(matched - matched.mean(0), sample - sample.mean(0))[0].as_matrix()
            move = Similarity(turn, matched.mean(0) - turn @ sample.mean(0))
        fits.append((gaps.mean(), move))
    return min(fits, key=lambda fit: fit[0])[1]


@pytest.mark.parametrize("file", ["polycam_tatami_room_yup.glb", "quest_bedroom_unaligned.obj"])
def test_the_same_rooms_as_their_scanners_saved_them(parser, scans, rooms, scenes, file):
    name, saved = file.rpartition("_")[0], parser.parse(read_cloud(scans / "files" / file).points)
    pair = scenes[name], move_scene(saved, registered(saved.points, rooms[name], saved.up))
    print("object and wall F1:", (same := agreement(*pair)).round(1))
    assert same[1] >= 90
    for a, b in (pair, pair[::-1]):
        large = [item for item in a.objects if item.size.prod() > 0.3 and item.score > parser.min_score + 0.15]
        assert large
        assert paired(same_objects(large, object_rows(b.objects), [item.label for item in b.objects])).all()


def test_side_by_side_as_one_cloud(parser, rooms, scenes, score):
    shifts, corner = {}, np.zeros(3)
    for index, (name, points) in enumerate(rooms.items()):
        corner = np.array([0, 6.5, 0]) if index == 4 else corner
        shifts[name], corner = corner, corner + np.array([points[:, 0].max() + 0.3, 0, 0])
    whole, parts = parser.parse(np.concatenate([rooms[name] + shifts[name] for name in rooms])), {}
    for name, points in rooms.items():
        own = move_scene(whole, Similarity(translation=-shifts[name]))
        low, high = points.min(0) - 0.15, points.max(0) + 0.15
        objects = [o for o in own.objects if ((o.center > low) & (o.center < high)).all()]
        walls = [w for w in own.walls if (((at := w.corners.mean(0) + 0.2 * w.normal) > low) & (at < high)).all()]
        parts[name] = replace(own, objects=tuple(objects), walls=tuple(walls))
    assert sum(len(part.walls) for part in parts.values()) >= len(whole.walls)
    assert (score(parts) >= 0.9 * score(scenes)).all()


@pytest.mark.parametrize("shift", [(72, 0, 0), (300, 400, 0)])
def test_far_apart_as_one_cloud(parser, rooms, scenes, score, shift):
    halves = {}, {}
    for name, points in rooms.items():
        whole = parser.parse(np.concatenate([points, points + shift]))
        for parts, origin in zip(halves, (np.zeros(3), np.array(shift, float)), strict=True):
            own = move_scene(whole, Similarity(translation=-origin))
            objects = tuple(o for o in own.objects if np.linalg.norm(o.center) < 30)
            walls = tuple(w for w in own.walls if np.linalg.norm(w.corners[0]) < 30)
            parts[name] = replace(own, objects=objects, walls=walls)
    assert (np.minimum(*map(score, halves)) >= 0.93 * score(scenes)).all()


def test_a_wrong_up_is_named_and_a_right_one_never_doubted(parser, rooms):
    turns = Rotation.from_euler("xy", [(180, 0), (90, 0), (-90, 0), (0, 90)], degrees=True).as_matrix()
    reports = [parser.parse(points @ turn.T, up="z").report for points in rooms.values() for turn in turns]
    named = ["is up, not z" in report.why_empty + report.caution for report in reports]
    print(sum(named), "of", len(named), "named;", sum(bool(report.why_empty) for report in reports), "empty")
    assert np.mean(named) >= 0.9
    for points in rooms.values():
        for part in (points, *(points[side * (points - points.mean(0))[:, 1] > 0] for side in (1, -1))):
            report = parser.parse(part, up="z").report
            assert not report.why_empty and not report.caution


def repeated(room, columns, rows):
    pitch = np.ptp(room, axis=0) + 0.2
    return np.concatenate([room + pitch * (x, y, 0) for x in range(columns) for y in range(rows)])


def test_ten_times_the_area_gives_the_networks_at_most_twelve_times_the_work(rooms):
    work = []
    for columns, rows in ((3, 3), (9, 10)):
        points = repeated(rooms["quest_bedroom"], columns, rows)
        tiles = [len(own) for _, own in TileGrid().covering(points).tiles(points)]
        work.append(np.array([len(tiles), sum(tiles)]))
    print("tiles and their points:", *work)
    assert (work[1] <= 12 * work[0]).all()


def test_ten_million_points_need_under_four_gigabytes(rooms, tmp_path):
    points = repeated(rooms["quest_bedroom"], 10, 10)
    assert len(points) >= 10_000_000
    np.save(tmp_path / "building.npy", points)
    measured = (
        "import resource, sys; from pointscene_core.cli.main import main; status = main(sys.argv[1:]); "
        "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss); sys.exit(status)"
    )
    command = [sys.executable, "-c", measured, "parse", tmp_path / "building.npy", "--out", tmp_path, "--device", "cpu"]
    peak = int(subprocess.run(command, check=True, capture_output=True).stdout.split()[-1]) * 1024
    found = len(json.loads((tmp_path / "building/scene.json").read_text())["rooms"])
    print(f"{peak / 1e9:.2f} GB, {found} rooms")
    assert peak < 4e9
    assert found >= 90
