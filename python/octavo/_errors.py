"""The two kinds of failure."""


class Error(RuntimeError):
    """The program has failed. The message is its own: the cause, and then the cure."""


class InputError(Error, ValueError):
    """An option or the data is wrong."""
