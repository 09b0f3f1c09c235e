"""Scoring trained networks on a data set."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from tqdm import tqdm

from pointscene_core.data.sample import Sample, read_sample, sample_paths
from pointscene_core.data.shapes import FILE_NAME, read_shapes
from pointscene_core.errors import InputError
from pointscene_core.evaluation.copies import copy_of
from pointscene_core.evaluation.metrics.layout import floors_and_ceilings
from pointscene_core.evaluation.metrics.room import Prediction, RoomScores, Rules, score_room
from pointscene_core.evaluation.metrics.summary import summarise
from pointscene_core.geometry.boxes import object_rows
from pointscene_core.geometry.similarity import scale_mesh
from pointscene_core.geometry.walls import wall_rows
from pointscene_core.models.detections import Detections
from pointscene_core.parser import SceneParser
from pointscene_core.scene import Mesh

LOWEST_SCORE = 0.01  # AP needs the unlikely objects too
RAW_WALL_SCORE = 0.5  # PQ-Transformer's
MOST_THREADS = 8


def evaluate(
    parser: SceneParser,
    folder: Path,
    min_score: float,
    *,
    raw: bool = False,
    axis_aligned: bool = False,
    light_fields: bool = False,
    copies: int = 1,
) -> dict[str, Any]:
    """The report of `metrics.summary` on the data set in `folder`, for a parser that keeps objects from `LOWEST_SCORE`.

    `raw` scores what its one network finds in all of a sample's points, as the papers do, and not the assembled scene.
    With more `copies`, each room also counts turned and mirrored.
    """
    work = list(product(sample_paths(folder), range(copies)))
    rules = Rules(parser.classes, min_score, read_shapes(folder), _usual_shapes(parser), axis_aligned, light_fields)
    one_prediction_at_a_time = threading.Lock()

    def score(path: Path, copy: int) -> RoomScores:
        sample = copy_of(read_sample(path), copy)
        if sample.shapes is not None and sample.shapes.max(initial=-1) >= len(rules.library):
            raise InputError(f"{path} refers to shapes that {folder / FILE_NAME} lacks")
        with one_prediction_at_a_time:
            prediction = (_detect if raw else parsed)(parser, sample)
        return score_room(sample, prediction, rules)

    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS))
    try:
        rooms = list(
            tqdm(pool.map(score, *zip(*work, strict=True)), total=len(work), unit="room", delay=1.0, leave=False)
        )
    finally:
        pool.shutdown(cancel_futures=True)
    return summarise(rooms, min_score)


def parsed(parser: SceneParser, sample: Sample) -> Prediction:
    """A sample's scene, in the form in which it is scored."""
    scene = parser.parse(sample.points, up="z")
    objects, walls = scene.objects, scene.walls
    class_scores = np.zeros((len(objects), len(parser.classes)))
    for scores, item in zip(class_scores, objects, strict=True):
        scores[parser.classes.index(item.label)] = item.score
    rows = np.full(max((item.id for item in objects), default=0) + 1, -1)
    rows[[item.id for item in objects]] = np.arange(len(objects))
    owners = np.full(len(sample.points), -1)
    if len(scene.points):  # each point takes the instance of the thinned point that stands for it
        owners = rows[scene.instances[KDTree(scene.points, balanced_tree=False).query(sample.points)[1]]]
    found = Detections(object_rows(objects), class_scores, wall_rows(walls), np.array([w.score for w in walls]), owners)
    meshes = [mesh for item in objects if (mesh := scale_mesh(item.mesh, 1 / item.size))] if parser.mesher else None
    horizontals = [polygon for room in scene.rooms for polygon in (room.floor, room.ceiling)]
    return Prediction(found, meshes, horizontals, scene)


def _detect(parser: SceneParser, sample: Sample) -> Prediction:
    (detector,) = parser.detectors
    found = detector.detect_raw(sample.points)
    if found.shape_codes is not None:  # DOCTR, which finds no walls
        labels = [parser.classes[label] for label in found.class_scores.argmax(1)]
        return Prediction(found, parser.mesher(found.shape_codes, labels) if parser.mesher else None)
    sure = found.wall_scores > RAW_WALL_SCORE
    found = replace(found, walls=found.walls[sure], wall_scores=found.wall_scores[sure])
    return Prediction(found, horizontals=floors_and_ceilings(found.walls))


def _usual_shapes(parser: SceneParser) -> dict[str, Mesh]:
    """Each class's mesh for the zero code, which is the mean of the shape model's prior."""
    for detector in parser.detectors:
        no_codes = detector.detect(np.empty((0, 3), np.float32)).shape_codes
        if parser.mesher and no_codes is not None:
            codes = np.zeros((len(parser.classes), no_codes.shape[1]), np.float32)
            return dict(zip(parser.classes, parser.mesher(codes, parser.classes), strict=True))
    return {}
