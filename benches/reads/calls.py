"""The Python half of the benchmark: calls.py FOLDER SECONDS WORK ARGUMENT."""

import asyncio
import json
import os
import sys
import time
from collections.abc import Iterator

import diarchy
from diarchy import aio

folder, seconds, work, argument = sys.argv[1:]
value = argument.encode()
IN_FLIGHT = 256 if work in ("submit_once", "query", "put", "get") else 1
rates: list[float] = []


def turns() -> Iterator[None]:
    start, count, span = time.perf_counter(), 0, float(seconds)
    while count == 0 or time.perf_counter() < start + span:
        count += 1
        yield


def arguments() -> list[str | bytes]:
    if work == "submit_once":
        return [os.urandom(8), value]
    if work == "put":
        return ["k", value]
    return ["k" if work == "get" else argument]


def blocking() -> None:
    client = diarchy.Client(folder)
    client.get("k")
    if work == "follow":
        changes = client.follow(argument)
        next(changes)
    start, count = time.perf_counter(), 0
    for _ in turns():
        if work == "lease":
            with client.contend(argument, "one") as lease:
                assert lease.next_change(30)
        elif work == "delete":
            client.put(argument, b"x")
            assert client.delete(argument)
        elif work == "follow":
            client.put(argument, b"x")
            next(changes)
        else:
            getattr(client, work)(*arguments())
        count += 1
    rates.append(count / (time.perf_counter() - start))


async def together() -> None:
    client = aio.Client(folder)
    await client.get("k")
    if work == "follow":
        changes = client.follow(argument)
        await anext(changes)
    start, shared = time.perf_counter(), turns()

    async def task() -> int:
        count = 0
        for _ in shared:
            if work == "lease":
                async with client.contend(argument, "one") as lease:
                    assert await lease.next_change(30)
            elif work == "delete":
                await client.put(argument, b"x")
                assert await client.delete(argument)
            elif work == "follow":
                await client.put(argument, b"x")
                await anext(changes)
            else:
                await getattr(client, work)(*arguments())
            count += 1
        return count

    counts = await asyncio.gather(*(task() for _ in range(IN_FLIGHT)))
    rates.append(sum(counts) / (time.perf_counter() - start))


blocking()
asyncio.run(together())
print(json.dumps(rates))
