"""Writes two small networks that between them use each int8 algorithm, with calibration data."""

import numpy as np
import torch
import torch.nn.functional as F  # noqa: N812
from generate import HERE, save
from torch import Tensor, nn, randn
from torch.export import export


class MobileNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 12, 5, 2, 2), nn.ReLU(), nn.MaxPool2d(3, 1, 1))
        self.full = nn.Conv2d(12, 12, 3, padding=1)
        self.block = nn.Sequential(
            nn.Conv2d(12, 40, 1),
            nn.ReLU6(),
            nn.Conv2d(40, 40, 3, padding=1, groups=40),
            nn.Hardswish(),
            nn.Conv2d(40, 12, 1),
        )
        self.head = nn.Linear(12, 10)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = self.full(self.stem(x))
        x = x + self.block(x)
        return x, self.head(F.adaptive_avg_pool2d(x, 1).flatten(1))


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(20)
        self.projections = nn.ModuleList(nn.Linear(20, 20) for _ in range(3))
        self.mlp = nn.Sequential(nn.Linear(20, 36), nn.GELU(), nn.Linear(36, 20))

    def forward(self, x: Tensor) -> Tensor:
        y = self.norm(x)
        heads = [each(y).unflatten(2, (2, 10)).transpose(1, 2) for each in self.projections]
        x = x + F.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
        return x + self.mlp(x)


def save_network(name: str, model: nn.Module, *sizes: int) -> None:
    x = randn(1, *sizes)
    program = export(model.eval(), (x,))
    program.example_inputs = None
    save(name, program)
    np.savez_compressed(HERE / f"{name}.npz", x=x.half().numpy())


def main() -> None:
    torch.manual_seed(0)
    save_network("mobile_net", MobileNet(), 3, 26, 30)
    save_network("encoder", Encoder(), 29, 20)


if __name__ == "__main__":
    main()
