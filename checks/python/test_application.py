"""The base class for applications, under real nodes."""

import asyncio
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from cluster import PATIENCE, Cluster
from diarchy import Client, aio

LEDGER = [sys.executable, str(Path(__file__).with_name("ledger.py"))]


def test_state_and_settings_outlast_a_snapshot_and_a_restart(
    create: Callable[..., Cluster],
) -> None:
    cluster = create(1, LEDGER)
    file = cluster.folder / "cluster.toml"
    file.write_text(
        file.read_text().replace("\n[app_settings]\n", "\n[app_settings]\nlimit = 10\n")
    )
    client = Client(cluster.start().folder)
    session = client.session()
    assert [session.submit(it).wait().data for it in ("7", "11")] == [b"ok", b"too much"]
    cluster.run("snapshot").check_returncode()
    cluster.kill_all()
    cluster.start()
    session.submit("2").wait()
    assert [it.data.decode() for it in client.tail()] == ["7", "Σ 7", "11", "2", "Σ 9"]


def test_an_exception_is_an_error_frame_with_no_outputs() -> None:
    ended = subprocess.run(LEDGER, input=b"apply 1\nx", capture_output=True, timeout=PATIENCE)
    header, cause = ended.stdout.split(b"\n")
    assert header == b"error %d" % len(cause) and cause.startswith(b"ValueError")
    assert b"Traceback" in ended.stderr


def test_the_context_topics_and_timers(create: Callable[..., Cluster]) -> None:
    cluster = create(1, [sys.executable, str(Path(__file__).with_name("expiring.py"))]).start()
    client = Client(cluster.folder)
    session = client.session()
    tickets = [session.submit(it) for it in ("never 900000", "never", "zoë 1000000")]
    assert all(int(it.wait().data) == it.wait().index for it in tickets)
    expired = next(client.tail(follow=True, topic="expired"))
    assert (expired.topic, expired.data.decode()) == ("expired", "zoë None")
    assert [it.topic for it in client.tail()] == ["by/default", ""] * 3 + ["expired"]
    assert list(client.tail(topic=[])) == []

    async def read() -> None:
        tail = aio.Client(cluster.folder).tail(topic=("by/", "none"))
        assert [it.data.decode() async for it in tail] == ["never", "never", "zoë"]
        assert tail.position is not None and tail.position >= expired.position

    asyncio.run(read())
