"""What a tool's documentation tells its solver. This is the only place where mcpflow reads English for meaning."""

import re
from enum import Enum
from functools import cached_property

from attrs import frozen

from mcpflow.differential.tokens import unspaced_length

_ERROR = "error|fail|invalid|refus|reject|otherwise|not found|unknown|false"
_THIN = 80
_ENGLISH = {"the", "of", "and", "to", "is", "if", "for", "with", "or", "return", "returns", "from", "by", "its", "args"}
_FORMATS = {
    "[yja]{4}-mm-[dt]{2}.hh:mm:ss|iso.{0,12}(datetime|timestamp)": "2026-03-16T09:30:00",
    "[yja]{4}-mm-[dt]{2} hh:mm": "2026-03-16 09:30",
    "[yja]{4}-mm-[dt]{2}|iso.{0,8}date": "2026-03-16",
    "[yja]{4}-mm": "2026-03",
    "hh:mm": "09:30",
    "e-?mail": "ada@example.invalid",
}
_NUMERALS = {str(number): number for number in range(2, 21)} | {
    word: number
    for number, word in enumerate(
        ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"], 2
    )
}


class Topic(Enum):
    """Something that documentation may speak of, with the pattern that finds it."""

    # These shape the contract.
    PATH_FORM = "absolute|relative|full path"
    XML = r"\b(xml|svg|rss)\b"
    XML_LAYOUT = r"declaration|<\?xml|indent|pretty|minif|whitespace|cdata|comment"
    DECIMALS = "decimal"
    DECIMAL_PLACES = r"(with|show\w*|has|have) (exactly )?(\d|one|two|three) decimal"
    DIGITS = r"\bdigits?\b"
    ORDER = (
        r"\b(sort|rank)(s|ed|ing)?\b|ordered|\bin (the |their |this |that )?([\w-]+ ){0,3}order\b|\bfirst\b"
        r"|\border (of|in which|they)\b|\bby [\w-]+, then\b"
        r"|(a|de)scending|alphabetical|chronological|\b(low|high|old|new)\w* to (the )?(low|high|old|new)"
        r"|\b(\w+est|most|least)\b[^.]{0,30}\bto (the )?(\w+est|most|least)\b"
    )
    ROUNDING = r"\bround|decimal|\bplaces?\b|precision|\bcents?\b"
    ABSENCE = (
        r"missing|absent|exist|unknown|empty|\bno such\b|not found|\bif (there is no|not?)\b|otherwise"
        r"|\bany\b|negative|\bzero\b"
    )
    NEW_IDS = r"unique|fresh|random|uuid|\bnew\b"
    HEXADECIMAL = "hex"
    UUID = "uuid"
    DIGEST = r"\b(md5|sha-?\d)"
    TIME_IN_FIGURES = "iso|yyyy"
    YEAR = r"[<{]year|%Y|jjjj|aaaa"
    DATE_ONLY = "yyyy-mm-dd|iso date"
    TIME_LAYOUT = r"yyyy-mm-dd.hh:mm|%d.%H:%M"
    WRITES_A_LOG = r"(append|writ|sav|record)\w*\b[^.]*\blog\b"
    RAISING = r"(^|[.;:,]\s*|\b(and|or|else|otherwise|it|will|must|should)\s+)(raise|throw)s?\b|\bis (raised|thrown)"
    ERRORS = _ERROR
    REFUSALS = f"raise|must|{_ERROR}"
    ERROR_AS_TEXT = r"returns?\b[^.]*\berror|error (message|string|text)"
    SEQUENCE = r"\b(then|afterwards|before|after (that|which))\b|\bfirst\b"
    PROGRESS = r"(?<!in )(?<!in[-_])progress\b"
    # These only choose inputs.
    SERVICE_ERRORS = r"propagat|\b(http|api|service|server|request)s? (errors?|fail)|non-2|\b5(xx|0\d)\b"
    CLAMPING = r"clamp|\bclip|\bcapped"
    FAILURES = "error|fail"
    BAD_INPUT = "raise|error|invalid"
    MISSING_KEYS = r"missing|absent|omit|optional|lacks?\b|without|if (present|given)|default"
    EMPTY = "empty|blank"
    NEGATIVE_COUNTS = r"negative|positive|<=? ?[01]\b|(below|least|than) [01]\b"
    LINE_ENDS = r"line ?(feed|break|end)|newline|carriage|control char"
    SIGNS = r"negative|minus|\bsign"
    UNICODE = "unicode|ascii|a to z|a-z|accent"
    EXACT_TEXT = "exact|as given"
    CASE = r"\bcase|lower|upper"
    PADDING = "strip|trim|space|blank"
    INNER_SPACES = r"\bspaces"
    TIES = r"\b(ties?|tied)\b|then (by|alphabetical)"
    ROUNDING_TIES = r"\bhalf|\bties?\b|\beven\b"


@frozen(slots=False)
class Spec:
    text: str
    """The tool's docstring and description, and those of its parameters."""

    complete: bool = False
    """The dataset declares that its docstrings settle every input."""

    def mentions(self, *topics: Topic) -> bool:
        return any(re.search(topic.value, self.text, re.IGNORECASE | re.MULTILINE) for topic in topics)

    def settles(self, *topics: Topic) -> bool:
        """Whether an odd input that has to do with one of these topics counts."""
        return self.complete or self.mentions(*topics)

    def is_silent_on(self, *topics: Topic) -> bool:
        """Of a full description in another language, that is not known."""
        return not self.settles(*topics) and (self.is_thin or self.is_english)

    @cached_property
    def is_english(self) -> bool:
        words = re.findall(r"[^\W\d_]+", self.text.lower())
        return unspaced_length(self.text) < 4 and sum(word in _ENGLISH for word in words) > len(words) / 20

    @cached_property
    def is_thin(self) -> bool:
        """A few words that name the job, with no figure, key or label."""
        length = len(self.text) + 2 * unspaced_length(self.text)
        return not self.complete and length < _THIN and not re.search(r"""[\d"`]|'\w+'""", self.text)

    def sentences(self) -> list[str]:
        return re.split(r"[.!?](?:\s|$)|。|\n\s*\n", self.text)

    def quotes(self, word: str) -> bool:
        return bool(
            re.search(
                rf"""["'`「«{{]{re.escape(word)}(?!\w)|^[\s*-]*{re.escape(word)}\s*[:(]""", self.text, re.MULTILINE
            )
        )

    def sets_off(self, phrase: str) -> bool:
        """Whether it gives a phrase as words to use, unlike the `no such user` of "fails if there is no such user"."""
        return bool(re.search(rf"(?:(?<![^\W\d]\s)|(?<=message )){re.escape(phrase)}", self.text))

    def paths(self) -> list[str]:
        """The files that it names, such as `out/<name>.txt`."""
        return re.findall(r"(?:[\w<>{}-]+/)*[\w<>{}-]+\.[a-z]{2,5}\b", self.text, re.ASCII)

    def symbols(self) -> list[str]:
        """The marks that stand alone in it, such as the operators of "+, - and *"."""
        return list(
            dict.fromkeys(re.findall(r"""(?<![^\s"'`(])(\*\*|//|[<>!=]=|[-+*/%^<>=&|#@~])(?![^\s"'`),.])""", self.text))
        )

    def format_of(self, parameter: str) -> str:
        """An example of the format that stands in one sentence with a parameter's name, or ""."""
        said = " ".join(
            part for part in re.split(r"[.;]\s|\n", self.text) if re.search(rf"\b{re.escape(parameter)}\b", part)
        )
        return next((example for form, example in _FORMATS.items() if re.search(form, said, re.IGNORECASE)), "")

    def has_word(self, word: str) -> bool:
        return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", self.text, re.ASCII))

    def quoted_words(self) -> list[str]:
        return re.findall(r"""["'`]([\w][\w ./-]{0,30})["'`]""", self.text)

    def numbers(self) -> list[float]:
        written = re.findall(r"(?<![\w.])\d{1,7}(?:\.\d+)?", self.text, re.ASCII)
        in_words = [_NUMERALS[word] for word in re.findall("[a-z]+", self.text.lower()) if word in _NUMERALS]
        return [*(float(number) if "." in number else int(number) for number in written), *in_words]

    def digit_counts(self) -> list[int]:
        """Such as the 5 of "five digits"."""
        counts = re.findall(r"(\w+)(?: or more| or fewer)?[ -]digits?\b", self.text.lower())
        return sorted({_NUMERALS[count] for count in counts if count in _NUMERALS})

    def lengths(self) -> list[int]:
        """Such as the 8 of "8 hex characters"."""
        units = "digit|char|letter|hex|zeichen|stell|ziffer|caract|dígit|chiffre|桁|位|文字|个字"
        counts = re.findall(rf"(\d+|[a-z]+)[ -]?(?:[a-z-]+ )?(?:{units})", self.text.lower())
        return [
            int(count) if count.isdigit() else _NUMERALS[count]
            for count in counts
            if count.isdigit() or count in _NUMERALS
        ]

    def class_names(self) -> list[str]:
        """The words that may name an exception."""
        return sorted(set(re.findall(r"\b[A-Z]\w+", self.text, re.ASCII)))
