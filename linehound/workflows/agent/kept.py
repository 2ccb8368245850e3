"""The tests that outlive an edit, and what each had shown."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from linehound.actors.control.journal import Journal
from linehound.actors.messages import Result
from linehound.conclusion import is_alarm
from linehound.events import Assessed, Origin
from linehound.settings import Settings
from linehound.state import State
from linehound.storage.folder import Folder
from linehound.summary import summarise
from linehound.suspicion import doubt_about
from linehound.targets import Subject
from linehound.tests import Command, Test
from linehound.verdicts import Claim, Trial

Fate = Literal["fixed", "differs", "open", "unknown"]


class KeptTest(NamedTuple):
    test: Test
    origin: Origin
    label: str
    claim: Claim | None
    # The latest trial in which it showed a fault, and the agent's opinion of that.
    fault: Trial | None
    opinion: Assessed | None

    def fate(self, now: Trial | None) -> Fate:
        """What has become of the fault. With "differs", a failure has left only a difference."""
        assert self.fault
        if not now or now.sides["after"].ending == "not-compiled":
            return "unknown"
        if now.failure or now.sides["after"].cut_short:
            return "open"
        is_inner = now.differs_only_inside and not self.fault.differs_only_inside
        if is_inner or not now.differences:
            return "fixed"
        return "differs" if self.fault.fails_or_hangs else "open"


class Kept(NamedTuple):
    """The agent's own tests, and any other that has shown a fault."""

    revisions: tuple[str, ...] = ()
    command: Command | None = None
    tests: Mapping[str, KeptTest] = {}
    # The project's own tests that the change broke.
    broken_cases: tuple[str, ...] = ()
    # The runs in which a fault first showed.
    exposed_in: tuple[Folder, ...] = ()

    def with_run(self, journal: Journal, folder: Folder) -> "Kept":
        state, tests = journal.state, dict(self.tests)
        for input_id, kept in _worth_keeping(journal):
            if kept.fault or input_id not in tests:
                tests[input_id] = kept
        return Kept(
            _revisions(state.subject),
            state.settings.command,
            tests,
            tuple(sorted({*self.broken_cases, *state.suite.regressions})),
            self.exposing(state, folder),
        )

    def exposing(self, state: State, folder: Folder) -> tuple[Folder, ...]:
        """The runs that have exposed a fault. The open one counts if it has a new fault."""
        trials = state.corpus.trials
        exposed = (i for i, kept in self.tests.items() if kept.fault and self.exposed_in)
        known = {trials[i].key for i in exposed if i in trials}
        faults = filter(is_alarm, summarise(state).findings)
        return self.exposed_in + (folder,) * any(fault.key not in known for fault in faults)

    def carried_to(self, subject: Subject, settings: Settings) -> "Kept":
        """An unrelated change inherits no test, and a fault holds only for the same side before."""
        before = _revisions(subject)[0]
        if before not in self.revisions or settings.command != self.command:
            return Kept()
        if before == self.revisions[0]:
            return self
        plain = {i: kept._replace(fault=None, opinion=None) for i, kept in self.tests.items()}
        return Kept(tests=plain)

    def proposed(self, task_id: int, subject: Subject) -> Result:
        """Adds the kept tests to the new run, unless their program is no longer built."""
        result = Result()
        for test, origin, label, claim, *_ in self.tests.values():
            built = (
                set(side.programs).issuperset(test.programs) for side in subject.sides.values()
            )
            if test.source or test.steps == (self.command,) or all(built):
                result.add(test, self.command, origin, task_id, label, claim=claim)
        return result


def _revisions(subject: Subject) -> tuple[str, ...]:
    return subject.sides["before"].revision, subject.sides["after"].revision


def _worth_keeping(journal: Journal) -> Iterator[tuple[str, KeptTest]]:
    state, corpus = journal.state, journal.state.corpus
    shown = {trial.input: trial for trial in summarise(state).reported}
    for input_id, trial in (corpus.trials | shown).items():
        info = corpus.inputs[input_id]
        is_fault = trial.finding == "regression" or trial.claim or doubt_about(state, trial)
        is_wanted = input_id in shown and (is_fault or info.origin == "script")
        if not (is_wanted or info.origin == "model"):
            continue
        # A seed or a fuzzer's find would get only a glance, which can miss a leak.
        origin: Origin = "model" if info.is_written else "variation"
        if state.tally.is_example(info) and not trial.failure:
            origin = info.origin
        claim, opinion = corpus.claims.get(input_id), state.opinion_of(trial)
        fault = trial if is_fault else None
        test = journal.test(input_id)
        yield input_id, KeptTest(test, origin, info.label, claim or trial.claim, fault, opinion)
