"""Compares the latency of q8c's int8 ResNet-18 with that of ONNX Runtime in float."""

import json
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import Q8c, make_parser, positive, prepare
from workloads import WORKLOADS, Call

# isort: split
# After torch, which may need a newer libstdc++ than the one that onnxruntime would load.
import onnxruntime
import peer_onnxruntime

MODEL = "resnet18"
WARMUP_CALLS = 5
TIMED_CALLS = 50


@dataclass(frozen=True)
class Latency:
    median_ms: float
    min_ms: float


def q8c_latency(q8c: Q8c, program: Path) -> Latency:
    result = json.loads(q8c.call("bench", program, "--threads", "1", "--json"))
    return Latency(result["median_ms"], result["min_ms"])


class OnnxRuntime:
    """One thread, with the default (full) graph optimization."""

    def __init__(self, model: Path, inputs: Call) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.inter_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(
            model, options, providers=["CPUExecutionProvider"]
        )
        self.inputs = inputs

    def latency(self) -> Latency:
        times_ms = [self.time_call_ms() for _ in range(WARMUP_CALLS + TIMED_CALLS)][WARMUP_CALLS:]
        return Latency(statistics.median(times_ms), min(times_ms))

    def time_call_ms(self) -> float:
        start = time.perf_counter()
        self.session.run(None, self.inputs)
        return (time.perf_counter() - start) * 1000


def compare_latency(contenders: dict[str, Callable[[], Latency]], rounds: int) -> None:
    """Prints each contender's latency, and its speedup over the first."""
    results: dict[str, list[Latency]] = {name: [] for name in contenders}
    # Taking turns spreads changes in the machine's load over all contenders.
    for _ in range(rounds):
        for name, measure in contenders.items():
            results[name].append(measure())

    medians = {name: [run.median_ms for run in runs] for name, runs in results.items()}
    baseline_ms = statistics.median(next(iter(medians.values())))
    print(f"Latency in ms at batch 1 on one thread, over {rounds} interleaved rounds")
    print(f"{'':<28}{'median':>10}{'min':>10}{'speedup':>12}   median of each round")
    for name, runs in results.items():
        median_ms = statistics.median(medians[name])
        min_ms = min(run.min_ms for run in runs)
        speedup = baseline_ms / median_ms
        each_round = " ".join(f"{ms:.2f}" for ms in medians[name])
        print(f"{name:<28}{median_ms:>10.2f}{min_ms:>10.2f}{speedup:>11.2f}x   {each_round}")


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--rounds", type=positive, default=5, help="default: 5")
    args = parser.parse_args()
    workload = WORKLOADS[MODEL](args.data)
    model = prepare(workload, args.work / MODEL)
    program = model.with_suffix(".q8p")
    args.q8c.compile(model, program)
    peer = OnnxRuntime(peer_onnxruntime.export(model), workload.evaluation[0])
    compare_latency(
        {
            f"ONNX Runtime {onnxruntime.__version__} fp32": peer.latency,
            "q8c int8": partial(q8c_latency, args.q8c, program),
        },
        args.rounds,
    )


if __name__ == "__main__":
    main()
