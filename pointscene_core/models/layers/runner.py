"""Runs a network on one tile: as it is on the CPU, and as a replayed CUDA graph on a GPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from pointscene_core.models.layers.dense import fold_norms, pack_for_cpu
from pointscene_core.ops.backend import family, use_backend

GRAPH_SIZES = (65_536, 131_072, 262_144)  # points; a tile is padded to the first that holds it

# (points [1, N, 3], valid [1, N], whether shapes must be static) -> results
Step = Callable[[Tensor, Tensor, bool], tuple[Tensor, ...]]


def centred(points: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
    """`points` [B, N, 3] with the middle of their plan at the origin, and the shift [B, 1, 3] that undoes that."""
    plan = torch.where(valid[..., None], points, points[:, :1])[..., :2].mT.contiguous()
    middle = nn.functional.pad((plan.amin(-1) + plan.amax(-1)) / 2, (0, 1))[:, None]
    return points - middle, middle


def _reuse_freed_memory() -> None:
    """glibc hands large blocks back to the system, and each tile then pays for thousands of fresh pages.

    It stops doing so for blocks up to the size of the largest that has been freed, if that is under 32 MiB.
    """
    np.empty(31 << 20, np.uint8)


class Runner:
    """Takes over a network for inference. `step` is everything that happens on the device."""

    def __init__(self, network: nn.Module, step: Step, device: torch.device, ops: str, graphs: bool) -> None:
        self.step, self.device, self.ops = step, device, ops
        fold_norms(network.to(device).requires_grad_(False))
        self.graphs: list[_Graph] = []
        with self._settings():
            self.tuned = family(device) == "gpu"
            if family(device) == "cpu":
                pack_for_cpu(network)
                _reuse_freed_memory()
        if self.tuned:
            for linear in network.modules():
                if isinstance(linear, nn.Linear):
                    linear.half()
            with self._settings(), torch.cuda.device(device):
                stream, pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
                self.graphs = [_Graph(step, size, stream, pool) for size in GRAPH_SIZES[::-1] if graphs][::-1]

    def start(self, points: np.ndarray, spare: int = 1) -> Callable[[], list[np.ndarray]]:
        """Begin on `points` [N, 3], in a graph for `spare` times as many. Per-point results may come padded."""
        for graph in self.graphs:
            if spare * len(points) <= graph.size:
                return graph.start(points)
        return lambda: self.run(points, self.step)

    def run(self, points: np.ndarray, step: Step) -> list[np.ndarray]:
        """The results of any step without a graph, at exact sizes."""
        cloud = torch.tensor(points, dtype=torch.float32, device=self.device)[None]
        with self._settings():
            results = step(cloud, torch.ones_like(cloud[..., 0], dtype=torch.bool), False)
        return [result.cpu().numpy() for result in results]

    @contextmanager
    def _settings(self) -> Iterator[None]:
        with use_backend(self.ops), torch.no_grad():
            half = family(self.device) == "gpu"
            with torch.autocast(self.device.type, torch.float16, enabled=half, cache_enabled=False):
                yield


class _Graph:
    """A step recorded for tiles of up to `size` points. Each network has a stream of its own, so they overlap."""

    def __init__(self, step: Step, size: int, stream: torch.cuda.Stream, pool: tuple[int, int]) -> None:
        self.size, self.stream = size, stream
        self.staged = torch.zeros(size, 3, pin_memory=True)
        with torch.cuda.stream(stream):
            self.points = torch.rand(1, size, 3, device=stream.device)
            self.count = torch.full((), size, device=stream.device)

            def padded_step() -> tuple[Tensor, ...]:
                return step(self.points, torch.arange(size, device=stream.device)[None] < self.count, True)

            padded_step()  # compiles the kernels
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, pool, stream, capture_error_mode="thread_local"):  # type: ignore[arg-type]
            self.results = padded_step()
        self.copies = [torch.empty(result.shape, dtype=result.dtype, pin_memory=True) for result in self.results]

    def start(self, points: np.ndarray) -> Callable[[], list[np.ndarray]]:
        count = len(points)
        self.staged.numpy()[:count] = points
        with torch.cuda.stream(self.stream):
            self.points[0, :count].copy_(self.staged[:count], non_blocking=True)
            self.count.fill_(count)
            self.graph.replay()
            for copy, result in zip(self.copies, self.results, strict=True):
                copy.copy_(result, non_blocking=True)

        def collect() -> list[np.ndarray]:
            self.stream.synchronize()
            return [copy.numpy().copy() for copy in self.copies]

        return collect
