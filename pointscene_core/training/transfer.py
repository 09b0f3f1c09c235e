"""Starting a network from given weights, whose classes may differ."""

import torch
from torch import nn

from pointscene_core.errors import InputError
from pointscene_core.models.weights import Weights

CLASS_LAYER = "classify."


def transfer(weights: Weights, network: nn.Module, classes: tuple[str, ...]) -> list[str]:
    """Copy every tensor that fits, and return the names of the network's tensors that got none.

    Class outputs follow their labels; those of new classes start at the mean.
    """
    own = network.state_dict()
    shared = [label for label in classes if label in weights.classes]
    copied = set()
    with torch.no_grad():
        for name, given in weights.state.items():
            if name not in own:
                continue
            if CLASS_LAYER in name and given.shape[1:] == own[name].shape[1:]:
                extra = range(-1, len(weights.classes) - len(given) - 1, -1)  # outputs that follow the classes'
                own[name][:] = given[: len(weights.classes)].float().mean(0)
                own[name][[*map(classes.index, shared), *extra]] = given[
                    [*map(weights.classes.index, shared), *extra]
                ].to(own[name])
            elif given.shape == own[name].shape:
                own[name].copy_(given)
            else:
                continue
            copied.add(name)
    if len(copied) < len(weights.state) / 2:
        raise InputError(f"{weights.path} belongs to a network of other sizes: leave `network` out of the recipe")
    return [name for name in own if name not in copied]
