"""Locks between processes and threads. The kernel frees that of a process that is killed."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pointscene_core.errors import InputError, Setting

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)  # as on a cluster's file system mounted without them


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[BinaryIO]:
    """Make the file `path`, hold it alone, and remove it. If it is held, wait, or raise `BlockingIOError`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666), "wb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
            if _is_at(file, path):  # else its last holder has removed it, and the lock is now a new file
                try:
                    yield file
                finally:
                    path.unlink(missing_ok=True)
                return


@contextmanager
def sole_writer(folder: Path, what: str) -> Iterator[None]:
    """For long jobs: refuse to start while another one writes `what` into `folder`."""
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(folder / f".pointscene-{what.replace(' ', '-')}.lock", wait=False))
        except BlockingIOError:
            raise InputError(
                f"another run is writing {what} into {folder}: wait for it, or choose another ", Setting("out")
            ) from None
        yield


def _is_at(file: BinaryIO, path: Path) -> bool:
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(file.fileno()), path.lstat())
    return False
