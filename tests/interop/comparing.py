"""Compares a file in another runtime with its model on q8c's executor."""

import numpy as np
import pytest

EACH_FLOAT_ARCHIVE = pytest.mark.parametrize(
    "name",
    [
        "aliasing",
        "branches",
        "conversions",
        "guarded",
        "images",
        "items",
        "products",
        "promotion",
        "sizes",
        "strided",
    ],
)


def sqnr_db(want, got):
    noise = np.square(want - got, dtype=np.float64).sum()
    return 10 * np.log10(np.square(want, dtype=np.float64).sum() / noise) if noise else np.inf


def stored_calls(q8c, name):
    if not (path := q8c.archives / f"{name}.calls.npz").exists():
        return [dict(np.load(q8c.archives / f"{name}.npz"))]
    calls = {}
    for key, array in np.load(path).items():
        kind, call, index = key.split("/")
        if kind == "input":
            calls.setdefault(call, {})[f"arr_{index}"] = array
    return list(calls.values())


class Loaded:
    """A subclass runs a call and returns the outputs."""

    def check(self, q8c, model, calls, least_db):
        for call, wanted in zip(calls, q8c.run(model, calls), strict=True):
            for want, got in zip(wanted, self(call), strict=True):
                assert (got.dtype, got.shape) == (want.dtype, want.shape)
                if want.dtype == np.float32:
                    assert sqnr_db(want, got) >= least_db
                else:
                    assert np.array_equal(want, got)
