"""Keys of a server file that look like ours, but are misspelt or in the wrong place. Editors add many of their own."""

import difflib
from collections.abc import Mapping, Sequence
from typing import Any

from mcpflow.errors import ConfigError

_OF_A_COMMAND = ("args", "env", "envFile", "cwd")
_OF_AN_ENTRY = ("command", *_OF_A_COMMAND, "url", "serverUrl", "httpUrl", "headers", "type", "transport", "disabled")
_GUIDANCE = ("parameterValues", "generationRules", "caseFields")
_OF_THE_FILE = ("mcpServers", "servers", "numTestsPerTool", *_GUIDANCE)
_OF_EDITORS = ("disabledTools", "transportType", "serverName")
_OTHER_WORDS = {
    **dict.fromkeys(("arguments", "argv"), "args"),
    **dict.fromkeys(("environment", "envvars", "environmentvariables"), "env"),
    **dict.fromkeys(("workingdirectory", "workingdir", "workdir"), "cwd"),
    "httpheaders": "headers",
}


def look_alike(key: object, ours: Sequence[str], other_words: Mapping[str, str]) -> str | None:
    """The key of ours that another may be meant as, whatever its letter case and its separators."""
    spellings = {_plain(one): one for one in reversed(ours)}
    word = _plain(str(key)[:100])
    if other_words.get(word) in spellings.values():
        return other_words[word]
    close = difflib.get_close_matches(word, spellings, n=1, cutoff=0.82)
    swapped = (one for one in spellings if sorted(one) == sorted(word) and one[0] == word[0])
    return spellings.get(next(iter(close), None) or next(swapped, ""))


def _plain(key: str) -> str:
    return "".join(filter(str.isalnum, key.lower()))


def entry_notes(entry: Mapping[str, Any], where: str, *, is_whole_file: bool) -> list[str]:
    """Raises ConfigError where the server would start otherwise than meant, perhaps on the wrong data."""
    notes = []
    ours = (*_OF_AN_ENTRY, "numTestsPerTool", *_GUIDANCE)
    for key, value in entry.items():
        meant = key if key in ours else None if key in _OF_EDITORS else look_alike(key, ours, _OTHER_WORDS)
        if meant in _GUIDANCE and not is_whole_file:
            notes.append(f"{where}: {key} has no effect there. Put {meant} beside mcpServers.")
        elif meant and meant != key:
            problem = f"{where}: {key} is not a setting. Did you mean {meant!r}?"
            if value and meant not in entry and meant in (*_OF_A_COMMAND, "headers", "disabled"):
                raise ConfigError(problem)
            notes.append(problem)
        elif value and key in (("headers",) if entry.get("command") else _OF_A_COMMAND):
            notes.append(f"{where}: {key} has no effect on a server with a {'command' if key == 'headers' else 'url'}.")
        elif key == "enabled" and value is False:
            notes.append(f'{where}: enabled has no effect. Write "disabled": true.')
    return notes


def file_notes(data: Mapping[str, Any], where: str) -> list[str]:
    notes = []
    for key in data:
        if key in (*_OF_A_COMMAND, "headers", "disabled"):
            notes.append(f"{where}: {key} has no effect there. Put it in a server's entry.")
        elif key not in _OF_THE_FILE and (meant := look_alike(key, _OF_THE_FILE, {})):
            notes.append(f"{where}: {key} is not a setting. Did you mean {meant!r}?")
    return notes
