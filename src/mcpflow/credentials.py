"""What counts as a secret: by its name, by its shape, or by the file that it lies in."""

import base64
import ipaddress
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from urllib.parse import parse_qsl, unquote, urlsplit

# Whole words, so that `tokenizer`, `authors` and `keywords` are none. Some are often run together, as in PGPASSWORD.
_SECRET_WORD = re.compile(
    r"\w*(token|secret|password|passwd|passphrase|credential)s?"
    r"|(api|app|access|auth|client|license|master|private|secret|session|ssh)?keys?"
    r"|(db|user|admin)?(pass|pwd?)|o?auth|authorization|cookies?|creds|sig|signature|jwt|bearer"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_TOKEN = re.compile(
    r"sk-[\w-]{5,}|(?=.*\d)(?=.*[A-Za-z])(?=.*[A-Za-z0-9]{20})[\w.~+=-]+|[\da-f]{8}(-[\da-f]{4}){4}[\da-f]{8}"
)
_URL = re.compile(r"(?<![\w+.-])[A-Za-z][\w+.-]*://(?:([^/\s]*)@)?[^/?#\s]*([^?#\s]*)(?:\?([^#\s]*))?")
_SCHEME = re.compile(r"(?i)\b(?:bearer|basic|token) +([^\s\"']+)")
_PAIR = re.compile(
    r"""(?<![\w.-])([\w.-]+)["']?\s*[=:]\s*(?="([^"]*)"|'([^']*)'|((?i:bearer|basic|token) +)?([^\s;&,]*))"""
)
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]{1,14}|[A-Z]{1,15}")

_KEY_FILE = re.compile(
    r"(?i).*\.(pem|p12|pfx|jks|keystore|ppk|kdbx)|id_(rsa|dsa|ecdsa|ed25519)|[._](netrc|npmrc|pypirc|htpasswd|pgpass)"
    r"|.*service[-_]?account.*|kubeconfig"
)
_KEY_FOLDERS = frozenset({".aws", ".azure", ".docker", ".gnupg", ".kube", ".ssh", ".secrets", "secrets", "credentials"})
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY-----")
_LARGEST_KEY_FILE = 2**16


def is_secret_name(name: str) -> bool:
    """Whether a variable, a header, a flag, a query parameter or a file is named as secrets are."""
    return any(_SECRET_WORD.fullmatch(word.lower()) for word in _WORD.findall(name))


def is_secret_parameter(name: str, value: str) -> bool:
    """For the query of a URL. Azure Functions calls its key `code`."""
    return is_secret_name(name) or name == "code" or bool(_TOKEN.fullmatch(value))


def is_plain_word(value: str) -> bool:
    """Whether code could use the value as a name or a label by chance, as it does `production`."""
    return bool(_PLAIN_WORD.fullmatch(value))


def credentials_in(text: str) -> Iterator[str]:
    """The secret parts of a URL, a header, a connection string or a command's argument.

    A server that repeats a secret often repeats only its heart: the token of a header, or the password of a URL.
    """
    if _TOKEN.fullmatch(text) and not Path(text).suffix[1:].isalpha():
        yield text
    for login, path, query in _URL.findall(text):
        if login:
            user, _, password = login.partition(":")
            yield from (login, password or user) if password or _TOKEN.fullmatch(user) else ()
            yield base64.b64encode(f"{unquote(user)}:{unquote(password)}".encode(errors="replace")).decode()
        yield from filter(_TOKEN.fullmatch, path.split("/"))
        yield from (value for name, value in parse_qsl(query) if is_secret_parameter(name, value))
    yield from _SCHEME.findall(text)
    for name, double_quoted, single_quoted, _, bare in _PAIR.findall(text):
        if is_secret_name(name):
            yield double_quoted or single_quoted or bare


def is_key_file(root: Path, path: str) -> bool:
    """Whether the file at this relative path holds keys. Code never counts: the project could not run without it."""
    relative = PurePosixPath(path)
    if relative.suffix == ".py":
        return False
    if is_secret_name(relative.name) or _KEY_FILE.fullmatch(relative.name) or _KEY_FOLDERS & {*relative.parts[:-1]}:
        return True
    with (root / path).open("rb") as file:
        return bool(_PRIVATE_KEY.search(file.read(_LARGEST_KEY_FILE)))


def is_exposed(url: str) -> bool:
    """Whether what is sent to this address crosses a network in the clear: by plain HTTP, to another machine."""
    scheme, host, _ = origin_of(url)
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return scheme == "http" and host != "localhost"
    return scheme == "http" and not (address.is_loopback or address.is_unspecified)


def origin_of(url: str) -> tuple[str, str, int]:
    """The scheme, the host and the port: whom a key is handed to."""
    try:
        parts = urlsplit(url.strip())
        return parts.scheme, parts.hostname or "", parts.port or (80 if parts.scheme == "http" else 443)
    except ValueError:  # refused, with advice, before any request
        return "", "", 0
