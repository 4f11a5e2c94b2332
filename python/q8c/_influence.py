"""What one argument does to a module's results, to tell inputs from labels and other columns."""

from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils.weak import WeakIdKeyDictionary

from ._arrays import Nested, tensors_in
from ._subject import Arguments, Subject, all_close, copy_of


class Influence(Enum):
    NONE = auto()
    # It adds a loss to a dict, where the other results keep their keys.
    NAMED_LOSS = auto()
    # It adds a loss that moves the other results, or takes their place.
    LOSS = auto()
    RESULTS = auto()


class _Descendants(torch.overrides.TorchFunctionMode):
    """Marks what is computed from some tensors."""

    def __init__(self, sources: list[torch.Tensor]) -> None:
        super().__init__()
        self._marked = WeakIdKeyDictionary()
        self._marked.update((source, True) for source in sources)
        self.are_read = False

    def includes(self, value: Nested) -> bool:
        return any(
            x in self._marked or (x._base is not None and x._base in self._marked)
            for x in _torch_tensors_in(value)
        )

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Nested:
        result = function(*args, **kwargs or {})
        if self.includes((args, kwargs)):
            self.are_read = True
            made = args[0] if function is torch.Tensor.__setitem__ else result
            for tensor in _torch_tensors_in(made):
                self._marked[tensor] = True
                # A write to a view is one to its base.
                if args and tensor is args[0] and tensor._base is not None:
                    self._marked[tensor._base] = True
        return result


def _torch_tensors_in(value: Nested) -> list[torch.Tensor]:
    return [x for x in tensors_in(value) if isinstance(x, torch.Tensor)]


def _is_loss(path: tuple[Any, ...], value: object) -> bool:
    if not isinstance(value, torch.Tensor) or not value.is_floating_point():
        return False
    return value.ndim == 0 or "loss" in pytree.keystr(path).lower()


def _results_but_losses(result: Nested) -> list[Any]:
    leaves = pytree.tree_flatten_with_path(result)[0]
    return [leaf for path, leaf in leaves if leaf is not None and not _is_loss(path, leaf)]


def influence_of(
    subject: Subject, call: Arguments, without: Arguments, find: Callable[[Arguments], Nested]
) -> Influence:
    """`find` gives the argument that `without` lacks. Equal results alone would prove nothing: a
    mask of ones changes none."""
    try:
        [bare] = subject.outcomes([without])
    except Exception:
        return Influence.RESULTS
    args, kwargs = given = copy_of(call)
    sources = _torch_tensors_in(find(given))
    descendants = _Descendants(sources)
    with subject.trial():
        with torch.no_grad(), torch.random.fork_rng(devices=[]), descendants:
            result = subject.model(*args, **kwargs)
        others = [x for x in tensors_in(given) if not any(x is source for source in sources)]
        if descendants.includes((others, list(subject.model.buffers()))):
            return Influence.RESULTS
        leaves = pytree.tree_leaves(result)
        if all_close(bare.results, leaves):
            return Influence.RESULTS if descendants.are_read else Influence.NONE

        before = [leaf for leaf in bare.results if leaf is not None]
        kept = [leaf for leaf in leaves if leaf is not None and not descendants.includes(leaf)]
        if not sources or descendants.includes(_results_but_losses(result)):
            return Influence.RESULTS
        if all_close(before, kept):
            return Influence.NAMED_LOSS if isinstance(result, Mapping) else Influence.LOSS
        # A score that the labels merely change is a result, whatever its shape.
        is_replaced = not kept and any(getattr(leaf, "ndim", 0) > 0 for leaf in before)
        return Influence.LOSS if is_replaced else Influence.RESULTS
