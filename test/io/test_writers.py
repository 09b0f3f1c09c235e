import json
from dataclasses import replace

import numpy as np
import pytest
import shapely
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

from flat import FRAMES, flat
from pointscene_core import InputError, read_cloud, read_scene, save_scene
from pointscene_core.geometry.similarity import Similarity, move_scene
from pointscene_core.geometry.walls import walls_from_rows
from pointscene_core.io.writers import save
from pointscene_core.io.writers.colors import label_color
from pointscene_core.io.writers.scene_json import scene_json
from pointscene_core.io.writers.sheet import INK, PAPER, Sheet, mix
from pointscene_core.io.writers.summary import summary
from pointscene_core.scene import Mesh, Report, Room, Scene, SceneObject

FILES = {".pointscene-written.json", "scene.json", "scene.glb", "plan.png", "points.ply", "scene.details"}


@pytest.fixture
def scene():
    floor = np.array([[0.0, 0, 0], [5, 0, 0], [5, 4, 0], [0, 4, 0]])
    rows = np.column_stack([floor[:, :2], np.roll(floor, -1, 0)[:, :2], np.zeros(4), np.full(4, 2.5)])
    cube, turn = trimesh.creation.box((0.5, 0.6, 0.9)), Rotation.from_euler("z", 0.4).as_quat()
    mesh = Mesh(cube.vertices.astype(np.float32), cube.faces.astype(np.int32))
    chair = SceneObject(1, "chair", 0.9, np.array([1, 2, 0.45]), np.array([0.5, 0.6, 0.9]), turn, mesh)
    door = SceneObject(2, "door", 0.5, np.array([5.0, 2, 1]), np.array([0.1, 0.9, 2]), np.eye(4)[3], wall=4)
    room = Room(7, 0, floor, floor + np.array([0, 0, 2.5]), (3, 4, 5, 6))
    points, instances = np.array([[1, 2, 0.9], [5, 2, 1], [3, 3, 0]]), np.array([1, 2, 0], np.int32)
    walls = walls_from_rows(rows, np.ones(4), 3)
    return Scene((chair, door), walls, (room,), floors=(0.0,), points=points, instances=instances)


def test_scene_json_keeps_survey_coordinates(scene, tmp_path):
    far = move_scene(scene, Similarity(Rotation.random(random_state=0).as_matrix(), np.array([5e5, 4e6, 30.0])))
    save_scene(far, tmp_path)
    read = read_scene(tmp_path / "scene.json")
    np.testing.assert_allclose(read.objects[0].center, far.objects[0].center, rtol=0, atol=1e-6)
    assert read.rooms[0].floor @ read.up == pytest.approx([read.floors[0]] * 4, abs=1e-5, rel=0)
    assert [item.wall for item in read.objects] == [None, 4]
    assert scene_json(read) == scene_json(far)
    assert {path.name for path in tmp_path.iterdir()} == FILES


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format": 2}, "newer"), ({"objects": [{"id": 1}]}, "'center' is missing"), ({"up": [0, 1]}, "up must be 3")],
)
def test_a_wrong_scene_json_is_refused(scene, tmp_path, change, cause):
    (tmp_path / "scene.json").write_text(json.dumps(json.loads(scene_json(scene)) | change))
    with pytest.raises(InputError, match=cause):
        read_scene(tmp_path / "scene.json")


@pytest.mark.parametrize("tilt", [0, -90])
def test_the_glb_is_y_up_and_in_metres(scene, tmp_path, tilt):
    turn = Rotation.from_euler("x", tilt, degrees=True).as_matrix()
    save_scene(move_scene(scene, Similarity(turn, np.array([5e8, 0, 0]), 1000.0)), tmp_path)
    world = trimesh.load(tmp_path / "scene.glb")
    assert {"points", "chair_1", "box_1", "box_2", "wall_3", "room_7"} <= set(world.graph.nodes)
    pose, name = world.graph["chair_1"]
    np.testing.assert_allclose(pose[:3, 3], (5e5 + 1, 0.45, -2), rtol=0, atol=1e-6)
    np.testing.assert_allclose(pose[:3, 2], (0, 1, 0), atol=1e-6)
    assert world.geometry[name].volume == pytest.approx(0.5 * 0.6 * 0.9)


@pytest.mark.parametrize("frame", ["level", "y_up", "cm"])
def test_the_glb_has_floors_obstacles_and_thick_walls_with_holes(tmp_path, frame):
    save_scene(move_scene(flat(), FRAMES[frame]), tmp_path)
    world = trimesh.load(tmp_path / "scene.glb")

    def solid(name):
        pose, geometry = world.graph[name]
        pose = pose * (1, 1, 1, 0) + np.diag([0, 0, 0, 1])
        return world.geometry[geometry].copy().apply_transform(pose)

    assert solid("wall_12").volume == pytest.approx(0.1 * (4.2 * 2.5 - 1 * 2), rel=1e-4)
    assert solid("wall_13").volume == pytest.approx(0.1 * (4.2 * 2.5 - 2 * 1), rel=1e-4)
    assert solid("obstacle_41").extents == pytest.approx([0.6, 0.5, 0.4])
    for name, area in {"floor_21": 16, "floor_22": 11.2, "floor_31": 0.2}.items():
        assert solid(name).area == pytest.approx(area, rel=1e-4) and solid(name).face_normals[:, 1].min() > 0.999


def test_a_class_named_box_keeps_its_mesh_and_its_edges(scene, tmp_path):
    save_scene(replace(scene, objects=(replace(scene.objects[0], label="box"),)), tmp_path)
    world = trimesh.load(tmp_path / "scene.glb")
    assert len(world.geometry[world.graph["box_1"][1]].faces) == 12
    assert "box_1_edges" in world.graph.nodes


def test_the_ply_labels_each_point_and_keeps_odd_labels_as_text(scene, tmp_path):
    odd = replace(scene.objects[1], label='a/b "ü"\nend_header')
    save_scene(replace(scene, objects=(scene.objects[0], odd)), tmp_path)
    assert np.array_equal(read_cloud(tmp_path / "points.ply").points, scene.points)
    assert read_cloud(tmp_path / "points.ply", "instance").distances.tolist() == [1, 2, 0]
    assert read_cloud(tmp_path / "points.ply", "label").distances.tolist() == [2, 1, 0]


def test_the_plan_shows_the_chair_on_the_left_and_the_door_on_the_right(scene, tmp_path):
    save_scene(scene, tmp_path)
    pixels = np.asarray(Image.open(tmp_path / "plan.png").convert("RGB"), int)[:-70]
    fronts = (mix(label_color(name), INK, 0.25) for name in ("chair", "door"))
    chair, door = ((np.abs(pixels - front).max(2) < 12).nonzero()[1] for front in fronts)
    assert np.median(chair) < 0.35 * pixels.shape[1] and np.median(door) > 0.85 * pixels.shape[1]


def test_the_plan_opens_the_partition_at_its_doorway(tmp_path):
    save_scene(flat(), tmp_path)
    pixels = np.asarray(Image.open(tmp_path / "plan.png").convert("RGB"), int)[50:-100]
    ink = pixels.max(2) < 70
    rows, columns = np.flatnonzero(ink.mean(1) > 0.4), np.flatnonzero(ink.mean(0) > 0.6)
    scale = (columns[-1] - columns[0]) / 7.2

    def color(x, y):
        return pixels[round(rows[-1] - (y + 0.1) * scale), round(columns[0] + (x + 0.1) * scale)]

    assert color(4.1, 3).max() < 70 and color(4.1, 0.5).max() < 70
    assert color(4.05, 1.5).min() > 150 and color(4.05, 1.5).argmax() == 1  # green, for passable
    kitchen, bedroom, obstacle = color(0.2, 0.2), color(6.8, 0.2), color(6, 1)
    assert np.abs(kitchen - bedroom).max() > 10 and obstacle.sum() < bedroom.sum() - 20


def test_a_label_is_written_on_what_it_names_or_not_at_all(tmp_path, monkeypatch):
    written, write = {}, Sheet.write

    def noting(sheet, text, places, *more):
        done = write(sheet, text, places[:1], *more)
        written.update({text: places[0]} if done else {})
        return done

    monkeypatch.setattr(Sheet, "write", noting)
    table, chair, *_ = flat().objects
    save_scene(replace(flat(), objects=(table, chair, replace(chair, id=3, center=table.center))), tmp_path)
    assert written["table 1"] == pytest.approx([2, 2]) and written["chair 2"] == pytest.approx([2, 1.44])
    assert not {"chair 3", "chair\n3", "3"} & set(written)  # it is wholly under the table
    assert written["kitchen 21\n16.0 sq m"][0] < 4 < written["bedroom 22\n11.2 sq m"][0] and "doorway 31" in written


@pytest.mark.parametrize("corners", [3, 4])
def test_a_shape_is_painted_over_its_own_area_and_clipped_at_the_sheet(corners):
    angles = np.sort(np.random.default_rng(corners).uniform(0, 2 * np.pi, corners))
    polygon = np.column_stack([np.cos(angles), np.sin(angles)])
    for outline in (polygon, polygon[::-1]):
        sheet = Sheet(np.full(2, -1.0), np.full(2, 1.0), 100, 0)
        sheet.fill(np.array([outline, outline + 1e12, outline - 1e12]), (0, 0, 0))
        painted = (1 - sheet.finished().view(np.uint8)[:, ::4] / PAPER[0]).sum()
        assert painted == pytest.approx(shapely.Polygon(polygon).area * 100**2, rel=0.005)
    sheet.fill((outline - outline.mean(0)) * 1e4, (1, 2, 3))
    assert (sheet.finished().view(np.uint8).reshape(-1, 4) == (1, 2, 3, 255)).all()


def test_an_empty_scene_is_saved_with_its_reason(tmp_path):
    save_scene(Scene(report=Report(why_empty="saw a single point")), tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == FILES
    assert read_scene(tmp_path / "scene.json").report.why_empty == "saw a single point"


def test_a_failed_save_leaves_the_older_files(scene, tmp_path, monkeypatch):
    save_scene(scene, tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(save, "labelled_ply", lambda scene: None)  # the last file cannot be written
    with pytest.raises(TypeError):
        save_scene(Scene(), tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_summary_gives_metres(scene):
    assert "20.0 sq m, 2.50 m high, 4 walls" in "\n".join(summary(move_scene(scene, Similarity(scale=100.0))))


def test_the_summary_names_rooms_by_kind_and_lists_doorways():
    lines = [" ".join(line.split()) for line in summary(flat())]
    assert "21 kitchen 16.0 sq m, 2.50 m high, 4 walls" in lines
    assert "31 doorway 1.00 m wide, passable, joins 21 and 22" in lines


def test_a_caution_is_shown_and_stored(scene, tmp_path):
    doubted = replace(scene, report=Report(caution="no floor was seen"))
    save_scene(doubted, tmp_path)
    assert read_scene(tmp_path / "scene.json").report.caution == "no floor was seen" in summary(doubted)


def test_the_summary_says_how_much_of_a_room_has_no_wall(scene):
    assert "open" not in "".join(summary(scene))
    room = replace(scene.rooms[0], walls=(3, 4, 5))
    assert "3 walls, open along 4.0 m" in "".join(summary(replace(scene, rooms=(room,))))
