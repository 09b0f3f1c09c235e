"""Fit each class's odds in a folder of weights, so that a scene's scores are the chances that its boxes are right."""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_expit, logit

from pointscene_core import SceneParser
from pointscene_core.data.sample import read_sample, sample_paths
from pointscene_core.evaluation.evaluator import parsed
from pointscene_core.evaluation.metrics.detection import compare_boxes
from pointscene_core.evaluation.metrics.ranking import Ranking, rank
from pointscene_core.evaluation.metrics.room import FOUND_IOU
from pointscene_core.files import read_arrays, write_arrays
from pointscene_core.models.weights import FORMAT, weights_path

LOWEST = 0.1  # the score from which objects count: what matters is on which side of the default they fall
SPREAD = 0.7  # of the log odds' prior, which holds a rare class near 1
# Real ones of these score lower than simulated ones, and no labelled real set is large enough to fit by how much.
REAL = {"door": 1.5, "window": 1.5, "curtain": 1.5}


def note_odds(folder: Path, odds: dict[str, float]) -> None:
    for name in ("pq", "doctr"):
        path, kind = weights_path(folder, name), f"{name} weights"
        arrays, header = read_arrays(path, kind, FORMAT)
        write_arrays(path, kind, FORMAT, arrays, header | {"notes": header["notes"] | {"odds": odds}})


def rankings(folder: Path, data: list[Path]) -> dict[str, Ranking]:
    parser = SceneParser(weights=folder, min_score=LOWEST)
    samples = (read_sample(path) for each in data for path in sample_paths(each))
    rooms = [compare_boxes(sample, parsed(parser, sample).found, parser.classes) for sample in samples]
    return rank(rooms, FOUND_IOU)


def likeliest_factor(ranking: Ranking) -> float:
    logits, signs = logit(ranking.scores.clip(0.01, 0.99)), np.where(ranking.hits, 1, -1)
    best = minimize_scalar(lambda shift: (shift / SPREAD) ** 2 / 2 - log_expit(signs * (logits + shift)).sum())
    return float(np.exp(best.x))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path, help="a folder with both networks, whose files are rewritten")
    parser.add_argument("data", type=Path, nargs="+", help="held-out data sets")
    args = parser.parse_args()
    with TemporaryDirectory() as name:
        plain = shutil.copytree(args.weights, Path(name, "weights"))
        note_odds(plain, {})
        ranked = rankings(plain, args.data)
    odds = {label: round(likeliest_factor(each) * REAL.get(label, 1), 2) for label, each in ranked.items()}
    note_odds(args.weights, odds)
    print(odds)


main()
