"""The keywords of q8c.compile, and the forms in which the compiler takes them."""

import difflib
import json
import numbers
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict, TypeGuard

from ._errors import Error

StrPath: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Sequence[str]


class Options(TypedDict, total=False):
    """`q8c compile --help` describes each."""

    backend: str
    target: Literal["avx2", "generic"]
    fp16: bool
    effort: Literal["fast", "default", "max"]
    threads: int
    load_plugin: StrPath | Sequence[StrPath]
    report: StrPath
    require_int8: Names

    method: str
    outputs: Names
    shape: Mapping[str, Sequence[int]]
    max_shape: Mapping[str, Sequence[int]]

    batch: int
    max_samples: int
    statistics: StrPath | Sequence[StrPath]
    save_statistics: StrPath
    resize: int | tuple[int, int]
    crop: int | tuple[int, int]
    interpolation: str
    mean: float | Sequence[float]
    std: float | Sequence[float]

    recipe: StrPath | Mapping[str, Any]
    preset: Literal["default", "xnnpack"]
    keep_float: Names
    mode: Literal["auto", "static", "dynamic", "float"]
    observer: str
    activation_bits: Literal[8, 16]
    weight_bits: Literal[4, 8]
    symmetric: bool
    per_tensor: bool
    int8_inputs: bool
    int8_outputs: bool

    min_sqnr: float
    max_drop: float
    validate: StrPath | Iterable[Any]
    labels: StrPath


def is_path(value: object) -> TypeGuard[StrPath]:
    return isinstance(value, str | bytes | os.PathLike)


def check_names(options: Iterable[str]) -> None:
    for name in options:
        if name not in Options.__annotations__:
            others = ["calibration", "dynamic_shapes", "metric", "allow_clipping"]
            near = difflib.get_close_matches(name, [*Options.__annotations__, *others], 1)
            hint = f"; did you mean '{near[0]}'?" if near else ""
            raise TypeError(f"compile() has no option '{name}'{hint}")


_Convert: TypeAlias = Callable[[str, Any], object]


def _expect(name: str, value: object, holds: bool, wanted: str) -> None:
    if not holds or isinstance(value, bool):
        given = value if isinstance(value, bool) else f"a {type(value).__name__}"
        raise TypeError(f"`{name}` takes {wanted}, not {given}")


def to_word(name: str, value: StrPath) -> bytes:
    _expect(name, value, is_path(value), "a name or a path")
    if not (word := os.fsencode(value)):
        raise ValueError(f"`{name}` is empty")
    return word


def _real(name: str, value: float) -> float:
    _expect(name, value, isinstance(value, numbers.Real), "a number")
    return float(value)


def _integer(name: str, value: int) -> int:
    _expect(name, value, isinstance(value, numbers.Integral), "a whole number")
    return int(value)


def _count(name: str, value: int) -> int:
    if _integer(name, value) < 1:
        raise Error(f"`{name}` is {value}, but must be at least 1")
    return int(value)


def _each(convert: _Convert, name: str, value: object) -> list[object]:
    """One item stands for a list of it."""
    if is_path(value) or not isinstance(value, Iterable):
        return [convert(name, value)]
    return [convert(name, item) for item in value]


def _list_of(convert: _Convert) -> _Convert:
    return lambda name, value: _each(convert, name, value)


def _names(name: str, value: object) -> list[bytes]:
    words: list[Any] = _each(to_word, name, value)
    return [part for word in words for part in word.split(b",") if part]


def _shapes(name: str, value: Mapping[str, Sequence[int]]) -> list[object]:
    _expect(name, value, isinstance(value, Mapping), "a dict of sizes by input")
    return [(to_word(name, port), _each(_integer, name, sizes)) for port, sizes in value.items()]


_CONVERSIONS: dict[str, _Convert] = {
    **dict.fromkeys(("threads", "batch", "max_samples", "activation_bits", "weight_bits"), _count),
    **dict.fromkeys(("min_sqnr", "max_drop"), _real),
    **dict.fromkeys(("load_plugin", "statistics"), _list_of(to_word)),
    **dict.fromkeys(("require_int8", "outputs", "keep_float"), _names),
    **dict.fromkeys(("resize", "crop"), _list_of(_integer)),
    **dict.fromkeys(("mean", "std"), _list_of(_real)),
    "shape": _shapes,
    "max_shape": _shapes,
}


def to_native(options: Mapping[str, Any]) -> dict[str, object]:
    """None stands for an option's default."""
    native: dict[str, object] = {}
    for name, value in options.items():
        if value is None:
            continue
        if Options.__annotations__[name] is bool:
            native[name] = bool(value)
        elif name == "recipe" and isinstance(value, Mapping):
            native["recipe_text"] = json.dumps(value).encode()
        else:
            native[name] = _CONVERSIONS.get(name, to_word)(name, value)
    return native
