"""What never waits, and so is the same for blocking and asyncio clients."""

import os
from collections.abc import Iterable
from typing import TypeAlias

from . import _native
from ._native import Position

Data: TypeAlias = bytes | bytearray | str
"""A str is sent as UTF-8."""

os.register_at_fork(after_in_child=_native.note_fork)


class BaseClient:
    def __init__(
        self, folder: str | os.PathLike[str], *, timeout: float = 30, expiry: float | None = None
    ) -> None:
        """Reads cluster.toml and client.key in `folder`. No node need be up yet.

        A call raises `TimedOut` after `timeout` seconds with no progress. The cluster keeps a
        session that no client holds for `expiry` seconds, by default its `session_expiry`.
        """
        self._client = _native.Client(folder, timeout, expiry)

    def close(self) -> None:
        """Ends its connections, once its sessions and tickets have gone too."""
        self._client.close()

    def _tail(
        self,
        after: Position | str | None,
        follow: bool,
        node: str | None,
        topic: str | Iterable[str] | None,
    ) -> _native.Tail:
        position = Position(after) if isinstance(after, str) else after
        topics = None if topic is None else [topic] if isinstance(topic, str) else list(topic)
        return self._client.tail(position, follow, node, topics)


class BaseSession:
    def __init__(self, session: _native.Session) -> None:
        self._session = session

    @property
    def id(self) -> int:
        """The number by which it can be resumed."""
        return self._session.id

    @property
    def committed(self) -> int:
        """How many of its messages had committed when it was opened here."""
        return self._session.committed

    def close(self) -> None:
        """Takes no more messages. The tickets that it has given are still answered."""
        self._session.close()


class BaseLease:
    def __init__(self, lease: _native.Lease) -> None:
        self._lease = lease

    def token(self) -> int | None:
        """The fencing token, if the lease is held at this instant. Ask before each action."""
        return self._lease.token()

    def set_progress(self, progress: int) -> None:
        """How far this controller has got. Of those that wait, the furthest goes next."""
        self._lease.set_progress(progress)

    def publish(self, address: str) -> None:
        """Has the key `_address/LEASE` give this address whenever this contender is the holder."""
        self._lease.publish(address)

    def resign(self, token: int) -> None:
        """Gives up this token's lease as a fault, and waits for another. Stop acting first."""
        self._lease.resign(token)


def is_failure(kind: type[BaseException] | None) -> bool:
    """Whether a `with` block ended in a fault. Ctrl-C, an exit and a cancellation are none."""
    return kind is not None and issubclass(kind, Exception)
