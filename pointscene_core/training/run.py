"""From a recipe to trained weights."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from torch import distributed

from pointscene_core.data.sample import read_classes, read_sample, sample_paths
from pointscene_core.data.shapes import read_shapes
from pointscene_core.errors import InputError
from pointscene_core.models.devices import memory_guard
from pointscene_core.models.doctr.config import PRESETS as DOCTR_PRESETS
from pointscene_core.models.pq.config import PRESETS as PQ_PRESETS
from pointscene_core.models.shape.config import PRESETS as SHAPE_PRESETS
from pointscene_core.models.weights import SHIPPED, read_weights, weights_path
from pointscene_core.training.detection import DoctrTask, PQTask
from pointscene_core.training.folder import check_free, claimed
from pointscene_core.training.loop import train
from pointscene_core.training.recipe import Recipe
from pointscene_core.training.rooms import RoomPool
from pointscene_core.training.shape_task import ShapeTask
from pointscene_core.training.start import start_from, starting_config
from pointscene_core.training.task import Task

NEW_CLASS_RATE = 5e-3  # at a fine-tuning rate, a new class would need thousands of steps to outscore the old ones
PATIENCE = timedelta(hours=2)  # the other processes wait while the first one validates
PRESETS: dict[str, dict[str, Any]] = {"pq": PQ_PRESETS, "doctr": DOCTR_PRESETS, "shape": SHAPE_PRESETS}


def run_training(name: str, recipe: Recipe, out: Path, device: torch.device) -> dict[str, float]:
    """Train `pq`, `doctr` or `shape` into the folder `out`, and return its validation scores."""
    check_free(out, name)  # before the data is read, which can take minutes
    with training_process(device) as device, memory_guard(device, f"this data and a batch of {recipe.batch}"):
        torch.manual_seed(recipe.seed)  # every process starts from the same weights
        task, samples = make_task(name, recipe, out, device)
        known = (
            read_weights(named_folder(recipe.init), name).classes if recipe.init else ()
        )  # a backbone alone has none
        if known and set(task.classes) - set(known) and recipe.optimiser.class_rate is None:
            recipe = replace(recipe, optimiser=replace(recipe.optimiser, class_rate=NEW_CLASS_RATE))
        if recipe.epochs:
            processes = distributed.get_world_size() if distributed.is_initialized() else 1
            recipe = replace(recipe, steps=recipe.epochs * math.ceil(samples / (recipe.batch * processes)))
        with claimed(out, name, task, recipe):
            return train(name, task, recipe, out)


def make_task(name: str, recipe: Recipe, out: Path, device: torch.device) -> tuple[Task, int]:
    """The task, and how many samples make an epoch."""
    if recipe.preset not in PRESETS[name]:
        raise InputError(f"unknown preset {recipe.preset!r}: choose from {', '.join(PRESETS[name])}")
    start = read_weights(named_folder(recipe.init), name) if recipe.init else None
    config = starting_config(PRESETS[name], recipe, start)
    folders = [Path(source.path) for source in recipe.data.sources]
    held_out = Path(recipe.data.validation) if recipe.data.validation else None
    libraries = [read_shapes(folder) if name != "pq" else [] for folder in folders]
    shapes = [shape for library in libraries for shape in library]
    named = (label for folder in folders for path in sample_paths(folder) for label in read_classes(path))
    classes = recipe.classes or tuple(dict.fromkeys(named))

    task: ShapeTask | PQTask | DoctrTask
    if name == "shape":
        task = ShapeTask(config, shapes, classes, recipe.batch, device, read_shapes(held_out) if held_out else ())
        samples = len(shapes)
    else:
        sizes = [len(library) for library in libraries]
        pool = RoomPool(recipe.data, classes, sizes, name == "doctr" and config.superpoints, device)
        validation = [read_sample(path) for path in sample_paths(held_out)] if held_out else []
        samples = pool.added
        if recipe.classes and not pool.has_objects():
            raise InputError(f"the data has no object of the recipe's classes, {', '.join(classes)}")
        if name == "pq":
            if not start and not pool.has_walls():  # heads that learn nothing would put out random walls
                config = replace(config, quad_proposals=0)
            task = PQTask(config, recipe, pool, validation)
        else:
            task = DoctrTask(config, recipe, pool, validation, shapes, _shape_folder(recipe, out))
    if start:
        start_from(start, task.vae if isinstance(task, ShapeTask) else task.network, task.classes)
    if start and "odds" in start.notes and not isinstance(task, ShapeTask):
        task.notes["odds"] = start.notes["odds"]
    if isinstance(task, DoctrTask):
        task.clear_wrong_codes(start.notes.get("shape_model", "") if start else "")
    return task, samples


def named_folder(name: str) -> Path:
    """A folder of weights, or the package's for `shipped`."""
    return SHIPPED if name == "shipped" else Path(name)


def _shape_folder(recipe: Recipe, out: Path) -> Path | None:
    """The recipe's shape model, else the one in `out`, beside the starting weights, or in the package."""
    if recipe.shape_model:
        return named_folder(recipe.shape_model)
    folders = (out, named_folder(recipe.init or "shipped"), SHIPPED)
    return next((folder for folder in folders if weights_path(folder, "shape").exists()), None)


@contextmanager
def training_process(device: torch.device) -> Iterator[torch.device]:
    """Join torchrun's process group, if there is one, and take this process's device."""
    grouped, cuda = int(os.environ.get("WORLD_SIZE", 1)) > 1, device.type == "cuda"
    if cuda:
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", device.index or 0)))
        torch.cuda.set_device(device)
    if grouped:
        distributed.init_process_group("nccl" if cuda else "gloo", timeout=PATIENCE)
    try:
        with torch.cuda.stream(torch.cuda.Stream() if cuda else None):  # the default stream cannot be recorded
            yield device
        if grouped:  # a process that exits right after a collective can abort, and take the saving one down with it
            distributed.barrier()
    finally:
        if grouped:
            distributed.destroy_process_group()
