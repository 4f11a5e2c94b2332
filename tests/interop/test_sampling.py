"""Calibration cuts and spreads its data where that keeps the meaning, and nowhere else."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

ROWS = 96


class Model(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.linear = nn.Linear(8, 8)
        self.conv = nn.Conv1d(4, 4, 3, padding=1)
        self.gru = nn.GRU(8, 8, batch_first=True)
        self.first = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.second = nn.TransformerEncoderLayer(8, 2, 16)
        self.token = nn.Parameter(torch.randn(1, 1, 8))
        self.register_buffer("memory", torch.zeros(8))

    def forward(self, x):
        return self.function(self, self.linear(x))


def indices(x):
    return torch.arange(x.shape[0])


def overwrite(_, x):
    x[:, 1:3] = x[:, :2] * 2
    return x


def remember(model, x):
    y = x + model.memory
    model.memory.add_(0.01)
    return y


KEEP_APART = {
    "convolution": lambda m, x: functional.max_pool1d(m.conv(x), 2).flatten(1).softmax(-1),
    "attention": lambda m, x: m.first(torch.cat([m.token.expand(x.shape[0], -1, -1), x], 1))[:, 0],
    "recurrence": lambda m, x: m.gru(x)[0],
    "batch second": lambda m, x: m.second(x.transpose(0, 1)),
    "own index": lambda m, x: x[indices(x), x[..., 0].argmax(1)],
    "gather": lambda m, x: x.gather(2, x.argsort(2)[..., :3]),
    "overwrite": overwrite,
}
MIX = {
    "attention": lambda m, x: m.second(x),
    "mean": lambda m, x: x - x.mean(0),
    "softmax": lambda m, x: x.softmax(0),
    "running sum": lambda m, x: x.cumsum(0),
    "convolution": lambda m, x: m.conv(x.permute(2, 1, 0)),
    "flip": lambda m, x: x + x.flip(0),
    "roll": lambda m, x: x + x.roll(1, 0),
    "first row": lambda m, x: x - x[0],
    "positions": lambda m, x: x + indices(x)[:, None, None].sin(),
    "other index": lambda m, x: x + x[indices(x) - 1],
    "size": lambda m, x: x / x.shape[0],
    "pairs": lambda m, x: x[:, 0] @ x[:, 1].T,
    "regrouped": lambda m, x: x.flatten().view(4, x.shape[0], 8).mean(0),
}


def calibration_calls(q8c, function, *flags):
    """Calibrates the function, and gives its number of calls."""
    torch.manual_seed(0)
    example = torch.randn(3, 4, 8)
    shapes = [{0: torch.export.Dim.DYNAMIC}]
    exported = torch.export.export(Model(function).eval(), (example,), dynamic_shapes=shapes)
    torch.export.save(exported, q8c.folder / "m.pt2")
    torch.save(torch.randn(ROWS, 4, 8), q8c.folder / "x.pt")
    q8c("compile", "m.pt2", "--calib", "x.pt", "-o", "m.q8p", "--save-statistics", "s.npz", *flags)
    return np.load(q8c.folder / "s.npz")["q8c-statistics"][1]


@pytest.mark.parametrize("name", KEEP_APART)
def test_an_unbounded_batch_is_cut(q8c, name):
    assert calibration_calls(q8c, KEEP_APART[name]) == ROWS // 32


@pytest.mark.parametrize("name", MIX)
def test_an_axis_that_the_model_mixes_is_not(q8c, name):
    assert calibration_calls(q8c, MIX[name]) == 1


def test_a_model_with_state_gets_its_first_calls_whole(q8c):
    assert calibration_calls(q8c, remember) == 1
    assert calibration_calls(q8c, remember, "--max-samples", 40) == 1
    assert "has state" in q8c.stderr


@pytest.mark.parametrize("batch", [1, 16, "n"])
def test_a_limit_on_sorted_data_calibrates_for_all_of_it(q8c, normal, batch):
    symbols = {"n": {}} if batch == "n" else None
    nodes = [("y", "linear", "x", "w")]
    model = q8c.graph({"x": [batch, 64]}, nodes, {"w": normal(8, 64)}, symbols=symbols)
    data = normal(320, 64) * np.linspace(0.1, 2, 320, dtype=np.float32)[:, None]
    program, _ = q8c.compile(model, "m.q8p", "--max-samples", 16, calibration=[{"x": data}])
    [[want]], [[got]] = (q8c.run(each, [{"x": data}]) for each in (model, program))
    assert np.square(want).sum() > 300 * np.square(want - got).sum()


class Masked(nn.Module):
    """Looks its mask up by each sample's index, as Hugging Face's models do."""

    def forward(self, x, mask):
        return x * mask[indices(x)[:, None], torch.arange(4)][..., None]


def test_a_mask_with_a_batch_symbol_of_its_own_goes_with_its_samples(q8c):
    example = (torch.randn(3, 4, 8), torch.ones(3, 4))
    shapes = [{0: torch.export.Dim.AUTO}] * 2
    exported = torch.export.export(Masked(), example, dynamic_shapes=shapes)
    torch.export.save(exported, q8c.folder / "m.pt2")
    torch.save((torch.randn(ROWS, 4, 8), torch.ones(ROWS, 4)), q8c.folder / "x.pt")
    q8c("compile", "m.pt2", "--calib", "x.pt", "-o", "m.q8p", "--save-statistics", "s.npz")
    assert np.load(q8c.folder / "s.npz")["q8c-statistics"][1] == ROWS // 32


@pytest.mark.parametrize("repeats", [True, False])
def test_a_fixed_batch_comes_apart_unless_a_constant_tells_its_rows_apart(q8c, normal, repeats):
    offsets = np.tile(normal(1, 8), (4, 1)) if repeats else normal(4, 8)
    model = q8c.graph({"x": [4, 8]}, [("y", "add", "x", "w")], {"w": offsets})
    q8c.compile(model, "m.q8p", "--max-samples", 4, calibration=[{"x": normal(40, 8)}])
    assert ("takes 4 consecutive" in q8c.stderr) != repeats
