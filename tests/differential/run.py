"""Compares q8c with PyTorch on each ATen overload, over shapes, dtypes and optional arguments."""

import argparse
import functools
import hashlib
import importlib.metadata
import importlib.util
import os
import pickle
import re
import shutil
import sys
import tempfile
import textwrap
from collections import Counter, defaultdict
from pathlib import Path

if missing := [
    name for name in ("torch", "numpy", "expecttest") if not importlib.util.find_spec(name)
]:
    sys.exit(f"This test needs PyTorch: {sys.executable} -m pip install {' '.join(missing)}")

from limits import excuse
from replay import Case, Fault, replay

HERE = Path(__file__).resolve().parent
OPS_PAGE = HERE.parents[1] / "docs/ops.md"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "q8c"
CASES_PER_GRAPH = 48
FAULTS_SHOWN_PER_OP = 3


def load_calls(sample_file, seed):
    """Returns a pickled list of calls by op, from a sample file or, given None, from OpInfo."""
    sources = filter(None, (HERE / "calls.py", HERE / "capture.py", sample_file))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
    name = sample_file.stem if sample_file else "opinfo"
    path = (
        CACHE / f"differential-{importlib.metadata.version('torch')}/{name}-{seed}-{digest}.pickle"
    )
    if not path.exists():
        print(f"Recording the calls of {name} in {path.parent}", file=sys.stderr)
        import capture  # Only on demand, as importing PyTorch takes seconds.

        if sample_file:
            calls = capture.capture_sample_file(sample_file, seed)
        else:
            calls = capture.capture_opinfos(seed)
        by_op = defaultdict(list)
        for call in calls:
            by_op[call.op].append(call)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(pickle.dumps({op: pickle.dumps(its) for op, its in by_op.items()}))
        partial.replace(path)
    return pickle.loads(path.read_bytes())


def documented_ops():
    text = OPS_PAGE.read_text() if OPS_PAGE.exists() else ""
    ops = set(re.findall(r"`(aten\.\w+\.\w+|(?:_operator|torch|math)\.\w+)`", text))
    return ops - {"aten._native_batch_norm_legit_functional.default"}  # It only ever trains.


def cases_of(calls):
    cases = []
    for index, call in enumerate(calls):
        mode = "dynamic" if len(call.runs) > 1 else ("inputs", "weights")[index % 2]
        cases.append(Case(call, mode))
        if index % 6 == 0:
            cases.append(Case(call, "constants"))
    return cases


def find_faults(run, cases):
    """Returns the cases that fail, each with its fault. Splits a graph that does not run."""
    faults = run(cases)
    if len(cases) == 1 or not faults[0] or faults[0].kind == "wrong":
        return [(case, fault) for case, fault in zip(cases, faults, strict=True) if fault]
    step = 1 if len(cases) <= 8 else 8
    parts = [cases[start : start + step] for start in range(0, len(cases), step)]
    found = [failure for part in parts for failure in find_faults(run, part)]
    return found or [(cases[0], Fault(faults[0].kind, f"only in a batch: {faults[0].message}"))]


def report(op, failures, total, args):
    """Prints one failure of each kind first."""
    print(f"FAIL {op}: {len(failures)} of {total} cases", flush=True)
    kinds = {
        re.sub(r"[-\d.]+|\[.*?\]", "", fault.message): (case, fault) for case, fault in failures
    }
    shown = failures if args.verbose else list(kinds.values())[:FAULTS_SHOWN_PER_OP]
    for index, (case, fault) in enumerate(shown):
        print(f"  ({case.call}) as {case.mode}, from {case.call.origin}")
        print(textwrap.indent(f"{fault.kind}: {fault.message}", "    "))
        if args.keep:
            replay(args.q8c, [case], args.keep / f"{op}-{index}", args.backend)


def print_names(title, names):
    if names:
        print(f"{title} ({len(names)}):")
        print(textwrap.indent(textwrap.fill(" ".join(sorted(names)), 98), "  "))


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", metavar="OP_REGEX", help="as in 'aten.add_?\\.'")
    parser.add_argument("--q8c", required=True, metavar="BIN")
    parser.add_argument("--backend", choices=("cpu", "onnx", "xnnpack"), default="cpu")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="print every failing case")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="write the printed cases here")
    parser.add_argument("--unsupported", action="store_true", help="list the ops that q8c lacks")
    args = parser.parse_args()
    if not shutil.which(args.q8c):
        parser.error(f"cannot run {args.q8c}; build it with make")
    args.q8c = Path(shutil.which(args.q8c)).absolute()
    return args


def main():
    args = parse_arguments()
    sources = [load_calls(file, args.seed) for file in (None, *sorted(HERE.glob("samples_*.py")))]
    documented = documented_ops()
    ops = sorted(documented.union(*sources))
    ops = [op for op in ops if any(re.search(pattern, op) for pattern in args.patterns or [""])]

    passed, failed, unsampled, unsupported = [], [], [], {}
    excused = Counter()
    case_count = 0
    with tempfile.TemporaryDirectory() as scratch:
        run = functools.partial(
            replay, args.q8c, folder=Path(scratch) / "graph", backend=args.backend
        )
        for op in ops:
            calls = [
                call for source in sources if op in source for call in pickle.loads(source[op])
            ]
            if not calls:
                unsampled.append(op)
                continue
            cases = cases_of(calls)
            if op not in documented:
                (fault,) = run([Case(calls[0], "constants")])
                if fault and f"unsupported ops:\n  {op}:" in fault.message:
                    unsupported[op] = calls[0].is_core
                    continue
            failures = []
            refusals = Counter()
            for start in range(0, len(cases), CASES_PER_GRAPH):
                for case, fault in find_faults(run, cases[start : start + CASES_PER_GRAPH]):
                    if reason := excuse(op, fault):
                        refusals[reason] += 1
                    else:
                        failures.append((case, fault))
            excused += refusals
            case_count += len(cases)
            if failures:
                report(op, failures, len(cases), args)
                failed.append(op)
            else:
                (passed if refusals.total() < len(cases) else unsampled).append(op)

    for reason, count in excused.most_common():
        print(f"{count} refusals excused: {reason}")
    if args.unsupported or args.patterns:
        print_names("Unsupported, Core ATen", [op for op, core in unsupported.items() if core])
        print_names("Unsupported, other", [op for op, core in unsupported.items() if not core])
    print_names("FAIL: no sample runs; add one to a samples_*.py", unsampled)
    print(
        f"{len(passed)} overloads pass and {len(failed) + len(unsampled)} fail, on {case_count} "
        f"cases; {len(unsupported)} are unsupported"
    )
    return 0 if passed and not failed and not unsampled else 1


if __name__ == "__main__":
    sys.exit(main())
