"""--backend qnn, through Qualcomm's compiler for the HTP, with no fallback to the CPU."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import onnxruntime_qnn
import pytest
from comparing import sqnr_db
from loading import quiet_session

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/qnn_context_binary.py"
PRECISIONS = pytest.mark.parametrize(
    "flags", [[], ["--activation-bits=16"], ["--fp16"]], ids=["int8", "int16", "fp16"]
)


def make_context(program, *flags, name="context.onnx"):
    """In a process of its own, as a provider is registered once."""
    command = [sys.executable, EXAMPLE, program, program.with_name(name), *flags]
    return subprocess.run(command, cwd=program.parent, capture_output=True, text=True)


def check_accepted(q8c, model, flags, calls):
    program, report = q8c.compile(model, "m.onnx", "--backend=qnn", *flags, calibration=calls)
    onnx.checker.check_model(program, full_check=True)
    quiet_session(program)
    assert {node["backend"] for node in report["nodes"]} == {"qnn"}
    macs, is_half = report["macs"], "--fp16" in flags
    assert macs["int16" if flags else "int8"] == (0 if is_half else macs["total"])
    done = make_context(program)
    assert done.returncode == 0, done.stderr
    assert [n.op_type for n in onnx.load(q8c.folder / "context.onnx").graph.node] == ["EPContext"]
    assert next(q8c.folder.glob("context*.bin")).stat().st_size > 0

    # ONNX Runtime's own kernels show what the file means.
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    if flags and not is_half:
        # Its fused kernels would round 16-bit activations to 8.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    got = onnxruntime.InferenceSession(program, options).run(None, calls[0])[0]
    want = q8c.run(model, calls[:1])[0][0]
    assert np.linalg.norm(got - want) < (
        0.005 if is_half else 0.02 if flags else 0.1
    ) * np.linalg.norm(want)


@PRECISIONS
@pytest.mark.parametrize("is_constant", [False, True], ids=["input", "weight"])
@pytest.mark.parametrize(
    "nodes",
    [
        [("y", "matmul", "a", "b")],
        [
            ("rows", "view", "a", [64, 16]),
            ("mm", "mm", "rows", "b"),
            ("y", "view", "mm", [1, 4, 16, 16]),
        ],
    ],
    ids=["matmul", "view_and_mm"],
)
def test_matmul(q8c, normal, nodes, is_constant, flags):
    call = {"a": normal(1, 4, 16, 16), "b": normal(16, 16)}
    weights = {"b": call.pop("b")} if is_constant else None
    model = q8c.graph({name: x.shape for name, x in call.items()}, nodes, weights)
    check_accepted(q8c, model, flags, [call])


@PRECISIONS
@pytest.mark.parametrize("name", ["mobile_net", "encoder"])
def test_networks(q8c, name, flags):
    model = q8c.archives / f"{name}.pt2"
    check_accepted(
        q8c, model, flags, [{"x": np.load(model.with_suffix(".npz"))["x"].astype(np.float32)}]
    )


def test_a_declined_op_is_reported_and_left_to_the_cpu(q8c, normal):
    nodes = [("a", "linear", "x", "w"), ("b", "tan", "a"), ("y", "linear", "b", "w")]
    model = q8c.graph({"x": [4, 8]}, nodes, {"w": normal(8, 8) / 16})
    program, report = q8c.compile(
        model, "m.onnx", "--backend=qnn", calibration=[{"x": normal(4, 8)}]
    )
    assert [node["backend"] for node in report["nodes"]] == ["qnn", "onnx", "qnn"]
    assert make_context(program, "--allow-cpu").returncode == 0


@PRECISIONS
def test_argmax_is_left_to_the_cpu(q8c, normal, flags):
    nodes = [("a", "linear", "x", "w"), ("y", "argmax", "a", 1)]
    model = q8c.graph({"x": [4, 8]}, nodes, {"w": np.eye(8)})
    call = {"x": np.eye(4, 8, 2, np.float32)}
    program, _ = q8c.compile(model, "m.onnx", "--backend=qnn", *flags, calibration=[call])
    assert make_context(program, "--allow-cpu").returncode == 0
    assert onnxruntime.InferenceSession(program).run(None, call)[0].tolist() == [2, 3, 4, 5]


def test_an_op_that_is_declined_in_part_says_so(q8c, normal):
    nodes = [("y", "conv_transpose2d.input", "x", "w", None, [2, 2])]
    model = q8c.graph({"x": [1, 4, 5, 5]}, nodes, {"w": normal(4, 3, 2, 2)})
    _, report = q8c.compile(model, "m.onnx", "--backend=qnn", "--fp16")
    assert report["nodes"][0]["declined"] == "in part, as the HTP takes at most 5 axes"


def test_dynamic_sizes_must_be_fixed(q8c):
    model = q8c.graph({"x": ["n", 8]}, [("y", "relu", "x")], symbols={"n": {"example": 3}})
    assert "--shape x=1x8" in q8c("compile", model, "--backend=qnn", "-om.onnx", status=1)
    program, _ = q8c.compile(model, "m.onnx", "--backend=qnn", "--fp16", "--shape=x=1x8")
    assert make_context(program).returncode == 0


RUN_PTE = """
import sys, numpy, torch
from executorch.runtime import Runtime
program = Runtime.get().load_program("m.pte")
run = lambda name, *inputs: program.load_method(name).execute(inputs)
inputs = [torch.from_numpy(x) for x in numpy.load("inputs.npz").values()]
numpy.savez("outputs.npz", *run(sys.argv[1], *inputs))
numpy.savez("facts.npz", **{name: run(name)[0] for name in program.method_names - {sys.argv[1]}})
"""


def run_as_pte(program, call):
    """The outputs from ExecuTorch on Qualcomm's emulator, and what its other methods give."""
    done, folder = make_context(program, name="m.pte"), program.parent
    assert done.returncode == 0, done.stderr
    [method] = re.findall(r"with the method (\w+)", done.stdout)
    np.savez(folder / "inputs.npz", **call)
    libraries = {"LD_LIBRARY_PATH": str(Path(onnxruntime_qnn.get_qnn_htp_path()).parent)}
    command = [sys.executable, "-c", RUN_PTE, method]
    subprocess.run(command, cwd=folder, env=os.environ | libraries, check=True)
    return list(np.load(folder / "outputs.npz").values()), dict(np.load(folder / "facts.npz"))


@pytest.mark.parametrize(
    ("name", "flags", "least_db"),
    [
        ("mobile_net", [], 30),
        ("encoder", ["--activation-bits=16"], 45),
        ("encoder", ["--fp16"], 50),
    ],
    ids=["int8", "int16", "fp16"],
)
def test_a_network_runs_in_executorchs_delegate(q8c, name, flags, least_db):
    model = q8c.archives / f"{name}.pt2"
    call = {"x": np.load(model.with_suffix(".npz"))["x"].astype(np.float32)}
    program, _ = q8c.compile(model, "m.onnx", "--backend=qnn", *flags, calibration=[call])
    for want, got in zip(q8c.run(model, [call])[0], run_as_pte(program, call)[0], strict=True):
        assert sqnr_db(want, got) > least_db


def test_int8_ports_keep_their_order_and_scales_in_a_pte(q8c, normal):
    nodes = [("p", "linear", "a", "w"), ("q", "linear", "c", "w"), ("r", "linear", "b", "w")]
    call = {"b": normal(8, 16) + 1, "c": normal(8, 16) * 9, "a": normal(8, 16)}
    model = q8c.graph(dict.fromkeys(call, (8, 16)), nodes, {"w": normal(4, 16)}, "qrp")
    flags = ["--backend=qnn", "--int8-inputs", "--int8-outputs"]
    program, _ = q8c.compile(model, "m.onnx", *flags, calibration=[call])
    stated = quiet_session(program).get_modelmeta().custom_metadata_map
    levels = {
        name: np.round(x / float(stated[f"{name}.scale"]) + int(stated[f"{name}.zero_point"]))
        .clip(-128, 127)
        .astype(np.int8)
        for name, x in call.items()
    }
    outputs, facts = run_as_pte(program, levels)
    assert facts["input1_scale"] == float(stated["c.scale"])
    for index, (want, got) in enumerate(zip(q8c.run(model, [call])[0], outputs, strict=True)):
        steps = got.astype(np.float32) - facts[f"output{index}_zp"]
        assert got.dtype == np.int8 and sqnr_db(want, steps * facts[f"output{index}_scale"]) > 30


def test_half_precision_has_no_int8_ports(q8c):
    model = q8c.graph({"x": [4]}, [("y", "relu", "x")])
    flags = ["--backend=qnn", "--fp16", "--int8-inputs"]
    assert "drop --int8-inputs" in q8c("compile", model, "-om.onnx", *flags, status=1)
