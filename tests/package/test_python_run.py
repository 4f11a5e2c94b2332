"""Calling programs, and the integer products."""

import multiprocessing
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn
from torch.export.pt2_archive._package import package_pt2


@pytest.fixture(scope="module")
def program(q8c):
    torch.manual_seed(0)
    return q8c.compile(
        nn.Sequential(nn.Linear(512, 512), nn.ReLU()), [torch.randn(64, 512)], threads=2
    )


def test_outputs_are_of_the_inputs_kind_and_the_callers_to_keep(program):
    x = torch.randn(6, 512)
    first = program(x)
    expected = first.clone()
    assert isinstance(program(np.zeros((6, 512), np.float32)), np.ndarray)
    assert torch.equal(first, expected)
    first += 1
    frozen = x.numpy().copy()
    frozen.flags.writeable = False
    for same in (
        x.double(),
        x.T.contiguous().T,
        x.numpy().astype(">f4"),
        frozen,
        x.requires_grad_(),
    ):
        assert np.array_equal(program(same), expected)
    assert torch.equal(program(x.bfloat16()), program(input=x.bfloat16().float()))


def test_inputs_are_not_copied(program):
    x = torch.randn(2048, 512)
    for given, is_copied in ((x, False), (x.numpy(), False), (x.double(), True)):
        tracemalloc.start()
        program(given)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (peak >= x.nbytes) == is_copied


def test_wrong_calls_raise(q8c, program, tmp_path):
    with pytest.raises(q8c.Error, match="has size 3 on axis 1"):
        program(torch.zeros(1, 3))
    with pytest.raises(q8c.Error, match="is uint8"):
        program(torch.zeros(1, 512, dtype=torch.uint8))
    with pytest.raises(TypeError, match="no `x`"):
        program(x=torch.zeros(1, 512))
    (tmp_path / "junk.q8p").write_bytes(b"\xff" * 100)
    with pytest.raises(q8c.Error, match=r"junk\.q8p"):
        q8c.load(tmp_path / "junk.q8p")


def test_a_loaded_program_is_the_same(q8c, program, tmp_path):
    program.save(tmp_path / "a.q8p")
    loaded = q8c.load(tmp_path / "a.q8p", isa="scalar", threads=1)
    x = torch.randn(3, 512)
    assert torch.equal(loaded(x), program(x))
    assert loaded.report == program.report
    loaded.save(tmp_path / "b.q8p")
    assert (tmp_path / "a.q8p").read_bytes() == (tmp_path / "b.q8p").read_bytes()


def test_a_loaded_program_saves_itself_or_nothing(q8c, program, tmp_path):
    live, copy = tmp_path / "live.q8p", tmp_path / "copy.q8p"
    other = q8c.compile(nn.Linear(512, 512), [torch.randn(8, 512)])
    program.save(live)
    original, loaded = live.read_bytes(), q8c.load(live)
    other.save(live)
    loaded.save(copy)
    assert copy.read_bytes() == original

    x = torch.randn(3, 512)
    damaged = original[:5000] + bytes(64) + original[5064:]
    for contents in (live.read_bytes(), damaged, b""):
        copy.write_bytes(original)
        loaded = q8c.load(copy)
        copy.write_bytes(contents)
        assert torch.equal(loaded(x), program(x))
        with pytest.raises(q8c.Error, match="was overwritten"):
            loaded.save(tmp_path / "never.q8p")
    for each, name in ((program, "never.tflite"), (q8c.load(live), "never.pt")):
        with pytest.raises(q8c.Error, match=r"only as \.q8p"):
            each.save(tmp_path / name)
    assert not list(tmp_path.glob("never*"))


def test_other_threads_run_during_a_call(program):
    x = np.ones((4096, 512), np.float32)
    woken, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(woken.wait()))
    interval = sys.getswitchinterval()
    # With this, Python never takes the GIL from a thread that does not give it up.
    sys.setswitchinterval(1000)
    try:
        other.start()
        woken.set()
        for _ in range(200):
            if not ran:
                program(x)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_threads_may_share_a_program(program):
    inputs = [torch.randn(rows, 512) for rows in range(1, 60)]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(program, inputs))
    assert all(torch.equal(result, program(x)) for result, x in zip(results, inputs, strict=True))


def check_in_child(check):
    child = multiprocessing.get_context("fork").Process(target=check)
    child.start()
    child.join()
    assert child.exitcode == 0


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_may_use_it(q8c, program):
    x, a = np.ones((256, 512), np.float32), np.ones((256, 256), np.int8)
    expected = program(x)
    q8c.int_matmul(a, a, threads=2)

    def check():
        assert np.array_equal(program(x), expected)
        assert (q8c.int_matmul(a, a, threads=2) == 256).all()

    check_in_child(check)


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(2, dtype=torch.int32))

    def forward(self, step):
        return self.total.add_(step).clone()


def test_state_carries_over_and_integers_never_wrap(q8c):
    step = torch.ones(2, dtype=torch.int32)
    program = q8c.compile(torch.export.export(Counter(), (step,)))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(program, [step] * 50))
    assert program(step.long()).tolist() == [51, 51]
    with pytest.raises(q8c.Error, match="int32 cannot hold"):
        program(np.array([1, 2**40]))
    program.reset()
    assert program(step).tolist() == [1, 1]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_goes_on_from_the_parents_state(q8c):
    step = np.ones(2, np.int32)
    program = q8c.compile(torch.export.export(Counter(), (torch.from_numpy(step),)))
    program(step)

    def check():
        assert program(step).tolist() == [2, 2]

    check_in_child(check)
    check()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_never_reads_state_that_a_call_was_changing(q8c):
    model, step = Counter(), np.ones(1 << 22, np.int32)
    model.total = torch.zeros(len(step), dtype=torch.int32)
    program = q8c.compile(torch.export.export(model, (torch.from_numpy(step),)), threads=1)
    has_ended, was_refused = threading.Event(), multiprocessing.get_context("fork").Event()

    def repeat():
        while not has_ended.is_set():
            program(step)

    def check():
        try:
            assert np.ptp(program(step)) == 0
        except q8c.Error as error:
            assert "forked while another thread" in str(error)
            program.reset()
            assert (program(step) == 1).all()
            was_refused.set()

    # One of the two is nearly always within a call.
    callers = [threading.Thread(target=repeat) for _ in range(2)]
    for caller in callers:
        caller.start()
    try:
        for _ in range(50):
            if not was_refused.is_set():
                check_in_child(check)
    finally:
        has_ended.set()
        for caller in callers:
            caller.join()
    assert was_refused.is_set()


@pytest.mark.parametrize(
    "left, right",
    [((5, 70), (70, 9)), ((2, 3, 4, 7), (7, 5)), ((2, 1, 4, 7), (3, 7, 5)), ((0, 7), (7, 5)),
     ((4, 0), (0, 5)), ((1, 7), (3, 7, 1))],
)  # fmt: skip
def test_integer_products_are_exact(q8c, left, right):
    generator = np.random.default_rng(0)
    a = generator.integers(-128, 128, left, np.int8)[..., ::-1]
    b = np.asfortranarray(generator.integers(-128, 128, right, np.int8))
    sums = a.astype(np.int32) @ b
    assert q8c.int_matmul(a, b).dtype == np.int32
    assert np.array_equal(q8c.int_matmul(a, b), sums)

    rows, columns = generator.random((left[-2], 1)), generator.random(right[-1])
    scaled = q8c.int_scaled_matmul(a, b, rows, columns, bias=3)
    np.testing.assert_allclose(scaled, sums * rows * columns + 3, rtol=1e-5, atol=1e-5)


def test_integer_products_refuse_what_they_cannot_do(q8c):
    a = torch.ones(3, 4, dtype=torch.int8)
    assert torch.equal(q8c.int_scaled_matmul(a, a.T, 0.5), torch.full((3, 3), 2.0))
    with pytest.raises(TypeError, match="uint8"):
        q8c.int_matmul(a.byte(), a.T)
    with pytest.raises(q8c.Error, match="4"):
        q8c.int_matmul(a, a)
    with pytest.raises(q8c.Error, match="`scales` of shape"):
        q8c.int_scaled_matmul(a, a.T, torch.ones(3))
    deep = np.broadcast_to(np.int8(-128), (1, 1 << 17))
    with pytest.raises(q8c.Error, match="overflow"):
        q8c.int_matmul(deep, deep.T)


def test_a_large_product_is_cut_into_rows(q8c, monkeypatch):
    monkeypatch.setattr(q8c._matmul, "MACS_PER_CALL", 1)
    generator = np.random.default_rng(0)
    a, b = (generator.integers(-9, 9, shape, np.int8) for shape in ((2, 600, 5), (5, 3)))
    scales = generator.integers(1, 9, (2, 600, 1))
    assert np.array_equal(q8c.int_matmul(a, b), a.astype(np.int32) @ b)
    assert np.array_equal(q8c.int_scaled_matmul(a, b, scales), (a.astype(np.int32) @ b) * scales)


DAEMONS = """
import threading, time
import numpy as np
import q8c

def repeat(call):
    while True:
        call()

program, x, a = q8c.load("m.q8p"), np.ones((1, 512), np.float32), np.ones((9, 9), np.int8)
for call in (lambda: program(x), lambda: q8c.int_matmul(a, a), lambda: q8c.load("m.q8p")):
    threading.Thread(target=repeat, args=[call], daemon=True).start()
time.sleep(0.2)
"""


def test_python_exits_cleanly_while_daemon_threads_work(program, tmp_path, environment, run):
    program.save(tmp_path / "m.q8p")
    for _ in range(3):
        run(sys.executable, "-c", DAEMONS, cwd=tmp_path, env=environment)


def test_methods_are_called_by_name_and_share_their_state(q8c, tmp_path):
    class Adder(torch.nn.Module):
        def __init__(self, writes):
            super().__init__()
            self.writes = writes
            self.register_buffer("total", torch.zeros(4))

        def forward(self, x):
            if self.writes:
                self.total += x
                return None
            return self.total * x

    x = torch.arange(4.0)
    exports = {name: torch.export.export(Adder(name == "add"), (x,)) for name in ("add", "scale")}
    package_pt2(str(tmp_path / "two.pt2"), exported_programs=exports)
    compiled = q8c.compile(tmp_path / "two.pt2", {"add": [x], "scale": [x, x]})
    compiled.save(tmp_path / "two.q8p")
    assert list(compiled.sqnr_db) == ["scale.output_0"]
    for program in (compiled, q8c.load(tmp_path / "two.q8p")):
        assert program.methods == ("add", "scale")
        assert program.report["methods"].keys() == {"add", "scale"}
        with pytest.raises(TypeError, match="has the methods add, scale"):
            program(x)
        program.add(x)
        program["add"](x)
        assert torch.equal(program.scale(x), 2 * x * x)
        program.reset()
        assert not program.scale(x).any()
