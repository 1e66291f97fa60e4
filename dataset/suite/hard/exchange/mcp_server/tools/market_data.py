"""Auctions and charts. These tools keep no state, and their arithmetic is exact."""

from fractions import Fraction
from typing import Literal

from pydantic import BaseModel, Field

MAX_BARS = 50


class AuctionOrder(BaseModel):
    side: Literal["buy", "sell"]
    quantity: int = Field(ge=1)
    limit: int | None = None  # None accepts any price; a limit may be 0 or negative


class Tick(BaseModel):
    id: int
    time: int  # may be negative
    price: int
    quantity: int = Field(ge=0)


def auction_price(orders: list[AuctionOrder], reference: int) -> dict:
    """Find the one price at which an opening auction trades, and return {"price", "volume", "fills"}.

    At a price, demand totals the buys with no limit or a limit at or above it, and supply the sells with no limit or
    a limit at or below it. The volume is the lesser of the two, and the surplus is demand minus supply.
    The candidates are the orders' limits, or just the reference if there is no limit at all. Keep those with the
    most volume, and of these, those with the least absolute surplus. If all that are kept have a positive surplus,
    the price is the highest; if all have a negative one, the lowest. Otherwise it is the reference, raised to the
    lowest or lowered to the highest of them if it lies outside. If no candidate has any volume, the price is None.

    `volume` is that at the price (0 for None), and `fills` has the quantity traded by each order, in the given order.
    On each side, the volume goes first to orders with no limit, then by best limit (highest buy, lowest sell), then
    by position, each order being filled as far as possible.
    """

    def totals(price):
        demand = sum(o.quantity for o in orders if o.side == "buy" and (o.limit is None or o.limit >= price))
        supply = sum(o.quantity for o in orders if o.side == "sell" and (o.limit is None or o.limit <= price))
        return min(demand, supply), demand - supply

    def merit(price):
        volume, surplus = totals(price)
        return volume, -abs(surplus)

    candidates = {order.limit for order in orders if order.limit is not None} or {reference}
    best = max(map(merit, candidates))
    kept = {price: totals(price)[1] for price in candidates if merit(price) == best}
    if all(surplus > 0 for surplus in kept.values()):
        price = max(kept)
    elif all(surplus < 0 for surplus in kept.values()):
        price = min(kept)
    else:
        price = min(max(reference, min(kept)), max(kept))

    volume, _ = totals(price)
    fills = [0] * len(orders)
    for side in ("buy", "sell"):
        own = [index for index, order in enumerate(orders) if order.side == side]
        limited = [index for index in own if orders[index].limit is not None]
        limited.sort(key=lambda index: orders[index].limit, reverse=side == "buy")
        left = volume
        for index in [index for index in own if index not in limited] + limited:
            fills[index] = min(left, orders[index].quantity)
            left -= fills[index]
    return {"price": price if volume else None, "volume": volume, "fills": fills}


def price_bars(ticks: list[Tick], width: int) -> list[dict]:
    """Sum up a feed of ticks as bars, {"start", "open", "high", "low", "close", "volume", "average"}, oldest first.

    Of ticks with the same id only the last in the feed counts, and not even that one if its quantity is 0. Those
    that count are ordered by time, and at equal times by where their id first appeared in the feed.
    A bar starts at a multiple of width and holds the ticks from then until just before the next. `open` and `close`
    are its first and last prices, `volume` its total quantity, and `average` its mean price weighted by quantity,
    rounded to an integer, halves to the even one. Bars run without a gap from the first tick's to the last tick's:
    one without ticks has the previous close for all four prices, volume 0 and average None. No ticks give [].
    Raise ValueError if width is less than 1, or if there would be more than MAX_BARS bars.
    """
    if width < 1:
        raise ValueError("The width must be positive.")
    latest = {tick.id: tick for tick in ticks}
    groups = {}
    for tick in sorted(latest.values(), key=lambda tick: tick.time):
        if tick.quantity:
            groups.setdefault(tick.time // width, []).append(tick)
    if not groups:
        return []
    if max(groups) - min(groups) >= MAX_BARS:
        raise ValueError("There are too many bars.")
    bars = []
    for number in range(min(groups), max(groups) + 1):
        group = groups.get(number, [])
        prices = [tick.price for tick in group] or [bars[-1]["close"]]
        volume = sum(tick.quantity for tick in group)
        average = round(Fraction(sum(tick.price * tick.quantity for tick in group), volume)) if group else None
        bar = {"start": number * width, "open": prices[0], "high": max(prices), "low": min(prices), "close": prices[-1]}
        bars.append({**bar, "volume": volume, "average": average})
    return bars
