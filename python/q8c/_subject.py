"""Tries calls on the caller's module, and leaves it as it was."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeAlias

import torch
from torch.utils import _pytree as pytree

from ._arrays import Nested, map_tensors, tensors_in, view_of
from ._errors import Error
from ._snapshot import Snapshot

Arguments: TypeAlias = tuple[tuple[Any, ...], dict[str, Any]]


def copy_of(value: Nested) -> Nested:
    """With torch's tensors, none of which shares memory."""

    def copy(tensor: Nested) -> torch.Tensor:
        if isinstance(tensor, torch.Tensor):
            return tensor.detach().clone()
        return torch.tensor(view_of(tensor).copy())

    return map_tensors(copy, value)


def _are_close(expected: object, actual: object) -> bool:
    """Allows for other kernels and orders of summing, and no more."""
    if not isinstance(expected, torch.Tensor) or not isinstance(actual, torch.Tensor):
        return type(expected) is type(actual) and expected == actual
    if (expected.shape, expected.dtype) != (actual.shape, actual.dtype):
        return False
    if (is_equal := torch.equal(expected, actual)) or not expected.is_floating_point():
        return is_equal
    tolerance = max(1e-3, 8 * torch.finfo(expected.dtype).eps)
    # Unlike a mean, it is not swayed by a few masked scores.
    sizes = expected[expected.isfinite() & (expected != 0)].abs()
    typical = sizes.median().item() if sizes.numel() else 0.0
    return torch.allclose(actual, expected, tolerance, tolerance * typical, equal_nan=True)


def all_close(expected: list[Any], actual: list[Any]) -> bool:
    return len(expected) == len(actual) and all(map(_are_close, expected, actual))


class Outcome(NamedTuple):
    """All that the caller sees of a call."""

    # Flattened as torch.export does.
    results: list[Any]
    # The model may have written to them.
    inputs: list[torch.Tensor]

    def agrees_with(self, other: "Outcome") -> bool:
        return all_close(self.results, other.results) and all_close(self.inputs, other.inputs)


def outcome_of(function: Callable[..., Any], call: Arguments) -> Outcome:
    args, kwargs = copy_of(call)
    # Each call draws the same random numbers.
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        results = pytree.tree_leaves(function(*args, **kwargs))
    # A result may be a buffer that the next call changes.
    return Outcome(copy_of(results), list(tensors_in((args, kwargs))))


class Subject:
    """A module in eval mode, each trial of which starts from the same state."""

    def __init__(self, model: torch.nn.Module, start: Snapshot) -> None:
        self.model = model
        self.start = start

    @contextmanager
    def trial(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.start.restore()

    def outcomes(self, calls: Iterable[Arguments]) -> list[Outcome]:
        """Of one call after another."""
        with self.trial():
            return [outcome_of(self.model, call) for call in calls]


def _refuse_lazy_layers(model: torch.nn.Module) -> None:
    for name, tensor in (*model.named_parameters(), *model.named_buffers()):
        if torch.nn.parameter.is_lazy(tensor):
            raise Error(
                f"`{name}` belongs to a lazy layer, and has no values yet; load the weights, or "
                "call the module once, before you compile it"
            )


@contextmanager
def borrowed(model: torch.nn.Module) -> Iterator[Subject]:
    """An export shares the module's tensors, so it holds only within this context."""
    model = getattr(model, "_orig_mod", model)
    if isinstance(model, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        model = model.module
    _refuse_lazy_layers(model)
    # More than flags may change with the mode, as when adapters are merged into the weights.
    given = Snapshot(model)
    has_fast_path = torch.backends.mha.get_fastpath_enabled()
    try:
        # An export never takes that path, which gives other values at padded positions.
        torch.backends.mha.set_fastpath_enabled(False)
        # The module of an ExportedProgram has no modes.
        with suppress(NotImplementedError):
            model.eval()
        yield Subject(model, Snapshot(model, given))
    finally:
        torch.backends.mha.set_fastpath_enabled(has_fast_path)
        given.restore()
