"""Arithmetic on dynamic sizes, and the ops that take or assert them."""

import operator

import torch
from calls import Symbolic
from capture import call

aten = torch.ops.aten


def samples():
    binary = (operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod)
    for function in (*binary, torch.sym_min, torch.sym_max):
        for a, b in ((Symbolic(7), 4), (Symbolic(7), Symbolic(3)), (-9, Symbolic(4)), (6, 4)):
            yield call(function, a, b)
    yield call(operator.neg, Symbolic(5))

    for shape in ((4,), (2, 3), (5, 1, 2), (3, 0)):
        yield call(aten.sym_numel.default, torch.randn(shape))
        for dim in (0, -1):
            yield call(aten.sym_size.int, torch.randn(shape), dim)

    x = torch.randn(8, 3)
    yield call(aten.slice.Tensor, x, 0, 1, Symbolic(4))
    yield call(aten.expand.default, x, [Symbolic(2), 8, 3])
    yield call(aten.mul.Tensor, x, Symbolic(3))

    yield call(aten._assert_scalar.default, True, "holds")
    yield call(aten._assert_tensor_metadata.default, x, dtype=torch.float32)
    yield call(aten.sym_constrain_range_for_size.default, Symbolic(4), min=0)
