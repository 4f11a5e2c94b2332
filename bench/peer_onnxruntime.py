"""ONNX Runtime's static and dynamic quantization, in the steps that its guide gives."""

import contextlib
import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import onnx_ir
import onnxruntime
import torch
from harness import Quantized, replacing
from onnxruntime import quantization
from onnxruntime.tools.onnx_model_utils import make_dim_param_fixed
from onnxscript.rewriter.ort_fusions import optimize_for_ort
from workloads import Array, Call, Workload

PRODUCTS = ("Conv", "Gemm", "MatMul")
INTEGER_PRODUCTS = ("ConvInteger", "MatMulInteger")


class CalibrationReader(quantization.CalibrationDataReader):
    def __init__(self, calls: list[Call]) -> None:
        self.calls = iter(calls)

    def get_next(self) -> Call | None:
        return next(self.calls, None)


def export(model: Path) -> Path:
    """Converts a .pt2 file to ONNX beside it, unless that is done."""
    path = model.with_suffix(".onnx")
    if not path.exists() or path.stat().st_mtime < model.stat().st_mtime:
        with replacing(path) as unfinished:
            program = torch.export.load(model)
            torch.onnx.export(program, f=unfinished, external_data=False, verbose=False)
    return path


def preprocess(source: Path, path: Path) -> None:
    source, path = source.resolve(), path.resolve()
    try:
        # A failure dumps the model into the working directory.
        with contextlib.chdir(path.parent):
            quantization.quant_pre_process(source, path)
    except Exception:
        # Symbolic inference is optional, and gives up on some of the exporter's shape arithmetic.
        quantization.quant_pre_process(source, path, skip_symbolic_shape=True)
    # quantize_dynamic transposes the weights of Gemm, and then trips over their recorded shapes.
    model = onnx.load(path)
    weights = {tensor.name for tensor in model.graph.initializer}
    activations = [value for value in model.graph.value_info if value.name not in weights]
    del model.graph.value_info[:]
    model.graph.value_info.extend(activations)
    onnx.save(model, path)


def count_layers(path: Path) -> tuple[int, int]:
    """Of the products with a weight: those in int8, and all."""
    graph: Any = onnx.load(path).graph
    stored = {tensor.name for tensor in graph.initializer}
    dequantized = set()
    for node in graph.node:
        if node.op_type == "Transpose" and node.input[0] in stored:
            stored.add(node.output[0])
        elif node.op_type in ("DequantizeLinear", "Transpose") and (
            node.input[0] in stored or node.input[0] in dequantized
        ):
            dequantized.add(node.output[0])
    weights = [node.input[1] for node in graph.node if node.op_type in PRODUCTS]
    int8 = sum(node.op_type in INTEGER_PRODUCTS for node in graph.node)
    int8 += sum(name in dequantized for name in weights)
    return int8, int8 + sum(name in stored for name in weights)


def load(path: Path, threads: int) -> Callable[[Call], Array]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Without VNNI, sums of 8-bit products would saturate. This costs less accuracy than the
    # guide's other remedy, reduce_range.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    first = [session.get_outputs()[0].name]
    return lambda call: session.run(first, call)[0]


def write_int8(
    source: Path, path: Path, calibration: list[Call], dynamic: bool, reduce_range: bool = False
) -> None:
    int8 = quantization.QuantType.QInt8
    if dynamic:
        # ONNX cannot infer the types of what ONNX Runtime's own ops give.
        options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
        quantization.quantize_dynamic(
            source,
            path,
            per_channel=True,
            weight_type=int8,
            reduce_range=reduce_range,
            extra_options=options,
        )
    else:
        quantization.quantize_static(
            source,
            path,
            CalibrationReader(calibration),
            quant_format=quantization.QuantFormat.QDQ,
            per_channel=True,
            reduce_range=reduce_range,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=int8,
        )


def quantize(workload: Workload, model: Path, scratch: Path, dynamic: bool) -> Quantized:
    source, path = scratch / "float.onnx", scratch / "int8.onnx"
    preprocess(export(model), source)
    write_int8(source, path, workload.calibration, dynamic)
    return Quantized(load(path, torch.get_num_threads()), *count_layers(path))


def fix_shapes(source: Path, path: Path, call: Call) -> None:
    model: Any = onnx.load(source)
    for port in model.graph.input:
        dims = port.type.tensor_type.shape.dim
        for dim, size in zip(dims, call[port.name].shape, strict=True):
            if dim.dim_param:
                make_dim_param_fixed(model.graph, dim.dim_param, size)
    # Some of the recorded shapes are formulas of the sizes that are now fixed.
    del model.graph.value_info[:]
    onnx.save(model, path)


def fuse_transformer(source: Path, path: Path) -> None:
    """Fuses attention, norms and GELU. Of ONNX Runtime's two transformer optimizers, this one
    knows the graphs of PyTorch's exporter."""
    model, fusions = optimize_for_ort(onnx_ir.load(source))
    print({name: count for name, count in fusions.items() if count})
    onnx_ir.save(model, path)


def write(workload: Workload, model: Path, path: Path, dynamic: bool) -> None:
    """Writes an int8 model for the shapes of the calibration data."""
    fixed, source = path.with_name("fixed.onnx"), path.with_name("float.onnx")
    if dynamic and workload.is_transformer:
        fuse_transformer(export(model), fixed)
        fix_shapes(fixed, source, workload.calibration[0])
    else:
        fix_shapes(export(model), fixed, workload.calibration[0])
        preprocess(fixed, source)
    # The guide's remedy for sums that saturate, and the one that costs no time.
    saturates = platform.machine() == "x86_64" and "vnni" not in Path("/proc/cpuinfo").read_text()
    write_int8(source, path, workload.calibration, dynamic, saturates)
    fixed.unlink()
    source.unlink()
