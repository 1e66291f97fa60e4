"""Take every credential out of a recording, and put a stand-in where it was.

A replay gives the project the stand-ins as its variables, so its requests match the recorded ones again.
"""

import base64
import html
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import product
from urllib.parse import urlsplit

from attrs import evolve

from mcpflow.credentials import credentials_in, is_secret_name
from mcpflow.portable.values import leaves, name_of, with_texts
from mcpflow.recordings.messages import Exchange, Headers, Recording, is_credential
from mcpflow.redaction import MASK, MIN_LENGTH

STAND_IN = "stand-in-"
_ISSUED = re.compile(r"(?i)(access|refresh|id|auth|session)_?token|client_?secret|api_?key|password")
_SHORTEST_ISSUED = 12


def without_secrets(recording: Recording, secrets: Mapping[str, str]) -> Recording:
    """`secrets` are those among its variables."""
    swaps = _stand_ins(secrets)
    known = _Scrubber(swaps)
    issued = dict.fromkeys(one for one in _issued(recording.exchanges) if known.text(one) == one)
    scrubber = _Scrubber(swaps | {value: f"{STAND_IN}issued-{n}" for n, value in enumerate(issued, 1)})
    scrubber.learn_logins(header for one in recording.exchanges for header in one.request.headers.values())
    return evolve(
        recording,
        variables=with_texts(recording.variables, scrubber.text),
        calls=tuple(evolve(call, arguments=with_texts(call.arguments, scrubber.text)) for call in recording.calls),
        exchanges=tuple(map(scrubber.exchange, recording.exchanges)),
    )


def scrubbed(text: str, secrets: Mapping[str, str]) -> str:
    return _Scrubber(dict.fromkeys(_stand_ins(secrets), MASK)).text(text)


def _stand_ins(secrets: Mapping[str, str]) -> dict[str, str]:
    return {
        part: f"{STAND_IN}{name.lower().replace('_', '-')}{f'-{n}' * bool(n)}"
        for name, value in secrets.items()
        for n, part in enumerate(secret_parts(value))
    }


def secret_parts(value: str) -> list[str]:
    """Of a URL, the host stays, and of `user:password` or `Bearer token` the form: the project may take it apart."""
    if re.match(r"https?://", value):
        url = urlsplit(value)
        path = [one for one in url.path.split("/") if len(one) >= MIN_LENGTH and not one.isalpha()]
        return list(dict.fromkeys([*credentials_in(value), *path])) or [url.path.strip("/") or url.query or url.netloc]
    if (split := re.fullmatch(r"(?i)(?:bearer |basic |token |[^:\s]+:)(\S{8,})", value)) and "://" not in value:
        return [split[1]]
    return list(dict.fromkeys([value, *credentials_in(value)]))


def _issued(exchanges: Iterable[Exchange]) -> Iterator[str]:
    """The credentials that nobody named, such as the token that a login gives."""
    answered: set[str] = set()
    for one in exchanges:
        sent = (
            value.split()[-1]
            for name, value in one.request.headers.items()
            if is_credential(name) and value.strip() and name != "cookie"
        )
        found = [value for value in sent if any(value in text for text in answered)]
        found += (
            value
            for name, value in one.request.content["query"].items()
            if isinstance(value, str) and is_secret_name(name) and value not in answered
        )
        named = leaves([one.request.content, one.response.value])
        found += (leaf for trail, leaf in named if isinstance(leaf, str) and _ISSUED.fullmatch(name_of(trail)))
        found += re.findall(r"(?:^|, )[^=;,]+=([^;,]+)", one.response.headers.get("set-cookie", ""))
        yield from (value for value in found if len(value) >= _SHORTEST_ISSUED)
        answered |= {leaf for _, leaf in leaves([one.response.value, one.response.headers]) if isinstance(leaf, str)}


def _in_any_spelling(secret: str) -> str:
    """A pattern for it with any of its characters escaped as URLs, JSON or HTML do."""

    def spellings(character: str) -> str:
        code, escaped = ord(character), "".join(f"%(?:25)?{byte:02x}" for byte in character.encode())
        plain = {
            character,
            character.encode().decode("latin-1"),
            html.escape(character),
            json.dumps(character)[1:-1],
            "+" if character == " " else character,
        }
        forms = [
            *map(re.escape, sorted(plain, key=len, reverse=True)),
            rf"(?i:{escaped}|\\u{code:04x}|&#x{code:x};|&#{code};)",
        ]
        return f"(?:{'|'.join(forms + [re.escape(chr(92) + '/')] * (character == '/'))})"

    return "".join(map(spellings, secret))


def _encoded(secret: str) -> Iterator[str]:
    """What Base64 makes of it at each of the three offsets, less the ends that depend on its neighbours, and hex."""
    data = secret.encode()
    for offset, encode in product(range(3), (base64.b64encode, base64.urlsafe_b64encode)):
        text = encode(bytes(offset) + data).decode()
        yield text[(offset * 8 + 5) // 6 : (offset + len(data)) * 8 // 6]
    yield data.hex()


class _Scrubber:
    def __init__(self, swaps: Mapping[str, str]) -> None:
        self._logins: set[str] = set()
        self._swaps: list[tuple[re.Pattern[str], str]] = []
        for secret, stand_in in sorted(swaps.items(), key=lambda pair: -len(pair[0])):
            self._swaps.append((re.compile(_in_any_spelling(secret)), stand_in))
            encoded = [re.escape(one) for one in _encoded(secret) if len(one) >= MIN_LENGTH]
            self._swaps += [(re.compile("|".join(encoded)), "redacted")] * bool(encoded)

    def learn_logins(self, headers: Iterable[str]) -> None:
        """Basic authentication is encoded again with the stand-ins, as the project will do."""
        for login in {value.split()[-1] for value in headers if value.lower().startswith("basic ")}:
            with suppress(ValueError):
                plain = base64.b64decode(login).decode("latin-1")
                new = (
                    base64.b64encode(self.text(plain).encode("latin-1")).decode() if self.text(plain) != plain else MASK
                )
                self._swaps.insert(0, (re.compile(re.escape(login)), new))
                self._logins.add(new)

    def text(self, text: str) -> str:
        for pattern, stand_in in self._swaps:
            text = pattern.sub(stand_in, text)
        return text

    def exchange(self, exchange: Exchange) -> Exchange:
        request, response = exchange.request, exchange.response
        return evolve(
            exchange,
            request=evolve(
                request,
                url=self.text(request.url),
                headers=self._headers(request.headers),
                body=self._body(request.body),
            ),
            response=evolve(
                response, headers=self._headers(response.headers, sent=False), body=self._body(response.body)
            ),
        )

    def _body(self, body: bytes) -> bytes:
        return self.text(body.decode("latin-1")).encode("latin-1")

    def _headers(self, headers: Headers, *, sent: bool = True) -> Headers:
        kept = {name: self.text(value) for name, value in headers.items() if "cookie" not in name}
        stand_ins = (STAND_IN, *self._logins - {MASK})
        secret = (name for name in kept if is_credential(name) and (sent or not re.search("page|next|limit", name)))
        return kept | {name: MASK for name in secret if not any(one in kept[name] for one in stand_ins)}
