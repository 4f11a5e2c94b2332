"""Exact products of int8 matrices."""

import math
from collections.abc import Iterator

import numpy as np

from . import _native
from ._arrays import Array, TensorLike, is_torch, like, thread_count, view_of
from ._errors import Error

# Python sees a signal only between calls, so a large product takes several.
MACS_PER_CALL = 1 << 35


def _int8_matrices(name: str, value: TensorLike) -> Array:
    array = view_of(value)
    if array.dtype != np.int8:
        raise TypeError(f"`{name}` is {array.dtype}, not int8")
    if array.ndim < 2:
        raise Error(f"`{name}` has the shape {array.shape}, which is not that of a matrix")
    return array


def _broadcast(name: str, array: Array, shape: tuple[int, ...]) -> Array:
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        raise Error(f"`{name}` of shape {array.shape} does not broadcast to {shape}") from None


def _stack(array: Array, batch: tuple[int, ...]) -> Array:
    """One matrix serves all batches."""
    if math.prod(array.shape[:-2]) != 1 and array.shape[:-2] != batch:
        array = np.broadcast_to(array, batch + array.shape[-2:])
    return array.reshape(math.prod(array.shape[:-2]), *array.shape[-2:])


def _prepare(a: TensorLike, b: TensorLike, dtype: type[np.generic]) -> tuple[Array, Array, Array]:
    """Both operands as stacks, and room for the result."""
    left, right = _int8_matrices("a", a), _int8_matrices("b", b)
    try:
        batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    except ValueError:
        raise Error(f"the batches of {left.shape} and {right.shape} do not broadcast") from None
    result = np.empty((*batch, left.shape[-2], right.shape[-1]), dtype)
    return _stack(left, batch), _stack(right, batch), result


def _row_blocks(left: Array, result: Array) -> Iterator[slice]:
    rows = left.shape[1]
    step = max(256, MACS_PER_CALL * rows // max(result.size * left.shape[2], 1))
    return (slice(first, first + step) for first in range(0, max(rows, 1), step))


def _floats(name: str, value: TensorLike, shape: tuple[int, ...]) -> Array:
    return np.ascontiguousarray(_broadcast(name, view_of(value), shape), np.float32).reshape(-1)


def int_matmul(a: TensorLike, b: TensorLike, *, threads: int | None = None) -> TensorLike:
    """a @ b in int32, for int8 [..., M, K] and [..., K, N] of any sizes and strides."""
    left, right, result = _prepare(a, b, np.int32)
    sums = _stack(result, result.shape[:-2])
    for rows in _row_blocks(left, result):
        _native.int_matmul(left[:, rows], right, sums[:, rows], thread_count(threads))
    return like(result, is_torch(a) or is_torch(b))


def int_scaled_matmul(
    a: TensorLike,
    b: TensorLike,
    scales: TensorLike,
    column_scales: TensorLike = None,
    bias: TensorLike = None,
    *,
    threads: int | None = None,
) -> TensorLike:
    """(a @ b) * scales * column_scales + bias in float32, from exact sums.

    `scales` broadcasts to [..., M, 1], and the last two to [1, N].
    """
    left, right, result = _prepare(a, b, np.float32)
    row = (1, result.shape[-1])
    scaled = _stack(result, result.shape[:-2])
    of_rows = _floats("scales", scales, (*result.shape[:-1], 1)).reshape(scaled.shape[:2])
    columns = None if column_scales is None else _floats("column_scales", column_scales, row)
    terms = None if bias is None else _floats("bias", bias, row)
    for rows in _row_blocks(left, result):
        _native.int_scaled_matmul(
            left[:, rows],
            right,
            of_rows[:, rows].ravel(),
            columns,
            terms,
            scaled[:, rows],
            thread_count(threads),
        )
    return like(result, is_torch(a) or is_torch(b))
