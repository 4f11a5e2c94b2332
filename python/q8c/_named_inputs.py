"""The convention of a model or a program from a file, of which only the inputs' names are known."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ._arrays import Nested, TensorLike, is_number, is_tensor, tensors_in
from ._keys import LABEL_KEYS, items_of, keywords_in, sole_key_in, unknown_key


class _Leaf(NamedTuple):
    value: Nested
    # The keys and indices that lead to it, which torch.export joins to name it.
    path: tuple[str, ...]
    has_key: bool


def _leaves(value: Nested, path: tuple[str, ...] = (), has_key: bool = False) -> Iterator[_Leaf]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _leaves(item, (*path, str(key)), True)
    elif isinstance(value, tuple | list):
        for key, item in zip(getattr(value, "_fields", range(len(value))), value, strict=True):
            yield from _leaves(item, (*path, str(key)), has_key)
    else:
        yield _Leaf(value, path, has_key)


@dataclass
class NamedInputs:
    names: list[str]

    def _name_for(
        self, leaf: _Leaf, taken: Mapping[str, TensorLike], is_keyword: bool = False
    ) -> str | None:
        """A keyword is a whole name. A key in a dict lacks the name of the dict's parameter."""
        free = [name for name in self.names if name not in taken]
        if not leaf.has_key:
            return next(iter(free), None)
        key = "_".join(leaf.path).lower()
        whole = [name for name in free if name.lower() in (key, f"kwargs_{key}")]
        ends = [] if is_keyword else [name for name in free if name.lower().endswith(f"_{key}")]
        return next(iter(whole + ends), None)

    def _complete(self, named: Mapping[str, TensorLike]) -> list[TensorLike]:
        if missing := [name for name in self.names if name not in named]:
            raise TypeError(f"the program needs `{missing[0]}`; it takes {', '.join(self.names)}")
        return [named[name] for name in self.names]

    def of_call(self, args: Sequence[Nested], kwargs: Mapping[str, Nested]) -> list[TensorLike]:
        named: dict[str, TensorLike] = {}
        leaves = [(leaf, False) for argument in args for leaf in _leaves(argument)]
        for leaf, is_keyword in leaves + [(leaf, True) for leaf in _leaves(kwargs)]:
            # The file has no input for an argument that was None.
            if leaf.value is None:
                continue
            name = self._name_for(leaf, named, is_keyword)
            if name is None and leaf.has_key:
                raise unknown_key("_".join(leaf.path), self.names)
            if name is None or not (is_tensor(leaf.value) or is_number(leaf.value)):
                kind = type(leaf.value).__name__
                raise TypeError(
                    f"the program takes the tensors {', '.join(self.names)}, not another {kind}"
                )
            named[name] = leaf.value
        return self._complete(named)

    def of_batch(self, batch: Nested) -> tuple[list[TensorLike], Sequence[Nested]]:
        named: dict[str, TensorLike] = {}
        items = list(items_of(keywords_in(batch, self.names)))
        if not list(tensors_in(items)):
            kind = type(batch).__name__
            raise TypeError(
                f"a batch is a tensor, an array, or a tuple or dict of them, not {kind}"
            )
        takes_numbers = len(list(tensors_in(items))) < len(self.names)

        def is_input(leaf: _Leaf) -> bool:
            return is_tensor(leaf.value) or (takes_numbers and is_number(leaf.value))

        while items and len(named) < len(self.names):
            item = items.pop(0)
            if len(self.names) == 1 and isinstance(item, Mapping) and (key := sole_key_in(item)):
                item = item[key]
            # Other values became part of the graph, or are text.
            for leaf in filter(is_input, _leaves(item)):
                if name := self._name_for(leaf, named):
                    named[name] = leaf.value
                elif leaf.has_key and leaf.path[0] not in LABEL_KEYS:
                    raise unknown_key("_".join(leaf.path), self.names)
        return self._complete(named), items
