"""Scan2CAD's aligned ShapeNet models, joined to ScanNet's instances as DIMR and DOCTR join them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from pointscene_core.data.foreign_files import reading
from pointscene_core.data.sample import Sample
from pointscene_core.data.scannet.labels import CAD_CLASSES
from pointscene_core.data.scannet.scan import Scan, renumber
from pointscene_core.geometry.boxes import points_in_boxes
from pointscene_core.geometry.overlap import box_iou
from pointscene_core.scene import Mesh, Shape

# The rows are an object's front, left and top in ShapeNet's axes.
SHAPENET_AXES = np.array([[0.0, 0, -1], [-1, 0, 0], [0, 1, 0]])

# ScanNet and Scan2CAD divide these into objects differently, so their instances are made anew from the models' boxes.
REBUILT = frozenset({"bookshelf", "cabinet", "bathtub"})
REBUILD_MARGIN = 0.05  # metres


@dataclass(frozen=True, eq=False)
class Placement:
    """`pose` [4, 4] takes the ShapeNet model `name` ("synset/id") into the scan's frame before axis alignment."""

    name: str
    pose: np.ndarray


@dataclass(frozen=True, eq=False)
class Model:
    """A model's `row` in the shape library, and its `bounds` [2, 3] in ShapeNet's frame."""

    row: int
    bounds: np.ndarray


def read_placements(path: Path) -> dict[str, list[Placement]]:
    """The models of the eight classes in each scan of `full_annotations.json`."""
    with reading(path):
        return {
            scan["id_scan"]: [
                Placement(f"{m['catid_cad']}/{m['id_cad']}", np.linalg.solve(_pose(scan["trs"]), _pose(m["trs"])))
                for m in scan["aligned_models"]
                if m["catid_cad"] in CAD_CLASSES
            ]
            for scan in json.loads(path.read_bytes())
        }


def read_model(shapenet: Path, name: str) -> tuple[Shape, np.ndarray]:
    """A model of ShapeNetCore.v2 as a shape, and its bounds [2, 3] in its own frame."""
    with reading(path := shapenet / name / "models" / "model_normalized.obj"):
        mesh: Any = trimesh.load(path, force="mesh", process=False, skip_materials=True)
        if not len(mesh.faces) or not (mesh.extents > 0).all():
            raise ValueError("it holds no solid model")
    mesh.merge_vertices(merge_tex=True, merge_norm=True)
    mesh.update_faces(mesh.unique_faces())  # ShapeNet lists most faces once for each side
    vertices = (mesh.vertices - mesh.bounds.mean(0)) / mesh.extents @ SHAPENET_AXES.T
    unit = Mesh(np.array(vertices, np.float32), np.array(mesh.faces, np.int32))
    return Shape(name, _label(name), unit), np.array(mesh.bounds)


def cad_sample(scan: Scan, placements: Sequence[Placement], models: Mapping[str, Model], same_class: bool) -> Sample:
    """DOCTR's labels: each model that finds an instance gives an oriented box, a mask and a shape.

    A model takes the instance whose bounds overlap its box most: with `same_class` (DOCTR) only one of its own class,
    without (DIMR) any. The last model wins an instance that several want.
    """
    candidates = [row for row, c in enumerate(scan.categories) if c.segmented and c.cad not in REBUILT]
    instances = renumber(scan.instances, candidates)
    candidate_labels = np.array([scan.categories[row].cad for row in candidates], str)
    owners: dict[int, tuple[str, np.ndarray]] = {}
    for new_instance, placement in enumerate(placements, len(candidates)):
        box, label = _box(scan.alignment @ placement.pose, models[placement.name].bounds), _label(placement.name)
        if label in REBUILT:
            free = points_in_boxes(scan.points, box[None], REBUILD_MARGIN)[0] & (instances < 0)
            if free.any():
                instances[free] = new_instance
                owners[new_instance] = placement.name, box
            continue
        overlap = box_iou(box[None], scan.boxes[candidates])[0] * ((candidate_labels == label) | (not same_class))
        if overlap.any():
            owners[int(overlap.argmax())] = placement.name, box
    classes = tuple(CAD_CLASSES.values())
    return Sample(
        scan.name,
        classes,
        scan.points,
        boxes=np.array([box for _, box in owners.values()], np.float32).reshape(-1, 7),
        labels=np.array([classes.index(_label(name)) for name, _ in owners.values()], np.int16),
        instances=renumber(instances, list(owners)),
        shapes=np.array([models[name].row for name, _ in owners.values()], np.int32),
        segments=scan.segments,
    )


def _label(name: str) -> str:
    return CAD_CLASSES[name.partition("/")[0]]


def _pose(trs: Mapping[str, list[float]]) -> np.ndarray:
    """Translation, rotation (w, x, y, z) and scale as one matrix, T R S."""
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_quat(np.roll(trs["rotation"], -1)).as_matrix() * trs["scale"]
    pose[:3, 3] = trs["translation"]
    return pose


def _box(pose: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The upright box of a posed model. One that is tipped over stands on whichever axis points up most."""
    axes = SHAPENET_AXES @ pose[:3, :3].T
    scales = np.linalg.norm(axes, axis=1)
    sizes = np.abs(SHAPENET_AXES) @ (bounds[1] - bounds[0]) * scales
    order = ([1, 2, 0], [0, 2, 1], [0, 1, 2])[(axes[:, 2] / scales).argmax()]
    front = axes[order[0]]
    return np.array([*(pose[:3, :3] @ bounds.mean(0) + pose[:3, 3]), *sizes[order], np.arctan2(front[1], front[0])])
