"""What an ExportedProgram says of its calls, beyond what a .q8p file keeps."""

import copy
import dataclasses
import warnings
from collections import namedtuple
from collections.abc import Callable
from typing import Any

import torch
from torch.export.graph_signature import TensorArgument
from torch.utils import _pytree as pytree

from ._arrays import Nested, TensorLike, is_torch, tensors_in
from ._conventions import DynamicNumber, ExportedCall, pattern_of


def _without_named_tuples(spec: pytree.TreeSpec) -> pytree.TreeSpec:
    """PyTorch saves only those that were registered. As dicts, they keep their fields' names."""
    if spec.is_leaf():
        return spec
    children = spec.children() if hasattr(spec, "children") else spec.children_specs
    plain = [_without_named_tuples(child) for child in children]
    if spec.type is namedtuple or hasattr(spec.type, "_fields"):
        return pytree.TreeSpec(dict, list(spec.context._fields), plain)
    return pytree.TreeSpec(spec.type, spec.context, plain)


def save(program: torch.export.ExportedProgram, path: str) -> None:
    root = program.module_call_graph[0]
    signature = dataclasses.replace(
        root.signature,
        in_spec=_without_named_tuples(root.signature.in_spec),
        out_spec=_without_named_tuples(root.signature.out_spec),
    )
    program = copy.copy(program)
    program._module_call_graph = [dataclasses.replace(root, signature=signature)]
    # They would be pickled, which a class that a function defines cannot be. q8c reads none.
    program._example_inputs = None
    with warnings.catch_warnings():
        # It says so of weights in channels_last, and saves them well all the same.
        warnings.filterwarnings("ignore", "No complete tensor found")
        torch.export.save(program, path)


def _stand_in_for(argument: object) -> Nested:
    if isinstance(argument, TensorArgument):
        return torch.empty(0)
    return getattr(argument, "value", DynamicNumber())


def convention_of(program: torch.export.ExportedProgram) -> ExportedCall | None:
    """None if an argument is of a class of its own."""
    specs = [s for s in program.graph_signature.input_specs if s.kind.name == "USER_INPUT"]
    leaves = [_stand_in_for(spec.arg) for spec in specs]
    args, kwargs = pytree.tree_unflatten(leaves, program.call_spec.in_spec)
    if len(list(tensors_in((args, kwargs)))) != len(list(tensors_in(leaves))):
        return None
    names = program.module_call_graph[0].signature.forward_arg_names or []
    positional = [names[i] if i < len(names) else f"args[{i}]" for i in range(len(args))]
    return ExportedCall(pattern_of(dict(zip(positional, args, strict=True)) | kwargs), positional)


def _as_complex(pairs: TensorLike) -> TensorLike:
    return torch.view_as_complex(pairs) if is_torch(pairs) else pairs.view("complex64")[..., 0]


def structure_of(program: torch.export.ExportedProgram) -> Callable[[list[Any]], Nested]:
    """Puts the flat outputs back into the model's tuples, dicts and classes."""
    specs = [s for s in program.graph_signature.output_specs if s.kind.name == "USER_OUTPUT"]
    is_none = [getattr(spec.arg, "value", True) is None for spec in specs]
    tree = program.call_spec.out_spec
    values = {node.name: node.meta.get("val") for node in program.graph.nodes}
    given = [values.get(s.arg.name) for s, absent in zip(specs, is_none, strict=True) if not absent]
    is_complex = [isinstance(value, torch.Tensor) and value.is_complex() for value in given]

    def restore(outputs: list[Any]) -> Nested:
        left = (_as_complex(x) if flag else x for x, flag in zip(outputs, is_complex, strict=True))
        return pytree.tree_unflatten([None if absent else next(left) for absent in is_none], tree)

    return restore
