"""Models that bring 16-bit or fake quantization, and forms that only fragile models get."""

import json

import numpy as np
import pytest
import torch
import torch.ao.quantization.fx._decomposed
from comparing import sqnr_db
from exporting import Module, as_call, check_agrees, export
from loading import quiet_session

X = torch.randn(2, 3, 8, 8, generator=torch.Generator().manual_seed(0))
WEIGHT = torch.randn(4, 3, 3, 3, generator=torch.Generator().manual_seed(1)) / 5


def rounded_weight(module):
    scales, zeros = torch.full((4,), 0.005), torch.zeros(4, dtype=torch.int32)
    return torch.fake_quantize_per_channel_affine(module.w, scales, zeros, 0, -127, 127)


def faked(module, x):
    return torch.conv2d(
        torch.fake_quantize_per_tensor_affine(x, 0.03, 120, 0, 255), rounded_weight(module)
    )


def wide(module, x):
    ops, parameters = torch.ops.quantized_decomposed, (1e-4, -900, -32768, 32767, torch.int16)
    x = ops.dequantize_per_tensor(ops.quantize_per_tensor(x, *parameters), *parameters)
    return torch.conv2d(x, rounded_weight(module), padding=1)


@pytest.mark.parametrize("decompose", [False, True])
@pytest.mark.parametrize(("forward", "precision"), [(faked, "int8"), (wide, "int16")])
def test_a_model_keeps_its_own_rounding(q8c, forward, precision, decompose):
    module = Module(forward, w=WEIGHT)
    model = export(q8c, module, X, decompose=decompose)
    program, report = q8c.compile(model, "p.q8p")
    assert decompose or report["macs"][precision] == report["macs"]["total"]
    check_agrees(q8c, program, module, [(X,)])
    program, _ = q8c.compile(model, "p.onnx")
    [got] = quiet_session(program).run(None, as_call(X))
    assert sqnr_db(module(X).numpy(), got) > 60


def test_onnx_finds_a_scale_for_what_calibration_never_varied(q8c, normal):
    weights = {"w": WEIGHT.numpy(), "b": normal(4)}
    model = q8c.graph({"x": X.shape}, [("y", "conv2d", "x", "w", "b", 2, 1)], weights)
    program, report = q8c.compile(model, "p.onnx", calibration=[{"x": np.ones_like(X)}] * 4)
    assert report["macs"]["int8"] == report["macs"]["total"]
    [got] = quiet_session(program).run(None, as_call(X))
    assert sqnr_db(q8c.run(model, [as_call(X)])[0][0], got) > 33


def test_eval_simulates_a_back_end_and_ranks_layers_by_their_effect(q8c, normal):
    # The first branch errs far more for its size, but hardly reaches the output.
    nodes = [
        ("faint", "linear", "x", "a"),
        ("small", "mul", "faint", 1e-3),
        ("loud", "linear", "x", "b"),
        ("y", "add", "small", "loud"),
    ]
    weights = {"a": np.tile([[1.0, -1.0]], (8, 8)), "b": np.abs(normal(8, 16))}
    model = q8c.graph({"x": [32, 16]}, nodes, weights)
    calls = q8c.save([{"x": normal(32, 16) / 20 + 1} for _ in range(4)])
    (q8c.folder / "r.json").write_text('{"global": {"mode": "dynamic", "equalize": false}}')
    text = q8c("eval", model, "--backend=xnnpack", "--recipe=r.json", "--input", calls, "--json")
    first, *others = json.loads(text)["layers"]
    [faint] = [layer for layer in others if layer["name"] == "faint"]
    assert first["name"] == "loud" and first["effect"] > 100 * faint["effect"] > 0
    assert faint["own_sqnr_db"] < first["own_sqnr_db"]
