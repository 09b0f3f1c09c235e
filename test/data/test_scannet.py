"""`prepare scannet` on small downloads in the exact formats of ScanNet, SceneCAD, Scan2CAD and ShapeNet."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial.transform import Rotation

from pointscene_core.cli.main import main
from pointscene_core.data.sample import read_sample, sample_paths
from pointscene_core.data.scannet.labels import read_label_map
from pointscene_core.data.shapes import read_shapes
from pointscene_core.evaluation.metrics.layout import wall_f1
from pointscene_core.files import sole_writer
from pointscene_core.geometry.boxes import points_in_boxes, turn_about_z
from pointscene_core.geometry.walls import wall_normals
from pointscene_core.models.pq.decoding import distinct_walls
from pointscene_core.models.pq.detector import PQDetector

COLUMNS = (
    "id", "raw_category", "category", "count", "nyu40id", "eigen13id", "nyuClass", "nyu40class", "eigen13class",
    "ModelNet40", "ModelNet10", "ShapeNetCore55", "synsetoffset", "wnsynsetid", "wnsynsetkey", "mpcat40",
    "mpcat40index",
)  # fmt: skip
RAW_LABELS = {  # NYU40 id and class, ShapeNet class and synset
    "wall": (1, "wall", "", ""),
    "floor": (2, "floor", "", ""),
    "office chair": (5, "chair", "chair", "3001627"),
    "desk": (14, "desk", "table", "4379243"),
    "bed": (4, "bed", "bed", "2818832"),
    "cabinet": (3, "cabinet", "cabinet", "2933112"),
    "kitchen cabinet": (3, "cabinet", "", ""),
    "monitor": (40, "otherprop", "tv or monitor", "3211117"),
    "shelf": (15, "shelves", "bookshelf", "2871439"),
    "trash can": (39, "otherfurniture", "trash_bin", "2747177"),
    "toilet": (33, "toilet", "", ""),
    "books": (23, "books", "", ""),
}
CHAIR, TABLE, CABINET, BIN, BED = "03001627", "04379243", "02933112", "02747177", "02818832"
OUTLINE = np.array([[-2.5, -2], [2.5, -2], [2.5, -0.5], [0.5, -0.5], [0.5, 2], [-2.5, 2]]) - [1, -0.2]  # an L
HEIGHT = 2.4


@dataclass(frozen=True)
class Item:
    """A box in the aligned frame, with ScanNet's label if it was scanned and its synset if it has a model."""

    raw: str | None
    synset: str | None
    box: tuple[float, ...]


ITEMS = (
    Item("office chair", CHAIR, (-2.0, 0.5, 0.45, 0.5, 0.6, 0.9, 2.0)),
    Item("desk", TABLE, (-2.9, 1.3, 0.37, 0.7, 1.4, 0.74, 0.0)),
    Item("cabinet", CABINET, (0.6, -1.5, 0.6, 0.4, 1.0, 1.2, np.pi / 2)),
    Item("bed", BED, (-2.2, -1.1, 0.25, 2.0, 1.2, 0.5, 0.0)),
    Item("books", None, (-2.9, 1.3, 0.8, 0.2, 0.3, 0.1, 0.0)),
    Item(None, BIN, (-2.2, -1.1, 0.3, 0.3, 0.3, 0.4, 0.0)),  # it overlaps only the bed
)


def rigid(yaw, shift):
    return trimesh.transformations.compose_matrix(angles=[0, 0, yaw], translate=shift)


def cuboid(box):
    return trimesh.creation.box(box[3:6], rigid(box[6], box[:3]))


def write_scan(root, name, alignment):
    ring = np.c_[OUTLINE, np.zeros(6)]
    walls = [
        trimesh.Trimesh([a, b, b + np.eye(3)[2] * HEIGHT, a + np.eye(3)[2] * HEIGHT], [[0, 2, 1], [0, 3, 2]])
        for a, b in zip(ring, np.roll(ring, -1, 0), strict=True)
    ]
    floor = trimesh.Trimesh(ring, [[3, 4, 5], [3, 5, 0], [3, 0, 1], [3, 1, 2]])
    parts = [("floor", floor), *(("wall", wall) for wall in walls), *((i.raw, cuboid(i.box)) for i in ITEMS if i.raw)]
    meshes = [part.subdivide_to_size(0.2 if raw in ("wall", "floor") else 0.12).process() for raw, part in parts]
    segments, groups = [], []
    for row, ((raw, _), mesh) in enumerate(zip(parts, meshes, strict=True)):
        octants = 7 + 100 * row + (mesh.vertices > mesh.vertices.mean(0)) @ [1, 2, 4]
        segments += octants.tolist()
        groups.append({"id": row, "objectId": row, "segments": np.unique(octants).tolist(), "label": raw})
    mesh = trimesh.util.concatenate(meshes).apply_transform(np.linalg.inv(alignment))
    vertices = np.zeros(len(mesh.vertices), [("xyz", "<f4", 3), ("rgba", "u1", 4)])
    faces = np.zeros(len(mesh.faces), [("count", "u1"), ("corners", "<i4", 3)])
    vertices["xyz"], vertices["rgba"], faces["count"], faces["corners"] = mesh.vertices, 255, 3, mesh.faces
    header = [
        "ply", "format binary_little_endian 1.0", "comment VCGLIB generated", f"element vertex {len(vertices)}",
        *(f"property float {axis}" for axis in "xyz"),
        *(f"property uchar {c}" for c in ("red", "green", "blue", "alpha")),
        f"element face {len(faces)}", "property list uchar int vertex_indices", "end_header\n",
    ]  # fmt: skip
    folder = root / "scans" / name
    folder.mkdir(parents=True)
    (folder / f"{name}_vh_clean_2.ply").write_bytes("\n".join(header).encode() + vertices.tobytes() + faces.tobytes())
    segs = {"params": {"kThresh": "0.010000", "segMinVerts": "20"}, "sceneId": name, "segIndices": segments}
    (folder / f"{name}_vh_clean_2.0.010000.segs.json").write_text(json.dumps(segs))
    aggregation = {"sceneId": f"scannet.{name}", "appId": "Aggregator.v2", "segGroups": groups}
    (folder / f"{name}.aggregation.json").write_text(json.dumps(aggregation))
    numbers = "".join(f"{value:f} " for value in alignment.flat)
    (folder / f"{name}.txt").write_text(f"axisAlignment = {numbers}\ncolorHeight = 968\nsceneType = Bedroom / Hotel\n")


def write_layout(path, alignment):
    corners = np.r_[np.c_[OUTLINE, np.zeros(6)], np.c_[OUTLINE, np.full(6, HEIGHT)]]
    x, y, z = trimesh.transform_points(corners, np.linalg.inv(alignment)).T
    walls = [[i, (i + 1) % 6, (i + 1) % 6 + 6, i + 6] for i in range(6)]
    walls = [np.roll(wall[:: (-1) ** (i // 2)], i).tolist() for i, wall in enumerate(walls)]
    quads = [*walls, [0, 1, 2, 3, 4, 5], [6, 7, 8, 9], [6, 9, 10, 11]]
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"verts": np.c_[x, z, -y].tolist(), "edges": [], "quads": quads}))


def write_model(root, synset):
    """y-up and facing -z, off centre, with a backrest; its bounds are (-0.2, -0.3, -0.25) to (0.3, 0.3, 0.15)."""
    seat = trimesh.creation.box(bounds=[[-0.2, -0.3, -0.25], [0.3, 0.0, 0.15]])
    mesh = seat + trimesh.creation.box(bounds=[[-0.2, 0.0, 0.05], [0.3, 0.3, 0.15]])
    lines = ["mtllib model_normalized.mtl", *(f"v {x} {y} {z}" for x, y, z in mesh.vertices), "vn 0 1 0", "vt 0 0"]
    for material, faces in enumerate((mesh.faces + 1, mesh.faces[:, ::-1] + 1)):
        lines += [f"g mesh{material}", f"usemtl material_{material}"]
        lines += ["f " + " ".join(f"{corner}/1/1" for corner in face) for face in faces]
    folder = root / "ShapeNetCore.v2" / synset / "1a2b" / "models"
    folder.mkdir(parents=True)
    (folder / "model_normalized.obj").write_text("\n".join([*lines, "l 1 2"]))


def trs(matrix, scale=(1, 1, 1)):
    x, y, z, w = Rotation.from_matrix(matrix[:3, :3]).as_quat()
    return {"translation": matrix[:3, 3].tolist(), "rotation": [w, x, y, z], "scale": list(scale)}


def annotation(name, alignment):
    to_world = trimesh.transformations.compose_matrix(angles=[-np.pi / 2, 0.3, 0], translate=[1, -2, 0.5])
    upright = np.array([[0, 0, -1, 0], [-1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1.0]])
    models = []
    for item in (item for item in ITEMS if item.synset):
        scale = np.array(item.box)[[4, 5, 3]] / [0.5, 0.6, 0.4]
        pose = rigid(item.box[6], item.box[:3]) @ upright @ rigid(0, -scale * [0.05, 0, -0.05])
        placed = trs(to_world @ np.linalg.inv(alignment) @ pose, scale)
        models.append({"sym": "__SYM_NONE", "catid_cad": item.synset, "id_cad": "1a2b", "trs": placed})
    return {"id_scan": name, "trs": trs(to_world), "aligned_models": models}


def write_download(root):
    """Three scans of one room. The last has neither a layout nor CAD models."""
    alignments = {f"scene000{i}_00": rigid(0.4 + i, [-3, -2.5, -0.06]) for i in range(3)}
    rows = [
        dict(zip(("nyu40id", "nyu40class", "ShapeNetCore55", "synsetoffset"), map(str, values), strict=True))
        | {"id": str(number), "raw_category": raw}
        for number, (raw, values) in enumerate(RAW_LABELS.items(), 1)
    ]
    table = [COLUMNS, *([row.get(column, "") for column in COLUMNS] for row in rows)]
    for name, alignment in alignments.items():
        write_scan(root, name, alignment)
    (root / "scannetv2-labels.combined.tsv").write_text("".join("\t".join(row) + "\n" for row in table))
    (root / "scannetv2_train.txt").write_text("scene0000_00\nscene0002_00\n")
    (root / "scannetv2_val.txt").write_text("scene0001_00\n")
    labelled = list(alignments.items())[:2]
    for name, alignment in labelled:
        write_layout(root / "planes" / f"{name}.json", alignment)
    (root / "full_annotations.json").write_text(json.dumps([annotation(*pair) for pair in labelled]))
    for synset in (CHAIR, TABLE, CABINET, BIN):
        write_model(root, synset)


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    root = tmp_path_factory.mktemp("scannet")
    write_download(root)
    return root


@pytest.fixture
def root(pristine, tmp_path):
    return shutil.copytree(pristine, tmp_path / "download")


def prepare(root, *options):
    return main(["prepare", "scannet", str(root), "--out", str(root / "out"), "--workers", "1", *map(str, options)])


def cad_options(root):
    return "--scan2cad", root / "full_annotations.json", "--shapenet", root / "ShapeNetCore.v2"


def names(folder):
    return [path.stem for path in sample_paths(folder)]


def validation_room(root):
    return read_sample(root / "out" / "val" / "scene0001_00.room")


def labels_of(sample):
    return [sample.classes[label] for label in sample.labels]


def test_boxes_are_the_aligned_bounds_of_the_18_classes(root):
    assert prepare(root, "--workers", 2) == 0
    assert names(root / "out" / "train") == ["scene0000_00", "scene0002_00"]
    sample = validation_room(root)
    assert len(sample.classes) == 18
    assert labels_of(sample) == ["chair", "desk", "cabinet", "bed"]
    for row, item in enumerate(ITEMS[:4]):
        mesh = cuboid(item.box)
        np.testing.assert_allclose(sample.boxes[row], [*mesh.bounds.mean(0), *mesh.extents, 0], atol=1e-4)
        assert points_in_boxes(sample.points[sample.instances == row], np.array([item.box]), 1e-3).all()
    assert len(np.unique(np.c_[sample.segments, sample.instances], axis=0)) == sample.segments.max() + 1
    assert sample.walls is None and sample.shapes is None and not sample.has_fronts


def test_dimr_label_system(root):
    categories = read_label_map(root / "scannetv2-labels.combined.tsv")
    assert {raw: category.cad for raw, category in categories.items() if category.cad} == {
        "office chair": "chair", "desk": "table", "cabinet": "cabinet", "monitor": "display", "shelf": "bookshelf",
        "trash can": "trash_bin", "toilet": "chair",
    }  # fmt: skip
    assert [raw for raw, category in categories.items() if not category.segmented] == ["books"]


def test_walls_face_their_room_whatever_the_order_of_their_corners(root):
    assert prepare(root, "--scenecad", root / "planes") == 0
    sample = validation_room(root)
    expected = np.c_[OUTLINE, np.roll(OUTLINE, -1, 0), np.zeros(6), np.full(6, HEIGHT)]
    np.testing.assert_allclose(sample.walls, expected, atol=1e-4)
    assert (len(sample.horizontals), sample.other_polygons) == (2, 1)
    assert read_sample(root / "out" / "train" / "scene0002_00.room").walls is None


def test_the_authors_layout_labels(root):
    assert prepare(root, "--scenecad", root / "planes", "--layouts-only", "--walls-face-origin") == 0
    assert names(root / "out" / "train") == ["scene0000_00"]
    walls = validation_room(root).walls
    assert ((wall_normals(walls)[:, :2] * walls[:, :2]).sum(1) < 0).all()


def test_cad_models_give_poses_masks_and_shapes(root):
    assert prepare(root, *cad_options(root)) == 0
    assert names(root / "out" / "train") == ["scene0000_00"]
    sample, library = validation_room(root), read_shapes(root / "out" / "val")
    assert labels_of(sample) == [library[row].label for row in sample.shapes] == ["chair", "table", "cabinet"]
    np.testing.assert_allclose(sample.boxes, [item.box for item in ITEMS[:3]], atol=1e-4)
    for row, box in enumerate(sample.boxes):
        own = sample.points[sample.instances == row]
        np.testing.assert_allclose(np.ptp(turn_about_z(own, -box[6]), axis=0), box[3:6], atol=1e-3)
    mesh = library[0].mesh
    np.testing.assert_allclose([mesh.vertices.min(0), mesh.vertices.max(0)], [[-0.5] * 3, [0.5] * 3], atol=1e-6)
    assert (mesh.vertices[mesh.vertices[:, 2] > 0.4, 0] < 0).all(), "the backrest is at the back"
    assert len(mesh.faces) == 24


def test_dimr_matching_lets_a_model_take_another_class(root):
    assert prepare(root, *cad_options(root), "--matching", "dimr") == 0
    assert labels_of(validation_room(root)) == ["chair", "table", "cabinet", "trash_bin"]


def test_a_scan_that_lists_every_object_twice(root):
    path = root / "scans" / "scene0001_00" / "scene0001_00.aggregation.json"
    path.write_text(json.dumps({"segGroups": json.loads(path.read_text())["segGroups"] * 2}))
    assert prepare(root) == 0
    assert len(validation_room(root).boxes) == 4


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        ("_vh_clean_2.ply", lambda data: data[: len(data) // 2]),
        ("_vh_clean_2.ply", lambda data: b""),
        ("_vh_clean_2.ply", None),
        ("_vh_clean_2.0.010000.segs.json", lambda data: b'{"segIndices": [7, 7]}'),
        (".aggregation.json", lambda data: data[:-9]),
        (".aggregation.json", lambda data: data.replace(b"books", b"scrolls")),
        (".txt", lambda data: b"colorHeight = 968\n"),
    ],
)
def test_a_broken_scan_is_named_and_a_restart_does_only_that_one(root, capsys, suffix, damage):
    path = root / "scans" / "scene0000_00" / f"scene0000_00{suffix}"
    whole = path.read_bytes()
    path.write_bytes(damage(whole)) if damage else path.unlink()
    assert prepare(root) == 1
    assert str(path) in capsys.readouterr().err
    assert names(root / "out" / "train") == ["scene0002_00"]
    path.write_bytes(whole)
    assert prepare(root) == 0
    assert "1 written, 1 already there" in capsys.readouterr().out


def test_a_second_run_into_one_folder_is_refused(root, capsys):
    with sole_writer(root / "out", "scans"):
        assert prepare(root) == 1
    assert "another run is writing scans" in capsys.readouterr().err
    assert prepare(root) == 0


def test_shapes_keep_their_rows_when_a_missing_model_turns_up(root, capsys):
    (model := root / "ShapeNetCore.v2" / CABINET).rename(root / "aside")
    assert prepare(root, *cad_options(root)) == 1
    assert CABINET in capsys.readouterr().err
    before = [shape.name for shape in read_shapes(root / "out" / "val")]
    (root / "aside").rename(model)
    assert prepare(root, *cad_options(root)) == 0
    library = read_shapes(root / "out" / "val")
    assert [shape.name for shape in library[:-1]] == before
    assert [library[row].label for row in validation_room(root).shapes] == ["chair", "table", "cabinet"]


def test_validation_scans_never_stay_among_the_training_ones(root, capsys):
    for split in ("train", "val"):
        (root / f"scannetv2_{split}.txt").rename(root / f"{split}.txt")
    assert prepare(root) == 0
    assert len(names(root / "out" / "train")) == 3
    assert prepare(root, "--train-list", root / "train.txt", "--val-list", root / "val.txt") == 1
    assert "other settings (lists of scans)" in capsys.readouterr().err
    assert prepare(root, "--train-list", root / "val.txt", "--val-list", root / "val.txt") == 1
    assert "both training and validation" in capsys.readouterr().err


@pytest.mark.acceptance
def test_from_a_download_to_scores_with_all_three_networks(root):
    assert prepare(root, *cad_options(root), "--scenecad", root / "planes") == 0
    weights, report = str(root / "weights"), root / "report.json"
    for network in ("shape", "pq", "doctr"):
        data = ["--data", str(root / "out" / "train"), "--validation", str(root / "out" / "val")]
        assert main(["train", network, *data, "--out", weights, "--steps", "2", "--batch", "2", "--device", "cpu"]) == 0
    for options, measured in (
        (["--model", "pq", "--raw"], {"box", "layout"}),
        (["--model", "doctr", "--raw", "--lfd"], {"box", "mask", "IoU", "CD", "LFD", "PCR"}),
        ([], {"box", "mask", "IoU", "CD", "PCR", "layout"}),
    ):
        assert main(["evaluate", str(root / "out" / "val"), "--weights", weights, "--json", str(report), *options]) == 0
        scores = json.loads(report.read_text())
        assert scores["objects"] == {"table": 1, "chair": 1, "cabinet": 1}
        assert {name.partition("@")[0] for name in scores["mAP"]} == measured - {"layout"}
        assert len(scores.get("layout_F1", ())) == 4 * ("layout" in measured)


@pytest.mark.acceptance
def test_each_network_overfits_one_room(root):
    assert prepare(root, *cad_options(root), "--scenecad", root / "planes") == 0
    room, weights, recipe, report = (str(root / name) for name in ("out/val", "weights", "recipe.json", "report.json"))
    layers = [{"centres": 256 >> k, "radius": 0.3 * 2**k, "neighbours": 16, "widths": [32, 64]} for k in range(4)]
    narrow = {"width": 64, "heads": 2, "hidden": 128}
    pq = {"points": 2048, "candidates": 2048, "abstractions": layers, "propagation_width": 64, "layers": 2}
    doctr = {"unet": {"stem_width": 16, "widths": [32] * 8}, "voxel": 0.1, "levels": [2, 1], "keys": [256, 1024]}
    for network, steps, sizes in (
        ("shape", 150, {}),
        ("pq", 400, narrow | pq | {"object_proposals": 32, "quad_proposals": 32}),
        ("doctr", 300, narrow | doctr | {"queries": 16, "passes": 1}),
    ):
        still = dict.fromkeys(("turn_jitter", "any_turn", "scale", "shift", "lift", "tilt"), 0) | {"turn_step": 360}
        settings = {"network": sizes, "steps": steps, "batch": 2, "augmentation": still, "optimiser": {"rate": 2e-3}}
        Path(recipe).write_text(json.dumps(settings | {"data": {"points": 16_384, "objects": 8}}))
        assert main(["train", network, recipe, "--data", room, "--out", weights, "--device", "cpu"]) == 0

    def scores(model):
        assert main(["evaluate", room, "--weights", weights, "--model", model, "--raw", "--json", report]) == 0
        return json.loads(Path(report).read_text())

    pq, doctr = scores("pq"), scores("doctr")
    assert pq["mAP"]["box@0.5"] > 90
    sample = validation_room(root)
    found = PQDetector(Path(weights), torch.device("cpu")).detect_raw(sample.points)
    rows = distinct_walls(found.walls, found.wall_scores, 0.4)  # how many near copies the paper's NMS leaves is chance
    assert wall_f1([sample.walls], [found.walls[rows[found.wall_scores[rows] > 0.5]]]) > 65
    assert min(doctr["mAP"][name] for name in ("box@0.5", "mask@0.5", "IoU@0.5", "CD@0.1")) > 90
    assert doctr["shape_chamfer"]["predicted"] < doctr["shape_chamfer"]["filled_box"]
