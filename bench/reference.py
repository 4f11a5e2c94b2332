"""A model's float outputs, kept on disk, and how far other outputs are from them."""

import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import torch
from harness import energy, replacing, sqnr_db
from workloads import Array, Call, Workload, unpadded


@dataclass(frozen=True)
class Tally:
    """Sums over one or more calls."""

    signal: float
    noise: float
    score: float
    samples: int
    # Over the rows of the last axis: all, those with float's answer, and their KL divergence.
    rows: int
    agreeing: int
    divergence: float

    @staticmethod
    def total(parts: list["Tally"]) -> "Tally":
        return Tally(*map(sum, zip(*map(astuple, parts), strict=True)))

    @property
    def agreement(self) -> float:
        return self.agreeing / self.rows

    @property
    def mean_divergence(self) -> float:
        return self.divergence / self.rows

    @property
    def sqnr_db(self) -> float:
        return sqnr_db(self.signal, self.noise)

    @property
    def mean_score(self) -> float:
        return self.score / self.samples


def divergence(wanted: Array, output: Array) -> float:
    """In nats, summed over the rows of logits."""
    exact, other = (torch.from_numpy(x).log_softmax(-1) for x in (wanted, output))
    return float((exact.exp() * (exact - other)).sum())


def fingerprint(workload: Workload, model: Path) -> str:
    """Changes with the export and with the data."""
    with zipfile.ZipFile(model) as archive:
        checksum = zlib.crc32(np.array([entry.CRC for entry in archive.infolist()]).data)
    for call in workload.calibration + workload.evaluation:
        for array in call.values():
            checksum = zlib.crc32(array.tobytes(), checksum)
    return f"{checksum:08x}"


class Reference:
    """Covers at most `limit` evaluation calls, spread evenly, since the data may be sorted."""

    def __init__(self, workload: Workload, model: Path, limit: int | None) -> None:
        self.workload = workload
        self.model = model
        available = len(workload.evaluation)
        count = min(limit or available, available)
        self.indices = [step * available // count for step in range(count)]
        self.cache = model.parent / f"cache-{fingerprint(workload, model)}"
        self.outputs = self.cache / f"torch-{torch.__version__}"
        self.outputs.mkdir(parents=True, exist_ok=True)
        self.write_missing_outputs()

    @property
    def calls(self) -> list[Call]:
        return [self.workload.evaluation[index] for index in self.indices]

    def path(self, index: int) -> Path:
        return self.outputs / f"{index:04}.npy"

    def output(self, index: int) -> Array:
        return np.load(self.path(index))

    def write_missing_outputs(self) -> None:
        if missing := [index for index in self.indices if not self.path(index).exists()]:
            module = torch.export.load(self.model).module()
            for index in missing:
                output = self.workload.first_output(module, self.workload.evaluation[index])
                with replacing(self.path(index)) as unfinished:
                    np.save(unfinished, output)

    def compare(self, index: int, output: Array) -> Tally:
        call, wanted = self.workload.evaluation[index], self.output(index)
        if output.shape != wanted.shape:
            raise ValueError(f"the output's shape is {output.shape}, not {wanted.shape}")
        error = unpadded(call, output - wanted)
        if not np.isfinite(error).all():
            raise ValueError("the output is not finite")
        metric = self.workload.metric
        scores = metric.score(index, output, wanted) if metric else np.zeros(1)
        wanted, output = unpadded(call, wanted), unpadded(call, output)
        agrees = wanted.argmax(-1) == output.argmax(-1)
        return Tally(
            energy(wanted),
            energy(error),
            float(scores.sum(dtype=np.float64)),
            scores.size,
            agrees.size,
            int(agrees.sum()),
            divergence(wanted, output) if self.workload.predicts_tokens else 0.0,
        )

    def compare_all(self, outputs: Iterable[Array]) -> Tally:
        pairs = zip(self.indices, outputs, strict=True)
        return Tally.total([self.compare(index, output) for index, output in pairs])
