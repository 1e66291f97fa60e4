"""Volumes and cooking times."""

import math

MILLILITRES = {"ml": 1, "tsp": 5, "tbsp": 15, "cup": 240, "l": 1000}
MINUTES_PER_HALF_KILO = {"beef": 25, "chicken": 20, "pork": 35}
RESTING_MINUTES = 15


def convert_volume(amount: float, from_unit: str, to_unit: str) -> float:
    """Convert amount from one unit of MILLILITRES to another, without rounding.

    Raise ValueError if amount is not from 0 to 100000, or if a unit is not exactly a key of MILLILITRES.
    """
    if not 0 <= amount <= 100000:
        raise ValueError("The amount is out of range.")
    if from_unit not in MILLILITRES or to_unit not in MILLILITRES:
        raise ValueError("Unknown unit.")
    return amount * MILLILITRES[from_unit] / MILLILITRES[to_unit]


def roasting_minutes(meat: str, grams: int) -> int:
    """Return the meat's MINUTES_PER_HALF_KILO for each started 500 grams, plus RESTING_MINUTES.

    So 500 grams count once and 501 grams twice. Raise ValueError if meat is not exactly a key of
    MINUTES_PER_HALF_KILO, or if grams is not from 1 to 10000.
    """
    if meat not in MINUTES_PER_HALF_KILO:
        raise ValueError("Unknown meat.")
    if not 1 <= grams <= 10000:
        raise ValueError("The weight is out of range.")
    return math.ceil(grams / 500) * MINUTES_PER_HALF_KILO[meat] + RESTING_MINUTES


def format_minutes(minutes: int) -> str:
    """Write minutes as "45 min" below one hour, as "2 h" for whole hours, and otherwise as "1 h 5 min".

    Zero is "0 min". Raise ValueError if minutes is negative.
    """
    if minutes < 0:
        raise ValueError("A time cannot be negative.")
    hours, rest = divmod(minutes, 60)
    if hours == 0:
        return f"{rest} min"
    return f"{hours} h {rest} min" if rest else f"{hours} h"
