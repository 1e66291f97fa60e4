"""Amounts of money. An amount is an integer of any size, in minor units such as cents. All arithmetic is exact."""

import re
from datetime import date
from fractions import Fraction
from typing import Literal

DECIMALS = {"EUR": 2, "INR": 2, "JPY": 0, "KWD": 3, "USD": 2}

# Whole units of each currency for one euro. The figures are made up.
RATES = {
    date(2025, 3, 3): {"INR": "90.5", "JPY": "160", "KWD": "0.32", "USD": "1.05"},
    date(2025, 3, 7): {"JPY": "162.5", "USD": "1.08"},
    date(2025, 3, 5): {"INR": "92", "JPY": "161", "USD": "1.06"},
    date(2025, 3, 12): {"KWD": "0.336", "USD": "1.10"},
}


def parse_money(text: str, style: Literal["en", "de", "in"] = "en") -> dict:
    """Read a text such as "USD 1,234.50", and return {"currency", "amount"}. Raise ValueError for any other form.

    The text is a key of DECIMALS and a number, in either order, with one space between them and nothing around
    them. It is negative if "-" stands directly before the number, or if the whole is in round brackets; not both.

    The number is a whole part and, optionally, a decimal mark with at least one and at most the currency's DECIMALS
    digits. The whole part is "0", or ASCII digits that do not start with 0; it either has no group marks or has
    them all. Styles "en" and "in" have the decimal mark "." and the group mark ","; "de" swaps the two. Groups are
    threes from the right, the leftmost having 1 to 3 digits. In style "in", only the rightmost is a three: the
    others are twos, the leftmost having 1 or 2 digits.
    """
    bracketed = text.startswith("(") and text.endswith(")")
    currency, _, number = (text[1:-1] if bracketed else text).partition(" ")
    if currency not in DECIMALS:
        currency, number = number, currency
    if style == "de":
        number = number.translate(str.maketrans(".,", ",."))
    grouped = r"[0-9]?(?:,[0-9]{2})*,[0-9]{3}" if style == "in" else r"[0-9]{0,2}(?:,[0-9]{3})+"
    match = re.fullmatch(rf"(-?)(0|[1-9](?:[0-9]*|{grouped}))(?:\.([0-9]+))?", number)
    if match is None or currency not in DECIMALS:
        raise ValueError("This is not an amount of money.")
    minus, whole, fraction = match.groups("")
    if len(fraction) > DECIMALS[currency] or (minus and bracketed):
        raise ValueError("There are too many decimals, or two signs.")
    amount = int(whole.replace(",", "") + fraction.ljust(DECIMALS[currency], "0"))
    return {"currency": currency, "amount": -amount if minus or bracketed else amount}


def convert_money(amount: int, source: str, target: str, day: date) -> dict:
    """Convert an amount from one key of DECIMALS to another, and return {"amount", "rate_day"}.

    Both rates come from one day of RATES: the latest that has both currencies, is not after `day`, and is at most
    6 days before it. Every day of RATES has the euro, at 1. Round only once, to the target's minor unit, halves to
    the even integer. rate_day is written "2025-03-03". If source and target are the same, no rate is needed: the
    amount is unchanged and rate_day is None. Raise ValueError for an unknown currency, or if there is no such day.
    """
    if source not in DECIMALS or target not in DECIMALS:
        raise ValueError("Unknown currency.")
    if source == target:
        return {"amount": amount, "rate_day": None}
    for quoted in sorted(RATES, reverse=True):
        rates = {"EUR": 1, **RATES[quoted]}
        if 0 <= (day - quoted).days <= 6 and source in rates and target in rates:
            euros = Fraction(amount, 10 ** DECIMALS[source]) / Fraction(rates[source])
            return {
                "amount": round(euros * Fraction(rates[target]) * 10 ** DECIMALS[target]),
                "rate_day": quoted.isoformat(),
            }
    raise ValueError("There is no recent rate.")


def allocate_capped(total: int, weights: list[int], caps: list[int | None]) -> list[int]:
    """Share out a total in proportion to weights, giving nobody more than their cap (None: no cap).

    Each exact share is the lesser of the cap and weight * level, for a common level at which the shares add up to
    the total. So a weight of 0 gets nothing. Round each share down, then give the units that are left, one each, to
    the shares that lost the most by rounding; of equals, first to the greater weight, then to the earlier position.
    A negative total gives the negatives of the shares of its absolute value. A total of 0 gives all zeros.
    Raise ValueError if the lists differ in length, if a weight or a cap is negative, or if there is no such level.
    """
    if len(weights) != len(caps) or any(number is not None and number < 0 for number in weights + caps):
        raise ValueError("Each weight needs a cap, and neither may be negative.")
    shares = [0] * len(weights)
    sharing = {index for index, weight in enumerate(weights) if weight}
    left = abs(total)
    while left:
        if not sharing:
            raise ValueError("The total does not fit under the caps.")
        level = Fraction(left, sum(weights[index] for index in sharing))
        full = {index for index in sharing if caps[index] is not None and weights[index] * level > caps[index]}
        for index in full or sharing:
            shares[index] = caps[index] if full else weights[index] * level
            left -= shares[index]
        sharing -= full
    rounded = [int(share) for share in shares]
    by_loss = sorted(range(len(shares)), key=lambda index: (rounded[index] - shares[index], -weights[index]))
    for index in by_loss[: abs(total) - sum(rounded)]:
        rounded[index] += 1
    return [-share for share in rounded] if total < 0 else rounded
