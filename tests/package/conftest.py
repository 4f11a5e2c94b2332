"""An installation and a wheel, as users get them. `make test-package` builds both first."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("Q8C_BUILD", ROOT / "build")).resolve()


def _run(*command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


@pytest.fixture(scope="session")
def run():
    """Runs a command, and returns stdout, or stderr for one that should fail."""
    return _run


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    _run("cmake", "--install", BUILD, "--prefix", folder / "staged", "--strip")
    # An installation may be moved.
    return (folder / "staged").rename(folder / "moved")


@pytest.fixture(scope="session")
def wheel():
    [path] = BUILD.with_name(BUILD.name + "-wheel").glob("dist/*.whl")
    return path


@pytest.fixture(scope="session")
def site(tmp_path_factory, wheel):
    """The wheel's files, for this Python and its torch."""
    folder = tmp_path_factory.mktemp("site")
    _run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, wheel)
    return folder


@pytest.fixture(scope="session")
def q8c(site):
    sys.path.insert(0, str(site))
    import q8c

    return q8c


@pytest.fixture(scope="session")
def environment(prefix, site):
    """That of a user who has installed both."""
    return os.environ | {
        "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "CMAKE_PREFIX_PATH": str(prefix),
        "CMAKE_GENERATOR": "Ninja",
        "PYTHONPATH": str(site),
    }
