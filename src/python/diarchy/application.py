"""A base class for the program that each node runs."""

import json
import math
import os
import sys
import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from ._shared import Data

# Not fields of the application, whose snapshot may well be all its fields.
_frames: list[bytes] = []
_context: list[bytes] = []


@dataclass(frozen=True, slots=True)
class Context:
    """What every node knows of the entry that is being applied."""

    index: int
    time_us: int
    """Since 1970 in UTC. It never goes back."""
    sender: str | None
    """The client that sent the message, to this stage or to the first. None for a timer."""


class Application(ABC):
    """A state machine over the committed messages: `diarchy node DIR NAME -- python3 app.py`.

    It must be deterministic: no clock but `context`, no chance, no files, no iteration over a set.
    An exception stops every node at the same message, so give a bad message a reply.
    """

    @abstractmethod
    def apply(self, message: bytes) -> Data:
        """Calls `output` for each output, and returns the reply."""

    @abstractmethod
    def snapshot(self) -> Data:
        """The whole state, but for the settings."""

    @abstractmethod
    def restore(self, state: bytes) -> None:
        """Replaces the whole state with one from `snapshot`."""

    def configure(self, settings: dict[str, Any]) -> None:  # noqa: B027
        """Takes the cluster file's `[app_settings]`. Raise to refuse them."""

    def fire(self, id: str) -> None:
        """Takes a timer that `set_timer` set, as `apply` takes a message."""
        raise NotImplementedError(f"the timer {id!r} is due, but `fire` is not defined")

    def query(self, query: bytes) -> Data:
        """Answers from the state, and must change nothing. An exception goes to the asker alone."""
        raise NotImplementedError("the application answers no queries")

    @property
    def context(self) -> Context:
        """The index, the time and the sender, within `apply` and `fire`."""
        if not _context:
            raise RuntimeError("there is a context only in `apply` and `fire`, from diarchy 0.2")
        fields = json.loads(_context[0])
        return Context(fields["index"], fields["time_us"], fields["sender"])

    def output(self, data: Data, topic: str = "") -> None:
        """Adds an output to the message that is being applied."""
        if topic:
            _write(b"topic", topic)
        _write(b"output", data)
        if topic:
            _write(b"topic", b"")

    def set_timer(self, id: str, time_us: int) -> None:
        """Has `fire` called once, at `time_us` or later. It replaces a timer with that id."""
        _write(b"timer", f"{id} {math.ceil(time_us)}")

    def cancel_timer(self, id: str) -> None:
        """Does nothing if no such timer is pending."""
        _write(b"cancel", id)

    def run(self) -> None:
        """Answers the node until it ends. Whatever is printed meanwhile goes to standard error."""
        with open(os.dup(0), "rb") as requests, open(os.dup(1), "wb") as answers:
            os.dup2(2, 1)
            sys.stdout = sys.stderr
            for word, body in _read_frames(requests):
                if word == b"context":
                    _context[:] = [body]
                    continue
                try:
                    _write(b"ok", self._answer(word, body))
                except Exception as error:
                    traceback.print_exc()
                    _frames.clear()
                    _write(b"error", ascii(error))
                answers.writelines(_frames)
                answers.flush()
                _frames.clear()
                _context.clear()

    def _answer(self, word: bytes, body: bytes) -> Data:
        match word:
            case b"apply":
                return self.apply(body)
            case b"fire":
                self.fire(body.decode())
            case b"query":
                return self.query(body)
            case b"snapshot":
                return self.snapshot()
            case b"restore":
                self.restore(body)
            case b"configure":
                self.configure(json.loads(body))
                return b"context"
            case _:
                raise ValueError(f"the request {word!r} is unknown; upgrade the diarchy package")
        return b""


def _write(word: bytes, data: Data) -> None:
    if not isinstance(data, bytes | bytearray | str):
        raise TypeError(f"a reply, an output or a snapshot is bytes or a str, not {type(data)}")
    body = data.encode() if isinstance(data, str) else bytes(data)
    _frames.extend((b"%s %d\n" % (word, len(body)), body))


def _read_frames(requests: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    while header := requests.readline():
        word, length = header.split()
        body = requests.read(int(length))
        if len(body) < int(length):
            return
        yield word, body
