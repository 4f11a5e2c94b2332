"""Runs one system's generative model in a process that has imported nothing else.

Each line that it reads is the JSON of a method's name and arguments, and it prints the result.
"""

import ctypes
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from speed_runner import memory_bytes

Array = NDArray[Any]
# Takes tokens and the position of the first, forgets any later ones, and gives the next logits.
Feed = Callable[[Array, int], Array]
# Takes an encoder's input and the tokens that start the answer, and gives those that follow.
Answer = Callable[[Array, list[int]], list[int]]

PIECE = 256
MAX_ANSWER = 64


def load_q8c(path: str, threads: int, _: int) -> Feed:
    program = sys.modules["q8c"].load(path, threads=threads)
    if len(program.methods) > 1:
        forward = program["forward"]
        return lambda tokens, position: forward(tokens[None], np.array([position]))[0]
    return lambda tokens, position: program(tokens[None], position + np.arange(len(tokens)))[0, -1]


def load_llama_cpp(path: str, threads: int, length: int) -> Feed:
    """Its C API, since the class Llama would add Python's work and memory."""
    llama = sys.modules["llama_cpp"]
    llama.llama_backend_init()
    model = llama.llama_model_load_from_file(path.encode(), llama.llama_model_default_params())
    settings = llama.llama_context_default_params()
    settings.n_ctx, settings.n_batch, settings.n_ubatch = length, PIECE, PIECE
    settings.n_threads = settings.n_threads_batch = threads
    context = llama.llama_init_from_model(model, settings)
    words = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))

    def feed(tokens: Array, position: int) -> Array:
        llama.llama_memory_seq_rm(llama.llama_get_memory(context), 0, position, -1)
        ids = (ctypes.c_int32 * len(tokens))(*tokens)
        if status := llama.llama_decode(context, llama.llama_batch_get_one(ids, len(tokens))):
            raise RuntimeError(f"llama_decode gave {status}")
        return np.ctypeslib.as_array(llama.llama_get_logits_ith(context, -1), (words,))

    return feed


def load_onnxruntime_genai(path: str, threads: int, length: int) -> Feed:
    genai = sys.modules["onnxruntime_genai"]
    config = genai.Config(path)
    options = {"session_options": {"intra_op_num_threads": threads}}
    config.overlay(json.dumps({"model": {"decoder": options}}))
    model = genai.Model(config)
    settings = genai.GeneratorParams(model)
    settings.set_search_options(max_length=length)
    generator = genai.Generator(model, settings)

    def feed(tokens: Array, position: int) -> Array:
        generator.rewind_to(position)
        generator.append_tokens(tokens.astype(np.int32))
        return np.asarray(generator.get_logits()).ravel()

    return feed


def answer_with_q8c(path: str, threads: int) -> Answer:
    program = sys.modules["q8c"].load(path, threads=threads)
    return lambda source, start: list(
        program.stream(source, decoder_input_ids=start, max_new_tokens=MAX_ANSWER)
    )


def answer_with_ctranslate2(path: str, threads: int) -> Answer:
    library = sys.modules["ctranslate2"]
    options = {"compute_type": "int8", "intra_threads": threads}
    if not (vocabulary := Path(path, "shared_vocabulary.json")).exists():
        whisper = library.models.Whisper(path, **options)

        def transcribe(source: Array, start: list[int]) -> list[int]:
            features = library.StorageView.from_array(source)
            [result] = whisper.generate(features, [start], beam_size=1, max_length=2 * MAX_ANSWER)
            return list(result.sequences_ids[0])

        return transcribe
    translator, words = library.Translator(path, **options), json.loads(vocabulary.read_text())
    ids = {word: index for index, word in enumerate(words)}

    def translate(source: Array, _: list[int]) -> list[int]:
        text = [words[token] for token in source[0]]
        [result] = translator.translate_batch([text], beam_size=1, max_decoding_length=MAX_ANSWER)
        return [ids[word] for word in result.hypotheses[0]]

    return translate


DECODERS = {
    "q8c": load_q8c,
    "llama_cpp": load_llama_cpp,
    "onnxruntime_genai": load_onnxruntime_genai,
}
ANSWERERS = {"q8c": answer_with_q8c, "ctranslate2": answer_with_ctranslate2}


class Runner:
    feed: Feed
    answer: Answer

    def __init__(self, library: str, path: str, threads: int) -> None:
        __import__(library)
        self.library, self.path, self.threads = library, path, threads
        self.idle_bytes = memory_bytes("VmRSS")
        self.filled = 0

    def load_decoder(self, length: int) -> None:
        self.feed = DECODERS[self.library](self.path, self.threads, length)

    def load_answerer(self) -> None:
        self.answer = ANSWERERS[self.library](self.path, self.threads)

    def peak_bytes(self) -> int:
        return memory_bytes("VmHWM") - self.idle_bytes

    def seconds_to_feed(self, tokens: list[int], first: int, step: int) -> float:
        """The median time of a call, as the tokens from `first` on go in, `step` at a time."""
        ids, times = np.array(tokens), []
        for position in range(self.filled, first, PIECE):
            self.feed(ids[position : min(position + PIECE, first)], position)
        for position in range(first, len(ids), step):
            start = time.perf_counter()
            self.feed(ids[position : position + step], position)
            times.append(time.perf_counter() - start)
        self.filled = len(ids)
        return statistics.median(times)

    def divergence(self, windows: list[list[int]], reference: str) -> float:
        """From the float model's log probabilities, which cover the second half of each window."""
        divergences = []
        for tokens, wanted in zip(np.array(windows), np.load(reference, "r"), strict=True):
            half = len(tokens) - len(wanted)
            self.feed(tokens[:half], 0)
            for position, row in enumerate(wanted, half):
                logits = self.feed(tokens[position : position + 1], position).astype(float)
                logits -= logits.max()
                logits -= np.log(np.exp(logits).sum())
                divergences.append(np.sum(np.exp(row) * (row - logits)))
        self.filled = 0
        return float(np.mean(divergences))

    def answer_all(self, sources: str, start: list[int]) -> tuple[float, list[list[int]]]:
        inputs = list(np.load(sources).values())
        begin = time.perf_counter()
        answers = [self.answer(source, start) for source in inputs]
        return (time.perf_counter() - begin) / len(inputs), answers


def main() -> None:
    runner = Runner(sys.argv[1], sys.argv[2], int(sys.argv[3]))
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps({"result": getattr(runner, method)(*arguments)}), flush=True)


if __name__ == "__main__":
    main()
