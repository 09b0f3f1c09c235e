"""A scene made by hand: a kitchen and a bedroom, with a doorway in the partition between them."""

from dataclasses import replace

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from places import area, box
from pointscene_core.geometry.boxes import UNIT_CORNERS
from pointscene_core.geometry.similarity import Similarity
from pointscene_core.geometry.walls import walls_from_rows
from pointscene_core.scene import Change, Footing, Mesh, Obstacle, Opening, Room, Scene, SceneObject

TABLE, CHAIR, BIN, DISPLAY, KITCHEN, BEDROOM, DOORWAY, WINDOW, CRATE = 1, 2, 3, 4, 21, 22, 31, 32, 41
UNTURNED = np.array([0.0, 0, 0, 1])
FRAMES = {
    "level": Similarity(),
    "tilted": Similarity(Rotation.from_euler("xyz", (14, -9, 31), degrees=True).as_matrix(), np.array([5.0, -3, 2])),
    "y_up": Similarity(Rotation.from_euler("x", -90, degrees=True).as_matrix(), np.array([0.007, 1.2, 0.004])),
    "cm": Similarity(translation=np.array([5e7 + 0.7, 4e8 + 0.4, 3e3]), scale=100.0),
}


def blocks(*spans):
    """The mesh of boxes, each given by its lowest and highest corners."""
    parts = [trimesh.creation.box(bounds=span) for span in spans]
    whole, convexes = trimesh.util.concatenate(parts), tuple(part.vertices.astype(np.float32) for part in parts)
    return Mesh(whole.vertices.astype(np.float32), whole.faces.astype(np.int32), convexes)


def thing(id, label, center, size, mesh=None, yaw=0.0, **more):
    turn = Rotation.from_euler("z", yaw).as_quat()
    return SceneObject(id, label, 0.9 - id / 100, np.array(center, float), np.array(size, float), turn, mesh, **more)


def flat():
    """The kitchen spans x from 0 to 4, the bedroom from 4.2 to 7, and both y from 0 to 4."""
    legs = [((x - 0.03, y - 0.03, -0.375), (x + 0.03, y + 0.03, 0.335)) for x in (-0.57, 0.57) for y in (-0.37, 0.37)]
    table = blocks(((-0.6, -0.4, 0.335), (0.6, 0.4, 0.375)), *legs)
    chair = blocks(((-0.22, -0.22, -0.45), (0.22, 0.22, 0.0)), ((-0.22, -0.22, 0.0), (-0.17, 0.22, 0.45)))
    top = UNIT_CORNERS[4:] * (1.2, 0.8, 0.75) + (2, 2, 0.375)
    objects = (
        thing(TABLE, "table", (2, 2, 0.375), (1.2, 0.8, 0.75), table, room=KITCHEN, surfaces=(top,)),
        thing(CHAIR, "chair", (2, 1.5, 0.45), (0.44, 0.44, 0.9), chair, np.pi / 2, room=KITCHEN),
        thing(BIN, "trash_bin", (4.45, 3.7, 0.2), (0.3, 0.3, 0.4), room=BEDROOM),
        thing(DISPLAY, "display", (2, 2.2, 0.95), (0.2, 0.5, 0.4), yaw=-np.pi / 2, room=KITCHEN, on=TABLE),
    )
    floors = [np.array([[x0, 0, 0], [x1, 0, 0], [x1, 4, 0], [x0, 4, 0]], float) for x0, x1 in ((0, 4), (4.2, 7))]
    rows = [[*a[:2], *b[:2], 0, 2.5] for floor in floors for a, b in zip(floor, np.roll(floor, -1, 0), strict=True)]
    walls = tuple(replace(w, back={12: 18, 18: 12}.get(w.id)) for w in walls_from_rows(np.array(rows), np.ones(8), 11))
    rooms = (
        Room(KITCHEN, 0, floors[0], floors[0] + (0, 0, 2.5), (11, 12, 13, 14), "kitchen"),
        Room(BEDROOM, 0, floors[1], floors[1] + (0, 0, 2.5), (15, 16, 17, 18), "bedroom"),
    )
    doorway = np.array([[4, 2, 0], [4, 1, 0], [4, 1, 2], [4, 2, 2]], float)
    window = np.array([[1, 4, 1], [3, 4, 1], [3, 4, 2], [1, 4, 2]], float)
    openings = (
        Opening(DOORWAY, "doorway", 0.8, doorway, (12, 18), (KITCHEN, BEDROOM), True),
        Opening(WINDOW, "window", 0.7, window, (13,), (KITCHEN,)),
    )
    crate = Obstacle(CRATE, np.array([6, 1, 0.25]), np.array([0.6, 0.4, 0.5]), UNTURNED, BEDROOM)

    parts = [
        (0, area(0, 0, 7, 4)),
        (0, box((0, 0, 0), (7, 4, 2.5), faces=[0, 1, 3, 4])),
        (0, box((4, 0, 0), (4.2, 1, 2.5))),
        (0, box((4, 2, 0), (4.2, 4, 2.5))),
        (0, box((5.7, 0.8, 0), (6.3, 1.2, 0.5))),
        (TABLE, area(1.4, 1.6, 2.6, 2.4, 0.75)),
        (CHAIR, box((1.78, 1.28, 0), (2.22, 1.72, 0.45))),
        (BIN, box((4.3, 3.55, 0), (4.6, 3.85, 0.4))),
        (DISPLAY, box((1.75, 2.1, 0.75), (2.25, 2.3, 1.15))),
    ]
    points = np.concatenate([part for _, part in parts])
    instances = np.concatenate([np.full(len(part), id, np.int32) for id, part in parts])
    heights = points[:, 2].astype(np.float32)
    footing = Footing(heights, heights < 0.03, np.empty((0, 3)), np.empty(0), 0.03, 0.0, 28.0, 1.6)
    return Scene(
        objects, walls, rooms, floors=(0.0,), points=points, instances=instances, footings=(footing,),
        openings=openings, obstacles=(crate,), changes=(Change(CHAIR, "moved"), Change(9, "vanished")),
    )  # fmt: skip
