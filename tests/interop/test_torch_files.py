"""What torch.save() wrote serves as data and labels, and none of it is ever run."""

import json
from collections import OrderedDict

import numpy as np
import pytest
import torch

X = torch.eye(3)[[0, 1, 1, 2, 0, 2]] + torch.linspace(0, 0.5, 18).reshape(6, 3)
Y = torch.tensor([0, 0, 1, 2, 2, 2])
PAIRS = [(x, int(y)) for x, y in zip(X, Y, strict=True)]


class Greeting:
    def __reduce__(self):
        return open, ("greeting.txt", "w")


def identity(q8c, batch="n"):
    symbols = {"n": {}} if batch == "n" else None
    return q8c.graph({"x": [batch, 3]}, [("y", "mul", "x", 1)], symbols=symbols)


def run(q8c, model, data, *flags, status=0, **options):
    torch.save(data, q8c.folder / "data.pt", **options)
    message = q8c("run", model, "--input", "data.pt", "-o", "out.npz", *flags, status=status)
    return message if status else np.load(q8c.folder / "out.npz")["output_0"]


@pytest.mark.parametrize("batch", ["n", 1])
@pytest.mark.parametrize(
    ("data", "unused"),
    [
        (X, None),
        (X.double(), None),
        (torch.nn.Parameter(X), None),
        (torch.cat([X, X]).T.contiguous().T[6:], None),
        ((X,), None),
        ({"images": X}, None),
        (list(X), None),
        ([x.clone() for x in X.split(1)], None),
        ([X[:4].clone(), X[4:].clone()], None),
        (X.split(3), None),
        ([{"x": x} for x in X.split(4)], None),
        ((X, Y), "arr_1"),
        ([X, Y], "arr_1"),
        (PAIRS, "arr_1"),
        (OrderedDict(name="set", x=X, mean=np.ones(3)), "name, mean"),
    ],
)
def test_each_container_gives_all_its_samples(q8c, batch, data, unused):
    assert np.array_equal(run(q8c, identity(q8c, batch), data), X)
    assert f"no input takes [{unused}]" in q8c.stderr if unused else not q8c.stderr


def test_samples_fill_a_fixed_batch_and_obey_a_limit(q8c):
    assert np.array_equal(run(q8c, identity(q8c, 2), PAIRS), X)
    assert np.array_equal(run(q8c, identity(q8c), list(X.split(2)), "--max-samples", 3), X[:3])


@pytest.mark.parametrize("data", [(X, -X), [X, -X], {"b": -X, "a": X}, [(x, -x) for x in X]])
def test_several_inputs(q8c, data):
    model = q8c.graph({"a": [1, 3], "b": [1, 3]}, [("y", "sub", "a", "b")])
    assert np.array_equal(run(q8c, model, data), 2 * X)


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ((X, -X), {}, "two batches or inputs and targets"),
        (torch.nn.Linear(3, 3), {}, "no module"),
        (torch.utils.data.TensorDataset(X), {}, "no module or data set"),
        (torch.nn.Linear(3, 3).state_dict(), {}, "its arrays are [weight, bias]"),
        (X.numpy(), {}, "not a plain tensor"),
        (X.to_sparse(), {}, "not a plain tensor"),
        (torch.complex(X, X).conj().imag, {}, "not a plain tensor"),
        (X.to(torch.complex64), {}, "has size 2 on axis 1"),
        ([], {}, "has no array 'x'"),
        ([X, X[:, :2]], {}, "entry 1 of its list"),
        (Greeting(), {}, "not a plain tensor"),
        (X, {"pickle_protocol": 4}, "default protocol"),
        (X, {"_use_new_zipfile_serialization": False}, "before 1.6"),
    ],
)
def test_what_is_not_plain_tensors_is_refused_with_the_cause(q8c, data, options, cause):
    assert cause in run(q8c, identity(q8c), data, status=1, **options)
    assert not (q8c.folder / "greeting.txt").exists()


@pytest.mark.parametrize("version", ["2_6", "2_14"])
def test_an_export_is_not_data(q8c, version):
    archive = q8c.archives / f"convnet_torch{version}.pt2"
    assert "is a model" in q8c("run", archive, "--input", archive, "-o", "y.npz", status=1)


@pytest.mark.parametrize(
    "labels", [Y, Y.tolist(), list(Y), list(Y.split(4)), (X, Y), {"x": X, "labels": Y}, PAIRS]
)
def test_labels_for_a_folder(q8c, labels):
    model = identity(q8c)
    q8c("compile", model, "-o", "m.q8p")
    (q8c.folder / "data").mkdir()
    torch.save(X[:2], q8c.folder / "data/a.pt")
    torch.save(X[2:], q8c.folder / "data/b.pth")
    torch.save(labels, q8c.folder / "y.pt")
    flags = ["--reference", model, "--input", "data", "--labels", "y.pt", "--json"]
    accuracy = json.loads(q8c("eval", "m.q8p", *flags))["accuracy"]
    assert (accuracy["labels"], accuracy["reference"]) == (6, pytest.approx(4 / 6, abs=1e-3))
