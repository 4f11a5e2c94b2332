"""Loads the C++ runtime of a conda environment before the native module can load the system's.

A process has only one, and the environment's torch needs the newer.
"""

import ctypes
import sys
from pathlib import Path

# That of g++ 12. An older one would not do for q8c, and the system's then serves torch too.
OLDEST_REVISION = 30


def conda_runtime(prefix: Path) -> Path | None:
    if not (prefix / "conda-meta").is_dir():
        return None
    for library in prefix.glob("lib/libstdc++.so.6.0.[0-9][0-9]"):
        if int(library.suffix[1:]) >= OLDEST_REVISION:
            return library
    return None


if _library := conda_runtime(Path(sys.base_prefix)):
    ctypes.CDLL(str(_library))
