"""Saved replies: one small JSON file each, so that a crash or another process can spoil none that is complete."""

import contextlib
import hashlib
import json
import logging
import re
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs
import cattrs
from attrs import frozen

from mcpflow.config import LLMConfig
from mcpflow.errors import StorageError
from mcpflow.providers.protocol import Message, Reply, ToolSpec
from mcpflow.textfiles import write_atomically

logger = logging.getLogger("mcpflow")

FORMAT_VERSION = 1

# Narrower than what is masked: a field that is wrongly left out of the key would bring back a stale reply.
_CREDENTIAL = re.compile(r"(api|access|auth|bearer).?(key|token)$|^authorization$|secret$|password$", re.IGNORECASE)


@frozen
class Purchase:
    """A reply, and what it took when it was first asked for."""

    reply: Reply
    seconds: float
    cost: float | None


def reply_key(
    settings: LLMConfig,
    endpoint: str,
    messages: Sequence[Message],
    tools: Sequence[ToolSpec],
    *,
    sample: int,
    attempt: int,
    scope: str,
    seed: int | None,
) -> str:
    """All that decides a reply, and nothing else: a new API key or timeout must not buy it again.

    The fields are spelled out, because a change to this text would orphan every saved reply.
    """
    identity = {
        "provider": settings.provider,
        "endpoint": endpoint,
        "api_version": settings.api_version,
        "model": settings.model_name,
        "temperature": None if settings.temperature is None else float(settings.temperature),
        "max_tokens": settings.max_tokens,
        "messages": [
            [m.role, m.text, [[c.id, c.name, c.arguments] for c in m.tool_calls], m.tool_call_id, m.is_error]
            for m in messages
        ],
        "tools": [[tool.name, tool.description, tool.input_schema] for tool in tools],
        "sample": sample,
        "attempt": attempt,
        "scope": scope,
        "seed": seed,
    }
    # Later settings join only where they are set, so that earlier replies are still found.
    later = {
        "api": None if settings.api == "chat" else settings.api,
        "reasoning_effort": settings.reasoning_effort,
        "extra_body": _without_keys(settings.extra_body),
    }
    identity |= {name: value for name, value in later.items() if value}
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()


def _without_keys(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {name: _without_keys(item) for name, item in value.items() if not _CREDENTIAL.search(name)}


class ReplyCache:
    def __init__(self, folder: Path) -> None:
        # Each format has its own folder, so that an older mcpflow never writes over a newer one's records.
        self._folder = folder / f"v{FORMAT_VERSION}"

    def load(self, key: str) -> Purchase | None:
        path = self._path(key)
        try:
            record = json.loads(path.read_bytes())
            if record["version"] != FORMAT_VERSION or record["key"] != key or type(record["reply"]["text"]) is not str:
                raise ValueError("not the record that its name says")
            return cattrs.structure(record, Purchase)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as problem:
            raise StorageError(
                f"{path}: the saved reply cannot be read ({problem.strerror}). Fix its permissions, or remove it."
            ) from None
        except (ValueError, LookupError, TypeError, RecursionError, cattrs.BaseValidationError):
            logger.info("%s is damaged, so its reply is asked for again.", path)
            return None

    def save(self, key: str, purchase: Purchase) -> None:
        record: dict[str, Any] = {"version": FORMAT_VERSION, "key": key, **attrs.asdict(purchase)}
        with _naming_the_fix():
            write_atomically(self._path(key), json.dumps(record, indent=1) + "\n")

    def served_model(self, name: str, listed: str | None) -> str:
        """What a server lists behind a model's name. While it cannot be asked, what it listed the last time."""
        path = self._folder / "served" / f"{hashlib.sha256(name.encode(errors='replace')).hexdigest()}.txt"
        try:
            last = path.read_text("utf-8")
        except (OSError, ValueError):
            last = ""
        if listed is not None and listed != last:
            with contextlib.suppress(StorageError):  # reported when a reply is to be saved
                write_atomically(path, listed)
        return last if listed is None else listed

    def check_writable(self) -> None:
        probe = self._folder / f".{secrets.token_hex(8)}.probe"
        with _naming_the_fix():
            write_atomically(probe, "probe")
        probe.unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key}.json"


@contextlib.contextmanager
def _naming_the_fix() -> Iterator[None]:
    try:
        yield
    except StorageError as problem:
        raise StorageError(f"Replies cannot be saved. {problem} MCPFLOW_REPLY_CACHE_DIR chooses the folder.") from None
