"""The driver: builds each run in turn and keeps the cluster supplied with searches."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Protocol

from msgspec.structs import replace

from linehound.actors.cluster import Cluster, ControllerLost
from linehound.actors.control.journal import Journal
from linehound.actors.local import cores_for, open_here
from linehound.actors.messages import Launch
from linehound.errors import LinehoundError, ToolError
from linehound.events import Resumed
from linehound.runtime.llm.backends import is_local
from linehound.settings import Settings
from linehound.storage.folder import Folder
from linehound.storage.outbox import delivered
from linehound.storage.stored import StoredRun
from linehound.summary import Status
from linehound.workflows.launching import end_log

_POLL_SECONDS = 0.5
_MAX_LOST_CONTROLLERS = 5
# More threads would only wait for Python's lock.
_MAX_THREADS = 4


class Display(Protocol):
    def tell(self, text: str) -> None: ...

    def show(self, statuses: list[Status]) -> None: ...


class Silent:
    def tell(self, text: str) -> None:
        pass

    def show(self, statuses: list[Status]) -> None:
        pass


def conduct(
    launches: Iterable[Launch],
    count: int,
    settings: Settings,
    display: Display,
    ended: Callable[[Folder], None],
    *,
    jobs: int | None = None,
    equal_shares: bool = False,
) -> None:
    """Run up to `count` searches, `jobs` at once.

    The next launch is asked for only when there is room for it, so that no target's budget runs
    while it waits. With `equal_shares` the last searches get no more of the cluster than the first.
    """
    waiting = iter(launches)
    if first := next(waiting, None):
        with Cluster(settings) as cluster:
            cluster.join()
            ways = min(count, jobs or cluster.workers, cluster.workers)
            _keep_busy(cluster, chain([first], waiting), ways, display, ended, equal_shares)


def conduct_one(launch: Launch, settings: Settings, display: Display) -> None:
    """A new search on one machine begins in this process, and may end before Ray is up."""
    # Ray's Controller reads the log so far, which must not wait for a store.
    can_open = launch.started and not settings.address and not Folder(launch.folder).is_remote
    if not can_open or _is_in_event_loop():
        conduct([launch], 1, settings, display, lambda folder: None)
        return
    threads = min(cores_for(settings), _MAX_THREADS)
    # To load a model's weights can take longer than a whole budget.
    launch = replace(
        launch, waits_on_budget=not any(map(is_local, (settings.model, settings.judge)))
    )
    with Cluster(settings) as cluster:
        if not (rest := open_here(launch, threads, cluster.is_up, display.show)):
            return
        try:
            cluster.join()
        except LinehoundError as error:
            end_log(Journal(Folder(launch.folder), None), error)
            return
        _keep_busy(cluster, iter([rest]), 1, display, lambda folder: None, False)


def _is_in_event_loop() -> bool:
    """A caller such as a notebook runs an event loop, and a thread cannot run two."""
    with contextlib.suppress(RuntimeError):
        return bool(asyncio.get_running_loop())
    return False


def _keep_busy(
    cluster: Cluster,
    waiting: Iterator[Launch],
    ways: int,
    display: Display,
    ended: Callable[[Folder], None],
    equal_shares: bool,
) -> None:
    cluster.open(ways)
    running: dict[str, Launch] = {}
    lost = 0
    while True:
        while len(running) < ways and (launch := next(waiting, None)):
            running[launch.folder] = launch
            cluster.start(launch)
        if not running:
            return
        if len(running) < ways and not equal_shares:
            ways = len(running)
            cluster.divide(ways)
        try:
            finished, statuses = cluster.poll(_POLL_SECONDS)
        except ControllerLost as error:
            lost += 1
            if lost == _MAX_LOST_CONTROLLERS:
                raise ToolError(f"The Controller keeps dying: {error}") from None
            display.tell("The Controller was lost. Going on from the log.")
            waiting = chain(list(_unfinished(running.values(), ended)), waiting)
            running.clear()
            cluster.open(ways)
            continue
        display.show(statuses)
        for location, fault in finished.items():
            del running[location]
            lost = 0
            if fault:
                raise ToolError(fault)
            ended(Folder(location))


def _unfinished(launches: Iterable[Launch], ended: Callable[[Folder], None]) -> Iterator[Launch]:
    for launch in launches:
        folder = delivered(Folder(launch.folder))
        if not folder.parts():
            yield launch
        elif StoredRun(folder).state.finished:
            ended(folder)
        else:
            rest = replace(launch, started=None, opening=(Resumed(),), tests={})
            yield replace(rest, waits_since=time.monotonic())
