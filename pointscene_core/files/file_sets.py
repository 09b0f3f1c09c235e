"""Files that belong together, written into a folder where users keep things too.

A record in the folder has the checksums of what was written, so that it can be told from all else. A new set is staged
in a hidden folder, and then a journal commits it: all old files leave before the first new one enters. Whoever locks
the folder next finishes a committed set, and discards any other.
"""

import json
import os
import re
import shutil
import stat
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from pointscene_core.errors import InputError
from pointscene_core.files.locks import locked
from pointscene_core.files.whole import sweep
from pointscene_core.installation import say, writable

FORMAT = 1
RECORD, LOCK, STAGE = ".pointscene-written.json", ".pointscene.lock", ".pointscene.part"
_JOURNAL = ".pointscene-journal.json"
_BLOCK = 2**20  # bytes read at a time

Moves = dict[Path, Path]  # from where to where, in the folder's real path


def write_files(
    folder: Path,
    kind: str,
    files: Mapping[str, bytes],
    claims: re.Pattern[str] | None = None,
    inputs: Collection[Path] = (),
    durable: bool = True,
    ceded: Collection[str] = (),
) -> Moves:
    """Put `files` in place of the folder's last set of this `kind`, and return what was moved aside.

    Names are relative, and may have folders. The first is the first to leave and the last to appear. Names that match
    `claims` leave too, since they would pass for part of the set. If all that leaves is as it was written, it is
    deleted. If anything is not, or is among the real paths `inputs`, all of it moves to a new folder `kept_<n>`, since
    a map's image is useless without its description, and a warning is logged.

    `durable` waits for the disk before old files leave, so that a power cut cannot take both sets.
    The names in `ceded` stay where they are, and count as the user's from now on.
    """
    if odd := [name for name in files if not _is_inside(name)]:
        raise InputError(f"{odd[0]!r} cannot name a file in {folder}")
    folder.mkdir(parents=True, exist_ok=True)
    folder = folder.resolve()
    with locked(folder / LOCK):
        moves = _finish(folder)
        sweep(folder)
        sets = _recorded(folder)
        claimed = [path.name for path in sorted(folder.iterdir()) if claims and claims.fullmatch(path.name)]
        others = {name for other in sets if other != kind for name in sets[other]} | {*ceded}
        stale = [name for name in (*sets.get(kind, ()), *claimed) if name not in files and name not in others]
        old = _in_the_way(folder, [*files, *stale])
        sums = {name: _checksum([content]) for name, content in files.items()}
        spare = any(path in inputs for path in old) or not _unchanged(folder, old, sums)
        journal = {"format": FORMAT, "files": sums, "stale": stale, "aside": _free_name(folder) if spare else ""}
        record = {"format": FORMAT, "sets": sets | {kind: sums}}
        staged = {**files, RECORD: json.dumps(record, indent=1).encode(), _JOURNAL: json.dumps(journal).encode()}
        try:
            for name, content in staged.items():
                _stage(folder / STAGE / name, content, durable and bool(old))
            return moves | _finish(folder)
        finally:
            _finish(folder)  # after Ctrl-C or a full disk


def write_named(path: Path, content: bytes) -> None:
    """`write_files` for one file that the user has named. Links are followed, and a pipe or terminal is written to."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a file")
    if path.exists() and not path.is_file():
        path.write_bytes(content)
    else:
        path = path.resolve()
        write_files(path.parent, f"the file {path.name}", {path.name: content})


def as_written(path: Path) -> bool:
    """Whether a file of a set is still what `write_files` wrote."""
    return _unchanged(folder := path.parent.resolve(), [folder / path.name], {})


@contextmanager
def settled(folder: Path) -> Iterator[None]:
    """For reading a set: finish one whose writer was killed, and keep writers out.

    It waits for itself: inside it, call neither `write_files` nor `read_scene`, which uses it, on that folder.
    """
    if not (any(os.path.lexists(folder / name) for name in (RECORD, STAGE)) and writable(folder)):
        yield
        return
    with locked(folder / LOCK):
        _finish(folder.resolve())
        yield


def _stage(path: Path, content: bytes, durable: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(content)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def _finish(folder: Path) -> Moves:
    """Do what is left of the journal, if there is a whole one, and remove the stage. Each step can be repeated."""
    stage, moves = folder / STAGE, {}
    if not os.path.lexists(stage):
        return {}
    journal = _read(stage / _JOURNAL)
    if journal and all(map(_is_inside, [*journal["files"], *journal["stale"], journal["aside"] or "none"])):
        waiting = [name for name in (*reversed(journal["files"]), RECORD) if _is_file(stage / name)]
        old = _in_the_way(folder, [name for name in (*reversed(waiting), *journal["stale"]) if name != RECORD])
        if journal["aside"] or not _unchanged(folder, old, journal["files"]):  # days may have passed since a kill
            moves = _move_aside(folder, old, journal["aside"])
        else:
            for path in old:
                path.unlink()
        for name in waiting:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (stage / name).replace(folder / name)
        (stage / _JOURNAL).unlink()
    shutil.rmtree(stage)
    return moves


def _move_aside(folder: Path, paths: list[Path], planned: str) -> Moves:
    if not paths:
        return {}
    names, aside = [str(path.relative_to(folder)) for path in paths], folder / planned
    if not planned or aside.resolve() != aside or _in_the_way(aside, names):
        aside = folder / _free_name(folder)
    moves = {path: aside / name for path, name in zip(paths, names, strict=True)}
    say(moved_aside(moves))
    for path, target in moves.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        leads = path.parent / path.readlink() if path.is_symlink() and not path.readlink().is_absolute() else None
        if leads and Path(os.path.normpath(leads)) not in moves:  # a relative link must lead where it did
            target.symlink_to(".." / path.readlink() if path.parent == folder else leads)
            path.unlink()
        else:
            path.rename(target)
    return moves


def moved_aside(moves: Moves) -> str:
    """What to tell the user of `moves`."""
    names = ", ".join(repr(path.name) for path in moves)
    return f"moved {names} to {os.path.commonpath([path.parent for path in moves.values()])!r}, so as to lose nothing"


def _free_name(folder: Path) -> str:
    return next(name for n in count(1) if not os.path.lexists(folder / (name := f"kept_{n}")))


def _in_the_way(folder: Path, names: Iterable[str]) -> list[Path]:
    """What is at those names, or is a file or link where they need a folder."""
    found = []
    for name in names:
        parents = (folder / parent for parent in reversed(Path(name).parents[:-1]))
        found.append(next((path for path in parents if path.is_symlink() or not path.is_dir()), folder / name))
    return [path for path in dict.fromkeys(found) if os.path.lexists(path)]


def _unchanged(folder: Path, paths: Iterable[Path], coming: Mapping[str, str]) -> bool:
    """Whether each is a plain file, with the checksum that it was written with or that of the `coming` one."""
    known = {(folder / name, value) for sums in (coming, *_recorded(folder).values()) for name, value in sums.items()}
    return all((path, _checksum_of(path)) in known for path in paths)


def _checksum_of(path: Path) -> str:
    with suppress(OSError):
        if _is_file(path):
            with path.open("rb") as file:
                return _checksum(iter(partial(file.read, _BLOCK), b""))
    return ""


def _checksum(blocks: Iterable[bytes]) -> str:
    size = crc = 0
    for block in blocks:
        size, crc = size + len(block), zlib.crc32(block, crc)
    return f"{size} bytes, CRC-32 {crc:08x}"


def _recorded(folder: Path) -> dict[str, dict[str, str]]:
    """Checksums by kind and name. A damaged record proves nothing."""
    with suppress(KeyError, AttributeError):
        return {
            kind: {name: str(value) for name, value in sums.items() if value and _is_inside(name)}
            for kind, sums in _read(folder / RECORD)["sets"].items()
        }
    return {}


def _read(path: Path) -> dict[str, Any]:
    """A record or journal; empty if it is missing, cut short or of another format."""
    with suppress(ValueError):
        if _is_file(path) and isinstance(stored := json.loads(path.read_bytes()), dict):
            return stored if stored.get("format") == FORMAT else {}
    return {}


def _is_file(path: Path) -> bool:
    """A plain file, reached through no link."""
    return os.path.lexists(path) and stat.S_ISREG(path.lstat().st_mode) and path.resolve() == path


def _is_inside(name: str) -> bool:
    return not {"", ".", ".."} & {*name.split("/")} and name.partition("/")[0] not in (RECORD, LOCK, STAGE, _JOURNAL)
