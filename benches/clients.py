"""The Python half of clients.rs: clients.py FOLDER KIND COUNT SIZE WINDOW."""

import asyncio
import json
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import diarchy
from diarchy import aio

costs: list[tuple[float, float]] = []


@contextmanager
def timed() -> Iterator[None]:
    start, before = time.perf_counter(), time.process_time()
    yield
    costs.append((time.perf_counter() - start, time.process_time() - before))


def blocking(folder: str, count: int, message: bytes, window: int) -> int:
    client = diarchy.Client(folder)
    session, tickets = client.session(), deque[diarchy.Ticket]()
    with timed():
        for _ in range(count):
            tickets.append(session.submit(message))
            if len(tickets) == window:
                tickets.popleft().wait()
        for ticket in tickets:
            ticket.wait()
    with timed():
        return sum(len(output.data) for output in client.tail())


async def asynchronous(folder: str, count: int, message: bytes, window: int) -> int:
    client = aio.Client(folder)
    session, tickets = await client.session(), deque[aio.Ticket]()
    with timed():
        for _ in range(count):
            tickets.append(await session.submit(message))
            if len(tickets) == window:
                await tickets.popleft()
        for ticket in tickets:
            await ticket
    with timed():
        return sum([len(output.data) async for output in client.tail()])


def main() -> None:
    folder, kind = sys.argv[1:3]
    count, size, window = map(int, sys.argv[3:])
    load = (folder, count, b"x" * size, window)
    read = asyncio.run(asynchronous(*load)) if kind == "asyncio" else blocking(*load)
    assert read == count * size
    print(json.dumps(costs))


if __name__ == "__main__":
    main()
