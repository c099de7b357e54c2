"""Named clients, whose rights the Python client meets as any other does."""

import os
import subprocess

import pytest

from cluster import PATIENCE, Cluster
from diarchy import Client, Denied


def access(cluster: Cluster, action: str, *words: str) -> None:
    command = [os.environ["DIARCHY"], "access", action, str(cluster.folder), *words]
    subprocess.run(command, check=True, timeout=PATIENCE)


def submit(client: Client) -> None:
    with client.session() as session:
        session.submit("a").wait()


def read(client: Client) -> None:
    assert next(client.tail()).data == b"a"


def get(client: Client) -> None:
    client.get("key")


def put(client: Client) -> None:
    client.put("key", "value")


def lease(client: Client) -> None:
    with client.contend("grid", "x") as contender:
        assert contender.next_change()


def test_each_right_is_needed_and_is_enough_until_it_is_revoked(one: Cluster) -> None:
    uses = {submit: "submit", read: "read", get: "read", lease: "lease", put: "lease"}
    for right in ["submit", "read", "lease"]:
        folder = one.folder.with_name(right)
        access(one, "grant", right, "--may", right, "--into", str(folder))
        client = Client(folder)
        for use, need in uses.items():
            if need == right:
                use(client)
                continue
            with pytest.raises(Denied, match=f"the right `{need}`"):
                use(client)
        access(one, "revoke", right)
        for use in uses:
            with pytest.raises(Denied, match="revoked"):
                use(Client(folder))
