"""All that the test excuses: what q8c refuses on purpose, and what PyTorch leaves undefined."""

import re

import numpy as np

# A pattern for the op, a pattern for q8c's error, and the reason. Wrong results are never excused.
LIMITS = [
    (r"batch_norm|dropout", r"training", "q8c compiles for inference only"),
]


def excuse(op, fault):
    """Returns the reason for which q8c may refuse the call, or None."""
    for ops, message, reason in LIMITS:
        if fault.kind == "refused" and re.search(ops, op) and re.search(message, fault.message):
            return reason
    return None


def defined_part(call, result):
    """Returns how much of a result is compared: its "values", only its "type", or "nothing"."""
    name = call.op.split(".")[1]
    if re.fullmatch(r"(new_)?empty(_like|_strided|_permuted)?", name):
        return "type"
    if "batch_norm" in name and result in (1, 2):
        return "nothing"  # Statistics saved for the backward pass.
    if name in ("topk", "kthvalue", "median", "mode") and result == 1:
        values = call.runs[-1].arguments["self"]
        if np.unique(values).size < values.size:
            return "type"  # Any of the equal elements may be named.
    return "values"
