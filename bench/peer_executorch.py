"""ExecuTorch: PT2E with the XNNPACK quantizer, lowered to the XNNPACK backend."""

from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from peer_pt2e import convert
from workloads import Workload


def write(workload: Workload, _: Path, path: Path) -> None:
    # Static activations ruin transformers: ViT's top-1 accuracy falls to zero.
    converted = convert(workload, workload.export().module(), dynamic=workload.is_transformer)
    quantized = torch.export.export(converted, (), workload.arguments(workload.calibration[0]))
    lowered = to_edge_transform_and_lower(quantized, partitioner=[XnnpackPartitioner()])
    path.write_bytes(lowered.to_executorch().buffer)
