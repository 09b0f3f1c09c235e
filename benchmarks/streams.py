"""Updates of a building's map."""

import time
from collections.abc import Iterator

import numpy as np
import torch

from benchmarks.clouds import building
from benchmarks.timing import Row, milliseconds, product
from pointscene_core import SceneParser, SceneStream

SIDE, ROOM_POINTS, REPEATS = 7, 82_000, 3
CHAIRS = 31  # one near a seam between tiles costs more than the others


def updates(device: torch.device) -> Iterator[Row]:
    points, rng = building(SIDE * SIDE, SIDE, ROOM_POINTS).astype(np.float32), np.random.default_rng(0)
    stream = SceneStream(SceneParser(device=device))
    stream.warm_up()
    start = time.perf_counter()
    scene = stream.update(points)
    yield Row(
        f"first scene of {SIDE * SIDE} rooms, {len(points) / 1e6:.0f} million points", time.perf_counter() - start, "s"
    )

    chairs = [item for item in scene.objects if item.label == "chair"]
    emptied = [points]
    for chair in chairs[:: len(chairs) // CHAIRS][:CHAIRS]:
        last = emptied[-1]
        emptied.append(last[(np.abs(last[:, :2] - chair.center[:2]).max(1) > 0.35) | (np.abs(last[:, 2] - 0.6) > 0.55)])
    last, steps = emptied[-1], range(REPEATS + 1)
    for work, clouds in (
        ("a chair is carried off", emptied),
        ("all points tremble by 2 mm", [last + rng.normal(0, 0.002, last.shape).astype(np.float32) for _ in steps]),
        (
            "the map shifts by 10 cm",
            [last + np.array([0.08, 0.06, 0], np.float32) * step for step in steps],
        ),
    ):
        times = milliseconds(stream.update, clouds)
        taken, unit = float(np.median(times)), product()
        detail = f"{taken / unit:.1f} products; the slowest of {len(times)} took {times.max() / unit:.1f}"
        yield Row(f"update of the {SIDE * SIDE} rooms: {work}", taken, "ms", detail)
