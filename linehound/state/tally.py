"""What all trials add up to. The corpus keeps only some of them."""

from collections import Counter
from dataclasses import dataclass, field

from linehound.corpus import InputInfo
from linehound.project_tests import RECORDED
from linehound.targets import Line, Side, Subject
from linehound.tests import is_code
from linehound.verdicts import Trial


@dataclass
class Tally:
    subject: Subject
    runs_of_line: Counter[tuple[Side, Line]] = field(default_factory=Counter)
    turned_away: Counter[tuple[Side, Line]] = field(default_factory=Counter)
    by_model: int = 0
    # By the key of a difference: the first confirmed trial of one of the project's examples.
    examples: dict[str, Trial] = field(default_factory=dict)
    # The keys that a sensible test has shown: the user's, or one joined from the project's own.
    sensible: set[str] = field(default_factory=set)
    # Whether a test that the commit adds or changes shows another result, and succeeds.
    has_new_expectation: bool = False

    def add(self, trial: Trial, info: InputInfo) -> None:
        self.runs_of_line.update(trial.reached)
        self.turned_away.update((s, r.turned_away) for s, r in trial.sides.items() if r.turned_away)
        has_run = trial.sides["after"].ending != "not-compiled"
        self.by_model += has_run and info.is_written
        if not trial.key or trial.finding != "difference":
            return
        if trial.confirmed and self.is_example(info):
            self.examples.setdefault(trial.key, trial)
        if info.origin == "given" or (info.origin, info.label) == ("variation", "test-commands"):
            self.sensible.add(trial.key)
        if info.origin == "repository" and _source_of(info) in self.subject.touched:
            self.has_new_expectation |= trial.succeeds_otherwise and not trial.differs_only_inside

    def is_example(self, info: InputInfo) -> bool:
        """Whether it is a file or call that the project had before the commit."""
        # What a commit adds may be meant to be refused, and older logs do not say what that is.
        touched, source = self.subject.touched, _source_of(info)
        if info.origin != "repository" or not touched or is_code(info.label):
            return False
        if source == RECORDED:
            return not any(map(self.subject.sides["after"].roles.is_test, touched))
        return source not in touched


def _source_of(info: InputInfo) -> str:
    return info.label.partition(": ")[0]
