"""The blocking client against real nodes."""

import math
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import diarchy
from cluster import PATIENCE, Cluster
from diarchy import Client, Position


def test_it_is_the_installed_wheel_with_its_types() -> None:
    package = Path(diarchy.__file__).parent
    assert package.is_relative_to(sys.prefix)
    assert {"py.typed", "_native.pyi", "_native.abi3.so"} <= {it.name for it in package.iterdir()}


def test_many_clients_share_a_few_threads(one: Cluster) -> None:
    def threads() -> int:
        return len(os.listdir("/proc/self/task"))

    before = threads()
    clients = [Client(one.folder) for _ in range(4 * len(os.sched_getaffinity(0)) + 8)]
    sessions = [client.session() for client in clients]
    tickets = [session.submit("hello") for session in sessions]
    assert len({ticket.wait().index for ticket in tickets}) == len(clients)
    assert threads() - before <= len(os.sched_getaffinity(0))


def test_threads_keep_many_in_flight_and_their_order_through_a_failover(three: Cluster) -> None:
    client, victim = Client(three.folder), three.status()["sequencer"]

    def write(name: str) -> list[int]:
        with client.session() as session:
            tickets = [session.submit(f"{name} {number}") for number in range(6000)]
        return [ticket.wait().index for ticket in tickets]

    with ThreadPoolExecutor() as pool:
        written = pool.map(write, "ab")
        next(client.tail(follow=True))
        three.kill(victim)
        indexes = dict(zip("ab", written, strict=True))
    sent = [(at, f"{name} {n}".encode()) for name in "ab" for n, at in enumerate(indexes[name])]
    assert [(it.position.index, it.data) for it in client.tail()] == sorted(sent)
    assert all(own == sorted(own) for own in indexes.values())


def test_any_bytes_come_back_and_a_tail_goes_on_from_a_position(one: Cluster) -> None:
    client = Client(str(one.folder))
    session = client.session()
    messages = [b"", bytes(range(256)), "é".encode(), bytes(1 << 20)]
    for message in (b"", bytearray(range(256)), "é", bytes(1 << 20)):
        assert session.submit(message).wait().data == b"ok"
    outputs = list(client.tail())
    assert [output.data for output in outputs] == messages
    position = outputs[1].position
    assert list(client.tail(position)) == list(client.tail(str(position), node="a1")) == outputs[2:]
    assert pickle.loads(pickle.dumps(position)) == position
    assert Position("9.10") < Position("10.0")


def test_a_gateway_goes_on_from_its_count_and_the_old_one_is_told(one: Cluster) -> None:
    old = Client(one.folder).session("gateway")
    old.submit("one").wait()
    new = Client(one.folder).session("gateway")
    assert (new.id, new.committed) == (old.id, 1)
    with pytest.raises(diarchy.SessionEnded, match="taken over") as ended:
        old.submit("stale").wait()
    assert pickle.loads(pickle.dumps(ended.value)).in_doubt == range(2, 3)
    ticket = new.submit("two")
    assert (ticket.number, ticket.wait(), ticket.is_ready()) == (2, ticket.wait(), True)
    assert Client(one.folder).session(new.id).committed == 2


def test_a_key_commits_one_message(one: Cluster) -> None:
    client = Client(one.folder)
    assert client.submit_once("key", "buy") == Client(one.folder).submit_once(b"key", b"buy")
    with pytest.raises(ValueError, match="another message"):
        client.submit_once("key", "sell")
    assert [output.data for output in client.tail()] == [b"buy"]


def test_a_lease_passes_on_and_an_exception_counts_as_a_fault(one: Cluster) -> None:
    client = Client(one.folder)
    lists = client.follow_leases("grid")
    with pytest.raises(KeyError), client.contend("grid", "first", ttl=600) as first:
        gained = first.next_change()
        assert gained and gained.gained and first.token() == gained.token
        old = gained.token
        second = client.contend("grid", "second", ttl=600, priority=3)
        (lease,) = next(it for it in lists if it[0].waiting)
        assert lease.holder and (lease.token, lease.holder.id) == (gained.token, "first")
        assert [(it.id, it.ttl, it.priority) for it in lease.waiting] == [("second", 600, 3)]
        assert (second.token(), second.next_change(0)) == (None, None)
        raise KeyError
    assert first.token() is None
    change = second.next_change(PATIENCE)
    assert change and change.token > old
    with client.contend("grid", "first"):
        assert next(it for it in lists if it and it[0].waiting)[0].waiting[0].faults == 1
    second.release()
    assert client.leases() == []


def test_mistakes_raise_what_python_would(one: Cluster) -> None:
    client = Client(one.folder, timeout=math.inf)
    session = client.session()
    cases: list[tuple[type[Exception], str, Callable[[], object]]] = [
        (diarchy.ConfigError, "cluster.toml", lambda: Client(one.folder / "nowhere")),
        (diarchy.ConfigError, "a1", lambda: client.tail(node="nobody")),
        (ValueError, "seconds", lambda: Client(one.folder, timeout=math.nan)),
        (ValueError, "split it", lambda: session.submit(bytes((1 << 20) + 1))),
        (TypeError, "bytes or a str", lambda: session.submit(7)),  # type: ignore[arg-type]
        (ValueError, "INDEX.ORDINAL", lambda: client.tail("12")),
        (ValueError, "ttl", lambda: client.contend("grid", "me", ttl=0)),
        (diarchy.SessionEnded, "expired", lambda: client.session(999_999)),
    ]
    for kind, words, mistake in cases:
        with pytest.raises(kind, match=words):
            mistake()
    session.close()
    with pytest.raises(ValueError, match="closed"):
        session.submit("late")
    assert list(client.tail()) == []


def test_a_tail_is_read_on_after_a_timeout(create: Callable[..., Cluster]) -> None:
    cluster = create()
    tail = Client(cluster.folder, timeout=0.1).tail(follow=True)
    with pytest.raises(TimeoutError, match="no node answers"):
        next(tail)
    Client(cluster.start().folder).submit_once("key", "late")
    while True:
        try:
            assert next(tail).data == b"late"
            return
        except diarchy.TimedOut:
            pass


def script(cluster: Cluster, code: str) -> "subprocess.CompletedProcess[str]":
    start = "import diarchy, os, signal, sys\nclient = diarchy.Client(sys.argv[1])\n"
    command = [sys.executable, "-c", start + code, str(cluster.folder)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)


def test_ctrl_c_ends_a_wait(one: Cluster) -> None:
    code = """
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.2)
next(client.tail(follow=True))
"""
    assert "KeyboardInterrupt" in script(one, code).stderr


def test_a_forked_child_is_told_to_make_its_own_client_and_harms_nothing(one: Cluster) -> None:
    code = """
session = client.session()
with client.contend("grid", "parent", ttl=600) as lease:
    token = lease.next_change().token
    if os.fork() == 0:
        try:
            session.submit("inherited")
        except RuntimeError as error:
            diarchy.Client(sys.argv[1]).submit_once("key", str(error))
        sys.exit()
    assert os.wait()[1] == 0
    session.submit("parent").wait()
    assert client.leases()[0].token == token
"""
    ended = script(one, code)
    assert ended.returncode == 0, ended.stderr
    child, parent = Client(one.folder).tail()
    assert b"make a new Client" in child.data and parent.data == b"parent"
