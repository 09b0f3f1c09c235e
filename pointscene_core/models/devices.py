"""The device that runs the networks."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from pointscene_core.errors import InputError, Setting


def choose_device(name: str) -> torch.device:
    """`auto` is the GPU where there is one; else `cpu`, `cuda` or `cuda:N`."""
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    choices = ["auto", "cpu", *["cuda"][:gpus], *(f"cuda:{index}" for index in range(gpus))]
    if name not in choices:
        raise InputError(f"there is no device {name!r} here: choose from {', '.join(choices)}")
    return torch.device(("cuda" if gpus else "cpu") if name == "auto" else name)


@contextmanager
def memory_guard(device: torch.device, what: str) -> Iterator[None]:
    """Turn running out of memory into an `InputError`, after which the device can be used again."""
    try:
        yield
    except torch.cuda.OutOfMemoryError:
        torch.cuda.empty_cache()
        raise InputError(
            f"{device} has too little free memory for {what}: free some, or set ", Setting("device"), " to cpu"
        ) from None
    except MemoryError:
        raise InputError(f"there is too little free memory for {what}") from None
