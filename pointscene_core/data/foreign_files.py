"""Reading files that other programs, or people, wrote."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pointscene_core.errors import InputError


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a missing or malformed file raises into an `InputError` that names it."""
    if not path.is_file():
        raise InputError(f"{path} is missing")
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path} lacks {error}") from error
    except (OSError, ValueError, TypeError, IndexError, AttributeError, OverflowError) as error:
        raise InputError(f"{path}: ", error) from error
