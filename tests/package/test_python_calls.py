"""A program takes and gives what its model does, or says why not."""

from collections import namedtuple

import numpy as np
import pytest
import torch
from small_models import close, model_with, reloaded, rows
from torch import nn


@pytest.fixture
def x():
    return rows()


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
        with pytest.raises(TypeError, match=r"no `.*w"):
            program(given | {"w": x})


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


def masked(self, x, attention_mask=None):
    return self.a(x if attention_mask is None else x * attention_mask)


def test_keys_go_through_kwargs_even_where_the_batches_hide_their_effect(q8c, x, tmp_path):
    model = model_with(lambda self, x, scale=1, **rest: masked(self, x, **rest) * scale)
    program = q8c.compile(model, [{"x": x, "attention_mask": torch.ones(6, 16), "scale": 2}])
    given = {"x": x[:4], "attention_mask": (x[:4] > 0).float()}
    close(program(**given, scale=2), model(**given, scale=2))
    close(reloaded(q8c, program, tmp_path)(**given), model(**given, scale=2))
    with pytest.raises(TypeError, match="needs `attention_mask`"):
        program(x, scale=2)


def test_a_setting_that_goes_through_kwargs_keeps_its_value(q8c, x):
    model = model_with(lambda self, x, **rest: self.a(x) * rest.get("gain", 1))
    for gain in (1, 2):
        program = q8c.compile(model, [{"x": x, "gain": gain}])
        close(program(x, gain=gain), model(x, gain=gain))
        with pytest.raises(q8c.Error, match=f"fixed `gain` to {gain}"):
            program(x, gain=3)


def test_columns_that_the_module_never_reads_are_no_inputs(q8c, x):
    model = model_with(lambda self, ids=None, labels=None, **kwargs: self.a(ids))
    batches = [{"index": torch.arange(6), "labels": x, "ids": x, "text": [t] * 6} for t in "ab"]
    program = q8c.compile(model, batches)
    assert [port.name for port in program.inputs] == ["ids"]
    close(program(**batches[1]), model(x))


def test_a_key_that_the_model_does_not_take_fails(q8c, x, tmp_path):
    right = {"x": x, "attention_mask": x}
    misspelled = {"x": x, "attention_masks": x}
    swallowing = model_with(lambda self, x, attention_mask=None, **_: masked(self, x))
    for model in (model_with(masked), swallowing):
        with pytest.raises(TypeError, match="did you mean `attention_mask`"):
            q8c.compile(model, [misspelled])
    with pytest.raises(TypeError, match="takes x, attention_mask, and no `z`"):
        q8c.compile(model_with(masked), [{"z": x, "attention_mask": x}])
    with pytest.raises(TypeError, match="did you mean `mode`"):
        q8c.compile(model_with(lambda self, x, mode="a": self.a(x)), [{"x": x, "mod": "b"}])

    exported = torch.export.export(model_with(masked), (), right)
    torch.export.save(exported, tmp_path / "m.pt2")
    for source in (model_with(masked), exported, tmp_path / "m.pt2"):
        with pytest.raises(TypeError, match="no `weights`"):
            q8c.compile(source, [right] * 9 + [right | {"weights": x}])
    program = q8c.compile(model_with(masked), [right | {"labels": x, "path": "a.png"}])
    for each in (program, reloaded(q8c, program, tmp_path)):
        for wrong in (misspelled, {"x": x, "mask": x}, right | {"labels": x}):
            with pytest.raises(TypeError, match="the model takes x, attention_mask, and no"):
                each(**wrong)
    with pytest.raises(TypeError, match="without `attention_mask`"):
        q8c.compile(model_with(masked), [{"x": x}, right])


@pytest.mark.filterwarnings("ignore:.*was zero throughout", "ignore:Using a non-tuple")
@pytest.mark.parametrize("form", ["keyword", "item", "entry"])
def test_a_label_that_the_results_depend_on_is_an_input(q8c, x, form):
    def forward(self, x, label=None):
        return self.a(x) if label is None else self.a(x) + label[:, None]

    def call_with(label):
        batch = {"x": x, "label": label}
        return {"keyword": ((), batch), "item": ((x, label), {}), "entry": ((batch,), {})}[form]

    model = model_with(forward)
    if form == "entry":
        model = model_with(lambda self, batch: forward(self, batch["x"], batch.get("label")))
    args, kwargs = call_with(torch.zeros(6))
    program = q8c.compile(model, [args or kwargs], mode="float")
    args, kwargs = call_with(torch.arange(6.0))
    close(program(*args, **kwargs), model(*args, **kwargs))


@pytest.mark.parametrize(
    "with_loss, takes_labels",
    [
        (lambda y, loss: {"loss": loss, "logits": y}, True),
        (lambda y, loss: (loss, y), False),
        (lambda y, loss: loss, False),
    ],
)
def test_labels_that_only_add_a_loss_are_left_out(q8c, x, with_loss, takes_labels):
    def forward(self, x, labels=None):
        y = self.a(x)
        if labels is None:
            return {"logits": y}
        return with_loss(y, nn.functional.cross_entropy(y, labels))

    model, labels = model_with(forward), torch.arange(6)
    for batch in ({"x": x, "labels": labels}, (x, labels)):
        program = q8c.compile(model, [batch])
        close(program(x), model(x))
        if takes_labels:
            close(program(x, labels=labels), model(x))
        else:
            with pytest.raises(TypeError, match="without `labels`"):
                program(x, labels=labels)


def test_optional_items_are_passed_on_unless_the_module_rejects_them(q8c, x):
    model, mask, labels = model_with(masked), (x > 0).float(), torch.arange(6)
    for batch in ((x, mask), (x, mask, labels)):
        close(q8c.compile(model, [batch])(x, mask), model(x, mask))
    close(q8c.compile(model, [(x, labels)])(x), model(x))
    flagged = model_with(lambda self, x, twice=False: self.a(x) * (2 if twice else 1))
    close(q8c.compile(flagged, [(x[:1], labels[1:2])])(x[:1]), flagged(x[:1]))


def test_a_tuple_that_may_be_one_batch_is_refused_unless_it_was_split(q8c, x):
    model = model_with(lambda self, x: self.a(x))
    wide = torch.cat([x, x], 1)
    for pair in ((x, x * 1e3), (x[:-1], x[1:]), wide.split(16, 1), (x.numpy(), x.numpy() + 1)):
        with pytest.raises(TypeError, match=r"\[\(X, Y\)\] for one .* \[X, Y\] for 2"):
            q8c.compile(model, pair)
    with pytest.raises(TypeError, match="`validate` is a tuple"):
        q8c.compile(model, [x], validate=(x, x + 1), min_sqnr=10)
    with pytest.raises(TypeError, match="one batch or 3"):
        q8c.compile(model_with(masked), (x, x + 1, x + 2))
    for batches in (x.split(5), tuple(np.split(x.numpy(), 2)), (x, x + 1, x - 1)):
        close(q8c.compile(model, batches)(x), model(x))


def test_named_tuples_go_in_and_come_out(q8c, x, tmp_path):
    pair, result = namedtuple("Pair", "u v"), namedtuple("Result", "scores total")

    def forward(self, given):
        return result(self.a(given.u), self.b(given.v).mean(1))

    model, given = model_with(forward), pair(x, -x)
    exported = torch.export.export(model, (given,))
    for source, batch in ((model, given), (model, (given,)), (exported, given)):
        program = q8c.compile(source, [batch])
        assert type(program(given)) is result
        close(program(given), model(given))
        close(reloaded(q8c, program, tmp_path)(given).total, model(given).total)
    assert type(exported.module()(given)) is result

    by_name = model_with(lambda self, v, u: self.a(u) - self.b(v))
    close(q8c.compile(by_name, [given])(u=x, v=-x), by_name(u=x, v=-x))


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


def caching(self, x, cache, position):
    cache.index_copy_(0, position, self.a(x))
    return cache.sum(0)


def test_what_the_model_writes_to_an_input_reaches_the_caller(q8c, x, tmp_path):
    model = model_with(caching).requires_grad_(False)
    batches = [(x[i : i + 1], x.clone(), torch.tensor([i])) for i in range(6)]
    program = q8c.compile(model, batches)
    assert all(torch.equal(cache, x) for _, cache, _ in batches)
    loaded = reloaded(q8c, program, tmp_path)
    assert loaded.written_inputs == ("cache",) and len(loaded.outputs) == 1
    for each, cache in [
        (program, torch.zeros(6, 16)),
        (program, torch.zeros(16, 6, dtype=torch.float64).T),
        (loaded, np.zeros((6, 16), np.float32)),
    ]:
        expected = torch.zeros(6, 16)
        for row, _, position in batches:
            close(each(row, cache, position), model(row, expected, position))
            close(torch.as_tensor(cache).float(), expected)

    position = torch.tensor([0])
    with pytest.raises(q8c.Error, match="`cache`, and `x` shares its memory"):
        program(x[:1], x, position)
    with pytest.raises(q8c.Error, match="`cache`, which is read-only"):
        program(x[:1], np.broadcast_to(np.float32(0), (6, 16)), position)


def test_an_input_far_outside_its_range_fails_unless_clipping_is_allowed(q8c, x, tmp_path):
    model = model_with(lambda self, x: self.a(x))
    scored = []

    def metric(candidate):
        scored.append(candidate(x * 255))
        return 0

    program = q8c.compile(model, [x], mode="static", metric=metric, max_drop=0)
    for strict in (program, reloaded(q8c, program, tmp_path)):
        with pytest.raises(q8c.Error, match=r"input 'x' has values .*`allow_clipping=True`"):
            strict(x * 255)
        close(strict(x), model(x))
    for lenient in (
        q8c.compile(model, [x], mode="static", allow_clipping=True),
        reloaded(q8c, program, tmp_path, allow_clipping=True),
    ):
        assert torch.equal(lenient(x * 255), scored[-1])
        with pytest.raises(q8c.Error, match="input 'x' holds a NaN"):
            lenient(x * torch.nan)
