"""The application of the tests: it adds up numbers, and prints as a careless program does."""

import os
from typing import Any

from diarchy import Application


class Ledger(Application):
    total = 0
    limit = 0

    def apply(self, message: bytes) -> str:
        print("applying", message)
        os.write(1, b"a library writes here\n")
        self.output(message)
        if int(message) > self.limit:
            return "too much"
        self.total += int(message)
        self.output(f"Σ {self.total}")
        return "ok"

    def query(self, query: bytes) -> str:
        return str({b"total": self.total}[query])

    def snapshot(self) -> str:
        return str(self.total)

    def restore(self, state: bytes) -> None:
        self.total = int(state)

    def configure(self, settings: dict[str, Any]) -> None:
        self.limit = settings.get("limit", 0)


if __name__ == "__main__":
    Ledger().run()
