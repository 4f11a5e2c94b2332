"""Compares q8c's ResNet-18 with PyTorch for accuracy, and with ONNX Runtime for latency."""

import argparse
import json
import shlex
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Logits = NDArray[np.float32]

EXPORTED_FILES = (
    "resnet18.pt2",
    "resnet18.onnx",
    "calibration.npz",
    "evaluation.npz",
    "labels.npy",
    "pytorch_logits.npy",
)
WARMUP_CALLS = 5
TIMED_CALLS = 50


@dataclass(frozen=True)
class Latency:
    median_ms: float
    min_ms: float


@dataclass(frozen=True)
class Q8c:
    binary: str

    def call(self, *arguments: str | Path) -> str:
        """Returns the command's stdout; progress and errors reach the terminal."""
        command = [self.binary, *map(str, arguments)]
        result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        if result.returncode != 0:
            raise SystemExit(f"{shlex.join(command)} failed with status {result.returncode}")
        return result.stdout

    def logits(self, program: Path, images: Path, out: Path) -> Logits:
        self.call("run", program, "--input", images, "-o", out)
        with np.load(out) as outputs:
            logits: Logits = outputs["output_0"]
        return logits

    def latency(self, program: Path) -> Latency:
        result = json.loads(self.call("bench", program, "--threads", "1", "--json"))
        return Latency(result["median_ms"], result["min_ms"])


class OnnxRuntime:
    """One thread, with the default (full) graph optimization."""

    def __init__(self, model: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.inter_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(
            model, options, providers=["CPUExecutionProvider"]
        )
        (image,) = self.session.get_inputs()
        self.inputs = {image.name: np.random.default_rng(0).random(image.shape, np.float32)}

    def latency(self) -> Latency:
        times_ms = [self.time_call_ms() for _ in range(WARMUP_CALLS + TIMED_CALLS)][WARMUP_CALLS:]
        return Latency(statistics.median(times_ms), min(times_ms))

    def time_call_ms(self) -> float:
        start = time.perf_counter()
        self.session.run(None, self.inputs)
        return (time.perf_counter() - start) * 1000


def sqnr_db(reference: Logits, actual: Logits) -> float:
    signal = np.square(reference, dtype=np.float64).sum()
    noise = np.square(actual - reference, dtype=np.float64).sum()
    return float(10 * np.log10(signal / noise)) if noise else float("inf")


def print_accuracy(folder: Path, candidates: dict[str, Logits]) -> None:
    labels = np.load(folder / "labels.npy")
    reference = np.load(folder / "pytorch_logits.npy")
    print(f"\nAccuracy on {len(labels)} images; errors are against PyTorch's logits")
    print(f"{'':<28}{'top-1':>10}{'SQNR dB':>10}{'max error':>12}")
    print(f"{'PyTorch fp32':<28}{np.mean(reference.argmax(1) == labels):>10.2%}")
    for name, logits in candidates.items():
        if logits.shape != reference.shape:
            raise SystemExit(f"{name} gave logits of {logits.shape}, not {reference.shape}")
        top1 = np.mean(logits.argmax(1) == labels)
        max_error = np.abs(logits - reference).max()
        print(f"{name:<28}{top1:>10.2%}{sqnr_db(reference, logits):>10.1f}{max_error:>12.2e}")


def compare_latency(contenders: dict[str, Callable[[], Latency]], rounds: int) -> None:
    """Prints each contender's latency, and its speedup over the first."""
    results: dict[str, list[Latency]] = {name: [] for name in contenders}
    # Taking turns spreads changes in the machine's load over all contenders.
    for _ in range(rounds):
        for name, measure in contenders.items():
            results[name].append(measure())

    medians = {name: [run.median_ms for run in runs] for name, runs in results.items()}
    baseline_ms = statistics.median(next(iter(medians.values())))
    print(f"\nLatency in ms at batch 1 on one thread, over {rounds} interleaved rounds")
    print(f"{'':<28}{'median':>10}{'min':>10}{'speedup':>12}   median of each round")
    for name, runs in results.items():
        median_ms = statistics.median(medians[name])
        min_ms = min(run.min_ms for run in runs)
        speedup = baseline_ms / median_ms
        each_round = " ".join(f"{ms:.2f}" for ms in medians[name])
        print(f"{name:<28}{median_ms:>10.2f}{min_ms:>10.2f}{speedup:>11.2f}x   {each_round}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="output of export_resnet18.py")
    parser.add_argument("--q8c", required=True, metavar="BIN", help="the q8c command")
    parser.add_argument("--rounds", type=int, default=5, help="latency rounds (default: 5)")
    args = parser.parse_args()

    folder: Path = args.folder
    if missing := [name for name in EXPORTED_FILES if not (folder / name).is_file()]:
        parser.error(f"{folder} lacks {', '.join(missing)}: run export_resnet18.py first")
    if shutil.which(args.q8c) is None:
        parser.error(f"{args.q8c} is not an executable: build q8c first")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    q8c = Q8c(args.q8c)
    model, program = folder / "resnet18.pt2", folder / "resnet18.q8p"
    print(q8c.call("compile", model, "--calib", folder / "calibration.npz", "-o", program), end="")

    images = folder / "evaluation.npz"
    print_accuracy(
        folder,
        {
            "q8c fp32": q8c.logits(model, images, folder / "q8c_fp32_logits.npz"),
            "q8c int8": q8c.logits(program, images, folder / "q8c_int8_logits.npz"),
        },
    )

    peer = OnnxRuntime(folder / "resnet18.onnx")
    compare_latency(
        {
            f"ONNX Runtime {onnxruntime.__version__} fp32": peer.latency,
            "q8c int8": partial(q8c.latency, program),
        },
        args.rounds,
    )


if __name__ == "__main__":
    main()
