"""Counts its messages, and answers queries well or badly, as it is asked to."""

import sys
import time

count = 0
while header := sys.stdin.buffer.readline():
    word, length = header.split()
    body = sys.stdin.buffer.read(int(length))
    kind, answer = b"ok", b""
    match word, body:
        case b"context", _:
            continue
        case b"configure", _:
            answer = b"context"
        case b"restore", _:
            count = int(body)
        case (b"query", b"crash") | (b"apply", b"poison"):
            sys.exit(1)
        case b"apply", _:
            count += 1
        case b"query", b"hang":
            time.sleep(600)
        case b"query", b"refuse":
            kind, answer = b"error", b"no such \x1b[2J book"
        case b"query", b"output":
            kind = b"output"
        case b"query", b"most" | b"huge":
            answer = b"x" * (2**20 + (body == b"huge"))
        case _:
            answer = b"%d" % count
    sys.stdout.buffer.write(b"%s %d\n%s" % (kind, len(answer), answer))
    sys.stdout.buffer.flush()
