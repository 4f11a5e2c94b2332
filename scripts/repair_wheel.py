"""Runs auditwheel, but has it bundle zlib too, which its policy expects of every system."""

import json
import sys
import tempfile
from pathlib import Path

from auditwheel import main, policy

with tempfile.TemporaryDirectory() as folder:
    # It has no option for this, which is why its version is pinned.
    for libc, path in list(policy._POLICY_JSON_MAP.items()):
        policies = json.loads(path.read_text())
        for each in policies:
            each["lib_whitelist"] = [name for name in each["lib_whitelist"] if name != "libz.so.1"]
        policy._POLICY_JSON_MAP[libc] = stricter = Path(folder, path.name)
        stricter.write_text(json.dumps(policies))
    sys.exit(main.main())
