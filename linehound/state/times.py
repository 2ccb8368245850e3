"""Where the time went that was not spent on the search itself."""

from collections.abc import Collection
from dataclasses import dataclass

from linehound.corpus import Corpus
from linehound.tasks import MODEL_ROLES, ConfirmCase, Execute, Minimise, RunScript, Task
from linehound.verdicts import Trial


@dataclass
class Times:
    budget: float
    # The wait for workers, during which the search's clock stood still.
    waiting: float = 0.0
    minimising: float = 0.0
    # These went beyond the budget: to prove a failure, and for a model and the tests that it wrote.
    proof: float = 0.0
    model: float = 0.0
    # So did this. Only the trial that follows tells whether it went into a proof.
    _judging: float = 0.0

    def book(self, since: float, now: float, running: Collection[Task], corpus: Corpus) -> None:
        """Books the time that a stopped search has spent on the `running` tasks."""
        over = max(0.0, now - max(since, self.budget + self.minimising))
        inputs = [i for task in running if isinstance(task, Execute) for i in task.inputs]
        if any(isinstance(task, Minimise) for task in running):
            self.minimising += now - since
        elif any(t.role in MODEL_ROLES or isinstance(t, RunScript) for t in running) or any(
            corpus.inputs[i].is_written for i in inputs
        ):
            self.model += over
        elif any(isinstance(t, ConfirmCase) for t in running) or corpus.crashes.keys() & inputs:
            self.proof += over
        elif inputs:
            self._judging += over

    def judged(self, trial: Trial) -> None:
        if trial.confirmed and trial.fails_or_hangs:
            self.proof, self._judging = self.proof + self._judging, 0.0
