"""q8c.compile."""

import json
import math
import os
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Unpack

from . import _native
from ._arrays import Nested, is_tensor
from ._batches import BatchReader, as_iterable, count_of
from ._errors import Error, translated
from ._options import Options, StrPath, check_names, is_path, to_flags
from ._program import CompiledProgram, Interface, Program
from ._size_limits import SizeLimits


def _take_max_drop(settings: dict[str, Any]) -> float:
    """It is in the metric's units, so the command's bounds do not apply."""
    max_drop = settings.pop("max_drop", None)
    if max_drop is None:
        raise TypeError("`metric` needs `max_drop`: how far below the float model it may score")
    if not 0 <= max_drop < math.inf:
        raise Error(f"`max_drop` is {max_drop}, but must be finite and not negative")
    return float(max_drop)


def _score(metric: Callable[[Program], float], candidate: Program) -> float:
    score: Any = metric(candidate)
    return float(score.item() if is_tensor(score) else score)


def _reader_of(
    batches: Iterable[Any] | None, count: int, interface: Interface
) -> BatchReader | None:
    return None if batches is None else BatchReader(batches, count, interface.convention)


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


def compile(
    model: object,
    calibration: Iterable[Any] | StrPath | None = None,
    *,
    dynamic_shapes: Nested = None,
    metric: Callable[[Program], float] | None = None,
    allow_clipping: bool = False,
    **options: Unpack[Options],
) -> CompiledProgram:
    """Quantizes a model to int8.

    model: an nn.Module, an ExportedProgram, or the path of a .pt2 or JSON model.
    calibration: about 100 typical samples, as an iterable of batches or as a path for `--calib`. A
        batch is a tensor or an array, or a tuple or a dict of them, and may include labels.
    dynamic_shapes: the axes of a module's inputs that may vary, as torch.export.export takes them.
        By default those are the batch axis and any that differ among the first batches.
    metric: scores a program, the higher the better. Layers stay in float until the score is no more
        than `max_drop` below the float model's.
    allow_clipping: lets a call go on with an input that is far outside its calibrated range.
    options: the flags of `q8c compile`, as in `backend="onnx"` or `keep_float=["layer4"]`.
    """
    check_names(options)
    settings: dict[str, Any] = dict(options)
    max_drop = _take_max_drop(settings) if metric else None
    held_out = batches = None
    if settings.get("validate") is not None and not is_path(settings["validate"]):
        held_out = as_iterable(settings.pop("validate"), "validate", model)
    if is_path(calibration):
        settings["calib"] = calibration
    elif calibration is not None:
        batches = as_iterable(calibration, "calibration", model)
    judges_batches = held_out is not None or (batches is not None and not settings.get("validate"))
    if settings.get("labels") and judges_batches:
        raise TypeError("`labels` goes with data in files; batches carry their own")
    count = count_of(batches)

    with tempfile.TemporaryDirectory(prefix="q8c-") as scratch, translated(scratch) as warnings:
        flags = to_flags(settings, Path(scratch))
        path, interface, batches = _save_export(model, batches, dynamic_shapes, scratch)
        if settings.get("outputs"):
            interface = interface._replace(structure=None)
        limits = interface.limits or SizeLimits()
        calibrating = _reader_of(batches, count, interface)
        validating = _reader_of(held_out, count_of(held_out), interface)
        try:
            native, summary, sqnr_db, recipe = _native.compile(
                [os.fsencode(word) for word in (*flags, "--", path)],
                calibrating,
                validating,
                (lambda each: _score(metric, Program(each, interface))) if metric else None,
                max_drop,
                list(limits.above_one),
                bool(allow_clipping),
                warnings,
            )
        except Error as error:
            for reader in filter(None, (calibrating, validating)):
                limits.explain(error, list(reader.latest), list(reader.latest.values()))
            raise
    return CompiledProgram(native, interface, summary, sqnr_db, json.loads(recipe))
