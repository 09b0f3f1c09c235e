"""Running on the installation at hand: PyTorch's version, and where compiled kernels can be kept."""

import logging
import os
import re
import stat
import sys
from pathlib import Path

from pointscene_core.errors import InputError

OLDEST_PYTORCH = (2, 4)


def release(version: str) -> tuple[int, ...]:
    """The major and minor number of a version, even of a vendor's such as 2.4.0a0+07cecf4168.nv24.05."""
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])


def check_pytorch() -> None:
    """pip is told no version, so that it never replaces a build made for the machine."""
    import torch

    if release(torch.__version__) < OLDEST_PYTORCH:
        oldest = ".".join(map(str, OLDEST_PYTORCH))
        raise InputError(f"PyTorch {torch.__version__} is too old: install {oldest} or later")


def say(reason: str) -> None:
    """One line on stderr, unless the program has set up logging."""
    log = logging.getLogger("pointscene")
    if type(log) is not logging.Logger:  # once ROS's launch is imported, new loggers pass nothing on to the program's
        log.propagate = True
    log.warning("pointscene: %s", reason)


def writable(folder: Path) -> bool:
    """Whether files can be written in a folder, once it has been made."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))  # noqa: PTH110
    return existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)


def home() -> Path:
    """The root folder for a user who has none, as in a container that runs under an unknown user id."""
    return Path("/", os.path.expanduser("~"))  # noqa: PTH111 (Path.home raises for that user)


def private_temporary_folder() -> Path | None:
    """A folder that is the same in every run, and that no other user can write, since a kernel cache is code."""
    folder = Path(os.environ.get("TMPDIR") or "/tmp", f"pointscene-kernels-{os.getuid()}")
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
    except OSError:
        return None
    private = stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077
    return folder if private and writable(folder) else None


def place_numba_cache() -> None:
    """Numba refuses to define a cached kernel unless it can write one of its three folders. Call this before any is."""
    usual = [
        os.environ.get("NUMBA_CACHE_DIR"),
        Path(__file__).with_name("__pycache__"),
        Path(os.environ.get("XDG_CACHE_HOME") or home() / ".cache", "numba"),
    ]
    if any(folder and writable(Path(folder)) for folder in usual):
        return
    if folder := private_temporary_folder():
        os.environ["NUMBA_CACHE_DIR"], outcome = str(folder / "numba"), f"kept only in {folder}"
        if "numba" in sys.modules:
            sys.modules["numba"].config.reload_config()
    else:
        from numba.core.dispatcher import Dispatcher

        Dispatcher.enable_caching = lambda self: None  # type: ignore[method-assign]
        outcome = "compiled anew at every start"
    say(
        f"neither the installation nor the home folder can be written, so kernels are {outcome}: "
        "set NUMBA_CACHE_DIR to a writable folder that lasts"
    )
