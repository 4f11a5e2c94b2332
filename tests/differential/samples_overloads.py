"""Overloads that no OpInfo reaches."""

import itertools

import torch
from capture import call
from torch import randn

aten = torch.ops.aten
INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


def integers(*shape, dtype=torch.int64, low=0, high=7):
    return torch.randint(low, high, shape, dtype=dtype)


def operators():
    for dtype in INTEGERS:
        x, y = integers(3, 4, dtype=dtype, high=127), integers(4, dtype=dtype, low=1)
        for name in ("and", "or", "xor", "iand", "ior", "ixor", "lshift", "rshift"):
            op = getattr(aten, f"__{name}__")
            yield call(op.Tensor, x, y)
            yield call(op.Scalar, x, 3)
        yield call(aten.bitwise_right_shift.Scalar_Tensor, 100, y)
    for x in (integers(3, 4, low=1), randn(3, 4).abs() + 0.5):
        yield call(aten.floor_divide_.Tensor, x * 9, x[0])
        yield call(aten.pow_.Tensor, x, x[0])
        yield call(aten.pow_.Scalar, x, 3)
        yield call(aten.fill.Tensor, x, x[0, 0])
        yield call(aten.zero.default, x)
        yield call(aten.copy.default, x, randn(4) * 9)
        yield call(aten.to.other, x, integers(1, dtype=torch.int16))
        yield call(aten.resize.default, x, [5, 2])
        yield call(aten.moveaxis.int, x[None], 0, -1)
        yield call(aten.meshgrid.default, [x[0], x[:, 0]])
        yield call(aten.split.sizes, x, [1, 3], 1)
        yield call(aten.unsafe_split_with_sizes.default, x, [2, 1])
        yield call(aten._unsafe_index_put.default, x, [None, integers(5, high=4)], x[:, :1], True)
        for number in (2, -1.5):
            yield call(aten.pow.Scalar, number, x)
            yield call(aten.remainder.Scalar_Tensor, number * 9, x)
            yield call(aten.where.Scalar, x > 1, number, 7)
            yield call(aten.copysign.Scalar, x, number)
            yield call(aten.xlogy.Scalar_Self, number, x)
            yield call(aten.xlogy.Scalar_Other, x - 1, number)
            yield call(aten.searchsorted.Scalar, x[0].sort().values, number)
        for op in (aten.atleast_1d, aten.atleast_2d, aten.atleast_3d):
            yield call(op.Sequence, [x[0, 0], x[0], x, x[None]])
    yield call(aten.norm.Scalar, randn(3, 4), 3)
    for m, k, n in ((1, 1, 1), (17, 33, 9), (5, 300, 20)):
        a, b = (integers(*s, dtype=torch.int8, low=-128, high=128) for s in ((m, k), (k, n)))
        yield call(aten._int_mm.default, a, b)
        yield call(aten._int_mm.default, a.view(torch.uint8), b)


def images():
    kernels = {"upsample_nearest": (1, 2, 3), "_upsample_nearest_exact": (1, 2, 3)}
    for name, ranks in kernels.items():
        for dims, size in itertools.product(ranks, (3, 5, 10, 13)):
            op = getattr(aten, f"{name}{dims}d").default
            yield call(op, randn(2, 3, *[5] * dims), [size] * dims)
            yield call(op, randn(2, 3, *[5] * dims), [size] * dims, *[size / 5 + 0.1] * dims)
    smooth = ("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d")
    smooth += ("upsample_bicubic2d", "_upsample_bicubic2d_aa")
    for name, size, aligns in itertools.product(smooth, (1, 3, 7, 12), (False, True)):
        dims = int(name.removesuffix("_aa")[-2])
        x = randn(2, 3, *[7] * dims)
        yield call(getattr(aten, name).default, x, [size] * dims, aligns)
        yield call(getattr(aten, name).vec, x, [size] * dims, aligns, None)
    for padding in ([1, 2, 0, 3, 2, 1], [0, -1, 2, 2, 0, 0]):
        yield call(aten.replication_pad3d.default, randn(2, 3, 4, 5, 6), padding)
    for aligns in (False, True):
        yield call(aten.affine_grid_generator.default, randn(2, 2, 3), [2, 1, 4, 5], aligns)
        yield call(aten.affine_grid_generator.default, randn(1, 3, 4), [1, 2, 3, 1, 5], aligns)
    for geometry in (([2, 3], [1, 1], [0, 0], [1, 1]), ([3, 2], [2, 1], [1, 2], [2, 3])):
        for image in (randn(2, 3, 7, 8), randn(2, 7, 8)):
            yield call(aten.col2im.default, aten.im2col(image, *geometry), [7, 8], *geometry)
    for stride, padding, dilation in itertools.product((1, 2, 3), (0, 1, 4), (1, 2)):
        for transposed, extra in ((False, 0), (True, 0), (True, max(stride, dilation) - 1)):
            x, weight, bias = randn(2, 4, 9, 11), randn(4, 2, 3, 4), randn(4)
            geometry = [stride, 2], [padding, 1], [dilation, 1], transposed, [extra, 0], 2
            yield call(aten.convolution.default, x, weight, bias, *geometry)
            yield call(aten._convolution.default, x, weight, bias, *geometry, *[False] * 4)


def layers():
    v = randn(4, 3, 2)
    for dim, g in ((0, randn(4, 1, 1)), (2, randn(1, 1, 2))):
        yield call(aten._weight_norm.default, v, g, dim)
        yield call(aten._weight_norm_interface.default, v, g, dim)
    yield call(aten._weight_norm.default, v, randn(()), -1)
    yield call(aten.rrelu_with_noise_functional.default, v, torch.zeros_like(v))
    yield call(aten.native_dropout.default, v, 0.5, False)
    for op, mode in itertools.product((aten.embedding_bag, aten._embedding_bag), range(3)):
        yield call(op.default, randn(7, 3), integers(9), torch.tensor([0, 2, 2, 8]), False, mode)


def recurrent():
    for name, gates in (("rnn_tanh", 1), ("rnn_relu", 1), ("gru", 3), ("lstm", 4)):

        def state(*shape, name=name):
            return [randn(shape), randn(shape)] if name == "lstm" else randn(shape)

        def parameters(inputs, biased, rows=4 * gates):
            return [randn(rows, inputs), randn(rows, 4), *randn(2 * biased, rows)]

        for biased in (False, True):
            cell = getattr(aten, f"{name}_cell").default
            yield call(cell, randn(2, 5), state(2, 4), *parameters(5, biased))
            for depth, sides, batch_first in ((1, 1, False), (2, 1, True), (2, 2, False)):
                widths = [5] * sides + [4 * sides] * sides * (depth - 1)
                weights = [x for width in widths for x in parameters(width, biased)]
                x = randn(2, 3, 5) if batch_first else randn(3, 2, 5)
                options = biased, depth, 0.0, False, sides == 2, batch_first
                yield call(
                    getattr(aten, name).input, x, state(depth * sides, 2, 4), weights, *options
                )


def fake_quantizers():
    x, scales, zeros = randn(3, 40), randn(3).abs() / 9 + 0.01, integers(3, dtype=torch.int32)
    for levels in ((-128, 127), (0, 255), (0, 15), (-32768, 32767), (0, 65535)):
        for suffix in ("", "_cachemask"):
            yield call(
                getattr(aten, f"fake_quantize_per_tensor_affine{suffix}").default,
                x,
                0.03,
                3,
                *levels,
            )
            per_channel = getattr(aten, f"fake_quantize_per_channel_affine{suffix}").default
            yield call(per_channel, x, scales, zeros, 0, *levels)
        yield call(
            aten.fake_quantize_per_tensor_affine.tensor_qparams, x, scales[:1], zeros[:1], *levels
        )


def samples():
    return itertools.chain(fake_quantizers(), operators(), images(), layers(), recurrent())
