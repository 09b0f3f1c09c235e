import numpy as np
import pytest

from places import OPEN_BELOW, SIDES, area, box, noisy, with_block
from pointscene_core.geometry.boxes import points_in_boxes, turn_about_z
from pointscene_core.geometry.walls import walls_from_rows
from pointscene_core.io.writers.save import save_scene
from pointscene_core.scene import Change, Footing, Mesh, Obstacle, Opening, Room, Scene, SceneObject

UPRIGHT = np.array([0.0, 0.0, 0.0, 1.0])


@pytest.fixture(scope="session")
def crate():
    """The box of a thing in `room` that was taken for an obstacle."""
    return np.array([3.6, 1.2, 0.3, 0.9, 0.5, 0.6, 0.5])


@pytest.fixture(scope="session")
def room(crate):
    """5 x 4 m, with a cabinet (1), a display on it (2), a doubtful chair (3), a door (4) and the `crate`."""
    points = np.concatenate([area(0, 0, 5, 4), area(0, 0, 5, 4, 2.5)[::3], box((0, 0, 0), (5, 4, 2.5), 500, SIDES)])
    spans = {"cabinet": ((0.5, 3.3, 0), (1.7, 3.9, 0.8)), "display": ((0.8, 3.5, 0.8), (1.4, 3.7, 1.2))}
    spans |= {"chair": ((1.2, 1.2, 0), (1.8, 1.8, 0.9)), "door": ((4.96, 2.5, 0), (5.04, 3.4, 2.0))}
    wedge = np.array([[-1, -1, -1], [1, -1, -1], [0, 1, -1], [0, 0, 1]], np.float32) / 2
    faces, objects = np.array([[0, 2, 1], [0, 1, 3], [1, 2, 3], [2, 0, 3]], np.int32), []
    links = {"display": {"on": 1}, "door": {"wall": 6}, "cabinet": {"surfaces": (area(0.6, 3.4, 0.65, 3.45, 0.8),)}}
    for (label, (low, high)), score in zip(spans.items(), (0.9, 0.7, 0.5, 0.8), strict=True):
        points, size = with_block(points, low, high), np.subtract(high, low)
        mesh, center = Mesh(wedge * size.astype(np.float32), faces), np.add(low, high) / 2
        objects.append(
            SceneObject(len(objects) + 1, label, score, center, size, UPRIGHT, mesh, room=9, **links.get(label, {}))
        )
    shell = turn_about_z(box(-crate[3:6] / 2, crate[3:6] / 2, 1500, OPEN_BELOW), crate[6]) + crate[:3]
    points = noisy(np.concatenate([points, shell]))
    instances = np.zeros(len(points), np.int32)
    for item in objects:
        instances[points_in_boxes(points, np.array([[*item.center, *item.size, 0]]), 0.01)[0]] = item.id
    ring = np.array([[0, 0], [5, 0], [5, 4], [0, 4]], float)
    walls = walls_from_rows(np.column_stack([ring, np.roll(ring, -1, 0), [[0, 2.5]] * 4]), np.ones(4), 5)
    doorway = np.array([[5, 3.4, 0], [5, 2.5, 0], [5, 2.5, 2], [5, 3.4, 2]], float)
    heights = points[:, 2].astype(np.float32)
    return Scene(
        tuple(objects),
        walls,
        (Room(9, 0, np.insert(ring, 2, 0, 1), np.insert(ring, 2, 2.5, 1), (5, 6, 7, 8)),),
        floors=(0.0,),
        points=points,
        instances=instances,
        footings=(Footing(heights, heights < 0.03, np.empty((0, 3)), np.empty(0), 0.03, 0.0, 20.0, 1.6),),
        openings=(Opening(10, "doorway", 0.9, doorway, (6,), (9,), False, 4),),
        obstacles=(Obstacle(11, crate[:3], crate[3:6], np.array([0, 0, np.sin(0.25), np.cos(0.25)]), 9),),
        changes=(Change(3, "appeared"), Change(12, "vanished")),
    )


@pytest.fixture
def folder(room, tmp_path):
    """`room`'s result, beside its scan."""
    np.save(tmp_path / "room.npy", room.points)
    save_scene(room, tmp_path / "room")
    return tmp_path / "room"
