"""The errors and advice that users are meant to read.

They name settings, and each interface words those in its own way: `units` in Python, --units on the command line, and
the parameter units on a node. All other text, such as a file's name, is left as it is.
"""

from collections.abc import Callable

Wording = Callable[[str], str]  # from a setting's name in Python to what an interface calls it


class Setting(str):
    """The name of a setting, as a part of a `Message`."""


class Message(str):
    """One line, joined from `parts`. It is a string in Python's wording that remembers which parts are settings."""

    parts: tuple[str, ...]

    def __new__(cls, *parts: "str | Exception") -> "Message":
        flat = tuple(piece for part in parts for piece in _pieces(part))
        message = super().__new__(cls, _joined(flat, "`{}`".format))
        message.parts = flat
        return message


class InputError(ValueError):
    """A cloud, file or setting that cannot be used. Its `parts` make one line that names the cause, as in `Message`."""

    def __init__(self, *parts: str | Exception) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)


class NoRoomError(InputError):
    """A valid cloud whose scene is withheld: it shows no room, or would give a wrong one. The message says why."""


def worded(text: str | Exception, wording: Wording) -> str:
    """`text`, or an error's, with each setting named as an interface names it."""
    return _joined(_pieces(text), wording)


def _pieces(text: str | Exception) -> tuple[str, ...]:
    if isinstance(text, Exception):
        text = text.message if isinstance(text, InputError) else str(text)
    return text.parts if isinstance(text, Message) else (text,)


def _joined(parts: tuple[str, ...], wording: Wording) -> str:
    return "".join(wording(part) if isinstance(part, Setting) else part for part in parts)
