"""A transformers model as modules that keep their keys and values in buffers."""

import inspect
from typing import Any

import torch
from torch import Tensor, nn
from transformers import cache_utils

from ._errors import Error

Model = Any
Cache = Any


def _logits_of(model: nn.Module, cache: Cache, **inputs: object) -> Tensor:
    parameters = inspect.signature(model.forward).parameters
    if "logits_to_keep" in parameters:
        inputs["logits_to_keep"] = 1
    inputs["cache" if "cache" in parameters else "past_key_values"] = cache
    return model(**inputs, use_cache=True).logits


def filled_caches(model: Model, token: Tensor, encoded: Tensor | None) -> tuple[Cache, Cache]:
    """What one token leaves in the cache of self-attention, and in that of cross-attention."""
    own, cross = cache_utils.DynamicCache(), cache_utils.DynamicCache()
    if encoded is None:
        _logits_of(model, own, input_ids=token)
    else:
        both = cache_utils.EncoderDecoderCache(own, cross)
        _logits_of(model, both, decoder_input_ids=token, encoder_outputs=(encoded,))
    return own, cross


class Buffers(nn.Module):
    """Room for `length` keys and values in each layer of a cache."""

    def __init__(self, example: Cache, length: int) -> None:
        super().__init__()
        self.count, self.length = len(example.layers), length
        for index, layer in enumerate(example.layers):
            for kind in ("keys", "values"):
                tensor = getattr(layer, kind, None)
                if tensor is None or tensor.dim() != 4:
                    raise Error(f"layer {index} of the model keeps no keys and values to cache")
                zeros = torch.zeros(1, tensor.shape[1], length, tensor.shape[3])
                self.register_buffer(f"{kind}_{index}", zeros, persistent=False)

    def of_layer(self, index: int) -> tuple[Tensor, Tensor]:
        return getattr(self, f"keys_{index}"), getattr(self, f"values_{index}")

    def as_cache(self, filled: Tensor) -> Cache:
        layers = [cache_utils.StaticLayer(self.length) for _ in range(self.count)]
        for index, layer in enumerate(layers):
            layer.keys, layer.values = self.of_layer(index)
            layer.device, layer.dtype = layer.keys.device, layer.keys.dtype
            layer.batch_size, layer.is_initialized = 1, True
            layer.cumulative_length = filled.clone()
        return cache_utils.Cache(layers=layers)


class Source(nn.Module):
    """What the encoder leaves for the decoder."""

    filled: Tensor

    def __init__(self, cross: Buffers, width: int, varies: bool) -> None:
        super().__init__()
        self.cross, self.width, self.varies = cross, width, varies
        self.register_buffer("filled", torch.zeros((), dtype=torch.int64), persistent=False)


class Encode(nn.Module):
    """Fills the cache of cross-attention, and gives its length."""

    def __init__(self, model: Model, source: Source) -> None:
        super().__init__()
        self.model, self.source = model, source

    def forward(self, inputs: Tensor) -> Tensor:
        encoded = self.model.get_encoder()(inputs).last_hidden_state
        # Of this step of the decoder, only the projections of `encoded` are used.
        _, cross = filled_caches(self.model, torch.zeros(1, 1, dtype=torch.int64), encoded)
        places = torch.arange(encoded.shape[1])
        for index, layer in enumerate(cross.layers):
            keys, values = self.source.cross.of_layer(index)
            keys.index_copy_(2, places, layer.keys)
            values.index_copy_(2, places, layer.values)
        self.source.filled.fill_(encoded.shape[1])
        return self.source.filled.clone()


class Decode(nn.Module):
    """Takes tokens and the position of the first, and gives the logits that follow the last."""

    def __init__(self, model: Model, cache: Buffers, source: Source | None) -> None:
        super().__init__()
        self.model, self.cache, self.source = model, cache, source

    def forward(self, input_ids: Tensor, position: Tensor) -> Tensor:
        cache = self.cache.as_cache(position[0])
        inputs: dict[str, object] = {"input_ids": input_ids}
        if source := self.source:
            length = source.cross.length
            cache = cache_utils.EncoderDecoderCache(cache, cache_utils.DynamicCache())
            cache.cross_attention_cache = source.cross.as_cache(source.filled)
            cache.is_updated = dict.fromkeys(range(source.cross.count), True)
            # With its keys and values cached, the decoder reads only the shape of this.
            encoded = torch.zeros(()).expand(1, length, source.width)
            inputs = {"decoder_input_ids": input_ids, "encoder_outputs": (encoded,)}
            if source.varies:
                inputs["attention_mask"] = torch.arange(length)[None] < source.filled
        return _logits_of(self.model, cache, **inputs)[:, -1]
