"""The error that users are meant to read."""


class InputError(ValueError):
    """A cloud, file or setting that cannot be used. The message is one line that names the cause."""
