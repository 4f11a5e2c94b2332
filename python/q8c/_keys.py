"""The items and keys of a batch, and which of them are no inputs."""

import difflib
from collections.abc import Mapping, Sequence

from ._arrays import Nested, is_tensor

LABEL_KEYS = ("labels", "label", "label_ids", "start_positions", "end_positions")


def items_of(batch: Nested) -> Sequence[Nested]:
    return batch if isinstance(batch, tuple | list) else [batch]


def keywords_in(batch: Nested, names: Sequence[str]) -> Nested:
    """A NamedTuple whose fields are the inputs' names goes by them, and not by their order."""
    fields = set(getattr(batch, "_fields", ())) - set(LABEL_KEYS)
    return batch._asdict() if fields and fields <= set(names) else batch


def is_text(value: object) -> bool:
    """As a column of sentences or of file names is."""
    if isinstance(value, tuple | list):
        return bool(value) and all(map(is_text, value))
    return isinstance(value, str | bytes)


def sole_key_in(batch: Mapping[str, Nested]) -> str | None:
    """That of the one tensor that is no label, if there is only one."""
    keys = [key for key, value in batch.items() if key not in LABEL_KEYS and is_tensor(value)]
    return keys[0] if len(keys) == 1 else None


def _meant_by(key: object, names: Sequence[str]) -> str | None:
    return next(iter(difflib.get_close_matches(str(key), names, 1, cutoff=0.8)), None)


def unknown_key(key: object, names: Sequence[str]) -> TypeError:
    meant = _meant_by(key, names)
    remedy = f"did you mean `{meant}`?" if meant else "rename it, or leave it out"
    return TypeError(f"the model takes {', '.join(names)}, and no `{key}`; {remedy}")


def refuse_misspelling(key: object, lacking: Sequence[str]) -> None:
    """For a key that would be passed over."""
    if key not in LABEL_KEYS and (meant := _meant_by(key, lacking)):
        raise TypeError(f"the model does not read `{key}`; did you mean `{meant}`?")
