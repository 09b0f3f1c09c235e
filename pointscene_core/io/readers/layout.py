"""What PLY, PCD and OctoMap files share: a header of text lines, then rows as bytes or as text."""

import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import BinaryIO

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.prepare.limits import check_complete

_LONGEST_HEADER = 1 << 18  # bytes
_BLOCK = 1 << 20  # characters that are tidied at a time
_WINDOWS_NAN = re.compile(r"-?(1\.#\w+|nan\(\w*\))")


def read_header(file: BinaryIO, last_word: str, kind: str) -> list[list[str]]:
    """The words of each line, up to the line that begins with `last_word`. `file` is left just after that line."""
    start = file.read(_LONGEST_HEADER)
    # Where lines end in a bare CR, an LF after the last one is the first byte of the data.
    ending = rb"\r" if re.match(rb"[^\r\n]*\r+[^\r\n]", start) else rb"\r*\n"
    last = re.search(rb"(?i)[\r\n][ \t]*%b(?:[ \t][^\r\n]*)?(?:%b|\Z)" % (last_word.encode(), ending), start)
    if not last:
        raise InputError(f"this is no complete {kind} file: no line of its header begins with {last_word}")
    file.seek(last.end())
    lines = re.split(r"[\r\n]+", start[: last.end()].decode("utf-8-sig", errors="replace"))
    return [words for line in lines if (words := line.split())]


def bytes_left(file: BinaryIO) -> int:
    here = file.tell()
    end = file.seek(0, io.SEEK_END)
    return end - file.seek(here)


def binary_rows(file: BinaryIO, layout: np.dtype, count: int, what: str = "points") -> np.ndarray:
    check_complete(bytes_left(file) // layout.itemsize, count, what)
    return np.fromfile(file, layout, count)


def text_lines(file: BinaryIO) -> Iterator[str]:
    """The lines that are not blank. A comma is a decimal point, as C programs print it in many countries."""

    def blocks() -> Iterator[list[str]]:
        text = io.TextIOWrapper(file, "latin-1")
        while block := (text.read(_BLOCK) + text.readline()).replace(",", ".").rstrip("\0"):
            yield (_WINDOWS_NAN.sub("nan", block) if "#" in block or "(" in block else block).split("\n")

    return filter(str.strip, chain.from_iterable(blocks()))


def text_rows(lines: Iterator[str], width: int, count: int, what: str = "points") -> np.ndarray:
    """[count, width] float64, which keeps all digits even where a header says float."""
    try:
        table = np.loadtxt(islice(lines, count), usecols=range(width), ndmin=2)
    except ValueError as error:
        cause = "the file is truncated: its last line" if next(lines, None) is None else f"one of the {what}"
        raise InputError(f"{cause} lacks the {width} numbers that the header lists") from error
    check_complete(len(table), count, what)
    return table
