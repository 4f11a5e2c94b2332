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
    """The further keywords of `compile`, which are the flags of `q8c compile`."""

    backend: str
    """What runs the program. It is "cpu" by default, or "vulkan", "xnnpack", "onnx" or "qnn"."""
    target: Literal["avx2", "generic"]
    """The CPUs to round the weights for."""
    fp16: bool
    """For "qnn", half precision in place of int8."""
    effort: Literal["fast", "default", "max"]
    """How much time to spend on accuracy."""
    threads: int
    """By default, one for each CPU that the process may use."""
    load_plugin: StrPath | Sequence[StrPath]
    """Libraries of passes, quantizers, observers or back ends."""
    report: StrPath
    """A .json or .html file for what became of each node."""
    require_int8: Names
    """Fails if any of these ops, or of "all", stays in float."""

    method: str
    """The one method to take, if there are several."""
    outputs: Names
    """Cuts the model at these nodes or modules."""
    shape: Mapping[str, Sequence[int]]
    """Fixes the dynamic sizes of these inputs."""
    max_shape: Mapping[str, Sequence[int]]
    """The largest inputs that a .pte has memory for."""

    batch: int
    """The most samples in a call, if the batch size is dynamic."""
    max_samples: int
    """Uses only this many samples, from all over the data."""
    statistics: StrPath | Sequence[StrPath]
    """Saved statistics to use or add to."""
    save_statistics: StrPath
    """An .npz for what calibration saw."""
    resize: int | tuple[int, int]
    """Scales the short side of image files, or both sides."""
    crop: int | tuple[int, int]
    """Then takes their centre."""
    interpolation: str
    """How to resize. The default is "bilinear"."""
    mean: float | Sequence[float]
    """Is subtracted from the pixels, which run from 0 to 1."""
    std: float | Sequence[float]
    """Then divides them."""

    recipe: StrPath | Mapping[str, Any]
    """How each node is quantized. The options below add to it."""
    preset: Literal["default", "xnnpack"]
    """The settings to start from."""
    keep_float: Names
    """Ops, module types, modules or nodes to leave in float."""
    mode: Literal["auto", "static", "dynamic", "float"]
    """When activations get their scales."""
    observer: str
    """How static ranges are chosen."""
    activation_bits: Literal[8, 16]
    """16 for all activations, or 8 to keep any from climbing to 16."""
    weight_bits: Literal[4, 8]
    """Gives the weights of matmuls this width, with a scale for each block of 32."""
    symmetric: bool
    """Gives activations a zero point of 0."""
    per_tensor: bool
    """One scale for each weight, and not for each output channel."""
    int8_inputs: bool
    """Takes float inputs as int8."""
    int8_outputs: bool
    """Gives float outputs as int8."""

    min_sqnr: float
    """The least SQNR of each output, in dB."""
    max_drop: float
    """The most to lose, in points of top-1 accuracy or in units of `metric`."""
    validate: StrPath | Iterable[Any]
    """Data to judge and measure on, if not that of calibration."""
    labels: StrPath
    """A file with the labels of data that is in files."""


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
