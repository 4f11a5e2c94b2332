"""Windows, frequencies and selections that no OpInfo reaches."""

import torch
from capture import call

aten = torch.ops.aten


def samples():
    for length in (0, 1, 2, 9, 16):
        for name in ("bartlett", "blackman", "hamming", "hann"):
            window = getattr(aten, f"{name}_window")
            yield call(window.default, length)
            yield call(window.periodic, length, False)
        yield call(aten.hamming_window.periodic_alpha, length, True, 0.6)
        yield call(aten.hamming_window.periodic_alpha_beta, length, False, 0.6, 0.3)
        if length > 0:
            yield call(aten.fft_fftfreq.default, length, 0.5)
            yield call(aten.fft_rfftfreq.default, length)
    for x in (torch.randint(3, (4, 5)), torch.randint(3, (7,)).float(), torch.zeros(2, 0)):
        yield call(aten._unique.default, x, True, True)
        yield call(aten.where.default, x > 0)
    yield call(aten.conj.default, torch.randn(3, 4))
    yield call(aten.conj.default, torch.randn(3, 4, dtype=torch.complex64))
