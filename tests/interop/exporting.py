"""Exports a function of tensors, and compares what q8c makes of it with PyTorch."""

import copy

import numpy as np
import torch


class Module(torch.nn.Module):
    """Calls `function(self, *inputs)`, and has the keywords as its buffers."""

    def __init__(self, function, **buffers):
        super().__init__()
        self.function = function
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer)

    def forward(self, x, y=None):
        return self.function(self, x) if y is None else self.function(self, x, y)


def export(q8c, module, *example, dynamic=None, decompose=False):
    """`dynamic` holds the dynamic axes of each input."""
    shapes = dynamic and [dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in dynamic]
    program = torch.export.export(copy.deepcopy(module), example, dynamic_shapes=shapes)
    torch.export.save(program.run_decompositions() if decompose else program, q8c.folder / "m.pt2")
    return q8c.folder / "m.pt2"


def as_call(*tensors):
    return {name: tensor.numpy() for name, tensor in zip("xy", tensors, strict=False)}


def check_agrees(q8c, model, module, calls):
    """The calls follow each other, in PyTorch too."""
    for call, [got] in zip(calls, q8c.run(model, [as_call(*call) for call in calls]), strict=True):
        np.testing.assert_allclose(got, module(*call).numpy(), rtol=1e-5, atol=1e-6)


def refusal(q8c, model, *tensors):
    return q8c("run", model, "--input", q8c.save([as_call(*tensors)]), "-o", "refused", status=1)
