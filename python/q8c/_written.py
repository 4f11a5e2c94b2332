"""Puts what a model writes to its inputs back into the caller's tensors."""

from collections.abc import Sequence

import numpy as np

from ._arrays import Array, TensorLike, dense, is_torch, like, view_of
from ._errors import Error


def check_writable(index: int, values: Sequence[TensorLike], names: Sequence[str]) -> None:
    """Before the call, which may advance the model's state."""
    target = view_of(values[index])
    repeats = any(s == 0 and n > 1 for s, n in zip(target.strides, target.shape, strict=True))
    if isinstance(values[index], np.generic) or repeats or not target.flags.writeable:
        raise Error(f"the model writes to `{names[index]}`, which is read-only; pass a copy")
    for other, value in enumerate(values):
        if other != index and np.shares_memory(target, view_of(value)):
            raise Error(
                f"the model writes to `{names[index]}`, and `{names[other]}` shares its memory, "
                "which an export does not allow for; pass a copy of one of them"
            )


def write_back(target: TensorLike, value: Array) -> None:
    view = view_of(target)
    if view.dtype.kind == "c":
        value = value.view("complex64")[..., 0]
    elif view.dtype.kind != "f":
        value = dense(value, view.dtype)
    if is_torch(target):
        target.detach().copy_(like(value, is_for_torch=True))
    else:
        view[...] = value
