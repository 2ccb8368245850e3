"""Keeps a search for each way to start a server, and lets those take turns."""

from collections.abc import Collection, Mapping, Sequence

from linehound.runtime.build.built import Build, MissingProgram
from linehound.runtime.exchanges.search import ExchangeSearch, NoExchanges
from linehound.runtime.execute.exchange import Server
from linehound.runtime.execute.serving import NoLoopback
from linehound.settings import Settings
from linehound.targets import Line, Side, Subject
from linehound.tasks import VaryExchanges
from linehound.tests import Test

# The servers are numbered from the closest on, and the closest has most of the rounds.
_TURNS = (0, 0, 1, 0, 0, 2)


class ExchangeRounds:
    def __init__(self, subject: Subject, builds: Mapping[Side, Build], settings: Settings) -> None:
        self._given, self._seed = (subject, builds, settings), settings.seed
        # By the identity of a server's start.
        self._searches: dict[str, ExchangeSearch] = {}
        self._troubles: dict[str, str] = {}

    def close(self) -> None:
        for search in self._searches.values():
            search.close()

    def run(
        self, task: VaryExchanges, seeds: Sequence[Test], known: Collection[tuple[Side, Line]]
    ) -> list[Test]:
        """Raises `NoExchanges` once no server is left that answers."""
        servers = {s.start.identity(None): s for s in map(Server.of, seeds) if s}
        while keys := [key for key in servers if key not in self._troubles]:
            key = keys[_TURNS[task.round % len(_TURNS)] % len(keys)]
            try:
                if key not in self._searches:
                    self._searches[key] = ExchangeSearch(servers[key], *self._given)
                self._searches[key].learn(seeds)
                return self._searches[key].run(task.seconds, self._seed + task.round, known)
            except MissingProgram:
                self._troubles[key] = "Only one side builds it."
            except (NoExchanges, NoLoopback) as trouble:
                self._troubles[key] = str(trouble)
        raise NoExchanges(next(iter(self._troubles.values()), "No test sends to its server."))
