"""A program takes and gives what its model does, or says why not."""

import pytest
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.a, self.b = nn.Linear(16, 16), nn.Linear(16, 16)


def model_with(forward):
    return type("Mine", (Model,), {"forward": forward})()


def close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=0.1, rtol=0)


@pytest.fixture
def x():
    return torch.randn(6, 16, generator=torch.Generator().manual_seed(1))


def test_a_dict_argument_is_matched_by_its_keys(q8c, x, tmp_path):
    model = model_with(lambda self, d: self.a(d["u"]) - 2 * self.b(d["V"]))
    given, swapped = {"u": x, "V": -x}, {"V": -x, "u": x}
    exported = torch.export.export(model, (given,))
    torch.export.save(exported, tmp_path / "m.pt2")
    for source in (model, exported, tmp_path / "m.pt2"):
        program = q8c.compile(source, [given, (swapped,)])
        close(program(swapped), model(given))
        with pytest.raises(TypeError):
            program({"q": x, "z": -x})


def test_arguments_that_the_export_fixed_must_keep_their_values(q8c, x):
    model = model_with(lambda self, x, step, scale=1.0, y=None: self.a(x) * step * scale)
    program = q8c.compile(model, [(x, 2), (x, 2)])
    close(program(x, 2, 1.0, None), model(x, 2))
    for args, kwargs in [((x, 3), {}), ((x, 2), {"scale": 3.0}), ((x, 2, 1.0, x), {}), ((x,), {})]:
        with pytest.raises((TypeError, q8c.Error)):
            program(*args, **kwargs)
    with pytest.raises(q8c.Error, match="fixed `step` to 1"):
        q8c.compile(model, [(x, 1), (x, 2)])
    with pytest.raises(q8c.Error, match="fixed `step` to 2"):
        q8c.compile(torch.export.export(model, (x, 2)), [(x, 2)])(x, 5)


def test_labels_and_other_columns_never_become_inputs(q8c, x):
    def forward(self, ids=None, kinds=None, labels=None, **kwargs):
        return self.a(ids if kinds is None else ids + kinds)

    with pytest.warns(q8c.Q8cWarning, match="not for `kinds`"):
        assert len(q8c.compile(model_with(forward), [(x, x)]).inputs) == 1
    batch = {"index": torch.arange(6), "labels": x, "ids": x}
    program = q8c.compile(model_with(forward), [batch])
    assert [port.name for port in program.inputs] == ["ids"]
    close(program(**batch), model_with(forward)(x))


@pytest.mark.parametrize("wrap", [lambda model: model, nn.DataParallel, torch.compile])
def test_a_model_of_one_input_finds_it_under_any_key(q8c, x, wrap):
    model = model_with(lambda self, pixels: self.a(pixels))
    for batch in ({"image": x, "label": torch.zeros(6), "path": "a.png"}, (x, torch.zeros(6))):
        close(q8c.compile(wrap(model), [batch])(x[:1]), model(x[:1]))


def test_outputs_keep_their_structure(q8c, x):
    for forward in (
        lambda self, x: (self.a(x),),
        lambda self, x: (self.a(x), None, {"count": [self.b(x)]}),
    ):
        model = model_with(forward)
        close(q8c.compile(model, [x])(x), model(x))


@pytest.mark.parametrize(
    "rows, forward",
    [
        (1, lambda self, x: self.a(x) if x.shape[0] == 1 else self.b(x)),
        (1, lambda self, x: self.a(x).squeeze()),
        (6, lambda self, x: self.a(x) if x.shape[0] > 2 else self.b(x)),
        (6, lambda self, x: self.a(torch.cat(x.split(2)[::-1]))),
    ],
)
def test_a_model_that_depends_on_the_batch_size_gets_the_real_one(q8c, x, rows, forward):
    model = model_with(forward)
    close(q8c.compile(model, [x[:rows]])(x[:rows]), model(x[:rows]))


def test_batches_of_one_give_a_program_for_any_batch_and_leave_buffers_alone(q8c, x):
    def forward(self, x):
        self.calls += 1
        return self.a(x) * self.calls

    model = model_with(forward)
    model.register_buffer("calls", torch.zeros(()))
    program = q8c.compile(model, x.split(1))
    assert model.calls == 0
    close(program(x), model(x))
