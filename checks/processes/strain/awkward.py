"""An application that is slow, large or broken on request. It counts its messages.

Its argument is a folder. It notes there what it is doing, and waits or fails while certain files
exist there.
"""

import io
import os
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

FOLDER = Path(sys.argv[1])
MEGABYTE = bytes(range(250)) * 4000
OUTPUT = io.BufferedWriter(io.FileIO(1, "w"))


class Input(io.FileIO):
    def readinto(self, buffer: "WriteableBuffer") -> int:
        OUTPUT.flush()
        return super().readinto(buffer)


INPUT = io.BufferedReader(Input(0))


def write(word: bytes, body: bytes) -> None:
    OUTPUT.write(b"%s %d\n%s" % (word, len(body), body))


def wait_while(name: str) -> None:
    while (FOLDER / name).exists():
        time.sleep(0.01)


class Awkward:
    def __init__(self) -> None:
        self.count = 0
        self.megabytes = 0
        self.snapshot_ms = 0

    def apply(self, message: bytes) -> None:
        word, *rest = message.split()
        numbers = [int(number) for number in rest[:2] if number.isdigit()]
        self.count += 1
        if word == b"sleep":
            time.sleep(numbers[0] / 1000)
        elif word == b"wait":
            wait_while("held")
        elif word == b"grow":
            self.megabytes = numbers[0]
        elif word == b"snapshot-ms":
            self.snapshot_ms = numbers[0]
        elif word == b"emit":
            for _ in range(numbers[0]):
                write(b"output", b"x" * numbers[1])
        elif word == b"die":
            os._exit(1)
        elif word == b"poison" and not (FOLDER / "mended").exists():
            write(b"output", b"half done")
            write(b"error", b"cannot stomach \x1b[31mthis")
            return
        write(b"output", b"%d" % (self.count + 100 * (FOLDER / "changed").exists()))
        write(b"ok", b"%d" % self.count)

    def snapshot(self) -> None:
        (FOLDER / "snapshotting").touch()
        time.sleep(self.snapshot_ms / 1000)
        wait_while("held")
        head = b"%d %d %d\n" % (self.count, self.megabytes, self.snapshot_ms)
        OUTPUT.write(b"ok %d\n%s" % (len(head) + self.megabytes * len(MEGABYTE), head))
        for _ in range(self.megabytes):
            OUTPUT.write(MEGABYTE)
        (FOLDER / "snapshotting").rename(FOLDER / "snapshotted")

    def restore(self) -> None:
        head = INPUT.readline()
        self.count, self.megabytes, self.snapshot_ms = map(int, head.split())
        for _ in range(self.megabytes):
            if INPUT.read(len(MEGABYTE)) != MEGABYTE:
                sys.exit("the state came back changed")
        write(b"ok", b"")


def main() -> None:
    awkward = Awkward()
    while header := INPUT.readline():
        request, length = header.split()
        if request == b"restore":
            awkward.restore()
        elif request == b"snapshot":
            awkward.snapshot()
        elif request == b"apply":
            message = INPUT.read(int(length))
            awkward.apply(message)
            if message == b"unflushed":
                continue
        else:
            INPUT.read(int(length))
            write(b"ok", b"")
        OUTPUT.flush()


main()
