"""Writes the archives beside this script, and needs torch.

NAME.npz holds inputs for NAME.pt2, and NAME.expected.npz what PyTorch makes of them. The convnet
files are not from here: they hold one model, as three versions of PyTorch saved it.
"""

import io
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor, nn, randn
from torch.export import Dim, ExportedProgram, export

HERE = Path(__file__).parent

Results = Iterator[Tensor | int]


class Function(nn.Module):
    def __init__(self, function: Callable[..., Results]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *args: Tensor) -> list[Tensor | int]:
        return list(self.function(*args))


def save(name: str, program: ExportedProgram) -> None:
    for module in program.graph_module.modules():
        for node in module.graph.nodes:
            node.meta.pop("stack_trace", None)  # It holds the paths of this machine.
    stream = io.BytesIO()
    torch.export.save(program, stream)
    with (
        zipfile.ZipFile(stream) as plain,
        zipfile.ZipFile(HERE / f"{name}.pt2", "w", zipfile.ZIP_DEFLATED) as packed,
    ):
        for entry in plain.namelist():
            packed.writestr(zipfile.ZipInfo(entry), plain.read(entry), zipfile.ZIP_DEFLATED)


def save_function(
    function: Callable[..., Results],
    *example: Tensor,
    dynamic: tuple[dict[int, Any], ...] = (),
    inputs: tuple[Tensor, ...] = (),
) -> None:
    name = function.__name__
    copies = tuple(x.clone() for x in example)
    shapes = (dynamic,) if dynamic else None
    save(name, export(Function(function), copies, dynamic_shapes=shapes))
    inputs = inputs or example
    np.savez_compressed(HERE / f"{name}.npz", *inputs)
    outputs: dict[str, Any] = {
        f"output_{i}": torch.as_tensor(y) for i, y in enumerate(function(*inputs))
    }
    np.savez_compressed(HERE / f"{name}.expected.npz", **outputs)


def products(v: Tensor, m: Tensor, b: Tensor, c: Tensor) -> Results:
    yield from (v @ v, v @ m, m @ v, m @ m, b @ v, v @ b, b @ m, m @ b, b @ c)
    yield from (torch.mm(m, m), torch.mv(m, v), torch.dot(v, v), torch.bmm(b, b))
    yield from (torch.addmm(v, m, m), torch.addmm(m, m, m, beta=0.5, alpha=2))
    yield from (torch.addmm(v[None], m, m, beta=3), torch.addmm(v[:, None], m, m))
    yield from (torch.addmm(m, m, m, beta=0), torch.baddbmm(v, b, b))
    yield from (F.linear(v, m, v), F.linear(b, m, v), F.linear(b, v), F.linear(m, m, m))


def images(x: Tensor, w: Tensor, b: Tensor) -> Results:
    yield from (F.conv2d(x, w, b, 2, 1), F.conv2d(x, w, None, (1, 2), (2, 0), (2, 1)))
    yield from (F.conv2d(x[0], w, b), F.conv2d(x, w[:, :1], groups=2))
    yield from (F.conv2d(x, w, b, padding="same", dilation=(3, 1)), F.conv2d(x, w, padding="valid"))
    yield from (F.max_pool2d(x, 3), F.max_pool2d(x, 3, 2, 1, ceil_mode=True))
    yield from (F.max_pool2d(x[0], (2, 3), 1, dilation=2), F.avg_pool2d(x, 2))
    yield from (F.avg_pool2d(x, 3, 2, 1, True, False), F.avg_pool2d(x, 3, 2, 1, divisor_override=2))
    yield from (F.adaptive_avg_pool2d(x, (3, None)), F.adaptive_avg_pool2d(x[0], 1))
    yield from (x.mean((2, 3)), x.mean(-1, True), x.mean(), x.sum((0, -1)))
    yield from (x.softmax(1), x.log_softmax(-1), F.batch_norm(x, None, None, None, None, True))
    yield F.batch_norm(x, b[:2], b[2:].abs(), b[1:3], b[2:])


def promotion(
    u8: Tensor, i8: Tensor, i64: Tensor, x: Tensor, flags: Tensor, single: Tensor
) -> Results:
    yield from (u8 + i8, u8 * 3, i8 * 200, i8 + 2.5, i8 + single, single + 1, x + i64, i64 / 3)
    yield from (flags + flags, flags * flags, flags + 1, flags * 2.0, 2 - x, 1 / x, -i8)
    yield from (torch.add(i8, u8, alpha=2), torch.sub(x, i8, alpha=0.5))
    yield from (torch.div(i64, 7, rounding_mode=mode) for mode in ("floor", "trunc"))
    yield from (i8.relu(), i8.clamp(-3.5, 9), x.clamp(1, -1), x.clamp(i64, i64 + 1))
    yield from (F.hardtanh(i8, -2.0, 5.0), F.relu6(x), F.hardswish(x), F.hardsigmoid(x))
    yield from (i8.sigmoid(), i8.sum(), flags.sum(0), torch.cat([u8, i8]), torch.stack([x, x], -1))


def aliasing(x: Tensor) -> Results:
    y = x * 2
    y[0].fill_(1)
    y[:, 1:3].mul_(3)
    y[0, 1] = 5.0
    y[1, :, ::2] = x[0, :, 1:3]
    yield y

    y = x * 2
    row, column = y[1], y.transpose(0, 2)[1]
    y.relu_()
    row.add_(1)
    yield from (row, column, y)

    y = x * 2
    y.transpose(0, 1).reshape(-1).zero_()  # A copy.
    y.transpose(0, 1).reshape(3, 2, 2, 2)[1].zero_()  # A view.
    y.contiguous().neg_()
    y.mT.contiguous().zero_()
    y.clone().zero_()
    y.flatten().sigmoid_()
    yield y

    y = x.permute(2, 0, 1) * 2  # It keeps the permuted strides.
    y.contiguous().zero_()
    y.flatten().zero_()
    y.flatten(1).add_(1)
    yield y

    y = x * 2
    left, right = y.chunk(2, 2)
    left.copy_(right[0])
    F.dropout(y, 0.5, training=False).relu_()
    y.unsqueeze_(0)[0, 0].add_(1)
    yield from (y, left)

    x.mul_(2)[0].zero_()
    yield x + 1


def sizes(x: Tensor, y: Tensor) -> Results:
    n, m = x.shape[:2]
    yield from (x.reshape(n * m, -1), x.flatten(0, 1), x.view(n, m, 2, -1), x.unflatten(2, (2, -1)))
    yield from (x[:, 1:], x[:, -1], x[:, -2:], x[:, ::2], x[:, m // 2], x.narrow(2, -3, 2), y[1:])
    yield from (x * m, x[:1].expand(n, -1, -1))
    yield n
    yield from (*x.split([1, 3], 2), *x.split(3, 2))


class Structure(nn.Module):
    """Nested and keyword inputs, named outputs, and weights that are tied, strided or halves."""

    strided: Tensor
    halves: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(3, 3, bias=False)
        self.second = nn.Linear(3, 3, bias=False)
        self.second.weight = self.first.weight
        self.register_buffer("strided", torch.arange(24.0).view(4, 6)[1:, ::2].t(), False)
        self.register_buffer("halves", torch.tensor([0.5, -2, 3]).half())

    def forward(
        self, pair: tuple[Tensor, dict[str, Tensor]], factor: int, *, extra: Tensor
    ) -> dict[str, object]:
        y = self.second(self.first(pair[0])) @ self.strided + self.halves
        y.cumsum(0)
        return {"logits": y * factor, "more": (pair[1]["b"].clamp(-torch.inf, 1), None, extra)}


def main() -> None:
    torch.manual_seed(0)
    save_function(products, randn(3), randn(3, 3), randn(2, 3, 3), randn(4, 1, 3, 5))
    save_function(images, randn(2, 2, 6, 7), randn(4, 2, 2, 4), randn(4))
    integers = [
        torch.randint(-100, 100, (5,)).to(t) for t in (torch.uint8, torch.int8, torch.int64)
    ]
    save_function(promotion, *integers, randn(5), randn(5) > 0, torch.tensor(7))
    save_function(aliasing, randn(2, 3, 4))
    save_function(
        sizes,
        randn(2, 6, 4),
        randn(5),
        dynamic=({0: Dim.AUTO, 1: Dim.AUTO}, {0: 2 * Dim("k", min=1, max=9) + 1}),
        inputs=(randn(3, 9, 4), randn(7)),
    )

    arguments = ((randn(2, 3), {"b": randn(4)}), 3)
    save("structure", export(Structure(), arguments, {"extra": randn(1)}))
    training = export(nn.Sequential(nn.BatchNorm1d(3)), (randn(2, 3),))
    save("training", training)
    save("training_decomposed", training.run_decompositions())


if __name__ == "__main__":
    main()
