"""Arithmetic on dynamic sizes, and the ops that take or assert them."""

import math
import operator

import torch
from calls import Symbolic
from capture import call

aten = torch.ops.aten


def samples():
    binary = (operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod)
    binary += (operator.truediv, operator.and_, operator.or_, operator.eq, operator.ne)
    binary += (operator.lt, operator.le, operator.gt, operator.ge)
    for function in (*binary, torch.sym_min, torch.sym_max):
        for a, b in ((Symbolic(7), 4), (Symbolic(7), Symbolic(3)), (-9, Symbolic(4)), (6, 4)):
            yield call(function, a, b)
    for function in (operator.lshift, operator.rshift):
        for a, b in ((Symbolic(7), 2), (Symbolic(7), Symbolic(3)), (-9, Symbolic(2))):
            yield call(function, a, b)
    for function in (operator.neg, operator.pos, torch.sym_float, torch.sym_int, torch._sym_sqrt):
        yield call(function, Symbolic(5))
    for function in (math.floor, math.ceil, math.trunc):
        for number in (Symbolic(5), 2.5, -2.5, 0.3):
            yield call(function, number)
    for exponent in (0, 3, -1, 0.5):
        yield call(operator.pow, Symbolic(5), exponent)
    yield call(torch.sym_not, True)
    for condition in (True, False):
        yield call(torch.sym_ite, condition, 5, 3)

    for shape in ((4,), (2, 3), (5, 1, 2), (3, 0)):
        yield call(aten.sym_numel.default, torch.randn(shape))
        for dim in (0, -1):
            yield call(aten.sym_size.int, torch.randn(shape), dim)

    x = torch.randn(8, 3)
    yield call(aten.slice.Tensor, x, 0, 1, Symbolic(4))
    yield call(aten.expand.default, x, [Symbolic(2), 8, 3])
    yield call(aten.mul.Tensor, x, Symbolic(3))

    yield call(aten._assert_scalar.default, True, "holds")
    yield call(aten._assert_async.default, torch.tensor(True))
    yield call(aten._assert_async.msg, torch.tensor([2.0]), "holds")
    yield call(aten._assert_tensor_metadata.default, x, dtype=torch.float32)
    yield call(aten.sym_constrain_range_for_size.default, Symbolic(4), min=0)
    yield call(aten.sym_constrain_range.default, Symbolic(4), min=0)
    yield call(aten.arange.start_step, 1, Symbolic(8), 3)
    yield call(aten.arange.start_step, 0.5, Symbolic(8), 0.25)
    yield call(aten.constant_pad_nd.default, x, [Symbolic(1), -1])
    yield call(aten.topk.default, x, Symbolic(2), 0)
