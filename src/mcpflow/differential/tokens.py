"""Take text apart into the pieces that are compared: moments, codes, numbers and words."""

import datetime
import re
from collections.abc import Callable

_MOMENT = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d| UTC)?)?"
_TIME_OF_DAY = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?"
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Scripts in which a name or a number runs into the words around it. Each of their characters counts as a word."""
_W = rf"[^\W{UNSPACED}]"
# A URL-safe token may begin or end with a hyphen, or hold two in a row.
_URL_SAFE = rf"(?<!{_W})(?<!-)(?=[\d_-]*[A-Za-z])(?:{_W}|-){{11,}}+(?!\.{_W})"
_CHUNK = re.compile(rf"(?:{_MOMENT}|{_TIME_OF_DAY})(?!{_W}|-)|{_URL_SAFE}|{_W}+(?:[.-]{_W}+)*|[{UNSPACED}]+")
_DECIMAL_COMMA = r"(?<![\d,])(?:\d{1,3}(?:\.\d{3})+|\d+),\d\d?(?!,?\d)"
_DECIMAL_POINT = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?(?:e[+-]\d\d?)?"
_NUMBER = rf"(?:(?<!{_W})(?<![.)-])-[$€£]?)?(?:{_DECIMAL_COMMA}|{_DECIMAL_POINT})"
_EMOJI = "[\u2190-\u21ff\u2300-\u23ff\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff]"
TOKEN = re.compile(rf"(?P<number>{_NUMBER})|[^\W\d_{UNSPACED}]+|[{UNSPACED}]|{_EMOJI}")
_STEM = 5


def chunks(text: str) -> list[str]:
    """The pieces that change as a whole between runs: a timestamp, an id, a file name, a word."""
    return _CHUNK.findall(text)


def with_chunks(text: str, change: Callable[[str], str]) -> str:
    return _CHUNK.sub(lambda found: change(found[0]), text)


def tokens(text: str) -> list[str]:
    """Numbers, words and emoji, in lower case."""
    return [match[0].casefold() for match in TOKEN.finditer(text)]


def unspaced_length(text: str) -> int:
    return len(re.findall(f"[{UNSPACED}]", text))


def has_several_words(text: str) -> bool:
    return bool(re.search(r"\S\s+\S", text)) or unspaced_length(text) > 2


def stem(word: str) -> str:
    """What two forms of a word have in common, roughly."""
    return (word.removesuffix("s") if len(word) > 3 else word)[:_STEM]


def is_code(chunk: str) -> bool:
    """Whether a chunk looks like an id, a hash or a stamped name, and not like a word or an amount."""
    if re.fullmatch(r"\d{1,5}|\d{1,8}\.\d+\w{0,2}", chunk):
        return False
    return (
        len(chunk) >= 4
        and not unspaced_length(chunk)
        and bool(re.search(r"\d|(?<![a-zA-Z])[a-fA-F]{6,}$|[a-z][A-Z]\w*[a-z][A-Z]|\w{12}", chunk))
    )


def is_base64(text: str) -> bool:
    return len(text) % 4 == 0 and bool(re.fullmatch(r"(?=.*[a-z])(?=.*[A-Z])[A-Za-z\d+/]{11,}={0,2}", text))


def is_time_of_day(chunk: str) -> bool:
    return bool(re.fullmatch(_TIME_OF_DAY, chunk))


def moment(text: str) -> float | None:
    """The Unix time that an ISO date or timestamp names. One without a zone is taken as UTC."""
    if not re.fullmatch(_MOMENT, text):
        return None
    try:
        parsed = datetime.datetime.fromisoformat(text.removesuffix(" UTC"))
        return (parsed if parsed.tzinfo else parsed.replace(tzinfo=datetime.UTC)).timestamp()
    except (ValueError, OverflowError):
        return None


def amount(token: str) -> float | None:
    """The value of a number token."""
    try:
        return float(re.sub("[,$€£]", "", _with_a_point(token))) if token[-1].isdigit() else None
    except ValueError:
        return None


def same_amount(expected: str, actual: str) -> bool:
    """Whether two number tokens may be one value in two formats, such as 1,234.50 and 1234.5."""
    wanted, given = amount(expected), amount(actual)
    if wanted is None or given is None:
        return False
    places = [len(_with_a_point(token).partition(".")[2]) for token in (expected, actual)]
    if min(places) == 0 or places[0] == places[1]:
        return abs(wanted - given) <= 1e-9 * abs(wanted) * (max(places) > 0)
    return bool(abs(wanted - given) <= 0.5000001 * 10 ** -min(places))


def _with_a_point(token: str) -> str:
    return token.replace(".", "").replace(",", ".") if re.search(r",\d\d?$", token) else token
