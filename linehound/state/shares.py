"""How much of the Executors' time each way of searching has had."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from linehound import tasks
from linehound.corpus import Corpus
from linehound.events import Origin

Activity = Literal[
    "seeds", "finds", "variations", "scripts", "sequences", "exchanges", "allocations", "mutants"
]

_OF_TASKS: dict[type[tasks.Task], Activity] = {
    tasks.Vary: "variations",
    tasks.VaryScripts: "scripts",
    tasks.VarySequences: "sequences",
    tasks.VaryExchanges: "exchanges",
    tasks.FailAllocations: "allocations",
    tasks.MakeMutants: "mutants",
    tasks.TryMutant: "mutants",
}
# Each also pays for the judging of the tests that it has made.
_OF_ORIGINS: dict[Origin, Activity] = {
    "repository": "seeds",
    "literal": "seeds",
    "declaration": "seeds",
    "fuzzer": "finds",
    "variation": "variations",
    "sequence": "sequences",
    "exchange": "exchanges",
    "allocation": "allocations",
}


@dataclass
class Shares:
    seconds: dict[Activity, float] = field(default_factory=lambda: defaultdict(float))

    def book(self, task: tasks.Task, seconds: float, corpus: Corpus) -> None:
        activity = _OF_TASKS.get(type(task))
        if isinstance(task, tasks.Execute) and task.inputs:
            activity = _OF_ORIGINS.get(corpus.inputs[task.inputs[0]].origin)
        if activity:
            self.seconds[activity] += seconds
