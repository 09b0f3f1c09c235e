"""Real rooms in other frames, in other forms and as one building, with the shipped weights."""

import json
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from pointscene_core import SceneParser, read_cloud
from pointscene_core.geometry.boxes import object_rows
from pointscene_core.geometry.overlap import box_iou
from pointscene_core.geometry.similarity import Similarity, move_scene, upright_rotation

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
    """Object F1 of each room's scene against its labels."""

    def f1(scenes):
        right = total = 0
        for name, scene in scenes.items():
            truth = json.loads((scans / f"rooms/{name}.json").read_text())
            rows = np.array([[*o["center"], *o["size"], o["yaw"]] for o in truth["objects"]])
            objects = [item for item in scene.objects if item.label not in UNLABELLED]
            hits = paired(same_objects(objects, rows, [o["label"] for o in truth["objects"]]))
            ignored = [
                any((2 * abs(o.center - r["center"]) <= r["size"]).all() for r in truth["ignore"]) for o in objects
            ]
            right, total = right + hits.sum(), total + len(rows) + (hits | ~np.array(ignored, bool)).sum()
        return 200 * right / total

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


def agreement(pairs):
    """Object F1 and wall F1 between the scenes of each pair."""
    right, total = np.zeros(2), np.zeros(2)
    for a, b in pairs:
        objects = same_objects(a.objects, object_rows(b.objects), [item.label for item in b.objects])
        corners = [np.array([wall.corners for wall in scene.walls]).reshape(-1, 4, 3) for scene in (a, b)]
        walls = np.linalg.norm(corners[0][:, None] - corners[1], axis=-1).max(-1) < 0.4
        right += paired(objects).sum(), paired(walls).sum()
        total += sum(objects.shape), sum(walls.shape)
    return 200 * right / total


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


def test_turned_tilted_and_moved_far(parser, rooms, scenes):
    random, pairs = np.random.default_rng(0), []
    for name, points in rooms.items():
        turn = Rotation.from_euler("zxz", (random.uniform(0, 360), 15, random.uniform(0, 360)), degrees=True)
        move = Similarity(turn.as_matrix(), np.array([3e5, 4e5, 120.0]))
        pairs.append((scenes[name], move_scene(parser.parse(move.apply(points)), move.inverse())))
    assert agreement(pairs).min() >= 90


def test_as_voxel_centres(parser, rooms, scenes, score):
    centres = {name: (np.unique(np.floor(p / 0.05 + 0.3), axis=0) + 0.2) * 0.05 for name, p in rooms.items()}
    assert score({name: parser.parse(points) for name, points in centres.items()}) >= 0.9 * score(scenes) > 0


def test_as_tsdf_volumes(parser, rooms, scenes, score):
    volumes = {name: tsdf_of(points) for name, points in rooms.items()}
    assert score({name: parser.parse(v, distances=d) for name, (v, d) in volumes.items()}) >= 0.9 * score(scenes) > 0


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


def test_the_same_rooms_as_their_scanners_saved_them(parser, scans, rooms, scenes):
    pairs = []
    for name, file in (
        ("polycam_tatami_room", "polycam_tatami_room_yup.glb"),
        ("quest_bedroom", "quest_bedroom_unaligned.obj"),
    ):
        saved = parser.parse(read_cloud(scans / "files" / file).points)
        pairs.append((scenes[name], move_scene(saved, registered(saved.points, rooms[name], saved.up))))
    assert agreement(pairs)[1] >= 90
    for a, b in [*pairs, *(pair[::-1] for pair in pairs)]:
        large = [item for item in a.objects if item.size.prod() > 0.4 and item.score > parser.min_score + 0.15]
        assert paired(same_objects(large, object_rows(b.objects), [item.label for item in b.objects])).all()


def test_side_by_side_as_one_cloud(parser, rooms, scenes, score):
    shifts, corner = {}, np.zeros(3)
    for index, (name, points) in enumerate(rooms.items()):
        corner = np.array([0, 6.5, 0]) if index == 4 else corner
        shifts[name], corner = corner, corner + np.array([points[:, 0].max() + 0.3, 0, 0])
    whole, parts = parser.parse(np.concatenate([rooms[name] + shifts[name] for name in rooms])), {}
    for name, points in rooms.items():
        own = move_scene(whole, Similarity(translation=-shifts[name]))
        inside = [o for o in own.objects if (o.center > -0.15).all() and (o.center < points.max(0) + 0.15).all()]
        parts[name] = replace(own, objects=tuple(inside))
    assert score(parts) >= 0.9 * score(scenes) > 0


def repeated(room, columns, rows):
    pitch = np.ptp(room, axis=0) + 0.2
    return np.concatenate([room + pitch * (x, y, 0) for x in range(columns) for y in range(rows)])


def test_ten_times_the_area_costs_at_most_twelve_times_the_time(parser, rooms):
    parser.warm_up()
    seconds = []
    for columns, rows in ((3, 3), (9, 10)):
        points, start = repeated(rooms["quest_bedroom"], columns, rows), time.process_time()
        parser.parse(points)
        seconds.append(time.process_time() - start)
    assert seconds[1] <= 12 * seconds[0]


def test_ten_million_points_need_under_four_gigabytes(rooms, tmp_path):
    np.save(tmp_path / "building.npy", repeated(rooms["quest_bedroom"], 10, 10))
    measured = (
        "import resource, sys; from pointscene_core.cli.main import main; status = main(sys.argv[1:]); "
        "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss); sys.exit(status)"
    )
    command = [sys.executable, "-c", measured, "parse", tmp_path / "building.npy", "--out", tmp_path, "--device", "cpu"]
    assert int(subprocess.run(command, check=True, capture_output=True).stdout.split()[-1]) * 1024 < 4e9
    assert len(json.loads((tmp_path / "building/scene.json").read_text())["rooms"]) > 50
