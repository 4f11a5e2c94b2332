"""The fake_quantize ops, which OpInfo lacks."""

import torch
from capture import call

aten = torch.ops.aten


def samples():
    x = 3 * torch.randn(4, 6)
    for least, most, zero in ((-128, 127, -5), (0, 255, 120), (-8, 7, 0), (0, 65535, 30000)):
        scale = 7 / (most - least)
        for op in (
            aten.fake_quantize_per_tensor_affine.default,
            aten.fake_quantize_per_tensor_affine_cachemask.default,
        ):
            yield call(op, x, scale, zero, least, most)
        zeros = torch.full((4,), zero, dtype=torch.int32)
        scales = scale * torch.tensor([1, 0.5, 2, 3])
        yield call(
            aten.fake_quantize_per_tensor_affine.tensor_qparams,
            x,
            scales[:1],
            zeros[:1],
            least,
            most,
        )
        for op in (
            aten.fake_quantize_per_channel_affine.default,
            aten.fake_quantize_per_channel_affine_cachemask.default,
        ):
            yield call(op, x, scales, zeros, 0, least, most)
