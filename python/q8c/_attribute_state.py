"""Finds state in plain attributes, which an export would freeze."""

from contextlib import suppress

import torch

from ._arrays import map_tensors
from ._errors import Error
from ._snapshot import Snapshot
from ._subject import Arguments, Subject, outcome_of


def _refusal(paths: list[str]) -> Error:
    return Error(
        f"the module keeps state from call to call in {', '.join(f'`{p}`' for p in paths[:3])}, "
        "which an export would freeze; make it a tensor with `register_buffer` and update that in "
        "place, or leave it unchanged in eval mode"
    )


def _varied(tensor: torch.Tensor) -> torch.Tensor:
    """Other values that a model is as likely to take."""
    if tensor.is_floating_point():
        return tensor * 0.5
    return tensor.flip(list(range(tensor.ndim)))


def _shows_in_results(subject: Subject, calls: list[Arguments]) -> bool:
    carried = subject.outcomes(calls)
    with subject.trial():
        for call, expected in zip(calls, carried, strict=True):
            if not expected.agrees_with(outcome_of(subject.model, call)):
                return True
            subject.start.restore_attributes()
    return False


def refuse_attribute_state(subject: Subject, calls: list[Arguments]) -> None:
    """An attribute may hold a cache, or a record of the last call. It holds state if the same call
    changes it again, or if later results depend on it."""
    with subject.trial():
        outcome_of(subject.model, calls[0])
        changed = subject.start.changed_attributes()
        if not changed:
            return
        subject.start.restore_parameters_and_buffers()
        once = Snapshot(subject.model, subject.start)
        outcome_of(subject.model, calls[0])
        if changed_again := once.changed_attributes():
            raise _refusal(changed_again)
    other = calls[-1]
    if len(calls) == 1:
        other = map_tensors(_varied, other)
    is_state = False
    # The module may refuse values that were made up. The proof raises for those that were not.
    with suppress(Exception):
        is_state = _shows_in_results(subject, [calls[0], other])
    if is_state:
        raise _refusal(changed)
