"""What a run takes from its starting weights."""

import sys
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import torch
from torch import Tensor, nn

from pointscene_core.errors import InputError
from pointscene_core.models.layers.box_coding import TemplateCoder
from pointscene_core.models.pq.network import PQTransformer
from pointscene_core.models.settings import updated
from pointscene_core.models.shape.network import ShapeNetwork
from pointscene_core.models.weights import Weights
from pointscene_core.training.recipe import Recipe
from pointscene_core.training.transfer import transfer


def starting_config(presets: Mapping[str, Any], recipe: Recipe, start: Weights | None) -> Any:
    """The sizes of `start`, else of the preset, with the recipe's changes. Only the default preset gives way."""
    config = presets[recipe.preset]
    if start:
        config = updated(config, start.config, str(start.path))
        own = asdict(config)
        kind = max(presets, key=lambda name: sum(own[key] == value for key, value in asdict(presets[name]).items()))
        if recipe.preset not in (kind, Recipe.preset):
            raise InputError(f"{start.path} holds a {kind} network, and the recipe asks for {recipe.preset}")
    return updated(config, recipe.network, "network")


def start_from(start: Weights, network: nn.Module, classes: tuple[str, ...]) -> None:
    """`transfer`, for which the class inputs of a shape model and the size templates of PQ follow their labels too.

    It says which parts of the network keep their random start.
    """
    state, count = dict(start.state), len(start.classes)
    rows = [start.classes.index(label) if label in start.classes else count for label in classes]

    def by_label(values: Tensor, axis: int) -> Tensor:
        """Classes along `axis` in the run's order. New ones start at the mean."""
        return torch.cat([values, values.mean(axis, keepdim=True)], axis).index_select(axis, torch.tensor(rows))

    if isinstance(network, ShapeNetwork):
        for name in ("encoder.0.weight", "decoder.0.weight"):  # the one-hot class is the last of their inputs
            state[name] = torch.cat([state[name][:, :-count], by_label(state[name][:, -count:], 1)], 1)
    if isinstance(network, PQTransformer) and isinstance(network.coder, TemplateCoder) and "coder.templates" in state:
        known = torch.tensor(rows)[:, None] < count
        templates = by_label(state["coder.templates"].float(), 0)
        state["coder.templates"] = torch.where(known, templates, network.coder.templates.cpu())
        for name in [name for name in state if name.startswith("object_heads.") and ".geometry." in name]:
            pose, size_class, residuals = state[name].split([len(state[name]) - 4 * count, count, 3 * count])
            residuals = by_label(residuals.unflatten(0, (count, 3)), 0).flatten(0, 1)
            state[name] = torch.cat([pose, by_label(size_class, 0), residuals])
    if left := transfer(replace(start, state=state), network, classes):
        parts = ", ".join(dict.fromkeys(name.partition(".")[0] for name in left))
        count = len(network.state_dict())
        print(
            f"{start.path} has nothing that fits {len(left)} of {count} tensors, which start untrained: in {parts}",
            file=sys.stderr,
        )
