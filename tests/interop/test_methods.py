"""Archives of several programs, as package_pt2 writes them."""

import copy
import json

import numpy as np
import pytest
import torch
from exporting import Module
from torch.export.pt2_archive._package import package_pt2

X = torch.ones(1, 4)


def package(q8c, decompose=False, **modules):
    programs = {name: torch.export.export(copy.deepcopy(m), (X,)) for name, m in modules.items()}
    if decompose:
        programs = {name: program.run_decompositions() for name, program in programs.items()}
    package_pt2(str(q8c.folder / "m.pt2"), exported_programs=programs)
    np.save(q8c.folder / "x.npy", X.numpy())
    return "m.pt2"


def counter(**buffers):
    return Module(lambda m, x: m.total.add_(x[0]) + 0, **buffers)


@pytest.mark.parametrize("decompose", [False, True])
def test_the_command_calls_a_method_by_name(q8c, decompose):
    total = torch.full((4,), 5.0)
    read = Module(lambda m, x: x * m.total, total=total)
    model = package(q8c, decompose, add=counter(total=total), read=read)
    assert "add, read" in q8c("compile", model, "-o", "p.q8p")
    for program in (model, "p.q8p"):
        run = ["run", program, "--input", "x.npy", "-o", "y.npz"]
        assert "choose one of add, read with --method" in q8c(*run, status=1)
        for method, expected in (("add", 6), ("read", 5)):
            q8c(*run, "--method", method)
            assert (np.load(q8c.folder / "y.npz")["output_0"] == expected).all()
    # A buffer that another method writes is no constant.
    assert "state.total: float32[4] = state" in q8c("opt", model, "--method", "read")
    assert json.loads(q8c("explain", "p.q8p", "--json"))["methods"].keys() == {"add", "read"}
    assert "exact" in q8c(
        "eval", "p.q8p", "--reference", model, "--method", "add", "--input", "x.npy"
    )


def test_each_method_has_its_own_data(q8c):
    linear = torch.nn.Linear(4, 4)
    model = package(q8c, one=linear, two=torch.nn.Sequential(linear, torch.nn.ReLU()))
    compile_ = ["compile", model, "-o", "p.q8p", "--report", "r.html"]
    assert "which method" in q8c(*compile_, "--calib", "x.npy", status=1)
    assert "two.output_0" in q8c(*compile_, "--calib", "one=x.npy", "--calib", "two=x.npy")
    assert (q8c.folder / "r.html").read_text().count("<iframe") == 2
    assert "--method" in q8c("compile", model, "-o", "p.onnx", status=1)
    q8c("compile", model, "-o", "p.onnx", "--method", "two", "--calib", "x.npy")


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (torch.ones(4), "other values"),
        (torch.zeros(1, 4), "float32[1, 4] in the other"),
    ],
)
def test_methods_must_agree_on_a_state(q8c, other, cause):
    model = package(q8c, a=counter(total=torch.zeros(4)), b=counter(total=other))
    assert cause in q8c("compile", model, "-o", "p.q8p", status=1)


def test_a_write_that_another_method_would_not_see_is_refused(q8c):
    whole = torch.zeros(8)
    views = {"total": whole[:4], "whole": whole}
    model = package(q8c, a=counter(**views), b=Module(lambda m, x: x + m.whole.sum(), **views))
    assert "same memory" in q8c("compile", model, "-o", "p.q8p", status=1)


def test_a_view_that_is_saved_apart_is_refused_across_methods(q8c):
    whole = torch.zeros(8)
    writer, reader = counter(whole=whole), Module(lambda m, x: x + m.whole[:4], whole=whole)
    writer.register_buffer("total", whole[:4], persistent=False)
    assert "share its memory" in q8c(
        "compile", package(q8c, a=writer, b=reader), "-op.q8p", status=1
    )


def test_a_reader_of_state_is_calibrated_after_its_writer(q8c):
    memory = {"memory": torch.zeros(1, 4), "w": torch.eye(4).view(4, 4, 1, 1)}
    put = Module(lambda m, x: m.memory.copy_(x * 50) + 0, **memory)
    get = Module(lambda m, x: torch.conv2d((x + m.memory).view(1, 4, 1, 1), m.w), **memory)
    model = package(q8c, put=put, get=get)
    np.save(q8c.folder / "c.npy", np.random.default_rng(0).normal(size=(32, 4)).astype("f"))
    for name, order in (("a.q8p", ["put", "get"]), ("b.q8p", ["get", "put"])):
        q8c("compile", model, *(f"--calib={method}=c.npy" for method in order), "-o", name)
    assert (q8c.folder / "a.q8p").read_bytes() == (q8c.folder / "b.q8p").read_bytes()
    q8c("compile", model, "--calib=get=c.npy", "-o", "c.q8p")
    assert "which 'put' has not filled" in q8c.stderr
