"""The GPU bundle, after it has been moved. Its long parts are those that ctest runs."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

Run = Callable[..., str]

NO_GPU = {"CUDA_VISIBLE_DEVICES": "-1", "VK_DRIVER_FILES": "/no/such/driver.json"}


@pytest.fixture(scope="module")
def build(root: Path) -> Path:
    return Path(os.environ.get("Q8C_BUILD", root / "build")).resolve()


@pytest.fixture(scope="module")
def bundle(run: Run, root: Path, build: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("bundle")
    run(root / "scripts/gpu-bundle", build, folder / "written")
    return (folder / "written").rename(folder / "moved elsewhere")


@pytest.fixture
def copy(bundle: Path, tmp_path: Path) -> Path:
    """A bundle whose programs a test may replace."""
    return shutil.copytree(bundle, tmp_path / "copy")


def start(bundle: Path, *arguments: str, **variables: str) -> tuple[int, str]:
    done = subprocess.run(
        [bundle / "run", *arguments],
        capture_output=True,
        text=True,
        cwd="/",
        env={"PATH": os.defpath} | variables,
    )
    return done.returncode, done.stdout + done.stderr


def replace(program: Path, script: str) -> None:
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)


def test_it_is_small_and_holds_every_program(bundle: Path, build: Path) -> None:
    assert sum(path.stat().st_size for path in bundle.rglob("*")) < 40e6
    names = {"cuda_gpu_test", "cuda_matmul_bench", "vulkan_test", "vulkan_bench"}
    built = {name for name in names if (build / "bin" / name).exists()}
    assert {path.name for path in (bundle / "bin").iterdir()} == built


def test_it_needs_only_the_c_library_and_cublas(run: Run, bundle: Path) -> None:
    libraries = list((bundle / "lib").rglob("*.so*"))
    for path in [*(bundle / "bin").iterdir(), *libraries]:
        dynamic = run("readelf", "--dynamic", path)
        assert not re.search(r"path: \[/", dynamic), path
        needed = set(re.findall(r"Shared library: \[(.+)\]", dynamic))
        for name in needed - {library.name for library in libraries}:
            assert re.match(r"ld-linux|lib(c|m|dl|rt|pthread|cublas|cublasLt)\.so", name), path


def test_it_prints_the_table_of_the_docs(root: Path, bundle: Path) -> None:
    status, text = start(bundle, "vulkan-bench")
    if "| vulkan-bench | Not run" in text and "Q8C_REQUIRE_VULKAN" not in os.environ:
        pytest.skip(text)
    assert status == 0, text
    rows = re.findall(r"^(\| [^|]+ \| [^|]+ \|)(?: [^|]+ \|){3}$", text, re.MULTILINE)
    assert len(rows) == 9
    page = (root / "docs/vulkan.md").read_text()
    assert [row for row in rows if row not in page] == []


def test_without_a_gpu_it_says_why_and_does_not_pass(bundle: Path) -> None:
    status, text = start(bundle, **NO_GPU)
    assert status == 2, text
    assert len(re.findall(r"\| Not run: \w+", text)) == 4, text


def test_a_failure_or_a_hang_is_reported_and_the_rest_runs(copy: Path) -> None:
    replace(copy / "bin/cuda_gpu_test", "echo the answer is wrong; exit 3")
    replace(copy / "bin/cuda_matmul_bench", "exec sleep 60")
    replace(copy / "bin/vulkan_test", 'echo "on $Q8C_TEST_DEVICE"')
    (copy / "bin/vulkan_bench").unlink(missing_ok=True)
    status, text = start(copy, "--seconds", "2", "--device", "my gpu")
    assert status == 1, text
    for part in [
        "the answer is wrong",
        "| cuda-tests | Failed |",
        "| cuda-bench | Failed: it took over",
        "on my gpu",
        "| vulkan-tests | Passed |",
        "| vulkan-bench | Not run: this bundle was built without vulkan |",
    ]:
        assert part in text


def test_cublas_is_found_where_the_remedy_puts_it(run: Run, copy: Path, tmp_path: Path) -> None:
    # No machine has this release.
    library = tmp_path / "libcublasLt.so.99"
    options = ["cc", "-x", "c", "-", "-o"]
    run(*options, library, "-shared", f"-Wl,-soname,{library.name}", input="int status = 0;")
    main = "extern int status; int main(void) { return status; }"
    run(*options, copy / "bin/cuda_gpu_test", "-x", "none", library, input=main)

    status, text = start(copy, "cuda-tests")
    assert status == 2
    assert f"--target '{copy}/cublas' 'nvidia-cublas==99.*'" in text
    assert start(copy, "cuda-tests", "--cublas", str(tmp_path))[0] == 0
    installed = copy / "cublas/nvidia/cu99/lib"
    installed.mkdir(parents=True)
    shutil.copy(library, installed)
    assert start(copy, "cuda-tests")[0] == 0


def test_a_cpp_library_that_is_too_old_is_passed_over(
    run: Run, bundle: Path, tmp_path: Path
) -> None:
    (tmp_path / "versions").write_text("OLD { global: *; };")
    options = ["-shared", f"-Wl,--version-script={tmp_path / 'versions'}"]
    run("cc", "-x", "c", "-", *options, "-o", tmp_path / "libstdc++.so.6", input="int old;")
    _, text = start(bundle, "vulkan-bench", LD_LIBRARY_PATH=str(tmp_path), **NO_GPU)
    # Only a program that has started can say so.
    assert "no Vulkan driver is installed" in text


def test_a_folder_that_is_no_bundle_is_kept(
    run: Run, root: Path, build: Path, tmp_path: Path
) -> None:
    (tmp_path / "mine").touch()
    assert "is not a bundle" in run(root / "scripts/gpu-bundle", build, tmp_path, status=1)
    assert (tmp_path / "mine").exists()
