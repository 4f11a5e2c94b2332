"""q8c.compile."""

import re
import signal
import warnings

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


@pytest.fixture
def model():
    torch.manual_seed(0)
    layers = [nn.Linear(16, 64), nn.BatchNorm1d(64), nn.ReLU(), nn.Dropout(), nn.Linear(64, 5)]
    return nn.Sequential(*layers).eval()


@pytest.fixture
def x():
    return torch.randn(100, 16, generator=torch.Generator().manual_seed(1))


def sqnr(expected, actual):
    return 10 * torch.log10(expected.square().sum() / (expected - actual).square().sum()).item()


def bytes_of(program, folder):
    program.save(folder / "saved.q8p")
    return (folder / "saved.q8p").read_bytes()


def test_a_module_in_training_mode_compiles_from_a_loader_for_any_batch(q8c, model, x):
    expected = model(x)
    loader = DataLoader(TensorDataset(x, expected.argmax(1)), batch_size=32)
    model.train()[1].eval()
    program = q8c.compile(model, loader)
    assert model.training and not model[1].training
    assert sqnr(expected, program(x)) > 30
    assert program(x[:1]).shape == (1, 5)
    assert program.sqnr_db["output_0"] == pytest.approx(sqnr(expected, program(x)), abs=0.1)
    assert program.report["macs"]["int8"] == program.report["macs"]["total"] > 0
    assert "aten.linear.default" in str(program.report) and "100% of" in program.summary


def test_every_form_of_model_and_data_gives_the_same_program(q8c, model, x, tmp_path):
    exported = torch.export.export(model, (x[:10].clone(),))
    torch.export.save(exported, tmp_path / "m.pt2")
    np.save(tmp_path / "x.npy", x.numpy())

    def reusing_memory():
        buffer = np.empty((10, 16), np.float64)
        for batch in x.split(10):
            buffer[:] = batch.numpy()
            yield {"input": buffer, "name": "ignored"}

    programs = [
        q8c.compile(exported, x.split(10)),
        q8c.compile(exported, x),
        q8c.compile(str(tmp_path / "m.pt2"), reusing_memory()),
        q8c.compile(tmp_path / "m.pt2", tmp_path / "x.npy"),
    ]
    assert len({bytes_of(program, tmp_path) for program in programs}) == 1
    assert len({program.summary for program in programs}) == 1


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(50, 16), nn.Linear(16, 4)

    def forward(self, ids, mask=None, labels=None):
        hidden = self.embed(ids) if mask is None else self.embed(ids) * mask[..., None]
        return {"logits": self.head(hidden.sum(1)), "hidden": hidden}


def test_dict_batches_name_the_inputs_and_their_lengths_may_differ(q8c, tmp_path):
    model = Encoder()
    batches = [
        {"mask": torch.ones(3, n), "ids": torch.randint(50, (3, n)), "labels": torch.zeros(3)}
        for n in (5, 9, 7)
    ]
    program = q8c.compile(model, batches)
    inputs = {"ids": torch.randint(50, (1, 20)), "mask": torch.rand(1, 20)}
    outputs = program(**inputs)
    assert sqnr(model(**inputs)["logits"], outputs["logits"]) > 30
    assert torch.equal(program(inputs["ids"], inputs["mask"])["hidden"], outputs["hidden"])
    assert torch.equal(
        program(**batches[0])["logits"],
        program(batches[0]["ids"], mask=batches[0]["mask"])["logits"],
    )
    program.save(tmp_path / "m.q8p")
    loaded = q8c.load(tmp_path / "m.q8p")(mask=inputs["mask"], ids=inputs["ids"])
    assert torch.equal(loaded.logits, outputs["logits"]) and loaded["hidden"] is loaded[1]
    assert "logits" in loaded

    from_tuples = q8c.compile(model, [(b["ids"], b["mask"], b["labels"]) for b in batches])
    assert torch.equal(from_tuples(**inputs)["logits"], outputs["logits"])


def test_a_module_with_a_fixed_batch_size_keeps_it(q8c, x):
    program = q8c.compile(nn.Sequential(nn.Flatten(0), nn.Linear(64, 2)), x.split(4))
    assert program.inputs[0].shape == (4, 16)


def test_max_samples_spreads_over_a_loader(q8c):
    x = torch.linspace(0, 100, 200)[:, None].repeat(1, 16)
    loader = DataLoader(TensorDataset(x), batch_size=4)
    program = q8c.compile(nn.Linear(16, 4), loader, max_samples=20, int8_inputs=True)
    assert program.inputs[0].scale * 255 > 70


def test_the_options_are_the_commands(q8c, model, x, tmp_path, prefix, run):
    flags = set(
        re.findall(r"^ +(?:-\w, *)?--([\w-]+)", run(prefix / "bin/q8c", "compile", "-h"), re.M)
    )
    options = {name.replace("_", "-") for name in q8c._options.Options.__annotations__}
    assert options == flags - {"help", "output", "calib"}

    recipe = {"global": {"mode": "static"}}
    program = q8c.compile(
        model, [x], recipe=recipe, keep_float=["4"], int8_inputs=True, shape={"input": (100, 16)}
    )
    assert program.inputs[0][1:3] == ("int8", (100, 16)) and program.inputs[0].scale > 0
    assert program.report["nodes"][-1]["precision"] == "float"

    program = q8c.compile(model, [x], backend="onnx", report=tmp_path / "r.html")
    program.save(tmp_path / "m.onnx")
    assert "simulated" in program.summary and "<html" in (tmp_path / "r.html").read_text()
    with pytest.raises(q8c.Error, match=r"only as \.onnx"):
        program.save(tmp_path / "m.q8p")


def test_a_metric_drives_mixed_precision(q8c, model, x, tmp_path):
    def metric(candidate):
        return -(candidate(x) - model(x)).abs().mean()

    allowed = -metric(q8c.compile(model, x.split(10))).item() * 0.85
    program = q8c.compile(model, iter(x.split(10)), metric=metric, max_drop=allowed)
    assert -metric(program) <= allowed * 1.001
    macs = program.report["macs"]
    assert macs["int8"] + macs["int16"] == macs["total"]
    assert any(node["climbed"] for node in program.report["nodes"])
    again = q8c.compile(model, x.split(10), recipe=program.recipe)
    assert bytes_of(again, tmp_path) == bytes_of(program, tmp_path)


def test_targets_are_measured_on_batches_and_their_labels(q8c, model, x):
    labelled = [(batch, model(batch).argmax(1)) for batch in x.split(5)]
    assert "top-1 100.00% against 100.00%" in q8c.compile(model, iter(labelled), max_drop=0).summary
    program = q8c.compile(model, [x[:50]], min_sqnr=44, validate=iter(labelled))
    assert sqnr(model(x), program(x)) >= 44
    with pytest.raises(q8c.Error, match="batches with labels"):
        q8c.compile(model, [x], max_drop=0)
    with pytest.raises(q8c.Error, match="not one for each prediction"):
        q8c.compile(model, [(x, torch.zeros(7))], max_drop=0)


def test_errors_and_warnings_are_pythons(q8c, model, x):
    exported = torch.export.export(model, (x,))

    def failing():
        yield x
        raise ZeroDivisionError

    for error, message, calibration, options in [
        (TypeError, "did you mean 'keep_float'", [x], {"keep_floats": "0"}),
        (q8c.Error, "`mode`: 'fast' is not one of", [x], {"mode": "fast"}),
        (q8c.Error, "calibration, batch 1: input 'input' has size 8", [x, x[:, :8]], {}),
        (q8c.Error, "holds a NaN", [x * torch.nan], {}),
        (q8c.Error, "holds no batch", [], {}),
        (TypeError, "not str", ["text"], {}),
        (TypeError, "wrap it in a DataLoader", TensorDataset(x), {}),
        (TypeError, "`report` takes a name or a path", [x], {"report": True}),
        (q8c.Error, "`require_int8` is not met", [x], {"require_int8": "all", "keep_float": "4"}),
        (ZeroDivisionError, None, failing(), {}),
        (ZeroDivisionError, None, [x], {"metric": lambda _: 1 / 0, "max_drop": 1}),
        (q8c.Error, "the metric gave nan", [x], {"metric": lambda _: np.nan, "max_drop": 1}),
        (TypeError, "needs `max_drop`", [x], {"metric": lambda _: 1}),
    ]:
        with pytest.raises(error, match=message):
            q8c.compile(exported, calibration, **options)
    with pytest.raises(FileNotFoundError):
        q8c.compile("missing.pt2")
    with pytest.raises(TypeError, match="not dict"):
        q8c.compile({})

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        q8c.compile(exported)
    [warning] = [each for each in caught if each.category is q8c.Q8cWarning]
    assert "without `calibration`" in str(warning.message) and warning.filename == __file__


def test_ctrl_c_ends_work_that_never_returns_to_python(q8c, tmp_path):
    model = nn.Sequential(*[nn.Linear(256, 256) for _ in range(8)])
    torch.export.save(torch.export.export(model, (torch.zeros(256, 256),)), tmp_path / "m.pt2")
    np.save(tmp_path / "x.npy", np.ones((16, 256, 256), np.float32))
    (tmp_path / "data").mkdir()
    for index in range(2000):
        (tmp_path / f"data/{index}.npy").symlink_to(tmp_path / "x.npy")

    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    try:
        with pytest.raises(KeyboardInterrupt):
            q8c.compile(tmp_path / "m.pt2", tmp_path / "data", save_statistics=tmp_path / "s.npz")
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert not (tmp_path / "s.npz").exists()
