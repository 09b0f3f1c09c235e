"""Rooms a second, made and learnt from."""

import gc
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.timing import Row, milliseconds
from pointscene_core.data.simulator import Simulator
from pointscene_core.data.simulator.dataset import write_rooms
from pointscene_core.training.loop import STEPS_BEFORE_GRAPH, Step
from pointscene_core.training.optimiser import Stepper
from pointscene_core.training.recipe import read_recipe
from pointscene_core.training.run import make_task, training_process

RECIPES = Path(__file__).parents[1] / "config/training"
BATCHES = {"pq_paper": (8, 32), "pq_compact": (64, 128), "doctr_compact": (64, 128)}  # the recipe's first


def simulating(device: torch.device) -> Iterator[Row]:
    times = milliseconds(Simulator().room, range(151))
    yield Row("simulator, one core", 1000 / float(times.mean()), "rooms/s")


def training(device: torch.device) -> Iterator[Row]:
    """Whole steps of the recipes in config/training: augmentation, losses, matching and the optimiser."""
    on_gpu = device.type == "cuda"
    with TemporaryDirectory() as folder:
        write_rooms(Simulator(split="test"), Path(folder), range(64 if on_gpu else 8), workers=8 if on_gpu else 1)
        for recipe, batches in BATCHES.items():
            for batch in batches if on_gpu else (2,):
                rate = _rate(recipe, batch, Path(folder), device, steps=20 if on_gpu else 3)
                yield Row(f"training {recipe}, batch {batch}", rate, "rooms/s")
                gc.collect()
                torch.cuda.empty_cache()


def _rate(name: str, batch: int, data: Path, device: torch.device, steps: int) -> float:
    settings = {"batch": batch, "data": {"sources": [{"path": str(data)}], "follow": 0}}
    recipe = read_recipe(RECIPES / f"{name}.yaml", settings, on_gpu=device.type == "cuda")
    with training_process(device) as device:
        task, _ = make_task(name.split("_")[0], recipe, data, device)
        stepper = Stepper(task.network, recipe.optimiser)
        stepper.schedule(0)
        step = Step(task, stepper)
        for count in (STEPS_BEFORE_GRAPH + 2 if step.graphed else 1, steps):
            start = time.perf_counter()
            for _ in range(count):
                task.prepare(0)
                step()
            step.means()  # waits for the device
        return batch * steps / (time.perf_counter() - start)
