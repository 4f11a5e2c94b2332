"""OpenVINO with NNCF's post-training quantization, in the steps that its guide gives."""

from pathlib import Path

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
