"""Sharing rows among threads. The kernels release the GIL; Numba's own pool cannot be entered by two callers."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cache
from threading import current_thread
from typing import TypeVar

import torch

T = TypeVar("T")
POINTS_A_THREAD = 200_000  # a plain pass over fewer does not pay for one
_LANE = "pointscene-lane"


def in_parallel(work: Callable[[int, int], T], rows: int, least: int = 1) -> list[T]:
    """work(start, stop) for shares of range(rows) of `least` rows or more, on as many threads as PyTorch uses."""
    shares = max(1, min(torch.get_num_threads(), rows // least))
    others = [_pool().submit(work, rows * i // shares, rows * (i + 1) // shares) for i in range(1, shares)]
    return [work(0, rows // shares), *(other.result() for other in others)]


def side_by_side(calls: Sequence[Callable[[], T]]) -> list[T]:
    """The results of `calls`, each run with an equal share of PyTorch's threads, if there is one for each.

    Most of a network's steps are too short to share out, so two networks use two cores better like this than in turn.
    Within such a call, further ones run in turn.
    """
    threads = torch.get_num_threads()
    if not 1 < len(calls) <= threads or current_thread().name.startswith(_LANE):
        return [call() for call in calls]
    running = [_lane(lane, threads // len(calls)).submit(copy_context().run, call) for lane, call in enumerate(calls)]
    wait(running)
    return [each.result() for each in running]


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


@cache
def _lane(number: int, threads: int) -> ThreadPoolExecutor:
    """A thread in which PyTorch uses that many. Its setting is each thread's own, but also the default of new ones."""
    lane, usual = ThreadPoolExecutor(1, f"{_LANE}-{number}"), torch.get_num_threads()
    lane.submit(torch.get_num_threads).result()  # a thread takes the default at its first use, over any setting
    lane.submit(torch.set_num_threads, threads).result()
    torch.set_num_threads(usual)
    return lane


for _threads in (_pool, _lane):  # a child has none of them
    os.register_at_fork(after_in_child=_threads.cache_clear)
