"""The driver: builds each run in turn and keeps the cluster supplied with searches."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

from msgspec.structs import replace

from linehound.actors.cluster import Cluster, ControllerLost
from linehound.actors.messages import Launch
from linehound.errors import ToolError
from linehound.settings import Settings
from linehound.storage.folder import Folder
from linehound.storage.outbox import delivered
from linehound.storage.stored import StoredRun
from linehound.summary import Status

_POLL_SECONDS = 0.5
_MAX_LOST_CONTROLLERS = 5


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
    waiting: Iterator[Launch] = iter(launches)
    ready = deque(filter(None, [next(waiting, None)]))
    if not ready:
        return
    with Cluster(settings) as cluster:
        ways = min(count, jobs or cluster.workers, cluster.workers)
        cluster.open(ways)
        running: dict[str, Launch] = {}
        lost = 0
        while True:
            while len(running) < ways and (
                launch := ready.popleft() if ready else next(waiting, None)
            ):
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
                ready.extend(_unfinished(running.values(), ended))
                running.clear()
                cluster.open(ways)
                continue
            display.show(statuses)
            for location, fault in finished.items():
                del running[location]
                lost = 0
                if fault:
                    raise ToolError(fault[0])
                ended(Folder(location))


def _unfinished(launches: Iterable[Launch], ended: Callable[[Folder], None]) -> Iterator[Launch]:
    for launch in launches:
        folder = delivered(Folder(launch.folder))
        if not folder.parts():
            yield launch
        elif StoredRun(folder).state.lifecycle.finished:
            ended(folder)
        else:
            yield replace(launch, started=None, opening=(), tests={})
