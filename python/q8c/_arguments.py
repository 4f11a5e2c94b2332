"""Finds the arguments of a module's `forward` in a batch."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import torch

from ._arrays import Nested, is_tensor, map_tensors, tensors_in
from ._conventions import ExportedCall, pattern_of
from ._influence import Influence, influence_of
from ._keys import LABEL_KEYS, is_text, items_of, keywords_in, refuse_misspelling, unknown_key
from ._subject import Arguments, Subject

Parameter = inspect.Parameter


class Forward:
    """The parameters of a module, and the ways in which a batch may fill them."""

    def __init__(self, function: Callable[..., Any]) -> None:
        every = inspect.signature(function).parameters.values()
        kinds = {p.kind for p in every}
        self.takes_any_item = Parameter.VAR_POSITIONAL in kinds
        self.takes_any_key = Parameter.VAR_KEYWORD in kinds
        self.named = {p.name: p for p in every if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
        self.positional = [name for name, p in self.named.items() if p.kind != p.KEYWORD_ONLY]
        self.defaults = {n: p.default for n, p in self.named.items() if p.default is not p.empty}
        self.required = [name for name in self.positional if name not in self.defaults]
        # A language model of transformers' would return its cache, which cannot be exported.
        self.fixed = {"use_cache": False} if "use_cache" in self.named else {}

    def names_of(self, args: tuple[Any, ...]) -> list[str]:
        extra = [f"args[{index}]" for index in range(len(args) - len(self.positional))]
        return self.positional + extra

    def by_name(self, call: Arguments) -> dict[str, Nested]:
        args, kwargs = call
        return dict(zip(self.names_of(args), args, strict=False)) | kwargs

    def _keywords(self, batch: Mapping[str, Nested]) -> dict[str, Nested]:
        """In the order of the parameters, which the program's inputs then have."""
        keywords = {name: batch[name] for name in self.named if name in batch}
        for key, value in batch.items():
            if key in self.named:
                continue
            if self.takes_any_key:
                keywords[key] = value
            elif key not in LABEL_KEYS and not is_text(value):
                raise unknown_key(key, list(self.named))
            else:
                refuse_misspelling(key, [name for name in self.named if name not in batch])
        return keywords

    def _readings_of_dict(self, batch: Mapping[str, Nested]) -> Iterator[Arguments]:
        if self.required and all(name in batch for name in self.required):
            yield (), self._keywords(batch)
            return
        first = self.positional[:1]
        others = [key for key in batch if key not in self.named and key not in LABEL_KEYS]
        tensors = [key for key in others if is_tensor(batch[key])]
        has_named_input = any(is_tensor(batch.get(n)) for n in self.named if n not in LABEL_KEYS)
        if not self.required and (has_named_input or (self.takes_any_key and not first)):
            yield (), self._keywords(batch)
        if len(tensors) == 1 and len(self.required) <= 1 and not has_named_input:
            rest = {key: value for key, value in batch.items() if key != tensors[0]}
            if self.takes_any_key or all(k in tensors or is_text(batch[k]) for k in others):
                yield (batch[tensors[0]],), self._keywords(rest)

    def _readings_of_items(self, items: list[Nested]) -> Iterator[Arguments]:
        most = len(items) if self.takes_any_item else min(len(items), len(self.positional))
        for index, name in enumerate(self.positional[:most]):
            # A tensor is no flag.
            if is_tensor(items[index]) and isinstance(self.defaults.get(name), bool | str):
                most = index
                break
        least = min(max(len(self.required), 1), len(items))
        for count in range(max(most, least), least - 1, -1):
            yield tuple(items[:count]), {}

    def readings_of(self, batch: Nested) -> Iterator[Arguments]:
        """Those that pass on the most come first."""
        for args, kwargs in self._readings_of(keywords_in(batch, list(self.named))):
            given = self.by_name((args, kwargs))
            yield args, kwargs | {n: value for n, value in self.fixed.items() if n not in given}

    def _readings_of(self, batch: Nested) -> Iterator[Arguments]:
        items = list(items_of(batch))
        may_be_one_argument = isinstance(batch, tuple | list) and len(self.required) <= 1
        if may_be_one_argument and hasattr(batch, "_fields"):
            yield (batch,), {}
        if isinstance(items[0], Mapping):
            yield from self._readings_of_dict(items[0])
            if self.required and all(name in items[0] for name in self.required):
                return
        yield from self._readings_of_items(items)
        if may_be_one_argument and not hasattr(batch, "_fields"):
            yield (batch,), {}


def _conversions(model: torch.nn.Module, batch: Nested) -> list[Callable[[Nested], Nested]]:
    """Floats take the weights' width only if the module needs that, since it may lose digits."""
    weight = next((p for p in model.parameters() if p.is_floating_point()), torch.empty(0))

    def cast(x: torch.Tensor) -> torch.Tensor:
        return x.to(weight.device, weight.dtype if x.is_floating_point() else None)

    moved = partial(map_tensors, lambda x: x.to(weight.device))
    if all(x.dtype == weight.dtype for x in tensors_in(batch) if x.is_floating_point()):
        return [moved]
    return [moved, partial(map_tensors, cast)]


def _first_that_runs(subject: Subject, forward: Forward, batch: Nested) -> Arguments:
    conversions = _conversions(subject.model, batch)
    errors: list[Exception] = []
    for reading in forward.readings_of(batch):
        for convert in conversions:
            try:
                subject.outcomes([call := convert(reading)])
                return call
            except Exception as error:
                shapes = map_tensors(lambda x: x.shape, forward.by_name(reading))
                listed = ", ".join(f"{name}={value!r:.200}" for name, value in shapes.items())
                error.add_note(f"q8c read the first batch as forward({listed})")
                errors.append(error)
        # The keys said what they are for, so no other reading is meant.
        if not reading[0] and forward.named:
            break
    error_of_likeliest = errors[len(conversions) - 1]
    first = items_of(batch)[0]
    if isinstance(first, Mapping) and not forward.takes_any_key:
        keys = [key for key in first if key not in LABEL_KEYS and not is_text(first[key])]
        unknown = [key for key in keys if key not in forward.named]
        # Otherwise the dict may well be the one argument, and the module's own error says more.
        if unknown and (len(unknown) < len(keys) or len(forward.required) > 1):
            raise unknown_key(unknown[0], list(forward.named)) from error_of_likeliest
    raise error_of_likeliest


def _doubtful_parts(
    forward: Forward, call: Arguments
) -> Iterator[tuple[str, Arguments, Callable[[Arguments], Nested]]]:
    """What may be labels or another column: its name, the call without it, and how to find it."""
    args, kwargs = call

    def without(entries: Mapping[str, Nested], key: str) -> dict[str, Nested]:
        return {name: value for name, value in entries.items() if name != key}

    def keyword(key: str, given: Arguments) -> Nested:
        return given[1][key]

    def entry(key: str, given: Arguments) -> Nested:
        return given[0][0][key]

    if len(args) > max(len(forward.required), 1) and is_tensor(args[-1]):
        yield forward.names_of(args)[len(args) - 1], (args[:-1], kwargs), lambda c: c[0][-1]
    for key in kwargs:
        if key not in forward.named or (key in LABEL_KEYS and key in forward.defaults):
            yield key, (args, without(kwargs, key)), partial(keyword, key)
    if args and isinstance(args[0], Mapping):
        for key, value in args[0].items():
            if key in LABEL_KEYS or is_text(value):
                yield key, ((without(args[0], key), *args[1:]), kwargs), partial(entry, key)


def read_batch(subject: Subject, forward: Forward, batch: Nested) -> tuple[Arguments, ExportedCall]:
    """The call that a batch stands for, without what changes no result or only adds a loss."""
    call = _first_that_runs(subject, forward, batch)
    given = forward.by_name(call)
    defaults = forward.defaults | forward.fixed
    passed_over: set[str] = set()
    judged: set[str] = set()
    while part := next((p for p in _doubtful_parts(forward, call) if p[0] not in judged), None):
        key, without, find = part
        judged.add(key)
        influence = influence_of(subject, call, without, find)
        may_be_labels = key in LABEL_KEYS or len(without[0]) < len(call[0])
        if influence is Influence.NONE:
            if key in call[1] and key not in forward.named:
                refuse_misspelling(key, [name for name in forward.named if name not in given])
            value = find(call)
            if any(True for _ in tensors_in(value)) or isinstance(value, tuple | list):
                passed_over.add(key)
            else:
                # Another value might not be as idle.
                defaults[key] = value
        elif influence is Influence.RESULTS or not may_be_labels:
            continue
        elif influence is Influence.NAMED_LOSS:
            passed_over.add(key)
        call = without
    patterns = pattern_of(forward.by_name(call))
    return call, ExportedCall(patterns, forward.names_of(call[0]), defaults, frozenset(passed_over))
