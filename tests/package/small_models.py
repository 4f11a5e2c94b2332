"""Modules of two layers, each with a `forward` of a test's own."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.a, self.b = nn.Linear(16, 16), nn.Linear(16, 16)


def model_with(forward, **class_attributes):
    return type("Mine", (Model,), {"forward": forward, **class_attributes})()


def rows(count=6):
    return torch.randn(count, 16, generator=torch.Generator().manual_seed(1))


def close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=0.1, rtol=0)


def reloaded(q8c, program, folder, **options):
    program.save(folder / "reloaded.q8p")
    return q8c.load(folder / "reloaded.q8p", **options)
