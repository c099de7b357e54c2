"""The asyncio client against real nodes."""

import asyncio

import pytest

from cluster import Cluster
from diarchy import Reply, TimedOut
from diarchy.aio import Client

IN_FLIGHT = 4096


def test_tasks_commit_in_the_order_in_which_they_began_through_a_failover(three: Cluster) -> None:
    victim, count = three.status()["processor"], 3 * IN_FLIGHT

    async def main() -> None:
        async with Client(three.folder) as client, await client.session() as session:

            async def send(number: int) -> Reply:
                return await (await session.submit(str(number)))

            replies = asyncio.gather(*map(send, range(count)))
            tail = client.tail(follow=True)
            outputs = [await anext(tail)]
            three.kill(victim)
            outputs += [await anext(tail) for _ in range(1, count)]
            assert [int(output.data) for output in outputs] == list(range(count))
            assert [it.index for it in await replies] == [it.position.index for it in outputs]
            assert [output async for output in client.tail()] == outputs

    asyncio.run(main())


def test_a_cancelled_wait_sends_nothing_and_loses_nothing(one: Cluster) -> None:
    async def main() -> None:
        client = Client(one.folder)
        session, tail = await client.session(), client.tail(follow=True)
        one.freeze("a1")
        tickets = [await session.submit(str(number)) for number in range(IN_FLIGHT)]
        for wait in (session.submit("cancelled"), tickets[0], anext(tail)):
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(wait, 0.05)
        one.thaw("a1")
        await (await session.submit("last"))
        assert (await tickets[0]).index == (await anext(tail)).position.index
        assert [it.data async for it in client.tail()][IN_FLIGHT:] == [b"last"]

    asyncio.run(main())


def test_a_timeout_needs_no_traffic_and_a_client_serves_loop_after_loop(one: Cluster) -> None:
    client = Client(one.folder)
    reply = asyncio.run(client.submit_once("key", "once"))
    assert asyncio.run(client.submit_once("key", "once")) == reply
    one.kill_all()
    with pytest.raises(TimedOut, match="no node answers"):
        asyncio.run(Client(one.folder, timeout=0.05).session())


def test_a_holder_that_is_cancelled_frees_its_lease_with_no_fault(one: Cluster) -> None:
    async def main() -> None:
        client, tokens = Client(one.folder), asyncio.Queue[int | None]()

        async def control() -> None:
            async with client.contend("grid", "host", ttl=600) as lease:
                while await lease.next_change():
                    tokens.put_nowait(lease.token())

        first = asyncio.create_task(control())
        old = await tokens.get()
        second = asyncio.create_task(control())
        async for (lease,) in client.follow_leases():
            if lease.waiting:
                break
        first.cancel()
        new = await tokens.get()
        (lease,) = await client.leases("grid")
        assert old and new and old < new == lease.token
        assert lease.holder and lease.holder.faults == 0
        second.cancel()

    asyncio.run(main())
