"""Choosing the device that runs the networks."""

import torch

from pointscene_core.errors import InputError


def choose_device(name: str) -> torch.device:
    """`auto` is the GPU where there is one; else `cpu`, `cuda` or `cuda:N`."""
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    choices = ["auto", "cpu", *["cuda"][:gpus], *(f"cuda:{index}" for index in range(gpus))]
    if name not in choices:
        raise InputError(f"there is no device {name!r} here: choose from {', '.join(choices)}")
    return torch.device(("cuda" if gpus else "cpu") if name == "auto" else name)
