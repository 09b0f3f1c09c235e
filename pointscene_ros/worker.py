"""Slow work, off the executor's thread."""

import threading
from collections.abc import Callable

Job = Callable[[], None]


class Worker:
    """Runs jobs one at a time, in order. Of the waiting jobs with one name, only the newest is kept."""

    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        self._on_error = on_error
        self._waiting: dict[str, Job] = {}
        self._changed = threading.Condition()
        self._stopped = False
        self._thread = threading.Thread(target=self._run, name="worker", daemon=True)
        self._thread.start()

    def submit(self, name: str, job: Job) -> bool:
        """Whether an older job was dropped for this one."""
        with self._changed:
            dropped = self._waiting.pop(name, None) is not None
            self._waiting[name] = job
            self._changed.notify()
        return dropped

    def is_waiting(self, name: str) -> bool:
        with self._changed:
            return name in self._waiting

    def stop(self) -> None:
        """Finish the running job and drop the rest."""
        with self._changed:
            self._stopped = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._stopped)
                if self._stopped:
                    return
                job = self._waiting.pop(next(iter(self._waiting)))
            try:
                job()
            except Exception as error:  # Whatever one message causes, the next one gets its turn.
                self._on_error(error)
            del job  # It holds a whole cloud.
