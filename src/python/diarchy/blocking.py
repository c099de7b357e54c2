"""The blocking client. Other threads run while a call waits, and Ctrl-C interrupts it."""

import math
from collections.abc import Iterable, Iterator

from ._native import Change, Item, KeyChange, LeaseStatus, Position, Reply, Tail, Ticket
from ._shared import BaseClient, BaseLease, BaseSession, Data, is_failure


class Session(BaseSession):
    """A run of messages that commit once each, in the order sent."""

    def submit(self, message: Data) -> Ticket:
        """Sends a message at once, and waits only while too much is unanswered.

        After any `Error`, the message has not been sent.
        """
        return self._session.submit(message)

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Lease(BaseLease):
    """One contender for one lease. A thread that needs no GIL renews it until it is released."""

    def next_change(self, timeout: float = math.inf) -> Change | None:
        """Waits at most `timeout` seconds for the lease to be gained or lost."""
        return self._lease.next_change(timeout).wait()

    def release(self, *, failed: bool = False) -> None:
        """Frees the lease, and contends no more. `failed` counts a fault. Stop acting first."""
        self._lease.release(failed).wait()

    def __enter__(self) -> "Lease":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.release(failed=is_failure(kind))


class Client(BaseClient):
    """A way into one cluster, which threads may share."""

    def session(self, name: str | int | None = None) -> Session:
        """Opens a new session, or takes over the one with this name or id."""
        return Session(self._client.session(name).wait())

    def submit_once(self, key: Data, message: Data) -> Reply:
        """Commits the message unless the key has been used. After `TimedOut`, call it again."""
        return self._client.submit_once(key, message).wait()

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
        return self._tail(after, follow, node, topic)

    def query(self, query: Data) -> Reply:
        """Asks the application. It sees every message that was answered before the call began."""
        return self._client.query(query).wait()

    def get(self, key: str) -> Item | None:
        """The key's value and version, if there is such a key."""
        return self._client.get(key).wait()

    def put(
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
        return self._client.put(key, value, (lease, token, if_version)).wait()

    def delete(
        self,
        key: str,
        *,
        lease: str | None = None,
        token: int | None = None,
        if_version: int | None = None,
    ) -> bool:
        """Returns whether there was such a key. Otherwise it is like `put`."""
        return self._client.delete(key, (lease, token, if_version)).wait()

    def items(self, prefix: str = "") -> list[Item]:
        """The keys that begin with `prefix`, in order, as they all were at one moment."""
        return self._client.items(prefix).wait()

    def follow(self, prefix: str = "") -> Iterator[list[Item] | KeyChange]:
        """The keys, then each change. If any were missed, a list of all the keys comes again."""
        watch = self._client.follow(prefix)
        while True:
            yield watch.next_event().wait()

    def contend(self, lease: str, id: str, *, ttl: float = 5, priority: int = 0) -> Lease:
        """Starts to contend for a lease. `id` is what is listed, and carries the fault count."""
        return Lease(self._client.contend(lease, id, ttl, priority))

    def leases(self, name: str | None = None) -> list[LeaseStatus]:
        """The lease of this name, or all, if anyone contends."""
        return self._client.leases(name).next_list().wait()

    def follow_leases(self, name: str | None = None) -> Iterator[list[LeaseStatus]]:
        """The leases as they are, then at each change of a holder or of who waits."""
        watch = self._client.leases(name)
        while True:
            yield watch.next_list().wait()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
