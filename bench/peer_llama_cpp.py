"""Writes a Llama or GPT-2 of transformers as llama.cpp's file, without a tokenizer."""

import ctypes
from pathlib import Path

import gguf
import llama_cpp
from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel

TYPES = {8: llama_cpp.LLAMA_FTYPE_MOSTLY_Q8_0, 4: llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0}


def describe(writer: gguf.GGUFWriter, config: PreTrainedConfig) -> None:
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    if config.model_type == "gpt2":
        writer.add_feed_forward_length(4 * config.hidden_size)
        writer.add_layer_norm_eps(config.layer_norm_epsilon)
        return
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_dimension_count(config.head_dim)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])


def arranged(name: str, weight: Tensor, config: PreTrainedConfig) -> Tensor:
    if config.model_type == "gpt2":
        return weight.T if weight.dim() == 2 and ".c_" in name else weight
    if "q_proj" in name or "k_proj" in name:
        # Its rotary embedding turns neighbours, where transformers' turns the halves of a head.
        return weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
    return weight


def write(model: PreTrainedModel, bits: int, path: Path) -> None:
    config, whole = model.config, path.with_suffix(".float")
    architecture = gguf.MODEL_ARCH[config.model_type.upper()]
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    writer = gguf.GGUFWriter(whole, config.model_type)
    describe(writer, config)
    for name, weight in model.named_parameters():
        values = arranged(name, weight.detach(), config).contiguous().numpy()
        writer.add_tensor(names.get_name(name, (".weight", ".bias")), values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = TYPES[bits]
    status = llama_cpp.llama_model_quantize(bytes(whole), bytes(path), ctypes.byref(settings))
    whole.unlink()
    if status:
        raise RuntimeError(f"llama_model_quantize gave {status}")
