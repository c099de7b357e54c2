import faulthandler
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pytest

from cluster import PATIENCE, Cluster


@pytest.fixture
def watchdog() -> Iterator[None]:
    """A wait that never ends fails the run, and shows where it was."""
    faulthandler.dump_traceback_later(3 * PATIENCE, exit=True, file=2)
    yield
    faulthandler.cancel_dump_traceback_later()


@pytest.fixture
def create(tmp_path: Path, watchdog: None) -> Iterator[Callable[..., Cluster]]:
    """Writes clusters, whose nodes end with the test."""
    made: list[Cluster] = []

    def create(size: int = 1, program: Sequence[str] = (), init: Sequence[str] = ()) -> Cluster:
        made.append(Cluster(tmp_path / f"cluster{len(made)}", size, program, init))
        return made[-1]

    yield create
    for cluster in made:
        cluster.kill_all()


@pytest.fixture
def one(create: Callable[..., Cluster]) -> Cluster:
    return create().start()


@pytest.fixture
def three(create: Callable[..., Cluster]) -> Cluster:
    return create(3).start()
