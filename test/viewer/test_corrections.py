import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from places import area
from pointscene_core.data.own.prepare import prepare_own
from pointscene_core.errors import InputError
from pointscene_core.geometry.boxes import object_rows
from pointscene_core.geometry.overlap import box_iou
from pointscene_core.geometry.similarity import Similarity, move_scene
from pointscene_core.io.writers.result_folder import read_scene
from pointscene_core.io.writers.save import save_scene
from pointscene_core.io.writers.scene_json import scene_json
from pointscene_core.scene import Scene
from pointscene_core.viewer.clumps import clump_at
from pointscene_core.viewer.corrections import Corrections, box_of
from pointscene_core.viewer.picking import Ray, box_on, nearest_along, stopped
from pointscene_core.viewer.saving import Result, corrected_since, opened
from pointscene_core.viewer.storey import Storey


def ray_to(place, eye=(2.5, -4, 6)):
    sight = np.subtract(place, eye)
    return Ray(np.array(eye, float), sight / np.linalg.norm(sight))


def shift(corrections, key, by):
    item = corrections.objects[key]
    corrections.change(item, box=box_of(item) + by)


def by_id(scene):
    return {item.id: item for item in scene.objects}


@pytest.mark.parametrize(("place", "row"), [((1.5, 1.5, 0.9), 2), ((1.1, 3.6, 1.2), 1), ((1.5, 3.3, 0.4), 0)])
def test_a_click_picks_the_object_under_it_even_through_a_larger_empty_box(room, place, row):
    boxes = np.vstack([object_rows(room.objects), [1.5, 2.5, 1.2, 2.5, 3, 2.4, 0]])
    assert box_on(ray_to(place), boxes, room.points[room.points[:, 2] < 2]) == row
    assert box_on(ray_to((2.8, 2.5, 0)), boxes[:4], room.points) is None


def test_a_click_passes_the_backs_of_walls_and_doorways_but_not_their_faces(room):
    faces, outside = Storey(room, 0).wall_faces(2.0), np.array([[2.5, 5, 1, 1, 1, 1, 0], [6, 3, 1, 1, 1, 1, 0]])
    at_wall, at_doorway = ray_to(outside[0, :3], (2.5, -4, 1)), ray_to(outside[1, :3], (-2, 3, 1))
    assert stopped(at_wall, faces).length == pytest.approx(8.05)
    assert [box_on(stopped(ray, faces), outside, room.points) for ray in (at_wall, at_doorway)] == [None, 1]


def test_each_storey_has_its_own_objects_points_and_ground(room, crate):
    upper = move_scene(room.renumbered(lambda key: key + 20), Similarity(translation=np.array([0, 0, 3.0])))
    upper = replace(upper, rooms=(replace(upper.rooms[0], storey=1),))
    lists = {
        key: getattr(room, key) + getattr(upper, key) for key in ("objects", "walls", "rooms", "floors", "footings")
    }
    arrays = {key: np.concatenate([getattr(room, key), getattr(upper, key)]) for key in ("points", "instances")}
    corrections = Corrections(Scene(**lists, **arrays))
    storey = Storey(corrections.level, 1)
    assert [item.id for item in corrections.objects.values() if storey.holds(item)] == [21, 22, 23, 24]
    corrections.add("crate", storey.box_at(ray_to((3.6, 1.2, 3.6)), 2.0, object_rows(upper.objects)))
    added = corrections.scene().objects[-1]
    assert added.room == 29 and added.center == pytest.approx(np.add(crate[:3], (0, 0, 3)), abs=0.02)


def test_a_dragged_side_follows_the_mouse():
    assert nearest_along(ray_to((1.7, 2, 1)), np.array([1.0, 2, 1]), np.array([1.0, 0, 0])) == pytest.approx(0.7)


def test_a_box_fits_itself_to_the_clicked_thing_and_stands_on_the_floor(room, crate):
    box = Storey(room, 0).box_at(ray_to((3.6, 1.2, 0.6)), 2.0, object_rows(room.objects))
    assert box_iou(box[None], crate[None])[0, 0] > 0.88
    assert box[2] - box[5] / 2 == pytest.approx(0, abs=0.01)


def test_a_fitted_box_leaves_out_neighbours_and_has_its_back_to_the_wall(room):
    others = object_rows(room.objects[1:])
    box = Storey(room, 0).box_at(ray_to((1.5, 3.3, 0.4)), 2.0, others)
    np.testing.assert_allclose(box, [1.1, 3.65, 0.4, 0.7, 1.2, 0.8, -np.pi / 2], atol=0.04)


def test_a_click_between_the_points_of_a_coarse_map_finds_them():
    top = np.insert(np.mgrid[0:1.01:0.1, 0:0.61:0.1].reshape(2, -1).T, 2, 0.1, axis=1)
    storey = Storey(Scene(floors=(0.0,), points=top, instances=np.zeros(len(top), np.int32)), 0)
    box = storey.box_at(ray_to((0.45, 0.25, 0), (0.45, 0.25, 3)), 2.0, np.empty((0, 7)))
    np.testing.assert_allclose(box, [0.5, 0.3, 0.05, 1, 0.6, 0.1, 0], atol=0.01)


def test_a_clump_ends_at_a_narrow_neck_and_takes_what_is_beneath():
    first, second, foot = area(0, 0, 0.8, 0.8, 0.7), area(1.2, 0, 2.2, 1, 0.7), area(0.3, 0.3, 0.5, 0.5, 0.1)
    clump = clump_at(np.array([0.4, 0.4, 0.7]), np.concatenate([first, area(0.8, 0.4, 1.2, 0.45, 0.7), second, foot]))
    assert len(clump) >= len(first) + len(foot) and clump[:, 0].max() < 1.2


def test_a_rectangle_takes_just_the_points_in_it(room):
    def framed(*corners):
        rays = [ray_to((x, y, 0), (1.5, 1.5, 1000)) for x, y in corners]
        return Storey(room, 0).box_between(rays, 2.0, object_rows(room.objects[:2]))

    np.testing.assert_allclose(framed((1, 2), (1.5, 2), (1.5, 1), (1, 1))[:3], [1.35, 1.5, 0.45], atol=0.01)
    with pytest.raises(InputError, match="only points of the ground"):
        framed((2, 3), (3, 3), (3, 2), (2, 2))


def test_clicks_on_the_bare_floor_on_nothing_and_on_a_second_part(room, crate):
    storey, boxes = Storey(room, 0), object_rows(room.objects)
    np.testing.assert_allclose(storey.box_at(ray_to((3, 3, 0)), 2.0, boxes), [3, 3, 0.2, 0.4, 0.4, 0.4, 0], atol=0.12)
    with pytest.raises(InputError, match="no points"):
        storey.box_at(ray_to((20, 0, 0)), 2.0, boxes)
    both = storey.box_at(ray_to(crate[:3]), 2.0, boxes, boxes[2])
    assert both[3:5].max() > 2.7 and both[5] == pytest.approx(0.9, abs=0.02)


def test_undo_and_redo_step_through_every_kind_of_edit(room, crate):
    corrections = Corrections(room)
    assert [item.id for item in corrections.least_certain()] == [3, 2, 4, 1]
    texts = [scene_json(room)]
    for edit in (
        lambda: corrections.change(corrections.objects[3], "Bar stool"),
        lambda: shift(corrections, 1, [0.5, 0, 0, 0.1, 0, 0, 0.2]),
        lambda: corrections.add("crate", crate),
        lambda: corrections.delete([4]),
    ):
        edit()
        texts.append(scene_json(corrections.scene()))
    assert len({*texts}) == 5 and {"bar_stool", "crate"} <= {*corrections.classes}
    assert corrections.least_certain()[0].id == 2
    for step, expected in ((corrections.undo, texts[-2::-1]), (corrections.redo, texts[1:])):
        for text in (*expected, expected[-1]):
            step()
            assert scene_json(corrections.scene()) == text


def test_no_reference_outlives_what_it_described(room, crate):
    corrections = Corrections(room)
    shift(corrections, 1, [0, -9, 0, 0.6, 0, 0, 0])
    corrections.delete([3, 4])
    added, window = corrections.add("crate", crate), corrections.add("window", [0, 2, 1.5, 0.1, 1, 1, 0])
    scene = corrections.scene()
    objects = by_id(scene)
    assert (added.id, objects[added.id].room, objects[window.id].wall) == (13, 9, 8)
    assert (objects[1].room, objects[1].surfaces, objects[2].on, scene.openings[0].object) == (None, (), None, None)
    assert np.ptp(objects[1].mesh.vertices, axis=0) == pytest.approx(objects[1].size)
    assert not scene.obstacles and [change.id for change in scene.changes] == [12]
    assert {*scene.instances} == {0, 2, added.id, window.id} and len(scene.points_of(added)) > 2000


def test_an_edit_of_an_outdated_object_is_refused(room):
    corrections = Corrections(room)
    grabbed = corrections.objects[3]
    corrections.change(grabbed, "stool")
    with pytest.raises(InputError, match="another tab"):
        corrections.change(grabbed, box=box_of(grabbed) + 0.1)
    assert corrections.objects[3].label == "stool"


@pytest.mark.parametrize(
    ("label", "box"),
    [(" ", None), ("a\0b", None), ("x" * 61, None), (None, [0, 0, 0, 1, 0, 1, 0]), (None, [np.nan, 0, 0, 1, 1, 1, 0])],
)
def test_unusable_names_and_boxes_are_refused(room, label, box):
    corrections = Corrections(room)
    with pytest.raises(InputError):
        corrections.change(corrections.objects[1], label, box)
    assert not corrections.done


def test_edits_are_in_level_metres_and_the_scene_keeps_its_own_frame(room):
    move = Similarity(Rotation.from_euler("x", -80, degrees=True).as_matrix(), np.array([4e8, 3e4, 5e9]), 1000.0)
    scene = move_scene(room, move)
    corrections = Corrections(scene)
    assert np.abs(corrections.level.points).max() < 1100
    shift(corrections, 3, [0, 0, 0.1, 0, 0, 0.2, 0])
    before, after = scene_json(scene).splitlines(), scene_json(corrected := corrections.scene()).splitlines()
    assert sum(a != b for a, b in zip(before, after, strict=True)) == 1
    np.testing.assert_allclose(corrected.objects[2].center - scene.objects[2].center, 100 * scene.up, atol=1e-3)
    np.testing.assert_allclose(corrected.objects[2].size, [600, 600, 1100])


def test_a_saved_scene_is_read_back_whole_and_by_prepare_own(folder, crate):
    result, model = Result(folder), (folder / "scene.glb").read_bytes()
    for edit in (lambda: result.corrections.add("crate", crate), lambda: shift(result.corrections, 3, 0.02)):
        edit()
        result.keep_draft()
        result.save()
    assert not result.unsaved and not [*folder.glob("kept_*"), *folder.glob("unsaved*")]
    scene = read_scene(folder)
    assert (
        scene.objects[2].mesh
        and len(scene.points_of(scene.objects[4]))
        and model != (folder / "scene.glb").read_bytes()
    )
    outcome = prepare_own(folder.parent, folder.parent, None)
    assert not outcome.problems and outcome.boxes["crate"] == 1 and outcome.boxes.total() == 5


def test_a_later_parse_keeps_the_corrected_scene(folder, room):
    result = Result(folder)
    assert not corrected_since(folder, folder.with_suffix(".npy"))
    result.corrections.delete([3])
    result.save()
    assert corrected_since(folder, folder.with_suffix(".npy"))
    save_scene(room, folder)
    assert [len(read_scene(path).objects) for path in (folder, folder / "kept_1")] == [4, 3]


def test_unsaved_edits_outlive_the_viewer(folder, crate):
    first, stored = Result(folder), (folder / "scene.json").read_bytes()
    shift(first.corrections, 3, [0.1, 0, 0, 0.2, 0, 0, 0.3])
    first.corrections.change(first.corrections.objects[1], "sideboard")
    first.corrections.add("crate", crate)
    first.corrections.delete([4])
    first.keep_draft()
    second = Result(folder)
    assert second.unsaved and (folder / "scene.json").read_bytes() == stored
    assert scene_json(second.corrections.scene()) == scene_json(first.corrections.scene())
    assert second.corrections.objects[3].mesh
    second.corrections.undo()
    second.keep_draft()
    assert not Result(folder).unsaved


def test_saving_leaves_a_file_that_another_program_has_changed(folder, room):
    result = Result(folder)
    result.corrections.delete([3])
    save_scene(replace(room, objects=room.objects[:1], instances=room.instances * 0), folder)
    with pytest.raises(InputError, match="changed by another program"):
        result.save()
    again = Result(folder)
    assert len(again.corrections.objects) == 1 and len(read_scene(*again.other_drafts()).objects) == 3


def test_the_users_own_keys_are_kept(folder):
    stored = json.loads((folder / "scene.json").read_text())
    stored["ignore"], stored["objects"][0]["note"] = [{"center": [1, 1, 1], "size": [1, 1, 1]}], "oak"
    (folder / "scene.json").write_text(json.dumps(stored), "utf-8-sig")
    result = Result(folder)
    shift(result.corrections, 1, 0.1)
    result.save()
    saved = json.loads((folder / "scene.json").read_text())
    assert saved["ignore"] == stored["ignore"] and saved["objects"][0]["note"] == "oak"
    assert saved["objects"][0]["score"] == 1 and "on" not in saved["objects"][1]


def test_a_folder_without_details_keeps_its_meshes_and_points(folder):
    (folder / "scene.details").unlink()
    result, model = Result(folder), (folder / "scene.glb").read_bytes()
    result.corrections.delete([3])
    result.save()
    scene = read_scene(folder)
    assert (folder / "scene.glb").read_bytes() == model and len(scene.objects) == 3 and len(scene.points)


def test_a_folder_opens_in_one_viewer_at_a_time(folder):
    with opened(folder), pytest.raises(InputError, match="another viewer"), opened(folder):
        pass


def test_an_empty_scene_can_be_given_an_object(tmp_path, crate):
    save_scene(Scene(), tmp_path)
    result = Result(tmp_path)
    assert not len(Storey(result.corrections.level, 0).drawn(2.0))
    result.corrections.add("crate", crate)
    result.save()
    assert read_scene(tmp_path).objects[0].label == "crate"
