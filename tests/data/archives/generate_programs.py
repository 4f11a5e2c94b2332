"""Writes the archives that test control flow, state and precision, and needs torch.

NAME.calls.npz holds a sequence of calls to NAME.pt2: the arrays input/CALL/POSITION, and
output/CALL/POSITION as PyTorch computes them.
"""

import copy
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F  # noqa: N812
from generate import HERE, save
from torch import Tensor, nn, randn, tensor
from torch._higher_order_ops import scan, while_loop
from torch.export import Dim, export
from torch.utils._pytree import tree_leaves

Call = tuple[Tensor, ...]


def save_calls(name: str, model: nn.Module, calls: Sequence[Call]) -> None:
    arrays: dict[str, Any] = {}
    for index, call in enumerate(calls):
        results = tree_leaves(model(*(x.clone() for x in call)))
        for kind, values in (("input", call), ("output", results)):
            for position, value in enumerate(values):
                x = torch.as_tensor(value).detach().clone()
                arrays[f"{kind}/{index}/{position}"] = x.float() if x.is_floating_point() else x
    np.savez_compressed(HERE / f"{name}.calls.npz", **arrays)


def save_model(
    name: str,
    model: nn.Module,
    *calls: Call,
    dynamic: tuple[dict[int, Any] | None, ...] | None = None,
    also_decomposed: bool = False,
) -> None:
    program = export(
        copy.deepcopy(model), tuple(x.clone() for x in calls[0]), None, dynamic_shapes=dynamic
    )
    save(name, program)
    if also_decomposed:
        save(f"{name}.decomposed", program.run_decompositions())
    save_calls(name, model, calls)


class Wrappers(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(3, 3)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        y = x * 2
        with torch.no_grad():
            y[0].add_(1)
            with torch.autocast("cpu", enabled=False):
                a = self.layer(y) * x.shape[0]
            b = a * 2
        with torch.no_grad():
            y.mul_(3)
        return a * 2, b, y


class Autocast(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            return x @ x


class Branches(nn.Module):
    """Wherever a branch is not taken, it would fail or give a NaN."""

    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Embedding(4, 3)
        self.layer = nn.Linear(3, 3)

    def forward(self, x: Tensor, ids: Tensor) -> tuple[Tensor, ...]:
        def look_up(x: Tensor, ids: Tensor) -> tuple[Tensor, Tensor]:
            rows = self.table(ids - 1)
            y = torch.cond(x.sum() > 0, lambda: x.sum().sqrt() + rows, lambda: self.layer(rows))
            return y, 12 // ids

        def fall_back(x: Tensor, ids: Tensor) -> tuple[Tensor, Tensor]:
            return x * 2, ids + 1

        y, n = torch.cond((ids > 0).all(), look_up, fall_back, (x, ids))
        return y, n, torch.cond(x.shape[0] > 2, lambda x: x + 1, lambda x: -x, (x,))


class Gate(nn.Module):
    """Large inputs take the one branch, and small ones the other."""

    def __init__(self) -> None:
        super().__init__()
        self.small = nn.Linear(8, 8, bias=False)
        self.large = nn.Linear(8, 8, bias=False)

    def forward(self, x: Tensor) -> Any:
        return torch.cond(x.abs().sum() > 100, lambda: self.large(x * 0.001), lambda: self.small(x))


class Items(nn.Module):
    def forward(self, x: Tensor, factor: Tensor, count: Tensor) -> tuple[Any, ...]:
        f, n = factor.item(), count.item()
        return (
            x * f,
            x + (n * 2 + 1),
            count * n,
            x.clamp(min=f),
            torch.full((2,), f),
            x / (f + 2),
            n,
        )


class DataDependent(nn.Module):
    def forward(self, x: Tensor, count: Tensor) -> Tensor:
        return x.new_ones(count.item())


class Loop(nn.Module):
    def forward(self, x: Tensor) -> Any:
        return torch.while_loop(lambda x: x.sum() < 9, lambda x: (x + 1,), (x,))


class Stateful(nn.Module):
    calls: Tensor
    window: Tensor
    total: Tensor
    last: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("calls", torch.zeros(2, dtype=torch.int64))
        self.register_buffer("window", torch.zeros(3, 2), persistent=False)
        self.register_buffer("total", torch.ones(2))
        self.register_buffer("last", torch.ones(2))

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        self.calls[0].add_(1)
        self.window[:2] = self.window[1:].clone()
        self.window[2] = x
        step = x - self.last
        self.last.copy_(x)
        with torch.no_grad():
            self.total += x
        x.mul_(2)
        return self.calls * 1, self.window.sum(0), step, self.total + x


class Precisions(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.half_layer = nn.Linear(3, 3).half()
        self.brain_layer = nn.Linear(3, 3).bfloat16()
        self.double_layer = nn.Linear(3, 3).double()

    def forward(self, x: Tensor) -> Any:
        return self.double_layer(self.brain_layer(self.half_layer(x).bfloat16()).double())


@dataclasses.dataclass
class Detections:
    boxes: Tensor
    masks: Tensor | None
    scores: dict[str, Tensor]


class Detector(nn.Module):
    """It ends in an op whose result has a size that depends on the data."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(3, 4), nn.ReLU(inplace=True))
        self.head = nn.Linear(4, 2)

    def forward(self, x: Tensor) -> Detections:
        y = self.head(self.body(x))
        y.sigmoid_()
        return Detections(y * 2, None, {"best": F.relu(y - 0.5).nonzero()})


class Guarded(nn.Module):
    """Its Python takes other paths at other sizes."""

    def forward(self, x: Tensor, y: Tensor) -> tuple[Tensor, ...]:
        return (
            x + 1 if x.shape[1] % 2 == 0 else x - 1,
            x.sum(1) if x.shape[1] > y.shape[0] else y,
            torch.cat([piece * i for i, piece in enumerate(x.split(4, 1))], 1),
        )


def save_guarded() -> None:
    calls = (randn(2, 10), randn(3)), (randn(1, 12), randn(1))
    dynamic = {0: Dim.AUTO, 1: Dim.AUTO}, {0: Dim.AUTO}
    save_model("guarded", Guarded(), *calls, dynamic=dynamic, also_decomposed=True)
    program = export(
        Guarded(),
        calls[0],
        dynamic_shapes=dynamic,
        prefer_deferred_runtime_asserts_over_guards=True,
    )
    save("guarded.asserted", program)


class Conversions(nn.Module):
    """Each write lands in a copy or in a view, as PyTorch decides."""

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        y, z = x * 1, x[0, 0] * 1
        y.half().add_(1)
        wide = y.double()
        wide.float().add_(2)
        wide.double().add_(3)
        y.type_as(wide).add_(4)
        y.to(memory_format=torch.channels_last).add_(5)
        y.float().add_(6)
        torch.einsum("ij->ji", z)[0].add_(7)
        torch.einsum("ii->i", z).mul_(2)
        torch.einsum("ij->i", z).add_(8)
        torch.einsum("ij,jk->ik", z, z).add_(9)
        torch.broadcast_tensors(y, z)[1][0, 0, 1].add_(10)
        torch.meshgrid(z[0], z[1], indexing="xy")[1][:, 0].add_(11)
        return y, z, wide


class Strided(nn.Module):
    def forward(self, x: Tensor) -> tuple[Any, ...]:
        y = x * 2
        step = torch.ops.aten.sym_stride.int(y, 0)
        start = torch.ops.aten.sym_storage_offset.default(y[1:])
        return y.as_strided((2, 2), (step, 1), start), y.t().stride(1)


class Pipeline(nn.Module):
    """A spectrum, three kinds of loop, and a result whose size depends on the data."""

    def __init__(self) -> None:
        super().__init__()
        self.cell = nn.GRU(5, 4)

    def forward(self, x: Tensor, skipped: Tensor) -> tuple[Tensor, ...]:
        spectrum = torch.fft.rfft(x) * torch.polar(x[:, :5].abs(), x[:, 3:])
        hidden = self.cell(spectrum.abs())[0]
        _, totals = scan(lambda total, row: (total + row, total * row), torch.zeros(4), hidden)
        _, grown = while_loop(
            lambda i, y: i < skipped, lambda i, y: (i + 1, y * 1.5), (tensor(0), totals)
        )
        return grown, grown[grown > 0], (x > 0).sum(0).unique()


def save_pipeline() -> None:
    torch.manual_seed(0)
    model = Pipeline().requires_grad_(False)
    save_model("pipeline", model, (randn(6, 8), tensor(2)), (randn(6, 8), tensor(0)))


def main() -> None:
    torch.manual_seed(0)
    rows = {0: Dim("n", max=8)}
    save_model("wrappers", Wrappers(), (randn(2, 3),), (randn(4, 3),), dynamic=(rows,))
    save_model("autocast", Autocast(), (randn(3, 3),))
    save_model(
        "branches",
        Branches(),
        (randn(2, 3).abs(), tensor([1, 4])),
        (-randn(3, 3).abs(), tensor([2, 3, 1])),
        (randn(3, 3), tensor([0, 9, -5])),
        dynamic=(rows, rows),
        also_decomposed=True,
    )
    save_model("gate", Gate(), *((randn(4, 8) * size,) for size in (1, 1000, 1, 1000)))
    items = [(randn(3), tensor(0.5), tensor(3)), (randn(3), tensor(-1.5), tensor(-2))]
    save_model("items", Items(), *items, also_decomposed=True)
    save("data_dependent", export(DataDependent(), (randn(3), tensor(3))))
    save("loop", export(Loop(), (randn(3),)))
    save_model("stateful", Stateful(), *((randn(2),) for _ in range(4)), also_decomposed=True)
    save_model("precisions", Precisions(), (randn(2, 3).half(),))
    torch.export.register_dataclass(Detections, serialized_type_name="Detections")
    save("detector", export(Detector(), (randn(2, 3),), dynamic_shapes=(rows,)))
    save_guarded()
    # Export spells strides with sizes where it can, which a derived size prevents.
    odd = {1: 2 * Dim("half", max=8) + 1}
    save_model("strided", Strided(), (randn(4, 5),), (randn(4, 7),), dynamic=(odd,))
    save_model("conversions", Conversions(), (randn(2, 2, 3, 3),))
    save_pipeline()


if __name__ == "__main__":
    main()
