"""A model means in q8c what it means in PyTorch, or is refused."""

import math

import numpy as np
import pytest
import torch
from exporting import Module, as_call, check_agrees, export, refusal
from torch.export.pt2_archive._package import package_pt2

BOTH_FORMS = pytest.mark.parametrize("decompose", [False, True])


def test_a_write_in_a_branch_happens_only_when_it_is_taken(q8c):
    def count(self, x):
        def taken(x, total):
            total.add_(x)
            return x * 2

        return torch.cond(x.sum() > 0, taken, lambda x, _: x * 3, (x, self.total)) + self.total

    module = Module(count, total=torch.zeros(3))
    with torch.no_grad():
        model = export(q8c, module, torch.ones(3))
    ones = np.ones(3, np.float32)
    results = q8c.run(model, [{"x": ones}, {"x": -ones}, {"x": ones}])
    assert [outputs[0][0] for outputs in results] == [3, -2, 4]


def test_buffers_that_overlap_see_each_others_writes(q8c):
    def shift(self, x):
        self.front.add_(x)
        return self.back + 0

    storage = torch.arange(6.0)
    module = Module(shift, front=storage[:4], back=storage[2:])
    model = export(q8c, module, torch.ones(4))
    check_agrees(q8c, model, module, [(torch.ones(4),), (torch.full((4,), 5.0),)])


def test_the_offset_of_as_strided_counts_from_the_storage(q8c):
    module = Module(
        lambda self, x: x + self.part.as_strided((2, 2), (3, 1), 5), part=torch.arange(12.0)[4:]
    )
    check_agrees(q8c, export(q8c, module, torch.ones(2, 2)), module, [(torch.ones(2, 2),)])


@BOTH_FORMS
def test_a_write_to_an_input_is_a_further_output(q8c, decompose):
    def append(self, x, cache):
        cache[1] = x
        return cache.sum(0)

    model = export(q8c, Module(append), torch.ones(3), torch.ones(2, 3), decompose=decompose)
    [[total, cache]] = q8c.run(model, [as_call(torch.arange(3.0), torch.ones(2, 3))])
    assert total.tolist() == [1, 2, 3]
    assert cache.tolist() == [[1, 1, 1], [0, 1, 2]]
    assert "next_input.y" in q8c("explain", q8c.compile(model, "m.q8p")[0])


@BOTH_FORMS
@pytest.mark.parametrize(
    "check",
    [
        lambda x: torch._assert_async((x > 0).all(), "x must be positive"),
        lambda x: torch._check(x.min().long().item() >= 1),
    ],
)
def test_assertions_on_values_are_checked(q8c, check, decompose):
    def checked(self, x):
        check(x)
        return x * 2

    module = Module(checked)
    model = export(q8c, module, torch.ones(3), decompose=decompose)
    for program in (model, q8c.compile(model, "m.q8p")[0]):
        check_agrees(q8c, program, module, [(torch.ones(3),)])
        assert "assert" in refusal(q8c, program, torch.tensor([1.0, -1, 1]))


@pytest.mark.parametrize(
    "holds",
    [
        lambda n: n & (n - 1) == 0,
        lambda n: n**2 < 100,
        lambda n: (n >> 2) << 2 == n,
        lambda n: round(n / 4) == 2,
        lambda n: n * 0.1 < 0.9,
    ],
)
def test_a_call_that_breaks_a_guard_is_refused(q8c, holds):
    module = Module(lambda self, x: x * 2 if holds(x.shape[0]) else x * 3)
    model = export(q8c, module, torch.ones(8), dynamic=[[0]])
    sizes = range(2, 18)
    check_agrees(q8c, model, module, [(torch.ones(n),) for n in sizes if holds(n)])
    for n in sizes:
        assert (
            holds(n) or "x.shape[0]" in refusal(q8c, model, torch.ones(n)) or "size" in q8c.stderr
        )


@pytest.mark.parametrize(
    "size",
    [
        lambda n: torch.sym_int(n * 0.7),
        lambda n: math.trunc(n / 3),
        lambda n: math.trunc(n**0.5),
        lambda n: n >> 1,
        lambda n: n << 1,
    ],
)
def test_sizes_from_floats_and_shifts_are_pythons(q8c, size):
    module = Module(lambda self, x: x.new_ones(size(x.shape[0])) * x.sum())
    model = export(q8c, module, torch.ones(20), dynamic=[[0]])
    # In doubles, 90 * 0.7 is below 63.
    calls = [(torch.ones(n),) for n in (10, 14, 21, 90, 170)]
    for program in (model, q8c.compile(model, "m.q8p")[0]):
        check_agrees(q8c, program, module, calls)


def test_the_stride_of_a_single_row_is_no_size(q8c):
    module = Module(lambda self, x: x.flatten() * 2)
    model = export(q8c, module, torch.ones(1, 9)[:, :5], dynamic=[[1]])
    check_agrees(q8c, model, module, [(torch.rand(1, 7),)])


def test_float64_that_float32_would_change_is_refused(q8c):
    seconds = torch.tensor([1_700_000_001, 1_700_000_030])
    model = export(q8c, Module(lambda self, x: (x.double() / 60 % 1).float()), seconds)
    assert "float64" in refusal(q8c, model, seconds)


@pytest.mark.parametrize(
    "function",
    [
        lambda t: t.diff().log1p(),
        lambda t: torch.cat([t, t.new_zeros(200)]).diff(),
        lambda t: (t * t.new_tensor([-1, 1, 0, 0])).sum(),
        lambda t: t @ t.new_tensor([-1, 1, 0, 0]),
        lambda t: (t / 10).softmax(0),
        lambda t: t.long() % 60,
        lambda t: (t * 1e20).square().sqrt() * 1e-20,
        lambda t: t * 1e30 * 1e-30,
    ],
)
def test_calls_that_float32_would_ruin_fail(q8c, function):
    times = torch.tensor([1.25, 30.5, 100, 3e6], dtype=torch.float64) + 1.7e9
    model = export(q8c, Module(lambda self, x: function(x)), times)
    assert "computes this in float64" in refusal(q8c, model, times)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x + (1 - x) * -1e4).softmax(0),
        lambda x: (x - x.mean()) / 0.5,
        lambda x: x.masked_fill(x < 0, -1e9).argmax(),
        lambda x: x[1:].long(),
    ],
)
def test_float64_that_only_adds_digits_is_computed(q8c, function):
    module = Module(lambda self, x: function(x))
    calls = [(torch.tensor(x).double(),) for x in ([1, 1, 1], [0.3, -2.5, 1.75])]
    check_agrees(q8c, export(q8c, module, *calls[0]), module, calls)


def test_an_example_may_be_a_slice(q8c):
    module = Module(lambda self, x: torch.nn.functional.linear(x, self.w), w=torch.rand(3, 4))
    model = export(q8c, module, torch.rand(2, 9, 4)[:, :-1], dynamic=[[0, 1]])
    check_agrees(q8c, model, module, [(torch.rand(3, 9, 4),), (torch.rand(2, 2, 4),)])


def test_a_view_that_the_archive_has_copied_is_refused(q8c):
    module = Module(lambda self, x: self.flat.add_(x).sum() + self.grid, flat=torch.arange(6.0))
    module.register_buffer("grid", module.flat.view(2, 3), persistent=False)
    assert "share its memory" in refusal(q8c, export(q8c, module, torch.ones(1)), torch.ones(1))


@pytest.mark.parametrize("name", ["decode", "decoder/step"])
def test_no_program_of_an_archive_is_ignored(q8c, name):
    program = torch.export.export(Module(lambda self, x: x + 1), (torch.ones(2),))
    package_pt2(str(q8c.folder / "m.pt2"), exported_programs={"model": program, name: program})
    assert name in refusal(q8c, "m.pt2", torch.ones(2))
