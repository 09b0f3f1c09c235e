"""One ScanNet scan: its mesh, segments, aggregation and alignment."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from pointscene_core.data.foreign_files import reading
from pointscene_core.data.sample import Sample
from pointscene_core.data.scannet.labels import DETECTION_CLASSES, LABEL_MAP, Category

THINNEST = 0.001  # metres: a flat instance still gets a box with volume


@dataclass(frozen=True, eq=False)
class Scan:
    """The mesh's vertices `points` [N, 3] float32, moved by `alignment` [4, 4] so that the floor is near z = 0.

    `segments` [N] are numbered from 0. `instances` [N] are rows of `categories` and of the axis-aligned `boxes` [K, 7],
    or -1. Every instance has a point.
    """

    name: str
    alignment: np.ndarray
    points: np.ndarray
    segments: np.ndarray
    instances: np.ndarray
    categories: list[Category]
    boxes: np.ndarray


def read_scan(folder: Path, label_map: Mapping[str, Category]) -> Scan:
    """Read the four files of `scans/<name>/` that the papers use."""
    name = folder.name
    alignment = _read_alignment(folder / f"{name}.txt")
    with reading(path := folder / f"{name}_vh_clean_2.ply"):
        mesh: Any = trimesh.load(path, process=False)
        points = trimesh.transform_points(mesh.vertices, alignment).astype(np.float32)
        if not np.isfinite(points).all():
            raise ValueError("some vertices are not finite")
    with reading(path := folder / f"{name}_vh_clean_2.0.010000.segs.json"):
        segment_ids, segments = np.unique(np.array(json.loads(path.read_bytes())["segIndices"]), return_inverse=True)
        if len(segments) != len(points):
            raise ValueError(f"it lists {len(segments)} vertices, but the mesh has {len(points)}")
    with reading(path := folder / f"{name}.aggregation.json"):
        groups = json.loads(path.read_bytes())["segGroups"]
        owners = np.full(len(segment_ids), -1)
        for row, group in enumerate(groups):
            if group["label"] not in label_map:
                raise ValueError(f"the label {group['label']!r} is not in {LABEL_MAP}")
            if not np.isin(group["segments"], segment_ids).all():
                raise ValueError(f"object {row} ({group['label']}) has segments that the mesh lacks")
            owners[np.searchsorted(segment_ids, group["segments"])] = row
    # A segment goes to the last group that lists it, which empties the first copies where a scan lists all twice.
    kept = np.unique(owners[owners >= 0])
    instances = renumber(owners, kept)[segments]
    boxes = np.reshape([_bounding_box(points[instances == row]) for row in range(len(kept))], (-1, 7))
    categories = [label_map[groups[row]["label"]] for row in kept]
    return Scan(name, alignment, points, segments.astype(np.int32), instances, categories, boxes.astype(np.float32))


def detection_sample(scan: Scan) -> Sample:
    """PQ-Transformer's labels: the axis-aligned bounds of each instance of the 18 classes."""
    classes = tuple(DETECTION_CLASSES.values())
    kept = [row for row, category in enumerate(scan.categories) if category.detection]
    labels = np.array([classes.index(scan.categories[row].detection) for row in kept], np.int16)
    instances = renumber(scan.instances, kept)
    return Sample(
        scan.name, classes, scan.points, scan.boxes[kept], labels, instances, segments=scan.segments, has_fronts=False
    )


def renumber(instances: np.ndarray, kept: Sequence[int] | np.ndarray) -> np.ndarray:
    """Each of `instances` [N] as its place in `kept`, or -1, in int16."""
    places = np.full(instances.max(initial=0) + 2, -1, np.int16)
    places[np.array(kept, int)] = np.arange(len(kept))
    return places[instances]


def _read_alignment(path: Path) -> np.ndarray:
    with reading(path):
        entries = (line.partition("=") for line in path.read_text().splitlines())
        numbers = {key.strip(): value for key, _, value in entries}["axisAlignment"]
        return np.array(numbers.split(), np.float64).reshape(4, 4)


def _bounding_box(points: np.ndarray) -> np.ndarray:
    low, high = points.min(0), points.max(0)
    return np.array([*(low + high) / 2, *np.maximum(high - low, THINNEST), 0])
