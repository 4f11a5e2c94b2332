"""Remedies are taken from Python's messages and followed as they stand."""

import ast
import re
import shutil
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest
import torch
from small_models import model_with, rows


def keywords_in(message: object) -> dict[str, Any]:
    """Those that the message gives a value."""
    pairs = re.findall(r"`(\w+)=([^`]+)`", str(message))
    assert pairs, message
    return {name: ast.literal_eval(value) for name, value in pairs}


def test_the_suggested_shapes_and_back_end_are_python(q8c: ModuleType) -> None:
    model = model_with(lambda self, x, y: self.a(x) + self.b(y))
    batches = [(rows(), rows())]
    with pytest.raises(q8c.Error, match="is for the qnn back end") as refusal:
        q8c.compile(model, batches, fp16=True)
    keywords = {"fp16": True} | keywords_in(refusal.value)
    with pytest.raises(q8c.Error, match="needs fixed sizes") as refusal:
        q8c.compile(model, batches, **keywords)
    keywords |= keywords_in(refusal.value)
    program = q8c.compile(model, batches, **keywords)
    assert {port.name: list(port.shape) for port in program.inputs} == keywords["shape"]


def test_the_suggested_size_of_images_is_python(
    q8c: ModuleType, root: Path, tmp_path: Path
) -> None:
    shutil.copy(root / "tests/data/images/colour.jpg", tmp_path)
    exported = torch.export.export(torch.nn.Conv2d(3, 4, 1), (torch.zeros(1, 3, 6, 10),))
    with pytest.raises(q8c.Error, match="choose the size") as refusal:
        q8c.compile(exported, tmp_path)
    program = q8c.compile(exported, tmp_path, **keywords_in(refusal.value))
    assert program.report["images"]["crop"] == [6, 10]


def test_a_stored_remedy_is_python(q8c: ModuleType) -> None:
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 1), torch.nn.AvgPool2d(2))
    batches = [torch.rand(32, 3, 8, 8)]
    report = q8c.compile(model, batches, mode="dynamic").report
    assert "float" in {node["precision"] for node in report["nodes"]}
    program = q8c.compile(model, batches, **keywords_in(report))
    assert {node["precision"] for node in program.report["nodes"]} == {"int8"}
