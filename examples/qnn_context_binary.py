#!/usr/bin/env python3
"""Compiles what `q8c compile --backend qnn` wrote into a context binary for one SoC's HTP.

Needs `pip install onnxruntime-qnn`. It runs on x86-64 Linux, with no device attached. An output
that ends in .pte wraps the binary as ExecuTorch's QNN delegate; docs/onnx.md says what that needs.
"""

import argparse
import ctypes
import os
import tempfile
from pathlib import Path

# NumPy comes first: in a conda environment, ONNX Runtime would load a libstdc++ too old for torch.
import numpy as np
import onnxruntime
import onnxruntime_qnn

# QNN's number for each SoC, and the version of its HTP.
SOCS = {
    "SM8450": (36, 69),
    "SM8475": (42, 69),
    "SM8550": (43, 73),
    "SM8650": (57, 75),
    "SM8750": (69, 79),
}
INT8_SCALAR_TYPE = 1


def write_context(
    model: Path, output: Path, soc: str, allow_cpu: bool
) -> onnxruntime.InferenceSession:
    provider = onnxruntime_qnn.get_ep_name()
    onnxruntime.register_execution_provider_library(provider, onnxruntime_qnn.get_library_path())
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == provider]
    if not devices:
        raise SystemExit("The QNN provider offers no device on this machine")
    soc_model, htp_arch = SOCS[soc]
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(
        devices,
        {
            "backend_path": onnxruntime_qnn.get_qnn_htp_path(),
            "soc_model": str(soc_model),
            "htp_arch": str(htp_arch),
            # Otherwise the CPU quantizes the inputs and dequantizes the outputs.
            "offload_graph_io_quantization": "0",
        },
    )
    options.add_session_config_entry("ep.context_enable", "1")
    options.add_session_config_entry("ep.context_embed_mode", "0")
    options.add_session_config_entry("ep.context_file_path", str(output))
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "0" if allow_cpu else "1")
    return onnxruntime.InferenceSession(model, options)


def scale_methods(side: str, ports: list[str], metadata: dict[str, str]) -> dict[str, float | int]:
    """The methods that describe int8 ports, as in a .pte from the xnnpack back end."""
    methods: dict[str, float | int] = {}
    for index, port in enumerate(ports):
        if f"{port}.scale" in metadata:
            facts = {
                "scale": float(metadata[f"{port}.scale"]),
                "zp": int(metadata[f"{port}.zero_point"]),
                "quant_min": np.iinfo(np.int8).min,
                "quant_max": np.iinfo(np.int8).max,
                "dtype": INT8_SCALAR_TYPE,
            }
            methods |= {f"{side}{index}_{key}": value for key, value in facts.items()}
    return methods


def write_pte(model: Path, output: Path, soc: str) -> str:
    """Returns the name of the method that runs the model."""
    with tempfile.TemporaryDirectory() as folder:
        session = write_context(model, Path(folder, "context.onnx"), soc, allow_cpu=False)
        inputs = [port.name for port in session.get_inputs()]
        outputs = [port.name for port in session.get_outputs()]
        metadata = session.get_modelmeta().custom_metadata_map
        del session
        [binary] = [path.read_bytes() for path in Path(folder).glob("*.bin")]

    # The libraries that made the binary stand in for the SDK, which the import would download.
    libraries = Path(onnxruntime_qnn.get_qnn_htp_path()).parent
    os.environ["QNN_SDK_ROOT"] = str(libraries)
    from executorch.backends.qualcomm.utils import utils as qnn
    from executorch.exir import EdgeCompileConfig, EdgeProgramManager

    # ExecuTorch asks for them by their bare names.
    for name in ("libQnnSystem.so", "libQnnHtp.so"):
        ctypes.CDLL(str(libraries / name))

    chipset = qnn.QcomChipset[soc]
    options = qnn.generate_qnn_executorch_option(
        qnn.generate_qnn_executorch_compiler_spec(
            chipset, qnn.generate_htp_compiler_spec(use_fp16=False), is_from_context_binary=True
        )
    )
    blob = bytes(qnn.PyQnnManagerAdaptor.QnnManager(options).MakeBinaryInfo(binary))
    manager = qnn.PyQnnManagerAdaptor.QnnManager(options, blob)
    if manager.Init().value != 0:
        raise SystemExit(
            f"ExecuTorch cannot load a binary of onnxruntime-qnn {onnxruntime_qnn.__version__}; "
            "docs/onnx.md names releases that work together"
        )
    [graph] = manager.GetGraphNames()
    manager.AllocateTensor(graph)
    takes, gives = manager.GetGraphInputs(graph), manager.GetGraphOutputs(graph)
    manager.Destroy()

    # The binary has an order of its own, and the delegate marks the names of outputs.
    taken, given = ([tensor.GetName() for tensor in side] for side in (takes, gives))
    marked = [name if "output_" in name else f"output_{name}" for name in outputs]
    if lacking := {*inputs, *marked} - {*taken, *given}:
        raise SystemExit(
            f"The HTP has no use for {', '.join(sorted(lacking))}; drop it from the model"
        )
    ports = {
        "graph_name": graph,
        "graph_inputs": takes,
        "graph_outputs": gives,
        "qnn_in_order": [inputs.index(name) for name in taken],
        "executorch_in_order": [taken.index(name) for name in inputs],
        "executorch_out_order": [given.index(name) for name in marked],
    }
    bundle = qnn.from_context_binary(blob, "context", chipset, ports)
    scales = scale_methods("input", inputs, metadata) | scale_methods("output", outputs, metadata)
    # The delegate looks for the graph under the name of the method.
    program = EdgeProgramManager(
        {graph: bundle["edge_program_manager"].exported_program(graph)},
        scales,
        EdgeCompileConfig(_check_ir_validity=False),
    )
    output.write_bytes(program.to_executorch().buffer)
    return graph


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument(
        "output", type=Path, help="an .onnx that refers to the binary beside it, or a .pte"
    )
    parser.add_argument("--soc", choices=SOCS, default="SM8550")
    parser.add_argument("--allow-cpu", action="store_true", help="for ops that the HTP declines")
    args = parser.parse_args()
    if args.output.exists():
        parser.error(f"{args.output} exists already")
    if args.output.suffix == ".pte":
        if args.allow_cpu:
            parser.error("a .pte holds only what the HTP runs; drop --allow-cpu")
        method = write_pte(args.model, args.output, args.soc)
        print(f"Wrote {args.output}, with the method {method}")
        return
    write_context(args.model, args.output, args.soc, args.allow_cpu)
    for path in [args.output, *args.output.parent.glob(f"{args.output.stem}*.bin")]:
        print(f"Wrote {path}")


if __name__ == "__main__":
    main()
