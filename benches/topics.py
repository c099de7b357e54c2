"""The Python half of applications.rs: topics.py FOLDER KIND PREFIX."""

import asyncio
import json
import sys
import time

import diarchy
from diarchy import aio

folder, kind, prefix = sys.argv[1:]


async def read() -> int:
    return sum([1 async for _ in aio.Client(folder).tail(topic=prefix)])


start = time.perf_counter()
if kind == "asyncio":
    count = asyncio.run(read())
else:
    count = sum(1 for _ in diarchy.Client(folder).tail(topic=prefix))
print(json.dumps([count, time.perf_counter() - start]))
