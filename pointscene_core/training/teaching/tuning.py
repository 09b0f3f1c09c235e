"""Fine-tuning one network so that it keeps what it knew."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import deepcopy
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from pointscene_core.errors import InputError
from pointscene_core.models.layers.dense import fold_norms, pack_for_cpu
from pointscene_core.ops.backend import family
from pointscene_core.training.loop import Step, set_training
from pointscene_core.training.optimiser import Stepper
from pointscene_core.training.recipe import Recipe
from pointscene_core.training.run import make_task
from pointscene_core.training.task import Task
from pointscene_core.training.transfer import CLASS_LAYER

COMMON = 0.3  # a direction of a layer's input with this much energy, over the mean direction's, is damped by half
MEASURED_BATCHES = 8  # give some thousand rows for the layers that see fewest, which are a few hundred wide


def tune(name: str, recipe: Recipe, known: int, out: Path, device: torch.device, stepped: Callable[[], object]) -> None:
    """Train `pq` or `doctr` for the recipe's steps, and save it in `out`. The first `known` classes are the old ones.

    The backbone stays as it is, and so do the old classes' rows of the layers that put out classes.
    """
    assert recipe.steps and recipe.classes
    torch.manual_seed(recipe.seed)
    task, _ = make_task(name, recipe, out, device)
    set_training(task.network, recipe)
    with _frozen_backbone(task.network, device):
        _restrain(task, range(known, len(recipe.classes)))
        stepper = Stepper(task.network, recipe.optimiser)
        step = Step(task, stepper)
        for done in range(recipe.steps):
            stepper.schedule(done / recipe.steps)
            task.prepare(done / recipe.steps)
            step()
            stepped()
    if step.means()["skipped"] == 1:
        raise InputError(f"{name} learnt nothing, as its loss was never finite")
    task.save(out)


def _restrain(task: Task, new: range) -> None:
    """Leave only the linear layers' matrices and the `new` rows of the class layers free to learn.

    A matrix's gradient is damped along the inputs that are common, which every known object depends on. So it learns
    from what sets an object apart. With no gradient and no decay, AdamW leaves the other class rows as they are.
    """
    task.network.requires_grad_(False)
    for name, parameter in task.network.named_parameters():
        if CLASS_LAYER in name:
            free = torch.zeros_like(parameter)
            free[new.start : new.stop] = 1
            parameter.requires_grad_().register_hook(free.mul)
    for layer, moments in _input_moments(task).items():
        if not layer.weight.requires_grad:
            relative = moments / moments.diagonal().mean().clamp(min=1e-12)
            damping = torch.linalg.inv(torch.eye(len(moments), device=moments.device) + relative / COMMON)
            layer.weight.requires_grad_().register_hook(partial(torch.mm, mat2=damping))


@torch.no_grad()
def _input_moments(task: Task) -> dict[nn.Linear, Tensor]:
    """The sum of x x^T [in, in] over the inputs that each linear layer outside the backbone sees in a few batches."""
    moments: dict[nn.Linear, Tensor] = {}

    def add(layer: nn.Linear, inputs: tuple[Tensor, ...]) -> None:
        rows = inputs[0].flatten(0, -2).float()
        moments[layer] = rows.T @ rows + moments.get(layer, 0)

    hooks = [
        layer.register_forward_pre_hook(add)
        for name, layer in task.network.named_modules()
        if isinstance(layer, nn.Linear) and not name.startswith("backbone.")
    ]
    for _ in range(MEASURED_BATCHES):
        task.prepare(0)
        task.losses()
    for hook in hooks:
        hook.remove()
    return moments


class _Frozen(nn.Module):
    """A copy of a backbone that runs as it does in a parse, several times faster than in training."""

    def __init__(self, backbone: nn.Module, device: torch.device) -> None:
        super().__init__()
        self.backbone = deepcopy(backbone)
        fold_norms(self.backbone.requires_grad_(False))
        self.precision: Callable[[], AbstractContextManager[object]] = nullcontext
        if family(device) == "cpu":
            pack_for_cpu(self.backbone)
            self.precision = partial(torch.autocast, "cpu", enabled=False)  # packed layers choose their own

    @torch.no_grad()
    def forward(self, *inputs: object) -> list[Tensor]:
        with self.precision():
            return [output.float() if output.is_floating_point() else output for output in self.backbone(*inputs)]


@contextmanager
def _frozen_backbone(network: nn.Module, device: torch.device) -> Iterator[None]:
    backbone = network.get_submodule("backbone")
    network.backbone = _Frozen(backbone, device)
    try:
        yield
    finally:
        network.backbone = backbone
