"""PT2E with the XNNPACK quantizer. The converted graph runs in PyTorch."""

from functools import partial
from pathlib import Path

import torch
from harness import Quantized
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from workloads import Workload

try:
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
except ImportError:
    from torchao.testing.pt2e import _xnnpack_quantizer as xnnpack_quantizer

WEIGHT_POSITIONS = {
    torch.ops.aten.addmm.default: 2,
    torch.ops.aten.conv1d.default: 1,
    torch.ops.aten.conv2d.default: 1,
    torch.ops.aten.linear.default: 1,
}


class Quantizer(xnnpack_quantizer.XNNPACKQuantizer):
    def transform_for_annotation(self, model: torch.fx.GraphModule) -> torch.fx.GraphModule:
        """The original makes a float tensor of each number in a sum or product, which breaks the
        index arithmetic of attention masks. Without it, those ops stay in float."""
        return model


def count_layers(graph: torch.fx.Graph) -> tuple[int, int]:
    """Of the products with a weight: those in int8, and all."""
    layers = [node for node in graph.nodes if node.target in WEIGHT_POSITIONS]
    weights = [node.args[WEIGHT_POSITIONS[node.target]] for node in layers]
    return sum("dequantize" in str(weight.target) for weight in weights), len(weights)


def convert(workload: Workload, module: torch.nn.Module, dynamic: bool) -> torch.fx.GraphModule:
    config = xnnpack_quantizer.get_symmetric_quantization_config(
        is_per_channel=True, is_dynamic=dynamic
    )
    quantizer = Quantizer().set_global(config)
    observed = prepare_pt2e(module, quantizer)
    # With dynamic activations, one call shows the observers all the weights.
    for call in workload.calibration[: 1 if dynamic else None]:
        workload.first_output(observed, call)
    return convert_pt2e(observed)


def quantize(workload: Workload, model: Path, _: Path, dynamic: bool) -> Quantized:
    converted = convert(workload, torch.export.load(model).module(), dynamic)
    return Quantized(partial(workload.first_output, converted), *count_layers(converted.graph))
