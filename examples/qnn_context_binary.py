#!/usr/bin/env python3
"""Compiles what `q8c compile --backend qnn` wrote into a context binary for one SoC's HTP.

Needs `pip install onnxruntime-qnn`. It runs on x86-64 Linux, with no device attached.
"""

import argparse
from pathlib import Path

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


def write_context(model: Path, output: Path, soc: str, allow_cpu: bool) -> None:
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
    onnxruntime.InferenceSession(model, options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("output", type=Path, help="an .onnx that refers to the binary beside it")
    parser.add_argument("--soc", choices=SOCS, default="SM8550")
    parser.add_argument("--allow-cpu", action="store_true", help="for ops that the HTP declines")
    args = parser.parse_args()
    if args.output.exists():
        parser.error(f"{args.output} exists already")
    write_context(args.model, args.output, args.soc, args.allow_cpu)
    for path in [args.output, *args.output.parent.glob(f"{args.output.stem}*.bin")]:
        print(f"Wrote {path}")


if __name__ == "__main__":
    main()
