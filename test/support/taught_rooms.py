"""Simulated rooms with things in them that the shipped weights do not know, and labels as a user would correct them."""

import json
from itertools import count

import numpy as np

from pointscene_core.data.furniture.piece import make_piece
from pointscene_core.data.simulator import Simulator
from pointscene_core.data.simulator.plan import Pose
from pointscene_core.data.simulator.stage import Thing, cuboid
from pointscene_core.geometry.boxes import points_in_boxes
from pointscene_core.scene import Mesh

# Cuboids as x, y, underside, depth, width and height.
PALLET_JACK = [(0.2, y, 0.02, 1.1, 0.16, 0.1) for y in (-0.2, 0.2)] + [
    (-0.45, 0, 0.0, 0.25, 0.55, 0.45),
    (-0.5, 0, 0.45, 0.07, 0.07, 0.6),
    (-0.5, 0, 1.05, 0.07, 0.36, 0.16),
]
BOLLARD_BIN = [(0, 0, 0.0, 0.4, 0.4, 0.08), (0, 0, 0.08, 0.08, 0.08, 0.7), (0, 0, 0.78, 0.32, 0.32, 0.4)]


def built(name, cuboids):
    corners = np.concatenate([cuboid(Pose(x, y, 0.0), z, size) for x, y, z, *size in cuboids]).reshape(-1, 3)
    return make_piece(name, "cart", Mesh(corners, np.arange(len(corners)).reshape(-1, 3)), np.empty((0, 5)))


class Workshops(Simulator):
    """Each room gets a `pallet_jack`, which no simulated room has; a `plant`, which they all leave unlabelled; and a
    `trash_bin` on a post, unlike any that they have. No two are of one size."""

    def stage(self, seed):
        stage = super().stage(seed)
        pieces = {"pallet_jack": built("jack", PALLET_JACK), "trash_bin": built("bin", BOLLARD_BIN)}
        self.added = [("plant", item) for item in stage.items if item.thing.piece.kind == "plant"]
        for label, piece in pieces.items():
            thing = Thing(piece, *(side * stage.dice.uniform(0.9, 1.1) for side in piece.size))
            self.added.append((label, stage.in_open(thing, 0.1, any_yaw=True)))
        self.added.append(("plant", stage.in_open(stage.draw("plant"), 0.05)))
        return stage


def write_workshops(folder, rooms):
    """`room0.npy`, `room0.json` and so on."""
    simulator, names = Workshops(split="test"), [f"room{number}" for number in range(rooms)]
    folder.mkdir(parents=True, exist_ok=True)
    for seed in count(500):
        plan = simulator.stage(seed).plan
        if len(plan.rooms) > 1 or plan.is_tile or not all(item for _, item in simulator.added):
            continue
        room = simulator.room(seed, "headset")
        added = np.array([item.box for _, item in simulator.added])
        if len(room.boxes) < 6 or points_in_boxes(room.points[room.points[:, 2] > 0.1], added).sum(1).min() < 60:
            continue
        labels = [room.classes[label] for label in room.labels] + [label for label, _ in simulator.added]
        objects = [
            {"label": label, "center": box[:3], "size": box[3:6], "yaw": box[6] % (2 * np.pi)}
            for label, box in zip(labels, room.boxes.tolist() + added.tolist(), strict=True)
        ]
        walls = [{"start": w[:2], "end": w[2:4], "bottom": w[4], "top": w[5]} for w in room.walls.tolist()]
        name = names.pop(0)
        np.save(folder / f"{name}.npy", room.points)
        (folder / f"{name}.json").write_text(json.dumps({"objects": objects, "walls": walls}))
        if not names:
            return
