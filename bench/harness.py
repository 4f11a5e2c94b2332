"""What the benchmarks share: their flags, exported models on disk, and the q8c command."""

import argparse
import json
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from workloads import WORKLOADS, Array, Call, Workload


def make_parser(description: str | None, models: Iterable[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="see docs/benchmarks.md")
    parser.add_argument("--models", nargs="+", choices=WORKLOADS, default=list(models))
    parser.add_argument("--q8c", type=Q8c, default="build/bin/q8c", metavar="BIN")
    parser.add_argument(
        "--work", type=Path, default="build/bench", help="keeps exports for the next run"
    )
    return parser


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
        unfinished = folder / "unfinished.pt2"
        torch.export.save(workload.export(), unfinished)
        unfinished.rename(model)
    return model


def sqnr_db(signal: float, noise: float) -> float:
    return float(10 * np.log10(signal / noise)) if noise else float("inf")


def energy(values: Array) -> float:
    return float(np.square(values).sum(dtype=np.float64))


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
            raise SystemExit(f"{shlex.join(command)} failed with status {result.returncode}")
        return result.stdout

    def compile(self, model: Path, program: Path, *flags: str) -> float:
        """Compiles what prepare() wrote, and returns the share of the MACs that are in int8."""
        self.call("compile", model, "--calib", model.parent / "calibration", "-o", program, *flags)
        macs: dict[str, Any] = json.loads(self.call("explain", program, "--json"))["macs"]
        return float(macs["int8"] / macs["total"])

    def first_outputs(self, program: Path, calls: list[Call]) -> Iterator[Array]:
        with tempfile.TemporaryDirectory(dir=program.parent) as scratch:
            inputs, outputs = save_calls(Path(scratch, "inputs"), calls), Path(scratch, "outputs")
            self.call("run", program, "--input", inputs, "-o", outputs)
            for path in sorted(outputs.iterdir()):
                with np.load(path) as arrays:
                    yield arrays["output_0"]
