"""What is done with an input after it has run: it is made small, and the judge assesses it."""

from dataclasses import dataclass, field

from linehound.events import Assessed, Minimised
from linehound.tasks import Assess, Minimise


@dataclass
class Reductions:
    # Inputs that were sent to the minimiser while the search closed, and what it made of them.
    minimising: set[str] = field(default_factory=set)
    # Inputs that were made small during the search, each with what now stands for it.
    shrunk: dict[str, str] = field(default_factory=dict)

    def dispatched(self, task: Minimise, is_closing: bool) -> None:
        if is_closing:
            self.minimising.add(task.input)
        else:
            self.shrunk[task.input] = task.input

    def minimised(self, event: Minimised) -> None:
        smaller = event.trial.input
        if event.original in self.minimising:
            self.minimising.add(smaller)
        else:
            self.shrunk[event.original] = self.shrunk[smaller] = smaller


@dataclass
class Assessments:
    # Inputs that were sent to the judge.
    asked: set[str] = field(default_factory=set)
    # By the signature of the difference.
    opinions: dict[str, Assessed] = field(default_factory=dict)

    def dispatched(self, task: Assess) -> None:
        self.asked.add(task.input)

    def assessed(self, event: Assessed) -> None:
        self.opinions[event.signature] = event
