"""Writes a corpus for each fuzz target to start from, out of the tests' own files.

usage: seeds.py Q8C FOLDER
"""

import io
import json
import re
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
ARCHIVES = sorted(ROOT.glob("tests/data/archives/*.pt2"))
GRAPHS = sorted([*ROOT.glob("tests/golden/*/*.json"), *ROOT.glob("examples/**/*.json")])
LARGEST = 1 << 16


def entries(archive):
    with zipfile.ZipFile(io.BytesIO(archive)) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def framed(parts):
    """A zip file as the targets take it: without checksums, sizes or what q8c never reads."""
    return b"".join(
        b"\n@@entry %s\n%s" % (name.encode(), contents)
        for name, contents in parts.items()
        if not re.search("(sample|example)_inputs", name)
    )


def compiled(q8c, folder):
    """Yields a target and a seed for each file that q8c writes."""
    for model in [*GRAPHS, *ARCHIVES]:
        data = model.with_name(model.name.split(".")[0] + ".npz")
        calibration = ["--calib", data, "--save-statistics", folder / "s.npz"] * data.exists()
        for command in (
            ["compile", model, "-o", folder / "p.q8p", "--report", folder / "r.json", *calibration],
            ["opt", model, "--passes", "float", "-o", folder / "g.json"],
        ):
            subprocess.run([q8c, *command], capture_output=True, check=False)
        for path in folder.iterdir():
            contents = path.read_bytes()
            path.unlink()
            if path.name == "p.q8p":
                yield "program", contents[:-8]
            elif path.name == "s.npz":
                yield "data", framed(dict(sorted(entries(contents).items())[:12]))
            elif path.suffix == ".json":
                yield ("graph" if path.name == "g.json" else "text"), contents


def stored():
    for path in ARCHIVES:
        parts = entries(path.read_bytes())
        yield "pt2", framed(parts)
        for name, contents in parts.items():
            if name.endswith(".pt") and contents.startswith(b"PK"):
                yield "pickle", framed(entries(contents))
                yield "data", framed(entries(contents))
            for size in set(re.findall(rb'"expr_str": "([^"]*)"', contents)):
                yield "text", size
    for path in GRAPHS:
        yield "graph", path.read_bytes()
    for path in ROOT.glob("tests/compatibility/v*/*"):
        contents = path.read_bytes()
        if path.suffix == ".q8p":
            yield "program", contents[:-8]
        elif path.suffix == ".npz":
            yield "data", framed(entries(contents))
        else:
            yield ("graph" if b'"outputs"' in contents else "text"), contents
    for path in ROOT.glob("tests/data/*/*"):
        if path.suffix in (".npy", ".npz", ".png", ".jpg", ".bmp", ".ppm", ".tif", ".webp"):
            yield "data", path.read_bytes()
        if path.suffix == ".npz":
            yield "data", framed(entries(path.read_bytes()))
    for name, array in entries((ROOT / "tests/data/images/forms.npz").read_bytes()).items():
        if ": " not in name:
            yield "data", array.split(b"\n", 1)[1]


def written():
    header = json.dumps({"x": {"dtype": "F16", "shape": [2, 3], "data_offsets": [0, 12]}}).encode()
    yield "data", struct.pack("<Q", len(header)) + header + bytes(12)
    header = b"{'descr': '<c8', 'fortran_order': True, 'shape': (2, 3)}\n"
    yield "data", b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + bytes(48)
    yield from (("data", b"P%d # a\n2 1 7\n1 0 1 0 1 0" % kind) for kind in range(1, 6))
    yield "text", b',"Class ID",note,file\n0,1,"a,""b""",x/cat.png\n1,0.0,,dog\n'
    yield "text", b"file,label\ncat.png,1\ndog.png,0\n"
    yield "text", "\ufeffcat.png;1\r\n".encode("utf-16-le")
    yield "text", b"2*floordiv(n + 1, 2) - max(s0, min(n*n, 3))"
    yield "text", b"q8c tuning cache 1\ncpu\tproblem\tchoice\nchecksum 0\n"
    for op in range(1024):
        yield "calls", struct.pack(">H", op)


def main():
    q8c, corpus = sys.argv[1], Path(sys.argv[2])
    with tempfile.TemporaryDirectory() as folder:
        seeds = [*compiled(q8c, Path(folder)), *stored(), *written()]
    for number, (target, contents) in enumerate(seeds):
        (corpus / target).mkdir(parents=True, exist_ok=True)
        if len(contents) <= LARGEST:
            (corpus / target / f"seed-{number}").write_bytes(contents)


if __name__ == "__main__":
    main()
