"""The exchange's first stage: it numbers the orders, and holds each member to its limit."""

import json
import re
from typing import Any

import diarchy

ORDER = re.compile(rb"(?:buy|sell) ([1-9]\d{0,8}) at ([1-9]\d{0,8}) for [1-9]\d{0,4}s")


class Risk(diarchy.Application):
    def __init__(self) -> None:
        self.limits: dict[str, int] = {}
        self.used: dict[str, int] = {}
        self.count = 0

    def configure(self, settings: dict[str, Any]) -> None:
        self.limits = {member: int(limit) for member, limit in settings.get("limits", {}).items()}

    def apply(self, message: bytes) -> str:
        member = self.context.sender or ""
        if message == b"open":
            if member != "operator":
                return "rejected: only the operator opens the market"
            self.output(message)
            return "ok"
        order = ORDER.fullmatch(message)
        if not order:
            return "rejected: write an order such as `buy 10 at 99 for 60s`"
        value = int(order[1]) * int(order[2])
        used, limit = self.used.get(member, 0), self.limits.get(member, 0)
        if used + value > limit:
            return f"rejected: {member} has {limit - used} left"
        self.used[member] = used + value
        self.count += 1
        self.output(b"%d %s" % (self.count, message))
        return f"order {self.count}"

    def snapshot(self) -> str:
        return json.dumps([self.used, self.count])

    def restore(self, state: bytes) -> None:
        self.used, self.count = json.loads(state)


if __name__ == "__main__":
    Risk().run()
