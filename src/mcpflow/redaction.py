"""Keep secrets out of text that is stored, logged, shown or sent to a model. All masking happens here.

`Redactor` masks output, for good. `Placeholders` masks code, and can put the values back: a reply that copies a masked
constant from its prompt must still run, and a stored reply must be judged again as it was the first time.
"""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote, unquote

import attrs

from mcpflow.credentials import credentials_in, is_plain_word, is_secret_name

MASK = "[redacted]"

# Masking a value as short as "1" or "debug" would mangle ordinary text, and hide nothing.
MIN_LENGTH = 8
MIN_LENGTH_IF_NAMED = 4
# Switches, and what people give to a server that wants no key.
_STAND_INS = frozenset(
    {"anything", "dummy", "empty", "false", "none", "ollama", "placeholder", "test", "true", "unused", "whatever"}
)
_ORDINARY_NAMES = frozenset(
    {"PATH", "PYTHONPATH", "NODE_PATH", "NODE_ENV", "HOME", "PWD", "LANG", "LC_ALL", "TZ", "ACCEPT", "CONTENT-TYPE"}
)


def secrets_of(name: str, value: str) -> list[str]:
    """What to mask of a variable, a header or a flag: its parts, and itself unless short and plainly named."""
    if name.upper() in _ORDINARY_NAMES:
        return []
    return [*[value] * (is_secret_name(name) or len(value) >= MIN_LENGTH), *credentials_in(value)]


class Redactor:
    """Masks a fixed set of secret values, also as JSON, `repr` and URLs spell them."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets = frozenset(filter(_is_worth_masking, secrets))
        self._pattern = _any_of({spelling for secret in self._secrets for spelling in _spellings(secret)})

    def __or__(self, other: "Redactor") -> "Redactor":
        return Redactor(self._secrets | other._secrets)

    def for_code(self) -> "Redactor":
        """Without the values that code may hold by chance."""
        return Redactor(secret for secret in self._secrets if len(secret) >= MIN_LENGTH and not is_plain_word(secret))

    def text(self, text: str) -> str:
        if not self._pattern:
            return text
        *shortened, rest = self._pattern.sub(MASK, text).split("…")
        return "…".join([*map(self._without_half_a_secret, shortened), rest])

    def _without_half_a_secret(self, text: str) -> str:
        """A message may have been cut to length in the middle of one."""
        halves = (secret[:size] for secret in self._secrets for size in range(MIN_LENGTH, len(secret)))
        half = max(filter(text.endswith, halves), key=len, default="")
        return text.removesuffix(half) + MASK if half else text

    def value(self, value: Any) -> Any:
        """Mask every string inside a JSON value or a record."""
        if not self._pattern:
            return value
        if type(value) is str:
            return self.text(value)
        if isinstance(value, dict):
            return {self.value(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return (tuple if isinstance(value, tuple) else list)(map(self.value, value))
        if attrs.has(type(value)):
            masked = {field.alias: self.value(getattr(value, field.name)) for field in attrs.fields(type(value))}
            return attrs.evolve(value, **masked)
        return value


class Placeholders:
    """Stands `[redacted:NAME]` in for each variable's secret that is written in `source`, and back."""

    def __init__(self, variables: Mapping[str, str], source: str) -> None:
        self._by_secret: dict[str, str] = {}
        for name, value in sorted(variables.items()):
            secrets = [one for one in secrets_of(name, value) if is_secret_name(name) or not is_plain_word(one)]
            spellings = dict.fromkeys(each for one in filter(_is_worth_masking, secrets) for each in _spellings(one))
            for number, spelling in enumerate(spellings):
                if spelling in source:
                    self._by_secret.setdefault(spelling, f"[redacted:{name}{f':{number}' if number else ''}]")
        self._pattern = _any_of(self._by_secret)

    def hide(self, code: str) -> str:
        return self._pattern.sub(lambda match: self._by_secret[match[0]], code) if self._pattern else code

    def restore(self, code: str) -> str:
        for secret, placeholder in self._by_secret.items():
            code = code.replace(placeholder, secret)
        return code


def _is_worth_masking(secret: str) -> bool:
    return len(secret) >= MIN_LENGTH_IF_NAMED and secret.lower() not in _STAND_INS


def _spellings(secret: str) -> list[str]:
    in_a_url = quote(secret, safe="", errors="replace")
    return [secret, json.dumps(secret)[1:-1], repr(secret)[1:-1], in_a_url, unquote(secret)]


def _any_of(secrets: Iterable[str]) -> re.Pattern[str] | None:
    """The longest comes first, so that no end of it is left. A short one counts only as a whole word."""
    patterns = [
        re.escape(secret) if len(secret) >= MIN_LENGTH else rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])"
        for secret in sorted(secrets, key=len, reverse=True)
    ]
    return re.compile("|".join(patterns)) if patterns else None
