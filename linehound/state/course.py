"""The course of a search: when it got somewhere, what it has to tell, and how it ended."""

from dataclasses import dataclass, field

from linehound.events import Notice, Resumed, RunFinished
from linehound.verdicts import Trial


@dataclass
class Milestones:
    progress_at: float = 0.0
    first_bug_at: float | None = None
    first_clean_bug_at: float | None = None
    has_regression: bool = False

    def trial_finished(self, trial: Trial, is_progress: bool, seconds: float) -> None:
        if is_progress:
            self.progress_at = seconds
        if trial.outcome == "bug" and trial.confirmed:
            self.has_regression |= trial.finding == "regression"
            if self.first_bug_at is None:
                self.first_bug_at = seconds
            if trial.is_clean_bug and self.first_clean_bug_at is None:
                self.first_clean_bug_at = seconds


@dataclass
class Lifecycle:
    # The first reason to stop. From then on the search is closing.
    stopped: str | None = None
    stopped_at: float | None = None
    finished: RunFinished | None = None
    # An ordered set.
    notices: dict[str, None] = field(default_factory=dict)

    def stop(self, reason: str, seconds: float) -> None:
        if not self.stopped:
            self.stopped, self.stopped_at = reason, seconds

    def apply(self, event: Notice | Resumed | RunFinished) -> None:
        match event:
            case Notice():
                self.notices[event.text] = None
            case Resumed():
                self.finished = None
            case RunFinished():
                self.finished = event
