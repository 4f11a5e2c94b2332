"""The command, Python and C++ are one compiler: each option gives the same bytes in all three.

tests/api/compile_with.cpp has C++'s spelling of each case.
"""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.export.pt2_archive._package import package_pt2

BUILD = Path(os.environ.get("Q8C_BUILD", Path(__file__).parents[2] / "build")).resolve()
FIXED = {"x": (2, 3, 8, 8)}

# By option: the keywords, which are the flags too.
CASES = {
    "backend": {"backend": "vulkan"},
    "target": {"target": "generic"},
    "fp16": {"backend": "qnn", "fp16": True, "shape": FIXED},
    "effort": {"effort": "fast"},
    "threads": {"threads": 3},
    "load_plugin": {"load_plugin": "plugin.so"},
    "report": {"report": "beside.json"},
    "require_int8": {"require_int8": ["conv2d", "linear"]},
    "method": {"method": "second"},
    "outputs": {"outputs": "conv2d"},
    "shape": {"shape": FIXED},
    "max_shape": {"backend": "xnnpack", "max_shape": {"x": (5, 3, 8, 8)}},
    "batch": {"batch": 5, "observer": "moving_average"},
    "max_samples": {"max_samples": 7},
    "statistics": {"statistics": "seen.npz"},
    "save_statistics": {"save_statistics": "beside.npz"},
    "resize": {"resize": (8, 8)},
    "crop": {"crop": 8},
    "interpolation": {"resize": 8, "interpolation": "nearest"},
    "mean": {"crop": 8, "mean": (0.485, 0.456, 0.406)},
    "std": {"crop": 8, "std": 0.229},
    "recipe": {"recipe": "recipe.json"},
    "preset": {"preset": "xnnpack"},
    "keep_float": {"keep_float": "linear"},
    "mode": {"mode": "dynamic"},
    "observer": {"observer": "moving_average"},
    "weight_bits": {"weight_bits": 4},
    "activation_bits": {"activation_bits": 16},
    "symmetric": {"symmetric": True},
    "per_tensor": {"per_tensor": True},
    "int8_inputs": {"int8_inputs": True},
    "int8_outputs": {"int8_outputs": True},
    "min_sqnr": {"min_sqnr": 90},
    "max_drop": {"max_drop": 0, "labels": "labels.npy"},
    "validate": {"min_sqnr": 90, "validate": "other.npy"},
    "labels": {"max_drop": 1, "validate": "other.npy", "labels": "labels.npy"},
}
ON_IMAGES = {"resize", "crop", "interpolation", "mean", "std"}
# These need not change the program.
WITHOUT_EFFECT = {
    "target",
    "threads",
    "report",
    "require_int8",
    "save_statistics",
    "max_drop",
    "labels",
}


def flags_of(keywords):
    for name, value in keywords.items():
        yield "--" + name.replace("_", "-")
        if isinstance(value, dict):
            yield from (f"{port}={'x'.join(map(str, sizes))}" for port, sizes in value.items())
        elif isinstance(value, list | tuple):
            yield ",".join(map(str, value))
        elif value is not True:
            yield value


@pytest.fixture(scope="module")
def folder(tmp_path_factory, prefix, run):
    folder = tmp_path_factory.mktemp("front_ends")
    torch.manual_seed(0)
    nn = torch.nn

    def export():
        layers = [nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(288, 10)]
        shapes = [{0: torch.export.Dim.DYNAMIC}]
        model = nn.Sequential(*layers)
        model.forward = lambda x: nn.Sequential.forward(model, x)
        return torch.export.export(model, (torch.randn(2, 3, 8, 8),), dynamic_shapes=shapes)

    torch.export.save(export(), folder / "model.pt2")
    package_pt2(str(folder / "two.pt2"), exported_programs={"first": export(), "second": export()})
    generator = np.random.default_rng(0)
    for name in ("data", "other"):
        np.save(folder / f"{name}.npy", generator.standard_normal((400, 3, 8, 8), np.float32))
    np.save(folder / "labels.npy", generator.integers(10, size=400))
    (folder / "images").mkdir()
    for index in range(8):
        pixels = generator.integers(256, size=12 * 12 * 3, dtype=np.uint8).tobytes()
        (folder / f"images/{index}.ppm").write_bytes(b"P6 12 12 255\n" + pixels)
    (folder / "recipe.json").write_text(json.dumps({"global": {"correct_bias": False}}))
    shutil.copy(BUILD / "lib/libnpu_quantizer.so", folder / "plugin.so")
    compile_ = [prefix / "bin/q8c", "compile", "model.pt2", "--calib"]
    run(*compile_, "other.npy", "--save-statistics", "seen.npz", "-o", "other.q8p", cwd=folder)
    run(*compile_, "data.npy", "-o", "default.q8p", cwd=folder)
    return folder


def test_every_option_has_a_case(q8c, prefix, run):
    assert CASES.keys() == q8c._options.Options.__annotations__.keys()
    words = re.findall(r"--([a-z0-9-]+)", run(prefix / "bin/q8c", "compile", "--help"))
    flags = {word.replace("-", "_") for word in words}
    assert flags - {"help", "output", "calib"} == CASES.keys()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("option", CASES)
def test_all_front_ends_write_the_same_bytes(option, folder, q8c, prefix, run, monkeypatch):
    monkeypatch.chdir(folder)
    keywords = CASES[option]
    model = "two.pt2" if option == "method" else "model.pt2"
    data = "images" if option in ON_IMAGES else "data.npy"
    output = Path(option).with_suffix({"fp16": ".onnx", "max_shape": ".pte"}.get(option, ".q8p"))

    def taken_files():
        paths = [output, *Path().glob("beside.*")]
        contents = [path.read_bytes() for path in paths]
        for path in paths:
            path.unlink()
        return contents

    run(prefix / "bin/q8c", "compile", model, "--calib", data, "-o", output, *flags_of(keywords))
    expected = taken_files()
    q8c.compile(model, data, **keywords).save(output)
    assert taken_files() == expected
    run(BUILD / "bin/compile_with", option, model, output, data)
    assert taken_files() == expected
    assert option in WITHOUT_EFFECT or expected[0] != Path("default.q8p").read_bytes()
