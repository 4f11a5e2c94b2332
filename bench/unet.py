"""A U-Net for segmentation, as in Ronneberger et al. (2015), with padding and batch norm."""

import itertools

import torch
from torch import nn

WIDTHS = (16, 32, 64, 128, 256)
CLASSES = 4


def two_convolutions(inputs: int, outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for channels in (inputs, outputs):
        convolution = nn.Conv2d(channels, outputs, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            itertools.starmap(two_convolutions, itertools.pairwise((3, *WIDTHS)))
        )
        rising = list(itertools.pairwise(reversed(WIDTHS)))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(*pair, 2, stride=2) for pair in rising)
        self.up = nn.ModuleList(itertools.starmap(two_convolutions, rising))
        self.head = nn.Conv2d(WIDTHS[0], CLASSES, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skipped: list[torch.Tensor] = []
        for block in self.down:
            x = block(nn.functional.max_pool2d(x, 2) if skipped else x)
            skipped.append(x)
        for enlarge, block, skip in zip(self.enlarge, self.up, skipped[-2::-1], strict=True):
            x = block(torch.cat([skip, enlarge(x)], 1))
        scores: torch.Tensor = self.head(x)
        return scores
