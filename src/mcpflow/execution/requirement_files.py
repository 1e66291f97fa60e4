"""Find the options in a `requirements.txt`, and in the files that it names. uv reads the requirements themselves."""

import json
import re
from pathlib import Path

from mcpflow.errors import DatasetError
from mcpflow.textfiles import read_bytes

_OPTION = re.compile(r"^[ \t]*(--[\w-]+|-\w)[ \t=]*(.*?)(?:[ \t]+#.*)?\s*$", re.MULTILINE)
_LONG_NAMES = {"-r": "--requirement", "-c": "--constraint", "-i": "--index-url", "-f": "--find-links"}


class RequirementFiles:
    def __init__(self, path: Path) -> None:
        self.texts: dict[Path, str] = {}
        self.options: list[tuple[str, str, Path]] = []
        """Each by its long name, with its value and the folder of the file that it stands in."""
        self._read(path)

    def _read(self, path: Path) -> None:
        data = read_bytes(path, DatasetError)
        # PowerShell's `pip freeze >` writes UTF-16, which uv reads.
        text = self.texts[path.resolve()] = data.decode(json.detect_encoding(data), "replace")
        for name, value in _OPTION.findall(text):
            name, value = _LONG_NAMES.get(name, name), value.strip("\"'")
            self.options.append((name, value, path.parent))
            named = path.parent / value
            if name in ("--requirement", "--constraint") and named.is_file() and named.resolve() not in self.texts:
                self._read(named)
