"""Errors and warnings, in Python's terms."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager


class Error(ValueError):
    """A model, a file, some data or an option that q8c cannot use, or a missed requirement."""

    __module__ = "q8c"


class Q8cWarning(UserWarning):
    """Something that q8c did, or found, that you should know of."""

    __module__ = "q8c"


@contextmanager
def reported(scratch: str = "") -> Iterator[list[str]]:
    """Gives a list for warnings. In those and in errors, the folder of temporary files goes
    unsaid."""

    def shorten(message: str) -> str:
        return message.replace(f"{scratch}/", "") if scratch else message

    messages: list[str] = []
    try:
        yield messages
    except Error as error:
        error.args = (shorten(str(error)),)
        raise
    finally:
        for message in messages:
            # Above are contextlib, the function of q8c's, and its caller.
            warnings.warn(shorten(message), Q8cWarning, stacklevel=4)


def name_remedy_for_clipping(error: Exception) -> None:
    remedy = "pass `allow_clipping=True` to `q8c.compile` or `q8c.load`"
    error.args = (str(error).replace("allow clipping when you load the program", remedy),)
