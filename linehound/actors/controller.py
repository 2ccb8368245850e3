"""The Controller: runs searches side by side, and gives each a fair share of the pools.

Its parts are in `control`.
"""

import asyncio
from collections.abc import Mapping

from linehound.actors.control.pool import Pool
from linehound.actors.control.search import Search
from linehound.actors.messages import Launch
from linehound.summary import Status, status_of
from linehound.tasks import Role

# A provider that refuses is asked no more, but the calls that are under way have been made.
_MODEL_CALLS_AT_ONCE = 4


class Controller:
    def __init__(self, pools: Mapping[Role, Pool], ways: int = 1) -> None:
        self._pools, self._ways = pools, ways
        self._searches: dict[Search, asyncio.Task[None]] = {}

    async def run(self, launch: Launch) -> None:
        search = Search(launch, self._pools)
        self._share_with(search)
        self._searches[search] = asyncio.create_task(search.run())
        try:
            await self._searches[search]
        finally:
            del self._searches[search]

    def divide(self, ways: int) -> None:
        """Fewer searches are left than ran at once, so each gets more of the pools."""
        self._ways = max(1, ways)
        for search in self._searches:
            self._share_with(search)

    def statuses(self) -> list[Status]:
        return [status_of(search.state) for search in self._searches]

    async def interrupt(self) -> None:
        """Write out every log and leave the searches unfinished."""
        for running in self._searches.values():
            running.cancel()
        await asyncio.gather(*self._searches.values(), return_exceptions=True)

    def _share_with(self, search: Search) -> None:
        slots = {role: max(1, pool.capacity // self._ways) for role, pool in self._pools.items()}
        if "generator" in slots:
            slots["generator"] = min(slots["generator"], _MODEL_CALLS_AT_ONCE)
        search.share(slots)
