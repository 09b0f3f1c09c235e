"""Converting many files at once, where one that is broken must not stop the rest."""

import signal
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from multiprocessing import get_context
from typing import TypeVar

from tqdm import tqdm

from pointscene_core.errors import InputError

Result = TypeVar("Result")


def run_jobs(
    jobs: Mapping[str, Callable[[], Result]], workers: int, unit: str
) -> tuple[dict[str, Result], dict[str, str]]:
    """Run named, picklable jobs under a progress bar. Returns the results and, for each `InputError`, its message."""
    workers = min(workers, len(jobs))
    pool: Executor = ThreadPoolExecutor(1)
    if workers > 1:  # the workers ignore Ctrl-C, since this process ends the pool
        pool = ProcessPoolExecutor(workers, get_context("spawn"), signal.signal, (signal.SIGINT, signal.SIG_IGN))
    results, problems = {}, {}
    try:
        names = {pool.submit(job): name for name, job in jobs.items()}
        for future in tqdm(as_completed(names), total=len(names), unit=unit, disable=not names):
            try:
                results[names[future]] = future.result()
            except InputError as error:
                problems[names[future]] = error.message
    finally:
        pool.shutdown(cancel_futures=True)
    return dict(sorted(results.items())), dict(sorted(problems.items()))
