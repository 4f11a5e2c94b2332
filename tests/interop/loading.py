"""What every file must allow as it is loaded, whichever test wrote it."""

import os
import tempfile

import onnxruntime
from executorch.exir._serialize._program import deserialize_pte_binary, serialize_pte_binary


def quiet_session(program):
    """A session with the default options. Fails if ONNX Runtime warns as it loads the file."""
    # Its log goes past sys.stderr.
    with tempfile.TemporaryFile("w+") as log, os.fdopen(os.dup(2)) as stderr:
        os.dup2(log.fileno(), 2)
        try:
            session = onnxruntime.InferenceSession(program)
        finally:
            os.dup2(stderr.fileno(), 2)
        log.seek(0)
        assert log.read() == ""
    return session


def rewritten(program):
    """The .pte after ExecuTorch's Python tools have read it and written it again."""
    parsed = deserialize_pte_binary(program.read_bytes())
    copy = program.with_stem("rewritten")
    copy.write_bytes(bytes(serialize_pte_binary(parsed, extract_delegate_segments=True)))
    return copy
