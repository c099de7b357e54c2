"""The Python half of reads.rs: reads.py FOLDER WORK SIZE."""

import asyncio
import json
import sys
import time
from collections.abc import Iterator

import diarchy
from diarchy import aio

SPAN = 0.5
folder, work, value = sys.argv[1], sys.argv[2], b"x" * int(sys.argv[3])
works: dict[str, list[str | bytes]] = {"query": ["best"], "put": ["k", value], "get": ["k"]}
arguments = works[work]
rates: list[float] = []


def turns() -> Iterator[None]:
    start, count = time.perf_counter(), 0
    while time.perf_counter() < start + SPAN:
        count += 1
        yield
    rates.append(count / (time.perf_counter() - start))


async def together() -> None:
    client = aio.Client(folder)
    await client.get("k")
    shared = turns()

    async def task() -> None:
        for _ in shared:
            await getattr(client, work)(*arguments)

    await asyncio.gather(*(task() for _ in range(256)))


blocking = diarchy.Client(folder)
blocking.get("k")
for _ in turns():
    getattr(blocking, work)(*arguments)
asyncio.run(together())
print(json.dumps(rates))
