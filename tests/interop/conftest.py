"""The fixtures of the tests in which q8c's files meet other tools."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

pytest.register_assert_rewrite("comparing", "loading")

ROOT = Path(__file__).resolve().parents[2]


class Q8c:
    """The command, in a folder of its own."""

    archives = ROOT / "tests/data/archives"

    def __init__(self, folder):
        self.folder = folder
        self.binary = Path(os.environ.get("Q8C", ROOT / "build/bin/q8c")).resolve()
        self.stderr = ""

    def __call__(self, *arguments, status=0, **options):
        """Returns stdout, or stderr for a command that should fail."""
        command = [self.binary, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **options)
        self.stderr = done.stderr
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    def start(self, *arguments):
        return subprocess.Popen([self.binary, *map(str, arguments)], cwd=self.folder)

    def graph(self, inputs, nodes, weights=None, outputs=("y",), symbols=None):
        """Writes a JSON graph. Inputs are shapes by name, and nodes (name, ATen op, *arguments)."""
        document = {
            "symbols": symbols or {},
            "inputs": [{"name": name, "shape": shape} for name, shape in inputs.items()],
            "nodes": [
                {"name": name, "op": f"aten.{op}", "args": args} for name, op, *args in nodes
            ],
            "outputs": list(outputs),
        }
        if weights:
            arrays = {name: np.asarray(value, np.float32) for name, value in weights.items()}
            np.savez(self.folder / "weights.npz", **arrays)
            document["weights"] = "weights.npz"
        (self.folder / "graph.json").write_text(json.dumps(document))
        return self.folder / "graph.json"

    def save(self, calls):
        folder = self.folder / f"calls{len(list(self.folder.iterdir()))}"
        folder.mkdir()
        for index, call in enumerate(calls):
            np.savez(folder / f"{index:03}.npz", **call)
        return folder

    def compile(self, model, output, *flags, calibration=None):
        """Returns the program and the report."""
        data = ["--calib", self.save(calibration)] if calibration else []
        self("compile", model, "-o", output, "--report", "report.json", *data, *flags)
        return self.folder / output, json.loads((self.folder / "report.json").read_text())

    def run(self, model, calls):
        """The outputs of each call on q8c's own executor."""
        inputs = self.save(calls)
        outputs = inputs.with_suffix(".out")
        self("run", model, "--input", inputs, "-o", outputs)
        return [list(np.load(path).values()) for path in sorted(outputs.iterdir())]


@pytest.fixture
def q8c(tmp_path):
    return Q8c(tmp_path)


@pytest.fixture
def normal():
    generator = np.random.default_rng(0)
    return lambda *shape: generator.standard_normal(shape, np.float32)
