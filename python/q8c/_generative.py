"""Exports a transformers model as the methods that generation needs, and makes calls for them."""

import copy
import itertools
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram
from torch.export.pt2_archive._package import package_pt2

from ._decoders import Buffers, Decode, Encode, Model, Source, filled_caches
from ._errors import Error, Q8cWarning
from ._generation import FREE, Facts

USUAL_LENGTH = 2048
LONGEST_PIECE = 256
"""A longer prompt goes in pieces, which bounds the memory of a call."""
UNAPPLIED = {"num_beams": 1, "repetition_penalty": 1.0, "no_repeat_ngram_size": 0, "min_length": 0}


class _Numbers(nn.Module):
    def __init__(self, numbers: tuple[int, ...]) -> None:
        super().__init__()
        self.numbers = numbers

    def forward(self) -> tuple[int, ...]:
        return self.numbers


def _ids(value: int | Iterable[int] | None) -> tuple[int, ...]:
    return () if value is None else (value,) if isinstance(value, int) else tuple(value)


def _start_of_answer(model: Model) -> tuple[int, ...]:
    settings = model.generation_config
    first = settings.decoder_start_token_id
    start = [
        *_ids(settings.bos_token_id if first is None else first),
        *_ids(settings.forced_bos_token_id),
    ]
    forced = getattr(settings, "forced_decoder_ids", None) or ()
    start += [FREE if token is None else token for _, token in forced]
    plain = _ids(getattr(settings, "no_timestamps_token_id", None))
    if not start:
        raise Error("the model has no `decoder_start_token_id` in its generation_config")
    return (*start, *(token for token in plain if token not in start))


class Generative:
    """A causal or encoder-decoder model, which stays as it was."""

    def __init__(self, model: Model, max_length: int | None) -> None:
        is_ready = model.dtype == torch.float32 and model.device.type == "cpu"
        if not is_ready or any(module.training for module in model.modules()):
            model = copy.deepcopy(model).to("cpu", torch.float32).eval()
        self.model = model
        config = model.config.get_text_config(decoder=True)
        names = ("max_target_positions", "max_position_embeddings", "n_positions")
        limit = next(filter(None, (getattr(config, name, None) for name in names)), None)
        self.length = min(limit or USUAL_LENGTH, USUAL_LENGTH) if max_length is None else max_length
        if not 4 <= self.length <= (limit or self.length):
            raise ValueError(f"`max_length` must be from 4 to the model's {limit} positions")
        self.piece = min(LONGEST_PIECE, self.length - 1)
        self.has_encoder = bool(model.config.is_encoder_decoder)
        settings = model.generation_config
        self.facts = Facts(
            (self.piece,),
            (self.length,),
            _ids(settings.eos_token_id),
            _start_of_answer(model) if self.has_encoder else (),
            _ids(settings.suppress_tokens),
            _ids(settings.begin_suppress_tokens),
        )
        for name, plain in UNAPPLIED.items():
            if getattr(settings, name, None) not in (None, plain):
                message = f"`generate` does not apply the model's `{name}`"
                warnings.warn(message, Q8cWarning, stacklevel=4)

    def _example_source(self) -> Tensor:
        config = self.model.config
        if self.model.main_input_name == "input_ids":
            return torch.tensor([[3, 1, 2]])
        if not hasattr(config, "num_mel_bins"):
            raise Error(
                f"the encoder takes `{self.model.main_input_name}`, and not tokens or a "
                "spectrogram; export the model's methods yourself"
            )
        frames = 2 * config.max_source_positions
        return torch.randn(
            1, config.num_mel_bins, frames, generator=torch.Generator().manual_seed(0)
        )

    @torch.no_grad()
    def export(self, path: str, with_facts: bool) -> None:
        tokens, position = torch.tensor([[2, 3, 1]]), torch.tensor([0])
        example = self._example_source() if self.has_encoder else None
        encoded = None if example is None else self.model.get_encoder()(example).last_hidden_state
        own, cross = filled_caches(self.model, tokens[:, :1], encoded)
        programs: dict[str, ExportedProgram] = {}
        source = None
        if example is not None and encoded is not None:
            varies = not example.is_floating_point()
            room = self.length if varies else encoded.shape[1]
            source = Source(Buffers(cross, room), encoded.shape[2], varies)
            sizes = [{1: Dim.DYNAMIC(max=room)} if varies else None]
            programs["encode"] = torch.export.export(
                Encode(self.model, source), (example,), dynamic_shapes=sizes
            )
        decode = Decode(self.model, Buffers(own, self.length), source)
        pieces = [{1: Dim.DYNAMIC(max=self.piece)}, None]
        programs["forward"] = torch.export.export(decode, (tokens, position), dynamic_shapes=pieces)
        self._prove(programs, example)
        for buffer in itertools.chain(decode.cache.buffers(), source.buffers() if source else ()):
            buffer.zero_()
        facts = {f"get_{name}": ids for name, ids in self.facts._asdict().items() if ids}
        facts |= {"use_kv_cache": (1,), "enable_dynamic_shape": (1,)}
        for name, numbers in facts.items() if with_facts else ():
            programs[name] = torch.export.export(_Numbers(numbers), ())
        package_pt2(path, exported_programs=programs)

    def _prove(self, programs: Mapping[str, ExportedProgram], source: Tensor | None) -> None:
        """A prompt and then a single token must give what the model does without a cache."""
        tokens = torch.tensor([[1, 3, 2]])
        if source is None:
            wanted = self.model(input_ids=tokens, use_cache=False).logits
        else:
            wanted = self.model(source, decoder_input_ids=tokens, use_cache=False).logits
            programs["encode"].module()(source)
        forward = programs["forward"].module()
        for first, end in ((0, 2), (2, 3)):
            error = forward(tokens[:, first:end], torch.tensor([first])) - wanted[:, end - 1]
            if not error.norm() <= 1e-3 * wanted[:, end - 1].norm():
                raise Error(
                    "with a cache of fixed length, the model gives other logits than without "
                    "one; export it yourself"
                )

    def _samples_in(self, batches: Iterable[Any]) -> Iterator[Tensor]:
        """Each without its padding, as a batch of one."""
        name = self.model.main_input_name
        for batch in batches:
            if isinstance(batch, str):
                raise TypeError("`calibration` holds text; give what the tokenizer makes of it")
            is_named = isinstance(batch, Mapping)
            values = torch.as_tensor(batch[name] if is_named else batch)
            if values.is_floating_point():
                yield from values.reshape(-1, 1, *values.shape[-2:]).float()
                continue
            mask = batch.get("attention_mask") if is_named else None
            rows = torch.atleast_2d(values).long()
            kept = (
                torch.ones_like(rows) if mask is None else torch.atleast_2d(torch.as_tensor(mask))
            )
            yield from (row[shown.bool()][None] for row, shown in zip(rows, kept, strict=True))

    @torch.no_grad()
    def own_text(self) -> Tensor:
        """Sequences that the model writes, for want of real ones."""
        settings = self.model.generation_config
        first = (*_ids(settings.bos_token_id), *self.facts.eos_ids, 0)[0]
        length = min(256, self.length)
        starts = torch.full((16, 1), first)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            text: Tensor = self.model.generate(
                starts,
                attention_mask=torch.ones_like(starts),
                do_sample=True,
                temperature=1.0,
                top_k=0,
                top_p=1.0,
                min_new_tokens=length - 1,
                max_new_tokens=length - 1,
                pad_token_id=first,
                use_cache=True,
            )
        return text

    @torch.no_grad()
    def calls_for(self, batches: Iterable[Any]) -> dict[str, list[tuple[Tensor, ...]]]:
        """By method. An encoder's calls pair off with the decoder's."""
        samples = list(self._samples_in(batches))
        if not self.has_encoder:
            windows = [window for sample in samples for window in sample.split(self.length, 1)]
            calls: list[tuple[Tensor, ...]] = []
            for window in windows:
                position = 0
                while position < window.shape[1]:
                    # Each of the first calls gives the judge one token's logits, so they are short.
                    count = min(self.piece, 16 if len(calls) < 16 else 128)
                    calls.append((window[:, position : position + count], torch.tensor([position])))
                    position += count
            return {"forward": calls}
        answers = [
            self._start_for(sample, 1 + 5 * index % 16) for index, sample in enumerate(samples)
        ]
        return {
            "encode": [(sample,) for sample in samples],
            "forward": [(ids, torch.tensor([0])) for ids in answers],
        }

    def _start_for(self, source: Tensor, count: int) -> Tensor:
        """The model's own answer, up to so many tokens after those that start every one."""
        encoded = (self.model.get_encoder()(source).last_hidden_state,)
        tokens: list[int] = []
        for token in (*self.facts.start_ids, *[FREE] * count)[: self.piece]:
            if token == FREE:
                ids = torch.tensor([tokens])
                logits = self.model(
                    encoder_outputs=encoded, decoder_input_ids=ids, use_cache=False
                ).logits
                token = int(logits[0, -1].argmax())
                if token in self.facts.eos_ids:
                    break
            tokens.append(token)
        return torch.tensor([tokens])
