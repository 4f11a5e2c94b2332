"""--int8-inputs and --int8-outputs in a .pte and an .onnx, with the scales that the file states."""

import json

import numpy as np
import onnx
import pytest
import torch
from comparing import sqnr_db
from executorch.exir.passes.quantize_io_pass import get_config_method_name
from executorch.exir.scalar_type import ScalarType
from executorch.runtime import Runtime, Verification
from exporting import Module, export
from loading import quiet_session, rewritten
from torch.export.pt2_archive._package import package_pt2

BOTH = ["--int8-inputs", "--int8-outputs"]
EACH_FORMAT = pytest.mark.parametrize("suffix", ["pte", "onnx"])


class Pte:
    def __init__(self, path, method=None):
        self.program = Runtime.get().load_program(
            path, verification=Verification.InternalConsistency
        )
        self.prefix, self.method = method, self.program.load_method(method or "forward")

    def fact(self, side, index, key):
        name = get_config_method_name(self.prefix, side, index, key)
        known = name in self.program.method_names
        return self.program.load_method(name).execute([])[0] if known else None

    def levels(self, side, index):
        scale = self.fact(side, index, "scale")
        return scale and (scale, self.fact(side, index, "zp"))

    def run(self, arrays):
        outputs = self.method.execute([torch.from_numpy(array) for array in arrays])
        return [output.numpy().copy() for output in outputs]


class Onnx:
    def __init__(self, path):
        onnx.checker.check_model(path, full_check=True)
        self.session = quiet_session(path)
        self.ports = {"input": self.session.get_inputs(), "output": self.session.get_outputs()}

    def levels(self, side, index):
        facts, name = self.session.get_modelmeta().custom_metadata_map, self.ports[side][index].name
        scale = facts.get(f"{name}.scale")
        return scale and (float(scale), int(facts[f"{name}.zero_point"]))

    def run(self, arrays):
        names = [port.name for port in self.ports["input"]]
        return self.session.run(None, dict(zip(names, arrays, strict=False)))


def load(path):
    return Pte(path) if path.suffix == ".pte" else Onnx(path)


def quantized(x, levels):
    return np.clip(np.round(x / levels[0]) + levels[1], -128, 127).astype(np.int8) if levels else x


def in_floats(loaded, call):
    """The outputs as floats, and the dtypes of all ports."""
    inputs = [quantized(x, loaded.levels("input", i)) for i, x in enumerate(call.values())]
    outputs, floats = loaded.run(inputs), []
    for index, output in enumerate(outputs):
        levels = loaded.levels("output", index)
        floats.append((output.astype(np.float32) - levels[1]) * levels[0] if levels else output)
    return floats, [array.dtype.name for array in inputs + outputs]


def check(q8c, program, model, calls, least_db, dtypes=None):
    loaded = load(program)
    for call, wanted in zip(calls, q8c.run(model, calls), strict=True):
        floats, found = in_floats(loaded, call)
        assert found == (dtypes or ["int8"] * len(found))
        for want, got in zip(wanted, floats, strict=True):
            assert got.shape == want.shape and sqnr_db(want, got) > least_db


@EACH_FORMAT
def test_a_network(q8c, suffix):
    model = q8c.archives / "mobile_net.pt2"
    calls = [{"x": np.load(model.with_suffix(".npz"))["x"].astype(np.float32)}]
    program, report = q8c.compile(model, f"m.{suffix}", *BOTH, calibration=calls)
    assert report["macs"]["int8"] == report["macs"]["total"]
    check(q8c, program, model, calls, 20)


@EACH_FORMAT
@pytest.mark.parametrize(
    "nodes",
    [
        [("y", "linear", "x", "w")],
        [("y", "sigmoid", "x")],
        [("y", "relu", "x")],
        [("y", "flip", "x", [1])],
        [("y", "permute", "x", [1, 0])],
        [("a", "linear", "x", "w"), ("y", "cumsum", "a", 1)],
        [("a", "slice", "x", 1, 0, 8), ("y", "add", "a", "a")],
    ],
    ids=lambda nodes: nodes[-1][1],
)
def test_what_lies_between_the_ports(q8c, normal, nodes, suffix):
    model = q8c.graph({"x": ["n", 16]}, nodes, {"w": normal(8, 16)}, symbols={"n": {"max": 40}})
    x = normal(40, 16) + 1
    program, _ = q8c.compile(model, f"m.{suffix}", *BOTH, calibration=[{"x": x}])
    check(q8c, program, model, [{"x": x[:7]}, {"x": x}], 30)


@EACH_FORMAT
def test_only_the_named_ports_are_int8(q8c, normal, suffix):
    nodes = [
        ("y", "linear", "x", "w"),
        ("next", "linear", "y", "w"),
        ("soft", "softmax.int", "y", 1),
        ("z", "linear", "other", "w"),
    ]
    inputs = {"other": [8, 16], "x": [8, 16], "unused": [2]}
    outputs = ["z", "y", {"name": "same", "value": "y"}, "next", "soft"]
    model = q8c.graph(inputs, nodes, {"w": normal(16, 16) / 8}, outputs)
    recipe = {"int8_inputs": ["x", "unused"], "int8_outputs": ["output_1", "output_3"]}
    (q8c.folder / "r.json").write_text(json.dumps(recipe))
    call = {name: normal(*shape) for name, shape in inputs.items()}
    program, _ = q8c.compile(model, f"m.{suffix}", "--recipe=r.json", calibration=[call])
    dtypes = ["float32", "int8", "int8", "float32", "int8", "float32", "int8", "float32"]
    check(q8c, program, model, [call], 28, dtypes)

    call["other"][0, 0] = np.nan
    with pytest.raises(Exception, match=r"holds a NaN|execute"):
        in_floats(load(program), call)


@EACH_FORMAT
def test_every_level_passes_unchanged(q8c, normal, suffix):
    model = q8c.graph({"x": [256]}, [("y", "flip", "x", [0])])
    program, _ = q8c.compile(model, f"m.{suffix}", *BOTH, calibration=[{"x": normal(256) + 1}])
    loaded, levels = load(program), np.arange(-128, 128, dtype=np.int8)
    assert loaded.levels("input", 0) == loaded.levels("output", 0)
    np.testing.assert_array_equal(loaded.run([levels])[0], levels[::-1])


def test_a_pte_describes_its_ports_as_executorch_does(q8c):
    x, layers = torch.randn(32, 8), {"narrow": torch.nn.Linear(8, 3), "wide": torch.nn.Linear(8, 5)}
    programs = {name: torch.export.export(layer, (x,)) for name, layer in layers.items()}
    package_pt2(str(q8c.folder / "m.pt2"), exported_programs=programs)
    np.save(q8c.folder / "x.npy", x.numpy())
    program, _ = q8c.compile("m.pt2", "m.pte", *BOTH, *(f"--calib={n}=x.npy" for n in layers))
    for name, layer in layers.items():
        loaded = Pte(rewritten(program), name)
        facts = [loaded.fact("output", 0, key) for key in ("quant_min", "quant_max", "dtype")]
        assert facts == [-128, 127, ScalarType.CHAR]
        [got], dtypes = in_floats(loaded, {"x": x.numpy()})
        assert dtypes == ["int8"] * 2 and sqnr_db(layer(x).detach().numpy(), got) > 30


@EACH_FORMAT
def test_an_input_that_the_model_writes_is_refused(q8c, normal, suffix):
    model = export(q8c, Module(lambda _, x: x.add_(1) * 2), torch.ones(4))
    data = q8c.save([{"x": normal(4)}])
    error = q8c("compile", model, f"-om.{suffix}", "--int8-inputs", "--calib", data, status=1)
    assert "input 'x' cannot be int8" in error
