"""`cmake --install`, and the examples built against it in another folder."""

import json
import os
import pty
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
from conftest import BUILD


@pytest.fixture(scope="module")
def examples(tmp_path_factory, root, environment, run):
    folder = tmp_path_factory.mktemp("examples")
    shutil.copytree(root / "examples", folder, dirs_exist_ok=True)
    run("cmake", "-S", folder, "-B", folder / "build", env=environment)
    run("cmake", "--build", folder / "build", env=environment)
    return folder


def test_the_examples_pass_their_golden_tests(examples, run):
    assert "0 tests failed out of 3" in run("ctest", "--output-on-failure", cwd=examples / "build")


def test_cpp_and_c_applications_give_the_commands_result(examples, prefix, run):
    demo = examples / "build/fashion_mnist/fashion_mnist_demo"
    assert "int8" in run(demo, "fashion_mnist", "model.q8p", cwd=examples)
    np.save(examples / "grey.npy", np.full((1, 1, 28, 28), 0.5, np.float32))
    run(prefix / "bin/q8c", "run", "model.q8p", "--input", "grey.npy", "-o", "y.npz", cwd=examples)
    expected = [f"{score:.4f}" for score in np.load(examples / "y.npz")["output_0"][0]]
    for name in ("classify", "classify_c"):
        application = examples / "build/application" / name
        assert run(application, "model.q8p", cwd=examples).split() == expected
        assert "missing.q8p" in run(application, "missing.q8p", cwd=examples, status=1)


def test_the_wheel_takes_the_same_plugins(examples, q8c):
    program = q8c.compile(
        examples / "backend/golden.json",
        examples / "backend/samples.npy",
        load_plugin=examples / "build/backend/libassembly_backend.so",
        backend="npu",
    )
    program.save(examples / "model.npu")
    assert (examples / "model.npu").read_text() == (examples / "backend/golden.txt").read_text()


def test_the_runtime_is_small_and_stands_alone(prefix, run):
    [library] = prefix.glob("lib*/libq8c_runtime.so")
    assert library.stat().st_size < 3_000_000
    assert "llvm" not in run("nm", "--dynamic", library).lower()
    needed = set(re.findall(r"NEEDED\s+lib([a-z_+]+)", run("objdump", "-p", library)))
    assert needed <= {"c", "dl", "fmt", "gcc_s", "m", "pthread", "stdc++"}


@pytest.mark.parametrize("name", ["runtime", "compiler"])
def test_a_library_has_a_versioned_soname_and_exports_its_api(prefix, run, name):
    [library] = prefix.glob(f"lib*/libq8c_{name}.so")
    assert re.search(rf"SONAME\s+libq8c_{name}\.so\.\d", run("objdump", "-p", library))
    exported = run("nm", "--dynamic", "--defined-only", "--demangle", library).splitlines()
    public = [line.split(maxsplit=2)[2] for line in exported if "@@Q8C_0" in line]
    assert len(public) > 50 and len(exported) - len(public) < 60
    headers = "".join(path.read_text() for path in (prefix / "include").rglob("*.h"))
    declared = set(re.findall(r"\w+", headers))
    for symbol in public:
        qualified = re.search(r"q8c[\w:]*", symbol)[0]
        assert set(filter(None, qualified.split("::"))) <= declared, symbol


def test_a_project_gets_only_a_version_with_the_same_soname(tmp_path, prefix, environment, run):
    major, minor = map(int, run(prefix / "bin/q8c", "--version").split()[1].split(".")[:2])
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(user CXX)\n"
        "find_package(q8c ${WANTED} REQUIRED COMPONENTS runtime)\n"
    )
    for wanted, status in ((f"{major}.{minor}", 0), ("0.0", 1)):
        run("cmake", ".", f"-DWANTED={wanted}", cwd=tmp_path, env=environment, status=status)


def test_the_runtime_is_found_without_llvm(tmp_path, root, environment, run):
    no_llvm = "-DCMAKE_DISABLE_FIND_PACKAGE_LLVM=ON"
    run("cmake", root / "examples/application", no_llvm, cwd=tmp_path, env=environment)
    (tmp_path / "pass").mkdir()
    pass_example = root / "examples/fusion_pass"
    error = run("cmake", pass_example, no_llvm, cwd=tmp_path / "pass", env=environment, status=1)
    assert "q8c::compiler needs" in error


def install_without(library: str, folder: Path) -> list[str | Path]:
    """The command that installs the build as if it lacked a library."""
    script = (BUILD / "cmake_install.cmake").read_text()
    if f"/lib{library}." not in script:
        pytest.skip(f"this build has no {library}")
    (folder / "install.cmake").write_text(script.replace(f"/lib{library}.", "/libunbuilt."))
    return ["cmake", f"-DCMAKE_INSTALL_PREFIX={folder / 'prefix'}", "-P", folder / "install.cmake"]


def test_an_installation_does_without_an_unbuilt_cuda_library(
    tmp_path: Path, run: Callable[..., str]
) -> None:
    cmake, *arguments = install_without("q8c_cuda", tmp_path)
    assert "--target q8c_product" in run(cmake, *arguments)
    names = {path.name for path in (tmp_path / "prefix").rglob("*")}
    assert {"q8c", "q8cConfig.cmake", "LICENSE"} <= names
    assert not [name for name in names if "cuda" in name]
    assert "is not built" in run(cmake, "-DCOMPONENT=cuda", *arguments, status=1)


def test_installing_an_unbuilt_compiler_says_what_to_build(
    tmp_path: Path, run: Callable[..., str]
) -> None:
    assert "q8c_product" in run(*install_without("q8c_compiler", tmp_path), status=1)
    assert not (tmp_path / "prefix").exists()


def test_installed_headers_include_no_others(prefix):
    headers = list((prefix / "include").rglob("*.h"))
    assert len(headers) > 30
    for header in headers:
        for name in re.findall(r'#include "(.+)"', header.read_text()):
            assert (prefix / "include" / name).exists(), header


def on_terminal(command, **variables):
    reader, terminal = pty.openpty()
    plain = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    subprocess.run(command, stderr=terminal, env=plain | {"TERM": "xterm"} | variables)
    os.write(terminal, b"end")
    text = os.read(reader, 1 << 16)
    while not text.endswith(b"end"):
        text += os.read(reader, 1 << 16)
    return text.decode()


def test_colour_and_progress_are_for_terminals(tmp_path, root, prefix):
    command = [prefix / "bin/q8c", "explain", tmp_path / "missing.pt2"]
    assert "\033[1;31m" in on_terminal(command)
    assert "\033" not in on_terminal(command, NO_COLOR="1")
    assert "\033" not in subprocess.run(command, capture_output=True, text=True).stderr

    example = root / "examples/backend"
    command[2:] = [example / "golden.json", "--calib", example / "samples.npy"]
    assert "Calibrating" in on_terminal(command)
    assert on_terminal(command, TERM="dumb") == "end"
    assert subprocess.run(command, capture_output=True, text=True).stderr == ""


def test_graphviz_reads_what_opt_writes(tmp_path, prefix, run):
    name = 'a "b" \\ &lt; {c}'
    graph = {
        "inputs": [{"name": "x", "shape": [2]}],
        "nodes": [
            {"name": name, "op": "aten.exp", "args": ["x"], "module": f"outer.{name}"},
            {"name": "y", "op": "aten.add", "args": [name, "x"], "module": "outer"},
        ],
        "outputs": ["y"],
    }
    (tmp_path / "g.json").write_text(json.dumps(graph))
    run(prefix / "bin/q8c", "opt", "g.json", "-o", "g.dot", cwd=tmp_path)
    drawing = json.loads(run("dot", "-Tjson", "g.dot", cwd=tmp_path))
    texts = [[op.get("text") for op in item["_ldraw_"]] for item in drawing["objects"]]
    assert sum(name in each for each in texts) == 2
    assert len(drawing["edges"]) == 4
