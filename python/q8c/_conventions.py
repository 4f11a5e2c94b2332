"""How the arguments of a call, or a batch, become a program's flat list of inputs."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from ._arrays import Nested, TensorLike, is_number, is_tensor
from ._errors import Error
from ._keys import LABEL_KEYS, is_text, items_of, keywords_in, sole_key_in, unknown_key

# Whether a key that is no input may have this value.
_IsIdle: TypeAlias = Callable[[str, Nested], bool]


class Convention(Protocol):
    def of_call(self, args: Sequence[Nested], kwargs: Mapping[str, Nested]) -> list[TensorLike]: ...

    def of_batch(self, batch: Nested) -> tuple[list[TensorLike], Sequence[Nested]]:
        """Also gives the items of a tuple that follow the inputs."""


class _Slot:
    """Stands for a tensor in a pattern."""


class DynamicNumber:
    """Stands for a Python number that the export lets vary."""


def pattern_of(value: Nested) -> Nested:
    if is_tensor(value):
        return _Slot()
    if isinstance(value, Mapping):
        return {key: pattern_of(item) for key, item in value.items()}
    return [pattern_of(item) for item in value] if isinstance(value, tuple | list) else value


def _is_same(fixed: object, given: object) -> bool:
    return fixed is given or pattern_of(fixed) == pattern_of(given)


def _fits(pattern: Nested, value: Nested) -> bool:
    """Whether the value is nested as the pattern's tuples are."""
    if not isinstance(pattern, list):
        return not isinstance(value, tuple | list)
    is_as_long = isinstance(value, tuple | list) and len(value) == len(pattern)
    return is_as_long and all(map(_fits, pattern, value))


def _fixed(place: str, value: object) -> Error:
    return Error(f"the export fixed `{place}` to {value!r}; to vary it, make it a tensor")


def _match(pattern: Nested, value: Nested, place: str, is_idle: _IsIdle) -> Iterator[TensorLike]:
    if isinstance(pattern, _Slot):
        if not is_tensor(value):
            raise TypeError(f"`{place}` must be a tensor or an array, not {type(value).__name__}")
        yield value
    elif isinstance(pattern, DynamicNumber):
        if not is_number(value) and not is_tensor(value):
            raise TypeError(f"`{place}` must be a number, not {type(value).__name__}")
        yield value
    elif isinstance(pattern, dict):
        if not isinstance(value, Mapping) or not pattern.keys() <= value.keys():
            raise TypeError(f"`{place}` must be a dict with the keys {list(pattern)}")
        for key, item in value.items():
            if key not in pattern and not is_idle(key, item):
                raise unknown_key(f"{place}[{key!r}]", [f"{place}[{k!r}]" for k in pattern])
        for key, item in pattern.items():
            yield from _match(item, value[key], f"{place}[{key!r}]", is_idle)
    elif isinstance(pattern, list):
        if not isinstance(value, tuple | list) or len(value) != len(pattern):
            raise TypeError(f"`{place}` must be a tuple or list of {len(pattern)}")
        for index, (item, given) in enumerate(zip(pattern, value, strict=True)):
            yield from _match(item, given, f"{place}[{index}]", is_idle)
    elif not _is_same(pattern, value):
        raise _fixed(place, pattern)


@dataclass
class ExportedCall:
    """The arguments that a model was exported with, which each call must match."""

    # By name, in the order of the program's inputs.
    patterns: dict[str, Nested]
    # The parameters that a position can stand for.
    positional: list[str]
    # The values of the parameters that a call may leave out.
    defaults: dict[str, object] = field(default_factory=dict)
    # What the module takes, but was shown to give the same results without.
    passed_over: frozenset[str] = frozenset()

    def _is_idle_in_call(self, key: str, value: Nested) -> bool:
        has_default = key in self.defaults and _is_same(self.defaults[key], value)
        return has_default or key in self.passed_over

    def _is_idle_in_batch(self, key: str, value: Nested) -> bool:
        return key in LABEL_KEYS or is_text(value) or self._is_idle_in_call(key, value)

    def _flatten(self, named: Mapping[str, Nested], is_idle: _IsIdle) -> list[TensorLike]:
        for name, value in named.items():
            if name in self.patterns or is_idle(name, value):
                continue
            if name not in self.defaults:
                raise unknown_key(name, list(self.patterns))
            if self.defaults[name] is not None and not is_tensor(value):
                raise _fixed(name, self.defaults[name])
            raise TypeError(
                f"the model was exported without `{name}`; leave it out, or have it in every batch "
                "when you compile"
            )
        tensors: list[TensorLike] = []
        for name, pattern in self.patterns.items():
            value = named.get(name, self.defaults.get(name, inspect.Parameter.empty))
            if value is inspect.Parameter.empty:
                raise TypeError(f"the program needs `{name}`; it takes {', '.join(self.patterns)}")
            tensors += _match(pattern, value, name, is_idle)
        return tensors

    def of_call(self, args: Sequence[Nested], kwargs: Mapping[str, Nested]) -> list[TensorLike]:
        named = dict(zip(self.positional, args, strict=False))
        if len(args) > len(named) or any(name in kwargs for name in named):
            raise TypeError(f"the program takes ({', '.join(self.positional)}) by position, once")
        return self._flatten({**named, **kwargs}, self._is_idle_in_call)

    def _named_in(self, batch: Nested) -> tuple[Mapping[str, Nested], Sequence[Nested]]:
        name, pattern = next(iter(self.patterns.items()))
        if isinstance(pattern, list) and _fits(pattern, batch) and not _fits(pattern, batch[0]):
            return {name: batch}, ()
        items = items_of(keywords_in(batch, list(self.patterns)))
        if items and isinstance(first := items[0], Mapping):
            if name in first and not (isinstance(pattern, dict) and name in pattern):
                return first, items[1:]
            if isinstance(pattern, _Slot) and (sole := sole_key_in(first)) not in self.patterns:
                return {name if key == sole else key: v for key, v in first.items()}, items[1:]
            if not isinstance(pattern, dict):
                return first, items[1:]
        count = sum(name in self.patterns for name in self.positional) or len(self.patterns)
        return dict(zip(self.patterns, items[:count], strict=False)), items[count:]

    def of_batch(self, batch: Nested) -> tuple[list[TensorLike], Sequence[Nested]]:
        named, following = self._named_in(batch)
        return self._flatten(named, self._is_idle_in_batch), following
