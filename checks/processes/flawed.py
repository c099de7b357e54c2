"""An application that numbers orders, with the flaw that its argument names."""

import json
import random
import sys
import time

FLAW = sys.argv[1]


class Orders:
    """`order` is given the next id. Any other message is only echoed."""

    def __init__(self) -> None:
        self.next_id = 1
        self.began = time.monotonic()

    def apply(self, message: bytes) -> bytes:
        if not message.startswith(b"order"):
            return message
        if FLAW == "crash":
            raise ValueError("an order at last")
        stamps = {
            "seconds": int(time.time()),
            "date": time.strftime("%F"),
            "elapsed": time.monotonic() - self.began > 1,
            "chance": random.random(),
            "rare": random.random() < 0.05,
            "hash-order": list({str(number) for number in range(20)}),
        }
        write(b"output", str(stamps.get(FLAW)).encode())
        self.next_id += 1
        return b"id %d" % (self.next_id - 1)

    def answer(self, request: bytes, body: bytes) -> bytes:
        if request == b"apply":
            return self.apply(body)
        if request == b"snapshot":
            self.next_id += FLAW == "snapshot-changes"
            return json.dumps(self.next_id).encode()
        if request == b"restore" and FLAW == "restore-adds":
            self.next_id += json.loads(body) - 1
        elif request == b"restore" and FLAW != "left-out":
            self.next_id = json.loads(body)
        elif request == b"configure" and FLAW == "configure-resets":
            self.next_id = 1
        elif request == b"configure" and FLAW == "settings":
            assert json.loads(body) == {"limit": 5}
        return b""


def write(word: bytes, body: bytes) -> None:
    sys.stdout.buffer.write(b"%s %d\n%s" % (word, len(body), body))


orders = Orders()
while header := sys.stdin.buffer.readline():
    name, length = header.split()
    write(b"ok", orders.answer(name, sys.stdin.buffer.read(int(length))))
    sys.stdout.buffer.flush()
