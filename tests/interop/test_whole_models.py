"""Loops, branches, sizes that depend on the data, and spectra, in each runtime."""

import numpy as np
import onnxruntime
import pytest
import torch
import torchvision
from comparing import sqnr_db
from executorch.runtime import Runtime
from loading import quiet_session, rewritten
from torch import nn
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan, while_loop
from torch.export import Dim
from torch.export._patches import register_lstm_while_loop_decomposition
from torch.utils._pytree import tree_leaves

onnxruntime.set_default_logger_severity(2)
RUNTIMES = ("q8p", "onnx", "pte")


class Net(nn.Module):
    """Calls `function(self, *inputs)`, and has the keywords as its parts."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            (self.add_module if isinstance(part, nn.Module) else self.register_buffer)(name, part)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def as_array(value):
    value = torch.as_tensor(value).detach().resolve_conj()
    return (torch.view_as_real(value) if value.is_complex() else value).numpy()


def as_calls(calls):
    return [{f"arr_{i}": as_array(x) for i, x in enumerate(call)} for call in calls]


def export(q8c, net, example, dynamic=None, decompose=False):
    program = torch.export.export(net.eval(), example, dynamic_shapes=dynamic and (dynamic,))
    torch.export.save(program.run_decompositions() if decompose else program, q8c.folder / "m.pt2")
    return q8c.folder / "m.pt2"


def results_of(q8c, program, calls):
    arrays = as_calls(calls)
    if program.suffix == ".onnx":
        session = quiet_session(program)
        names = [port.name for port in session.get_inputs()]
        return [session.run(None, dict(zip(names, call.values(), strict=True))) for call in arrays]
    if program.suffix == ".pte":
        method = Runtime.get().load_program(rewritten(program)).load_method("forward")
        tensors = [[torch.tensor(x).contiguous() for x in call.values()] for call in arrays]
        return [[y.numpy().copy() for y in method.execute(call)] for call in tensors]
    return q8c.run(program, arrays)


def check(q8c, program, net, calls, least_db):
    for call, results in zip(calls, results_of(q8c, program, calls), strict=True):
        wanted = [as_array(value) for value in tree_leaves(net(*call))]
        for want, got in zip(wanted, results, strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape), program.name
            if want.dtype == np.float32:
                assert sqnr_db(want, got) >= least_db, program.name
            else:
                np.testing.assert_array_equal(got, want, program.name)


def check_everywhere(q8c, net, calls, runtimes=RUNTIMES, least_db=90, **how):
    """In float, so that each runtime must give PyTorch's own answer."""
    model = export(q8c, net, calls[0], **how)
    check(q8c, model, net, calls, least_db)
    for suffix in runtimes:
        check(q8c, q8c.compile(model, f"m.{suffix}", "--mode", "float")[0], net, calls, least_db)


def random_calls(*shapes, count=4):
    return [tuple(torch.randn(shape) for shape in shapes) for _ in range(count)]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
    torch.compiler.reset()


def halve_until_small(self, x):
    def step(count, x):
        return count + 1, self.fc(x).tanh() * 0.1 + x / 2

    return while_loop(lambda _, x: x.abs().max() > 1, step, (x.new_zeros((), dtype=torch.int64), x))


def running(self, x):
    def step(carried, row):
        a, b = carried
        return (b.clone(), self.fc(a + row).tanh()), a * row

    return scan(step, (torch.zeros(4), torch.ones(4)), x, reverse=True)


def branch_in_loop(self, x):
    def of_row(row):
        return torch.cond(row.sum() > 0, lambda r: self.fc(r), lambda r: r.exp(), (row,))

    return map_rows(of_row, x)


def loop_in_branch(self, x):
    return torch.cond(
        x.sum() > 0, lambda x: halve_until_small(self, x * 9)[1].clone(), lambda x: x + 1, (x,)
    )


def uneven_branches(self, x):
    return torch.cond(x.sum() > 0, lambda x: self.fc(x[:2]), lambda x: x * 2, (x,)) + 1


@pytest.mark.parametrize(
    "function", [halve_until_small, running, branch_in_loop, loop_in_branch, uneven_branches]
)
@pytest.mark.parametrize("decompose", [False, True])
def test_control_flow(q8c, function, decompose):
    calls = [
        (x * scale,)
        for (x,), scale in zip(random_calls((5, 4), count=6), [9, 0.01, 99] * 2, strict=True)
    ]
    check_everywhere(q8c, Net(function, fc=nn.Linear(4, 4)), calls, decompose=decompose)


def test_only_the_branch_that_is_taken_runs(q8c):
    def look_up(self, at):
        return torch.cond(at[0] < 3, lambda i: self.table[i], lambda i: 6.0 / (i - 1), (at,))

    calls = [(torch.tensor([i]),) for i in (1, 7, 2)]
    check_everywhere(q8c, Net(look_up, table=torch.randn(3)), calls)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_recurrent_layers_are_quantized_loops(q8c, kind):
    net = Net(lambda self, x: self.rnn(x), rnn=kind(16, 32, 2, bidirectional=True))
    calls = random_calls((40, 2, 16), count=8)
    model = export(q8c, net, calls[0])
    for suffix in RUNTIMES:
        program, report = q8c.compile(model, f"m.{suffix}", calibration=as_calls(calls))
        assert {node["precision"] for node in report["nodes"] if node["macs"]} == {"int8"}
        check(q8c, program, net, calls[:2], 20)
    size = (q8c.folder / "m.q8p").stat().st_size
    longer, _ = q8c.compile(export(q8c, net, (torch.randn(400, 2, 16),)), "longer.q8p")
    assert longer.stat().st_size < 1.05 * size


def test_an_lstm_takes_any_length(q8c):
    net = Net(lambda self, x: self.rnn(x)[0], rnn=nn.LSTM(8, 16, batch_first=True))
    calls = [(torch.randn(2, length, 8),) for length in (5, 2, 30)]
    # An earlier export has left PyTorch the decomposition that fixes the length.
    torch.ops.aten.lstm.input._dispatch_cache.clear()
    with register_lstm_while_loop_decomposition():
        check_everywhere(q8c, net, calls, dynamic=({1: Dim("length", max=64)},))


def test_a_streaming_lstm_goes_on_where_it_stopped(q8c):
    def stream(self, x):
        y, (hidden, memory) = self.rnn(x, (self.hidden, self.memory))
        self.hidden.copy_(hidden)
        self.memory.copy_(memory)
        return y

    rnn = nn.LSTM(16, 32, 2)
    net = Net(stream, rnn=rnn, hidden=torch.zeros(2, 1, 32), memory=torch.zeros(2, 1, 32))
    signal = torch.randn(120, 1, 16)
    chunks = [(chunk,) for chunk in signal.split(10)]
    model = export(q8c, net, chunks[0])
    for suffix in ("q8p", "pte"):
        program, _ = q8c.compile(model, f"m.{suffix}", calibration=as_calls(chunks))
        got = np.concatenate([y for [y] in results_of(q8c, program, chunks)])
        assert sqnr_db(as_array(rnn(signal)[0]), got) > 25


def scale_positive(x):
    x = x.clone()
    x[x > 0] *= 3
    return x


def first_rows(x):
    count = (x[:, 0] > 0).sum().item()
    torch._check(count >= 0)
    torch._check(count <= 6)
    return x[:count] * 2, torch.arange(count)


SELECTIONS = {
    "nonzero": lambda x: (x > 0).nonzero(),
    "rows": lambda x: x[x[:, 0] > 0].sum(1),
    "masked_select": lambda x: x.masked_select(x[0] > 0),
    "write": scale_positive,
    "where": lambda x: x[torch.where(x > 1)],
    "unique": lambda x: x.long().unique(return_inverse=True, return_counts=True),
    "unique_rows": lambda x: (x > 0).long().unique(dim=0, return_inverse=True),
    "item": first_rows,
    "layers": lambda x: torch.cat([(y := x[x[:, 0] > 0]) @ x.T, y.softmax(1).cumsum(0)], 1),
    "norm": lambda x: nn.functional.layer_norm(x[x[:, 0] > 0], (3,)).flip(0).T.amax(0),
    "sort": lambda x: x[x > 0].sort()[0],
    "total": lambda x: x[x > 0].sum() + x[x[:, 0] > 0].sum(0),
    "images": lambda x: torch.max_pool1d(torch.conv1d(x[x[:, 0] > 0, None], x[:2, None, :2]), 2),
}


@pytest.mark.parametrize("name", SELECTIONS)
def test_sizes_that_depend_on_the_data(q8c, name):
    calls = [*random_calls((6, 3)), (-torch.ones(6, 3),), (torch.full((6, 3), 2.0),)]
    check_everywhere(q8c, Net(lambda _, x: SELECTIONS[name](x)), calls)


def test_a_pte_is_refused_before_calibration_if_a_size_has_no_bound(q8c):
    net = Net(lambda _, x: x.repeat_interleave(x[:, 0].abs().long(), 0))
    calls = random_calls((6, 3))
    check_everywhere(q8c, net, calls, runtimes=("q8p", "onnx"))
    poisoned = q8c.save([{"arr_0": np.full((6, 3), np.nan, np.float32)}])
    error = q8c("compile", "m.pt2", "--calib", poisoned, "-o", "m.pte", status=1)
    assert "node 'repeat_interleave'" in error
    assert "torch._check" in error


def detect(self, features):
    head = self.head(features).flatten(2)[0].T
    scores, labels = head[:, 4:].sigmoid().max(1)
    boxes = torch.cat([self.places + head[:, :2], self.places + 3 + head[:, 2:4]], 1)
    likely = scores > 0.6
    boxes, scores, labels = boxes[likely], scores[likely], labels[likely]
    kept = torchvision.ops.nms(boxes + 100 * labels[:, None], scores, 0.3)
    return boxes[kept], scores[kept], labels[kept]


def test_a_detector_head_with_nms(q8c):
    places = torch.cartesian_prod(torch.arange(8.0), torch.arange(8.0))
    net = Net(detect, head=nn.Conv2d(16, 7, 3, padding=1), places=places)
    calls = random_calls((1, 16, 8, 8), count=24)
    check_everywhere(q8c, net, [*calls[:3], (torch.zeros(1, 16, 8, 8),)])
    program, report = q8c.compile("m.pt2", "int8.q8p", calibration=as_calls(calls))
    assert [node["precision"] for node in report["nodes"] if node["macs"]] == ["int8"]
    for call, (boxes, _, _) in zip(calls, results_of(q8c, program, calls), strict=True):
        overlaps = torchvision.ops.box_iou(net(*call)[0], torch.tensor(boxes))
        assert (overlaps.max(1).values > 0.95).float().mean() > 0.75


@pytest.mark.parametrize(("aligned", "samples"), [(False, -1), (True, 2), (True, 0)])
def test_roi_align(q8c, aligned, samples):
    def pool(_, images, corners):
        boxes = torch.cat([corners[:, :1] > 0, corners * 6, corners * 6 + corners.abs() * 20], 1)
        return torchvision.ops.roi_align(images, boxes, (3, 2), 0.5, samples, aligned)

    check_everywhere(q8c, Net(pool), random_calls((2, 5, 9, 7), (11, 2)), runtimes=("q8p", "onnx"))
    assert "node 'roi_align'" in q8c("compile", "m.pt2", "-o", "m.pte", status=1)


def filtered(x):
    bins = torch.fft.rfft2(x, norm="ortho")
    kept = torch.zeros_like(bins)
    kept[:, :5] = bins[:, :5] * (1 - 2j)
    return torch.fft.irfft2(kept.conj() / (bins.abs() + 1), x.shape)


def there_and_back(x):
    window = torch.hann_window(24)
    bins = torch.stft(x, 32, 8, 24, window, return_complex=True)
    return bins, torch.istft(torch.polar(bins.abs() / 2, bins.angle()), 32, 8, 24, window)


SPECTRA = {
    "prime": lambda x: torch.fft.fft(x, 67),
    "long": lambda x: torch.fft.ifft(torch.fft.fft(x, 1200) * 1j, norm="forward").imag,
    "first_axis": lambda x: torch.fft.irfft(torch.fft.rfft(x, dim=0) ** 2, 5, dim=0),
    "filtered": filtered,
    "stft": there_and_back,
    "product": lambda x: (z := torch.complex(x, x.flip(0))) @ z.exp().T,
}


@pytest.mark.parametrize("name", SPECTRA)
@pytest.mark.parametrize("decompose", [False, True])
def test_spectra(q8c, name, decompose):
    net = Net(lambda _, x: SPECTRA[name](x))
    check_everywhere(q8c, net, random_calls((3, 100), count=2), least_db=80, decompose=decompose)


def test_a_spectrum_of_any_length(q8c):
    calls = [(torch.randn(2, length),) for length in (20, 37, 64)]
    net = Net(lambda _, x: torch.fft.rfft(x).abs())
    check_everywhere(q8c, net, calls, dynamic=({1: Dim("n", min=4, max=64)},))


def test_a_pte_refuses_a_spectrum_whose_matrix_would_be_huge(q8c):
    net = Net(lambda _, x: torch.fft.rfft(x).abs())
    export(q8c, net, (torch.randn(400),), dynamic=({0: Dim("n", min=4, max=16000)},))
    assert "too much memory" in q8c("compile", "m.pt2", "-o", "m.pte", status=1)
    q8c("compile", "m.pt2", "--shape", "inputs_0=16000", "-o", "m.pte")


@pytest.mark.parametrize("length", [400, 1200])
def test_the_phase_of_the_last_bin(q8c, length):
    net = Net(lambda _, x: torch.fft.rfft(x).angle())
    check_everywhere(q8c, net, random_calls((16, length), count=1), least_db=70)


def test_complex_numbers_at_zero(q8c):
    def edges(_, x):
        z = torch.complex(x.relu(), x.relu())
        return z.sgn(), z ** torch.complex(x.abs(), x), (z * 1j - z).bool(), (x * 1j).bool()

    check_everywhere(q8c, Net(edges), random_calls((12,)))


SOME_AND_NONE = [(torch.arange(20.0).view(5, 4) + 1,), (-torch.ones(5, 4),)]


def test_what_is_computed_from_an_empty_selection(q8c):
    def summary(_, x):
        y = x[x[:, 0] > 0]
        sums = y.T @ y + torch.softmax(x @ y.T, -1).matmul(y).sum(0) + y.sum(0) + y.prod(0)
        return sums, (y > 1).any(), (y > 1).all(), y.mean(0).nan_to_num(7.0)

    net = Net(summary)
    check_everywhere(q8c, net, SOME_AND_NONE)
    for suffix in RUNTIMES:
        program, _ = q8c.compile("m.pt2", f"m.{suffix}", calibration=as_calls(SOME_AND_NONE))
        check(q8c, program, net, SOME_AND_NONE, 25)


@pytest.mark.parametrize("suffix", ["onnx", "pte"])
@pytest.mark.parametrize("extreme", [torch.max, torch.argmin])
def test_an_empty_selection_has_no_extreme(q8c, suffix, extreme):
    net = Net(lambda _, x: extreme(x[x > 0]))
    program, _ = q8c.compile(export(q8c, net, SOME_AND_NONE[0]), f"m.{suffix}")
    check(q8c, program, net, SOME_AND_NONE[:1], 90)
    with pytest.raises(Exception, match=r"an empty axis|failed with error"):
        results_of(q8c, program, SOME_AND_NONE[1:])


def test_onnx_keeps_a_check_though_the_output_ends_in_a_reshape(q8c):
    def positive(_, x):
        torch._assert_async(x.sum() > 0, "the sum is negative")
        return (x * 2).reshape(2, 10)

    program, _ = q8c.compile(export(q8c, Net(positive), SOME_AND_NONE[0]), "m.onnx")
    with pytest.raises(Exception, match="the sum is negative"):
        results_of(q8c, program, SOME_AND_NONE[1:])


def test_complex_buffers_and_inputs(q8c):
    net = Net(lambda self, z: z * self.turns[1:], turns=torch.randn(4, 5, dtype=torch.complex64))
    check_everywhere(q8c, net, [(torch.randn(3, 5, dtype=torch.complex64),)])


def test_a_write_to_one_part_is_refused(q8c):
    def clear(_, x):
        bins = torch.fft.fft(x)
        bins.real.zero_()
        return bins

    export(q8c, Net(clear), (torch.randn(8),))
    assert "torch.complex()" in q8c("compile", "m.pt2", "-o", "m.q8p", status=1)


def test_a_python_int_is_an_input(q8c):
    net = Net(lambda self, x, at: x * at + self.table[at : at + 4], table=torch.randn(32))
    calls = [(torch.randn(4), at) for at in (3, 0, 28)]
    check_everywhere(q8c, net, calls, dynamic=(None, Dim.DYNAMIC))
    beyond = q8c.save(as_calls([(torch.randn(4), 30)]))
    q8c("run", "m.q8p", "--input", beyond, "-o", "beyond", status=1)


def test_a_branch_that_calibration_never_took_is_still_right(q8c):
    def gated(self, x):
        return torch.cond(x.mean() > 5, lambda x: self.rare(x), lambda x: self.usual(x), (x,))

    net = Net(gated, rare=nn.Linear(32, 32), usual=nn.Linear(32, 32))
    calls = random_calls((4, 32), count=8)
    model = export(q8c, net, calls[0])
    for suffix in RUNTIMES:
        program, _ = q8c.compile(model, f"m.{suffix}", calibration=as_calls(calls))
        check(q8c, program, net, [calls[0], (calls[1][0] * 9 + 20,)], 25)


def test_a_loop_that_int8_would_never_end_climbs(q8c):
    def solve(self, b):
        def residual(x):
            return b - x - 0.5 * self.fc(x)

        return while_loop(
            lambda x: residual(x).abs().max() > 1e-4,
            lambda x: (x + residual(x),),
            (torch.zeros_like(b),),
        )[0]

    net = Net(solve, fc=nn.Linear(32, 32))
    calls = random_calls((4, 32), count=8)
    program, _ = q8c.compile(export(q8c, net, calls[0]), "m.q8p", calibration=as_calls(calls))
    check(q8c, program, net, calls, 30)


def test_the_htp_gets_loops_unrolled_or_refuses_them(q8c):
    calls = random_calls((5, 4), count=8)
    net = Net(branch_in_loop, fc=nn.Linear(4, 4))
    model = export(q8c, net, calls[0])
    program, _ = q8c.compile(model, "m.onnx", "--backend", "qnn", calibration=as_calls(calls))
    assert b"Loop" not in program.read_bytes()
    check(q8c, program, net, calls, 15)
    program, _ = q8c.compile(model, "m.onnx", "--backend", "qnn", "--mode", "float")
    check(q8c, program, net, calls, 90)
    model = export(q8c, Net(halve_until_small, fc=nn.Linear(4, 4)), calls[0])
    assert "node 'while_loop'" in q8c(
        "compile", model, "--backend", "qnn", "-o", "m.onnx", status=1
    )
