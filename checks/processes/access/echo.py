"""Gives each message as an output after its sender's name, which is also the topic."""

import json
import sys


def write(kind: bytes, body: bytes = b"") -> None:
    sys.stdout.buffer.write(b"%s %d\n%s" % (kind, len(body), body))
    sys.stdout.buffer.flush()


sender = b""
for head in sys.stdin.buffer:
    request, length = head.split()
    body = sys.stdin.buffer.read(int(length))
    if request == b"context":
        sender = json.loads(body)["sender"].encode()
        continue
    if request == b"apply":
        write(b"topic", sender)
        write(b"output", sender + b" " + body)
    write(b"ok", b"context" if request == b"configure" else b"")
