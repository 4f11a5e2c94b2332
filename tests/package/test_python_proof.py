"""q8c.compile keeps no export that disagrees with its module, and leaves the module alone."""

import copy
import itertools

import pytest
import torch
from small_models import close, model_with, reloaded, rows
from torch import nn
from torch.export import Dim


@pytest.fixture
def x():
    return rows()


@pytest.mark.parametrize(
    "count, forward",
    [
        (1, lambda self, x: self.a(x) if x.shape[0] == 1 else self.b(x)),
        (1, lambda self, x: self.a(x).squeeze()),
        (6, lambda self, x: self.a(x) if x.shape[0] > 2 else self.b(x)),
        (6, lambda self, x: self.a(torch.cat(x.split(2)[::-1]))),
        (6, lambda self, x: torch.cat([self.a(part) for part in x.split(2)])),
    ],
)
def test_a_model_that_depends_on_the_batch_size_gets_the_real_one(q8c, x, count, forward):
    model = model_with(forward)
    program = q8c.compile(model, [x[:count]])
    close(program(x[:count]), model(x[:count]))
    with pytest.raises(q8c.Error, match=f"fixed it to {count}, because the module"):
        program(x[:4])


def centred(self, x):
    return self.a(x - x.mean(0) if x.shape[0] > 1 else x)


@pytest.mark.parametrize(
    "forward, reason",
    [
        (centred, "takes another path"),
        (lambda self, x: self.a(x).squeeze(), "takes another path"),
        (lambda self, x: self.a(x) if x.shape[0] != 1 else 1 / 0, "fails"),
    ],
)
def test_a_batch_of_one_is_refused_where_it_would_be_wrong(q8c, x, forward, reason, tmp_path):
    model = model_with(forward)
    program = q8c.compile(model, [x])
    close(program(x[:3]), model(x[:3]))
    with pytest.raises(q8c.Error, match=f"at least 2, because the module {reason} at size 1"):
        program(x[:1])
    with pytest.raises(q8c.Error, match="has size 1 on axis 0"):
        reloaded(q8c, program, tmp_path)(x[:1])


def test_a_batch_that_no_export_gets_right_fails(q8c, x):
    with pytest.raises(q8c.Error, match=r"disagree on batch 1, .*drop_last"):
        q8c.compile(model_with(centred), x.split(5))
    with pytest.raises(q8c.Error, match=r"batch 8: .* takes another path at size 1"):
        q8c.compile(model_with(centred), [x] * 8 + [x[:1]])


def test_each_dynamic_axis_is_tried_at_one_by_itself(q8c, x):
    def forward(self, x, mask):
        y = self.a(x).squeeze().reshape(x.shape) * mask[..., None]
        return y.mean(1) if x.shape[1] > 1 else -y[:, 0]

    def batch(count, length):
        return rows(count * length).view(count, length, 16), torch.ones(count, length)

    model = model_with(forward)
    program = q8c.compile(model, [batch(1, 9), batch(2, 3)])
    close(program(*batch(1, 4)), model(*batch(1, 4)))
    with pytest.raises(q8c.Error, match="size 1 on axis 1, but it must be at least 2"):
        program(*batch(2, 1))


def test_dynamic_shapes_chooses_the_axes(q8c, x):
    model = model_with(lambda self, x, use_cache=True, **rest: self.a(x) * rest["gain"])
    batch = {"x": x.view(1, 6, 16), "gain": torch.ones(1, 6, 1)}
    length = Dim("length", max=8)
    for shapes in (
        {"x": {1: length}, "gain": {1: length}},
        {"x": (None, Dim.AUTO, Dim.STATIC), "kwargs": {"gain": {1: Dim.AUTO}}},
        ({1: length}, {1: length}),
    ):
        program = q8c.compile(model, [batch], dynamic_shapes=shapes)
        shorter = {name: value[:, :4] for name, value in batch.items()}
        close(program(**shorter), model(**shorter))
    with pytest.raises(q8c.Error, match="fixed it to 1, because `dynamic_shapes` does not name"):
        program(x=x.view(2, 3, 16), gain=torch.ones(2, 3, 1))
    with pytest.raises(q8c.Error, match="to 6, because the first batches all had that size"):
        q8c.compile(model, [batch])(**shorter)
    with pytest.raises(q8c.Error, match=r"`dynamic_shapes` must .* \['x', 'gain'"):
        q8c.compile(model, [batch], dynamic_shapes={"z": {1: length}})

    program = q8c.compile(model_with(centred), [x], dynamic_shapes=({0: length},))
    with pytest.raises(q8c.Error, match="must be at least 2"):
        program(x[:1])
    with pytest.raises(TypeError, match="`dynamic_shapes` is for"):
        q8c.compile(torch.export.export(model_with(centred), (x,)), dynamic_shapes=({0: length},))


def counting(self, x):
    self.step += 1
    return self.a(x) * self.step


def warming_up(self, x):
    type(self).step += 1
    return self.a(x) * (2 if self.step > 1000 else 1)


def differencing(self, x):
    earlier, self.last = self.last, x.mean()
    return self.a(x) - earlier


def keeping_the_first(self, x):
    if self.first is None:
        self.first = x.abs().max()
    return self.a(x) * self.first


def remembering(self, x):
    self.notes["seen"].append(x)
    return self.a(torch.stack(self.notes["seen"][-3:]).mean(0))


@pytest.mark.parametrize(
    "forward, name",
    [
        (counting, "self.step"),
        (warming_up, "Mine.step"),
        (differencing, "self.last"),
        (keeping_the_first, "self.first"),
        (remembering, "self.notes.seen"),
    ],
)
def test_state_in_an_attribute_is_refused_and_left_as_it_was(q8c, x, forward, name):
    model = model_with(forward, step=0, last=0.0, first=None)
    model.notes = {"seen": []}
    with pytest.raises(q8c.Error, match=f"state from call to call in `{name}`.*register_buffer"):
        q8c.compile(model, [x])
    assert (model.step, model.last, model.first, model.notes) == (0, 0.0, None, {"seen": []})
    assert "step" not in vars(model)


def test_a_buffer_that_the_export_does_not_update_fails_the_proof(q8c, x):
    class Delay(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("past", torch.zeros(20, 1, 16))

        def forward(self, x):
            oldest, self.past = self.past[0], torch.cat([self.past[1:], x[None]])
            return oldest + x

    with pytest.raises(q8c.Error, match="assigned anew"):
        q8c.compile(torch.nn.Sequential(Delay(), torch.nn.Linear(16, 4)), x.split(1))


def test_state_that_lies_elsewhere_fails_the_proof(q8c, x):
    steps = itertools.count(1)
    with pytest.raises(q8c.Error, match="disagree on batch 0"):
        q8c.compile(model_with(lambda self, x: self.a(x) * next(steps)), [x])


@pytest.mark.filterwarnings("ignore:The tensor attribute")
def test_a_cache_or_a_record_in_an_attribute_is_no_state(q8c, x):
    def forward(self, x):
        if self.table is None:
            self.table = torch.linspace(0, 1, 16)
        self.last_shape = x.shape
        return self.a(x) + self.table

    model = model_with(forward, table=None)
    program = q8c.compile(model, x.split(4))
    assert model.table is None and not hasattr(model, "last_shape")
    close(program(x), model(x))


def test_batches_of_one_give_a_program_for_any_batch_and_leave_buffers_alone(q8c, x):
    model = model_with(counting)
    model.register_buffer("step", torch.zeros(()))
    program = q8c.compile(model, x.split(1))
    assert model.step == 0
    for _ in range(2):
        close(program(x), model(x))


def test_neither_weights_nor_modes_nor_the_generator_change(q8c, x):
    def train(self, mode=True):
        if mode != self.training:
            self.a.weight.data += -self.b.weight.data if mode else self.b.weight.data
        return nn.Module.train(self, mode)

    def forward(self, x):
        return self.a(x) * (torch.rand(()) < 2) if self.training else self.a(x)

    model = model_with(forward, train=train)
    model.b.eval()
    before, generator = copy.deepcopy(model), torch.get_rng_state()
    program = q8c.compile(model, [x])
    assert torch.equal(torch.get_rng_state(), generator)
    assert model.training and not model.b.training
    assert torch.equal(model.a.weight, before.a.weight)
    close(program(x), before.eval()(x))


def test_a_lazy_layer_needs_its_weights(q8c, x):
    model = nn.Sequential(nn.LazyLinear(16))
    with pytest.raises(q8c.Error, match=r"`0\.weight` belongs to a lazy layer"):
        q8c.compile(model, [x])
    assert model[0].has_uninitialized_params()
    model.load_state_dict(nn.Sequential(nn.Linear(16, 16)).state_dict())
    program = q8c.compile(model, [x])
    assert type(model[0]) is nn.LazyLinear
    close(program(x), model(x))


@pytest.mark.filterwarnings("ignore:the model has float64")
def test_doubles_reach_a_module_that_takes_them_unrounded(q8c):
    model = model_with(lambda self, time: self.a((time - 1.7e9).float()))
    time = 1.7e9 + rows().double()
    with pytest.raises(q8c.Error, match="float64"):
        q8c.compile(model, [time])
    plain = model_with(lambda self, x: self.a(x))
    close(q8c.compile(plain, [rows().double()])(rows()), plain(rows()))


def test_padding_does_not_fail_the_proof_of_pytorchs_encoder(q8c, x):
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 16, batch_first=True), 1).eval()
    batch = {
        "src": x.view(2, 3, 16),
        "src_key_padding_mask": torch.tensor([[0, 0, 0], [0, 0, 1]]) > 0,
    }
    close(q8c.compile(model, [batch])(**batch), model(**batch))
    assert torch.backends.mha.get_fastpath_enabled()
