"""A folder of simulated rooms, made on several cores."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pointscene_core.data.sample import SUFFIX, write_sample
from pointscene_core.data.shapes import FILE_NAME, read_shapes, write_shapes
from pointscene_core.data.simulator.rooms import Simulator
from pointscene_core.errors import InputError
from pointscene_core.files import locked
from pointscene_core.scene import Shape

_job: tuple[Simulator, Path]  # of this process


def write_rooms(simulator: Simulator, folder: Path, seeds: Sequence[int], workers: int) -> int:
    """Write the shape library, then the rooms that `folder` lacks. Returns how many were made."""
    with locked(folder / f".{FILE_NAME}.lock"):  # runs with other seeds may share the folder
        if not (folder / FILE_NAME).exists():
            write_shapes(simulator.shapes, folder)
        elif not _same(read_shapes(folder), simulator.shapes):
            raise InputError(f"{folder} was made with another catalog or split: choose an empty folder")
    missing = [seed for seed in seeds if not (folder / f"{simulator.name(seed)}{SUFFIX}").exists()]
    with tqdm(total=len(seeds), initial=len(seeds) - len(missing), unit="room", disable=None) as progress:
        if missing:
            simulator.room(missing[0], "headset")  # compiles every kernel, once for all workers
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start, (simulator, folder))
        try:
            for _ in pool.map(_write, missing, chunksize=2):
                progress.update()
        finally:
            pool.shutdown(cancel_futures=True)
    return len(missing)


def _same(stored: Sequence[Shape], shapes: Sequence[Shape]) -> bool:
    return len(stored) == len(shapes) and all(
        a.name == b.name and np.array_equal(a.mesh.faces, b.mesh.faces) for a, b in zip(stored, shapes, strict=True)
    )


def _start(simulator: Simulator, folder: Path) -> None:
    global _job
    _job = simulator, folder
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the pool
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    """A worker whose parent was killed would wait for work for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _write(seed: int) -> None:
    simulator, folder = _job
    write_sample(simulator.room(seed), folder)
