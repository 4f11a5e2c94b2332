"""The flags of `q8c compile`, as keywords."""

import difflib
import json
import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict, TypeGuard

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

    outputs: Names
    shape: Mapping[str, Sequence[int]]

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


def _number_text(name: str, value: object) -> str:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"`{name}` takes names or numbers, not a {type(value).__name__}")
    return str(value)


def _values_of(name: str, value: object, scratch: Path) -> list[str]:
    if isinstance(value, bool):
        raise TypeError(f"`{name}` takes a value, not {value}")
    if is_path(value):
        return [os.fsdecode(value)]
    if name == "recipe":
        (scratch / "recipe").write_text(json.dumps(value))
        return [str(scratch / "recipe")]
    if isinstance(value, Mapping):
        return [f"{port}={'x'.join(map(str, sizes))}" for port, sizes in value.items()]
    if not isinstance(value, Iterable):
        return [_number_text(name, value)]
    items = [os.fsdecode(item) if is_path(item) else _number_text(name, item) for item in value]
    return [",".join(items)] if name in ("resize", "crop", "mean", "std") else items


def to_flags(options: Mapping[str, Any], scratch: Path) -> list[str]:
    """None stands for an option's default."""
    flags = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if Options.__annotations__.get(name) is bool:
            flags += [flag] if value else []
        elif value is not None:
            texts = _values_of(name, value, scratch)
            if "" in texts:
                raise ValueError(f"`{name}` is empty")
            flags += [f"{flag}={text}" for text in texts]
    return flags
