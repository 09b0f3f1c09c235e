"""Starting a network from given weights, whose classes may differ."""

import torch
from torch import nn

from pointscene_core.errors import InputError
from pointscene_core.weights.store import Weights


def transfer(weights: Weights, network: nn.Module, classes: tuple[str, ...]) -> None:
    """Copy every tensor that fits. Class outputs follow their labels; those of new classes start fresh and unlikely."""
    own = network.state_dict()
    shared = [label for label in classes if label in weights.classes]
    copied = 0
    with torch.no_grad():
        for name, given in weights.state.items():
            if name not in own:
                continue
            if "classify." in name and given.shape[1:] == own[name].shape[1:]:
                extra = range(-1, len(weights.classes) - len(given) - 1, -1)  # outputs that follow the classes'
                if name.endswith("bias"):
                    own[name].fill_(given.min())
                own[name][[*map(classes.index, shared), *extra]] = given[
                    [*map(weights.classes.index, shared), *extra]
                ].to(own[name])
            elif given.shape == own[name].shape:
                own[name].copy_(given)
            else:
                continue
            copied += 1
    if copied < len(weights.state) / 2:
        raise InputError(f"{weights.path} belongs to a network of other sizes: leave `network` out of the recipe")
