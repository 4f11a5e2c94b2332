"""Runs an export as a compiled program will, at any size."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ._arrays import Nested, tensors_in
from ._subject import Arguments


def _pin_squeezes(root: torch.fx.GraphModule) -> None:
    """A program keeps the traced ranks, so it squeezes no dynamic axis."""
    squeeze = torch.ops.aten.squeeze
    in_place = torch.ops.aten.squeeze_
    for module in root.modules():
        if not isinstance(module, torch.fx.GraphModule):
            continue
        for node in module.graph.nodes:
            op = getattr(node.target, "overloadpacket", None)
            if op is not squeeze and op is not in_place:
                continue
            operand, rest = node.args[0], [*node.args[1:], *node.kwargs.values()]
            shape = operand.meta["val"].shape
            asked = pytree.tree_leaves(rest) if rest else range(len(shape))
            axes = [a for a in asked if shape and isinstance(shape[a], int) and shape[a] == 1]
            node.target, node.args, node.kwargs = op.dims, (operand, axes), {}
        module.recompile()


class Traced:
    """PyTorch's own module for an export would refuse sizes that q8c admits."""

    def __init__(self, program: torch.export.ExportedProgram) -> None:
        self.program = program
        self._graph = copy.deepcopy(program.graph_module)
        _pin_squeezes(self._graph)
        names = program.graph_signature.user_inputs
        values = [n.meta.get("val") for n in program.graph.nodes if n.name in names]
        self.shapes: list[list[Any]] = [
            [size if isinstance(size, int) else size.node.expr for size in value.shape]
            for value in values
            if isinstance(value, torch.Tensor)
        ]
        """Of the inputs. A dynamic size is one of SymPy's expressions."""
        sizes = [s for x in values if isinstance(x, torch.Tensor) for s in x.shape]
        environment = next((s.node.shape_env for s in sizes if not isinstance(s, int)), None)
        self._guards = (
            [environment.replace(g.expr) for g in environment.guards] if environment else []
        )

    def symbols_at(self, tensor: int, axis: int) -> set[Any]:
        return getattr(self.shapes[tensor][axis], "free_symbols", set())

    def bindings_of(self, call: Arguments) -> dict[Any, int]:
        bindings: dict[Any, int] = {}
        for shape, tensor in zip(self.shapes, tensors_in(call), strict=True):
            for size, given in zip(shape, tensor.shape, strict=True):
                if len(symbols := getattr(size, "free_symbols", [])) == 1:
                    [symbol] = symbols
                    offset = int(size.subs(symbol, 0))
                    if step := int(size.subs(symbol, 1)) - offset:
                        bindings.setdefault(symbol, (given - offset) // step)
        return bindings

    def shapes_at(self, bindings: dict[Any, int]) -> list[tuple[int, ...]]:
        return [
            tuple(size if isinstance(size, int) else int(size.subs(bindings)) for size in shape)
            for shape in self.shapes
        ]

    def least_of(self, symbol: object) -> int:
        """PyTorch records 2 where q8c admits 1."""
        bounds = self.program.range_constraints.get(symbol)
        return 1 if bounds is None or bounds.lower <= 2 else int(bounds.lower)

    def admits(self, call: Arguments) -> bool:
        """Whether the sizes meet what PyTorch assumed, other than that none is 1."""
        bindings = self.bindings_of(call)
        if self.shapes_at(bindings) != [tuple(x.shape) for x in tensors_in(call)]:
            return False
        for symbol, size in bindings.items():
            bounds = self.program.range_constraints.get(symbol)
            if size < self.least_of(symbol) or (bounds is not None and size > bounds.upper):
                return False
        for test in self._guards:
            is_of_one = getattr(test, "rel_op", "==") != "==" and any(
                side.free_symbols and side.subs(bindings) == 1 for side in test.args
            )
            holds = test.subs(bindings)
            if not is_of_one and not holds.free_symbols and not holds:
                return False
        return True

    def fresh_buffers(self) -> dict[str, torch.Tensor]:
        """Copies of the buffers' first values."""
        held = self.program.state_dict | self.program.constants
        # One deep copy keeps what buffers share.
        return copy.deepcopy({n: held[n].detach() for n in self.program.graph_signature.buffers})

    def buffers_read(self) -> list[str]:
        names = self.program.graph_signature.inputs_to_buffers
        return [names[n.name] for n in self.program.graph.nodes if n.name in names and n.users]

    def session(self, buffers: dict[str, torch.Tensor] | None = None) -> Callable[..., Nested]:
        """A function that keeps the model's state from call to call, apart from the module's."""
        signature = self.program.graph_signature
        held = self.program.state_dict | self.program.constants | (buffers or self.fresh_buffers())

        def run(*args: Nested, **kwargs: Nested) -> list[Any]:
            given = iter(pytree.tree_leaves((args, kwargs)))
            operands = [
                next(given) if spec.kind.name == "USER_INPUT" else held[spec.target]
                for spec in signature.input_specs
            ]
            results = []
            for spec, value in zip(signature.output_specs, self._graph(*operands), strict=True):
                if spec.kind.name == "USER_OUTPUT":
                    results.append(value)
                elif spec.kind.name == "BUFFER_MUTATION":
                    held[spec.target].copy_(value)
            return results

        return run
