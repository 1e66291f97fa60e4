"""Find a model's key, and name one that cannot work before any request is sent."""

import os
import re
from urllib.parse import quote

from attrs import field, frozen

from mcpflow.config import LLMConfig
from mcpflow.errors import ConfigError

SETTING = "llm_config.api_key"

_VARIABLE = re.compile(r"\$\{([^}]*)\}|^\$([A-Z_][A-Z0-9_]*)$")
_PLACEHOLDER = re.compile(
    r"""(sk-(ant-|proj-)?)?
    ( <.*> | \.{3} | …
    | (your|insert|enter|paste|put)[-_ ][a-z_ -]*(key|token)([-_ ]goes)?([-_ ]here)?
    | [a-z_ -]*key[-_ ](goes[-_ ])?here
    | (change|replace)[-_ ]?me )""",
    re.IGNORECASE | re.VERBOSE,
)
# What people give to a server that wants no key. Masking such a word would corrupt a reply that uses it.
_STAND_INS = frozenset({"anything", "dummy", "empty", "none", "ollama", "placeholder", "test", "unused", "whatever"})


@frozen
class Key:
    value: str = field(repr=False)
    source: str
    """The setting or the environment variable that it came from."""

    @property
    def secrets(self) -> tuple[str, ...]:
        """The spellings to mask."""
        return () if self.value.lower() in _STAND_INS else (self.value, quote(self.value, safe=""))


def find_key(settings: LLMConfig, *variables: str) -> Key | None:
    """The configured key, or else that of the first variable that is set."""
    for source, value in [(SETTING, settings.api_key), *((name, os.environ.get(name)) for name in variables)]:
        if value and value.strip():
            key = Key(value.strip(), source)
            _check(key)
            return key
    return None


def missing_key(settings: LLMConfig, variable: str) -> ConfigError:
    return ConfigError(
        f"The API key for {settings.label} is missing. Set the environment variable {variable}, "
        f"or {SETTING} in the configuration file."
    )


def _check(key: Key) -> None:
    if reference := _VARIABLE.search(key.value):
        name = reference[1] or reference[2]
        if not name or not name.isidentifier():
            raise ConfigError(f"{key.source} holds a variable that cannot be expanded. Write it as ${{NAME}}.")
        if reference[1] and name not in os.environ:
            raise ConfigError(f"{key.source} uses ${{{name}}}, which is not set. Set that environment variable.")
        raise ConfigError(
            f"{key.source} holds the unexpanded variable {reference[0]}. "
            f"Give the key itself, or write ${{{name}}} in the configuration file."
        )
    if _PLACEHOLDER.fullmatch(key.value):
        raise ConfigError(
            f"{key.source} is the placeholder {key.value!r}, not a key. "
            "Replace it with your key, or remove it if the server needs none."
        )
    if not (key.value.isascii() and key.value.isprintable()):
        raise ConfigError(f"{key.source} holds a line break or a character that no key has. Copy the key again.")
