"""Everything that a run needs to go on after it was stopped."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from pointscene_core.errors import InputError
from pointscene_core.files import read_arrays, write_arrays
from pointscene_core.settings import updated
from pointscene_core.training.recipe import Recipe

FORMAT = 1


@dataclass(frozen=True)
class Progress:
    steps: int = 0
    seconds: float = 0.0

    def share(self, recipe: Recipe) -> float:
        """How much of the run is done; 1 or more at its end."""
        return self.steps / recipe.steps if recipe.steps else self.seconds / (60 * (recipe.minutes or 1))


def write_checkpoint(path: Path, recipe: Recipe, state: dict[str, Tensor], done: Progress) -> None:
    arrays = {name: value.detach().cpu().numpy() for name, value in state.items()}
    write_arrays(path, "a checkpoint", FORMAT, arrays, {"recipe": asdict(recipe), "done": asdict(done)})


def resume(path: Path, recipe: Recipe, state: dict[str, Tensor]) -> Progress:
    """Load a checkpoint, if there is one, into the tensors of `state`. Only the run's length may have changed."""
    if not path.exists():
        return Progress()
    arrays, header = read_arrays(path, "a checkpoint", FORMAT)
    free = {name: getattr(recipe, name) for name in ("steps", "minutes", "epochs", "checkpoint_minutes")}
    earlier = asdict(replace(updated(Recipe(), header["recipe"]), **free))
    changed = [name for name, value in asdict(recipe).items() if _text(value) != _text(earlier[name])]
    if changed or {n: a.shape for n, a in arrays.items()} != {n: tuple(t.shape) for n, t in state.items()}:
        cause = ", ".join(changed) or "network"
        raise InputError(f"{path} is from a run with another {cause}: choose another --out, or delete that file")
    with torch.no_grad():
        for name, value in state.items():
            value.copy_(torch.from_numpy(arrays[name]))
    return Progress(**header["done"])


def _text(value: object) -> str:
    return json.dumps(value, sort_keys=True)
