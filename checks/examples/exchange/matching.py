"""The exchange's second stage: one book, with an opening auction and orders that expire."""

import json
from dataclasses import astuple, dataclass

import diarchy


@dataclass
class Order:
    id: int
    member: str
    side: str
    size: int
    price: int
    expires_us: int


class Matching(diarchy.Application):
    def __init__(self) -> None:
        self.is_open = False
        self.orders: list[Order] = []

    def apply(self, message: bytes) -> str:
        self.expire()  # A message may come between a timer's time and its `fire`.
        if message == b"open":
            self.is_open = True
            prices = sorted(order.price for order in self.orders)
            self.match(auction_price=max(prices, key=self.volume_at, default=None))
            return "ok"
        id, side, size, _, price, _, life = message.decode().split()
        expires_us = self.context.time_us + int(life.removesuffix("s")) * 1_000_000
        order = Order(int(id), self.context.sender or "", side, int(size), int(price), expires_us)
        self.orders.append(order)
        self.set_timer(str(order.id), expires_us)
        self.report(order, "accepted")
        if self.is_open:
            self.match()
        return "ok"

    def fire(self, id: str) -> None:
        self.expire()

    def query(self, query: bytes) -> str:
        if query != b"book":
            raise ValueError("the only query is `book`")
        book = self.ranked("buy") + self.ranked("sell")
        return ", ".join(f"{it.side} {it.size} at {it.price}" for it in book) or "empty"

    def expire(self) -> None:
        now_us = self.context.time_us
        for order in [it for it in self.orders if it.expires_us <= now_us]:
            self.report(order, f"expired with {order.size} left")
            self.remove(order)

    def match(self, auction_price: int | None = None) -> None:
        while (bids := self.ranked("buy")) and (asks := self.ranked("sell")):
            bid, ask = bids[0], asks[0]
            if bid.price < ask.price:
                return
            resting = bid if bid.id < ask.id else ask
            size, price = min(bid.size, ask.size), auction_price or resting.price
            self.output(f"trade {size} at {price}", topic="trades/")
            for order in bid, ask:
                order.size -= size
                self.report(order, f"filled {size} at {price}")
                if order.size == 0:
                    self.remove(order)

    def ranked(self, side: str) -> list[Order]:
        """By price, and then by time."""
        orders = [it for it in self.orders if it.side == side]
        return sorted(orders, key=lambda it: (-it.price if side == "buy" else it.price, it.id))

    def volume_at(self, price: int) -> int:
        demand = sum(it.size for it in self.orders if it.side == "buy" and it.price >= price)
        supply = sum(it.size for it in self.orders if it.side == "sell" and it.price <= price)
        return min(demand, supply)

    def report(self, order: Order, event: str) -> None:
        self.output(f"order {order.id} {event}", topic=f"reports/{order.member}/")

    def remove(self, order: Order) -> None:
        self.orders.remove(order)
        self.cancel_timer(str(order.id))

    def snapshot(self) -> str:
        return json.dumps([self.is_open, [astuple(order) for order in self.orders]])

    def restore(self, state: bytes) -> None:
        self.is_open, orders = json.loads(state)
        self.orders = [Order(*fields) for fields in orders]


if __name__ == "__main__":
    Matching().run()
