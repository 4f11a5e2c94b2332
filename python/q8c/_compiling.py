"""q8c.compile."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Unpack

from . import _native
from ._arrays import Nested, is_tensor
from ._batches import BatchReader, as_iterable, count_of
from ._errors import Error, reported
from ._options import Options, StrPath, check_names, is_path, to_native, to_word
from ._program import CompiledProgram, Interface, Program
from ._size_limits import SizeLimits


def _score(metric: Callable[[Program], float], candidate: Program) -> float:
    score: Any = metric(candidate)
    return float(score.item() if is_tensor(score) else score)


def _by_method(data: Nested, name: str, model: object) -> dict[str, Any]:
    """Paths and iterables, by the method that they are for, or else under an empty name."""
    if data is None:
        return {}
    # A dict that holds a tensor is one batch, and only a file has several methods.
    names_methods = (
        is_path(model) and isinstance(data, Mapping) and not any(map(is_tensor, data.values()))
    )
    return {
        method: each if is_path(each) else as_iterable(each, name, model)
        for method, each in (data if names_methods else {"": data}).items()
    }


def _sources_of(
    data: Mapping[str, Any], counts: Mapping[str, int], name: str, interface: Interface
) -> list[tuple[bytes, bytes | BatchReader]]:
    return [
        (
            method.encode(),
            to_word(name, each)
            if is_path(each)
            else BatchReader(each, counts.get(method) or count_of(each), interface.convention),
        )
        for method, each in data.items()
    ]


def _save_export(
    model: object, batches: Iterable[Any] | None, dynamic_shapes: Nested, scratch: str
) -> tuple[str, Interface, Iterable[Any] | None]:
    """Gives the path of the model's file, and the batches that are still to be read."""
    torch = sys.modules.get("torch")
    name = type(model).__name__
    if torch and isinstance(model, torch.nn.Module):
        from . import _exported
        from ._exporting import export_module
        from ._subject import borrowed

        if batches is None:
            raise TypeError(
                "exporting a module takes batches in `calibration`; or pass the result of "
                "torch.export.export"
            )
        with borrowed(model) as subject:
            program, convention, limits, batches = export_module(subject, batches, dynamic_shapes)
            _exported.save(program, path := f"{scratch}/{name}.pt2")
        return path, Interface(convention, _exported.structure_of(program), limits), batches
    if dynamic_shapes is not None:
        raise TypeError("`dynamic_shapes` is for an nn.Module; an export has its sizes already")
    if torch and isinstance(model, torch.export.ExportedProgram):
        from . import _exported

        _exported.save(model, path := f"{scratch}/model.pt2")
        interface = Interface(_exported.convention_of(model), _exported.structure_of(model))
        return path, interface, batches
    if not is_path(model):
        raise TypeError(f"a model is an nn.Module, an ExportedProgram or a path, not {name}")
    Path(path := os.fsdecode(model)).stat()
    return path, Interface(), batches


def _is_to_generate(model: object, has_data: bool, asks: bool) -> bool:
    """With batches alone, a model is compiled as the function of those that it is."""
    transformers = sys.modules.get("transformers")
    can = bool(
        transformers and isinstance(model, transformers.PreTrainedModel) and model.can_generate()
    )
    return can and (asks or not has_data)


def _save_generative(
    model: object,
    max_length: int | None,
    data: list[dict[str, Any]],
    settings: Mapping[str, Any],
    scratch: str,
) -> str:
    """Turns the batches in `data` into calls of the methods."""
    from ._generative import Generative

    bound = (settings.get("max_shape") or {}).get("input_ids")
    subject = Generative(model, max_length, bound[-1] if bound else None)
    subject.export(
        path := f"{scratch}/{type(model).__name__}.pt2",
        with_facts=settings.get("backend") != "onnx",
    )
    if not data[0] and settings.get("weight_bits") == 4 and not subject.has_encoder:
        data[0][""] = [subject.own_text()]
    for each in filter(None, data):
        if is_path(batches := each.pop("")):
            raise TypeError("a model that generates takes batches of its inputs, not a path")
        each |= subject.calls_for(batches)
    return path


def compile(
    model: object,
    calibration: Iterable[Any] | StrPath | None = None,
    *,
    dynamic_shapes: Nested = None,
    max_length: int | None = None,
    metric: Callable[[Program], float] | None = None,
    allow_clipping: bool = False,
    **options: Unpack[Options],
) -> CompiledProgram:
    """Quantizes a model, and gives a program that you can call or save.

    Args:
        model: An `nn.Module`, an `ExportedProgram`, or the path of a .pt2 or JSON model.
        calibration: About 100 typical samples, as an iterable of batches or as a path for
            `--calib`. A batch is a tensor or an array, or a tuple or a dict of them, and may
            include labels. For an archive of several programs, a dict of those by method.
        dynamic_shapes: The axes of a module's inputs that may vary, as `torch.export.export` takes
            them. By default those are the batch axis and any that differ among the first batches.
        max_length: How many tokens the cache of a transformers model holds. With it, with
            `weight_bits` or without `calibration`, such a model becomes a program that has
            `generate`.
        metric: Scores a program, the higher the better. Layers get more bits until the score is no
            more than `max_drop` below the float model's.
        allow_clipping: Lets a call go on with an input that is far outside its calibrated range.
        options: The flags of `q8c compile`, as in `backend="onnx"` or `keep_float=["layer4"]`.
    """
    check_names(options)
    settings: dict[str, Any] = dict(options)
    if metric and settings.get("max_drop") is None:
        raise TypeError("`metric` needs `max_drop`: how far below the float model it may score")
    held_out = _by_method(settings.pop("validate", None), "validate", model)
    typical = _by_method(calibration, "calibration", model)
    if settings.get("labels") and not all(map(is_path, (held_out or typical).values())):
        raise TypeError("`labels` goes with data in files; batches carry their own")
    asks = max_length is not None or "weight_bits" in settings
    generates = _is_to_generate(model, bool(typical), asks and dynamic_shapes is None)
    if max_length is not None and not generates:
        raise TypeError(
            "`max_length` is for a transformers model that generates, without `dynamic_shapes`"
        )
    keywords = {"threads": _native.available_cpus()} | to_native(settings)
    batches = None if is_path(typical.get("")) else typical.get("")
    # Exporting reads the first batches, and leaves an iterator that has no length.
    counts = {"": count_of(batches)}

    with tempfile.TemporaryDirectory(prefix="q8c-") as scratch, reported(scratch) as warnings:
        if generates:
            path = _save_generative(model, max_length, [typical, held_out], settings, scratch)
            interface, batches, counts = Interface(), None, {}
        else:
            path, interface, batches = _save_export(model, batches, dynamic_shapes, scratch)
        if batches is not None:
            typical[""] = batches
        if settings.get("outputs"):
            interface = interface._replace(structure=None)
        limits = interface.limits or SizeLimits()
        keywords |= {"axes_above_one": limits.above_one, "allow_clipping": bool(allow_clipping)}
        calibrating = _sources_of(typical, counts, "calibration", interface)
        validating = _sources_of(held_out, {}, "validate", interface)
        try:
            native, summary, sqnr_db, recipe = _native.compile(
                os.fsencode(path),
                calibrating,
                validating,
                (lambda each: _score(metric, Program(each, interface))) if metric else None,
                keywords,
                warnings,
            )
        except Error as error:
            for _, reader in calibrating + validating:
                if isinstance(reader, BatchReader):
                    limits.explain(error, list(reader.latest), list(reader.latest.values()))
            raise
    return CompiledProgram(native, interface, summary, sqnr_db, json.loads(recipe))
