from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

from ._batches import BatchReader

_Array: TypeAlias = NDArray[Any]
_Port: TypeAlias = tuple[str, str, tuple[int | str, ...], float | None, int | None]

version: str
max_threads: int

class Program:
    def run(self, method: int, arrays: list[_Array]) -> list[_Array]: ...
    def reset(self) -> None: ...
    def save(self, path: bytes, /) -> None: ...
    def methods(self) -> list[str]: ...
    def inputs(self, method: int, /) -> list[_Port]: ...
    def outputs(self, method: int, /) -> list[_Port]: ...
    def written_inputs(self, method: int, /) -> dict[int, int]: ...
    def report(self, method: int | None) -> tuple[str, str]: ...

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
    model: bytes,
    calibration: list[tuple[bytes, bytes | BatchReader]],
    validation: list[tuple[bytes, bytes | BatchReader]],
    metric: Callable[[Program], float] | None,
    options: dict[str, object],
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
