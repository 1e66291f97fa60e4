"""Print what mcpflow needs to know about this interpreter."""

import importlib.metadata
import json
import platform
import re
import sys


def main() -> None:
    versions: dict[str, str] = {}
    for distribution in importlib.metadata.distributions():
        # Only the head is read: parsing every package's whole description takes seconds.
        head = (distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or "")[:4096]
        name, version = (re.search(rf"^{field}: *(\S+)", head, re.MULTILINE) for field in ("Name", "Version"))
        if name and version:
            versions.setdefault(re.sub(r"[-_.]+", "-", name[1]).lower(), version[1])
    description = {
        "python": sys.executable,
        "versions": {**dict(sorted(versions.items())), "python": platform.python_version()},
        "prefixes": sorted({sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix}),
        "import_path": [entry for entry in sys.path if entry],
    }
    print(json.dumps(description))
