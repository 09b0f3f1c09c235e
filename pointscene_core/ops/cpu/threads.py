"""Sharing rows among threads. The kernels release the GIL; Numba's own pool cannot be entered by two callers."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch


def in_parallel(work: Callable[[int, int], object], rows: int, least: int = 1) -> None:
    """Call work(start, stop) on shares of range(rows) of `least` rows or more, on as many threads as PyTorch uses."""
    shares = max(1, min(torch.get_num_threads(), rows // least))
    others = [_pool().submit(work, rows * i // shares, rows * (i + 1) // shares) for i in range(1, shares)]
    work(0, rows // shares)
    for other in others:
        other.result()


def for_each_room(kernel: Callable[..., None], *tensors: torch.Tensor) -> None:
    """Call a kernel on each room's slice of the batched tensors, as NumPy arrays."""
    arrays = [tensor.numpy() for tensor in tensors]

    def work(start: int, stop: int) -> None:
        for room in range(start, stop):
            kernel(*(array[room] for array in arrays))

    in_parallel(work, len(arrays[0]))


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "pointscene-ops")


os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of the pool's threads
