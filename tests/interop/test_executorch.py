"""--backend xnnpack, through ExecuTorch's runtime. Its quantized kernels stay unloaded."""

import numpy as np
import pytest
import torch
from comparing import EACH_FLOAT_ARCHIVE, Loaded, stored_calls
from executorch.runtime import Runtime, Verification
from exporting import Module, export


class Method(Loaded):
    def __init__(self, program):
        # By path, as the runtime then unmaps whatever it has loaded.
        self.program = Runtime.get().load_program(
            program, verification=Verification.InternalConsistency
        )
        self.method = self.program.load_method("forward")

    def __call__(self, call):
        inputs = [torch.from_numpy(np.array(array, order="C")) for array in call.values()]
        return [output.numpy().copy() for output in self.method.execute(inputs)]


def is_all_int8(report):
    products = [node for node in report["nodes"] if node.get("macs")]
    assert products
    return all((node["precision"], node["backend"]) == ("int8", "xnnpack") for node in products)


@EACH_FLOAT_ARCHIVE
def test_float_and_integer_ops(q8c, name):
    model = q8c.archives / f"{name}.pt2"
    program, _ = q8c.compile(model, "m.pte", "--mode=float")
    Method(program).check(q8c, model, stored_calls(q8c, name), 90)


@pytest.mark.parametrize("name", ["static", "qat", "unsigned", "affine", "dynamic"])
def test_models_that_pt2e_quantized(q8c, name):
    model = q8c.archives / f"pt2e_{name}.pt2"
    program, _ = q8c.compile(model, "m.pte")
    Method(program).check(q8c, model, stored_calls(q8c, f"pt2e_{name}"), 30)


@pytest.mark.parametrize("mode", ["auto", "static"])
@pytest.mark.parametrize("name", ["mobile_net", "encoder"])
def test_every_product_runs_in_int8_in_the_delegate(q8c, name, mode):
    model = q8c.archives / f"{name}.pt2"
    calls = [{"x": np.load(model.with_suffix(".npz"))["x"].astype(np.float32)}]
    program, report = q8c.compile(model, "m.pte", "--mode", mode, calibration=calls)
    assert is_all_int8(report)
    Method(program).check(q8c, model, calls, 20)


def test_products_without_calibration_are_dynamic(q8c, normal):
    nodes = [
        ("a", "conv2d", "x", "u", "b", [2, 1], [1, 0], [1, 1], 2),
        ("r", "relu", "a"),
        ("y", "matmul", "r", "w"),
    ]
    weights = {"u": normal(6, 4, 3, 3), "b": normal(6), "w": normal(7, 5)}
    model = q8c.graph({"x": ["n", 8, 9, 9]}, nodes, weights, symbols={"n": {"max": 5}})
    program, report = q8c.compile(model, "m.pte")
    assert is_all_int8(report)
    calls = [{"x": normal(n, 8, 9, 9) * 10.0**n} for n in (3, 1, 5)]
    Method(program).check(q8c, model, calls, 33)


def test_products_of_activations_and_of_batched_constants(q8c, normal):
    nodes = [
        ("broadcast", "matmul", "a", "b"),
        ("biased", "linear", "a", "b", "bias"),
        ("batched", "matmul", "a", "w"),
    ]
    weights = {"bias": normal(16) + 9, "w": normal(4, 16, 5)}
    inputs = {"a": [1, 4, 16, 16], "b": [16, 16]}
    model = q8c.graph(inputs, nodes, weights, [node[0] for node in nodes])
    calls = [{"a": normal(1, 4, 16, 16) + 1, "b": normal(16, 16) + 1}]
    program, report = q8c.compile(model, "m.pte", calibration=calls)
    assert is_all_int8(report)
    Method(program).check(q8c, model, calls, 28)


def test_a_shared_weight_is_packed_for_each_of_its_scales(q8c, normal):
    nodes = [("y", "linear", "a", "w"), ("z", "linear", "b", "w")]
    model = q8c.graph({"a": [4, 32], "b": [4, 32]}, nodes, {"w": normal(8, 32)}, ["y", "z"])
    calls = [{"a": normal(4, 32), "b": 50 * np.abs(normal(4, 32))}]
    program, _ = q8c.compile(model, "m.pte", "--mode=static", calibration=calls)
    Method(program).check(q8c, model, calls, 30)


def test_sizes_are_computed_and_checked_in_each_call(q8c, normal):
    nodes = [
        ("turned", "flip", "x", [1]),
        ("joined", "cat", ["x", "turned"], 1),
        ("part", "slice.Tensor", "joined", 2, 1, 7),
        ("product", "linear", "part", "w"),
        ("normed", "layer_norm", "product", [4]),
        ("y", "add.Tensor", "normed", "rows"),
    ]
    inputs = {"x": ["m", "2*n + 1", 8], "rows": ["m", 1, 4]}
    symbols = {"m": {"max": 4}, "n": {"max": 5}}
    model = q8c.graph(inputs, nodes, {"w": normal(4, 6)}, ["y", "x", "y", "w"], symbols)
    method = Method(q8c.compile(model, "m.pte", "--mode=float")[0])
    sizes = [(2, 7), (1, 3), (4, 11), (3, 5)]
    method.check(
        q8c, model, [{"x": normal(m, n, 8), "rows": normal(m, 1, 4)} for m, n in sizes], 90
    )
    # An even length, a length beyond its range, and batch sizes that differ.
    for x, rows in [((2, 4), 2), ((1, 13), 1), ((2, 3), 1)]:
        method = Method(q8c.folder / "m.pte")
        with pytest.raises(RuntimeError):
            method({"x": normal(*x, 8), "rows": normal(rows, 1, 4)})


@pytest.mark.parametrize("mask", ["keeps", "bias"])
def test_a_row_that_attends_to_nothing_gives_zeros(q8c, normal, mask):
    nodes = [
        ("keeps", "gt.Scalar", "bias", -1e30),
        ("y", "scaled_dot_product_attention", "x", "x", "x", mask),
    ]
    model = q8c.graph({"x": [1, 2, 4, 8], "bias": [4, 4]}, nodes)
    bias = np.where(np.tri(4, k=-1, dtype=bool), normal(4, 4), -np.inf).astype(np.float32)
    calls = [{"x": normal(1, 2, 4, 8), "bias": bias}]
    method = Method(q8c.compile(model, "m.pte", "--mode=float")[0])
    method.check(q8c, model, calls, 90)
    assert not method(calls[0])[0][:, :, 0].any()


def test_small_probabilities_of_long_rows_are_not_lost(q8c, normal):
    nodes = [("p", "softmax.int", "scores", 1), ("y", "matmul", "p", "values")]
    model = q8c.graph({"scores": [8, 512], "values": [512, 16]}, nodes)
    # One token takes about half, and each of the others a quarter of a step.
    scores = 0.1 * normal(8, 512) + 6 * np.eye(8, 512, dtype=np.float32)
    calls = [{"scores": scores, "values": normal(512, 16) + 2}]
    program, report = q8c.compile(model, "m.pte", calibration=calls)
    assert report["nodes"][1]["climbed"].startswith("float")
    Method(program).check(q8c, model, calls, 40)


@pytest.mark.parametrize("rows", [384, "n"])
def test_probabilities_that_round_up_are_not_clipped(q8c, normal, rows):
    nodes = [("p", "softmax.int", "scores", 1), ("y", "matmul", "p", "values")]
    symbols = {"n": {"max": 512}} if rows == "n" else None
    model = q8c.graph({"scores": [8, rows], "values": [rows, 16]}, nodes, symbols=symbols)
    calls = [{"scores": 0.05 * normal(8, 384), "values": normal(384, 16) + 1}]
    program, _ = q8c.compile(model, "m.pte", calibration=calls)
    Method(program).check(q8c, model, calls, 35)


def test_a_relu_after_attention_is_kept(q8c, normal):
    nodes = [("p", "softmax.int", "scores", 1), ("z", "matmul", "p", "values"), ("y", "relu", "z")]
    model = q8c.graph({"scores": [8, 64], "values": [64, 16]}, nodes)
    calls = [{"scores": 2 * normal(8, 64), "values": normal(64, 16)}]
    program, _ = q8c.compile(model, "m.pte", calibration=calls)
    Method(program).check(q8c, model, calls, 28)


@pytest.mark.parametrize(("activation", "join"), [("sigmoid", "mul"), ("gelu", "add")])
def test_an_activation_meets_the_delegates_first_argument(q8c, normal, activation, join):
    nodes = [
        ("a", "conv2d", "x", "w"),
        ("wide", "upsample_nearest2d.vec", "a", None, [2.0, 2.0]),
        ("b", "conv2d", "wide", "u"),
        ("gate", activation, "b"),
        ("joined", f"{join}.Tensor", "wide", "gate"),
        ("y", "conv2d", "joined", "v"),
    ]
    weights = {name: normal(4, 4, 1, 1) / 2 for name in "uvw"}
    model = q8c.graph({"x": [1, 4, 6, 6]}, nodes, weights)
    calls = [{"x": normal(1, 4, 6, 6)}]
    program, _ = q8c.compile(model, "m.pte", calibration=calls)
    Method(program).check(q8c, model, calls, 30)


def test_a_tied_table_is_stored_once_and_checks_its_indices(q8c, normal):
    nodes = [
        ("ids", "argmax", "x", 1),
        ("rows", "embedding", "w", "ids"),
        ("y", "linear", "rows", "w"),
    ]
    table = normal(500, 128)
    model = q8c.graph({"x": [3, 501]}, nodes, {"w": table})
    program, _ = q8c.compile(model, "m.pte")
    assert program.stat().st_size < 1.3 * table.size
    method = Method(program)
    method.check(q8c, model, [{"x": np.eye(3, 501, 497, np.float32)}], 35)
    with pytest.raises(RuntimeError):
        method({"x": np.eye(3, 501, 498, np.float32)})


def test_large_integers_stay_exact(q8c, normal):
    nodes = [
        ("small", "to.dtype", "x", "int64"),
        ("large", "pow.Tensor_Scalar", "small", 13),
        ("rest", "fmod.Scalar", "large", -1000),
        ("modulus", "remainder.Scalar", "large", -1000),
    ]
    model = q8c.graph({"x": [64]}, nodes, outputs=["large", "rest", "modulus"])
    program, _ = q8c.compile(model, "m.pte")
    Method(program).check(q8c, model, [{"x": 20 * normal(64)}], np.inf)


def test_sorting_is_stable(q8c, normal):
    nodes = [(["y", "order"], "cummax", "x", 1), ("ranks", "argsort", "x", 1, True)]
    model = q8c.graph({"x": [2, 70]}, nodes, outputs=["y", "order", "ranks"])
    program, _ = q8c.compile(model, "m.pte")
    Method(program).check(q8c, model, [{"x": normal(2, 70).round()}], np.inf)


def test_assertions_and_written_inputs(q8c):
    def add_up(self, x, total):
        torch._assert_async((x > 0).all(), "x must be positive")
        return total.add_(x) * 2

    model = export(q8c, Module(add_up), torch.ones(2), torch.ones(2))
    method = Method(q8c.compile(model, "m.pte")[0])
    ones = np.ones(2, np.float32)
    assert [output.tolist() for output in method({"x": ones, "y": ones})] == [[4, 4], [2, 2]]
    with pytest.raises(RuntimeError):
        method({"x": -ones, "y": ones})


def test_sizes_from_floats_are_pythons(q8c):
    def head(self, x):
        torch._check(x.shape[0] <= 100)
        return x[: torch.sym_int(x.shape[0] * 0.7)] * 2

    model = export(q8c, Module(head), torch.ones(20), dynamic=[[0]])
    method = Method(q8c.compile(model, "m.pte")[0])
    assert [len(method({"x": np.ones(n, np.float32)})[0]) for n in (10, 90)] == [7, 62]


@pytest.mark.parametrize("mode", ["static", "dynamic"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_nan_or_infinity_in_a_quantized_input_fails_the_call(q8c, normal, mode, bad):
    model = q8c.graph({"x": [4, 32]}, [("y", "linear", "x", "w")], {"w": normal(8, 32)})
    x = normal(4, 32)
    method = Method(q8c.compile(model, "m.pte", "--mode", mode, calibration=[{"x": x}])[0])
    method.check(q8c, model, [{"x": x}], 30)
    x[2, 7] = bad
    with pytest.raises(RuntimeError):
        method({"x": x})


def test_only_the_values_that_would_reach_a_quantizer_fail_a_call(q8c, normal):
    nodes = [("s", "slice", "x", 1, 1, 33), ("c", "clamp", "s", -2, 2), ("y", "linear", "c", "w")]
    model = q8c.graph({"x": [4, 33]}, nodes, {"w": normal(8, 32)})
    x = normal(4, 33)
    loaded = Method(q8c.compile(model, "m.pte", calibration=[{"x": x}])[0])
    x[0, :3] = np.nan, np.inf, -np.inf
    loaded.check(q8c, model, [{"x": x}], 30)
    x[2, 7] = np.nan
    with pytest.raises(RuntimeError):
        loaded({"x": x})
