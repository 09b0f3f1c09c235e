"""The command line, with the shipped weights."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from pointscene_core import InputError, SceneParser, read_cloud, read_scene
from pointscene_core.cli.main import COMMANDS, main
from pointscene_core.cli.parse import folder_names, printable
from pointscene_core.data.simulator import Simulator
from pointscene_core.files import read_arrays, write_arrays
from pointscene_core.models.weights import FORMAT, SHIPPED, checksum, weights_path


def test_help_lists_every_command_without_a_heavy_import():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "pointscene_core", "--help"], capture_output=True, text=True
    )
    assert all(f"    {command} " in run.stdout for command in COMMANDS)
    assert not {line.split("|")[-1].strip() for line in run.stderr.splitlines()} & {"numpy", "torch", "numba"}


@pytest.mark.parametrize(("given", "used"), [({}, "PASSIVE"), ({"OMP_WAIT_POLICY": "ACTIVE"}, "ACTIVE")])
def test_idle_threads_sleep_unless_the_user_says_otherwise(given, used):
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name} | given
    command = [sys.executable, "-c", "import os, pointscene_core; print(os.environ['OMP_WAIT_POLICY'])"]
    assert subprocess.check_output(command, env=environment, text=True).strip() == used


def test_no_two_inputs_share_a_folder(tmp_path):
    paths = [tmp_path / name for name in ("a/room.ply", "b/room.ply", "room_2.pcd", "ROOM.las", "...ply")]
    assert list(folder_names(paths)) == ["room", "room_3", "room_2", "ROOM_4", "scene"]


def test_a_file_name_is_printed_as_one_line_of_text():
    assert printable("客厅 K\udcfcche\n\x1b[31m.ply") == "客厅 K\\udcfcche\\n\\x1b[31m.ply"


def test_the_demo_finds_a_furnished_room_and_always_the_same(tmp_path, capsys):
    for folder in "ab":
        assert main(["demo", "--out", str(tmp_path / folder), "--device", "cpu"]) == 0
    scene = read_scene(tmp_path / "a/room_0/scene.json")
    assert len(scene.objects) >= 2 and len(scene.walls) >= 3
    assert scene.objects[0].label in capsys.readouterr().out
    for name in ("scene.json", "scene.glb", "plan.png", "points.ply"):
        assert (tmp_path / "a/room_0" / name).read_bytes() == (tmp_path / "b/room_0" / name).read_bytes()


@pytest.fixture
def weights(tmp_path):
    for network in ("pq", "doctr", "shape"):
        shutil.copy(weights_path(SHIPPED, network), tmp_path)
    return tmp_path


def test_another_shape_model_is_refused(weights):
    arrays, header = read_arrays(path := weights_path(weights, "shape"), "shape weights", FORMAT)
    name = max(arrays, key=lambda name: arrays[name].size)
    arrays[name] = -arrays[name]
    write_arrays(path, "shape weights", FORMAT, arrays, header | {"checksum": checksum(arrays)})
    with pytest.raises(InputError, match="trained against the shape model"):
        SceneParser("doctr", "cpu", weights=weights)


def test_damaged_weights_get_one_line(weights, capsys):
    weights_path(weights, "pq").write_bytes(weights_path(SHIPPED, "pq").read_bytes()[:100_000])
    assert main(["demo", "--weights", str(weights), "--out", str(weights)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "pq.safetensors" in line


def test_a_folder_with_one_network_names_it(weights):
    weights_path(weights, "doctr").unlink()
    with pytest.raises(InputError, match="`model` to pq"):
        SceneParser(weights=weights)


def test_parse_keeps_a_corrected_scene_a_users_map_and_an_input_that_is_in_its_way(tmp_path, caplog):
    def parse(*inputs):
        assert main(["parse", *map(str, inputs), "--out", str(tmp_path), "--model", "pq", "--device", "cpu"]) == 0

    points, folder = Simulator().room(0).points, tmp_path / "a"
    np.save(scan := tmp_path / "a.npy", points)
    parse(scan)
    parse(scan)
    assert not list(folder.glob("kept*"))

    first = (folder / "points.ply").read_bytes()
    np.save(scan, points + np.array([10, 0, 0]))
    parse(scan, folder / "points.ply")
    assert (folder / "kept_1/points.ply").read_bytes() == first != (folder / "points.ply").read_bytes()
    read, kept = (read_cloud(tmp_path / name / "points.ply").points for name in ("points", "a/kept_1"))
    np.testing.assert_allclose(read.mean(0), kept.mean(0), atol=0.2)

    for name in ("scene.json", "map.yaml"):
        (folder / name).write_text("mine")
    parse(scan)
    assert (folder / "kept_2/scene.json").read_text() == (folder / "kept_2/map.yaml").read_text() == "mine"
    assert read_scene(folder).objects and "map.pgm" in (folder / "map.yaml").read_text()
    assert "kept_2" in caplog.messages[-1]
