"""How many labelled objects a set of weights finds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from pointscene_core.data.sample import Sample
from pointscene_core.evaluation.metrics.detection import compare_boxes
from pointscene_core.evaluation.metrics.layout import Tally
from pointscene_core.evaluation.metrics.ranking import match, true_labels
from pointscene_core.evaluation.metrics.room import FOUND_IOU
from pointscene_core.geometry.boxes import object_rows
from pointscene_core.models.detections import Detections
from pointscene_core.parser import SceneParser


@dataclass(frozen=True, eq=False)
class Marks:
    """One room's true `labels` [K] as text, which of them were `missed` [K], and the labels [F] of `false` boxes."""

    labels: np.ndarray
    missed: np.ndarray
    false: np.ndarray


def mark(parser: SceneParser, rooms: Sequence[Sample]) -> list[Marks]:
    """An object is found by a box of its class that overlaps it by `FOUND_IOU`."""
    return [_mark(parser, room) for room in tqdm(rooms, desc="scoring", unit="room", leave=False)]


def tally(marks: Sequence[Marks], classes: Collection[str]) -> Tally:
    """The objects and boxes of `classes` in all these rooms."""
    names = list(classes)
    true = sum(int(np.isin(room.labels, names).sum()) for room in marks)
    right = sum(int(np.isin(room.labels[~room.missed], names).sum()) for room in marks)
    return Tally(right, right + sum(int(np.isin(room.false, names).sum()) for room in marks), true)


def _mark(parser: SceneParser, room: Sample) -> Marks:
    objects = parser.parse_level(room.points).objects
    scores = np.array([[item.score * (item.label == label) for label in parser.classes] for item in objects])
    found = Detections(object_rows(objects), scores.reshape(len(objects), len(parser.classes)))
    comparison, missed, false = compare_boxes(room, found, parser.classes), np.ones(len(room.boxes), bool), []
    for label in parser.classes:
        _, claimed = match(comparison, label, FOUND_IOU)
        missed[claimed[claimed >= 0]] = False
        false += [label] * int((claimed < 0).sum())
    return Marks(true_labels(room), missed, np.array(false, str))
