"""A transformers model becomes a program that generates as the model does."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf

SIZES = {
    "vocab_size": 96,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "eos_token_id": 95,
    "initializer_range": 0.1,
}
SLIDING = {"sliding_window": 4, "layer_types": ["sliding_attention", "full_attention"]}
MODELS = {
    "llama": lambda: hf.LlamaForCausalLM(hf.LlamaConfig(**SIZES, tie_word_embeddings=True)),
    "qwen": lambda: hf.Qwen3ForCausalLM(hf.Qwen3Config(**SIZES)),
    "gemma": lambda: hf.Gemma3ForCausalLM(hf.Gemma3TextConfig(**SIZES, **SLIDING)),
    "t5": lambda: hf.T5ForConditionalGeneration(
        hf.T5Config(
            vocab_size=96,
            d_model=32,
            d_kv=16,
            d_ff=64,
            num_layers=1,
            num_heads=2,
            decoder_start_token_id=0,
        )
    ),
}
PROMPT = torch.arange(3, 40, 3)[None]


def made(name):
    torch.manual_seed(0)
    return MODELS[name]().eval().requires_grad_(False)


@pytest.fixture(scope="module")
def llama(q8c):
    return q8c.compile(made("llama"), max_length=32)


@pytest.mark.parametrize("name", ["llama", "qwen", "gemma"])
def test_logits_follow_the_model_from_a_prompt_and_token_by_token(q8c, llama, name):
    model = made(name)
    program = llama if name == "llama" else q8c.compile(model, max_length=32)
    wanted = model(PROMPT).logits[0]
    for first, end in ((0, 7), (7, 8), (8, 9), (9, 13)):
        got = program.forward(PROMPT[:, first:end], torch.tensor([first]))[0]
        assert (got - wanted[end - 1]).norm() < 0.05 * wanted[end - 1].norm()


@pytest.mark.filterwarnings("error:attention has steps")
def test_in_float_an_encoder_and_decoder_give_the_models_tokens(q8c):
    model = made("t5")
    program = q8c.compile(model, [PROMPT], max_length=24, mode="float")
    for source in (PROMPT, PROMPT[:, 4:7]):
        assert program.generate(source, max_new_tokens=9).equal(
            model.generate(source, max_new_tokens=9)
        )
        start = torch.tensor([[0, 5, 7]])
        wanted = model(source, decoder_input_ids=start).logits[:, -1]
        torch.testing.assert_close(
            program.forward(start, torch.tensor([0])), wanted, atol=1e-4, rtol=1e-4
        )


def test_a_saved_program_generates_the_same_in_python_and_cpp(q8c, llama, tmp_path, root, run):
    llama.save(path := tmp_path / "llama.q8p")
    tokens = llama.generate(PROMPT, max_new_tokens=6)
    assert tokens[:, :13].equal(PROMPT) and tokens.shape == (1, 19)
    answer, prompt = tokens[0, 13:].tolist(), PROMPT[0].tolist()
    assert list(q8c.load(path).stream(prompt, max_new_tokens=6)) == answer
    example = Path(os.environ.get("Q8C_BUILD", root / "build")) / "bin/generate"
    assert run(example, path, 6, *prompt).split() == list(map(str, answer))
    assert list(llama.stream(prompt, eos_token_id=answer[0])) == answer[:1]


def test_executorchs_text_runner_gives_the_same_tokens_in_int4(q8c, tmp_path):
    from executorch.extension.llm.runner import GenerationConfig, TextLLMRunner
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    letters = [chr(code) for code in range(33, 127)]
    tokenizer = Tokenizer(models.BPE({x: i for i, x in enumerate(letters)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<s>", "</s>"])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    program = q8c.compile(made("llama"), max_length=32, weight_bits=4, backend="xnnpack")
    program.save(tmp_path / "llama.pte")
    runner = TextLLMRunner(str(tmp_path / "llama.pte"), str(tmp_path / "tokenizer.json"))
    pieces = []
    config = GenerationConfig(max_new_tokens=4, temperature=0.0, echo=False)
    runner.generate("Hello", config, pieces.append)
    wanted = program.stream(tokenizer.encode("Hello").ids, max_new_tokens=4)
    assert pieces == [tokenizer.id_to_token(token) for token in wanted]


def test_sampling_is_seeded_and_follows_the_logits(llama):
    def sampled(**choices):
        return list(llama.stream(PROMPT, max_new_tokens=8, do_sample=True, **choices))

    greedy = list(llama.stream(PROMPT, max_new_tokens=8))
    assert sampled(seed=1) == sampled(seed=1) != sampled(seed=2)
    assert sampled(top_k=1) == sampled(top_p=1e-9) == sampled(temperature=1e-6) == greedy


def test_what_cannot_be_generated_is_an_error(q8c, llama):
    with pytest.raises(q8c.Error, match="overfill the cache, which holds 32"):
        llama.generate(PROMPT, max_new_tokens=20)
    with pytest.warns(q8c.Q8cWarning, match="cut off"):
        assert llama.generate(PROMPT, eos_token_id=[]).shape == (1, 32)
    with pytest.raises(q8c.Error, match="one sequence"):
        llama.generate(np.ones((2, 3), int))
    with pytest.raises(TypeError, match="no keyword `num_beams`"):
        llama.generate(PROMPT, num_beams=2)
    first, second = llama.stream(PROMPT), llama.stream(PROMPT)
    next(second)
    with pytest.raises(q8c.Error, match="a later call"):
        next(first)
    llama.forward(PROMPT, torch.tensor([0]))
    with pytest.raises(q8c.Error, match="a later call"):
        next(second)


def test_attention_that_is_not_fused_is_right_and_says_so(q8c):
    torch.manual_seed(0)
    model = hf.Gemma2ForCausalLM(hf.Gemma2Config(**SIZES, attn_implementation="eager")).eval()
    with pytest.warns(q8c.Q8cWarning, match="reads the whole cache"):
        program = q8c.compile(model, max_length=32)
    wanted = model(PROMPT).logits[:, -1]
    assert (program.forward(PROMPT, torch.tensor([0])) - wanted).norm() < 0.05 * wanted.norm()


@pytest.mark.parametrize("settings", [{}, {"language": "french", "task": "translate"}])
def test_whisper_starts_its_answer_as_in_transformers(q8c, settings):
    torch.manual_seed(0)
    layers = {
        f"{part}_{name}": size
        for part in ("encoder", "decoder")
        for name, size in {"layers": 1, "attention_heads": 2, "ffn_dim": 32}.items()
    }
    tokens = {
        "pad_token_id": 80,
        "bos_token_id": 80,
        "eos_token_id": 80,
        "decoder_start_token_id": 81,
    }
    config = hf.WhisperConfig(
        vocab_size=90,
        d_model=32,
        num_mel_bins=8,
        max_source_positions=10,
        init_std=0.3,
        **layers,
        **tokens,
    )
    model = hf.WhisperForConditionalGeneration(config).eval()
    model.generation_config = hf.GenerationConfig(
        lang_to_id={"<|en|>": 82, "<|fr|>": 83},
        task_to_id={"translate": 84, "transcribe": 85},
        no_timestamps_token_id=89,
        is_multilingual=True,
        **tokens,
        **settings,
    )
    sound = torch.randn(1, 8, 20)
    wanted = model.generate(sound, max_new_tokens=5, return_dict_in_generate=True).sequences
    assert (
        q8c.compile(model, max_length=16, mode="float")
        .generate(sound, max_new_tokens=5)
        .equal(wanted)
    )


def test_banned_tokens_stay_banned_and_a_cache_that_would_be_wrong_is_refused(q8c, llama):
    model = made("llama")
    first = next(llama.stream(PROMPT))
    model.generation_config.bad_words_ids = [[first]]
    assert first not in q8c.compile(model, max_length=32).stream(PROMPT, max_new_tokens=8)
    model.config.rope_parameters |= {
        "rope_type": "longrope",
        "original_max_position_embeddings": 16,
    }
    with pytest.raises(ValueError, match="at most 16"):
        q8c.compile(model, max_length=32)
