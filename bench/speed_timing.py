"""Starts one system in a fresh process, and times it in turns."""

import json
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import Q8c
from speed_models import CannotRunError, Case
from systems import MAX_REASON_LENGTH

RUNNER = Path(__file__).with_name("speed_runner.py")


@dataclass(frozen=True)
class Sample:
    latency_ms: float
    # For q8c, these two are without Winograd's convolution.
    load_ms: float
    peak_bytes: float
    default_load_ms: float = 0
    default_peak_bytes: float = 0


# Runs for about that many seconds.
Turn = Callable[[float], Sample]


def failure(status: int, errors: str) -> CannotRunError:
    print(errors, file=sys.stderr)
    last_line = errors.strip().rpartition("\n")[2]
    return CannotRunError(textwrap.shorten(f"status {status}: {last_line}", MAX_REASON_LENGTH))


def execute(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise failure(result.returncode, result.stderr)
    return result.stdout


def peak_bytes(scratch: Path, *command: str | Path) -> int:
    """A direct child would inherit the peak of this process."""
    if shutil.which("time") is None:
        raise SystemExit("q8c's peak memory is measured with GNU time; install the package `time`")
    report = scratch / "peak.txt"
    execute("time", "--format=%M", "--output", report, *command)
    return int(report.read_text()) * 1024


@contextmanager
def start_q8c(case: Case, arguments: list[str], q8c: Q8c) -> Iterator[Turn]:
    """It loads quickly enough for each turn to be a process."""

    def bench(*flags: str) -> dict[str, float]:
        return dict(json.loads(execute(q8c.binary, "bench", *arguments, "--json", *flags)))

    with tempfile.TemporaryDirectory(dir=case.folder) as name:
        scratch = Path(name)
        run: list[str | Path] = [q8c.binary, "run", *arguments, "-o", scratch / "output.npz"]
        idle = peak_bytes(scratch, q8c.binary, "--version")
        load = bench("--no-winograd", "--seconds=0")["first_result_ms"]
        default_load = bench("--seconds=0")["first_result_ms"]
        peak = peak_bytes(scratch, *run, "--no-winograd") - idle
        default_peak = peak_bytes(scratch, *run) - idle
        figures = load, peak, default_load, default_peak
    yield lambda seconds: Sample(bench(f"--seconds={seconds}")["median_ms"], *figures)


@contextmanager
def start_peer(case: Case, arguments: list[str]) -> Iterator[Turn]:
    """Between its turns the process is stopped, since its threads might spin."""
    with tempfile.TemporaryDirectory(dir=case.folder) as name:
        errors = Path(name, "errors.txt")
        command = [sys.executable, str(RUNNER), *arguments]
        pipe = subprocess.PIPE
        with (
            errors.open("w") as log,
            subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, text=True) as process,
        ):

            def answer() -> dict[str, float]:
                for line in process.stdout or ():
                    if line.startswith("{"):
                        process.send_signal(signal.SIGSTOP)
                        return dict(json.loads(line))
                raise failure(process.wait(), errors.read_text())

            def turn(seconds: float) -> Sample:
                process.send_signal(signal.SIGCONT)
                print(seconds, file=process.stdin, flush=True)
                return Sample(answer()["latency_ms"], cost["load_ms"], cost["peak_bytes"])

            try:
                cost = answer()
                yield turn
            finally:
                process.kill()


def start(case: Case, model: Path, q8c: Q8c, threads: int) -> AbstractContextManager[Turn]:
    # Warms the page cache. OpenVINO keeps its weights in a second file.
    for path in model.parent.glob(f"{model.stem}.*"):
        path.read_bytes()
    arguments = [str(model), f"--input={case.input}", f"--threads={threads}"]
    is_q8c = model.suffix == ".q8p"
    untuned = [*arguments, "--tuning-cache", ""]
    return start_q8c(case, untuned, q8c) if is_q8c else start_peer(case, arguments)
