"""The pretrained models that the benchmarks run, each with its data and its measure of quality."""

import itertools
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers
from numpy.typing import NDArray
from PIL import Image
from speech import RATE, edit_distance, speak
from unet import UNet

Array = NDArray[Any]
Call = dict[str, Array]

IMAGE_SIZE = 224
SEGMENTED_SIZE = 512
CALIBRATION_CLASS_STRIDE = 10
SENTENCES_PER_CALL = 8
WINDOW = 512
CALIBRATION_WINDOWS = 8
EVALUATION_WINDOWS = 16
EXAMPLE_LENGTH = 128
MAX_TOKENS = 64


@dataclass(frozen=True)
class Metric:
    """A mean over samples of `score(call's index, output, float output)`."""

    name: str
    score: Callable[[int, Array, Array], Array]
    format: Callable[[float], str]


@dataclass(frozen=True)
class Workload:
    module: torch.nn.Module
    calibration: list[Call]
    evaluation: list[Call]
    metric: Metric | None = None
    # Text models take a dynamic batch and length.
    max_length: int | None = None
    options: dict[str, Any] = field(default_factory=dict)
    remark: str = ""
    # For the other models with dynamic sizes: the axis of each input, and its largest size.
    dynamic_axes: dict[str, tuple[int, int]] = field(default_factory=dict)
    # The last axis of the first output holds scores, whose largest is the answer.
    classifies: bool = True
    # Its scores are those of a next token, which KL divergence judges better than SQNR does.
    predicts_tokens: bool = False

    @property
    def is_transformer(self) -> bool:
        return isinstance(self.module, transformers.PreTrainedModel)

    def arguments(self, call: Call) -> dict[str, Any]:
        return {name: torch.from_numpy(array) for name, array in call.items()} | self.options

    def export(self) -> torch.export.ExportedProgram:
        example = self.calibration[0]
        if self.max_length is None:
            arguments = self.arguments(example)
            axes: dict[str, Any] = dict.fromkeys(arguments)
            for name, (axis, largest) in self.dynamic_axes.items():
                axes[name] = {axis: torch.export.Dim.DYNAMIC(max=largest)}
            return torch.export.export(
                self.module,
                (),
                arguments,
                dynamic_shapes=axes if self.dynamic_axes else None,
                strict=False,
            )
        sizes = {0: torch.export.Dim.AUTO, 1: torch.export.Dim("length", max=self.max_length)}
        example = {name: np.resize(array, (2, EXAMPLE_LENGTH)) for name, array in example.items()}
        shapes = dict.fromkeys(example, sizes) | dict.fromkeys(self.options)
        return torch.export.export(
            self.module, (), self.arguments(example), dynamic_shapes=shapes, strict=False
        )

    def first_output(self, module: Callable[..., Any], call: Call) -> Array:
        with torch.no_grad():
            result = module(**self.arguments(call))
        return (result if isinstance(result, torch.Tensor) else result[0]).numpy()


def unpadded(call: Call, output: Array) -> Array:
    """What a model gives at padded positions means nothing."""
    is_per_token = "attention_mask" in call and output.ndim == 3
    return output[call["attention_mask"] == 1] if is_per_token else output


def accuracy(labels: list[Array]) -> Metric:
    return Metric("top-1", lambda i, logits, _: logits.argmax(1) == labels[i], "{:.2%}".format)


def image_workload(
    module: torch.nn.Module, data: Path, name: str, mean: list[float], std: list[float]
) -> Workload:
    folder = data / "imagenet-1000"
    paths = sorted(path for path in folder.glob("*.jpg") if re.match(r"\d+_", path.name))
    if not paths:
        raise SystemExit(f"{folder} needs images named CLASSINDEX_*.jpg")
    calibration, evaluation, labels = [], [], []
    for path in paths:
        with Image.open(path) as image:
            if image.size != (IMAGE_SIZE, IMAGE_SIZE):
                raise SystemExit(f"{path} is {image.width}x{image.height}; crop it to {IMAGE_SIZE}")
            pixels = (np.asarray(image.convert("RGB")) / 255 - mean) / std
        call = {name: np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)}
        label = int(path.name.partition("_")[0])
        if label % CALIBRATION_CLASS_STRIDE == 0:
            calibration.append(call)
        else:
            evaluation.append(call)
            labels.append(np.array([label]))
    return Workload(module.eval(), calibration, evaluation, accuracy(labels))


def timm_classifier(name: str, data: Path, pretrained: bool = True) -> Workload:
    module = timm.create_model(name, pretrained=pretrained)
    config = module.pretrained_cfg
    return image_workload(module, data, "x", config["mean"], config["std"])


def fit_batch_norms(workload: Workload, batch: int) -> None:
    """With random weights they need real statistics, or activations fade out layer by layer."""
    images = np.concatenate([call["x"] for call in workload.calibration])
    with torch.no_grad():
        torch.optim.swa_utils.update_bn(torch.from_numpy(images).split(batch), workload.module)


def mobilenet(data: Path) -> Workload:
    try:
        return timm_classifier("mobilenetv2_100.ra_in1k", data)
    except OSError:
        torch.manual_seed(0)
        workload = timm_classifier("mobilenetv2_100", data, pretrained=False)
    fit_batch_norms(workload, 20)
    return replace(workload, metric=None, remark="random weights")


def unet(data: Path) -> Workload:
    def enlarged(calls: list[Call]) -> list[Call]:
        resize = partial(torch.nn.functional.interpolate, size=SEGMENTED_SIZE, mode="bilinear")
        return [{"x": resize(torch.from_numpy(call["x"])).numpy()} for call in calls]

    torch.manual_seed(0)
    small = image_workload(UNet(), data, "x", [0.5] * 3, [0.25] * 3)
    fit_batch_norms(replace(small, calibration=small.calibration[::6]), 4)
    calls = enlarged(small.calibration[::6]), enlarged(small.evaluation[::100])
    return Workload(small.module, *calls, remark="random weights", classifies=False)


def vit(data: Path) -> Workload:
    load: Any = transformers.AutoModelForImageClassification.from_pretrained
    module = load("google/vit-base-patch16-224")
    return image_workload(module, data, "pixel_values", [0.5] * 3, [0.5] * 3)


def read_sentences(model: str, path: Path) -> tuple[list[Call], list[Array]]:
    """Padded batches, and their labels."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    rows = [line.rsplit("\t", 1) for line in path.read_text().splitlines()]
    calls, labels = [], []
    for first in range(0, len(rows), SENTENCES_PER_CALL):
        texts, classes = zip(*rows[first : first + SENTENCES_PER_CALL], strict=True)
        tokens = tokenizer(list(texts), padding=True, return_tensors="np")
        calls.append({name: tokens[name] for name in ("input_ids", "attention_mask")})
        labels.append(np.array(classes, np.int64))
    return calls, labels


def distilbert(data: Path) -> Workload:
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    module = transformers.AutoModelForSequenceClassification.from_pretrained(name)
    calibration, _ = read_sentences(name, data / "sst2-calibration.tsv")
    evaluation, labels = read_sentences(name, data / "sst2-dev.tsv")
    return Workload(module.eval(), calibration, evaluation, accuracy(labels), max_length=512)


def minilm(data: Path) -> Workload:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    calibration, _ = read_sentences(name, data / "sst2-calibration.tsv")
    evaluation, _ = read_sentences(name, data / "sst2-dev.tsv")

    def embed(index: int, states: Array) -> Array:
        pooled = (states * evaluation[index]["attention_mask"][..., None]).sum(1)
        return pooled / np.linalg.norm(pooled, axis=1, keepdims=True)

    metric = Metric("cosine", lambda i, a, b: (embed(i, a) * embed(i, b)).sum(1), "{:.4f}".format)
    module = transformers.AutoModel.from_pretrained(name)
    return Workload(
        module.eval(), calibration, evaluation, metric, max_length=512, classifies=False
    )


def gpt2(data: Path) -> Workload:
    name = "openai-community/gpt2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    text = (data / "wikitext2-valid.txt").read_text()
    count = CALIBRATION_WINDOWS + EVALUATION_WINDOWS
    tokens = np.array(tokenizer(text, verbose=False)["input_ids"][: count * WINDOW])
    calls = [
        {"input_ids": window, "attention_mask": np.ones_like(window)}
        for window in tokens.reshape(count, 1, WINDOW)
    ]
    evaluation = calls[CALIBRATION_WINDOWS:]

    def losses(index: int, logits: Array, _: Array) -> Array:
        following = torch.from_numpy(evaluation[index]["input_ids"][0, 1:])
        scores = torch.from_numpy(logits[0, :-1])
        return torch.nn.functional.cross_entropy(scores, following, reduction="none").numpy()

    module: Any = transformers.AutoModelForCausalLM.from_pretrained(name)
    metric = Metric("perplexity", losses, lambda loss: f"{math.exp(min(loss, 99)):.5g}")
    calibration = calls[:CALIBRATION_WINDOWS]
    return Workload(
        module.eval(),
        calibration,
        evaluation,
        metric,
        1024,
        {"use_cache": False},
        predicts_tokens=True,
    )


def short_sentences(path: Path, count: int) -> list[str]:
    texts = (line.rpartition("\t")[0] for line in path.read_text().splitlines())
    return [text for text in texts if 8 <= len(text.split()) <= 14][-count:]


def sentence_calls(
    data: Path, call_of: Callable[[str, int], Call], counts: tuple[int, int]
) -> list[list[Call]]:
    """Those for calibration and for evaluation."""
    return [
        [call_of(text, index) for index, text in enumerate(short_sentences(data / name, count))]
        for name, count in zip(("sst2-calibration.tsv", "sst2-dev.tsv"), counts, strict=True)
    ]


def wav2vec2(data: Path) -> Workload:
    def call_of(text: str, index: int) -> Call:
        sound = speak(text, index)
        return {"input_values": ((sound - sound.mean()) / sound.std())[None]}

    def letters(logits: Array) -> list[int]:
        return [letter for letter, _ in itertools.groupby(logits[0].argmax(1)) if letter != 0]

    def differing(_: int, logits: Array, wanted: Array) -> Array:
        errors, length = edit_distance(letters(logits), letters(wanted)), len(letters(wanted))
        return np.full(length, errors / max(length, 1))

    module = transformers.AutoModelForCTC.from_pretrained("facebook/wav2vec2-base-960h")
    calibration, evaluation = sentence_calls(data, call_of, (16, 32))
    metric = Metric("characters unlike float's", differing, "{:.2%}".format)
    return Workload(
        module.eval(),
        calibration,
        evaluation,
        metric,
        dynamic_axes={"input_values": (1, 10 * RATE)},
    )


def given_own_tokens(module: transformers.PreTrainedModel, inputs: Call, start: list[int]) -> Call:
    """Adds the tokens that the float model decodes greedily, up to its last."""
    with torch.no_grad():
        encoded = module.get_encoder()(*map(torch.from_numpy, inputs.values()))
        tokens = list(start)
        while len(tokens) < MAX_TOKENS:
            logits = module(
                encoder_outputs=encoded, decoder_input_ids=torch.tensor([tokens])
            ).logits
            if (token := int(logits[0, -1].argmax())) == module.config.eos_token_id:
                break
            tokens.append(token)
    return inputs | {"decoder_input_ids": np.array([tokens])}


def sequence_to_sequence(
    module: torch.nn.Module, calls: list[list[Call]], axes: dict[str, tuple[int, int]]
) -> Workload:
    axes = axes | {"decoder_input_ids": (1, MAX_TOKENS)}
    return Workload(
        module,
        calls[0],
        calls[1],
        options={"use_cache": False},
        dynamic_axes=axes,
        predicts_tokens=True,
    )


def t5(data: Path) -> Workload:
    name = "google-t5/t5-small"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    module = transformers.AutoModelForSeq2SeqLM.from_pretrained(name).eval()

    def call_of(text: str, _: int) -> Call:
        ids = tokenizer(f"translate English to German: {text}", return_tensors="np")["input_ids"]
        return given_own_tokens(module, {"input_ids": ids}, [module.config.decoder_start_token_id])

    return sequence_to_sequence(
        module, sentence_calls(data, call_of, (32, 48)), {"input_ids": (1, MAX_TOKENS)}
    )


def whisper_whole(data: Path) -> Workload:
    name = "openai/whisper-tiny"
    load: Any = transformers.AutoProcessor.from_pretrained
    processor = load(name)
    module = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(name).eval()
    start = processor.tokenizer.convert_tokens_to_ids(
        ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    )

    def call_of(text: str, index: int) -> Call:
        batch = processor.feature_extractor(
            speak(text, index), sampling_rate=RATE, return_tensors="np"
        )
        return given_own_tokens(module, {"input_features": batch["input_features"]}, start)

    return sequence_to_sequence(module, sentence_calls(data, call_of, (12, 48)), {})


def whisper_encoder(data: Path) -> Workload:
    name = "openai/whisper-tiny"
    extractor: Any = transformers.AutoFeatureExtractor
    features = extractor.from_pretrained(name)

    def call_of(text: str, index: int) -> Call:
        batch = features(speak(text, index), sampling_rate=RATE, return_tensors="np")
        return {"input_features": batch["input_features"]}

    encoder = transformers.AutoModel.from_pretrained(name).encoder
    calibration, evaluation = sentence_calls(data, call_of, (12, 4))
    return Workload(encoder.eval(), calibration, evaluation, classifies=False)


# Each takes the folder of data.
WORKLOADS: dict[str, Callable[[Path], Workload]] = {
    "resnet18": partial(timm_classifier, "resnet18.a1_in1k"),
    "resnet50": partial(timm_classifier, "resnet50.a1_in1k"),
    "mobilenetv2": mobilenet,
    "mobilenetv3": partial(timm_classifier, "mobilenetv3_small_100.lamb_in1k"),
    "efficientnet": partial(timm_classifier, "efficientnet_b0.ra_in1k"),
    "unet": unet,
    "vit": vit,
    "distilbert": distilbert,
    "minilm": minilm,
    "gpt2": gpt2,
    "whisper": whisper_encoder,
    "whisper-whole": whisper_whole,
    "t5": t5,
    "wav2vec2": wav2vec2,
}
