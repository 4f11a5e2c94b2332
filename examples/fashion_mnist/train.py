"""Trains the demo's Fashion-MNIST classifier and writes it with its sample data."""

import argparse
import gzip
import struct
from pathlib import Path

import numpy as np
import torch
from torch import nn

BATCH_SIZE = 64
CALIBRATION_IMAGES = 128
STORED_TEST_IMAGES = 500
MAX_EXPORTED_BATCH = 1024


def conv_norm(
    in_channels: int, out_channels: int, kernel: int = 3, stride: int = 1, groups: int = 1
) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(
            in_channels, out_channels, kernel, stride, kernel // 2, groups=groups, bias=False
        ),
        nn.BatchNorm2d(out_channels),
    )


class FashionNet(nn.Module):
    """A small CNN built from the layers that ResNets and MobileNets use."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = conv_norm(1, 16)
        self.pool = nn.MaxPool2d(2)
        self.widen = conv_norm(16, 32)
        self.depthwise = conv_norm(32, 32, stride=2, groups=32)
        self.pointwise = conv_norm(32, 48, kernel=1)
        self.residual_in = conv_norm(48, 48)
        self.residual_out = conv_norm(48, 48)
        self.average = nn.AdaptiveAvgPool2d(1)
        self.classifier = nn.Linear(48, 10)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        x = self.pool(self.stem(images).relu())
        x = self.widen(x).relu()
        x = self.depthwise(x).relu()
        x = self.pointwise(x).relu()
        x = (x + self.residual_out(self.residual_in(x).relu())).relu()
        logits: torch.Tensor = self.classifier(self.average(x).flatten(1))
        return logits


def read_idx(path: Path) -> torch.Tensor:
    """Reads a gzipped IDX file of bytes: magic number, big-endian sizes, then the data."""
    content = gzip.decompress(path.read_bytes())
    rank = content[3]
    shape = struct.unpack_from(f">{rank}I", content, 4)
    return torch.tensor(np.frombuffer(content, np.uint8, offset=4 + 4 * rank)).reshape(shape)


def load_split(folder: Path, split: str) -> tuple[torch.Tensor, torch.Tensor]:
    images = read_idx(folder / f"{split}-images-idx3-ubyte.gz")
    labels = read_idx(folder / f"{split}-labels-idx1-ubyte.gz")
    return images.unsqueeze(1).float() / 255, labels.long()


def train(model: nn.Module, images: torch.Tensor, labels: torch.Tensor, epochs: int) -> None:
    steps_per_epoch = len(images) // BATCH_SIZE
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, max_lr=0.01, epochs=epochs, steps_per_epoch=steps_per_epoch
    )
    model.train()
    for epoch in range(epochs):
        total_loss = 0.0
        for batch in torch.randperm(len(images)).split(BATCH_SIZE)[:steps_per_epoch]:
            loss = nn.functional.cross_entropy(model(images[batch]), labels[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            total_loss += loss.item()
        print(f"epoch {epoch + 1}/{epochs}: loss {total_loss / steps_per_epoch:.3f}", flush=True)
    model.eval()


def accuracy(model: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> float:
    with torch.no_grad():
        logits = torch.cat([model(batch) for batch in images.split(BATCH_SIZE)])
    return (logits.argmax(1) == labels).float().mean().item()


def export(model: nn.Module, path: Path) -> None:
    batch = torch.export.Dim("batch", min=1, max=MAX_EXPORTED_BATCH)
    # An example batch of 1 would make the size static.
    example = torch.zeros(2, 1, 28, 28)
    program = torch.export.export(model, (example,), dynamic_shapes={"images": {0: batch}})
    for node in program.graph.nodes:
        # Stack traces hold absolute paths of the exporting machine.
        node.meta.pop("stack_trace", None)
    torch.export.save(program, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        help="folder of the four *-ubyte.gz files (default: Debian's dataset-fashion-mnist)",
    )
    parser.add_argument("--out", type=Path, default=Path(__file__).parent, help="output folder")
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args()
    if not args.data.is_dir():
        parser.error(f"{args.data} is missing: install dataset-fashion-mnist, or pass --data")

    torch.manual_seed(0)
    train_images, train_labels = load_split(args.data, "train")
    test_images, test_labels = load_split(args.data, "t10k")

    # Training is faster in channels_last, but the export should have the usual layout.
    trained = torch.nn.utils.convert_conv2d_weight_memory_format(FashionNet(), torch.channels_last)
    train(trained, train_images, train_labels, args.epochs)
    model = FashionNet().eval()
    model.load_state_dict(trained.state_dict())

    stored_images = test_images[:STORED_TEST_IMAGES]
    stored_labels = test_labels[:STORED_TEST_IMAGES]
    args.out.mkdir(parents=True, exist_ok=True)
    export(model, args.out / "model.pt2")
    calibration_images = train_images[:CALIBRATION_IMAGES]
    np.savez_compressed(args.out / "calibration.npz", images=calibration_images.numpy())
    np.savez_compressed(args.out / "test_images.npz", images=stored_images.numpy())
    np.save(args.out / "test_labels.npy", stored_labels.numpy())

    saved = torch.export.load(args.out / "model.pt2").module()
    print(f"accuracy, all test images:    {accuracy(saved, test_images, test_labels):.2%}")
    print(f"accuracy, stored test images: {accuracy(saved, stored_images, stored_labels):.2%}")


if __name__ == "__main__":
    main()
