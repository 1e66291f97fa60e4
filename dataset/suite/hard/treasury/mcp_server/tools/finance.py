"""Interest and gains. Amounts are integers of any size, in minor units, and all arithmetic is exact.

A rate is in basis points a year: 10000 is 100%.
"""

import calendar
import math
from datetime import date
from fractions import Fraction
from typing import Literal

from pydantic import BaseModel


class Deal(BaseModel):
    day: date
    side: Literal["buy", "sell"]
    units: int
    price: int
    fee: int = 0


def accrued_interest(
    principal: int, rate: int, start: date, end: date, basis: Literal["ACT/360", "ACT/ACT", "30E/360", "30U/360"]
) -> dict:
    """Return {"days", "interest"}: simple interest from start, included, to end, excluded.

    The interest is principal * rate * years, rounded once, halves away from zero; principal and rate may be negative.
    ACT/360: days are calendar days, each 1/360 of a year.
    ACT/ACT: days are calendar days, each 1/366 of a year if it lies in a leap year and otherwise 1/365.
    The other two count 360 days for each year, 30 for each month and 1 for each day by which the dates' numbers
    differ, each such day being 1/360 of a year, after changing the days of the month as follows.
    30E/360: a 31 becomes 30, in either date.
    30U/360, in this order: if both dates are the last of a February, end's day becomes 30; if start is the last of
    a February, its day becomes 30; if end's day is 31 and start's is now 30 or 31, end's becomes 30; if start's day
    is 31, it becomes 30.
    Raise ValueError if end is before start.
    """
    if end < start:
        raise ValueError("The period is reversed.")
    days = (end - start).days
    if basis in ("30E/360", "30U/360"):
        first, last = min(start.day, 30), end.day
        start_is_last, end_is_last = (
            (day.month, day.day) == (2, 28 + calendar.isleap(day.year)) for day in (start, end)
        )
        if basis == "30U/360" and start_is_last:
            first, last = 30, 30 if end_is_last else last
        if basis == "30E/360" or first == 30:
            last = min(last, 30)
        days = 360 * (end.year - start.year) + 30 * (end.month - start.month) + last - first
    years = Fraction(days, 360)
    if basis == "ACT/ACT":
        begun, ended = (
            day.year + Fraction((day - date(day.year, 1, 1)).days, 365 + calendar.isleap(day.year))
            for day in (start, end)
        )
        years = ended - begun
    exact = principal * Fraction(rate, 10000) * years
    rounded = math.floor(abs(exact) + Fraction(1, 2))
    return {"days": days, "interest": -rounded if exact < 0 else rounded}


def loan_schedule(principal: int, rate: int, months: int, skip: list[int]) -> dict:
    """Plan the repayment of a loan over months 1 to `months`, with no payment in the months listed in skip.

    The monthly rate r is a twelfth of the rate. The instalment is the exact amount whose payments, one at the end
    of each month m that is not skipped and each discounted by (1 + r) ** m, add up to the principal; rounded up.
    In each month, skipped or not, interest of balance * r, rounded with halves up, is first added to the balance.
    Then, unless the month is skipped, the instalment is paid, or the balance if that is less. The last month that
    is not skipped pays the whole balance instead. The schedule ends with the month that brings the balance to 0.

    Return {"instalment", "rows": [{"month", "interest", "payment", "balance": after the payment}, ...]}.
    Raise ValueError unless principal is positive, rate is from 0 to 10000, months is from 1 to 60, every entry of
    skip is from 1 to months (repeats are allowed), and at least one month is not skipped.
    """
    if principal < 1 or not 0 <= rate <= 10000 or months > 60:
        raise ValueError("The terms are out of range.")
    term = range(1, months + 1)
    paying = [month for month in term if month not in skip]
    if not paying or any(month not in term for month in skip):
        raise ValueError("There is no month to pay in, or a skipped month is outside the term.")
    monthly = Fraction(rate, 12 * 10000)
    instalment = math.ceil(principal / sum((1 + monthly) ** -month for month in paying))
    rows, balance = [], principal
    while balance:
        month = len(rows) + 1
        interest = math.floor(balance * monthly + Fraction(1, 2))
        balance += interest
        payment = balance if month == paying[-1] else min(instalment, balance) if month in paying else 0
        balance -= payment
        rows.append({"month": month, "interest": interest, "payment": payment, "balance": balance})
    return {"instalment": instalment, "rows": rows}


def realised_gains(deals: list[Deal]) -> dict:
    """Match sales to purchases, oldest first, and return {"short_term", "long_term", "units_held", "cost_held"}.

    Deals are taken in order of day; within a day all purchases come before all sales, and otherwise the given order
    holds. A purchase is a lot that costs units * price + fee. A sale brings in units * price - fee, which may be
    negative, and takes units from one lot after another. For each such piece of n units:
    its cost is (the lot's remaining cost * n) // (the lot's remaining units), and leaves the lot;
    its proceeds are (the sale's remaining proceeds * n) // (the sale's remaining units), and leave the sale.
    Proceeds minus cost are added to long_term if the sale is later than the lot's first anniversary (that of
    29 February is 28 February), and otherwise to short_term. The last two results total what remains in the lots.
    Raise ValueError if any deal has units below 1 or a negative price or fee, or sells more than is then held.
    """
    if any(deal.units < 1 or deal.price < 0 or deal.fee < 0 for deal in deals):
        raise ValueError("A deal is out of range.")
    lots = []
    gains = {"short_term": 0, "long_term": 0}
    for deal in sorted(deals, key=lambda deal: (deal.day, deal.side == "sell")):
        if deal.side == "buy":
            lots.append((deal.day, deal.units, deal.units * deal.price + deal.fee))
            continue
        wanted, proceeds = deal.units, deal.units * deal.price - deal.fee
        while wanted:
            if not lots:
                raise ValueError("More is sold than is held.")
            bought, units, cost = lots.pop(0)
            taken = min(wanted, units)
            piece_cost, piece_proceeds = cost * taken // units, proceeds * taken // wanted
            is_long = (deal.day.year, deal.day.month, deal.day.day) > (bought.year + 1, bought.month, bought.day)
            gains["long_term" if is_long else "short_term"] += piece_proceeds - piece_cost
            wanted, proceeds = wanted - taken, proceeds - piece_proceeds
            if taken < units:
                lots.insert(0, (bought, units - taken, cost - piece_cost))
    return {**gains, "units_held": sum(units for _, units, _ in lots), "cost_held": sum(cost for _, _, cost in lots)}
