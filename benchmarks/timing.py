"""Timing a call, and the rows of the report."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch

from pointscene_core.ops.backend import installed

T = TypeVar("T")


@dataclass(frozen=True)
class Row:
    work: str
    value: float
    unit: str
    detail: str = ""


def milliseconds(call: Callable[[T], object], inputs: Sequence[T]) -> np.ndarray:
    """The time of `call` on each of `inputs` but the first, which warms it up."""
    times = []
    for item in inputs:
        start = time.perf_counter()
        call(item)
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(1000 * (time.perf_counter() - start))
    return np.array(times[1:])


def product() -> float:
    """The milliseconds of one float32 2048 x 2048 matrix product on the CPU, which makes machines comparable."""
    return float(np.median(milliseconds(lambda matrix: matrix @ matrix, [torch.rand(2048, 2048)] * 6)))


def peers(upstream_package: str) -> list[str]:
    """The back ends to time beside `auto`."""
    return ["reference", *(["upstream"] if installed(upstream_package) else [])]


def against(work: str, ops: str, times: np.ndarray, ours: np.ndarray) -> Row:
    """`times` are of the first clouds of `ours`, and each is compared with its own."""
    ratio = np.median(times / ours[: len(times)])
    return Row(f"{work}, {ops}", float(np.median(times)), "ms", f"{ratio:.1f}x auto's time")
