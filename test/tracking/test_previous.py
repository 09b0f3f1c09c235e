import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from places import noisy
from pointscene_core import SceneStream, continue_scene, read_scene, save_scene
from pointscene_core.cli import main, parse
from pointscene_core.geometry.similarity import Similarity, move_scene
from rearranged import SPOTS, block_parser, changes_of, furnished, id_at, lasting_ids

SHIFTED = Similarity(Rotation.from_euler("z", 4, degrees=True).as_matrix(), np.array([0.4, -0.3, 0.05]))
SURVEY = Similarity(Rotation.from_euler("x", -90, degrees=True).as_matrix(), np.array([5e7, 4e8, 30]), 100.0)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A scene with other ids than a parse would give, in which a person has corrected a label and the room's kind."""
    folder = tmp_path_factory.mktemp("saved")
    save_scene(block_parser().parse(furnished(), up="z").renumbered(lambda old: 100 - old), folder)
    document = json.loads((folder / "scene.json").read_text())
    document["objects"][0]["label"], document["rooms"][0]["kind"] = "bed", "kitchen"
    (folder / "scene.json").write_text(json.dumps(document))
    return folder


def by_stream(parser, previous, points, **settings):
    return SceneStream(parser, previous).update(points, **settings)


def by_parse(parser, previous, points, **settings):
    return continue_scene(previous, parser.parse(points, **{"up": "z", **settings}))


@pytest.mark.parametrize("continued", [by_stream, by_parse])
class TestContinuing:
    @pytest.mark.parametrize(("move", "settings"), [(SHIFTED, {}), (SURVEY, {"up": "y", "units": "cm"})])
    def test_ids_labels_and_rooms_are_restored_and_doubts_are_no_changes(self, saved, continued, move, settings):
        parser, previous = block_parser(), read_scene(saved)
        parser.detectors[0].missed = 1
        parser.detectors[0].say("chair")
        scene = move_scene(continued(parser, previous, move.apply(noisy(furnished())), **settings), move.inverse())
        assert lasting_ids(scene) == lasting_ids(previous) and not scene.changes
        assert [id_at(scene, spot, 0.05) for spot in SPOTS] == [id_at(previous, spot) for spot in SPOTS]
        assert {o.id: o.label for o in scene.objects} == {o.id: o.label for o in previous.objects}
        assert scene.rooms[0].kind == "kitchen" and {item.room for item in scene.objects} == {scene.rooms[0].id}
        assert all(len(scene.points_of(item)) > 300 for item in scene.objects)

    def test_changes_since_are_reported(self, saved, continued):
        previous, parser = read_scene(saved), block_parser()
        points = furnished([(1.6, 1.1), *SPOTS[1:4]])
        tall = np.concatenate([points, furnished([(3.2, 1)])[-2000:] * (1, 1, 1.4)])
        scene = move_scene(continued(parser, previous, SHIFTED.apply(tall)), SHIFTED.inverse())
        new = id_at(scene, (3.2, 1))
        expected = {(id_at(previous, SPOTS[0]), "moved"), (id_at(previous, SPOTS[4]), "vanished"), (new, "appeared")}
        assert changes_of(scene) == expected and new > max(previous.ids)

    def test_what_was_not_scanned_one_time_is_no_change(self, saved, continued):
        parser, points = block_parser(), furnished()
        part = continued(parser, read_scene(saved), points[points[:, 0] < 4.4])
        whole = continued(parser, part, points)
        assert (len(part.objects), len(whole.objects), part.changes, whole.changes) == (3, 5, (), ())


def test_a_memory_keeps_what_a_restarted_mapper_has_not_seen_yet(saved, tmp_path):
    previous, points = read_scene(saved), furnished()
    stream = SceneStream(block_parser(), previous)
    stream.update(points[points[:, 0] < 2.5])
    save_scene(stream.memory(), tmp_path)
    scene = SceneStream(block_parser(), read_scene(tmp_path)).update(points)
    assert lasting_ids(scene) == lasting_ids(previous) and not scene.changes


def test_a_memory_of_another_place_lends_no_id_and_hides_no_change(saved):
    previous, spots = read_scene(saved), [(1.2, 1.0), (2.6, 1.9)]
    stream = SceneStream(block_parser(), previous)
    first = stream.update(furnished(spots, 3.6, 2.7))
    assert min(first.ids) > max(previous.ids) and not first.changes
    assert changes_of(stream.update(furnished(spots[1:], 3.6, 2.7))) == {(id_at(first, spots[0]), "vanished")}


def test_the_command_continues_a_result_in_place(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(parse, "load_parser", lambda args: block_parser(quality=args.quality))
    command = ["parse", str(tmp_path / "room.npy"), "--out", str(tmp_path), "--up", "z"]
    np.save(tmp_path / "room.npy", furnished())
    assert main.main([*command, "--previous", str(tmp_path / "room")]) == 1
    assert "cannot read the scene" in capsys.readouterr().err
    assert main.main(command) == 0
    before = read_scene(tmp_path / "room")
    np.save(tmp_path / "room.npy", furnished(SPOTS[1:]))
    assert main.main([*command, "--previous", str(tmp_path / "room"), "--quality", "high"]) == 0
    after, gone = read_scene(tmp_path / "room"), id_at(before, SPOTS[0])
    assert lasting_ids(after) == lasting_ids(before) - {gone} and changes_of(after) == {(gone, "vanished")}
    assert f"cabinet {gone} has vanished" in capsys.readouterr().out
