"""Runs .onnx and .pte files in their own runtimes."""

from collections.abc import Callable
from pathlib import Path

import torch
from workloads import Array, Call

Run = Callable[[Call], Array]


def load_onnx(path: Path, threads: int = 0) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda call: session.run(None, call)[0]


def load_pte(path: Path, _: int = 0) -> Run:
    """ExecuTorch's programs share one pool of threads."""
    from executorch.runtime import Runtime

    method = Runtime.get().load_program(path).load_method("forward")
    return lambda call: method.execute([torch.from_numpy(x) for x in call.values()])[0].numpy()
