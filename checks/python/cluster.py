"""Real nodes on loopback. DIARCHY names the binary."""

import itertools
import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

PATIENCE = 60
"""Only a test that fails waits this long."""

# No other process takes these: the host comes from the process id, and the ports are low.
HOST = "127.{}.{}.{}".format(*(os.getpid() + (1 << 16)).to_bytes(3, "big"))
_ports = itertools.count(20_000)


def eventually(attempt: Callable[[], T | None]) -> T:
    give_up_at = time.monotonic() + PATIENCE
    while not (result := attempt()):
        assert time.monotonic() < give_up_at, "gave up waiting"
        time.sleep(0.02)
    return result


class Cluster:
    def __init__(
        self, folder: Path, size: int, program: Sequence[str], init: Sequence[str]
    ) -> None:
        self.folder = folder
        self.names = [f"a{number + 1}" for number in range(size)]
        self.program = ["--", *program] if program else []
        self.running: dict[str, subprocess.Popen[bytes]] = {}
        nodes = [f"--node={name}=a@{HOST}:{next(_ports)}" for name in self.names]
        self.run("init", *nodes, *init, *(["--app=own"] if program else [])).check_returncode()

    def run(self, command: str, *words: str) -> subprocess.CompletedProcess[bytes]:
        arguments = [os.environ["DIARCHY"], command, str(self.folder), *words]
        return subprocess.run(arguments, stdout=subprocess.PIPE, timeout=PATIENCE)

    def start(self) -> "Cluster":
        """Starts those that are not running, and waits until the cluster can commit."""
        for name in set(self.names) - set(self.running):
            command = [os.environ["DIARCHY"], "node", str(self.folder), name, *self.program]
            self.running[name] = subprocess.Popen(command)
        self.status()
        return self

    def status(self) -> dict[str, Any]:
        """The status, once the cluster can commit."""

        def attempt() -> dict[str, Any] | None:
            status: dict[str, Any] = json.loads(self.run("status", "--json").stdout)
            return status if status["can_commit"] else None

        return eventually(attempt)

    def kill(self, name: str) -> None:
        node = self.running.pop(name)
        node.kill()
        node.wait()

    def kill_all(self) -> None:
        for name in list(self.running):
            self.kill(name)

    def freeze(self, name: str) -> None:
        self.running[name].send_signal(signal.SIGSTOP)
        os.waitpid(self.running[name].pid, os.WUNTRACED)

    def thaw(self, name: str) -> None:
        self.running[name].send_signal(signal.SIGCONT)
