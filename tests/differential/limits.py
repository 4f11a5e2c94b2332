"""All that the test excuses: what q8c refuses on purpose, and what PyTorch leaves undefined."""

import re

import numpy as np

# A pattern for the op, a pattern for q8c's error, and the reason. Wrong results are never excused.
LIMITS = [
    (r"", r"cannot take complex|cannot be complex", "few ops take complex numbers"),
    (r"aten.real", r"parts of a complex", "int64, which stands for the positions of a write"),
    (r"(batch|instance)_norm|dropout|rrelu", r"training", "q8c compiles for inference only"),
    (r"conv|avg_pool|upsample|linspace", r"integer tensors|only floats", "only for floats"),
    (r"upsample", r"cannot be scaled by", "a dynamic size times a factor that rounds unevenly"),
    (r"linalg_norm", r"matrix norms", "of the matrix norms, only Frobenius"),
    (r"addbmm_", r"cannot be written to", "PyTorch resizes self, which export cannot trace"),
    (r"batch_norm", r"channel axis", "invalid, but empty"),
]

FURTHER_RESULTS = {1: "return_inverse", 2: "return_counts"}


def excuse(op, fault):
    """Returns the reason for which q8c may refuse the call, or None."""
    for ops, message, reason in LIMITS:
        if fault.kind == "refused" and re.search(ops, op) and re.search(message, fault.message):
            return reason
    return None


def is_sorted(arguments):
    sequence = arguments["sorted_sequence"]
    if arguments.get("sorter") is not None:
        sequence = np.take_along_axis(sequence, arguments["sorter"], -1)
    return (sequence[..., :-1] <= sequence[..., 1:]).all()


def defined_part(call, result, run):
    """Returns how much of a result is compared: its "values", only its "type", or "nothing"."""
    name = call.op.split(".")[1]
    if re.fullmatch(r"(new_)?empty(_like|_strided|_permuted)?", name):
        return "type"
    if "batch_norm" in name and result in (1, 2):
        return "nothing"  # Statistics saved for the backward pass.
    if ("embedding_bag" in name or "flash_attention" in name) and result != 0:
        return "nothing"  # Likewise.
    if name == "native_dropout" and result == 1:
        return "nothing"  # Likewise.
    arguments = call.runs[-1].arguments
    if name == "unique_consecutive" and result > 0 and not arguments.get(FURTHER_RESULTS[result]):
        return "nothing"  # Nobody asked for it, and PyTorch's kernels differ in its size.
    if name == "searchsorted" and not is_sorted(arguments if run else call.runs[0].arguments):
        return "type"  # A second run reverses the axes that it grows.
    if name in ("gelu", "gelu_") and np.isposinf(arguments["self"]).any():
        return "type"  # PyTorch gives infinity or NaN for infinity, depending on its kernel.
    is_index = name == "argsort" or (name in ("topk", "kthvalue", "sort") and result == 1)
    if is_index and not arguments.get("stable"):
        values = arguments["self"]
        if np.unique(values).size < values.size:
            return "type"  # Any of the equal elements may be named.
    return "values"
