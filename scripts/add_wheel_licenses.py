"""Adds to a wheel the licences of the libraries that it took from a conda environment.

usage: add_wheel_licenses.py WHEEL ENVIRONMENT
"""

import json
import shutil
import sys
from pathlib import Path

from auditwheel.wheeltools import InWheel

# Linked statically, or only headers.
COMPILED_IN = {"cli11", "flatbuffers", "libhwy", "llvmdev", "nlohmann_json", "xxhash"}
FROM_DEBIAN = ("libcsv-dev", "libprotozero-dev", "libstb-dev")

wheel, environment = (Path(word).resolve() for word in sys.argv[1:])
with InWheel(wheel, wheel) as folder:
    [licenses] = folder.glob("*.dist-info/licenses")
    bundled = {f"lib/{path.name.split('-')[0]}.so." for path in folder.glob("*.libs/*")}
    for record in environment.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        is_bundled = any(file.startswith(tuple(bundled)) for file in package["files"])
        if is_bundled or package["name"] in COMPILED_IN:
            texts = Path(package["extracted_package_dir"], "info/licenses")
            shutil.copytree(texts, licenses / package["name"])
    for name in FROM_DEBIAN:
        shutil.copy(f"/usr/share/doc/{name}/copyright", licenses / name.removesuffix("-dev"))
