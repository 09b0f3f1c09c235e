import json
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from flat import FRAMES, flat, thing
from pointscene_core import SceneParser, read_cloud, save_scene
from pointscene_core.cli.main import main
from pointscene_core.geometry.similarity import Similarity, lift_scene, move_scene
from pointscene_core.io.twin.export import export_scene
from pointscene_core.io.twin.world import world_of
from pointscene_core.scene import Report, Scene

ODD_LABELS = ('../../"><a b="', "__a::b/c\0\n", "", "стул" * 100)


@pytest.fixture(scope="module")
def scene():
    return flat()


@pytest.fixture(scope="module")
def oddly_labelled(scene):
    return replace(scene, objects=tuple(replace(o, label=n) for o, n in zip(scene.objects, ODD_LABELS, strict=True)))


def simulated(scene, folder):
    """The model, its state after two seconds, and how many metres each free body has moved, by name."""
    mujoco = pytest.importorskip("mujoco")
    export_scene(scene, "mjcf", folder)
    model = mujoco.MjModel.from_xml_path(str(folder / "scene.xml"))
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, round(2 / model.opt.timestep))
    moved = np.linalg.norm((data.qpos - model.qpos0).reshape(-1, 7)[:, :3], axis=1)
    return model, data, {model.joint(row).name: metres for row, metres in enumerate(moved)}


def first_hit(model, data, start, direction):
    """The name of the body that a ray meets first."""
    import mujoco

    geom = np.zeros(1, np.int32)
    mujoco.mj_ray(model, data, np.array(start, float), np.array(direction, float), None, 1, -1, geom)
    return model.body(model.geom_bodyid[geom[0]]).name


@pytest.mark.parametrize("frame", FRAMES)
def test_light_things_are_free_and_at_rest_in_any_frame(scene, tmp_path, frame):
    model, _, moved = simulated(move_scene(scene, FRAMES[frame]), tmp_path)
    assert set(moved) == {"chair_2", "trash_bin_3", "display_4"} and max(moved.values()) < 0.005
    assert 3 < model.body("chair_2").mass[0] < 12 and 0.5 < model.body("trash_bin_3").mass[0] < 3
    assert model.body("table_1").pos[2] == pytest.approx(0.375, abs=1e-4) and np.abs(model.body_pos).max() < 20


def test_a_robot_can_pass_the_doorway_and_reach_under_the_table(scene, tmp_path):
    model, data, _ = simulated(scene, tmp_path)
    assert model.body("table_1").pos == pytest.approx(scene.objects[0].center)
    rays = {(3, 1.5, 1): "wall_16", (3, 2.5, 1): "wall_12", (0.5, 2, 0.4): "wall_12", (3, 1.1, 0.3): "obstacle_41"}
    assert {start: first_hit(model, data, start, (1, 0, 0)) for start in rays} == rays


def test_overlaps_and_gaps_are_cleared_and_what_hangs_or_is_wedged_stays_fixed(scene, tmp_path):
    table, chair, *_ = scene.objects
    objects = (
        table,
        replace(chair, center=np.array([1.5, 1.6, 0.5])),  # through a leg, and in the air
        thing(3, "trash_bin", (0.1, 0.1, 0.15), (0.3, 0.3, 0.4)),  # in two walls and the floor
        thing(4, "display", (2.55, 2, 0.9), (0.2, 0.5, 0.4)),  # sunk into the table, and over its edge
        thing(5, "display", (0.05, 3, 1.5), (0.1, 1, 0.6)),
        thing(6, "trash_bin", (5.5, 3, 0.2), (0.3, 0.3, 0.4)),
        thing(7, "cabinet", (5.5, 3, 0.5), (1, 1, 1)),
    )
    model, _, moved = simulated(replace(scene, objects=objects), tmp_path)
    assert set(moved) == {"chair_2", "trash_bin_3", "display_4"} and max(moved.values()) < 0.005
    assert model.body("trash_bin_3").pos == pytest.approx([0.15, 0.15, 0.2], abs=0.005)


def test_things_stand_on_a_sloping_floor_and_on_an_upper_storey(scene, tmp_path):
    sloping = lift_scene(scene, lambda places: 0.1 * places[:, 0])
    upper = move_scene(scene.renumbered((100).__add__), Similarity(translation=np.array([0, 0, 3.5])))
    upper = replace(upper, rooms=tuple(replace(room, storey=1) for room in upper.rooms))
    parts = ("objects", "walls", "rooms", "openings", "floors", "footings")
    both = {name: getattr(sloping, name) + getattr(upper, name) for name in parts}
    both |= {name: np.concatenate([getattr(sloping, name), getattr(upper, name)]) for name in ("points", "instances")}
    model, data, moved = simulated(replace(sloping, **both), tmp_path)
    assert len(moved) == 6 and max(moved.values()) < 0.005
    assert first_hit(model, data, (4.1, 1.5, 4), (0, 0, -1)) == "storey_1_floor"


def test_labels_stay_text(oddly_labelled, tmp_path):
    model, *_ = simulated(oddly_labelled, tmp_path / "out")
    assert [model.body(row).name[-7:] for row in range(1, 5)] == ["a_b_1", "a_b_c_2", "bject_3", "лстул_4"]
    assert {path.parent for path in tmp_path.rglob("*.stl")} == {tmp_path / "out/meshes/mjcf"}


def test_the_sdf_holds_the_same_bodies(scene, tmp_path):
    world = export_scene(scene, "sdf", tmp_path)
    models = {model.get("name"): model for model in ElementTree.parse(tmp_path / "scene.sdf").iter("model")}
    assert set(models) == {"scene_ground", *(body.name for body in world.bodies)}
    chair = models["chair_2"]
    assert (chair.findtext("static"), models["table_1"].findtext("static")) == ("false", "true")
    assert np.array(chair.findtext("pose").split(), float) == pytest.approx([2, 1.5, 0.45, 0, 0, np.pi / 2], abs=0.002)
    assert (len(chair.findall("link/collision")), len(chair.findall("link/visual"))) == (2, 1)
    corners = np.concatenate([read_stl(tmp_path / uri.text) for uri in chair.iterfind("link/collision//uri")])
    assert np.ptp(corners, axis=(0, 1)) == pytest.approx(scene.objects[1].size)
    assert np.linalg.det(corners).sum() / 6 == pytest.approx(0.44 * 0.45 * 0.49)  # so its faces point outwards


def read_stl(path):
    return np.frombuffer(path.read_bytes()[84:], [("", "<f4", 3), ("corners", "<f4", (3, 3)), ("", "<u2")])["corners"]


@pytest.mark.acceptance
@pytest.mark.skipif(not shutil.which("gz"), reason="needs sdformat's checker, `gz sdf`")
def test_sdformat_accepts_the_world(scene, oddly_labelled, tmp_path):
    for each in (scene, oddly_labelled):
        export_scene(each, "sdf", tmp_path)
        checked = subprocess.run(["gz", "sdf", "--check", tmp_path / "scene.sdf"], capture_output=True, text=True)
        assert (checked.returncode, checked.stdout.strip(), checked.stderr) == (0, "Valid.", "")


@pytest.mark.acceptance
def test_real_rooms_are_at_rest(scans, tmp_path):
    parser, free = SceneParser(), 0
    for path in sorted(scans.glob("rooms/*.ply")):
        *_, moved = simulated(parser.parse(read_cloud(path)), tmp_path)
        assert sum(metres >= 0.05 for metres in moved.values()) <= 0.1 * len(moved), path.stem
        free += len(moved)
    assert free >= 15


def test_the_command_follows_a_corrected_scene_and_keeps_what_the_user_changed(scene, tmp_path, capsys):
    save_scene(scene, result := tmp_path / "flat")
    out, stored = tmp_path / "twin", json.loads((result / "scene.json").read_text())
    for to in ("mjcf", "sdf"):
        assert main(["export", str(result), "--to", to, "--out", str(out)]) == 0
    assert "3 free and 10 fixed bodies" in capsys.readouterr().out
    (out / "scene.xml").write_text("with my robot")
    (result / "scene.json").write_text(json.dumps(stored | {"objects": stored["objects"][1:]}))
    assert main(["export", str(result), "--to", "mjcf", "--out", str(out)]) == 0
    assert (out / "kept_1/scene.xml").read_text() == "with my robot"
    assert "table" not in (out / "scene.xml").read_text() and not list(out.glob("meshes/mjcf/object_1*"))
    assert all((out / uri.text).is_file() for uri in ElementTree.parse(out / "scene.sdf").iter("uri"))


def test_a_scene_of_boxes_alone_is_a_world_too(scene):
    boxes = Scene(tuple(replace(item, mesh=None, center=item.center + 5) for item in scene.objects[2:3]))
    (body,) = world_of(boxes).bodies
    assert body.inertial and body.position[2] == pytest.approx(0.2, abs=0.002)


def test_what_cannot_be_exported_is_refused(scene, tmp_path, capsys):
    save_scene(Scene(report=Report(why_empty="saw a single point")), tmp_path / "empty")
    save_scene(replace(scene, objects=scene.objects * 2), tmp_path / "twice")
    for name, cause in {"empty": "saw a single point", "twice": "id 1 more than once", "none": "cannot read"}.items():
        assert main(["export", str(tmp_path / name), "--to", "sdf", "--out", str(tmp_path / "out")]) == 1
        assert cause in capsys.readouterr().err and not (tmp_path / "out").exists()
