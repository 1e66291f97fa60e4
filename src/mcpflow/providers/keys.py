"""Find a model's key, and name one that cannot work before any request is sent."""

import os
import re

from attrs import field, frozen

from mcpflow.config import LLMConfig
from mcpflow.credentials import is_exposed
from mcpflow.errors import ConfigError
from mcpflow.providers.address import Address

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


@frozen
class Key:
    value: str = field(repr=False)
    source: str
    """The setting or the environment variable that it came from."""


def find_key(settings: LLMConfig, address: Address | None, *variables: str) -> Key | None:
    """The configured key, or else that of the first variable that is set.

    Only a key that was configured together with its address may cross a network in the clear, or go to the own
    address of an entry of `models`.
    """
    offered = [(SETTING, settings.api_key), *((name, os.environ.get(name)) for name in variables)]
    if address and is_exposed(address.base_url):
        offered = offered[:1] if settings.base_url else []
    for source, value in offered if settings.inherits_keys else offered[:1]:
        if value and value.strip():
            key = Key(value.strip(), source)
            _check(key)
            return key
    return None


def missing_key(settings: LLMConfig, address: Address, variable: str) -> ConfigError:
    advice = how_to_give_a_key(settings, address, variable)
    return ConfigError(f"The API key for {settings.label} is missing. {advice}")


def how_to_give_a_key(settings: LLMConfig, address: Address, variable: str) -> str:
    if not settings.inherits_keys:
        return "An entry of models with its own base_url inherits no key. Give it one, as in api_key: ${MY_KEY}."
    if is_exposed(address.base_url):
        return (
            f"{variable} is never sent over plain HTTP to another machine. Use https, or give this server's own key "
            f"as {SETTING}, beside llm_config.base_url."
        )
    return (
        f"Set the environment variable {variable}, or {SETTING}, which goes only to the base_url that it stands with."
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
