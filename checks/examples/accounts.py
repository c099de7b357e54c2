"""An application in Python: accounts that may not be overdrawn.

diarchy init bank --app accounts --node a1=east@127.0.0.1:7000
diarchy node bank a1 -- python3 checks/examples/accounts.py
echo 'alice 50' | diarchy submit bank
"""

import json
import sys


class Accounts:
    """Takes `NAME AMOUNT`, and outputs the account's new balance."""

    def __init__(self) -> None:
        self.balances: dict[str, int] = {}
        self.overdraft = 0

    def apply(self, message: bytes) -> bytes:
        # A message that raises would stop every node, so a bad one gets a reply.
        try:
            name, amount = message.decode().split()
            balance = self.balances.get(name, 0) + int(amount)
        except ValueError:
            return b"rejected: write NAME AMOUNT"
        if not -self.overdraft <= balance < 2**63:
            return b"rejected: the balance would be out of bounds"
        self.balances[name] = balance
        write(b"output", f"{name} {balance}".encode())
        return b"ok"

    def answer(self, request: bytes, body: bytes) -> bytes:
        if request == b"apply":
            return self.apply(body)
        if request == b"snapshot":
            return json.dumps(self.balances).encode()
        if request == b"restore":
            self.balances = json.loads(body)
        elif request == b"configure":
            self.overdraft = int(json.loads(body).get("overdraft", 0))
        return b""


def write(word: bytes, body: bytes) -> None:
    sys.stdout.buffer.write(b"%s %d\n%s" % (word, len(body), body))


def main() -> None:
    accounts = Accounts()
    while header := sys.stdin.buffer.readline():
        request, length = header.split()
        write(b"ok", accounts.answer(request, sys.stdin.buffer.read(int(length))))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
