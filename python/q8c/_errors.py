"""Errors and warnings, in Python's terms."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from ._options import Options


class Error(ValueError):
    """A model, a file, some data or an option that q8c cannot use, or a missed requirement."""

    __module__ = "q8c"


class Q8cWarning(UserWarning):
    """Something that q8c did, or found, that you should know of."""

    __module__ = "q8c"


def _keyword_of(flag: re.Match[str]) -> str:
    name = flag[1].replace("-", "_")
    if name == "calib":
        return "`calibration`"
    return f"`{name}`" if name in Options.__annotations__ or name == "device" else flag[0]


@contextmanager
def translated(scratch: str = "") -> Iterator[list[str]]:
    """Gives a list for warnings. In those and in errors, flags become keywords, and the folder of
    temporary files goes unsaid."""

    def translate(message: str) -> str:
        message = message.replace(f"{scratch}/", "") if scratch else message
        return re.sub(r"(?<![\w/-])--([a-z][a-z0-9-]*)", _keyword_of, message)

    messages: list[str] = []
    try:
        yield messages
    except Error as error:
        error.args = (translate(str(error)),)
        raise
    finally:
        for message in messages:
            # Above are contextlib, the function of q8c's, and its caller.
            warnings.warn(translate(message), Q8cWarning, stacklevel=4)
