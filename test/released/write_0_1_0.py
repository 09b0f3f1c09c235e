"""Writes 0.1.0.tar.xz: every kind of file that users store, and in expected/ what release 0.1.0 made of each.

It runs against that release's code, not this one's:

    git worktree add ../0.1.0 6759745
    PYTHONPATH=../0.1.0 python test/released/write_0_1_0.py

To keep the archive small, the networks are tiny and their tensors are rounded to powers of two before they are saved.
"""

import json
import tarfile
import zipfile
from contextlib import chdir
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import yaml

from pointscene_core import SceneParser, read_scene, save_scene
from pointscene_core.data.furniture.catalog import INDEX
from pointscene_core.data.furniture.kit import Model
from pointscene_core.data.furniture.pack import read_pack, write_pack
from pointscene_core.data.furniture.selection import KIND_OF_MODEL
from pointscene_core.data.sample import write_sample
from pointscene_core.data.shapes import Shape, write_shapes
from pointscene_core.data.simulator import Simulator
from pointscene_core.doctr.detector import DoctrDetector
from pointscene_core.pq.detector import PQDetector
from pointscene_core.shape.model import ShapeModel
from pointscene_core.training import loop
from pointscene_core.training.recipe import read_recipe
from pointscene_core.training.run import run_training

CPU = torch.device("cpu")
POINTS, STEPS = 1500, 150
LAYERS = [{"centres": 128 >> k, "radius": 0.4 * 2**k, "neighbours": 8, "widths": [8, 8]} for k in range(4)]
PQ = {"points": 1024, "candidates": 1024, "abstractions": LAYERS, "propagation_width": 8, "hidden": 8, "layers": 1}
PQ |= {"heads": 1, "object_proposals": 12, "quad_proposals": 12}
DOCTR = {"unet": {"stem_width": 4, "widths": [4] * 8, "blocks": [1] * 8}, "voxel": 0.2, "queries": 16, "heads": 1}
DOCTR |= {"hidden": 8, "mask_width": 8}
SHAPE = {"latent": 4, "planes": 24, "convexes": 4, "grid": 16, "encoder_channels": [2, 2], "decoder_widths": [8]}
SHAPE |= {"encoder_widths": [], "samples": 64, "sketch_weight": 0}
NETWORKS = {
    "paper": {"shape": SHAPE, "pq": PQ | {"width": 8}, "doctr": DOCTR | {"width": 8, "keys": [32, 64, 128, 256]}},
    "compact": {"shape": SHAPE, "pq": PQ | {"width": 32}, "doctr": DOCTR | {"width": 32, "levels": [1], "keys": [256]}},
}


def expect(name, value):
    text = json.dumps(value, default=lambda array: np.round(np.asarray(array, float), 6).tolist())
    Path("expected", f"{name}.json").write_text(text)


def write_scene(room):
    save_scene(SceneParser(device="cpu").parse(room.points), "parsed")
    Path("parsed/scene.json").rename("scene.json")
    scene = asdict(read_scene("scene.json"))
    expect("scene", {key: scene[key] for key in ("objects", "walls", "rooms", "up", "metres_per_unit", "floors")})


def write_data(room):
    """A room with every label and one with the fewest, whose classes are those that occur."""
    rows = np.random.default_rng(0).choice(len(room.points), POINTS, replace=False)
    used, labels = np.unique(room.labels, return_inverse=True)
    classes, points = tuple(room.classes[label] for label in used), np.round(room.points[rows] * 256) / 256
    shapes = [Shape(f"{label}_1", label, _stool(k)) for k, label in enumerate(classes)]
    full = replace(room, name="full", classes=classes, points=points, labels=labels.astype(np.int16), other_polygons=2)
    full = replace(full, instances=room.instances[rows], shapes=labels.astype(np.int32))
    full = replace(full, segments=(full.instances + 1).astype(np.int32), horizontals=np.ones((2, 4, 3), np.float32))
    absent = dict.fromkeys(("instances", "walls", "shapes", "segments", "horizontals"))
    bare = replace(full, name="bare", has_fronts=False, **absent)
    for sample in (full, bare):
        write_sample(sample, Path("data"))
    write_shapes(shapes, Path("data"))
    expect("data", {"samples": [asdict(bare), asdict(full)], "shapes": [asdict(shape) for shape in shapes]})
    return points, shapes


def _stool(kind):
    model = Model()
    model.box(1.0, 1.0, (0.1 * kind - 0.2, 0.5))
    model.box(0.2, 0.2, (-0.5, 0.1 * kind - 0.2))
    return model.mesh()


def write_furniture():
    """The models are made here, under the names of two that the catalog selects."""
    names = [next(name for name, own in KIND_OF_MODEL.items() if own == kind) for kind in ("dining_table", "sofa")]
    Path("catalog").mkdir()
    with zipfile.ZipFile("catalog/own.sh3f", "w") as archive:
        lines = []
        for n, name in enumerate(names, 1):
            mesh, entry = _stool(n), {"id": name, "model": f"/{n}.obj", "depth": 80, "width": 160, "height": 75}
            lines += [f"{key}#{n}={value}" for key, value in entry.items()]
            rows = [f"v {y} {z} {x}" for x, y, z in mesh.vertices] + [f"f {a} {b} {c}" for a, b, c in mesh.faces + 1]
            archive.writestr(f"{n}.obj", "\n".join(rows))
        archive.writestr(INDEX, "\n".join(lines))
    write_pack(Path("catalog"), Path("furniture.pack"))
    expect("furniture", [asdict(piece) for piece in read_pack(Path("furniture.pack"))])


def write_run(preset, name):
    """Train, and note for each parameter the size of the optimiser's state that belongs to it."""
    settings = {"preset": preset, "network": NETWORKS[preset][name], "steps": STEPS, "batch": 2}
    settings["data"] = {"sources": [{"path": "data"}], "points": POINTS, "objects": 16}
    settings["optimiser"] = {"rate": 5e-3, "muon": preset == "compact"}
    Path(f"{preset}_{name}.yaml").write_text(yaml.safe_dump(settings))
    stepper, write, made = loop.Stepper, loop.write_checkpoint, []

    def recorded(network, how):
        made.extend((network, stepper(network, how)))
        return made[1]

    def rounded(path, recipe, state, done):
        for key, value in state.items():
            if value.is_floating_point() and value.ndim:
                base = 2.0 if key in made[0].state_dict() else 256.0
                value.copy_(value.sign() * base ** (value.abs().log() / np.log(base)).round())
        write(path, recipe, state, done)

    loop.Stepper, loop.write_checkpoint = recorded, rounded
    run_training(name, read_recipe(None, settings, False), Path(preset), CPU)
    loop.Stepper, loop.write_checkpoint = stepper, write
    network, own = made
    moments = {p: state["exp_avg"] for p, state in own.adam.state.items()}
    moments |= {p: own.momenta[key][row] for key, group in own.matrices.items() for row, p in enumerate(group)}
    expect(f"{preset}_{name}_moments", {key: moments[p].abs().sum().item() for key, p in network.named_parameters()})


def write_outputs(preset, points, shapes):
    expect(f"{preset}_pq", asdict(PQDetector(Path(preset), CPU).detect(points)))
    doctr = DoctrDetector(Path(preset), CPU)
    expect(f"{preset}_doctr", asdict(doctr.detect(points)))
    expect(f"{preset}_doctr_queries", dict(zip(("boxes", "chances", "ious"), doctr._runner.run(points), strict=False)))
    model = ShapeModel.load(Path(preset), CPU)
    codes = model.encode(shapes)
    meshes = model.meshes(codes[:, : model.latent], [shape.label for shape in shapes])
    expect(f"{preset}_shape", {"codes": codes, "middles": [mesh.vertices.mean(0) for mesh in meshes]})


def _plain(entry):
    """Without logs, and without the time and the account that wrote it."""
    entry.mtime, entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, 0, "", ""
    return None if "tensorboard" in entry.name else entry


def main():
    target = Path(__file__).resolve().with_name("0.1.0.tar.xz")
    with TemporaryDirectory() as folder, chdir(folder):
        Path("expected").mkdir()
        simulator = Simulator(split="test")
        room = next(room for seed in range(100) if 5 <= len((room := simulator.room(seed, "headset")).boxes) <= 8)
        write_scene(room)
        points, shapes = write_data(room)
        write_furniture()
        for preset, networks in NETWORKS.items():
            for name in networks:
                write_run(preset, name)
            write_outputs(preset, points, shapes)
        with tarfile.open(target, "w:xz", preset=9) as archive:
            for path in sorted(set(Path().iterdir()) - {Path("parsed"), Path("catalog")}):
                archive.add(path, filter=_plain)


if __name__ == "__main__":
    main()
