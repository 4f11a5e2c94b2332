"""Prepares what the speed benchmark times: one input, and each system's int8 model for it."""

import importlib
import shutil
import tempfile
import traceback
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from harness import Q8c, Q8cError, prepare, save_calls
from systems import ONNXRUNTIME_PACKAGES, PT2E_PACKAGES, describe, installed_versions
from workloads import WORKLOADS, Call, Workload

TOKENS = 128
PEER_SAMPLES = 8


class CannotRunError(Exception):
    """A system cannot run a model, for the reason in the message."""


@dataclass(frozen=True)
class Peer:
    # Imported only when the cache lacks a model. Has write(workload, export, path, *options).
    module: str
    packages: tuple[str, ...]
    suffix: str
    options: tuple[bool, ...] = ()


PEERS = {
    "ort-static": Peer("peer_onnxruntime", ONNXRUNTIME_PACKAGES, ".onnx", (False,)),
    "ort-dynamic": Peer("peer_onnxruntime", ONNXRUNTIME_PACKAGES, ".onnx", (True,)),
    "openvino": Peer("peer_openvino", ("openvino", "nncf"), ".xml"),
    "executorch": Peer("peer_executorch", PT2E_PACKAGES, ".pte"),
}


def evenly_spaced(calls: list[Call], count: int) -> list[Call]:
    return calls[:: max(1, len(calls) // count)][:count]


def full_windows(calls: list[Call]) -> list[Call]:
    """Joins the sentences, and cuts them into calls that have no padding."""
    tokens = np.concatenate([call["input_ids"][call["attention_mask"] == 1] for call in calls])
    windows = tokens[: len(tokens) - len(tokens) % TOKENS].reshape(-1, 1, TOKENS)
    return [{"input_ids": window, "attention_mask": np.ones_like(window)} for window in windows]


class Case:
    """One model at fixed shapes. PyTorch loads it only if a file is missing from the cache."""

    def __init__(self, name: str, data: Path, work: Path) -> None:
        self.name, self.data = name, data
        self.export = work / name / "model.pt2"
        self.folder = work / name / "speed"
        self.input = self.folder / "input.npz"
        self.float_output = self.folder / "float.npy"
        remark = self.folder / "remark.txt"
        if not (
            self.export.exists()
            and remark.exists()
            and remark.stat().st_mtime >= self.export.stat().st_mtime
        ):
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder.mkdir(parents=True)
            self.write_data()
            remark.write_text(self.workload.remark)
        self.title = f"{name} ({text})" if (text := remark.read_text()) else name

    @cached_property
    def workload(self) -> Workload:
        workload = WORKLOADS[self.name](self.data)
        prepare(workload, self.export.parent)
        if workload.max_length is None:
            return workload
        return replace(
            workload,
            calibration=full_windows(workload.calibration),
            evaluation=full_windows(workload.evaluation),
            max_length=None,
        )

    def write_data(self) -> None:
        call = self.workload.evaluation[0]
        np.savez(self.input, allow_pickle=False, **call)
        np.save(self.float_output, self.workload.first_output(self.workload.module, call))
        if "input_ids" in call:
            save_calls(self.folder / "calibration", self.workload.calibration)

    def q8c_program(self, q8c: Q8c, reuse: bool) -> Path:
        program = self.folder / "model.q8p"
        if reuse and program.exists():
            return program
        calibration, flags = self.export.parent / "calibration", []
        with np.load(self.input) as call:
            if "input_ids" in call:
                calibration = self.folder / "calibration"
                flags = [f"--shape={name}=1x{TOKENS}" for name in call]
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
