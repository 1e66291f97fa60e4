"""Keep secrets out of text that is stored, logged or shown."""

from collections.abc import Iterable
from typing import Any

MASK = "[redacted]"

# Masking a value as short as "1" or "none" would mangle ordinary text, and hide nothing.
MIN_SECRET_LENGTH = 8


class Redactor:
    """Masks a fixed set of secret values."""

    def __init__(self, secrets: Iterable[str | None] = (), *, min_length: int = MIN_SECRET_LENGTH) -> None:
        usable = {secret for secret in secrets if secret and len(secret) >= min_length}
        self._secrets = sorted(usable, key=len, reverse=True)

    def __bool__(self) -> bool:
        return bool(self._secrets)

    def __or__(self, other: "Redactor") -> "Redactor":
        return Redactor([*self._secrets, *other._secrets], min_length=1)

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return text

    def value(self, value: Any) -> Any:
        """Mask every string inside a JSON value."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self.value(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        return value
