"""Hands batches to the compiler, one at a time."""

import sys
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any

from ._arrays import Array, Nested, dense, is_tensor, view_of
from ._conventions import LABEL_KEYS, Convention, NamedInputs, items_of
from ._errors import Error


def as_iterable(data: Nested) -> Iterable[Any]:
    """An array, or a dict of them, is one batch; iterating over it would give something else."""
    datasets = sys.modules.get("torch.utils.data")
    if datasets and isinstance(data, datasets.Dataset) and not hasattr(data, "__iter__"):
        raise TypeError("a Dataset gives samples, not batches; wrap it in a DataLoader")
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

    def read(
        self, names: list[str], wants_labels: bool
    ) -> tuple[list[tuple[str, Array]], Array | None] | None:
        """The next batch's arrays for the inputs of these names, and its labels."""
        for batch in self._batches:
            tensors, following = (self._convention or NamedInputs(names)).of_batch(batch)
            arrays = [(name, dense(view_of(x))) for name, x in zip(names, tensors, strict=True)]
            return arrays, dense(view_of(_labels_in(batch, following))) if wants_labels else None
        return None
