"""A limit order book for one product. Prices and quantities are integers. A tool that raises changes nothing."""

from dataclasses import dataclass
from typing import Literal

Side = Literal["buy", "sell"]
PRICES = range(1, 100001)
QUANTITIES = range(1, 1001)


@dataclass
class Order:
    id: int
    trader: str  # any text, matched exactly
    side: Side
    price: int
    remaining: int  # all that is unfilled, shown or not; never 0 in the queue
    peak: int | None  # the most that is shown at once; None shows everything
    shown: int

    def refill(self) -> None:
        self.shown = self.remaining if self.peak is None else min(self.peak, self.remaining)


@dataclass(frozen=True)
class Trade:
    buyer: str
    seller: str
    price: int
    quantity: int


class Exchange:
    """A buy and a sell cross if the buy's price is at least the sell's. The best buy is the highest, the best sell the lowest."""

    def __init__(self) -> None:
        self.queue: list[Order] = []  # the resting orders of both sides; at one price, the earlier in the list is first
        self.trades: list[Trade] = []  # oldest first
        self.last_id = 0

    def submit_order(
        self,
        trader: str,
        side: Side,
        price: int,
        quantity: int,
        policy: Literal["rest", "immediate", "all_or_none"] = "rest",
        peak: int | None = None,
    ) -> dict:
        """Match a new order against the queue, and return {"order_id", "fills", "cancelled", "resting"}.

        The order takes the id last_id + 1, which is stored, whatever happens next. While it has quantity left, it
        meets the first order at the best price among those of the other side that it crosses. If that is the same
        trader's, it is removed from the queue and its id is appended to `cancelled`. Otherwise the two trade, at the
        resting order's price, the lesser of its `shown` and the quantity left: this comes off its `shown` and its
        `remaining`, a Trade is appended to trades, and {"order_id": the resting order's, "price", "quantity"} to
        `fills`. A resting order with nothing remaining is removed. One that only shows nothing is refilled and moved
        to the end of the queue, where the new order may meet it again. The new order's peak does not limit its fills.

        With the policy "rest", what is left joins the end of the queue, refilled; `resting` is that quantity, and
        otherwise 0. "immediate" drops it. With "all_or_none", if anything would be left, then queue and trades stay
        as they were, and both lists are empty.
        Raise ValueError unless price is in PRICES, quantity is in QUANTITIES, and peak is None or from 1 to quantity.
        """
        if price not in PRICES or quantity not in QUANTITIES or (peak is not None and not 1 <= peak <= quantity):
            raise ValueError("The order is out of range.")
        self.last_id += 1
        result = {"order_id": self.last_id, "fills": [], "cancelled": [], "resting": 0}
        buying = side == "buy"

        def crossed():
            return [o for o in self.queue if o.side != side and (o.price <= price if buying else o.price >= price)]

        if policy == "all_or_none" and sum(o.remaining for o in crossed() if o.trader != trader) < quantity:
            return result
        while quantity and crossed():
            maker = (min if buying else max)(crossed(), key=lambda order: order.price)
            if maker.trader == trader:
                self.queue.remove(maker)
                result["cancelled"].append(maker.id)
                continue
            size = min(quantity, maker.shown)
            quantity -= size
            maker.shown -= size
            maker.remaining -= size
            buyer, seller = (trader, maker.trader) if buying else (maker.trader, trader)
            self.trades.append(Trade(buyer, seller, maker.price, size))
            result["fills"].append({"order_id": maker.id, "price": maker.price, "quantity": size})
            if not maker.shown:
                self.queue.remove(maker)
                if maker.remaining:
                    maker.refill()
                    self.queue.append(maker)
        if quantity and policy == "rest":
            order = Order(self.last_id, trader, side, price, quantity, peak, quantity)
            order.refill()
            self.queue.append(order)
            result["resting"] = quantity
        return result

    def amend_order(self, order_id: int, price: int | None = None, remaining: int | None = None) -> dict:
        """Change a resting order's price or remaining quantity; None keeps the value. Return {"status", "shown", "ahead"}.

        The status is the first that applies:
        "unknown": no order in the queue has this id.
        "cancelled": remaining is 0. The order is removed.
        "would_cross": at the new price it would cross a resting order, even its trader's own. Nothing changes.
        "requeued": the price differs, or the quantity grows. It is refilled and moves to the end of the queue.
        "kept": it keeps its place, and its `shown` is lowered to the remaining quantity if it was more.
        For the last three, `shown` is the order's afterwards, and `ahead` is the total shown by the orders of its side
        that are then before it: at a better price, or at its price and earlier. For the first two, both are None.
        Before anything else, raise ValueError for a price not in PRICES, or a remaining neither 0 nor in QUANTITIES.
        """
        if (price is not None and price not in PRICES) or (remaining and remaining not in QUANTITIES):
            raise ValueError("The change is out of range.")
        order = next((order for order in self.queue if order.id == order_id), None)
        if order is None:
            return {"status": "unknown", "shown": None, "ahead": None}
        if remaining == 0:
            self.queue.remove(order)
            return {"status": "cancelled", "shown": None, "ahead": None}
        price, remaining = price or order.price, remaining or order.remaining
        buying = order.side == "buy"
        if any(o.side != order.side and (o.price <= price if buying else o.price >= price) for o in self.queue):
            status = "would_cross"
        elif price != order.price or remaining > order.remaining:
            status = "requeued"
            self.queue.remove(order)
            order.price, order.remaining = price, remaining
            order.refill()
            self.queue.append(order)
        else:
            status = "kept"
            order.remaining, order.shown = remaining, min(order.shown, remaining)
        ranked = sorted((o for o in self.queue if o.side == order.side), key=lambda o: o.price, reverse=buying)
        return {"status": status, "shown": order.shown, "ahead": sum(o.shown for o in ranked[: ranked.index(order)])}

    def book_depth(self, levels: int = 5, step: int = 1) -> dict:
        """Return {"buy", "sell", "spread"}: the best `levels` price levels of each side, the best first.

        An order's level is its price rounded to a multiple of step, down for a buy (even to 0) and up for a sell.
        A level is {"price", "shown", "cumulative", "order_ids"}: the total that its orders show; that total together
        with those of the better levels; and its orders' ids, in the order in which they would first trade.
        `spread` is the best sell's own price minus the best buy's, or None if a side is empty.
        Raise ValueError if levels is negative or step is less than 1.
        """
        if levels < 0 or step < 1:
            raise ValueError("The levels or the step are out of range.")
        depth, best = {}, {}
        for side in ("buy", "sell"):
            rows, cumulative = {}, 0
            for order in sorted(
                (o for o in self.queue if o.side == side), key=lambda o: o.price, reverse=side == "buy"
            ):
                best.setdefault(side, order.price)
                price = order.price - order.price % step if side == "buy" else order.price + -order.price % step
                row = rows.setdefault(price, {"price": price, "shown": 0, "order_ids": []})
                cumulative += order.shown
                row["shown"] += order.shown
                row["cumulative"] = cumulative
                row["order_ids"].append(order.id)
            depth[side] = list(rows.values())[:levels]
        return {**depth, "spread": best["sell"] - best["buy"] if len(best) == 2 else None}

    def position_report(self, trader: str, mark: int | None = None) -> dict:
        """Replay a trader's trades at average cost, and return {"position", "basis", "realised", "unrealised"}.

        `position` is the units bought minus those sold. `basis` is never negative: it is what the open position was
        bought for, or, if it is short, sold for. A trade against the position first closes n units of it, as many
        as it can. That takes basis * n // abs(position) out of the basis, and realises the difference between this
        and n * price, positive for a profit. All other units of a trade add units * price to the basis.
        `unrealised` is what closing the whole position at the price `mark` would realise. Any integer is a mark;
        None means the price of the exchange's latest trade, whoever made it. A trader without trades gets four zeros.
        """
        position = basis = realised = unrealised = 0
        for trade in self.trades:
            if trader not in (trade.buyer, trade.seller):
                continue
            direction = 1 if trade.buyer == trader else -1
            closed = min(trade.quantity, max(-direction * position, 0))
            if closed:
                released = basis * closed // abs(position)
                basis -= released
                realised += direction * (released - closed * trade.price)
            basis += (trade.quantity - closed) * trade.price
            position += direction * trade.quantity
        if position:
            value = position * (self.trades[-1].price if mark is None else mark)
            unrealised = value - basis if position > 0 else value + basis
        return {"position": position, "basis": basis, "realised": realised, "unrealised": unrealised}
