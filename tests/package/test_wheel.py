"""The wheel in a fresh virtual environment, without torch."""

import re
import shutil
import sys

import pytest

SCRIPT = """
import sys
import numpy as np
import q8c

images = np.load("test_images.npz")["images"]
program = q8c.compile("model.pt2", np.split(np.load("calibration.npz")["images"], 4))
program.save("python.q8p")
print((q8c.load("python.q8p")(images).argmax(1) == np.load("test_labels.npy")).mean())
assert "torch" not in sys.modules
"""


@pytest.fixture(scope="module")
def venv(tmp_path_factory, wheel, run):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/pip", "install", wheel)
    return folder


def test_the_module_and_the_command_compile_and_run_a_model(tmp_path, root, venv, run):
    shutil.copytree(root / "examples/fashion_mnist", tmp_path, dirs_exist_ok=True)
    assert float(run(venv / "bin/python", "-c", SCRIPT, cwd=tmp_path)) > 0.92
    command = venv / "bin/q8c"
    flags = ["--calib", "calibration.npz", "--batch", 32, "-o", "command.q8p"]
    assert "100% of" in run(command, "compile", "model.pt2", *flags, cwd=tmp_path)
    assert (tmp_path / "command.q8p").read_bytes() == (tmp_path / "python.q8p").read_bytes()
    run(command, "run", "command.q8p", "--input", "test_images.npz", "-o", "y.npz", cwd=tmp_path)
    assert "did you mean" in run(command, "compil", status=2)


def test_it_needs_only_the_c_and_cpp_runtimes(venv, run):
    [package] = venv.glob("lib/python*/site-packages/q8c")
    assert (package / "py.typed").exists() and (package / "_native.pyi").exists()
    for binary in (package / "q8c", *package.glob("_native*.so")):
        found = re.findall(r"lib([\w+]+)\S* => (\S+)", run("ldd", binary))
        outside = {name for name, path in found if not path.startswith(str(venv))}
        assert outside <= {"c", "dl", "gcc_s", "m", "pthread", "rt", "stdc++"}


def test_torch_can_be_imported_afterwards(environment, run):
    """This Python is conda's where micromamba is installed."""
    run(sys.executable, "-c", "import q8c, torch", env=environment)


@pytest.mark.parametrize(("revision", "is_conda"), [(29, True), (34, False)])
def test_an_old_or_foreign_cpp_runtime_is_left_alone(
    tmp_path, environment, run, revision, is_conda
):
    (tmp_path / "lib").mkdir()
    for name in ("libstdc++.so.6", f"libstdc++.so.6.0.{revision}"):
        (tmp_path / "lib" / name).write_text("loading this would fail")
    if is_conda:
        (tmp_path / "conda-meta").mkdir()
    script = "import sys; sys.base_prefix = sys.argv[1]; import q8c; print(q8c.load.__name__)"
    assert run(sys.executable, "-c", script, tmp_path, env=environment) == "load\n"


def test_it_keeps_to_the_stable_abi(wheel):
    assert ("-cp312-abi3-" in wheel.name) == (sys.version_info >= (3, 12))
