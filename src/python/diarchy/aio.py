"""The client for asyncio. Its methods are those of `diarchy.Client`, and any may be cancelled."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterable

from . import _native
from ._native import Change, Item, KeyChange, LeaseStatus, Output, Position, Reply, Ticket
from ._reactor import finish
from ._shared import BaseClient, BaseLease, BaseSession, Data, is_failure

__all__ = ["Client", "Lease", "Session", "Tail", "Ticket"]


class Session(BaseSession):
    """A run of messages that commit once each, in the order in which their submits began."""

    def __init__(self, session: _native.Session) -> None:
        super().__init__(session)
        self._queue = asyncio.Lock()
        self._queued = 0

    async def submit(self, message: Data) -> Ticket:
        """Sends a message at once, and waits only while too much is unanswered.

        After any `Error` or a cancellation, the message has not been sent.
        """
        if not self._queued and (ticket := self._session.try_submit(message)) is not None:
            return ticket
        self._queued += 1
        try:
            async with self._queue:
                if self._queued == 1:
                    await asyncio.sleep(0)
                return await finish(self._session.start_submit(message))
        finally:
            self._queued -= 1

    async def __aenter__(self) -> "Session":
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


class Tail:
    """The outputs, in order, each once. It can be read on after `TimedOut` or a cancellation."""

    def __init__(self, tail: _native.Tail) -> None:
        self._tail = tail

    @property
    def position(self) -> Position | None:
        """Where a later tail should go on."""
        return self._tail.position

    def __aiter__(self) -> "Tail":
        return self

    async def __anext__(self) -> Output:
        if output := self._tail._next_if_ready():
            return output
        # Between pages, so that a reader that is far behind does not keep the loop to itself.
        await asyncio.sleep(0)
        if output := await finish(self._tail._start_next()):
            return output
        raise StopAsyncIteration

    def close(self) -> None:
        """Ends its connection."""
        self._tail.close()


class Lease(BaseLease):
    """One contender for one lease. A thread that needs no GIL renews it until it is released."""

    async def next_change(self, timeout: float = math.inf) -> Change | None:
        """Waits at most `timeout` seconds for the lease to be gained or lost."""
        return await finish(self._lease.next_change(timeout))

    async def release(self, *, failed: bool = False) -> None:
        """Frees the lease, and contends no more. `failed` counts a fault. Stop acting first."""
        await finish(self._lease.release(failed))

    async def __aenter__(self) -> "Lease":
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await self.release(failed=is_failure(kind))


class Client(BaseClient):
    """A way into one cluster, which tasks may share."""

    async def session(self, name: str | int | None = None) -> Session:
        """Opens a new session, or takes over the one with this name or id."""
        return Session(await finish(self._client.session(name)))

    async def submit_once(self, key: Data, message: Data) -> Reply:
        """Commits the message unless the key has been used. After `TimedOut`, call it again."""
        return await finish(self._client.submit_once(key, message))

    def tail(
        self,
        after: Position | str | None = None,
        *,
        follow: bool = False,
        node: str | None = None,
        topic: str | Iterable[str] | None = None,
    ) -> Tail:
        """The outputs after a position, or from the oldest kept. With `follow` it never ends.

        `topic` is a prefix, or several: the node passes over the outputs of other topics.
        """
        return Tail(self._tail(after, follow, node, topic))

    async def query(self, query: Data) -> Reply:
        """Asks the application. It sees every message that was answered before the call began."""
        return await finish(self._client.query(query))

    async def get(self, key: str) -> Item | None:
        """The key's value and version, if there is such a key."""
        return await finish(self._client.get(key))

    async def put(
        self,
        key: str,
        value: Data,
        *,
        lease: str | None = None,
        token: int | None = None,
        if_version: int | None = None,
    ) -> int:
        """Returns the new version, or raises `ConditionFailed`. Version 0 means no such key.

        It takes effect at most once. After `TimedOut` it may have done so, or may yet.
        """
        return await finish(self._client.put(key, value, (lease, token, if_version)))

    async def delete(
        self,
        key: str,
        *,
        lease: str | None = None,
        token: int | None = None,
        if_version: int | None = None,
    ) -> bool:
        """Returns whether there was such a key. Otherwise it is like `put`."""
        return await finish(self._client.delete(key, (lease, token, if_version)))

    async def items(self, prefix: str = "") -> list[Item]:
        """The keys that begin with `prefix`, in order, as they all were at one moment."""
        return await finish(self._client.items(prefix))

    async def follow(self, prefix: str = "") -> AsyncIterator[list[Item] | KeyChange]:
        """The keys, then each change. If any were missed, a list of all the keys comes again."""
        watch = self._client.follow(prefix)
        while True:
            yield await finish(watch.next_event())

    def contend(self, lease: str, id: str, *, ttl: float = 5, priority: int = 0) -> Lease:
        """Starts to contend for a lease. `id` is what is listed, and carries the fault count."""
        return Lease(self._client.contend(lease, id, ttl, priority))

    async def leases(self, name: str | None = None) -> list[LeaseStatus]:
        """The lease of this name, or all, if anyone contends."""
        return await finish(self._client.leases(name).next_list())

    async def follow_leases(self, name: str | None = None) -> AsyncIterator[list[LeaseStatus]]:
        """The leases as they are, then at each change of a holder or of who waits."""
        watch = self._client.leases(name)
        while True:
            yield await finish(watch.next_list())

    async def __aenter__(self) -> "Client":
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()
