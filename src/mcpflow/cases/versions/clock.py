"""Write the present as `<now>` and `<today>`, on both sides, so that a snapshot holds on any day.

Reruns cannot show that a date follows the clock: they are made on one day. That it is the present is the evidence. A
time from before the server started is data, even if it is of today, as in a fixture that was made this morning.
"""

import datetime
import re
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from mcpflow.differential.tokens import moment
from mcpflow.portable.values import is_number, leaves, with_texts

_MOMENT = re.compile(r"(?<!\d)(\d{4}-\d\d-\d\d[T ]\d\d:\d\d)(:\d\d)?(?:[.,]\d+)?(Z|[+-]\d\d:?\d\d)?")
_TIME = re.compile(r"(?<![\d:+-])(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?( ?[AP]M)?(?![\d:])")
_EXACT_TIME = re.compile(r"\d:\d\d:(?!00)\d\d")
_EPOCH = re.compile(r"(?<![\d.])(\d{10})(?:(\d{3}|\d{6}|\d{9})|\.\d+)?(?!\d)")
_UNITS = {0: "seconds", 3: "milliseconds", 6: "microseconds", 9: "nanoseconds"}
_WEEKDAY = re.compile(r"\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun)(s?day|nesday|rsday|urday)?\b")
_DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", r"0?{d}\.0?{m}\.%Y", "0?{d}/0?{m}/%Y", "0?{m}/0?{d}/%Y"),
    *("(?:%B|%b) +0?{d},? %Y", "0?{d} (?:%B|%b),? %Y", r"%b +0?{d}(?= \d\d:)"),
)
_DAY = 86_400
_NEARBY = 40
"""How far from a date its time may stand, in characters."""


@lru_cache(maxsize=4)
def _any_spelling(days: frozenset[datetime.date]) -> re.Pattern[str]:
    """With the time that may follow in a file's name."""
    spellings = (day.strftime(form).format(d=day.day, m=day.month) for day in days for form in _DATES)
    return re.compile(rf"(?<!\d)(?:{'|'.join(spellings)})(?:[T_-]?\d{{4}}(?:\d\d)?)?(?!\d)")


class Present:
    """From the start of a server until now."""

    def __init__(self, is_written: Callable[[str], bool]) -> None:
        """What `is_written`, in the fixture or in the input, is no reading of the clock."""
        self._is_written = is_written
        self._since = time.time()

    def masked(self, value: Any) -> Any:
        ends = (self._since, time.time())
        days = frozenset(
            datetime.datetime.fromtimestamp(one, zone).date() for one in ends for zone in (None, datetime.UTC)
        )

        def mask(text: str) -> str:
            plain = _MOMENT.sub(self._moment, _EPOCH.sub(self._epoch, text))
            plain = _TIME.sub(self._time, plain)
            return _any_spelling(days).sub(self._date, plain)

        plain = with_texts(self._numbers(value), mask)
        if plain == value or not any(re.search("<(now, |today|about)", str(leaf)) for _, leaf in leaves(plain)):
            return plain
        return with_texts(plain, lambda text: _WEEKDAY.sub(_weekday, text))

    def _numbers(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._numbers(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._numbers(item) for item in value]
        found = _EPOCH.fullmatch(str(value)) if is_number(value) else None
        return value if found is None or self._epoch(found) == found[0] else self._epoch(found)

    def _is_now(self, seconds: float, resolution: int, zones: tuple[int, ...] = (0,)) -> bool:
        return any(self._since - resolution <= seconds - zone <= time.time() + 1 for zone in zones)

    def _epoch(self, found: re.Match[str]) -> str:
        return f"<now in {_UNITS[len(found[2] or '')]}>" if self._is_now(int(found[1]), 1) else found[0]

    def _moment(self, found: re.Match[str]) -> str:
        minute, second, zone = found.groups("")
        if (seconds := moment(minute + second + zone)) is None or self._is_written(minute + second):
            return found[0]
        is_round = second in ("", ":00")
        if self._is_now(seconds, 60 if is_round else 1, (0,) if zone else (0, time.localtime().tm_gmtoff)):
            return f"<now, as date{minute[10]}{'time' if second else 'minute'}{zone}>"
        # A given hour in another zone may fall on the day before or after.
        is_near = is_round and zone and abs(seconds - time.time()) < 2 * _DAY
        return f"<about today>{found[0][10:]}" if is_near else found[0]

    def _time(self, found: re.Match[str]) -> str:
        hour, minute, second = (int(one or 0) for one in found.groups()[:3])
        hour = hour % 12 + 12 * ("P" in found[4]) if found[4] else hour
        today = time.time() // _DAY * _DAY + hour * 3600 + minute * 60 + second
        zones = tuple(zone + day for zone in (0, time.localtime().tm_gmtoff) for day in (-_DAY, 0, _DAY))
        # A bare "09:30" is likelier an appointment than the clock, and a time beside another date is of that day.
        is_of_today = _any_spelling(frozenset([datetime.date.today()])).search(_around(found))
        is_a_reading = is_of_today or (found[3] and not re.search(r"\b(19|20)\d\d\b", _around(found)))
        is_now = is_a_reading and self._is_now(today, 1 if second else 60, zones)
        return "<time>" if is_now and not self._is_written(found[0]) else found[0]

    def _date(self, found: re.Match[str]) -> str:
        """Beside a time that is not the present, it is that time's date."""
        return found[0] if self._is_written(found[0]) or _EXACT_TIME.search(_around(found)) else "<today>"


def _weekday(found: re.Match[str]) -> str:
    return "<weekday>" if found[0] == found.string or "<today>" in _around(found) else found[0]


def _around(found: re.Match[str]) -> str:
    before, after = found.string[max(0, found.start() - _NEARBY) : found.start()], found.string[found.end() :][:_NEARBY]
    return re.split("[\n\0]", before)[-1] + found[0] + re.split("[\n\0]", after)[0]
