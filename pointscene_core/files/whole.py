"""A file that appears whole, or not at all."""

import re
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

from pointscene_core.files.locks import locked

_SCRATCH = re.compile(r"\.[0-9a-f]{32}\.part")


def write_whole(path: Path, content: bytes) -> None:
    """Replace whatever is at `path`. For a name that users may have taken, see `write_files`."""
    _sweep_once(path.parent)
    scratch = path.with_name(f".{uuid.uuid4().hex}.part")
    with locked(scratch) as file:
        file.write(content)
        file.flush()
        scratch.replace(path)


def sweep(folder: Path) -> None:
    """Remove the scratch files of writers that were killed. A living writer holds its own locked."""
    for path in folder.glob(".*.part"):
        if _SCRATCH.fullmatch(path.name):
            with suppress(OSError), locked(path, wait=False):
                pass


_sweep_once = cache(sweep)  # listing a data set's folder for each of its rooms would take quadratic time
