"""Queries and keys, blocking and with asyncio."""

import asyncio
from collections.abc import Callable

import pytest
from test_application import LEDGER

from cluster import PATIENCE, Cluster
from diarchy import Client, ConditionFailed, KeyChange, QueryFailed, aio


def test_a_query_sees_the_state_and_an_exception_goes_to_its_asker(
    create: Callable[..., Cluster],
) -> None:
    folder = create(1, LEDGER).start().folder
    client = Client(folder)
    index = client.session().submit("-3").wait().index
    with pytest.raises(QueryFailed, match="KeyError"):
        client.query("other")
    answer = asyncio.run(aio.Client(folder).query("total"))
    assert answer.data == b"-3" and answer.index >= index


def test_keys_are_compared_fenced_and_followed(one: Cluster) -> None:
    client = Client(one.folder)
    version = client.put("p/1", "Σ", if_version=0)
    events = client.follow("p/")
    listed = next(events)
    assert isinstance(listed, list)
    assert [(it.key, it.value, it.version) for it in listed] == [("p/1", "Σ".encode(), version)]
    with pytest.raises(ConditionFailed, match=f"version {version}"):
        client.put("p/1", "x", if_version=0)
    with pytest.raises(ValueError, match="control"):
        client.get("\n")
    with client.contend("grid", "one") as lease:
        lease.publish("here")
        lease.next_change(PATIENCE)
        token = lease.token()
        assert client.delete("p/1", lease="grid", token=token)
        addresses = client.follow("_address/")
        assert next(addresses) or next(addresses)
    change = next(events)
    assert isinstance(change, KeyChange) and (change.key, change.value) == ("p/1", None)
    with pytest.raises(ConditionFailed, match="does not hold"):
        client.put("p/1", "x", lease="grid", token=token)
    with pytest.raises(ValueError, match="both a lease and its token"):
        client.put("p/1", "x", lease="grid", token=lease.token())
    assert client.items() == []


def test_many_tasks_write_at_once(three: Cluster) -> None:
    async def run() -> None:
        client = aio.Client(three.folder)
        events = client.follow()
        assert await anext(events) == []
        versions = await asyncio.gather(*(client.put(f"{n:04}", b"\xff") for n in range(3000)))
        assert [it.version for it in await client.items()] == versions
        changes = [await anext(events) for _ in versions]
        assert [it.version for it in changes if isinstance(it, KeyChange)] == sorted(versions)
        assert await client.delete("0000") and await client.get("0000") is None

    asyncio.run(run())
