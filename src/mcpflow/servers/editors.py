"""Server files as editors write them: with comments, and with variables such as `${workspaceFolder}`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mcpflow.errors import ConfigError
from mcpflow.textfiles import parse_json, read_json_text

_STRING = r'("(?:[^"\\\n]|\\.)*+")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*[\s\S]*?\*/")
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[\]}}])")
_KNOWN_TO_THE_EDITOR = re.compile(r"\$\{(?:input|config|command|workspaceFolder):(?!-)[^{}]+\}")
_SETTINGS_FOLDERS = (".vscode", ".cursor", ".roo", ".gemini")


def read_server_file(path: Path) -> Any:
    text = read_json_text(path)
    for extra in (_COMMENT, _TRAILING_COMMA):  # blanked, so that an error still has its line and column
        text = extra.sub(lambda match: match[1] or re.sub(r".", " ", match[0]), text)
    return parse_json(text, str(path))


def workspace_of(folder: Path) -> Path:
    """The project that a file in this folder belongs to."""
    whole = Path(os.path.abspath(folder))
    return whole.parent if whole.name in _SETTINGS_FOLDERS else folder


def editor_variables(folder: Path, inputs: Any) -> dict[str, str]:
    """Values by their whole spelling. Of the `inputs` that an editor would ask for, those that have a default."""
    workspace = Path(os.path.abspath(workspace_of(folder)))
    values = {
        "workspaceFolder": str(workspace),
        "workspaceRoot": str(workspace),
        "workspaceFolderBasename": workspace.name,
        "userHome": os.path.expanduser("~"),
        "pathSeparator": os.sep,
        "/": os.sep,
    }
    for one in inputs if isinstance(inputs, list) else ():
        if isinstance(one, Mapping) and isinstance(one.get("default"), str) and not one.get("password"):
            values[f"input:{one.get('id')}"] = one["default"]
    return {f"${{{name}}}": value for name, value in values.items() if name not in os.environ}


def refuse_prompts(text: str, given: Mapping[str, str], where: str) -> None:
    for variable in _KNOWN_TO_THE_EDITOR.findall(text):
        if variable not in given:
            raise ConfigError(
                f"{where} uses {variable}, which only an editor can fill in. "
                "Write ${env:NAME} there, and set that environment variable."
            )
