"""Lets an asyncio loop wait for the Rust client's operations, with no thread of its own."""

import asyncio
import itertools
import weakref
from typing import TypeVar

from ._native import Notifier, Operation

T = TypeVar("T")


class _Reactor:
    def __init__(self) -> None:
        self.notifier = Notifier()
        self.waiting: dict[int, asyncio.Future[None]] = {}

    def wake(self) -> None:
        for key in self.notifier.take_keys():
            woken = self.waiting.get(key)
            if woken is not None and not woken.done():
                woken.set_result(None)


_keys = itertools.count()
_reactors: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Reactor]
_reactors = weakref.WeakKeyDictionary()


async def finish(operation: Operation[T]) -> T:
    loop, key = asyncio.get_running_loop(), next(_keys)
    reactor = _reactors.get(loop)
    if reactor is None:
        reactor = _reactors[loop] = _Reactor()
        loop.add_reader(reactor.notifier.fileno(), reactor.wake)
    try:
        while (outcome := operation.poll(reactor.notifier, key)) is None:
            woken = reactor.waiting[key] = loop.create_future()
            await woken
        return outcome[0]
    finally:
        reactor.waiting.pop(key, None)
        operation.cancel()
