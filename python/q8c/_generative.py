"""Exports a transformers model as the methods that generation needs, and makes calls for them."""

import copy
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram
from torch.export.pt2_archive._package import package_pt2

from ._decoders import Buffers, Decode, Encode, Model, Source, filled_caches
from ._errors import Error
from ._generation import FREE
from ._generation_settings import cache_length, facts_of, ids_of

LONGEST_PIECE = 256
"""A longer prompt goes in pieces, which bounds the memory of a call."""


class _Numbers(nn.Module):
    def __init__(self, numbers: tuple[int, ...]) -> None:
        super().__init__()
        self.numbers = numbers

    def forward(self) -> tuple[int, ...]:
        return self.numbers


class Generative:
    """A causal or encoder-decoder model, which stays as it was."""

    def __init__(self, model: Model, max_length: int | None, piece: int | None) -> None:
        is_ready = model.dtype == torch.float32 and model.device.type == "cpu"
        if not is_ready or any(module.training for module in model.modules()):
            model = copy.deepcopy(model).to("cpu", torch.float32).eval()
        self.model = model
        self.length = cache_length(model.config.get_text_config(decoder=True), max_length)
        self.piece = min(piece or LONGEST_PIECE, self.length - 1)
        self.has_encoder = bool(model.config.is_encoder_decoder)
        self.facts = facts_of(model.generation_config, self.piece, self.length, self.has_encoder)
        # Some models skip padding when they number positions.
        padding = getattr(model.config, "pad_token_id", None)
        self.example = torch.tensor([[token for token in (4, 6, 5, 7) if token != padding][:3]])

    def _example_source(self) -> Tensor:
        config = self.model.config
        if self.model.main_input_name == "input_ids":
            return self.example
        if not hasattr(config, "num_mel_bins"):
            raise Error(
                f"the encoder takes `{self.model.main_input_name}`, and not tokens or a "
                "spectrogram; export the model's methods yourself"
            )
        frames = 2 * config.max_source_positions
        return torch.randn(
            1, config.num_mel_bins, frames, generator=torch.Generator().manual_seed(0)
        )

    def export(self, path: str, with_facts: bool) -> None:
        try:
            programs = self._methods()
        except Error:
            raise
        except Exception as error:
            raise Error(
                f"{type(self.model).__name__} cannot be exported with a cache of fixed length, for "
                "the reason above; export its methods yourself"
            ) from error
        facts = {f"get_{name}": ids for name, ids in self.facts._asdict().items() if ids}
        facts |= {"use_kv_cache": (1,), "enable_dynamic_shape": (1,)}
        for name, numbers in facts.items() if with_facts else ():
            programs[name] = torch.export.export(_Numbers(numbers), ())
        package_pt2(path, exported_programs=programs)

    @torch.no_grad()
    def _methods(self) -> dict[str, ExportedProgram]:
        tokens, position = self.example[:, : self.piece].flip(1), torch.tensor([0])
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
        return programs

    def _prove(self, programs: Mapping[str, ExportedProgram], source: Tensor | None) -> None:
        """A prompt and then a single token must give what the model does without a cache."""
        tokens = self.example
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
        first = (*ids_of(settings.bos_token_id), *self.facts.eos_ids, 0)[0]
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
