"""Exports an nn.Module for the batches that it will be calibrated on."""

import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import torch

from ._arguments import Arguments, Forward
from ._arrays import Nested, is_tensor, tensors_in, view_of
from ._conventions import ExportedCall
from ._errors import Error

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


@contextmanager
def _evaluating(model: torch.nn.Module) -> Iterator[None]:
    modes = [(module, module.training) for module in model.modules()]
    try:
        # The module of an ExportedProgram has no modes.
        with suppress(NotImplementedError):
            model.eval()
        yield
    finally:
        for module, mode in modes:
            module.training = mode


def _result_of(function: Callable[..., Any], model: torch.nn.Module, call: Arguments) -> list[Any]:
    """Leaves the model's buffers and the arguments as they were."""
    saved = [
        (m, name, b, b.clone()) for m in model.modules() for name, b in m.named_buffers("", False)
    ]
    args, kwargs = _map_tensors(_copy_of, call)
    try:
        with torch.no_grad():
            return [x.clone() for x in tensors_in(function(*args, **kwargs))]
    finally:
        for module, name, buffer, value in saved:
            setattr(module, name, buffer)
            if not torch.equal(buffer, value):
                buffer.detach().copy_(value)


def _first_that_runs(model: torch.nn.Module, readings: list[Arguments]) -> Arguments:
    for arguments in readings[:-1]:
        with suppress(Exception):
            _result_of(model, model, arguments)
            return arguments
    return readings[-1]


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
    size = next(value for value in values if isinstance(value, torch.Tensor)).shape[0]
    return not isinstance(size, int) and bool(size.node.expr.free_symbols)


def _agrees(program: torch.export.ExportedProgram, model: torch.nn.Module, call: Arguments) -> bool:
    expected = _result_of(model, model, call)
    # The exported module runs a squeeze() anew, but a compiled program keeps the traced ranks.
    nodes = {node.name: node for node in program.graph.nodes}
    traced = [nodes[n].meta.get("val") for n in program.graph_signature.user_outputs if n in nodes]
    if [x.ndim for x in traced if isinstance(x, torch.Tensor)] != [x.ndim for x in expected]:
        return False
    return all(
        a.shape == b.shape and torch.allclose(a, b, rtol=1e-2, atol=1e-4, equal_nan=True)
        for a, b in zip(_result_of(program.module(), model, call), expected, strict=True)
    )


def _export_for_any_batch(
    model: torch.nn.Module, arguments: Arguments, axes: list[set[int]], checks: list[Arguments]
) -> torch.export.ExportedProgram | None:
    """None unless the first axis is a batch, whose size changes nothing in the checks."""
    tensors = list(tensors_in(arguments))
    if tensors[0].ndim == 0:
        return None

    def is_batched(tensor: torch.Tensor) -> bool:
        return tensor.ndim > 0 and len(tensor) == len(tensors[0]) > 0

    # PyTorch would fix a size of 1.
    pair = _map_tensors(lambda x: torch.stack([x[0], x[-1]]) if is_batched(x) else x, arguments)
    wider = [own | {0} if is_batched(x) else own for x, own in zip(tensors, axes, strict=True)]
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        # The export at the batch's own size raises what the user should see.
        with suppress(Exception):
            program = _export(model, pair, wider)
            if _has_dynamic_batch(program) and all(_agrees(program, model, c) for c in checks):
                return program
    finally:
        logging.disable(disabled)
    return None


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
) -> tuple[torch.export.ExportedProgram, ExportedCall, Iterable[Any]]:
    """Also gives the batches again, since looking at them uses up an iterator."""
    model = getattr(model, "_orig_mod", model)
    if isinstance(model, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        model = model.module
    rest = iter(batches)
    peeked = [_map_tensors(_copy_of, batch) for batch in itertools.islice(rest, PEEKED_BATCHES)]
    if not peeked or not list(tensors_in(peeked[0])):
        raise Error("exporting a module takes a batch of tensors in `calibration`")
    weight = next((p for p in model.parameters() if p.is_floating_point()), torch.empty(0))

    def for_model(value: Nested) -> Nested:
        return _map_tensors(
            lambda x: x.to(weight.device, weight.dtype if x.is_floating_point() else None), value
        )

    forward = Forward(model.forward)
    with _evaluating(model):
        first = _first_that_runs(model, for_model(list(forward.readings_of(peeked[0]))))
        forward.warn_of_unused_item(peeked[0], first)
        convention = forward.convention_for(peeked[0], first)

        def arguments_of(batch: Nested) -> Arguments:
            tensors = iter(for_model(convention.of_batch(batch)[0]))
            return _map_tensors(lambda _: next(tensors), first)

        calls = sorted(
            map(arguments_of, peeked), key=lambda c: sum(x.numel() for x in tensors_in(c))
        )
        axes = _varying_axes(calls)
        checks = [calls[0], calls[-1]] if any(axes) else calls[:1]
        program = _export_for_any_batch(model, calls[-1], axes, checks)
        return program or _export(model, calls[-1], axes), convention, itertools.chain(peeked, rest)
