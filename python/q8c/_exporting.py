"""Exports an nn.Module for the batches that it will be calibrated on. Only this imports torch."""

import inspect
import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import torch

from ._arrays import Nested, is_tensor, tensors_in, view_of
from ._batches import LABEL_KEYS
from ._errors import Error, Q8cWarning

Arguments: TypeAlias = tuple[tuple[Any, ...], dict[str, Any]]

# An axis is dynamic if it differs among this many batches.
PEEKED_BATCHES = 8


def _map_tensors(function: Callable[[Any], Any], value: Nested) -> Nested:
    if is_tensor(value):
        return function(value)
    if isinstance(value, Mapping):
        return {key: _map_tensors(function, item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [_map_tensors(function, item) for item in value]
        if hasattr(value, "_fields"):
            return type(value)(*items)
        return items if isinstance(value, list) else tuple(items)
    return value


def _copy_of(value: Nested) -> Nested:
    """A loader may reuse its memory for the next batch."""
    if isinstance(value, torch.Tensor):
        return value.detach().clone()
    return torch.tensor(view_of(value).copy())


def _arguments_of(model: torch.nn.Module, batch: Nested) -> Arguments:
    parameters = inspect.signature(model.forward).parameters.values()
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    required = sum(p.default is p.empty for p in positional)
    names = {p.name for p in parameters}
    first = batch[0] if isinstance(batch, tuple | list) and batch else batch
    if isinstance(first, Mapping):
        takes_any = any(p.kind == p.VAR_KEYWORD for p in parameters)
        named = {
            key: value
            for key, value in first.items()
            if key not in LABEL_KEYS and (key in names or (takes_any and is_tensor(value)))
        }
        if named:
            return (), named
    if not isinstance(batch, tuple | list):
        return (batch,), {}
    if any(p.kind == p.VAR_POSITIONAL for p in parameters):
        return tuple(batch), {}
    return tuple(batch[: required or len(positional)]), {}


def _warn_of_unused_item(model: torch.nn.Module, batch: Nested, arguments: Arguments) -> None:
    used = len(arguments[0])
    parameters = list(inspect.signature(model.forward).parameters.values())
    if not isinstance(batch, tuple | list) or not 0 < used < min(len(batch), len(parameters)):
        return
    if parameters[used].kind == inspect.Parameter.POSITIONAL_OR_KEYWORD:
        warnings.warn(
            f"item {used} of a batch is taken for labels, not for `{parameters[used].name}`, which "
            "has a default; to say which is which, give batches as dicts",
            Q8cWarning,
            stacklevel=4,
        )


@contextmanager
def _evaluating(model: torch.nn.Module) -> Iterator[None]:
    modes = [(module, module.training) for module in model.modules()]
    try:
        model.eval()
        yield
    finally:
        for module, mode in modes:
            module.training = mode


def _export(
    model: torch.nn.Module, arguments: Arguments, axes: list[set[int]]
) -> torch.export.ExportedProgram:
    shapes = torch.export.ShapesCollection()
    for tensor, dynamic in zip(tensors_in(arguments), axes, strict=True):
        shapes[tensor] = dict.fromkeys(dynamic, torch.export.Dim.AUTO)
    dynamic_shapes = shapes.dynamic_shapes(model, *arguments) if any(axes) else None
    return torch.export.export(model, *arguments, dynamic_shapes=dynamic_shapes, strict=False)


def _has_dynamic_batch(program: torch.export.ExportedProgram) -> bool:
    names = program.graph_signature.user_inputs
    values = [node.meta.get("val") for node in program.graph.nodes if node.name in names]
    first = next(value for value in values if isinstance(value, torch.Tensor))
    return not isinstance(first.shape[0], int)


def _export_for_any_batch(
    model: torch.nn.Module, arguments: Arguments, axes: list[set[int]]
) -> torch.export.ExportedProgram | None:
    """None if the first axis is no batch to the model, or one of a fixed size."""
    tensors = list(tensors_in(arguments))
    if tensors[0].ndim == 0:
        return None

    def is_batched(tensor: torch.Tensor) -> bool:
        return tensor.ndim > 0 and len(tensor) == len(tensors[0]) > 0

    # PyTorch would fix a size of 1.
    pair = _map_tensors(lambda x: torch.stack([x[0], x[-1]]) if is_batched(x) else x, arguments)
    wider = [own | {0} if is_batched(x) else own for x, own in zip(tensors, axes, strict=True)]
    try:
        program = _export(model, pair, wider)
    except Exception:  # The export at the batch's own size raises what the user should see.
        return None
    return program if _has_dynamic_batch(program) else None


def _varying_axes(calls: list[Arguments]) -> list[set[int]]:
    shapes = [[tensor.shape for tensor in tensors_in(call)] for call in calls]
    if any(list(map(len, each)) != list(map(len, shapes[0])) for each in shapes):
        raise Error("the batches differ in the number of their tensors, or of those tensors' axes")
    return [
        {axis for axis, sizes in enumerate(zip(*of_input, strict=True)) if len(set(sizes)) > 1}
        for of_input in zip(*shapes, strict=True)
    ]


def export_module(
    model: torch.nn.Module, batches: Iterable[Any]
) -> tuple[torch.export.ExportedProgram, Iterable[Any]]:
    """Also gives the batches again, since looking at them uses up an iterator."""
    rest = iter(batches)
    peeked = [_map_tensors(_copy_of, batch) for batch in itertools.islice(rest, PEEKED_BATCHES)]
    calls = [_arguments_of(model, batch) for batch in peeked]
    if not calls or not list(tensors_in(calls[0])):
        raise Error("exporting a module takes a batch of tensors in `calibration`")
    _warn_of_unused_item(model, peeked[0], calls[0])
    axes = _varying_axes(calls)
    largest = max(calls, key=lambda call: sum(tensor.numel() for tensor in tensors_in(call)))
    weight = next((p for p in model.parameters() if p.is_floating_point()), torch.empty(0))
    example = _map_tensors(
        lambda x: x.to(weight.device, weight.dtype if x.is_floating_point() else None), largest
    )
    with _evaluating(model):
        program = _export_for_any_batch(model, example, axes) or _export(model, example, axes)
    return program, itertools.chain(peeked, rest)
