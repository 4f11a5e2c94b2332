"""Writes the archives of models that PT2E quantized, and needs torch and torchao.

The convnet_int8 files are not from here: they hold one model, as three versions of PyTorch
quantized and saved it.
"""

from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F  # noqa: N812
from generate import save
from generate_programs import Call, save_calls
from torch import Tensor, nn, randn
from torch.export import Dim, export
from torch.fx import GraphModule, Node
from torchao.quantization import pt2e
from torchao.quantization.pt2e import quantizer as specs
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e, prepare_qat_pt2e
from torchao.quantization.pt2e.quantizer.composable_quantizer import ComposableQuantizer
from torchao.quantization.pt2e.quantizer.embedding_quantizer import EmbeddingQuantizer
from torchao.testing.pt2e._xnnpack_quantizer import (
    XNNPACKQuantizer,
    get_symmetric_quantization_config,
)

aten = torch.ops.aten


class Images(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU())
        self.depthwise = nn.Conv2d(4, 4, 3, padding=1, groups=4)
        self.line = nn.Conv1d(8, 4, 2)
        self.head = nn.Linear(12, 5)

    def forward(self, x: Tensor) -> Any:
        x = self.stem(x)
        y = F.max_pool2d(torch.cat([x + self.depthwise(x), x], 1), 2)
        return self.head(self.line(y.flatten(2)).flatten(1))


class Tokens(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Embedding(7, 6)
        self.first = nn.Linear(6, 8)
        self.second = nn.Linear(6, 8, bias=False)
        self.head = nn.Linear(8, 4)

    def forward(self, ids: Tensor) -> Any:
        x = self.table(ids)
        return self.head(self.first(x).relu() + self.second(x))


class Upsampler(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.Conv2d(2, 4, 3, padding=1)
        self.up = nn.ConvTranspose2d(4, 4, 3, stride=2, padding=1)
        self.grouped = nn.ConvTranspose2d(4, 6, 2, groups=2)
        self.head = nn.Linear(8, 3)

    def forward(self, x: Tensor) -> Any:
        return self.head(self.grouped(self.up(self.down(x))))


class UnsignedQuantizer(specs.Quantizer):  # type: ignore[misc]
    """uint8 activations, weights per channel, and biases in int32."""

    def __init__(self, weights: Any) -> None:
        super().__init__()
        self.weights = weights
        self.activations = specs.QuantizationSpec(
            torch.uint8, pt2e.MinMaxObserver, 0, 255, torch.per_tensor_affine
        )

    def annotate(self, model: GraphModule) -> GraphModule:
        for node in model.graph.nodes:
            if node.target in (
                aten.conv2d.default,
                aten.conv_transpose2d.input,
                aten.linear.default,
            ):
                self.annotate_product(node)
        return model

    def annotate_product(self, node: Node) -> None:
        def derive(observers: list[Any]) -> tuple[Tensor, Tensor]:
            scales = observers[0].calculate_qparams()[0] * observers[1].calculate_qparams()[0]
            return scales, torch.zeros_like(scales, dtype=torch.int32)

        x, weight, bias = node.args[:3]
        operands = {x: self.activations, weight: self.weights}
        if node.target == aten.conv_transpose2d.input:
            operands[weight] = replace(self.weights, ch_axis=1)
        else:
            operands[bias] = specs.DerivedQuantizationSpec(
                [(x, node), (weight, node)],
                derive,
                torch.int32,
                -(2**31),
                2**31 - 1,
                torch.per_channel_symmetric,
                0,
            )
        node.meta["quantization_annotation"] = specs.QuantizationAnnotation(
            input_qspec_map=operands, output_qspec=self.activations, _annotated=True
        )

    def validate(self, model: GraphModule) -> None:
        pass


def xnnpack(**options: bool) -> Any:
    return XNNPACKQuantizer().set_global(get_symmetric_quantization_config(**options))


def save_quantized(
    name: str, model: nn.Module, quantizer: Any, calls: list[Call], qat: bool = False
) -> None:
    dynamic = ({0: Dim("n", max=8)},)
    module = export(model.train(qat), calls[0], dynamic_shapes=dynamic).module()
    prepared = (prepare_qat_pt2e if qat else prepare_pt2e)(module, quantizer)
    for call in calls:
        prepared(*call)
    converted = convert_pt2e(prepared)
    pt2e.move_exported_model_to_eval(converted)
    program = export(converted, calls[0], dynamic_shapes=dynamic)
    save(name, program)
    save(f"{name}.decomposed", program.run_decompositions())
    save_calls(name, converted, calls)


def main() -> None:
    torch.manual_seed(0)
    images: list[Call] = [(randn(n, 2, 4, 4),) for n in (2, 3)]
    tokens: list[Call] = [(torch.randint(7, (n, 3)),) for n in (2, 3)]
    save_quantized("pt2e_static", Images(), xnnpack(is_per_channel=False), images)
    save_quantized("pt2e_qat", Images(), xnnpack(is_per_channel=True, is_qat=True), images, True)
    dynamic = xnnpack(is_per_channel=True, is_dynamic=True)
    save_quantized(
        "pt2e_dynamic", Tokens(), ComposableQuantizer([EmbeddingQuantizer(), dynamic]), tokens
    )

    observer = pt2e.PerChannelMinMaxObserver
    symmetric = specs.QuantizationSpec(
        torch.int8, observer, -127, 127, torch.per_channel_symmetric, 0
    )
    affine = specs.QuantizationSpec(torch.uint8, observer, 0, 255, torch.per_channel_affine, 0)
    save_quantized("pt2e_unsigned", Upsampler(), UnsignedQuantizer(symmetric), images)
    save_quantized("pt2e_affine", Upsampler(), UnsignedQuantizer(affine), images)


if __name__ == "__main__":
    main()
