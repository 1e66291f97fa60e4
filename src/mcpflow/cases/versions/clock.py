"""Write the present as `<now>` and `<today>`, on both sides, so that a snapshot holds on any day.

Reruns cannot show that a date follows the clock: they are made on one day. That it is the present is the evidence.
"""

import datetime
import re
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from mcpflow.differential.tokens import moment
from mcpflow.portable.values import is_number, with_texts

_MOMENT = re.compile(r"(?<!\d)(\d{4}-\d\d-\d\d[T ]\d\d:\d\d)(:\d\d)?([.,]\d+)?(Z|[+-]\d\d:?\d\d)?")
_TIME = re.compile(r"(?<![\d:])(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?(?: ?[AP]M)?(?![\d:])")
_EPOCH = re.compile(r"(?<![\d.])(\d{10})(\d{3}|\d{6}|\d{9}|\.\d+)?(?!\d)")
_WEEKDAY = re.compile(r"\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun)(s?day|nesday|rsday|urday)?\b")
_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "{0}?{d}.{0}?{m}.%Y", "{0}?{d}/{0}?{m}/%Y", "{0}?{m}/{0}?{d}/%Y")
_IN_WORDS = ("(?:%B|%b) +{0}?{d},? %Y", "{0}?{d} (?:%B|%b),? %Y", "%b +{0}?{d}(?= \\d\\d:)")
_SLACK = 65
"""A time may be cut to the minute."""
_QUARTER, _HOUR, _DAY = 900, 3600, 86_400


@lru_cache(maxsize=4)
def _any_spelling(days: frozenset[datetime.date]) -> re.Pattern[str]:
    """With the time that may follow in a file's name."""
    spellings = (day.strftime(form).format(0, d=day.day, m=day.month) for day in days for form in (*_DATES, *_IN_WORDS))
    return re.compile(rf"(?<!\d)(?:{'|'.join(spellings)})(?:[T_-]?\d{{4}}(?:\d\d)?)?(?!\d)")


class Present:
    """From the start of a server until now."""

    def __init__(self, is_written: Callable[[str], bool]) -> None:
        """What `is_written`, in the fixture or in the input, is no reading of the clock."""
        self._is_written = is_written
        self._since = time.time() - _SLACK

    def masked(self, value: Any) -> Any:
        now = time.time()
        days = {
            datetime.datetime.fromtimestamp(one, zone).date()
            for one in (self._since, now)
            for zone in (None, datetime.UTC)
        }
        today, dated = _any_spelling(frozenset(days)), False

        def mask(text: str) -> str:
            nonlocal dated
            plain = _MOMENT.sub(self._moment, _EPOCH.sub(self._epoch, text))
            plain = today.sub(lambda found: found[0] if self._is_written(found[0]) else "<today>", plain)
            dated |= plain != text
            return _TIME.sub(lambda found: self._time(found, "<today>" in plain), plain)

        value = with_texts(self._numbers(value), mask)
        return (
            with_texts(
                value, lambda text: _WEEKDAY.sub("<weekday>", text) if len(text) < 12 or "<today>" in text else text
            )
            if dated
            else value
        )

    def _numbers(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._numbers(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._numbers(item) for item in value]
        found = _EPOCH.fullmatch(str(value)) if is_number(value) else None
        return value if found is None or self._epoch(found) == found[0] else self._epoch(found)

    def _shift(self, seconds: float, step: int) -> int | None:
        """The multiple of `step` by which a time is ahead of the present."""
        shift = int((seconds - self._since) // step * step)
        return shift if seconds - shift <= time.time() + 1 else None

    def _epoch(self, found: re.Match[str]) -> str:
        unit = {3: "milliseconds", 6: "microseconds", 9: "nanoseconds"}.get(
            len(found[2] or "") * (found[2] or "").isdigit(), "seconds"
        )
        return (
            f"<now in {unit}>" if self._shift(int(found[1]), _DAY) == 0 and not self._is_written(found[0]) else found[0]
        )

    def _moment(self, found: re.Match[str]) -> str:
        minute, second, _, zone = found.groups("")
        if (seconds := moment(minute + second + zone)) is None or self._is_written(minute + second):
            return found[0]
        local = 0 if zone else time.localtime().tm_gmtoff
        form = f"date{minute[10]}{'time' if second else 'minute'}{zone}"
        if 0 in (self._shift(seconds, _DAY), self._shift(seconds - local, _DAY)):
            return f"<now, as {form}>"
        # A constant seldom has seconds. A time that is reckoned from the present, such as an expiry, has.
        shift = self._shift(seconds, _HOUR)
        if shift is not None and abs(shift) < 400 * _DAY and (second not in ("", ":00") or found[3]):
            return f"<now {shift // _HOUR:+} h, as {form}>"
        return f"<about today>{found[0][10:]}" if zone and abs(seconds - time.time()) < 1.5 * _DAY else found[0]

    def _time(self, found: re.Match[str], beside_the_date: bool) -> str:
        hour, minute, second = (int(one or 0) for one in found.groups())
        is_now = self._shift(hour * _HOUR + minute * 60 + second, _QUARTER) is not None
        return "<time>" if is_now and (second or beside_the_date) and not self._is_written(found[0]) else found[0]
