"""What the benchmarks share: their flags, exported models on disk, and the q8c command."""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from workloads import WORKLOADS, Array, Call, Workload

MIN_INT8_SHARE = 0.95
SCRATCH_BYTES = 256 << 20


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


def make_parser(description: str | None, models: Iterable[str] = ()) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="see docs/benchmarks.md")
    if models:
        parser.add_argument("--models", nargs="+", choices=WORKLOADS, default=list(models))
    parser.add_argument("--q8c", type=Q8c, default="build/bin/q8c", metavar="BIN")
    parser.add_argument(
        "--work", type=Path, default="build/bench", help="keeps exports for the next run"
    )
    return parser


def print_row(*cells: str) -> None:
    print("|", " | ".join(cell.replace("|", "\\|") for cell in cells), "|", flush=True)


def print_header(*titles: str) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|", flush=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a file to write, which becomes `path` only once it is whole."""
    unfinished = path.with_name(f"unfinished-{os.getpid()}{path.suffix}")
    try:
        yield unfinished
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def save_calls(folder: Path, calls: list[Call]) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for index, call in enumerate(calls):
        np.savez(folder / f"{index:04}.npz", allow_pickle=False, **call)
    return folder


def prepare(workload: Workload, folder: Path) -> Path:
    """Writes the export and the calibration data, unless they are there. Returns the export."""
    model = folder / "model.pt2"
    if not model.exists():
        save_calls(folder / "calibration", workload.calibration)
        with replacing(model) as unfinished:
            torch.export.save(workload.export(), unfinished)
    return model


def quantized_share(report: str) -> float:
    """Of the MACs in a JSON report, those with activations of 8 or 16 bits."""
    macs: dict[str, Any] = json.loads(report)["macs"]
    return float((macs["int8"] + macs["int16"]) / macs["total"])


def sqnr_db(signal: float, noise: float) -> float:
    return float(10 * np.log10(signal / noise)) if noise else float("inf")


def energy(values: Array) -> float:
    return float(np.square(values).sum(dtype=np.float64))


@dataclass(frozen=True)
class Quantized:
    """A peer's model. Its layers are the convolutions and matrix products that have a weight."""

    run: Callable[[Call], Array]
    int8_layers: int
    layers: int


class Q8cError(SystemExit):
    """Ends the script with its message, unless caught."""


@dataclass(frozen=True)
class Q8c:
    binary: str

    def call(self, *arguments: str | Path) -> str:
        """Returns the command's stdout; progress and errors reach the terminal."""
        command = [self.binary, *map(str, arguments)]
        if shutil.which(self.binary) is None:
            raise SystemExit(f"{self.binary} is not an executable; build q8c, or pass --q8c")
        result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        if result.returncode != 0:
            raise Q8cError(f"{shlex.join(command)} failed with status {result.returncode}")
        return result.stdout

    def compile(self, model: Path, program: Path, *flags: str) -> None:
        """Compiles what prepare() wrote."""
        self.call("compile", model, "--calib", model.parent / "calibration", "-o", program, *flags)

    def first_outputs(self, program: Path, calls: list[Call]) -> Iterator[Array]:
        """Runs the calls in groups, sized by the files of the group before to fit the disk."""
        count = 1
        while calls:
            group, calls = calls[:count], calls[count:]
            with tempfile.TemporaryDirectory(dir=program.parent) as scratch:
                inputs, outputs = Path(scratch, "inputs"), Path(scratch, "outputs")
                self.call("run", program, "--input", save_calls(inputs, group), "-o", outputs)
                size = sum(path.stat().st_size for path in Path(scratch).glob("*/*"))
                count = max(1, SCRATCH_BYTES * len(group) // size)
                for path in sorted(outputs.iterdir()):
                    with np.load(path) as arrays:
                        yield arrays["output_0"]
