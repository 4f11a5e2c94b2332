"""Runs recorded calls through q8c as a JSON graph, and compares the results."""

import json
import math
import shutil
import subprocess
from dataclasses import dataclass
from typing import Literal

import numpy as np
from calls import Call, Symbolic, describe
from limits import defined_part

RELATIVE_TOLERANCE = 1e-4
ABSOLUTE_TOLERANCE = 1e-5
TIMEOUT_SECONDS = 60


@dataclass
class Case:
    call: Call
    # What the tensors are: all inputs, all constants, constants after the first, or all inputs
    # with a dynamic size.
    mode: Literal["inputs", "constants", "weights", "dynamic"]

    @property
    def runs(self):
        """The graph runs twice, which also shows whether a session keeps what it should not."""
        runs = self.call.runs
        return runs[0], runs[-1 if self.mode == "dynamic" else 0]


@dataclass
class Fault:
    kind: Literal["refused", "crashed", "wrong"]
    message: str


def as_reals(array):
    return np.stack([array.real, array.imag], -1) if np.iscomplexobj(array) else array


class Graph:
    """Holds a node for each case. Data and expected results come in pairs, one for each run."""

    def __init__(self, cases):
        self.document = {"symbols": {}, "inputs": [], "nodes": [], "outputs": ["zero"]}
        self.feeds = {}
        self.weights = {}
        # For each output after "zero": the index of its case, a label, and the expected pair.
        self.expectations = []
        self.add_input("zero", [np.zeros((), np.int64)] * 2)
        for index, case in enumerate(cases):
            self.add_case(index, case)

    def add_input(self, name, pair, symbol=None):
        shape = []
        for size, other in zip(pair[0].shape, pair[1].shape, strict=True):
            shape.append(size if size == other else symbol)
            if size != other:
                self.document["symbols"][symbol] = {"min": size, "max": other}
        self.document["inputs"].append({"name": name, "dtype": str(pair[0].dtype), "shape": shape})
        self.feeds[name] = pair

    def add_node(self, name, op, args, kwargs=None):
        self.document["nodes"].append(
            {"name": name, "op": op, "args": args, "kwargs": kwargs or {}}
        )

    def add_output(self, name, index, label, pair):
        if not isinstance(pair[0], np.ndarray):
            # Only tensors can be outputs.
            self.add_node(f"{name}_tensor", "aten.add.Tensor", ["zero", name])
            name = f"{name}_tensor"
            pair = [np.array(x, np.float32 if isinstance(x, float) else np.int64) for x in pair]
        self.document["outputs"].append(name)
        self.expectations.append((index, label, [as_reals(array) for array in pair]))

    def add_case(self, index, case):
        tensors = []

        def encode(name, pair, is_written):
            value = pair[0]
            if isinstance(value, list):
                items = enumerate(zip(*pair, strict=True))
                return [encode(f"{name}_{i}", item, is_written) for i, item in items]
            if isinstance(value, Symbolic):
                ruler = f"{name}_ruler"
                self.add_input(ruler, [np.zeros(x.value, bool) for x in pair], f"n_{name}")
                self.add_node(name, "aten.sym_size.int", [ruler, 0])
                return name
            if not isinstance(value, np.ndarray):
                return (
                    str(value) if isinstance(value, float) and not math.isfinite(value) else value
                )
            if np.iscomplexobj(value):
                pairs = encode(f"{name}_pairs", [as_reals(array) for array in pair], False)
                self.add_node(f"{name}_view", "aten.view_as_complex.default", [pairs])
                self.add_node(name, "aten.clone.default", [f"{name}_view"])
                return name
            if not is_written and (
                case.mode == "constants" or (case.mode == "weights" and tensors)
            ):
                self.weights[name] = value
            else:
                self.add_input(name, pair, f"n{index}")
            tensors.append(name)
            return name

        first, second = case.runs
        arguments = {
            key: encode(f"c{index}_{key}", (value, second.arguments[key]), key in first.written)
            for key, value in first.arguments.items()
        }
        names = [f"c{index}_result{i}" for i in range(len(first.results))]
        args = [value for key, value in arguments.items() if isinstance(key, int)]
        self.add_node(names, case.call.op, args, None if args else arguments)
        for i, name in enumerate(names):
            if first.results[i] is not None and defined_part(case.call, i, 0) != "nothing":
                self.add_output(name, index, i, (first.results[i], second.results[i]))
        for key, value in first.written.items():
            self.add_output(arguments[key], index, key, (value, second.written[key]))

    def write(self, folder):
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "inputs").mkdir(parents=True)
        if self.weights:
            np.savez(folder / "weights.npz", **self.weights)
            self.document["weights"] = "weights.npz"
        (folder / "graph.json").write_text(json.dumps(self.document))
        for run in range(2):
            np.savez(folder / f"inputs/{run}.npz", **{k: v[run] for k, v in self.feeds.items()})


def difference(actual, expected, call, compare_values):
    """Says how the arrays differ, or returns None."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"is {describe(actual)}, not {describe(expected)}"
    if not compare_values:
        return None
    if expected.dtype == np.float32:
        # The rounding error of a sum follows the size of its terms, not of its result.
        scale = 1 if call.is_pointwise else np.abs(expected[np.isfinite(expected)]).max(initial=1)
        agrees = np.isclose(
            actual, expected, RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE * scale, equal_nan=True
        )
    else:
        agrees = actual == expected
    if agrees.all():
        return None
    place = tuple(np.argwhere(~agrees)[0].tolist())
    return (
        f"has {actual[place]!s}, not {expected[place]!s}, at {list(place)} "
        f"({np.count_nonzero(~agrees)} of {agrees.size} differ)"
    )


def run_elsewhere(backend, folder):
    """Gives the outputs of each run, from the runtime that a back end writes for."""
    feeds = [dict(np.load(folder / f"inputs/{run}.npz")) for run in range(2)]
    if backend == "onnx":
        import onnx
        import onnxruntime

        onnx.checker.check_model(folder / "program", full_check=True)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(folder / "program", options)
        return [session.run(None, feed) for feed in feeds]

    import executorch.kernels.quantized  # noqa: F401
    import torch
    from executorch.runtime import Runtime

    program = Runtime.get().load_program(folder / "program")
    method = program.load_method("forward")

    def dense(array):
        # NumPy gives an empty array strides of 0, on which ExecuTorch aborts.
        return torch.from_numpy(array).clone(memory_format=torch.contiguous_format)

    calls = ([dense(array) for array in feed.values()] for feed in feeds)
    return [[output.numpy().copy() for output in method.execute(call)] for call in calls]


def replay(q8c, cases, folder, backend="cpu"):
    """Returns a Fault or None for each case. A graph that does not run fails all of its cases."""
    graph = Graph(cases)
    graph.write(folder)
    command = [q8c, "run", "graph.json", "--input", "inputs", "-o", "outputs", "--allow-clipping"]
    if backend != "cpu":
        command = [q8c, "compile", "graph.json", "--mode=float", "--backend", backend, "-oprogram"]
    try:
        process = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        return [Fault("crashed", f"no result after {TIMEOUT_SECONDS} s")] * len(cases)
    if process.returncode == 1:
        return [Fault("refused", process.stderr.strip())] * len(cases)
    if process.returncode != 0:
        return [Fault("crashed", f"status {process.returncode} {process.stderr.strip()}")] * len(
            cases
        )
    if backend == "cpu":
        results = [list(np.load(folder / f"outputs/{run}.npz").values()) for run in range(2)]
    else:
        try:
            results = run_elsewhere(backend, folder)
        except Exception as error:
            return [Fault("crashed", str(error))] * len(cases)

    faults = [None] * len(cases)
    for run, outputs in enumerate(results):
        # The inputs that were written to follow once more.
        listed = outputs[1 : len(graph.document["outputs"])]
        for actual, (index, label, pair) in zip(listed, graph.expectations, strict=True):
            call = cases[index].call
            compare_values = defined_part(call, label, run) == "values"
            message = difference(actual, pair[run], call, compare_values)
            if message and not faults[index]:
                faults[index] = Fault("wrong", f"in run {run}, result {label} {message}")
    return faults
