"""Reminders, to show the context, topics and timers in plain frames.

`in ID MILLISECONDS` sets one, `drop ID` cancels it, and `say TOPIC TEXT` outputs the text.
It has no state of its own, since the node keeps the timers.
"""

import json
import sys
from typing import Any


def write(word: str, text: str) -> None:
    body = text.encode()
    sys.stdout.buffer.write(b"%s %d\n%s" % (word.encode(), len(body), body))


def output(topic: str, text: str) -> None:
    write("topic", topic)
    write("output", text)


def apply(message: str, context: dict[str, Any]) -> str:
    match message.split(" ", 2):
        case ["in", name, delay] if delay.isdecimal() and len(delay) < 16:
            due = context["time_us"] + 1000 * int(delay)
            write("timer", f"{name} {due}")
            output("set/", f"{name} {due}")
        case ["drop", name]:
            write("cancel", name)
        case ["say", topic, text]:
            output(topic, text)
        case _:
            return "rejected: write `in ID MILLISECONDS`, `drop ID` or `say TOPIC TEXT`"
    return f"ok {context['index']} {context['sender']}"


def fire(name: str, context: dict[str, Any]) -> None:
    output("due/", f"{name} {context['time_us']}")


def main() -> None:
    context: dict[str, Any] = {}
    while header := sys.stdin.buffer.readline():
        request, length = header.split()
        body = sys.stdin.buffer.read(int(length)).decode(errors="replace")
        if request == b"context":
            context = json.loads(body)
            continue
        if request == b"apply":
            write("ok", apply(body, context))
        elif request == b"fire":
            fire(body, context)
            write("ok", "")
        else:
            write("ok", "context" if request == b"configure" else "")
        sys.stdout.buffer.flush()


main()
