"""Records what PT2E's observers compute, for q8c's observers to be tested against.

Needs torch, torchao and NumPy 2.2 or later. Writes two files beside this script: batches.npz holds
float32 arrays of [channel, sample], and cases.json lists observers, the batches each saw in order,
and the result.
"""

import itertools
import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torchao.quantization.pt2e import HistogramObserver, MinMaxObserver, PerChannelMinMaxObserver

Batch = NDArray[np.float32]

OBSERVERS = {
    "min_max": MinMaxObserver,
    "per_channel_min_max": PerChannelMinMaxObserver,
    "histogram": HistogramObserver,
}
# The observers' default, and the XNNPACK quantizer's choice.
EPS_EXPONENTS = (-23, -12)
SHAPE = (4, 256)
LARGE_SHAPE = (4, 32768)


@dataclass(frozen=True)
class Case:
    name: str
    observer: str
    symmetric: bool
    quant_min: int
    quant_max: int
    eps: float
    batches: list[str]
    scales: list[float]
    zero_points: list[int]


def make_sequences() -> dict[str, list[Batch]]:
    random = np.random.default_rng(0)

    def gaussian(mean: float = 0, deviation: float = 1) -> NDArray[np.float64]:
        return random.normal(mean, deviation, SHAPE)

    def long_tailed(spread: float) -> NDArray[np.float64]:
        # Clipping pays only with many samples. Rounded and sorted, they compress to little.
        return np.sort(np.round(random.laplace(0, spread, LARGE_SHAPE) * 16) / 16)

    sequences = {
        "gaussian": [gaussian() for _ in range(3)],
        "relu": [np.maximum(gaussian(), 0) for _ in range(3)],
        "outliers": [gaussian() * np.where(random.random(SHAPE) < 0.004, 50, 1) for _ in range(3)],
        "growing_range": [gaussian(0, 0.1), gaussian(1, 0.5), gaussian(-3, 1), gaussian(0, 8)],
        "constant_first": [np.full(SHAPE, 1.5), gaussian(), gaussian()],
        "all_zero": [np.zeros(SHAPE), np.zeros(SHAPE)],
        "all_negative": [-0.5 - np.abs(gaussian()) for _ in range(2)],
        # The scale falls between the two values of eps.
        "tiny": [gaussian(0, 1e-3) for _ in range(2)],
        "long_tails": [long_tailed(spread) for spread in (1, 1.5, 1)],
        "long_tail_relu": [np.maximum(long_tailed(spread), 0) for spread in (1, 1.5, 1)],
    }
    return {
        name: [batch.astype(np.float32) for batch in batches] for name, batches in sequences.items()
    }


def record(
    sequence: str, batches: dict[str, Batch], kind: str, symmetric: bool, eps_exponent: int
) -> Case:
    if kind == "per_channel_min_max":
        scheme = torch.per_channel_symmetric if symmetric else torch.per_channel_affine
    else:
        scheme = torch.per_tensor_symmetric if symmetric else torch.per_tensor_affine
    quant_min, quant_max = -127 if symmetric else -128, 127
    eps = 2.0**eps_exponent
    observer = OBSERVERS[kind](
        dtype=torch.int8, qscheme=scheme, quant_min=quant_min, quant_max=quant_max, eps=eps
    )
    for batch in batches.values():
        observer(torch.from_numpy(batch))
    scales, zero_points = observer.calculate_qparams()
    return Case(
        name=f"{sequence}/{kind}/{'symmetric' if symmetric else 'affine'}/eps=2^{eps_exponent}",
        observer=kind,
        symmetric=symmetric,
        quant_min=quant_min,
        quant_max=quant_max,
        eps=eps,
        batches=list(batches),
        scales=scales.flatten().tolist(),
        zero_points=zero_points.flatten().tolist(),
    )


def main() -> None:
    arrays: dict[str, Batch] = {}
    cases: list[Case] = []
    for sequence, batches in make_sequences().items():
        named_batches = {f"{sequence}_{index}": batch for index, batch in enumerate(batches)}
        arrays |= named_batches
        for kind, symmetric, exponent in itertools.product(OBSERVERS, (False, True), EPS_EXPONENTS):
            cases.append(record(sequence, named_batches, kind, symmetric, exponent))

    folder = Path(__file__).parent
    np.savez_compressed(folder / "batches.npz", allow_pickle=False, **arrays)
    # One case a line keeps the file small and its diffs readable.
    lines = ",\n".join(json.dumps(asdict(case)) for case in cases)
    (folder / "cases.json").write_text(f"[\n{lines}\n]\n")
    print(f"{len(cases)} cases over {len(arrays)} batches")


if __name__ == "__main__":
    main()
