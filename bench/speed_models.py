"""Prepares what the speed benchmark times: one input, and each system's int8 model for it."""

import importlib
import json
import shutil
import tempfile
import traceback
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from harness import Q8c, Q8cError, prepare, save_calls
from systems import ONNXRUNTIME_PACKAGES, PT2E_PACKAGES, describe, installed_versions
from workloads import WORKLOADS, Call, Workload

TOKENS = 128
PEER_SAMPLES = 8
ACCURACY_SAMPLES = 100
MAX_TEXT_SAMPLES = 16
# A number after the workload's name is a length of text other than TOKENS.
MODELS = [
    *("resnet18", "resnet50", "mobilenetv2", "mobilenetv3", "efficientnet", "unet"),
    *("minilm-16", "minilm", "minilm-512", "distilbert", "vit", "whisper"),
]


class CannotRunError(Exception):
    """A system cannot run a model, for the reason in the message."""


@dataclass(frozen=True)
class Peer:
    # Imported only when the cache lacks a model. Has write(workload, export, path, *options).
    module: str
    packages: tuple[str, ...]
    suffix: str
    options: tuple[bool, ...] = ()
    # Its guide advises against it for convolutions, which it makes 30 times slower.
    is_for_transformers: bool = False


PEERS = {
    "ort-static": Peer("peer_onnxruntime", ONNXRUNTIME_PACKAGES, ".onnx", (False,)),
    "ort-dynamic": Peer("peer_onnxruntime", ONNXRUNTIME_PACKAGES, ".onnx", (True,), True),
    "openvino": Peer("peer_openvino", ("openvino", "nncf"), ".xml"),
    "executorch": Peer("peer_executorch", PT2E_PACKAGES, ".pte"),
}


def evenly_spaced(calls: list[Call], count: int) -> list[Call]:
    return calls[:: max(1, len(calls) // count)][:count]


def full_windows(calls: list[Call], length: int) -> list[Call]:
    """Joins the sentences, and cuts them into calls that have no padding."""
    tokens = np.concatenate([call["input_ids"][call["attention_mask"] == 1] for call in calls])
    windows = tokens[: len(tokens) - len(tokens) % length].reshape(-1, 1, length)
    return [{"input_ids": window, "attention_mask": np.ones_like(window)} for window in windows]


@dataclass(frozen=True)
class Facts:
    """What the benchmark needs to know of a workload without loading it."""

    remark: str
    is_transformer: bool
    classifies: bool


class Case:
    """One model at fixed shapes. PyTorch loads it only if a file is missing from the cache."""

    def __init__(self, name: str, data: Path, work: Path) -> None:
        self.name, self.data = name, data
        self.model, _, tokens = name.partition("-")
        self.tokens = int(tokens or TOKENS)
        self.export = work / self.model / "model.pt2"
        self.folder = work / self.model / f"speed{tokens}"
        self.samples = self.folder / "samples"
        self.input = self.samples / "0000.npz"
        self.float_outputs = self.folder / "float.npy"
        facts = self.folder / "facts.json"
        if not (
            self.export.exists()
            and facts.exists()
            and facts.stat().st_mtime >= self.export.stat().st_mtime
        ):
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder.mkdir(parents=True)
            facts.write_text(json.dumps(asdict(self.write_data())))
        self.facts = Facts(**json.loads(facts.read_text()))
        self.title = f"{name} ({self.facts.remark})" if self.facts.remark else name

    @cached_property
    def workload(self) -> Workload:
        workload = WORKLOADS[self.model](self.data)
        prepare(workload, self.export.parent)
        if workload.max_length is None:
            return workload
        calibration, evaluation = (
            evenly_spaced(full_windows(calls, self.tokens), MAX_TEXT_SAMPLES)
            for calls in (workload.calibration, workload.evaluation)
        )
        return replace(workload, calibration=calibration, evaluation=evaluation, max_length=None)

    def write_data(self) -> Facts:
        workload = self.workload
        calls = evenly_spaced(workload.evaluation, ACCURACY_SAMPLES)
        save_calls(self.samples, calls)
        np.save(self.float_outputs, [workload.first_output(workload.module, x) for x in calls])
        if "input_ids" in calls[0]:
            save_calls(self.folder / "calibration", workload.calibration)
        return Facts(workload.remark, workload.is_transformer, workload.classifies)

    def q8c_program(self, q8c: Q8c, reuse: bool) -> Path:
        program = self.folder / "model.q8p"
        if reuse and program.exists():
            return program
        calibration, flags = self.export.parent / "calibration", []
        with np.load(self.input) as call:
            if "input_ids" in call:
                calibration = self.folder / "calibration"
                flags = [f"--shape={name}=1x{self.tokens}" for name in call]
        program.unlink(missing_ok=True)
        try:
            q8c.call("compile", self.export, "--calib", calibration, "-o", program, *flags)
        except Q8cError as error:
            raise CannotRunError(str(error)) from error
        return program

    def peer_model(self, name: str, refresh: bool) -> Path:
        peer = PEERS[name]
        folder = self.folder / "_".join([name, *installed_versions(peer.packages)])
        model, failure = folder / f"model{peer.suffix}", folder / "failure.txt"
        if refresh:
            shutil.rmtree(folder, ignore_errors=True)
        if not folder.exists():
            samples = evenly_spaced(self.workload.calibration, PEER_SAMPLES)
            workload = replace(self.workload, calibration=samples)
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                unfinished = Path(scratch, name)
                unfinished.mkdir()
                try:
                    write = importlib.import_module(peer.module).write
                    write(workload, self.export, unfinished / model.name, *peer.options)
                except (ImportError, MemoryError, OSError) as error:
                    # The machine's fault, so the next run tries again.
                    raise CannotRunError(describe(error)) from error
                except Exception as error:
                    traceback.print_exc()
                    (unfinished / failure.name).write_text(describe(error))
                unfinished.rename(folder)
        if failure.exists():
            raise CannotRunError(failure.read_text())
        return model
