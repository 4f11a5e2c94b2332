"""ExecuTorch's Python flow from .pt2 to an int8 .pte. Prints its seconds, imports aside."""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import (
    XNNPACKQuantizer,
    get_symmetric_quantization_config,
)
from executorch.exir import to_edge_transform_and_lower
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e


def read_call(path: Path) -> dict[str, torch.Tensor]:
    with np.load(path) as arrays:
        return {name: torch.from_numpy(array) for name, array in arrays.items()}


def write_pte(model: Path, calibration: list[Path], out: Path) -> None:
    module = torch.export.load(model).module()
    config = get_symmetric_quantization_config(is_per_channel=True)
    observed = prepare_pt2e(module, XNNPACKQuantizer().set_global(config))
    calls = [read_call(path) for path in calibration]
    with torch.no_grad():
        for call in calls:
            observed(**call)
    quantized = torch.export.export(convert_pt2e(observed), (), calls[0])
    lowered = to_edge_transform_and_lower(quantized, partitioner=[XnnpackPartitioner()])
    out.write_bytes(lowered.to_executorch().buffer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("calibration", type=Path, nargs="+", help="an .npz file per call")
    args = parser.parse_args()
    start = time.perf_counter()
    write_pte(args.model, args.calibration, args.out)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
