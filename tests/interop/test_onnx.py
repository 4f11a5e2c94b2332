"""--backend onnx, through ONNX Runtime with its default options."""

import platform
import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from comparing import EACH_FLOAT_ARCHIVE, Loaded, stored_calls
from exporting import Module, export
from loading import quiet_session
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

FLOAT_PRODUCTS = {"Conv", "FusedConv", "Gemm", "FusedGemm", "MatMul", "FusedMatMul"}


class Session(Loaded):
    def __init__(self, program):
        onnx.checker.check_model(program, full_check=True)
        self.session = quiet_session(program)
        # Saving the optimized graph is itself a cause of warnings.
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.optimized_model_filepath = str(program.with_name("optimized.onnx"))
        onnxruntime.InferenceSession(program, options)
        self.ops = Counter(
            n.op_type for n in onnx.load(options.optimized_model_filepath).graph.node
        )

    def __call__(self, call):
        names = [port.name for port in self.session.get_inputs()]
        return self.session.run(None, dict(zip(names, call.values(), strict=True)))


def weight_types(program):
    tensors = onnx.load(program).graph.initializer
    return {tensor.data_type for tensor in tensors if len(tensor.dims) > 1}


@EACH_FLOAT_ARCHIVE
def test_float_and_integer_ops(q8c, name):
    model = q8c.archives / f"{name}.pt2"
    program, _ = q8c.compile(model, "m.onnx", "--mode=float")
    Session(program).check(q8c, model, stored_calls(q8c, name), 90)


@pytest.mark.parametrize("name", ["static", "qat", "unsigned", "affine", "dynamic"])
def test_models_that_pt2e_quantized(q8c, name):
    model = q8c.archives / f"pt2e_{name}.pt2"
    program, _ = q8c.compile(model, "m.onnx")
    Session(program).check(q8c, model, stored_calls(q8c, f"pt2e_{name}"), 30)


@pytest.mark.parametrize("target", ["avx2", "generic"])
@pytest.mark.parametrize("name", ["mobile_net", "encoder"])
def test_every_product_runs_in_an_integer_kernel(q8c, name, target):
    model = q8c.archives / f"{name}.pt2"
    calls = [{"x": np.load(model.with_suffix(".npz"))["x"].astype(np.float32)}]
    program, report = q8c.compile(model, "m.onnx", "--target", target, calibration=calls)
    session = Session(program)
    assert report["macs"]["int8"] == report["macs"]["total"]
    assert not FLOAT_PRODUCTS & session.ops.keys()
    session.check(q8c, model, calls, 20)
    assert (onnx.TensorProto.INT8 in weight_types(program)) == (target == "avx2")


def test_a_linear_layer_after_a_float_op_is_dynamic(q8c, normal):
    nodes = [("a", "linear", "x", "u"), ("g", "gelu", "a"), ("y", "linear", "g", "w")]
    model = q8c.graph({"x": [16, 32]}, nodes, {"u": normal(32, 32), "w": normal(8, 32)})
    calls = [{"x": normal(16, 32)} for _ in range(3)]
    session = Session(q8c.compile(model, "m.onnx", calibration=calls)[0])
    assert session.ops["DynamicQuantizeMatMul"] == 1
    session.check(q8c, model, calls, 30)
    # One call has too few values to show a range.
    session = Session(q8c.compile(model, "m.onnx", calibration=calls[:1])[0])
    assert session.ops["DynamicQuantizeMatMul"] == 2


def test_images_stay_nchw(q8c):
    model = q8c.archives / "mobile_net.pt2"
    program, _ = q8c.compile(model, "m.onnx", "--calib", model.with_suffix(".npz"))
    assert sum(node.op_type == "Transpose" for node in onnx.load(program).graph.node) <= 1


def test_dynamic_quantization_keeps_names_and_axes(q8c, normal):
    model = q8c.graph(
        {"tokens": ["2*n + 1", 24]},
        [("y", "linear", "tokens", "w", "b")],
        {"w": normal(10, 24), "b": normal(10)},
        [{"name": "logits", "value": "y"}, {"name": "same", "value": "y"}, "tokens"],
        {"n": {"max": 9}},
    )
    session = Session(q8c.compile(model, "m.onnx")[0])
    assert session.ops["DynamicQuantizeMatMul"] == 1
    ports = session.session.get_inputs() + session.session.get_outputs()[:2]
    assert [(port.name, port.shape[0]) for port in ports] == [
        (name, "2*n + 1") for name in ("tokens", "logits", "same")
    ]
    session.check(q8c, model, [{"tokens": normal(rows, 24)} for rows in (3, 19)], 30)


def test_a_layer_that_is_kept_in_float_stays_so(q8c, normal):
    nodes = [("a", "conv2d", "x", "u"), ("b", "conv2d", "a", "v"), ("y", "conv2d", "b", "w")]
    model = q8c.graph({"x": [1, 8, 6, 6]}, nodes, {name: normal(8, 8, 1, 1) for name in "uvw"})
    calls = [{"x": normal(1, 8, 6, 6)}]
    session = Session(q8c.compile(model, "m.onnx", "--keep-float=b", calibration=calls)[0])
    assert (session.ops["QLinearConv"], session.ops["Conv"]) == (2, 1)
    session.check(q8c, model, calls, 25)


def test_a_product_with_float_and_int8_readers_is_fused(q8c, normal):
    nodes = [
        ("a", "linear", "x", "w", "b"),
        ("y", "linear", "a", "w", "b"),
        ("z", "softmax.int", "a", 1),
    ]
    model = q8c.graph({"x": [8, 16]}, nodes, {"w": normal(16, 16) / 8, "b": normal(16)}, ["y", "z"])
    calls = [{"x": normal(8, 16)}]
    session = Session(q8c.compile(model, "m.onnx", calibration=calls)[0])
    assert not FLOAT_PRODUCTS & session.ops.keys()
    session.check(q8c, model, calls, 25)


@pytest.mark.parametrize("bias", [None, "b", "c"])
@pytest.mark.parametrize(
    "after", [("relu", "a"), ("hardtanh", "a"), ("tanh", "a"), ("add.Tensor", "a", "e")]
)
def test_what_follows_a_product_leaves_it_in_int8(q8c, normal, bias, after):
    nodes = [
        ("e", "exp", "c"),
        ("a", "linear", "x", "w", bias),
        ("z", *after),
        ("y", "cumsum", "z", 0),
    ]
    model = q8c.graph({"x": [8, 16], "c": [16]}, nodes, {"w": normal(16, 16) / 8, "b": normal(16)})
    calls = [{"x": normal(8, 16), "c": normal(16)}]
    session = Session(q8c.compile(model, "m.onnx", calibration=calls)[0])
    assert not FLOAT_PRODUCTS & session.ops.keys()
    session.check(q8c, model, calls, 25)


def test_a_pad_of_zeros_is_not_the_padding_of_a_pool(q8c, normal):
    nodes = [("p", "constant_pad_nd", "x", [1, 1, 1, 1]), ("y", "max_pool2d", "p", [3, 3], [1, 1])]
    model = q8c.graph({"x": [1, 2, 5, 5]}, nodes)
    program, _ = q8c.compile(model, "m.onnx", "--mode=float")
    Session(program).check(q8c, model, [{"x": normal(1, 2, 5, 5) - 9}], np.inf)


def test_a_warning_at_load_is_noticed(q8c):
    program, _ = q8c.compile(q8c.graph({"x": [2]}, [("y", "relu", "x")]), "m.onnx")
    model = onnx.load(program)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(2), "unused"))
    onnx.save(model, program)
    with pytest.raises(AssertionError, match="unused"):
        Session(program)


def test_a_call_may_leave_out_any_state(q8c):
    def count(self, x):
        return self.total.add_(x) * self.calls.add_(1)

    module = Module(count, total=torch.tensor([1.0, 2.0]), calls=torch.tensor(4))
    session = Session(q8c.compile(export(q8c, module, torch.ones(2)), "m.onnx")[0]).session
    call = {"x": np.ones(2, np.float32)}
    total, calls = (
        next(port.name for port in session.get_inputs() if port.name.endswith(name))
        for name in ("total", "calls")
    )
    for state, wanted in [
        ({}, [10, 15]),
        ({total: np.zeros(2, np.float32)}, [5, 5]),
        ({calls: np.array(0)}, [2, 3]),
        ({}, [10, 15]),
    ]:
        assert session.run(None, call | state)[0].tolist() == wanted


def test_state_is_refused(q8c):
    stateful = q8c.archives / "stateful.pt2"
    assert "keeps no state" in q8c("compile", stateful, "-om.onnx", "--backend=qnn", status=1)
    assert not (q8c.folder / "m.onnx").exists()


RUN_ON_ONES = """
import numpy, onnxruntime
session = onnxruntime.InferenceSession("m.onnx")
feed = {port.name: numpy.ones(port.shape, "float32") for port in session.get_inputs()}
numpy.savez("ones.npz", *session.run(None, feed))
"""


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-user"
)
def test_nothing_saturates_on_avx2_without_vnni(q8c, normal):
    """The largest activations meet neighbouring weights that are as large as the bound allows."""
    shapes = {
        "rgb": (8, 3, 3, 3),
        "wide": (8, 16, 3, 3),
        "grouped": (8, 3, 3, 3),
        "depthwise": (16, 1, 3, 3),
        "linear": (16, 67),
        "tied": (67, 16),
    }
    weights = {f"w_{name}": normal(*shape) ** 4 for name, shape in shapes.items()}
    weights |= {"w_even": np.ones((16, 67)), "w_batch": np.ones((2, 67, 16))}
    inputs = {
        "x3": [1, 3, 8, 8],
        "x6": [1, 6, 8, 8],
        "x16": [1, 16, 8, 8],
        "rows": [5, 67],
        "row": [1, 67],
        "columns": [67, 9],
    }
    nodes = [
        ("rgb", "conv2d", "x3", "w_rgb"),
        ("wide", "conv2d", "x16", "w_wide"),
        ("grouped", "conv2d", "x6", "w_grouped", None, [1, 1], [0, 0], [1, 1], 2),
        ("depthwise", "conv2d", "x16", "w_depthwise", None, [1, 1], [0, 0], [1, 1], 16),
        ("linear", "linear", "rows", "w_linear"),
        ("vector", "matmul", "row", "w_tied"),
        ("even", "linear", "rows", "w_even"),
        ("batch", "matmul", "rows", "w_batch"),
        ("activations", "matmul", "rows", "columns"),
    ]
    model = q8c.graph(inputs, nodes, weights, [node[0] for node in nodes])
    calls = [{name: np.ones(shape, np.float32) for name, shape in inputs.items()}]
    program, _ = q8c.compile(model, "m.onnx", "--mode=static", calibration=calls)
    assert not FLOAT_PRODUCTS & Session(program).ops.keys()
    command = ["qemu-x86_64", "-cpu", "Haswell", sys.executable, "-c", RUN_ON_ONES]
    subprocess.run(command, cwd=q8c.folder, check=True, capture_output=True)
    results = np.load(q8c.folder / "ones.npz").values()
    for node, want, got in zip(nodes, q8c.run(model, calls)[0], results, strict=True):
        assert np.abs(want - got).max() < 0.02 * want.max(), node[0]


@pytest.mark.parametrize(
    "holds", [lambda n: n % 4 == 0, lambda n: n & (n - 1) == 0, lambda n: n < 9]
)
def test_conditions_on_sizes_are_enforced(q8c, holds):
    module = Module(lambda self, x: x * 2 if holds(x.shape[0]) else x * 3)
    model = export(q8c, module, torch.ones(8), dynamic=[[0]])
    session = Session(q8c.compile(model, "m.onnx")[0])
    assert session({"x": np.ones(4, np.float32)})[0].tolist() == [2] * 4
    with pytest.raises(InvalidArgument, match=r"x\.shape\[0\]"):
        session({"x": np.ones(10, np.float32)})


def test_inputs_that_share_a_size_must_agree(q8c, normal):
    model = q8c.graph({"a": ["n"], "b": ["n"]}, [("y", "add", "a", "b")], symbols={"n": {"max": 9}})
    session = Session(q8c.compile(model, "m.onnx")[0])
    with pytest.raises(InvalidArgument, match=r"b\.shape\[0\] must be n"):
        session({"a": normal(3), "b": normal(1)})


@pytest.mark.parametrize("mode", ["float", "auto"])
def test_a_negative_embedding_index_is_rejected(q8c, mode):
    module = Module(
        lambda self, x: torch.nn.functional.embedding(x, self.table), table=torch.rand(50, 32)
    )
    model = export(q8c, module, torch.tensor([[1, 2]]))
    session = Session(q8c.compile(model, "m.onnx", "--mode", mode)[0])
    session.check(q8c, model, [{"x": np.array([[0, 49]])}], 30)
    with pytest.raises(InvalidArgument):
        session({"x": np.array([[0, -1]])})


def test_assertions_and_written_inputs(q8c):
    def add_up(self, x, total):
        torch._assert_async((x > 0).all(), "x must be positive")
        return total.add_(x) * 2

    model = export(q8c, Module(add_up), torch.ones(2), torch.ones(2))
    session = Session(q8c.compile(model, "m.onnx")[0])
    ones = np.ones(2, np.float32)
    assert [output.tolist() for output in session({"x": ones, "y": ones})] == [[4, 4], [2, 2]]
    with pytest.raises(InvalidArgument, match="x must be positive"):
        session({"x": -ones, "y": ones})


def test_sizes_from_floats_are_pythons(q8c):
    module = Module(lambda self, x: x[: torch.sym_int(x.shape[0] * 0.7)] * 2)
    model = export(q8c, module, torch.ones(20), dynamic=[[0]])
    session = Session(q8c.compile(model, "m.onnx")[0])
    assert [len(session({"x": np.ones(n, np.float32)})[0]) for n in (10, 90)] == [7, 62]


@pytest.mark.parametrize("mode", ["static", "dynamic"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_nan_or_infinity_in_a_quantized_input_fails_the_call(q8c, normal, mode, bad):
    nodes = [("s", "mul", "x", 0.5), ("y", "linear", "s", "w")]
    model = q8c.graph({"x": [4, 32]}, nodes, {"w": normal(8, 32)})
    x = normal(4, 32)
    session = Session(q8c.compile(model, "m.onnx", "--mode", mode, calibration=[{"x": x}])[0])
    session.check(q8c, model, [{"x": x}], 30)
    x[2, 7] = bad
    with pytest.raises(InvalidArgument, match="holds a NaN or an infinity"):
        session({"x": x})


@pytest.mark.parametrize(
    "call", [("amax", "x", [3]), ("amin", "x", [2]), ("max_pool2d", "x", [2, 2])]
)
def test_extremes_keep_nan(q8c, normal, call):
    model = q8c.graph({"x": [1, 2, 16, 16]}, [("y", *call)])
    x = normal(1, 2, 16, 16)
    x[normal(*x.shape) > 2] = np.nan
    [[want]] = q8c.run(model, [{"x": x}])
    np.testing.assert_array_equal(Session(q8c.compile(model, "m.onnx")[0])({"x": x})[0], want)


def test_only_the_values_that_would_reach_a_quantizer_fail_a_call(q8c, normal):
    nodes = [("s", "slice", "x", 1, 1, 33), ("c", "clamp", "s", -2, 2), ("y", "linear", "c", "w")]
    model = q8c.graph({"x": [4, 33]}, nodes, {"w": normal(8, 32)})
    x = normal(4, 33)
    loaded = Session(q8c.compile(model, "m.onnx", calibration=[{"x": x}])[0])
    x[0, :3] = np.nan, np.inf, -np.inf
    loaded.check(q8c, model, [{"x": x}], 30)
    x[2, 7] = np.nan
    with pytest.raises(InvalidArgument, match="holds a NaN"):
        loaded({"x": x})
