"""Finds the arguments of a module's `forward` in a batch."""

import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

from ._arrays import Nested, is_tensor
from ._conventions import LABEL_KEYS, ExportedCall, items_of, pattern_of, sole_tensor_in
from ._errors import Q8cWarning

Arguments: TypeAlias = tuple[tuple[Any, ...], dict[str, Any]]
Parameter = inspect.Parameter


class Forward:
    def __init__(self, function: Callable[..., Any]) -> None:
        every = inspect.signature(function).parameters.values()
        self._kinds = {p.kind for p in every}
        self._named = {p.name: p for p in every if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
        self._positional = [name for name, p in self._named.items() if p.kind != p.KEYWORD_ONLY]
        self._required = [n for n in self._positional if self._named[n].default is Parameter.empty]
        # A language model of transformers' would return its cache, which cannot be exported.
        self._fixed = {"use_cache": False} if "use_cache" in self._named else {}

    def _keywords_in(self, batch: Mapping[str, Nested]) -> dict[str, Nested]:
        """In the order of the parameters, which the program's inputs then have."""
        wanted = [n for n in self._named if n not in LABEL_KEYS or n in self._required]
        if not self._named and Parameter.VAR_KEYWORD in self._kinds:
            wanted = [key for key in batch if key not in LABEL_KEYS and is_tensor(batch[key])]
        return {name: batch[name] for name in wanted if name in batch}

    def readings_of(self, batch: Nested) -> Iterator[Arguments]:
        """The likeliest first."""
        items = items_of(batch)
        first = items[0] if items else None
        if isinstance(first, Mapping):
            keywords = self._keywords_in(first)
            if keywords and all(name in keywords for name in self._required):
                yield (), keywords | {k: v for k, v in self._fixed.items() if k not in keywords}
                return
            if len(self._required) <= 1 and (sole := sole_tensor_in(first)) is not None:
                yield (sole,), self._fixed
            items = [{k: v for k, v in first.items() if k not in LABEL_KEYS}, *items[1:]]
        takes_any = Parameter.VAR_POSITIONAL in self._kinds
        yield tuple(items if takes_any else items[: max(len(self._required), 1)]), self._fixed

    def warn_of_unused_item(self, batch: Nested, arguments: Arguments) -> None:
        used = len(arguments[0])
        if 0 < used < min(len(items_of(batch)), len(self._positional)):
            warnings.warn(
                f"item {used} of a batch is taken for labels, not for `{self._positional[used]}`, "
                "which has a default; to say which is which, give batches as dicts",
                Q8cWarning,
                stacklevel=4,
            )

    def convention_for(self, batch: Nested, arguments: Arguments) -> ExportedCall:
        args, kwargs = arguments
        extra = [f"args[{index}]" for index in range(len(args) - len(self._positional))]
        positional = self._positional + extra
        patterns = pattern_of(dict(zip(positional, args, strict=False)) | kwargs)
        defaults = {n: p.default for n, p in self._named.items() if p.default is not p.empty}
        first = items_of(batch)[0]
        others = set(first) - set(self._named) if isinstance(first, Mapping) else set()
        return ExportedCall(patterns, positional, defaults | self._fixed, frozenset(others))
