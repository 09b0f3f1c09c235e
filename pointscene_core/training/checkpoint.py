"""Everything that a run needs to go on after it was stopped."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pointscene_core.errors import InputError, Setting
from pointscene_core.files import read_arrays, write_arrays
from pointscene_core.models.settings import updated
from pointscene_core.training.recipe import LENGTHS, Recipe

FORMAT = 1


@dataclass(frozen=True)
class Progress:
    steps: int = 0
    seconds: float = 0.0

    def share(self, recipe: Recipe) -> float:
        """How much of the run is done; 1 or more at its end."""
        return self.steps / recipe.steps if recipe.steps else self.seconds / (60 * (recipe.minutes or 1))


def checkpoint_path(folder: Path, network: str) -> Path:
    return folder / f"{network}.checkpoint"


def write_checkpoint(path: Path, recipe: Recipe, state: dict[str, Tensor], done: Progress) -> None:
    arrays = {name: value.detach().cpu().numpy() for name, value in state.items()}
    write_arrays(path, "a checkpoint", FORMAT, arrays, {"recipe": asdict(recipe), "done": asdict(done)})


def read_checkpoint(path: Path) -> tuple[dict[str, np.ndarray], Recipe, Progress]:
    arrays, header = read_arrays(path, "a checkpoint", FORMAT)
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise InputError(f"{path} is damaged: it holds values that are not finite")
    where = f"{path}: "
    recipe = updated(Recipe(), header.get("recipe"), where + "recipe")
    return arrays, recipe, updated(Progress(), header.get("done"), where + "done")


def resume(path: Path, recipe: Recipe, state: dict[str, Tensor]) -> Progress:
    """Load a checkpoint, if there is one, into the tensors of `state`. Only the run's length may have changed."""
    if not path.exists():
        return Progress()
    arrays, stored, done = read_checkpoint(path)
    earlier = asdict(replace(stored, **{name: getattr(recipe, name) for name in (*LENGTHS, "checkpoint_minutes")}))
    changed = [name for name, value in asdict(recipe).items() if _text(value) != _text(earlier[name])]
    if changed or {n: a.shape for n, a in arrays.items()} != {n: tuple(t.shape) for n, t in state.items()}:
        cause = ", ".join(changed) or "network"
        raise InputError(f"{path} is from a run with another {cause}: choose another ", Setting("out"))
    with torch.no_grad():
        for name, value in state.items():
            value.copy_(torch.from_numpy(arrays[name]))
    return done


def _text(value: object) -> str:
    return json.dumps(value, sort_keys=True)
