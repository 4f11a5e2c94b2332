"""Loads the C++ runtime of a conda environment before the native module can load the system's.

A process has only one, and the environment's torch needs the newer.
"""

import ctypes
import sys
from pathlib import Path

if (_library := Path(sys.base_prefix, "lib/libstdc++.so.6")).exists():
    ctypes.CDLL(str(_library))
