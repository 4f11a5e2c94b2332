"""Measures the accuracy of one system, q8c or a peer, on one model."""

import importlib
import json
import tempfile
import textwrap
import time
import traceback
from dataclasses import astuple, dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from harness import Q8c, Q8cError, quantized_share, replacing
from reference import Reference, Tally
from runtimes import load_onnx, load_pte

MAX_REASON_LENGTH = 200


@dataclass(frozen=True)
class Result:
    """Without a tally, the system failed and the remark says why."""

    tally: Tally | None
    remark: str = ""
    int8_share: float | None = None
    compile_seconds: float | None = None


def describe(error: Exception) -> str:
    cause = error.__cause__ or error
    return textwrap.shorten(f"{type(cause).__name__}: {cause}", MAX_REASON_LENGTH)


def measure_float(reference: Reference) -> Result:
    tally = reference.compare_all(map(reference.output, reference.indices))
    return Result(tally, reference.workload.remark)


def measure_q8c(reference: Reference, q8c: Q8c, suffix: str, flags: list[str]) -> Result:
    """Runs the file in the runtime that it is for."""
    with tempfile.TemporaryDirectory(dir=reference.model.parent) as scratch:
        program, report = Path(scratch, f"model{suffix}"), Path(scratch, "report.json")
        try:
            start = time.perf_counter()
            q8c.compile(reference.model, program, f"--report={report}", *flags)
            seconds = time.perf_counter() - start
            if load := {".onnx": load_onnx, ".pte": load_pte}.get(suffix):
                tally = reference.compare_all(map(load(program), reference.calls))
            else:
                tally = reference.compare_all(q8c.first_outputs(program, reference.calls))
            return Result(tally, " ".join(flags), quantized_share(report.read_text()), seconds)
        except (Q8cError, ValueError, RuntimeError) as error:
            return Result(None, str(error))


def installed_versions(packages: tuple[str, ...]) -> list[str]:
    versions = []
    for package in packages:
        try:
            versions.append(f"{package}-{metadata.version(package)}")
        except metadata.PackageNotFoundError:
            continue
    return versions


@dataclass(frozen=True)
class Peer:
    # Imported only when the cache lacks a figure.
    module: str
    packages: tuple[str, ...]
    dynamic: bool

    @property
    def versions(self) -> list[str]:
        return installed_versions(self.packages)

    def measure(self, reference: Reference, refresh: bool) -> Result:
        """The cache holds each call's tally, so that it serves any selection of calls."""
        name = "_".join([self.module, "dynamic" if self.dynamic else "static", *self.versions])
        path = reference.outputs / f"{name}.tallies.json"
        record = json.loads(path.read_text()) if path.exists() and not refresh else {"calls": {}}
        missing = [index for index in reference.indices if str(index) not in record["calls"]]
        if missing and "failure" not in record:
            try:
                self.run(reference, missing, record)
            except (ImportError, MemoryError, OSError) as error:
                # The machine's fault, so the next run tries again.
                return Result(None, describe(error))
            except Exception as error:
                traceback.print_exc()
                record["failure"] = describe(error)
            with replacing(path) as unfinished:
                unfinished.write_text(json.dumps(record))
        if "failure" in record:
            return Result(None, record["failure"])
        tallies = [Tally(*record["calls"][str(index)]) for index in reference.indices]
        return Result(Tally.total(tallies), record["remark"])

    def run(self, reference: Reference, indices: list[int], record: dict[str, Any]) -> None:
        quantize = importlib.import_module(self.module).quantize
        workload = reference.workload
        with tempfile.TemporaryDirectory(dir=reference.model.parent) as scratch:
            quantized = quantize(workload, reference.model, Path(scratch), self.dynamic)
            record["remark"] = f"{quantized.int8_layers} of {quantized.layers} layers in int8"
            for index in indices:
                output = quantized.run(workload.evaluation[index])
                record["calls"][str(index)] = astuple(reference.compare(index, output))


ONNXRUNTIME_PACKAGES = ("onnxruntime", "onnx", "onnxscript")
PT2E_PACKAGES = ("torchao", "executorch")
PEERS = {
    "ort-static": Peer("peer_onnxruntime", ONNXRUNTIME_PACKAGES, dynamic=False),
    "ort-dynamic": Peer("peer_onnxruntime", ONNXRUNTIME_PACKAGES, dynamic=True),
    "pt2e-static": Peer("peer_pt2e", PT2E_PACKAGES, dynamic=False),
    "pt2e-dynamic": Peer("peer_pt2e", PT2E_PACKAGES, dynamic=True),
    "nncf": Peer("peer_openvino", ("openvino", "nncf"), dynamic=False),
}
# The suffix of each one's file, and its flags.
Q8C_SYSTEMS = {
    "q8c": (".q8p", []),
    "q8c-generic": (".q8p", ["--target", "generic"]),
    "q8c-pte": (".pte", []),
    "q8c-onnx": (".onnx", []),
}
