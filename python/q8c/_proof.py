"""Compares an export with its module, on the batches and where a dynamic size is 1."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

import torch

from ._arrays import map_tensors, tensors_in
from ._subject import Arguments, Subject, all_close, copy_of, outcome_of
from ._traced import Traced


def first_disagreement(subject: Subject, traced: Traced, calls: list[Arguments]) -> int | None:
    """The index of a call that the export gets wrong. They go in pairs, so that state shows and few
    results are held."""
    for start in range(0, len(calls), 2):
        indices = [start, min(start + 1, len(calls) - 1)]
        with subject.trial():
            expected = [outcome_of(subject.model, calls[index]) for index in indices]
            own = dict(subject.model.named_buffers(remove_duplicate=False))
            state = {name: copy_of(own[name]) for name in traced.buffers_read() if name in own}
        buffers = traced.fresh_buffers()
        session = traced.session(buffers)
        with subject.trial():
            for index, outcome in zip(indices, expected, strict=True):
                try:
                    actual = outcome_of(session, calls[index])
                except Exception:
                    return index
                if not outcome.agrees_with(actual):
                    return index
        # State may take many more calls to show in the results.
        if not all_close(list(state.values()), [buffers[name] for name in state]):
            return indices[-1]
    return None


class _Verdict(Enum):
    AGREES = auto()
    DIFFERS = auto()
    MODULE_FAILS = auto()
    EXPORT_FAILS = auto()


def _verdict_at_one(subject: Subject, traced: Traced, call: Arguments, ones: set[Any]) -> _Verdict:
    shapes = iter(traced.shapes_at(traced.bindings_of(call) | dict.fromkeys(ones, 1)))

    def shrink(tensor: torch.Tensor) -> torch.Tensor:
        return tensor[tuple(slice(size) for size in next(shapes))].contiguous()

    small = map_tensors(shrink, call)
    try:
        [expected] = subject.outcomes([small])
    except Exception:
        return _Verdict.MODULE_FAILS
    try:
        with subject.trial():
            actual = outcome_of(traced.session(), small)
    except Exception:
        return _Verdict.EXPORT_FAILS
    return _Verdict.AGREES if expected.agrees_with(actual) else _Verdict.DIFFERS


def _trials(bindings: list[dict[Any, int]], symbols: list[Any]) -> Iterator[tuple[set[Any], bool]]:
    """The symbols to set to 1, and whether that keeps equal the sizes that always were. PyTorch
    need not learn that a mask is as long as its input."""
    groups: dict[tuple[int, ...], set[Any]] = {}
    for symbol in symbols:
        groups.setdefault(tuple(each[symbol] for each in bindings), set()).add(symbol)
    for group in groups.values():
        if len(group) > 1:
            yield from (({symbol}, False) for symbol in sorted(group, key=str))
        yield group, True
    if len(groups) > 1:
        yield set(symbols), True


def axes_above_one(
    subject: Subject, traced: Traced, calls: list[Arguments]
) -> dict[tuple[int, int], str]:
    """The dynamic axes, by input, where the export does not hold for a size of 1, each with the
    reason. PyTorch traces as if no dynamic size were 1. The export agrees on `calls`."""
    bindings = [traced.bindings_of(call) for call in calls]
    symbols = [symbol for symbol in bindings[0] if traced.least_of(symbol) == 1]
    smallest = min(calls, key=lambda call: sum(x.numel() for x in tensors_in(call)))
    proved = [{symbol for symbol, size in each.items() if size == 1} for each in bindings]
    reasons: dict[Any, str] = {}
    for ones, is_consistent in _trials(bindings, symbols):
        if ones & reasons.keys() or ones in proved:
            continue
        verdict = _verdict_at_one(subject, traced, smallest, ones)
        if verdict is _Verdict.DIFFERS or (is_consistent and verdict is not _Verdict.AGREES):
            reason = "fails" if verdict is _Verdict.MODULE_FAILS else "takes another path"
            # The batches need the sizes that they have, and refusing one of the others is enough.
            reasons |= dict.fromkeys(ones.difference(*proved) or ones, reason)
    return {
        (tensor, axis): reasons[symbol]
        for tensor, shape in enumerate(traced.shapes)
        for axis in range(len(shape))
        for symbol in traced.symbols_at(tensor, axis) & reasons.keys()
    }
