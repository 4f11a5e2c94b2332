"""Takes one measurement of one system, in fresh processes."""

import json
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import Q8c, energy, sqnr_db
from speed_models import CannotRunError, Case
from systems import MAX_REASON_LENGTH

RUNNER = Path(__file__).with_name("speed_runner.py")


@dataclass(frozen=True)
class Sample:
    latency_ms: float
    load_ms: float
    peak_bytes: int
    # Against float, on the timed input: shows that what was timed works.
    sqnr_db: float


def execute(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        last_line = result.stderr.strip().rpartition("\n")[2]
        print(result.stderr, file=sys.stderr)
        reason = f"status {result.returncode}: {last_line}"
        raise CannotRunError(textwrap.shorten(reason, MAX_REASON_LENGTH))
    return result.stdout


def process_cost(scratch: Path, *command: str | Path) -> tuple[float, int]:
    """Milliseconds and peak bytes. A direct child would inherit the peak of this process."""
    if shutil.which("time") is None:
        raise SystemExit("q8c's peak memory is measured with GNU time; install the package `time`")
    report = scratch / "peak.txt"
    start = time.perf_counter()
    execute("time", "--format=%M", "--output", report, *command)
    return 1000 * (time.perf_counter() - start), int(report.read_text()) * 1024


def warm_page_cache(model: Path) -> None:
    # OpenVINO keeps its weights in a second file.
    for path in model.parent.glob(f"{model.stem}.*"):
        path.read_bytes()


def measure(case: Case, model: Path, q8c: Q8c, threads: int, seconds: float) -> Sample:
    warm_page_cache(model)
    arguments = [str(model), f"--input={case.input}", f"--threads={threads}"]
    duration = f"--seconds={seconds}"
    with tempfile.TemporaryDirectory(dir=case.folder) as name:
        scratch = Path(name)
        output = scratch / "output.npz"
        if model.suffix == ".q8p":
            timing = json.loads(execute(q8c.binary, "bench", *arguments, duration, "--json"))
            idle_ms, idle_bytes = process_cost(scratch, q8c.binary, "--version")
            ms, peak = process_cost(scratch, q8c.binary, "run", *arguments, "-o", output)
            figures = timing["median_ms"], ms - idle_ms, peak - idle_bytes
        else:
            printed = execute(sys.executable, RUNNER, *arguments, duration, "--output", output)
            timing = json.loads(printed.splitlines()[-1])
            figures = timing["latency_ms"], timing["load_ms"], timing["peak_bytes"]
        wanted = np.load(case.float_output)
        with np.load(output) as outputs:
            return Sample(*figures, sqnr_db(energy(wanted), energy(outputs["output_0"] - wanted)))
