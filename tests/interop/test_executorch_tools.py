"""ExecuTorch's Python tools read, print, compare and rewrite a .pte."""

import io

import numpy as np
import pytest
import torch
from comparing import EACH_FLOAT_ARCHIVE, stored_calls
from executorch.codegen.tools.gen_oplist import gen_oplist
from executorch.devtools.pte_tool.diff_pte import diff_pte
from executorch.exir._serialize._program import deserialize_pte_binary
from executorch.exir.print_program import pretty_print, print_program
from executorch.extension import pytree
from executorch.runtime import Runtime
from exporting import Module, export
from loading import rewritten


def outputs_of(program, calls):
    loaded = Runtime.get().load_program(program)
    method = loaded.load_method("forward")
    tensors = ([torch.from_numpy(np.array(x, order="C")) for x in call.values()] for call in calls)
    return [[output.numpy().copy() for output in method.execute(call)] for call in tensors]


def printed(printer, program):
    text = io.StringIO()
    printer(deserialize_pte_binary(program.read_bytes()).program, out=text)
    return text.getvalue()


def check_survives_rewriting(program, calls):
    copy = rewritten(program)
    np.testing.assert_equal(outputs_of(copy, calls), outputs_of(program, calls))
    difference = diff_pte(program.read_bytes(), copy.read_bytes())
    assert (difference.error, difference.plan_diffs, difference.named_data_diffs) == (None, [], [])
    assert "name=forward" in printed(pretty_print, program)
    return copy


@EACH_FLOAT_ARCHIVE
def test_float_and_integer_ops(q8c, name):
    program, _ = q8c.compile(q8c.archives / f"{name}.pt2", "m.pte", "--mode=float")
    check_survives_rewriting(program, stored_calls(q8c, name))
    assert "\n  0: " in printed(print_program, program)


@pytest.mark.parametrize("name", ["mobile_net", "encoder"])
def test_quantized_networks(q8c, name):
    model = q8c.archives / f"{name}.pt2"
    calls = [{"x": np.load(model.with_suffix(".npz"))["x"].astype(np.float32)}]
    program, _ = q8c.compile(model, "m.pte", calibration=calls)
    check_survives_rewriting(program, calls)
    assert "XnnpackBackend" in printed(print_program, program)


def test_a_state_keeps_its_first_value_and_constants_stay_single(q8c, normal):
    buffers = {"total": torch.arange(4.0), "table": torch.rand(5000, 4)}
    module = Module(lambda module, x: module.total.add_(x) * module.table, **buffers)
    program, _ = q8c.compile(export(q8c, module, torch.ones(4)), "m.pte")
    copy = check_survives_rewriting(program, [{"x": normal(4)} for _ in range(3)])
    assert copy.stat().st_size < 1.1 * program.stat().st_size


def test_a_method_describes_its_arguments_and_results(q8c):
    nodes = [("y", "add", "a", "b"), ("z", "cumsum", "y", 0)]
    program, _ = q8c.compile(q8c.graph({"a": [2], "b": [2]}, nodes, outputs="yza"), "m.pte")
    [method] = deserialize_pte_binary(program.read_bytes()).program.execution_plan
    nesting = method.container_meta_type
    assert nesting.encoded_inp_str == pytree.tree_flatten(((0, 0), {}))[1].to_str()
    assert nesting.encoded_out_str == pytree.tree_flatten((0, 0, 0))[1].to_str()


def test_a_selective_build_finds_the_kernels(q8c):
    program, _ = q8c.compile(q8c.graph({"x": [4]}, [("y", "cumsum", "x", 0)]), "m.pte")
    gen_oplist(str(q8c.folder / "kernels.yaml"), model_file_path=str(program))
    assert "aten::cumsum.out" in (q8c.folder / "kernels.yaml").read_text()
