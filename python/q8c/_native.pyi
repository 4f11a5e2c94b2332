from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

from ._batches import BatchReader

_Array: TypeAlias = NDArray[Any]
_Port: TypeAlias = tuple[str, str, tuple[int | str, ...], float | None, int | None]

version: str
max_threads: int

class Program:
    def run(self, arrays: list[_Array]) -> list[_Array]: ...
    def reset(self) -> None: ...
    def save(self, path: bytes, /) -> None: ...
    def inputs(self) -> list[_Port]: ...
    def outputs(self) -> list[_Port]: ...
    def written_inputs(self) -> dict[int, int]: ...
    def report(self) -> str: ...
    def explain(self) -> str: ...

def available_cpus() -> int: ...
def load(
    path: bytes,
    threads: int,
    isa: str | None,
    device: str,
    winograd: bool,
    tuning_cache: bytes | None,
    allow_clipping: bool,
    warnings: list[str],
) -> Program: ...
def compile(
    words: list[bytes],
    calibration: BatchReader | None,
    validation: BatchReader | None,
    metric: Callable[[Program], float] | None,
    max_drop: float | None,
    axes_above_one: list[tuple[int, int]],
    allow_clipping: bool,
    warnings: list[str],
) -> tuple[Program, str, dict[str, float], str]: ...
def int_matmul(a: _Array, b: _Array, result: _Array, threads: int) -> None: ...
def int_scaled_matmul(
    a: _Array,
    b: _Array,
    rows: _Array,
    columns: _Array | None,
    bias: _Array | None,
    result: _Array,
    threads: int,
) -> None: ...
