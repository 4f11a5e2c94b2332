"""NumPy's views of whatever holds a tensor. Torch is used only if the caller has imported it."""

import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import Error

Array: TypeAlias = NDArray[Any]
# Torch is optional, so its types cannot be named.
TensorLike: TypeAlias = Any
"""A NumPy array, a torch tensor, or anything else with DLPack."""
Nested: TypeAlias = Any
"""Such tensors and other values, perhaps in tuples, lists and dicts."""


def is_torch(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def is_tensor(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic) or hasattr(value, "__dlpack__")


def is_number(value: object) -> bool:
    return isinstance(value, int | float)


def tensors_in(value: object) -> Iterator[Any]:
    """In the order in which torch.export flattens them. All else became part of the graph."""
    if is_tensor(value):
        yield value
    elif isinstance(value, Mapping | tuple | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item)


def map_tensors(function: Callable[[Any], Any], value: Nested) -> Nested:
    if is_tensor(value):
        return function(value)
    if isinstance(value, Mapping):
        return {key: map_tensors(function, item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [map_tensors(function, item) for item in value]
        if hasattr(value, "_fields"):
            return type(value)(*items)
        return items if isinstance(value, list) else tuple(items)
    return value


def view_of(value: TensorLike) -> Array:
    """Copies only what NumPy cannot view: bfloat16, and the memory of another device."""
    if is_torch(value):
        is_exotic = value.is_floating_point() and value.element_size() < 4
        return (value.float() if is_exotic else value).numpy(force=True)
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    return np.asarray(value)


def dense(array: Array, dtype: np.dtype[Any] | None = None) -> Array:
    """The array itself if it is row-major and has the dtype; by default, q8c's nearest. Complex
    numbers become pairs of floats."""
    if array.dtype.kind == "c":
        array = np.stack([array.real, array.imag], -1)
    if dtype is None:
        if array.dtype.kind not in "biuf":
            raise TypeError(f"an array of {array.dtype} holds neither floats, integers nor bools")
        is_wide_unsigned = array.dtype.kind == "u" and array.itemsize > 1
        name = "float32" if array.dtype.kind == "f" else array.dtype.name
        dtype = np.dtype("int64" if is_wide_unsigned else name)
    flags = array.flags
    if array.dtype == dtype and flags.c_contiguous and flags.aligned:
        return array
    converted = np.array(array, dtype, order="C")
    if dtype.kind != "f" and not np.array_equal(converted, array):
        raise Error(f"an array of {array.dtype} has values that {dtype} cannot hold")
    return converted


def like(array: Array, is_for_torch: bool) -> TensorLike:
    return sys.modules["torch"].from_numpy(array) if is_for_torch else array


def thread_count(threads: int | None) -> int:
    if threads is None:
        return _native.available_cpus()
    if not 1 <= threads <= _native.max_threads:
        raise Error(f"`threads` is {threads}, not from 1 to {_native.max_threads}")
    return threads
