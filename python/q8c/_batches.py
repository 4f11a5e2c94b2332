"""Hands batches to the compiler, one at a time."""

from collections.abc import Iterable, Mapping, Sized
from typing import Any

from ._arrays import Array, Nested, dense, is_tensor, tensors_in, view_of
from ._errors import Error

LABEL_KEYS = ("labels", "label")


def as_iterable(data: Nested) -> Iterable[Any]:
    """An array, or a dict of them, is one batch; iterating over it would give something else."""
    return [data] if is_tensor(data) or isinstance(data, Mapping) else data


def count_of(batches: Iterable[Any]) -> int:
    """0 if it is unknown."""
    try:
        return len(batches) if isinstance(batches, Sized) else 0
    except TypeError:  # As from a DataLoader over a stream.
        return 0


def _labels_in(batch: Nested, inputs: int) -> Nested:
    if isinstance(batch, Mapping):
        for key in LABEL_KEYS:
            if key in batch:
                return batch[key]
    elif isinstance(batch, tuple | list):
        for item in batch:
            if inputs <= 0:
                return item
            inputs -= len(list(tensors_in(item)))
    raise Error(
        "`max_drop` needs a `metric`, or batches with labels: after the inputs, or under 'labels'"
    )


def _named_inputs(batch: Nested, names: list[str]) -> list[tuple[str, Any]]:
    # As in (features, labels), where the features are a dict.
    if isinstance(batch, tuple | list) and batch and isinstance(batch[0], Mapping):
        batch = batch[0] if all(name in batch[0] for name in names) else batch
    if isinstance(batch, Mapping):
        if all(name in batch for name in names):
            return [(name, batch[name]) for name in names]
        items = {key: value for key, value in batch.items() if key not in LABEL_KEYS}
        if all(is_tensor(value) or not list(tensors_in(value)) for value in items.values()):
            return [(str(key), value) for key, value in items.items() if is_tensor(value)]
        batch = items
    tensors = list(tensors_in(batch))
    if not tensors:
        raise TypeError(
            f"a batch is a tensor, an array, or a tuple or dict of them, not {type(batch).__name__}"
        )
    return [(f"arr_{index}", tensor) for index, tensor in enumerate(tensors[: len(names)])]


class BatchReader:
    """Reads an iterable once."""

    def __init__(self, batches: Iterable[Any], count: int) -> None:
        self._batches = iter(batches)
        self.count = count

    def read(
        self, names: list[str], wants_labels: bool
    ) -> tuple[list[tuple[str, Array]], Array | None] | None:
        """The next batch's arrays for the inputs of these names, and its labels."""
        for batch in self._batches:
            arrays = [(name, dense(view_of(value))) for name, value in _named_inputs(batch, names)]
            return arrays, dense(view_of(_labels_in(batch, len(names)))) if wants_labels else None
        return None
