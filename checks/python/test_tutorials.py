"""Types the tutorials' own commands into a shell, and compares what they print."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

from cluster import HOST, PATIENCE

ROOT = Path(__file__).parents[2]
PROGRAMS = {
    "exchange": ["exchange/risk.py", "exchange/matching.py"],
    "controllers": ["controller.py"],
}
# These change nothing, so they are repeated until they show what the page does.
READS = ("diarchy tail", "diarchy query", "diarchy kv get", "python3 -c", "cat ")


class Shell:
    """One Bash, which finds this binary and this Python, and ends at a command that fails."""

    def __init__(self, folder: Path) -> None:
        (folder / "bin").mkdir()
        (folder / "bin/diarchy").symlink_to(os.environ["DIARCHY"])
        path = f"{folder / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.printed = folder / "printed"
        self.bash = subprocess.Popen(
            ["bash", "-eo", "pipefail"],
            cwd=folder,
            env={"PATH": path},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def run(self, command: str, *, may_fail: bool = False) -> str:
        assert self.bash.stdin and self.bash.stdout
        otherwise = "|| echo failed >> printed" if may_fail else ""
        self.bash.stdin.write(f"{{\n{command}\n}} < /dev/null > printed {otherwise}\necho\n")
        self.bash.stdin.flush()
        assert self.bash.stdout.readline(), f"{command}\nfailed: {self.printed.read_text()}"
        return self.printed.read_text()

    def expect(self, command: str, expected: str) -> None:
        is_read, give_up_at = command.startswith(READS), time.monotonic() + PATIENCE
        while (printed := self.run(command, may_fail=is_read)) != expected:
            if not is_read or time.monotonic() > give_up_at:
                break
            time.sleep(0.05)
        assert printed == expected, command


@pytest.fixture
def shell(tmp_path: Path, watchdog: None) -> Iterator[Shell]:
    shell = Shell(tmp_path)
    with shell.bash:
        yield shell
        os.killpg(shell.bash.pid, signal.SIGKILL)


@pytest.mark.parametrize("tutorial", PROGRAMS)
def test_a_tutorial_does_what_its_page_shows(tutorial: str, shell: Shell, tmp_path: Path) -> None:
    copies = [shutil.copy(ROOT / "checks/examples" / it, tmp_path) for it in PROGRAMS[tutorial]]
    source = "".join(Path(copy).read_text() for copy in copies)
    page = (ROOT / f"docs/tutorial-{tutorial}.md").read_text().replace("127.0.0.1", HOST)
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert {language for language, _ in blocks} == {"python", "sh", "console"}
    for language, block in blocks:
        if language == "python":
            assert " ".join(block.split()) in " ".join(source.split())
        elif language == "sh":
            shell.run(block)
        else:
            for step in f"\n{block}".rstrip().split("\n$ ")[1:]:
                command, *lines = re.split(r"\n(?!> )", step)
                shell.expect(command.replace("\n> ", "\n"), "".join(f"{it}\n" for it in lines))
