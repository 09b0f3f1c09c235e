"""What the fast paths cost in accuracy."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.timing import Row
from pointscene_core import SceneParser
from pointscene_core.data.sample import read_sample, sample_paths, write_sample
from pointscene_core.data.simulator import Simulator
from pointscene_core.data.simulator.dataset import write_rooms
from pointscene_core.evaluation.evaluator import LOWEST_SCORE, evaluate
from pointscene_core.options import MIN_SCORE

ROOMS = range(1000, 1200)


def accuracy(device: torch.device, back_ends: tuple[str, ...] = ("auto", "reference")) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_rooms(Simulator(split="test"), folder, ROOMS, torch.get_num_threads())
        for path in sample_paths(folder):  # boxes alone: scoring meshes takes longer than parsing
            write_sample(replace(read_sample(path), shapes=None, instances=None), folder)
        for ops in back_ends:
            scores = evaluate(SceneParser(device=device, ops=ops, min_score=LOWEST_SCORE), folder, MIN_SCORE)["mAP"]
            work = f"mAP@0.25 on {len(ROOMS)} held-out rooms, {ops}"
            yield Row(work, scores["box@0.25"], "%", f"mAP@0.5 {scores['box@0.5']:.1f}")
