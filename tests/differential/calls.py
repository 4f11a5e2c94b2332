"""A recorded call of an op, in a form that needs NumPy but not PyTorch."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Symbolic:
    """An integer argument that q8c sees as a dynamic size. It is tried at `value` and one more."""

    value: int


@dataclass
class Run:
    """Arguments by parameter name, with arrays for tensors, and what PyTorch made of them."""

    arguments: dict
    # An array, a number or None for each result.
    results: list
    # The final contents of the arguments that the op writes to.
    written: dict = field(default_factory=dict)


@dataclass
class Call:
    op: str
    origin: str
    is_core: bool
    is_pointwise: bool
    # With two runs, the sizes that differ between them are dynamic.
    runs: list[Run]

    def __str__(self):
        arguments = self.runs[0].arguments.items()
        return ", ".join(f"{name}={describe(value)}" for name, value in arguments)


def describe(value):
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{list(value.shape)}"
    if isinstance(value, list):
        return f"[{', '.join(map(describe, value))}]"
    return repr(value)
