"""Starting a Triton kernel."""

from typing import Any

import torch


def launch(kernel: Any, grid: tuple[int, ...], first: torch.Tensor, *arguments: Any, **settings: Any) -> None:
    """Run a kernel on the device of its first argument, which need not be the current one."""
    if all(grid):
        with torch.cuda.device_of(first):
            kernel[grid](first, *arguments, **settings)
