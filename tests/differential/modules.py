"""Exports common nn modules as a user would, then runs them in float and compiles them to int8."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F  # noqa: N812
from torch import nn
from torch.nn.utils import parametrizations
from torch.utils._pytree import tree_leaves

MIN_FLOAT_SQNR_DB = 80
MIN_INT8_SQNR_DB = 18
CALIBRATION_CALLS = 8


class Around(nn.Module):
    """Calls `function(module, x)`."""

    def __init__(self, function, module=None):
        super().__init__()
        self.function, self.module = function, module

    def forward(self, x):
        return self.function(self.module, x)


def conv(dims, *layers):
    return nn.Sequential(getattr(nn, f"Conv{dims}d")(4, 8, 3, padding=1), *layers)


def resized(dims, **options):
    return conv(dims, Around(lambda _, x: F.interpolate(x, **options)))


def masked_attention(attention, x):
    padding = torch.arange(x.shape[1]).expand(x.shape[0], -1) >= x.shape[1] - 2
    return attention(x, x, x, key_padding_mask=padding)


def warp(layer, x):
    theta = layer(x.mean((2, 3))).view(-1, 2, 3)
    return F.grid_sample(x, F.affine_grid(theta.detach() * 0 + torch.eye(2, 3) * 0.9, x.shape))


SIGNAL, IMAGE, VOLUME, TOKENS = (2, 4, 12), (2, 4, 10, 12), (2, 4, 6, 8, 10), (2, 7, 16)
ACTIVATIONS = (
    "CELU ELU GELU GLU Hardshrink Hardsigmoid Hardswish Hardtanh LeakyReLU LogSigmoid Mish PReLU "
    "RReLU ReLU ReLU6 SELU SiLU Sigmoid Softmin Softplus Softshrink Softsign Tanh Tanhshrink"
)


def modules():
    """Yields a name, a module, its input's shape, and the axes that may be dynamic."""
    for name in ACTIVATIONS.split():
        yield name, nn.Sequential(nn.Linear(16, 8), getattr(nn, name)()), TOKENS, (0, 1)
    for dims, shape in enumerate((SIGNAL, IMAGE, VOLUME), start=1):
        spatial = (0, *range(2, 2 + dims))

        def make(name, *args, dims=dims, **options):
            return getattr(nn, f"{name}{dims}d")(*args, **options)

        layers = {
            "transposed": make("ConvTranspose", 8, 6, 3, 2, 1, 1, groups=2),
            "dilated_transposed": make("ConvTranspose", 8, 4, 2, 3, dilation=2),
            "weight_norm": parametrizations.weight_norm(make("Conv", 8, 4, 2, padding="same")),
            "batch_norm": make("BatchNorm", 8),
            "instance_norm": make("InstanceNorm", 8, affine=True),
            "group_norm": nn.GroupNorm(2, 8),
            "max_pool": make("MaxPool", 3, 2, 1),
            "avg_pool": make("AvgPool", 3, 2, 1, count_include_pad=False),
            "lp_pool": make("LPPool", 2, 2),
            "dropout": make("Dropout"),
            "constant_pad": make("ConstantPad", 2, 0.5),
        }
        for mode in ("reflect", "replicate", "circular"):
            layers[mode] = make("Conv", 8, 4, 3, padding=1, padding_mode=mode)
        for name, layer in layers.items():
            yield f"{name}{dims}d", conv(dims, layer), shape, spatial
        for name in ("AdaptiveAvgPool", "AdaptiveMaxPool"):
            for size in (1, 5):
                yield f"{name}{dims}d_{size}", conv(dims, make(name, size)), shape, (0,)
        for mode in ("nearest", "nearest-exact", ("linear", "bilinear", "trilinear")[dims - 1]):
            yield f"{mode}{dims}d", resized(dims, scale_factor=1.5, mode=mode), shape, spatial
    yield "bicubic", resized(2, size=(7, 15), mode="bicubic", align_corners=True), IMAGE, (0,)
    yield "antialias", resized(2, size=(4, 5), mode="bilinear", antialias=True), IMAGE, (0,)
    yield "area", resized(2, size=(4, 5), mode="area"), IMAGE, (0,)
    yield "shuffles", conv(2, nn.PixelShuffle(2), nn.PixelUnshuffle(2)), IMAGE, (0, 2, 3)
    yield "channel_shuffle", conv(2, nn.ChannelShuffle(2)), IMAGE, (0, 2, 3)
    yield "fold", conv(2, nn.Unfold(3, padding=1), nn.Fold((10, 12), 3, padding=1)), IMAGE, (0,)
    yield "local_response_norm", conv(2, nn.LocalResponseNorm(3)), IMAGE, (0,)
    yield "grid_sample", Around(warp, nn.Linear(4, 6)), IMAGE, (0,)

    yield "rms_norm", nn.Sequential(nn.RMSNorm(16), nn.Linear(16, 4)), TOKENS, (0, 1)
    yield "spectral_norm", parametrizations.spectral_norm(nn.Linear(16, 4)), TOKENS, (0, 1)
    yield "bilinear", Around(lambda m, x: m(x, x), nn.Bilinear(16, 16, 3)), TOKENS, (0,)
    yield "einsum", Around(lambda _, x: torch.einsum("bid,bjd->bji", x, x.cos())), TOKENS, (0, 1)
    attention = nn.MultiheadAttention(16, 2, batch_first=True)
    yield "attention", Around(masked_attention, attention), TOKENS, (0, 1)
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    yield "encoder", nn.TransformerEncoder(layer, 2), TOKENS, (0, 1)
    transformer = nn.Transformer(16, 2, 1, 1, 32, batch_first=True)
    yield "transformer", Around(lambda m, x: m(x, x), transformer), TOKENS, (0, 1)
    for kind in (nn.RNN, nn.GRU, nn.LSTM):
        yield kind.__name__, kind(16, 8, 2, batch_first=True, bidirectional=True), TOKENS, ()
    yield "projected_lstm", nn.LSTM(16, 8, proj_size=4, bias=False), TOKENS, ()
    for kind in (nn.RNNCell, nn.GRUCell, nn.LSTMCell):
        yield kind.__name__, kind(16, 8), (3, 16), (0,)


def sqnr_db(expected, path):
    with np.load(path) as arrays:
        actual = [arrays[f"output_{i}"] for i in range(len(expected))]
    if [x.shape for x in actual] != [x.shape for x in expected]:
        return -np.inf
    noise = sum(np.sum((a - e) ** 2) for a, e in zip(actual, expected, strict=True))
    return 10 * np.log10(sum(np.sum(e**2) for e in expected) / noise)


def check(q8c, program, module, x, folder):
    """Returns what is wrong, or None."""
    torch.export.save(program, folder / "model.pt2")
    np.save(folder / "x.npy", x)
    np.save(folder / "samples.npy", torch.stack([x, *torch.randn(CALIBRATION_CALLS, *x.shape)]))
    for command in (
        "run model.pt2 --input x.npy -o float.npz",
        "compile model.pt2 --calib samples.npy -o model.q8p --report report.json",
        "run model.q8p --input x.npy -o int8.npz",
    ):
        done = subprocess.run([q8c, *command.split()], cwd=folder, capture_output=True, text=True)
        if done.returncode != 0:
            return f"{command}: status {done.returncode}, {done.stderr.strip()}"
    expected = [y.detach().numpy() for y in tree_leaves(module(x))]
    for name, least in (("float", MIN_FLOAT_SQNR_DB), ("int8", MIN_INT8_SQNR_DB)):
        if not (figure := sqnr_db(expected, folder / f"{name}.npz")) >= least:
            return f"{name} has an SQNR of {figure:.1f} dB"
    macs = json.loads((folder / "report.json").read_text())["macs"]
    return None if macs["int8"] == macs["total"] else f"MACs: {macs}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", metavar="NAME_REGEX")
    parser.add_argument("--q8c", required=True, type=Path, metavar="BIN")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)
    checked = failed = 0
    with tempfile.TemporaryDirectory() as scratch:
        for name, module, shape, axes in modules():
            if not re.search(args.pattern, name):
                continue
            dynamic = (dict.fromkeys(axes, torch.export.Dim.AUTO),)
            program = torch.export.export(
                module.eval(), (torch.randn(shape),), None, dynamic_shapes=dynamic
            )
            # PyTorch fixes some of the sizes that it is offered.
            sizes = program.graph.find_nodes(op="placeholder")[-1].meta["val"].shape
            x = torch.randn(
                [n + 2 * (not str(s).isdigit()) for n, s in zip(shape, sizes, strict=True)]
            )
            for form, exported in (
                ("plain", program),
                ("decomposed", program.run_decompositions()),
            ):
                checked += 1
                if fault := check(args.q8c.absolute(), exported, module, x, Path(scratch)):
                    failed += 1
                    print(f"FAIL {name}, {form}: {fault}", flush=True)
    print(f"{checked - failed} of {checked} exports pass")
    return 0 if checked and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
