"""OpenVINO with NNCF's post-training quantization, in the steps that its guide gives."""

from pathlib import Path

from harness import Quantized
from speed_runner import disable_telemetry
from workloads import Workload


def write(workload: Workload, _: Path, path: Path) -> None:
    disable_telemetry()
    import nncf
    import openvino

    quantized = nncf.quantize(
        openvino.convert_model(workload.export()),
        nncf.Dataset([list(call.values()) for call in workload.calibration]),
        subset_size=len(workload.calibration),
        model_type=nncf.ModelType.TRANSFORMER if workload.is_transformer else None,
    )
    openvino.save_model(quantized, path, compress_to_fp16=False)


def quantize(workload: Workload, model: Path, scratch: Path, _: bool) -> Quantized:
    write(workload, model, path := scratch / "model.xml")
    import openvino

    core = openvino.Core()
    quantized = core.read_model(path)
    compiled = core.compile_model(quantized, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    products = ("Convolution", "GroupConvolution", "MatMul")
    layers = [op for op in quantized.get_ops() if op.get_type_name() in products]
    sources = [op.input_value(0).get_node().get_type_name() for op in layers]
    return Quantized(
        lambda call: compiled(list(call.values()))[0], sources.count("FakeQuantize"), len(layers)
    )
