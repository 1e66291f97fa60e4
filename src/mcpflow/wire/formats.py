"""The string formats of JSON Schema. Python's clients ignore them, but TypeScript's refuse a result that breaks one."""

import datetime
import ipaddress
import re
from collections.abc import Callable

_TIME = r"(?:[01]\d|2[0-3]):[0-5]\d:(?:[0-5]\d|60)(?:\.\d+)?(?:Z|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?)"
_LABEL = r"[a-z\d](?:[a-z\d-]{0,61}[a-z\d])?"
_IN_A_URI = r"(?:[\w.~:/?#\[\]@!$&'()*+,;=-]|%[\da-f]{2})*"


def _like(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern, re.ASCII | re.IGNORECASE).fullmatch


def _date(text: str) -> object:
    return _like(r"\d{4}-\d\d-\d\d")(text) and datetime.date.fromisoformat(text)


FORMATS: dict[str, Callable[[str], object]] = {
    "date": _date,
    "time": _like(_TIME),
    "date-time": lambda text: _date(text[:10]) and _like(f"[T ]{_TIME}")(text[10:]),
    "duration": _like(r"P(?=.)(?:\d+W|(?:\d+Y)?(?:\d+M)?(?:\d+D)?(?:T(?=.)(?:\d+H)?(?:\d+M)?(?:\d+S)?)?)"),
    "email": _like(rf"[\w.!#$%&'*+/=?^`{{|}}~-]+@{_LABEL}(?:\.{_LABEL})+"),
    "hostname": _like(rf"{_LABEL}(?:\.{_LABEL})*\.?"),
    "ipv4": ipaddress.IPv4Address,
    "ipv6": ipaddress.IPv6Address,
    "uri": _like(rf"[a-z][a-z\d+.-]*:{_IN_A_URI}"),
    "uri-reference": _like(_IN_A_URI),
    "uuid": _like(r"(?:urn:uuid:)?[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"),
}
"""For a text that is not in the format, each gives something false or raises ValueError."""
