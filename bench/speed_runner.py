"""Times one peer's model in a process that has imported nothing else.

Prints what loading cost as JSON, and then a latency for each line of seconds that it reads.
"""

import argparse
import json
import os
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

# The median of three leaves out the first call, which finds the caches cold.
MIN_CALLS = 3

# Runs a model on named inputs, and returns its first output.
Run = Callable[[dict[str, Any]], Any]
Loader = Callable[[str], Run]


def disable_telemetry() -> None:
    os.environ["NNCF_CI"] = "1"
    # OpenVINO falls back on a stub when this import fails.
    modules: dict[str, Any] = sys.modules
    modules["openvino_telemetry"] = None


def start_onnxruntime(threads: int) -> Loader:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads

    def load(path: str) -> Run:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        return lambda call: session.run(None, call)[0]

    return load


def start_openvino(threads: int) -> Loader:
    disable_telemetry()
    import openvino

    core = openvino.Core()
    # Loads the plugin, which belongs to the baseline as the other peers' libraries do.
    core.get_versions("CPU")
    options = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}

    def load(path: str) -> Run:
        request = core.compile_model(path, "CPU", options).create_infer_request()
        return lambda call: request.infer([*call.values()], share_inputs=True, share_outputs=True)[
            0
        ]

    return load


def start_executorch(threads: int) -> Loader:
    import executorch.kernels.quantized  # noqa: F401
    import torch
    from executorch.extension.pybindings import portable_lib
    from executorch.runtime import Runtime, Verification

    torch.set_num_threads(threads)
    portable_lib._unsafe_reset_threadpool(threads)
    runtime = Runtime.get()

    def load(path: str) -> Run:
        program = runtime.load_program(Path(path), verification=Verification.Minimal)
        method = program.load_method("forward")
        return lambda call: method.execute([*map(torch.from_numpy, call.values())])[0]

    return load


# By the suffix of the model's file.
RUNTIMES = {".onnx": start_onnxruntime, ".xml": start_openvino, ".pte": start_executorch}


def memory_bytes(field: str) -> int:
    [kibibytes] = re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024


def median_ms(run: Callable[[], Any], seconds: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < MIN_CALLS or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--input", type=Path, required=True)
    parser.add_argument("--threads", type=int, required=True)
    args = parser.parse_args()
    load = RUNTIMES[args.model.suffix](args.threads)
    call = dict(np.load(args.input))

    baseline = memory_bytes("VmRSS")
    start = time.perf_counter()
    run = load(str(args.model))
    run(call)
    load_ms = 1000 * (time.perf_counter() - start)
    peak_bytes = memory_bytes("VmHWM") - baseline

    print(json.dumps({"load_ms": load_ms, "peak_bytes": peak_bytes}), flush=True)
    for seconds in sys.stdin:
        print(json.dumps({"latency_ms": median_ms(lambda: run(call), float(seconds))}), flush=True)


if __name__ == "__main__":
    main()
