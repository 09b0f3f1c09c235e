"""Rooms' scores pooled into one report, which is plain JSON data. Scores are in percent."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from itertools import pairwise
from typing import Any

import numpy as np

from pointscene_core.evaluation.metrics.layout import Tally
from pointscene_core.evaluation.metrics.ranking import Comparison, Ranking, best_class_only, f1, per_class, pool, rank
from pointscene_core.evaluation.metrics.room import FOUND_IOU, RoomScores
from pointscene_core.evaluation.metrics.tops import TOP_TOLERANCE

FORMAT = 1
FACING_DEGREES = 30
BANDS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)

THRESHOLDS = {
    "box": (0.25, 0.5),
    "mask": (0.25, 0.5),
    "IoU": (0.25, 0.5),
    "CD": (0.1, 0.047),
    "LFD": (5000, 2500),
    "PCR": (0.5,),
}
_DISTANCES = ("CD", "LFD")
_MESH_MEASURES = ("IoU", "CD", "LFD", "PCR")  # DIMR's, with 11-point AP


def summarise(rooms: Sequence[RoomScores], min_score: float) -> dict[str, Any]:
    """docs/metrics.md describes each entry. One that could not be measured is absent."""
    by_measure = {m: found for m in THRESHOLDS if (found := [r.comparisons[m] for r in rooms if m in r.comparisons])}
    rankings = {
        (measure, threshold): rank(found, -threshold if measure in _DISTANCES else threshold, measure == "PCR")
        for measure, found in by_measure.items()
        for threshold in THRESHOLDS[measure]
    }
    precisions = {f"{m}@{t}": per_class(ranked, m in _MESH_MEASURES) for (m, t), ranked in rankings.items()}
    boxes = by_measure["box"]
    counts = Counter(label for room in boxes for label in room.truths.tolist())
    objects = pool(rank([_one_class_each(room) for room in boxes], FOUND_IOU).values())
    report = {
        "format": FORMAT,
        "rooms": len(rooms),
        "objects": {label: counts[label] for label in boxes[0].classes if counts[label]},
        "unknown_classes": {label: count for label, count in counts.items() if label not in boxes[0].classes},
        "AP": precisions,
        "mAP": {name: _mean(scores.values()) for name, scores in precisions.items() if scores},
        "at_min_score": _operating_point(objects, min_score),
        "at_best_F1": _operating_point(objects, _best_cut(objects, min_score)),
        "calibration": _calibration(objects),
        "mesh_precision": {
            f"{m}@{t}": _class_precision(ranked, min_score) for (m, t), ranked in rankings.items() if m == "IoU"
        },
        "layout_F1": {name: tally.f1 for name, tally in _pooled([room.layouts for room in rooms]).items()},
        "graph": {
            name: {**asdict(tally), "F1": tally.f1}
            for name, tally in _pooled([room.graph for room in rooms]).items()
            if tally.true
        },
    }
    if collisions := [room.collisions for room in rooms if room.collisions is not None]:
        report["collisions"] = sum(collisions)
    if len(turns := np.concatenate([room.turns for room in rooms])):
        report["facing"] = {"objects": len(turns), "right": 100 * _mean(turns <= FACING_DEGREES)}
    if len(tops := np.concatenate([room.tops for room in rooms])):
        met, covered = tops <= TOP_TOLERANCE, np.isfinite(tops)
        report["tops"] = {"objects": len(tops), "right": 100 * _mean(met), "with_surface": 100 * _mean(covered)}
    if len(shapes := np.concatenate([room.shapes for room in rooms])):
        means = dict(zip(("predicted", "class_mean", "filled_box"), shapes.mean(0).tolist(), strict=True))
        report["shape_chamfer"] = {"objects": len(shapes), **means}
    return {name: value for name, value in report.items() if value != {}}


def _pooled(rooms: Sequence[dict[str, Tally]]) -> dict[str, Tally]:
    names = dict.fromkeys(name for room in rooms for name in room)
    return {name: sum((room.get(name, Tally()) for room in rooms), Tally()) for name in names}


def _one_class_each(room: Comparison) -> Comparison:
    return replace(room, class_scores=best_class_only(room.class_scores))


def _operating_point(objects: Ranking, min_score: float) -> dict[str, float]:
    hits = objects.hits[objects.scores >= min_score]
    right = int(hits.sum())
    precision, recall = 100 * right / max(len(hits), 1), 100 * right / max(objects.truths, 1)
    return {"score": min_score, "precision": precision, "recall": recall, "F1": f1(right, len(hits), objects.truths)}


def _best_cut(objects: Ranking, default: float) -> float:
    if not objects.hits.any():
        return default
    kept = np.searchsorted(-objects.scores, -objects.scores, "right")  # equal scores pass or fail together
    return float(objects.scores[(objects.hits.cumsum()[kept - 1] / (kept + objects.truths)).argmax()])


def _calibration(objects: Ranking) -> list[dict[str, float]]:
    band = np.digitize(objects.scores, BANDS[1:-1])
    return [
        {"from": low, "to": high, "objects": len(hits), "precision": 100 * _mean(hits)}
        for index, (low, high) in enumerate(pairwise(BANDS))
        if len(hits := objects.hits[band == index])
    ]


def _class_precision(rankings: dict[str, Ranking], min_score: float) -> float:
    """DOCTR's Table 2: the mean over classes."""
    return _mean(_operating_point(ranking, min_score)["precision"] for ranking in rankings.values() if ranking.truths)


def _mean(values: Iterable[float]) -> float:
    return float(np.mean(list(values) or [0]))
