import json
import shutil

import numpy as np
import pytest

from flat import CHAIR, FRAMES, TABLE, flat
from pointscene_core import InputError, read_scene, save_scene
from pointscene_core.assemble.floor_plan import floor_plan
from pointscene_core.files import write_arrays
from pointscene_core.geometry.similarity import Similarity, move_scene
from pointscene_core.io.writers.details import DETAILS, KIND, scene_details
from pointscene_core.io.writers.scene_json import scene_json


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    save_scene(flat(), folder := tmp_path_factory.mktemp("saved"))
    return folder


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "flat")


def corrected(folder, correct):
    stored = json.loads((folder / "scene.json").read_text())
    correct(stored["objects"])
    (folder / "scene.json").write_text(json.dumps(stored, indent=4))
    return read_scene(folder)


@pytest.mark.parametrize("frame", FRAMES)
def test_a_folder_gives_back_meshes_convexes_points_and_the_floor_plan(tmp_path, frame):
    scene = move_scene(flat(), FRAMES[frame])
    save_scene(scene, tmp_path)
    for read in (read_scene(tmp_path), read_scene(tmp_path / "scene.json")):
        assert np.array_equal(read.points, scene.points) and np.array_equal(read.instances, scene.instances)
        assert np.array_equal(floor_plan(read).cells, floor_plan(scene).cells)
        assert [item.mesh is None for item in read.objects] == [False, False, True, True]
        got, sent = read.objects[0].mesh, scene.objects[0].mesh
        assert np.array_equal(got.vertices, sent.vertices) and np.array_equal(got.faces, sent.faces)
        assert np.array_equal(list(got.convexes), list(sent.convexes))
    assert scene_details(scene) == (tmp_path / DETAILS).read_bytes()


def test_a_mesh_follows_its_corrected_box_and_its_points_do_not(folder):
    scene = corrected(folder, lambda objects: objects[0].update(center=[1, 3, 0.5], size=[1, 2, 1]))
    mesh = scene.objects[0].mesh
    assert np.ptp(mesh.vertices, axis=0) == pytest.approx([1, 2, 1]) == np.ptp(np.vstack(list(mesh.convexes)), axis=0)
    assert TABLE not in scene.instances and CHAIR in scene.instances and scene.footings


def test_a_relabelled_or_replaced_object_loses_its_mesh(folder):
    def correct(objects):
        objects[0].update(label="bed")
        objects[1].update(center=[1, 1, 0.45], score=1.0)

    assert [item.mesh for item in corrected(folder, correct).objects[:2]] == [None, None]


def test_a_deleted_object_leaves_its_points_in_the_way(folder):
    scene = corrected(folder, lambda objects: objects.pop(1))
    assert CHAIR not in scene.instances and scene.objects[0].mesh
    assert np.array_equal(floor_plan(scene).cells, floor_plan(flat()).cells)
    save_scene(scene, folder)
    assert len(read_scene(folder).objects) == 3


@pytest.mark.parametrize("shift", [(9, 0, 0), (0, 0, 3)])
@pytest.mark.parametrize("details", [True, False])
def test_a_scene_from_elsewhere_gets_no_points(folder, shift, details):
    (folder / "scene.json").write_text(scene_json(move_scene(flat(), Similarity(translation=np.array(shift)))))
    if not details:
        (folder / DETAILS).unlink()
    scene = read_scene(folder)
    assert len(scene.objects) == 4 and not len(scene.points) and not scene.footings


@pytest.mark.parametrize("frame", ["tilted", "cm"])
def test_a_folder_without_details_gets_its_floor_plan_from_the_points(tmp_path, frame):
    scene = move_scene(flat(), FRAMES[frame])
    save_scene(scene, tmp_path)
    (tmp_path / DETAILS).unlink()
    read = read_scene(tmp_path)
    assert np.mean(floor_plan(read).cells == floor_plan(scene).cells) > 0.995
    assert read.objects[0].mesh is None and np.array_equal(read.instances, scene.instances)
    (tmp_path / "points.ply").write_bytes((tmp_path / "points.ply").read_bytes()[:-35])
    assert not read_scene(tmp_path).footings


@pytest.mark.parametrize(("version", "cause"), [(1, "is damaged"), (2, "needs a newer pointscene")])
def test_details_that_cannot_be_read_are_named(folder, version, cause):
    write_arrays(folder / DETAILS, KIND, version, {}, {})
    with pytest.raises(InputError, match=f"{DETAILS}.* {cause}"):
        read_scene(folder)
