"""Scores of rooms, doorways, links and tops, on scenes made from a simulated flat's own labels."""

from dataclasses import replace

import numpy as np
import pytest

from pointscene_core.data.simulator import Simulator
from pointscene_core.evaluation.metrics.graph import score_graph
from pointscene_core.evaluation.metrics.layout import Tally
from pointscene_core.evaluation.metrics.tops import top_errors
from pointscene_core.geometry.boxes import box_corners
from pointscene_core.geometry.walls import wall_corners
from pointscene_core.scene import ROOM_KINDS, Opening, Room, Scene, SceneObject


@pytest.fixture(scope="module")
def flat():
    return Simulator(flats=True).room(1, "lidar")


@pytest.fixture(scope="module")
def truth(flat):
    floors = [flat.room_corners[flat.room_corners[:, 2] == k] * (1, 1, 0) for k in range(len(flat.room_kinds))]
    rooms = [Room(k + 1, 0, floor, floor, (), ROOM_KINDS[flat.room_kinds[k]]) for k, floor in enumerate(floors)]
    openings = [
        Opening(50 + k, "window" if corners[0, 2] else "doorway", 1.0, corners, rooms=tuple(pair[pair >= 0] + 1))
        for k, (corners, pair) in enumerate(zip(wall_corners(flat.openings), flat.opening_rooms, strict=True))
    ]
    return Scene(rooms=tuple(rooms), openings=tuple(openings))


def test_the_truth_scores_full_marks_whatever_the_scan_shows(flat, truth):
    flat = replace(flat, opening_seen=np.arange(len(flat.openings)) != 1)
    scores = score_graph(flat, truth)
    assert {name: tally.f1 for name, tally in scores.items()} == dict.fromkeys(
        ("doorways", "windows", "rooms", "kinds", "links"), 100
    )


def test_an_empty_scene_scores_nothing(flat):
    assert {tally.right for tally in score_graph(flat, Scene()).values()} == {0}


def test_each_mistake_costs_its_own_score(flat, truth):
    flat = replace(flat, opening_seen=np.ones_like(flat.opening_seen), room_seen=np.ones_like(flat.room_seen))
    best, door = score_graph(flat, truth), next(o for o in truth.openings if len(o.rooms) == 2)

    def changed(**parts):
        return {k: tally for k, tally in score_graph(flat, replace(truth, **parts)).items() if tally != best[k]}

    doors, links, rooms = (best[name].true for name in ("doorways", "links", "rooms"))
    others = tuple(o for o in truth.openings if o is not door)
    assert changed(openings=(*truth.openings, door)) == {"doorways": Tally(doors, doors + 1, doors)}
    moved = replace(door, corners=np.add(door.corners, (1, 1, 0)))
    assert changed(openings=(*others, moved)) == {"doorways": Tally(doors - 1, doors, doors)}
    unlinked = replace(door, rooms=door.rooms[:1])
    assert changed(openings=(*others, unlinked)) == {"links": Tally(links - 1, links - 1, links)}
    renamed = replace(truth.rooms[0], kind="other")
    assert changed(rooms=(renamed, *truth.rooms[1:])) == {"kinds": Tally(rooms - 1, rooms, rooms)}


def test_a_top_is_met_only_by_a_surface_over_its_object(flat):
    row = np.flatnonzero(flat.tops)[0]
    surface = box_corners(flat.boxes[[row]])[0, :4] * (1, 1, 0) + (0, 0, flat.tops[row] + 0.015)

    def error(shift):
        return top_errors(flat, [SceneObject(1, "table", 1.0, *np.zeros((3, 3)), surfaces=(surface + shift,))])[0]

    assert error((0, 0, 0)) == pytest.approx(0.015, abs=1e-5)
    assert error((20, 0, 0)) == top_errors(flat, [])[0] == np.inf
