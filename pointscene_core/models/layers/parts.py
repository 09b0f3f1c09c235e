"""Parts of a network whose layers keep the names that stored weights know them by."""

from typing import TypeVar

from torch import nn

Part = TypeVar("Part")


def adopt(network: nn.Module, part: Part) -> Part:
    """Register the layers among the attributes of `part`, a plain object, as the network's own.

    Weights name a layer by its place in the network, and checkpoints number the optimiser's state in the order of the
    layers. So neither the names nor the order may change, however the code is divided.
    """
    for name, layer in vars(part).items():
        if isinstance(layer, nn.Module):
            network.add_module(name, layer)
    return part
