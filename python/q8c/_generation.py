"""Generating tokens with a program that `compile` made of a transformers model."""

import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple, Protocol, TypedDict

import numpy as np

from . import _native
from ._arrays import Array, Nested, dense, view_of
from ._errors import Error, Q8cWarning, name_remedy_for_clipping

FREE = -1
"""Among the tokens that start an answer, one that the model chooses, such as Whisper's language."""


class Facts(NamedTuple):
    """What a program states of itself. Each is a method get_NAME, as ExecuTorch expects."""

    max_seq_len: tuple[int, ...]
    max_context_len: tuple[int, ...]
    eos_ids: tuple[int, ...] = ()
    start_ids: tuple[int, ...] = ()
    free_ids: tuple[int, ...] = ()
    """Those from which the model chooses for FREE, if not all."""
    suppressed_ids: tuple[int, ...] = ()
    suppressed_first_ids: tuple[int, ...] = ()


class Streamer(Protocol):
    def put(self, tokens: Nested, /) -> None: ...
    def end(self) -> None: ...


class Choices(TypedDict, total=False):
    """The keywords of `generate` and `stream`, named as in transformers."""

    input_ids: Nested
    input_features: Nested
    attention_mask: Nested
    decoder_input_ids: Nested
    max_new_tokens: int | None
    eos_token_id: int | Iterable[int]
    do_sample: bool
    temperature: float
    top_k: int | None
    top_p: float
    seed: int | None


def tokens_of(value: Nested, name: str) -> list[int]:
    array = np.asarray(value) if isinstance(value, list | tuple) else view_of(value)
    if array.size == 0 or array.dtype.kind not in "iu" or array.shape[:-1] not in ((), (1,)):
        raise Error(
            f"`{name}` must be one sequence of token ids, not {array.dtype}{list(array.shape)}"
        )
    return [int(token) for token in array.reshape(-1)]


def _chooser(choices: Choices) -> Callable[[Array], int]:
    temperature, top_k = choices.get("temperature", 1.0), choices.get("top_k") or 0
    top_p = choices.get("top_p", 1.0)
    if not choices.get("do_sample"):
        if given := sorted(choices.keys() & {"temperature", "top_k", "top_p"}):
            raise TypeError(f"`{given[0]}` has an effect only with `do_sample=True`")
        return lambda logits: int(logits.argmax())
    if not (temperature > 0 and top_k >= 0 and 0 < top_p <= 1):
        raise ValueError("sampling needs temperature > 0, top_k >= 0 and 0 < top_p <= 1")
    random = np.random.default_rng(choices.get("seed"))

    def sample(logits: Array) -> int:
        tokens: Array = np.arange(logits.size)
        if 0 < top_k < logits.size:
            tokens = np.argpartition(-logits, top_k)[:top_k]
        if top_p < 1:
            tokens = tokens[np.argsort(-logits[tokens])]
        totals = np.exp((logits[tokens] - logits.max()).astype(float) / temperature).cumsum()
        total = totals[min(int(totals.searchsorted(top_p * totals[-1])), tokens.size - 1)]
        return int(tokens[totals.searchsorted(random.random() * total, side="right")])

    return sample


class Generator:
    """Drives the methods of one program, whose cache holds one sequence at a time."""

    def __init__(self, native: _native.Program) -> None:
        self._native = native
        self._methods = {name: index for index, name in enumerate(native.methods())}
        self.lock = threading.RLock()
        self._latest: object = None

    def lose_cache(self) -> None:
        """Another call has changed it, so a stream that is under way must fail."""
        self._latest = None

    def _call(self, method: str, *arrays: Array) -> list[Array]:
        try:
            return self._native.run(self._methods[method], list(arrays))
        except Error as error:
            name_remedy_for_clipping(error)
            raise

    @cached_property
    def _facts(self) -> Facts:
        if not {"forward", "get_max_seq_len", "get_max_context_len"} <= self._methods.keys():
            raise Error(
                "this program cannot generate; compile a transformers model with `max_length`, "
                "and for a back end other than onnx, whose files have one method"
            )
        stated = (name for name in Facts._fields if f"get_{name}" in self._methods)
        return Facts(**{name: tuple(map(int, self._call(f"get_{name}"))) for name in stated})

    def _source_of(self, value: Nested) -> Array:
        _, dtype, *_ = self._native.inputs(self._methods["encode"])[0]
        if np.dtype(dtype).kind == "f":
            array = np.asarray(value) if isinstance(value, list) else view_of(value)
            return dense(array[None] if array.ndim == 2 else array, np.dtype(dtype))
        tokens, (length,) = tokens_of(value, "input_ids"), self._facts.max_context_len
        if len(tokens) > length:
            raise Error(
                f"{len(tokens)} tokens overfill the encoder's cache, which holds {length}; give "
                "fewer, or compile with a larger `max_length`"
            )
        return np.array([tokens])

    def start(self, inputs: Nested, choices: Choices) -> tuple[list[int], Iterator[int]]:
        """Gives the tokens that were given to begin with, and those that follow."""
        if unknown := sorted(choices.keys() - Choices.__annotations__.keys()):
            known = ", ".join(Choices.__annotations__)
            raise TypeError(f"there is no keyword `{unknown[0]}`; there are {known}")
        given = [inputs, choices.get("input_ids"), choices.get("input_features")]
        if len(given := [each for each in given if each is not None]) != 1:
            raise TypeError("give the input once: by position, `input_ids` or `input_features`")
        mask = choices.get("attention_mask")
        if mask is not None and not np.all(np.asarray(mask)):
            raise Error("`attention_mask` hides some of the input; give it without padding")
        source, prompt = None, choices.get("decoder_input_ids")
        if "encode" in self._methods:
            source = self._source_of(given[0])
        elif prompt is not None:
            raise TypeError("`decoder_input_ids` is for a model with an encoder")
        if source is None:
            start = tokens_of(given[0], "input_ids")
        else:
            start = (
                [*self._facts.start_ids]
                if prompt is None
                else tokens_of(prompt, "decoder_input_ids")
            )
        self._check_room(len(start), choices.get("max_new_tokens"))
        choose = _chooser(choices)
        with self.lock:
            self._latest = turn = object()
            if source is not None:
                self._call("encode", source)
            position = 0
            while source is not None and FREE in start:
                free = start.index(FREE)
                logits = self._feed(turn, start[position:free], position)
                allowed = self._facts.free_ids or range(logits.size)
                start[free] = allowed[logits[list(allowed)].argmax()]
                position = free
        return start, self._continue(turn, start[position:], position, choose, choices)

    def _check_room(self, given: int, wanted: int | None) -> None:
        (length,) = self._facts.max_context_len
        if wanted is not None and wanted < 1:
            raise ValueError("`max_new_tokens` must be at least 1")
        if given + (wanted or 1) > length:
            raise Error(
                f"{given} tokens and {wanted or 1} new ones overfill the cache, which holds "
                f"{length}; ask for fewer, or compile with a larger `max_length`"
            )

    def _check_turn(self, turn: object) -> None:
        if turn is not self._latest:
            raise Error("a later call has taken the cache; load the program once for each stream")

    def _feed(self, turn: object, tokens: list[int], position: int) -> Array:
        """Gives the logits that follow them."""
        (piece,) = self._facts.max_seq_len
        with self.lock:
            for first in range(0, len(tokens), piece):
                ids = np.array([tokens[first : first + piece]])
                self._check_turn(turn)
                logits: Array = self._call("forward", ids, np.array([position + first]))[0][0]
            # Another thread may have called a method meanwhile.
            self._check_turn(turn)
        if np.isnan(logits.max()):
            raise Error("the model's logits are NaN")
        return logits

    def _continue(
        self,
        turn: object,
        tokens: list[int],
        position: int,
        choose: Callable[[Array], int],
        choices: Choices,
    ) -> Iterator[int]:
        given = choices.get("eos_token_id", self._facts.eos_ids)
        ends = set(map(int, given)) if isinstance(given, Iterable) else {given}
        (length,), wanted = self._facts.max_context_len, choices.get("max_new_tokens")
        suppressed = [*self._facts.suppressed_ids, *self._facts.suppressed_first_ids]
        for _ in range(wanted or length - position - len(tokens)):
            logits = self._feed(turn, tokens, position)
            logits[suppressed] = -np.inf
            position, tokens = position + len(tokens), [choose(logits)]
            suppressed = [*self._facts.suppressed_ids]
            yield tokens[0]
            if tokens[0] in ends:
                return
        if wanted is None:
            message = f"the answer is cut off, as the cache is full at {length} tokens"
            warnings.warn(message, Q8cWarning, stacklevel=2)
