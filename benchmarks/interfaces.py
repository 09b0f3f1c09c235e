"""The command line and ROS."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.clouds import rooms
from benchmarks.timing import Row

FILES = 10


def command_line(device: torch.device) -> Iterator[Row]:
    """Whole processes, reading NPY files and writing every output file."""

    def seconds(words: list[str], repeats: int, **environment: str) -> float:
        command, times = [sys.executable, "-m", "pointscene_core", *words], []
        for _ in range(repeats):
            start = time.perf_counter()
            subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)
            times.append(time.perf_counter() - start)
        return float(np.median(times))

    yield Row("pointscene --help", seconds(["--help"], 5), "s")
    with TemporaryDirectory() as name:
        paths = [str(Path(name) / f"room{index}.npy") for index in range(FILES + 1)]
        for path, cloud in zip(paths, rooms(100_000, len(paths)), strict=True):
            np.save(path, cloud)
        parse = ["parse", "--device", str(device), "--out", f"{name}/out"]
        caches = {"NUMBA_CACHE_DIR": f"{name}/numba", "TRITON_CACHE_DIR": f"{name}/triton"}
        yield Row("start to first result, cold", seconds([*parse, paths[0]], 1, **caches), "s")
        first = seconds([*parse, paths[0]], 1 if device.type == "cuda" else 3, **caches)
        yield Row("start to first result, warm", first, "s")
        yield Row("each further file", 1000 * (seconds([*parse, *paths], 1, **caches) - first) / FILES, "ms")


def ros(device: torch.device) -> Iterator[Row]:
    """From a cloud published to its scene received, with every topic subscribed."""
    if find_spec("rclpy") is None:
        print("ROS is not measured: rclpy is missing. Run `make benchmark`.", file=sys.stderr)
        return
    from benchmarks.ros_latency import measure_ros_latency

    for points in (20_000, 100_000):
        times = measure_ros_latency(rooms(points, 21), device=str(device))
        detail = f"to the last topic {times.all_topics_overhead:.1f}; the library took {times.library:.1f}"
        yield Row(f"ROS on top of the library, {points:,} points", times.scene_overhead, "ms", detail)
