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
from ._arrays import is_tensor
from ._batches import BatchReader, as_iterable, count_of
from ._errors import Error, translated
from ._options import Options, StrPath, check_names, is_path, to_flags
from ._program import CompiledProgram, Interface, Program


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


def compile(
    model: object,
    calibration: Iterable[Any] | StrPath | None = None,
    *,
    metric: Callable[[Program], float] | None = None,
    **options: Unpack[Options],
) -> CompiledProgram:
    """Quantizes a model to int8.

    model: an nn.Module, an ExportedProgram, or the path of a .pt2 or JSON model.
    calibration: about 100 typical samples, as an iterable of batches or as a path for `--calib`. A
        batch is a tensor or an array, or a tuple or a dict of them, and may include labels.
    metric: scores a program, the higher the better. Layers stay in float until the score is no more
        than `max_drop` below the float model's.
    options: the flags of `q8c compile`, as in `backend="onnx"` or `keep_float=["layer4"]`.
    """
    check_names(options)
    settings: dict[str, Any] = dict(options)
    max_drop = _take_max_drop(settings) if metric else None
    held_out = batches = None
    if settings.get("validate") is not None and not is_path(settings["validate"]):
        held_out = as_iterable(settings.pop("validate"))
    if is_path(calibration):
        settings["calib"] = calibration
    elif calibration is not None:
        batches = as_iterable(calibration)
    judges_batches = held_out is not None or (batches is not None and not settings.get("validate"))
    if settings.get("labels") and judges_batches:
        raise TypeError("`labels` goes with data in files; batches carry their own")
    count = count_of(batches)

    with tempfile.TemporaryDirectory(prefix="q8c-") as scratch, translated(scratch) as warnings:
        flags = to_flags(settings, Path(scratch))
        torch = sys.modules.get("torch")
        name = "model" if type(model).__name__ == "ExportedProgram" else type(model).__name__
        convention = None
        if torch and isinstance(model, torch.nn.Module):
            from ._exporting import export_module

            if batches is None:
                raise TypeError(
                    "exporting a module takes batches in `calibration`; or pass the result of "
                    "torch.export.export"
                )
            model, convention, batches = export_module(model, batches)
        if torch and isinstance(model, torch.export.ExportedProgram):
            from . import _exported

            path = f"{scratch}/{name}.pt2"
            _exported.save(model, path)
            structure = None if settings.get("outputs") else _exported.structure_of(model)
            interface = Interface(convention or _exported.convention_of(model), structure)
        elif is_path(model):
            path, interface = os.fsdecode(model), Interface()
            Path(path).stat()
        else:
            raise TypeError(f"a model is an nn.Module, an ExportedProgram or a path, not {name}")
        native, summary, sqnr_db, recipe = _native.compile(
            [os.fsencode(word) for word in (*flags, "--", path)],
            _reader_of(batches, count, interface),
            _reader_of(held_out, count_of(held_out), interface),
            (lambda each: _score(metric, Program(each, interface))) if metric else None,
            max_drop,
            warnings,
        )
    return CompiledProgram(native, interface, summary, sqnr_db, json.loads(recipe))
