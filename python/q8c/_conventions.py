"""How the arguments of a call, or a batch, become a program's flat list of inputs."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ._arrays import Nested, TensorLike, is_tensor, tensors_in
from ._errors import Error

LABEL_KEYS = ("labels", "label", "label_ids", "start_positions", "end_positions")


def items_of(batch: Nested) -> Sequence[Nested]:
    return batch if isinstance(batch, tuple | list) else [batch]


def sole_tensor_in(batch: Mapping[str, Nested]) -> TensorLike | None:
    """The one that is no label, if there is only one."""
    tensors = [v for key, v in batch.items() if key not in LABEL_KEYS and is_tensor(v)]
    return tensors[0] if len(tensors) == 1 else None


class Convention(Protocol):
    def of_call(self, args: Sequence[Nested], kwargs: Mapping[str, Nested]) -> list[TensorLike]: ...

    def of_batch(self, batch: Nested) -> tuple[list[TensorLike], Sequence[Nested]]:
        """Also gives the items of a tuple that follow the inputs."""


class _Slot:
    """Stands for a tensor in a pattern."""


def pattern_of(value: Nested) -> Nested:
    if is_tensor(value):
        return _Slot()
    if isinstance(value, Mapping):
        return {key: pattern_of(item) for key, item in value.items()}
    return [pattern_of(item) for item in value] if isinstance(value, tuple | list) else value


def _is_same(fixed: object, given: object) -> bool:
    return not is_tensor(given) and (fixed is given or fixed == given)


def _match(pattern: Nested, value: Nested, place: str) -> Iterator[TensorLike]:
    if isinstance(pattern, _Slot):
        if not is_tensor(value):
            raise TypeError(f"`{place}` must be a tensor or an array, not {type(value).__name__}")
        yield value
    elif isinstance(pattern, dict):
        for key, item in pattern.items():
            if not isinstance(value, Mapping) or key not in value:
                raise TypeError(f"`{place}` must be a dict with the key {key!r}")
            yield from _match(item, value[key], f"{place}[{key!r}]")
    elif isinstance(pattern, list):
        if not isinstance(value, tuple | list) or len(value) != len(pattern):
            raise TypeError(f"`{place}` must be a tuple or list of {len(pattern)}")
        for index, (item, given) in enumerate(zip(pattern, value, strict=True)):
            yield from _match(item, given, f"{place}[{index}]")
    elif not _is_same(pattern, value):
        raise Error(f"the export fixed `{place}` to {pattern!r}; to vary it, make it a tensor")


@dataclass
class ExportedCall:
    """The arguments that a model was exported with, which each call must match."""

    # By name, in the order of the program's inputs.
    patterns: dict[str, Nested]
    # The parameters that a position can stand for.
    positional: list[str]
    # The values of the parameters that a call may leave out.
    defaults: dict[str, object] = field(default_factory=dict)
    # The other keys of the batches.
    passed_over: frozenset[str] = frozenset()

    def _flatten(self, named: Mapping[str, Nested]) -> list[TensorLike]:
        tensors: list[TensorLike] = []
        for name, pattern in self.patterns.items():
            value = named.get(name, self.defaults.get(name, inspect.Parameter.empty))
            if value is inspect.Parameter.empty:
                raise TypeError(f"the program needs `{name}`; it takes {', '.join(self.patterns)}")
            tensors += _match(pattern, value, name)
        return tensors

    def of_call(self, args: Sequence[Nested], kwargs: Mapping[str, Nested]) -> list[TensorLike]:
        named = dict(zip(self.positional, args, strict=False))
        if len(args) > len(named) or any(name in kwargs for name in named):
            raise TypeError(f"the program takes ({', '.join(self.positional)}) by position, once")
        named |= kwargs
        for name, value in named.items():
            if name in self.patterns or name in LABEL_KEYS or name in self.passed_over:
                continue
            if name not in self.defaults or not _is_same(self.defaults[name], value):
                raise TypeError(
                    f"the model was exported without `{name}`; it takes {', '.join(self.patterns)}"
                )
        return self._flatten(named)

    def of_batch(self, batch: Nested) -> tuple[list[TensorLike], Sequence[Nested]]:
        items = items_of(batch)
        needed = [name for name in self.patterns if name not in self.defaults]
        if items and isinstance(items[0], Mapping):
            first = items[0]
            if any(name in first for name in self.patterns) and all(n in first for n in needed):
                return self._flatten(first), items[1:]
            name, pattern = next(iter(self.patterns.items()))
            if isinstance(pattern, _Slot) and (sole := sole_tensor_in(first)) is not None:
                return self._flatten({name: sole}), items[1:]
        count = sum(name in self.patterns for name in self.positional) or len(self.patterns)
        return self._flatten(dict(zip(self.patterns, items[:count], strict=False))), items[count:]


def _leaves(value: Nested, path: str = "") -> Iterator[tuple[str, bool, Nested]]:
    """Each with the end of the name that torch.export gives it, and whether a dict holds it."""
    if isinstance(value, Mapping | tuple | list):
        is_dict = isinstance(value, Mapping)
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            for end, has_key, leaf in _leaves(item, f"{path}_{key}".lower()):
                yield end, has_key or is_dict, leaf
    else:
        yield path, False, value


@dataclass
class NamedInputs:
    """For a model or a program from a file, of which only the inputs' names are known."""

    names: list[str]

    def _find(self, end: str, taken: Mapping[str, TensorLike]) -> str | None:
        free = [name for name in self.names if name not in taken]
        exact = [name for name in free if f"_{name.lower()}" == end]
        return next(iter(exact + [name for name in free if name.lower().endswith(end)]), None)

    def _complete(self, named: Mapping[str, TensorLike]) -> list[TensorLike]:
        if missing := [name for name in self.names if name not in named]:
            raise TypeError(f"the program needs `{missing[0]}`; it takes {', '.join(self.names)}")
        return [named[name] for name in self.names]

    def of_call(self, args: Sequence[Nested], kwargs: Mapping[str, Nested]) -> list[TensorLike]:
        named: dict[str, TensorLike] = {}
        leaves = [leaf for argument in args for leaf in _leaves(argument)]
        leaves += _leaves({k: v for k, v in kwargs.items() if v is not None})
        for end, has_key, leaf in leaves:
            free = (name for name in self.names if name not in named)
            name = self._find(end, named) if has_key else next(free, None)
            if name and is_tensor(leaf):
                named[name] = leaf
            elif name or not (leaf is None or end[1:] in LABEL_KEYS):
                what = f"`{end[1:]}`" if has_key else f"another {type(leaf).__name__}"
                raise TypeError(
                    f"the program takes the tensors {', '.join(self.names)}, not {what}"
                )
        return self._complete(named)

    def of_batch(self, batch: Nested) -> tuple[list[TensorLike], Sequence[Nested]]:
        named: dict[str, TensorLike] = {}
        items = list(items_of(batch))
        if not list(tensors_in(items)):
            kind = type(batch).__name__
            raise TypeError(
                f"a batch is a tensor, an array, or a tuple or dict of them, not {kind}"
            )
        while items and len(named) < len(self.names):
            item = items.pop(0)
            for end, has_key, leaf in _leaves(item):
                free = (name for name in self.names if name not in named)
                name = self._find(end, named) if has_key else next(free, None)
                if name and is_tensor(leaf):
                    named[name] = leaf
            if len(self.names) == 1 and not named and isinstance(item, Mapping):
                named = {n: t for n in self.names if (t := sole_tensor_in(item)) is not None}
        return self._complete(named), items
