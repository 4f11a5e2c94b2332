"""Compiles PyTorch models to fast int8 programs, and runs them.

>>> program = q8c.compile(model, calibration_loader)
>>> logits = program(images)
>>> program.save("model.q8p")
"""

from . import _cpp_runtime  # noqa: F401
from ._compiling import compile
from ._errors import Error, Q8cWarning
from ._matmul import int_matmul, int_scaled_matmul
from ._native import version as __version__
from ._program import CompiledProgram, Outputs, Port, Program, Report, load

__all__ = [
    "CompiledProgram",
    "Error",
    "Outputs",
    "Port",
    "Program",
    "Q8cWarning",
    "Report",
    "__version__",
    "compile",
    "int_matmul",
    "int_scaled_matmul",
    "load",
]
