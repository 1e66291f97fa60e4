"""Requests and responses as values: two libraries send different bytes for one request."""

import email.parser
import email.policy
import hashlib
import json
import re
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from attrs import Factory, frozen

from mcpflow.credentials import is_secret_name, origin_of
from mcpflow.portable.values import fingerprint
from mcpflow.textfiles import loads

MAX_BODY_BYTES = 8 * 2**20
MAX_REQUESTS = 2000
"""In one recording, and in one tool call."""

ON_THE_WAY = re.compile(
    r"host|connection|keep-alive|te|expect|(content|transfer|accept)-encoding|content-length|proxy-.*"
)
"""The headers that belong to one connection."""
_OF_THE_LIBRARY = re.compile(r"user-agent|accept.*|content-type|cache-control|x-stainless-.*")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")

Headers = dict[str, str]
"""By names in lower case."""


def is_credential(header: str) -> bool:
    """An idempotency key is named like one, and is a part of what is asked."""
    return is_secret_name(header) and "idempotency" not in header


def plain_host(host: str) -> str:
    return "localhost" if host in _LOOPBACK else host.lower()


def _grouped(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, list[Any]] = {}
    for name, value in pairs:
        found.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in sorted(found.items())}


def _text_or_digest(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return f"<{len(data)} bytes with SHA-256 {hashlib.sha256(data).hexdigest()}>"


@frozen(kw_only=True, slots=False, eq=False)
class Request:
    method: str
    url: str
    headers: Headers = Factory(dict)
    body: bytes = b""

    @cached_property
    def origin(self) -> tuple[str, str, int]:
        scheme, host, port = origin_of(self.url)
        return scheme, plain_host(host), port

    @cached_property
    def segments(self) -> tuple[str, ...]:
        return tuple(map(unquote, urlsplit(self.url).path.removesuffix("/").split("/")[1:]))

    @property
    def address(self) -> str:
        """The URL in one spelling, without its query."""
        scheme, host, port = self.origin
        return f"{scheme}://{host}{f':{port}' * (port not in (80, 443))}/{'/'.join(self.segments)}"

    @cached_property
    def content(self) -> dict[str, Any]:
        """See `Sent.content`."""
        query = _grouped(parse_qsl(urlsplit(self.url).query, keep_blank_values=True))
        headers = {
            name: value
            for name, value in self.headers.items()
            if not (ON_THE_WAY.fullmatch(name) or _OF_THE_LIBRARY.fullmatch(name) or is_credential(name))
        }
        return {"query": query, "headers": headers, **(self._body() if self.body else {})}

    @cached_property
    def key(self) -> str:
        """Equal for two requests that ask the same."""
        return fingerprint([self.method, self.address, self.content | {"headers": None}])

    def _body(self) -> dict[str, Any]:
        kind = self.headers.get("content-type", "")
        if "json" in kind:
            with suppress(ValueError, RecursionError):
                return {"json": loads(self.body)}
        if "x-www-form-urlencoded" in kind:
            return {"form": _grouped(parse_qsl(_text_or_digest(self.body), keep_blank_values=True))}
        if kind.startswith("multipart/form-data"):
            parser = email.parser.BytesParser(policy=email.policy.HTTP)
            parts = parser.parsebytes(f"Content-Type: {kind}\r\n\r\n".encode() + self.body).iter_parts()
            return {"form": _grouped([_field(part) for part in parts])}
        return {"body": _text_or_digest(self.body)}


def _field(part: Any) -> tuple[str, Any]:
    value, file = _text_or_digest(part.get_payload(decode=True) or b""), part.get_filename()
    return str(part.get_param("name", header="content-disposition")), {
        "file": file,
        "content": value,
    } if file else value


@frozen(kw_only=True, slots=False, eq=False)
class Response:
    status: int
    headers: Headers = Factory(dict)
    body: bytes = b""
    """Not compressed."""

    @cached_property
    def value(self) -> Any:
        try:
            return loads(self.body)
        except (ValueError, RecursionError):
            return _text_or_digest(self.body)

    @classmethod
    def of(cls, status: int, value: Any, headers: Headers | None = None) -> "Response":
        return cls(
            status=status, headers=headers or {"content-type": "application/json"}, body=json.dumps(value).encode()
        )


@frozen(kw_only=True, eq=False)
class Exchange:
    request: Request
    response: Response
    call: int | None = None
    """The index of the tool call that made it. None for one before the first."""


@frozen
class ToolCall:
    tool: str
    arguments: dict[str, Any]


@frozen(kw_only=True, eq=False)
class Recording:
    clock: float
    """The Unix time of the run."""
    variables: dict[str, str]
    """With a stand-in for each secret."""
    calls: tuple[ToolCall, ...]
    exchanges: tuple[Exchange, ...]
