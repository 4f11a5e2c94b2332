"""What a transformers model's configuration says about generating with it."""

import warnings
from collections.abc import Iterable

from transformers import GenerationConfig, PreTrainedConfig

from ._errors import Error, Q8cWarning
from ._generation import FREE, Facts

USUAL_LENGTH = 2048
# The settings that change which token comes next, with the values that do not.
UNAPPLIED = {
    "encoder_no_repeat_ngram_size": 0,
    "encoder_repetition_penalty": 1.0,
    "min_length": 0,
    "min_new_tokens": 0,
    "no_repeat_ngram_size": 0,
    "num_beams": 1,
    "repetition_penalty": 1.0,
    "return_timestamps": False,
    "sequence_bias": None,
}


def ids_of(value: int | Iterable[int] | None) -> tuple[int, ...]:
    return () if value is None else (value,) if isinstance(value, int) else tuple(value)


def cache_length(config: PreTrainedConfig, wanted: int | None) -> int:
    names = ("max_target_positions", "max_position_embeddings", "n_positions")
    limit = next(filter(None, (getattr(config, name, None) for name in names)), None)
    reason = "the model has no more positions"
    rotary = getattr(config, "rope_parameters", None) or {}
    if rotary.get("rope_type") == "longrope":
        limit = rotary["original_max_position_embeddings"]
        reason = "beyond that the model turns its keys in another way, which spoils a cache"
    length = min(limit or USUAL_LENGTH, USUAL_LENGTH) if wanted is None else wanted
    if length < 4:
        raise ValueError("`max_length` must be at least 4")
    if limit and length > limit:
        raise ValueError(f"`max_length` must be at most {limit}, since {reason}")
    return length


def _language_and_task(settings: GenerationConfig) -> list[int]:
    """As Whisper chooses them."""
    from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

    language, task = getattr(settings, "language", None), getattr(settings, "task", None)
    if language is None:
        return [FREE, *ids_of(settings.task_to_id[task] if task else None)]
    code = TO_LANGUAGE_CODE.get(language.lower(), language.lower().strip("<|>"))
    if f"<|{code}|>" not in settings.lang_to_id:
        raise Error(f"the generation_config has the language '{language}', which the model lacks")
    return [settings.lang_to_id[f"<|{code}|>"], settings.task_to_id[task or "transcribe"]]


def _start_of_answer(settings: GenerationConfig) -> tuple[int, ...]:
    first = settings.decoder_start_token_id
    start = [*ids_of(settings.bos_token_id if first is None else first)]
    if not start:
        raise Error("the model has no `decoder_start_token_id` in its generation_config")
    start += ids_of(settings.forced_bos_token_id)
    forced = getattr(settings, "forced_decoder_ids", None) or ()
    is_chosen = getattr(settings, "language", None) or getattr(settings, "task", None)
    if getattr(settings, "lang_to_id", None) and (is_chosen or not forced):
        start += _language_and_task(settings)
    else:
        start += [FREE if token is None else token for _, token in forced]
    plain = ids_of(getattr(settings, "no_timestamps_token_id", None))
    return (*start, *(token for token in plain if token not in start))


def facts_of(settings: GenerationConfig, piece: int, length: int, has_encoder: bool) -> Facts:
    """Warns of what `generate` will not do."""
    ends, banned = ids_of(settings.eos_token_id), settings.bad_words_ids or ()
    unapplied = [
        x for x, plain in UNAPPLIED.items() if getattr(settings, x, None) not in (None, plain)
    ]
    if any(len(word) > 1 for word in banned):
        unapplied.append("bad_words_ids")
    for name in unapplied:
        warnings.warn(f"`generate` does not apply the model's `{name}`", Q8cWarning, stacklevel=5)
    singles = [word[0] for word in banned if len(word) == 1 and word[0] not in ends]
    return Facts(
        max_seq_len=(piece,),
        max_context_len=(length,),
        eos_ids=ends,
        start_ids=_start_of_answer(settings) if has_encoder else (),
        free_ids=ids_of(getattr(settings, "lang_to_id", {}).values()),
        suppressed_ids=(*ids_of(settings.suppress_tokens), *singles),
        suppressed_first_ids=ids_of(settings.begin_suppress_tokens),
    )
