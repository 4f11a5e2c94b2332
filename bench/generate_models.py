"""The models of bench/generate, and each system's file of them."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import q8c
import torch
import transformers
from generate_runner import MAX_ANSWER, PIECE, Array
from harness import Q8c, replacing
from speech import RATE, speak
from workloads import short_sentences

DECODERS = {
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "gpt2": "openai-community/gpt2",
    "smollm2-360m": "HuggingFaceTB/SmolLM2-360M-Instruct",
}
ANSWERERS = {"whisper": "openai/whisper-tiny", "t5": "google-t5/t5-small"}
WINDOW = 512
SCORED_WINDOWS = 6
CALIBRATION_WINDOWS = 16


@dataclass(frozen=True)
class System:
    library: str
    suffix: str
    write: Callable[[Path], None]
    # The system of the same width that it is held against.
    peer: str = ""

    def file_in(self, folder: Path, name: str, refresh: bool) -> Path:
        path = folder / f"{name}{self.suffix}"
        if not path.exists() or (refresh and self.library == "q8c"):
            with replacing(path) as unfinished:
                self.write(unfinished)
        return path


class Decoder:
    """A causal model. It is scored on the start of the text, and calibrated on the end."""

    def __init__(self, name: str, data: Path, folder: Path, command: Q8c) -> None:
        self.name, self.folder, self.command = DECODERS[name], folder, command
        tokenizer = transformers.AutoTokenizer.from_pretrained(self.name)
        text = (data / "wikitext2-valid.txt").read_text()
        self.tokens: list[int] = tokenizer(text, verbose=False)["input_ids"]
        self.windows = np.reshape(self.tokens[: SCORED_WINDOWS * WINDOW], (-1, WINDOW))
        config = transformers.AutoConfig.from_pretrained(self.name)
        self.length = min(2048, config.max_position_embeddings)
        self.systems = {
            "q8c-int8": System("q8c", ".q8p", partial(self.compile, 8), "llama.cpp-Q8_0"),
            "q8c-int8-plain": System("q8c", ".q8p", self.compile_plain, "llama.cpp-Q8_0"),
            "llama.cpp-Q8_0": System("llama_cpp", ".gguf", partial(self.write_gguf, 8)),
            "q8c-int4": System("q8c", ".q8p", partial(self.compile, 4), "llama.cpp-Q4_0"),
            "llama.cpp-Q4_0": System("llama_cpp", ".gguf", partial(self.write_gguf, 4)),
        }
        # ONNX Runtime's builder knows each architecture by name.
        if config.model_type == "llama":
            self.systems["onnxruntime-int4"] = System("onnxruntime_genai", "", self.write_onnx)

    @cached_property
    def model(self) -> transformers.PreTrainedModel:
        load: Any = transformers.AutoModelForCausalLM.from_pretrained
        return load(self.name, dtype=torch.float32).eval().requires_grad_(False)

    def reference(self) -> Path:
        path = self.folder / "log_probabilities.npy"
        if not path.exists():
            logits = [self.model(x[None]).logits[0, PIECE:] for x in torch.tensor(self.windows)]
            with replacing(path) as unfinished:
                np.save(unfinished, torch.stack(logits).log_softmax(-1).numpy())
        return path

    def compile(self, bits: Literal[4, 8], path: Path) -> None:
        text = torch.tensor(self.tokens[-CALIBRATION_WINDOWS * WINDOW :]).view(-1, WINDOW)
        calibration = [text] if bits == 4 else None
        program = q8c.compile(self.model, calibration, weight_bits=bits, max_length=self.length)
        print(program.summary)
        program.save(path)

    def compile_plain(self, path: Path) -> None:
        """The command, without flags or data, on the export that transformers makes."""
        from transformers.integrations.executorch import TorchExportableModuleForDecoderOnlyLM

        if not (export := self.folder / "model.pt2").exists():
            self.model.generation_config.update(use_cache=True, cache_implementation="static")
            count = torch.export.Dim("count", max=self.length - 1)
            program = TorchExportableModuleForDecoderOnlyLM(self.model, 1, self.length).export(
                input_ids=torch.tensor([[1, 2, 3]]),
                cache_position=torch.arange(3),
                dynamic_shapes={"input_ids": {1: count}, "cache_position": {0: count}},
            )
            self.model.generation_config.cache_implementation = None
            with replacing(export) as unfinished:
                torch.export.save(program, unfinished)
        print(self.command.call("compile", export, "-o", path))

    def write_gguf(self, bits: int, path: Path) -> None:
        import peer_llama_cpp

        peer_llama_cpp.write(self.model, bits, path)

    def write_onnx(self, path: Path) -> None:
        # In a conda environment, torch must load its libstdc++ first.
        script = "import torch, runpy; runpy.run_module('{}', run_name='__main__')"
        module = "onnxruntime_genai.models.builder"
        builder = [sys.executable, "-c", script.format(module), "-m", self.name]
        flags = ["-p", "int4", "-e", "cpu", "-o", str(path), "-c", str(self.folder / "downloads")]
        anonymous = ["--extra_options", "hf_token=false"]
        subprocess.run([*builder, *flags, *anonymous], check=True, capture_output=True)


class Answerer:
    """An encoder and a decoder, which transcribe or translate short sentences."""

    def __init__(self, name: str, data: Path, folder: Path) -> None:
        self.name, self.data, self.hears = ANSWERERS[name], data, name == "whisper"
        load: Any = transformers.AutoProcessor.from_pretrained
        self.processor = load(self.name)
        load = (
            transformers.AutoModelForSpeechSeq2Seq
            if self.hears
            else transformers.AutoModelForSeq2SeqLM
        ).from_pretrained
        self.model = load(self.name).eval().requires_grad_(False)
        self.start: list[int] = [self.model.config.decoder_start_token_id]
        if self.hears:
            words = ["<|en|>", "<|transcribe|>", "<|notimestamps|>"]
            self.start += self.processor.tokenizer.convert_tokens_to_ids(words)
        self.inputs = self.sources("sst2-dev.tsv", 6 if self.hears else 16)
        self.file = folder / "sources.npz"
        np.savez(self.file, *self.inputs)
        self.systems = {
            "q8c-int8": System("q8c", ".q8p", self.compile, "ctranslate2-int8"),
            "ctranslate2-int8": System("ctranslate2", "", self.convert),
        }

    def sources(self, file: str, count: int) -> list[Array]:
        def source_of(text: str, index: int) -> Array:
            if self.hears:
                sound = self.processor(speak(text, index), sampling_rate=RATE, return_tensors="np")
                return np.ascontiguousarray(sound["input_features"])
            return np.array([self.processor(f"translate English to German: {text}")["input_ids"]])

        return [source_of(x, i) for i, x in enumerate(short_sentences(self.data / file, count))]

    def spoken(self, tokens: list[int]) -> list[int]:
        """Without those that start and end every answer."""
        return [x for x in tokens if x not in (*self.start, self.model.config.eos_token_id)]

    def float_answers(self) -> list[list[int]]:
        options = {"language": "en", "task": "transcribe"} if self.hears else {}
        answer = partial(self.model.generate, max_new_tokens=MAX_ANSWER, num_beams=1, **options)
        return [self.spoken(answer(torch.from_numpy(x))[0].tolist()) for x in self.inputs]

    def compile(self, path: Path) -> None:
        calibration = self.sources("sst2-calibration.tsv", 8 if self.hears else 32)
        program = q8c.compile(self.model, calibration, max_length=448 if self.hears else 512)
        print(program.summary)
        program.save(path)

    def convert(self, path: Path) -> None:
        import ctranslate2

        ctranslate2.converters.TransformersConverter(self.name).convert(path, quantization="int8")
