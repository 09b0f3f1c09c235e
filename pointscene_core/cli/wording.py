"""The library's messages, as the command line shows them."""

import sys

from pointscene_core.errors import worded


def in_flags(text: str | Exception) -> str:
    """`text` with each setting named by its flag."""
    return worded(text, lambda setting: f"--{setting.replace('_', '-')}")


def printable(text: str) -> str:
    """One line, with escapes for a file name's control characters and for what the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    line = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    return line.encode(encoding, "backslashreplace").decode(encoding)
