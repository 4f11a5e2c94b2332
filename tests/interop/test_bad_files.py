"""Wrong, damaged and excessive files are errors that say so, and a failed write loses nothing."""

import gzip
import resource
import signal
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

LAYER = torch.nn.Linear(2, 2)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize(
    ("write", "kind"),
    [
        (lambda path: torch.save(LAYER.state_dict(), path), "torch.save()"),
        (
            lambda path: torch.save(LAYER, path, _use_new_zipfile_serialization=False),
            "torch.save()",
        ),
        (lambda path: torch.jit.trace(LAYER, torch.ones(2)).save(path), "TorchScript"),
        (lambda path: onnx.save(onnx.helper.make_model(onnx.GraphProto()), path), "ONNX"),
        (lambda path: path.write_bytes(gzip.compress(b"model")), "gzip"),
        (lambda path: path.write_text("<!DOCTYPE html>"), "failed download"),
        (lambda path: path.touch(), "empty"),
    ],
)
def test_another_kind_of_file_is_named_with_the_export_call(q8c, write, kind):
    write(q8c.folder / "model.pt2")
    message = q8c("compile", "model.pt2", "-o", "m.q8p", status=1)
    assert all(part in message for part in ["model.pt2", kind, "torch.export.save("])


@pytest.mark.parametrize("version", ["2_6", "2_14"])
def test_damage_in_any_entry_of_an_archive_is_noticed(q8c, version):
    original = q8c.archives / f"convnet_torch{version}.pt2"
    with zipfile.ZipFile(original) as archive:
        entries = [entry for entry in archive.infolist() if entry.file_size]
    for entry in entries:
        damaged = bytearray(original.read_bytes())
        start = entry.header_offset + 30
        start += sum(struct.unpack_from("<HH", damaged, start - 4))
        damaged[start + entry.compress_size // 2] ^= 0x10
        (q8c.folder / "m.pt2").write_bytes(damaged)
        assert "damaged" in q8c("opt", "m.pt2", status=1), entry.filename


def test_an_archive_may_not_unpack_without_bound(q8c):
    with zipfile.ZipFile(q8c.folder / "m.pt2", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("m/models/model.json", "{}")
        archive.infolist()[0].file_size = 2**31 - 2
    assert "may unpack only to 1 GiB" in q8c("opt", "m.pt2", status=1)


def test_weights_may_not_be_a_link_out_of_the_folder(q8c):
    model = q8c.graph({"x": [2]}, [("y", "add", "x", "w")], {"w": [1, 2]})
    (q8c.folder / "inner").mkdir()
    (q8c.folder / "inner/weights.npz").symlink_to("../weights.npz")
    model.rename(q8c.folder / "inner/graph.json")
    assert "no link out of it" in q8c("opt", "inner/graph.json", status=1)


def test_sizes_may_not_grow_without_bound(q8c):
    names = [f"s{i}" for i in range(40)]
    product = "*".join(f"({name} + 1)" for name in names)
    model = q8c.graph({"x": [product]}, [("y", "relu", "x")], symbols={name: {} for name in names})
    assert "too complex" in q8c("opt", model, status=1)
    model = q8c.graph({"x": [1]}, [("y", "relu", "x")], symbols={f"s{i}": {} for i in range(1025)})
    assert "more than 1024 dynamic sizes" in q8c("opt", model, status=1)


def test_a_recurrent_layer_may_not_unroll_without_bound_for_the_htp(q8c):
    step = ("rnn_tanh", "x", "h", ["w", "w"], False, 1, 0.0, False, False, False)
    model = q8c.graph({"x": [2**16 + 1, 1, 1], "h": [1, 1, 1]}, [(["y", "z"], *step)], {"w": [[1]]})
    q8c("opt", model)
    refusal = q8c("compile", model, "--backend", "qnn", "--fp16", "-o", "m.onnx", status=1)
    assert "short ones of a fixed length" in refusal


def test_a_write_may_not_go_through_views_without_bound(q8c):
    views = [(f"v{i + 1}", "t", f"v{i}") for i in range(1025)]
    nodes = [("v0", "relu", "x"), *views, ("z", "neg_", "v1025"), ("y", "abs", "v0")]
    assert "more than 1024 views" in q8c("opt", q8c.graph({"x": [2, 2]}, nodes), status=1)


def test_an_image_may_not_have_pixels_without_bound(q8c):
    def chunk(contents):
        crc = zlib.crc32(contents)
        return struct.pack(">I", len(contents) - 4) + contents + struct.pack(">I", crc)

    header = chunk(b"IHDR" + struct.pack(">II5B", 2**15, 2**15, 8, 2, 0, 0, 0))
    (q8c.folder / "x.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"))
    model = q8c.graph({"x": [1, 3, 8, 8]}, [("y", "relu", "x")])
    assert "32768x32768 pixels" in q8c("run", model, "--input", "x.png", "-o", "y.npz", status=1)


def test_statistics_of_a_newer_version_ask_for_an_update(q8c):
    model = q8c.graph({"x": [1]}, [("y", "relu", "x")])
    np.savez(q8c.folder / "s.npz", **{"q8c-statistics": [3, 1, 1]})
    message = q8c("compile", model, "--statistics", "s.npz", "-o", "m.q8p", status=1)
    assert all(part in message for part in ["s.npz", "version 3", "update q8c"])


@pytest.mark.parametrize(
    ("flag", "contents", "message"),
    [
        ("--recipe", b'{"global": {"percentile": 500}}', "the percentile must be above 50"),
        ("--recipe", "{}".encode("utf-32-be"), "must be saved as UTF-8"),
        ("--statistics", b"{}", "--save-statistics writes them"),
    ],
)
def test_a_bad_side_file_is_named_with_the_remedy(q8c, flag, contents, message):
    model = q8c.graph({"x": [1]}, [("y", "relu", "x")])
    (q8c.folder / "side").write_bytes(contents)
    error = q8c("compile", model, flag, "side", "-o", "m.q8p", status=1)
    assert error.startswith("q8c: side")
    assert message in error


def test_a_tensor_beyond_the_memory_is_an_error(q8c):
    model = q8c.graph({"x": [1]}, [("y", "expand", "x", [2**39])])
    np.save(q8c.folder / "x.npy", [1.0])
    assert "memory" in q8c("run", model, "--input", "x.npy", "-o", "y.npz", status=1)


def limit_files():
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))


def test_a_file_that_cannot_be_written_whole_leaves_the_old_one(q8c, normal):
    model = q8c.graph({"x": [1, 256]}, [("y", "linear", "x", "w")], {"w": normal(256, 256)})
    (q8c.folder / "out").mkdir()
    old = q8c.folder / "out/m.q8p"
    old.write_text("old")
    assert "m.q8p" in q8c("compile", model, "-o", old, status=1, preexec_fn=limit_files)
    assert [path.read_text() for path in old.parent.iterdir()] == ["old"]


def test_a_failure_to_write_outputs_does_not_blame_the_input(q8c, normal):
    model = q8c.graph({"x": [1, 4096]}, [("y", "relu", "x")])
    np.save(q8c.folder / "x.npy", normal(1, 4096))
    message = q8c("run", model, "--input", "x.npy", "-o", "y.npz", status=1, preexec_fn=limit_files)
    assert "y.npz" in message
    assert "x.npy" not in message


def test_a_graph_and_its_weights_are_replaced_together(q8c, normal):
    def write(status, **options):
        nodes = [(f"v{i + 1}", "add", f"v{i}", "w") for i in range(200)]
        model = q8c.graph({"v0": [300]}, nodes, {"w": normal(300)}, outputs=["v200"])
        q8c("opt", model, "-o", "out/g.json", status=status, **options)
        return {path.name: path.read_bytes() for path in (q8c.folder / "out").iterdir()}

    (q8c.folder / "out").mkdir()
    old = write(0)
    assert len(old["g.weights.npz"]) < 4096 < len(old["g.json"])
    assert write(1, preexec_fn=limit_files) == old


@pytest.mark.parametrize(
    "command",
    [
        "compile graph.json --calib links --save-statistics data/000.npz -o m.q8p",
        "compile graph.json --calib x.npy --validate data/000.npz --min-sqnr 20"
        " --save-statistics data/000.npz -o m.q8p",
        "compile graph.json --calib images -o images/cat/a.png",
        "run graph.json --input links -o data",
        "run graph.json --input data -o links",
        "run graph.json --input named -o .",
    ],
)
def test_no_output_replaces_an_input(q8c, command):
    q8c.graph({"x": [1]}, [("y", "add", "x", "w")], {"w": [1]})
    for name in ["data", "links", "named", "images/cat"]:
        (q8c.folder / name).mkdir(parents=True)
    np.save(q8c.folder / "x.npy", [1.0])
    np.save(q8c.folder / "named/weights.npy", [1.0])
    np.savez(q8c.folder / "data/000.npz", x=[1.0])
    (q8c.folder / "links/000.npz").symlink_to("../data/000.npz")
    (q8c.folder / "images/cat/a.png").write_text("image")

    def contents():
        return {path: path.read_bytes() for path in q8c.folder.rglob("*") if path.is_file()}

    before = contents()
    assert "would overwrite" in q8c(*command.split(), status=1)
    assert contents() == before


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_write_leaves_the_old_file_and_no_other(q8c, interruption):
    model = q8c.graph({"x": [1]}, [("y", "expand", "x", [2**26])])
    np.save(q8c.folder / "x.npy", [1.0])
    (q8c.folder / "out").mkdir()
    old = q8c.folder / "out/y.npz"
    old.write_text("old")

    with q8c.start("run", model, "--input", "x.npy", "-o", old) as process:
        while not has_open_file_in(process.pid, old.parent):
            assert process.poll() is None
        process.send_signal(interruption)
    # On a busy machine the write may win the race.
    assert old.stat().st_size == len("old") or np.load(old)["output_0"].size == 2**26
    assert list(old.parent.iterdir()) == [old]


def has_open_file_in(pid, folder):
    try:
        return any(link.readlink().parent == folder for link in Path(f"/proc/{pid}/fd").iterdir())
    except FileNotFoundError:
        return False
