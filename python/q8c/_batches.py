"""Hands batches to the compiler, one at a time."""

import inspect
import itertools
import sys
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any, NamedTuple

from ._arrays import Array, Nested, TensorLike, dense, is_tensor, is_torch, view_of
from ._conventions import Convention
from ._errors import Error
from ._keys import LABEL_KEYS, items_of
from ._named_inputs import NamedInputs


class _Rows(NamedTuple):
    """Where a tensor lies, in bytes."""

    # Its owner, its dtype, and the layout of a row.
    kind: tuple[Any, ...]
    start: int
    step: int
    length: int


def _rows_of(value: TensorLike) -> _Rows:
    if is_torch(value):
        owner, start = value.untyped_storage().data_ptr(), value.data_ptr()
        strides = [stride * value.element_size() for stride in value.stride()]
    else:
        value = view_of(value)
        owner = id(value if value.base is None else value.base)
        start, strides = value.ctypes.data, list(value.strides)
    row = [each for each in zip(value.shape[1:], strides[1:], strict=True) if each[0] != 1]
    return _Rows((owner, value.dtype, value.ndim, row), start, strides[0], len(value))


def _are_pieces_of_one(values: Sequence[Nested]) -> bool:
    """Whether they are different rows of one tensor, as `split` and `chunk` give."""
    if not all(is_tensor(value) and getattr(value, "ndim", 0) > 0 for value in values):
        return False
    pieces = sorted(map(_rows_of, values), key=lambda rows: rows.start)
    return all(
        (a.kind, a.step) == (b.kind, b.step)
        and a.step > 0
        and (b.start - a.start) % a.step == 0
        and b.start >= a.start + a.length * a.step
        for a, b in itertools.pairwise(pieces)
    )


def _longest_batch_for(model: object) -> int:
    """The inputs and the labels. An export needs all of its inputs, so more than one tensor can be
    a batch each only if it has one input."""
    forward = getattr(model, "forward", None)
    if not inspect.ismethod(forward):
        return 2
    kinds = [p.kind for p in inspect.signature(forward).parameters.values()]
    if inspect.Parameter.VAR_POSITIONAL in kinds:
        return 3
    return 1 + sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)


def as_iterable(data: Nested, name: str, model: object) -> Iterable[Any]:
    """An array, or a dict of them, is one batch; iterating over it would give something else."""
    datasets = sys.modules.get("torch.utils.data")
    if datasets and isinstance(data, datasets.Dataset) and not hasattr(data, "__iter__"):
        raise TypeError("a Dataset gives samples, not batches; wrap it in a DataLoader")
    may_be_one_batch = isinstance(data, tuple) and 2 <= len(data) <= _longest_batch_for(model)
    if may_be_one_batch and any(map(is_tensor, data)) and not _are_pieces_of_one(data):
        items = "X, Y" if len(data) == 2 else "X, ..., Y"
        raise TypeError(
            f"`{name}` is a tuple ({items}), which may be one batch or {len(data)}; write "
            f"[({items})] for one batch of inputs and labels, or [{items}] for {len(data)} batches"
        )
    return [data] if is_tensor(data) or isinstance(data, Mapping) else data


def count_of(batches: Iterable[Any] | None) -> int:
    """0 if it is unknown."""
    try:
        return len(batches) if isinstance(batches, Sized) else 0
    except TypeError:  # As from a DataLoader over a stream.
        return 0


def _labels_in(batch: Nested, following: Sequence[Nested]) -> Nested:
    for item in items_of(batch)[:1]:
        for key in LABEL_KEYS:
            if isinstance(item, Mapping) and key in item:
                return item[key]
    if following:
        return following[0]
    raise Error(
        "`max_drop` needs a `metric`, or batches with labels: after the inputs, or under 'labels'"
    )


class BatchReader:
    """Reads an iterable once."""

    def __init__(self, batches: Iterable[Any], count: int, convention: Convention | None) -> None:
        self._batches = iter(batches)
        self._convention = convention
        self.count = count
        self.latest: dict[str, tuple[int, ...]] = {}
        """The shapes of the batch that was read last, by input."""

    def read(
        self, names: list[str], wants_labels: bool
    ) -> tuple[list[tuple[str, Array]], Array | None] | None:
        """The next batch's arrays for the inputs of these names, and its labels."""
        for batch in self._batches:
            tensors, following = (self._convention or NamedInputs(names)).of_batch(batch)
            arrays = [(name, dense(view_of(x))) for name, x in zip(names, tensors, strict=True)]
            self.latest = {name: array.shape for name, array in arrays}
            return arrays, dense(view_of(_labels_in(batch, following))) if wants_labels else None
        return None
