"""Which axes of a call's tensors an export makes dynamic."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import torch

from ._arrays import Nested, is_tensor, tensors_in
from ._errors import Error
from ._subject import Arguments

# For each tensor, torch.export's Dim by axis.
Axes: TypeAlias = list[dict[int, Any]]


def varying_axes(calls: list[Arguments]) -> Axes:
    shapes = [[tensor.shape for tensor in tensors_in(call)] for call in calls]
    if any(list(map(len, each)) != list(map(len, shapes[0])) for each in shapes):
        raise Error("the batches differ in the number of their tensors, or of those tensors' axes")
    return [
        {
            axis: torch.export.Dim.AUTO
            for axis, sizes in enumerate(zip(*of_input, strict=True))
            if len(set(sizes)) > 1
        }
        for of_input in zip(*shapes, strict=True)
    ]


def _dims_of(tensor: torch.Tensor, spec: Nested, place: str) -> dict[int, Any]:
    dims = dict(enumerate(spec)) if isinstance(spec, tuple | list) else spec
    if not isinstance(dims, Mapping) or not all(
        a in range(-tensor.ndim, tensor.ndim) for a in dims
    ):
        raise Error(
            f"`{place}` must give a Dim for some of the tensor's {tensor.ndim} axes, as in "
            "{0: torch.export.Dim.AUTO}"
        )
    static = torch.export.Dim.STATIC
    return {a % tensor.ndim: dim for a, dim in dims.items() if dim is not None and dim != static}


def _chosen_in(value: Nested, spec: Nested, place: str) -> Iterator[dict[int, Any]]:
    if spec is None:
        yield from ({} for _ in tensors_in(value))
    elif is_tensor(value):
        yield _dims_of(value, spec, place)
    else:
        parts = dict(enumerate(value)) if isinstance(value, tuple | list) else value
        if not isinstance(parts, Mapping):
            raise Error(
                f"`{place}` is for a value that is no tensor; make it one, give None, or compile "
                "what torch.export.export() makes of the module"
            )
        if hasattr(value, "_fields"):
            parts = value._asdict()
        if isinstance(spec, tuple | list) and len(spec) <= len(parts):
            spec = dict(zip(parts, spec, strict=False))
        if not isinstance(spec, Mapping) or not spec.keys() <= parts.keys():
            raise Error(f"`{place}` must be a dict or a tuple, with entries for {list(parts)}")
        for key, part in parts.items():
            yield from _chosen_in(part, spec.get(key), f"{place}[{key!r}]")


def chosen_axes(named: Mapping[str, Nested], dynamic_shapes: Nested) -> Axes:
    """Reads torch.export's form, in which an argument may also be left out."""
    if isinstance(dynamic_shapes, Mapping):
        # PyTorch has what goes through **kwargs under that name.
        nested = {} if "kwargs" in named else dynamic_shapes.get("kwargs") or {}
        dynamic_shapes = {
            name: spec
            for name, spec in {**dynamic_shapes, **nested}.items()
            if name in named or (name != "kwargs" and spec is not None)
        }
    return list(_chosen_in(named, dynamic_shapes, "dynamic_shapes"))
