"""What a tool's documentation tells its solver. This is the only place where mcpflow reads English for meaning."""

import re
from enum import Enum

from attrs import frozen

_ERROR = "error|fail|invalid|refus|reject|otherwise|not found|unknown|false"
_NUMERALS = {str(number): number for number in range(2, 21)} | {
    word: number
    for number, word in enumerate(["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"], 2)
}


class Topic(Enum):
    """Something that documentation may speak of, with the pattern that finds it."""

    # These shape the contract.
    PATH_FORM = "absolute|relative|full path"
    XML = r"\b(xml|svg|rss)\b"
    XML_LAYOUT = r"declaration|<\?xml|indent|pretty|minif|whitespace|cdata|comment"
    DECIMALS = "decimal"
    DIGITS = r"\bdigits?\b"
    ORDER = "order|sorted|first|rank"
    ORDER_OF_ROWS = (
        r"sorted|ranked|ordered by|\bin (the |their )?(\w+ )?order\b|\w+est first|(a|de)scending"
        r"|alphabetical|chronological"
    )
    NEW_IDS = r"unique|fresh|random|uuid|\bnew\b"
    UUID = "uuid"
    DIGEST = r"\b(md5|sha-?\d)"
    TIME_IN_FIGURES = "iso|yyyy"
    DATE_ONLY = "yyyy-mm-dd|iso date"
    TIME_LAYOUT = r"yyyy-mm-dd.hh:mm|%d.%H:%M"
    WRITES_A_LOG = r"(append|writ|sav|record)\w*\b[^.]*\blog\b"
    RAISING = "raise"
    ERRORS = _ERROR
    REFUSALS = f"raise|must|{_ERROR}"
    ERROR_AS_TEXT = r"returns?\b[^.]*\berror|error (message|string|text)"
    # These only choose inputs.
    FAILURES = "error|fail"
    BAD_INPUT = "raise|error|invalid"
    MISSING_KEYS = r"missing|absent|omit|optional|lacks?\b|without|if (present|given)|default"
    EMPTY = "empty|blank"
    NEGATIVE_COUNTS = r"negative|positive|<=? ?[01]\b|(below|least|than) [01]\b"
    SIGNS = r"negative|minus|\bsign"
    UNICODE = "unicode|ascii|a to z|a-z|accent"
    EXACT_TEXT = "exact|as given"
    CASE = r"\bcase|lower|upper"
    PADDING = "strip|trim|space|blank"
    INNER_SPACES = r"\bspaces"
    TIES = r"\b(ties?|tied)\b|then (by|alphabetical)"
    ROUNDING_TIES = r"\bhalf|\bties?\b|\beven\b"


@frozen
class Spec:
    text: str
    """The tool's docstring and description, and those of its parameters."""

    def mentions(self, *topics: Topic) -> bool:
        return any(re.search(topic.value, self.text, re.IGNORECASE) for topic in topics)

    def has_word(self, word: str) -> bool:
        return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", self.text))

    def quoted_words(self) -> list[str]:
        return re.findall(r"""["'`]([\w][\w ./-]{0,30})["'`]""", self.text)

    def numbers(self) -> list[float]:
        written = re.findall(r"(?<![\w.])\d{1,7}(?:\.\d+)?", self.text)
        return [float(number) if "." in number else int(number) for number in written]

    def digit_counts(self) -> list[int]:
        """Such as the 5 of "five digits"."""
        counts = re.findall(r"(\w+)(?: or more| or fewer)?[ -]digits?\b", self.text.lower())
        return sorted({_NUMERALS[count] for count in counts if count in _NUMERALS})

    def class_names(self) -> list[str]:
        """The words that may name an exception."""
        return sorted(set(re.findall(r"\b[A-Z]\w+", self.text)))
