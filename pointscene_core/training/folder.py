"""Whether a run may write into its folder. It replaces only weights that its own checkpoint wrote."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from torch import distributed

from pointscene_core.errors import InputError, Setting
from pointscene_core.files import sole_writer
from pointscene_core.models.weights import read_weights, weights_path
from pointscene_core.training.checkpoint import checkpoint_path, read_checkpoint
from pointscene_core.training.detection import DoctrTask
from pointscene_core.training.recipe import Recipe
from pointscene_core.training.task import Task


@contextmanager
def claimed(out: Path, name: str, task: Task, recipe: Recipe) -> Iterator[None]:
    """Keep other runs from the files that this one writes. Of several processes, only the first writes."""
    with ExitStack() as stack:
        if not distributed.is_initialized() or distributed.get_rank() == 0:
            for network in (name, "shape") if isinstance(task, DoctrTask) and task.shape_file else (name,):
                stack.enter_context(sole_writer(out, f"{network} weights"))
            check_free(out, name)
            _check_fit(out, name, task, recipe)
        yield


def check_free(out: Path, name: str) -> None:
    if (path := weights_path(out, name)).exists() and not checkpoint_path(out, name).exists():
        raise InputError(f"{path} already exists, with no checkpoint to go on from: choose another ", Setting("out"))


def _check_fit(out: Path, name: str, task: Task, recipe: Recipe) -> None:
    """A run goes on with the classes and shape model that it began with, and leaves DOCTR its shape model."""
    own, shape, doctr = (weights_path(out, network) for network in (name, "shape", "doctr"))
    if own.exists() and read_weights(out, name).classes != task.classes:
        raise InputError(f"{own} is from a run with other classes: choose another ", Setting("out"))
    if name == "pq":
        return
    learnt = read_weights(out, "doctr").notes.get("shape_model", "") if doctr.exists() else None
    if isinstance(task, DoctrTask):
        if learnt not in (None, task.fingerprint):
            raise InputError(f"{own} is from a run with another shape model: choose another ", Setting("out"))
        if task.shape_file and shape.exists() and shape.read_bytes() != task.shape_file:
            raise InputError(
                f"{shape} is not the recipe's shape_model, and would be replaced: choose another ", Setting("out")
            )
    elif learnt:
        checkpoint = checkpoint_path(out, name)
        if not checkpoint.exists() or read_checkpoint(checkpoint)[2].share(recipe) < 1:
            raise InputError(
                f"{doctr} would be useless with another shape model beside it: choose another ", Setting("out")
            )
