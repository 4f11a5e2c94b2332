"""Loops, varying outputs, complex numbers and dynamic ints through the module."""

import signal

import pytest
import torch
from torch._higher_order_ops import while_loop


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.fc = torch.nn.Linear(4, 4)

    def forward(self, x, n=1):
        return self.function(self, x, n)


def test_an_output_varies_in_size(q8c):
    model = Function(lambda self, x, _: self.fc(x)[x[:, 0] > 0]).eval()
    program = q8c.compile(model, torch.randn(64, 4).split(8))
    for x in (torch.randn(8, 4), -torch.ones(3, 4)):
        torch.testing.assert_close(program(x), model(x).detach(), atol=0.05, rtol=0)


def test_an_int_is_an_input_and_a_complex_output_stays_complex(q8c, tmp_path):
    model = Function(lambda _, x, n: torch.fft.rfft(x * n)).eval()
    x = torch.randn(2, 4)
    exported = torch.export.export(model, (x, 3), dynamic_shapes=(None, torch.export.Dim.DYNAMIC))
    with pytest.warns(UserWarning, match="complex"):
        program = q8c.compile(exported, [(x, 3), (x, 5)])
    torch.testing.assert_close(program(x, 7), model(x, 7))
    program.save(tmp_path / "m.q8p")
    torch.testing.assert_close(
        q8c.load(tmp_path / "m.q8p")(x, n=9), torch.view_as_real(model(x, 9))
    )


def test_ctrl_c_stops_a_loop_that_never_ends(q8c):
    model = Function(lambda _, x, n: while_loop(lambda x: x.sum() < 9, lambda x: (x * 2,), (x,))[0])
    program = q8c.compile(torch.export.export(model, (torch.ones(4),)))
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    with pytest.raises(KeyboardInterrupt):
        program(torch.zeros(4))
    signal.signal(signal.SIGALRM, previous)
    assert program(torch.ones(4)).tolist() == [4, 4, 4, 4]


@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.GRU])
def test_a_recurrent_layer_takes_lengths_that_calibration_lacked(q8c, kind):
    torch.manual_seed(0)
    model = kind(8, 16, batch_first=True, bidirectional=True).eval()
    program = q8c.compile(model, [torch.randn(2, length, 8) for length in (5, 9, 7, 12)])
    x = torch.randn(3, 20, 8)
    torch.testing.assert_close(program(x)[0], model(x)[0], atol=0.03, rtol=0)
