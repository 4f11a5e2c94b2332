"""Exports an nn.Module for the batches that it will be calibrated on."""

import functools
import inspect
import itertools
import keyword
import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import torch

from ._arguments import Forward, read_batch
from ._arrays import Nested, map_tensors, tensors_in
from ._attribute_state import refuse_attribute_state
from ._conventions import ExportedCall
from ._dynamic_shapes import Axes, chosen_axes, varying_axes
from ._errors import Error
from ._proof import axes_above_one, first_disagreement
from ._size_limits import FixedSize, SizeLimits
from ._subject import Arguments, Subject, copy_of
from ._traced import Traced

# An export is proved on this many batches, and an axis is dynamic if it differs among them.
PEEKED_BATCHES = 8


class Export(NamedTuple):
    program: torch.export.ExportedProgram
    convention: ExportedCall
    limits: SizeLimits
    # All of them again, since looking at some uses up an iterator.
    batches: Iterable[Any]


def _declare_keywords(model: torch.nn.Module, keys: Iterable[str]) -> None:
    """PyTorch cannot make an axis dynamic in what goes through **kwargs. A trial undoes this."""
    forward = model.forward
    signature = inspect.signature(forward)
    named = {n: p for n, p in signature.parameters.items() if p.kind != p.VAR_KEYWORD}
    others = [key for key in keys if key not in named]
    if not others or not all(key.isidentifier() and not keyword.iskeyword(key) for key in others):
        return
    added = [inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY) for key in others]

    @functools.wraps(forward)
    def declared(*args: Nested, **kwargs: Nested) -> Nested:
        return forward(*args, **kwargs)

    vars(declared)["__signature__"] = signature.replace(parameters=[*named.values(), *added])
    model.forward = declared


def _export(subject: Subject, call: Arguments, axes: Axes) -> Traced:
    dynamic = iter(axes)

    def widen(tensor: torch.Tensor) -> torch.Tensor:
        """PyTorch would fix a size of 1."""
        for axis in next(dynamic):
            if tensor.shape[axis] == 1:
                tensor = torch.cat([tensor, tensor], axis)
        return tensor

    example = map_tensors(widen, copy_of(call))
    shapes = torch.export.ShapesCollection()
    for tensor, dims in zip(tensors_in(example), axes, strict=True):
        shapes[tensor] = dims
    model = subject.model
    with subject.trial(), torch.random.fork_rng(devices=[]):
        _declare_keywords(model, example[1])
        dynamic_shapes = shapes.dynamic_shapes(model, *example) if any(axes) else None
        with _any_length(model, any(axes)):
            program = torch.export.export(
                model, *example, dynamic_shapes=dynamic_shapes, strict=False
            )
    return Traced(program)


@contextmanager
def _any_length(model: torch.nn.Module, is_dynamic: bool) -> Iterator[None]:
    """PyTorch fixes the length of a recurrent layer, unless it is told to trace it as a loop."""
    module = "torch.export._patches"
    patches = import_module(module) if find_spec(module) else None
    with ExitStack() as stack:
        for name, kind in (("lstm", torch.nn.LSTM), ("gru", torch.nn.GRU)):
            register = getattr(patches, f"register_{name}_while_loop_decomposition", None)
            if is_dynamic and register and any(isinstance(m, kind) for m in model.modules()):
                # PyTorch would go on with whichever form it traced before.
                forget = getattr(torch.ops.aten, name).input._dispatch_cache.clear
                forget()
                stack.callback(forget)
                stack.enter_context(register())
        yield


@contextmanager
def _without_logs() -> Iterator[None]:
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        logging.disable(disabled)


def _export_for_any_batch(
    subject: Subject, calls: list[Arguments], example: Arguments, axes: Axes
) -> Traced | str:
    """Gives the reason if the first axis is no batch whose size changes nothing."""
    tensors = list(tensors_in(example))

    def is_batched(tensor: torch.Tensor) -> bool:
        return tensor.ndim > 0 and tensors[0].ndim > 0 and len(tensor) == len(tensors[0]) > 0

    if not is_batched(tensors[0]):
        return "the first input has no batch axis"
    pair = map_tensors(lambda x: torch.stack([x[0], x[-1]]) if is_batched(x) else x, example)
    batch = {0: torch.export.Dim.AUTO}
    wider = [own | batch if is_batched(x) else own for x, own in zip(tensors, axes, strict=True)]
    try:
        with _without_logs():
            traced = _export(subject, pair, wider)
    # The export at the batch's own size raises what the user should see.
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0][:200]
        return f"the module cannot be exported for a batch of 2 ({first_line})"
    if not traced.symbols_at(0, 0):
        return "the module's code fixes the size of a batch"
    if not all(map(traced.admits, calls)) or first_disagreement(subject, traced, calls) is not None:
        return "the module takes another path for some sizes of a batch"
    return traced


def _prove(subject: Subject, traced: Traced, calls: list[Arguments]) -> None:
    shapes = [[tuple(x.shape) for x in tensors_in(call)] for call in calls]
    for index, call in enumerate(calls):
        if traced.shapes_at(traced.bindings_of(call)) != shapes[index]:
            raise Error(
                f"batch {index} has the shapes {shapes[index]}, but the export takes "
                f"{list(map(tuple, traced.shapes))}; give batches of one shape, or, if the "
                "module's code allows for others, name the axes that differ in `dynamic_shapes`"
            )
    wrong = first_disagreement(subject, traced, calls)
    if wrong is None:
        return
    causes = (
        "state outside of buffers (see `register_buffer`), a buffer that is assigned anew (use "
        "`copy_`), Python's random numbers, or a test of `torch.compiler.is_exporting()`"
    )
    if 1 in traced.bindings_of(calls[wrong]).values() or shapes.count(shapes[0]) < len(shapes):
        causes = (
            "a test of a size or a `squeeze()` (use `torch.cond`, name the axis, or give batches "
            f"of one shape, as with `drop_last=True`), {causes}"
        )
    raise Error(
        f"the module and its export disagree on batch {wrong}, of the shapes {shapes[wrong]}; look "
        f"for what an export cannot follow: {causes}"
    )


def _limits_of(
    subject: Subject,
    traced: Traced,
    calls: list[Arguments],
    axes: Axes,
    batch_reason: str | None,
    other_reason: str,
) -> SizeLimits:
    limits = SizeLimits()
    tensors = list(tensors_in(calls[0]))
    for index, tensor in enumerate(tensors):
        for axis, size in enumerate(tensor.shape):
            if traced.symbols_at(index, axis):
                continue
            reason = other_reason
            if axis in axes[index]:
                reason = "the module's code fixes it; compile a program for each size"
            elif batch_reason and axis == 0 and tensor.shape[:1] == tensors[0].shape[:1]:
                reason = f"{batch_reason}; compile a program for each size"
            limits.fixed[index, axis] = FixedSize(size, reason)
    for place, reason in axes_above_one(subject, traced, calls).items():
        limits.above_one[place] = (
            f"the module {reason} at size 1, which an export for other sizes does not; leave such "
            "batches out, or compile a second program on batches of that size"
        )
    return limits


def _calls_in(batches: list[Nested], first: Arguments, convention: ExportedCall) -> list[Arguments]:
    def call_of(batch: Nested) -> Arguments:
        given = iter(convention.of_batch(batch)[0])

        def next_like(example: torch.Tensor) -> torch.Tensor:
            tensor = next(given)
            is_float = tensor.is_floating_point() and example.is_floating_point()
            return tensor.to(example.device, example.dtype if is_float else None)

        return map_tensors(next_like, first)

    return [first, *map(call_of, batches[1:])]


def export_module(subject: Subject, batches: Iterable[Any], dynamic_shapes: Nested) -> Export:
    rest = iter(batches)
    # A loader may reuse its memory for the next batch.
    peeked = [copy_of(batch) for batch in itertools.islice(rest, PEEKED_BATCHES)]
    if not peeked or not list(tensors_in(peeked[0])):
        raise Error("exporting a module takes a batch of tensors in `calibration`")
    forward = Forward(subject.model.forward)
    first, convention = read_batch(subject, forward, peeked[0])
    calls = _calls_in(peeked, first, convention)
    example = max(reversed(calls), key=lambda call: sum(x.numel() for x in tensors_in(call)))
    axes = varying_axes(calls)
    refuse_attribute_state(subject, calls)

    attempt: Traced | str | None = None
    if dynamic_shapes is None:
        reason = "the first batches all had that size; to vary it, name it in `dynamic_shapes`"
        attempt = _export_for_any_batch(subject, calls, example, axes)
    else:
        reason = "`dynamic_shapes` does not name that axis"
        axes = chosen_axes(forward.by_name(example), dynamic_shapes)
    if isinstance(attempt, Traced):
        traced, batch_reason = attempt, None
    else:
        traced, batch_reason = _export(subject, example, axes), attempt
        _prove(subject, traced, calls)
    limits = _limits_of(subject, traced, calls, axes, batch_reason, reason)
    return Export(traced.program, convention, limits, itertools.chain(peeked, rest))
