"""What a patch is to show: a test of the run, the code that passes it, and the code that fails."""

import contextlib
import itertools
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

from linehound.acceptance import name_of_finding
from linehound.errors import UsageError
from linehound.export.choosing import Choice, Chooser
from linehound.export.native.project import Project
from linehound.export.scripts import needs_sanitizer
from linehound.mutants import Mutant
from linehound.runtime.build.named import named_build
from linehound.runtime.execute.minimiser import minimise, shrink_test
from linehound.runtime.execute.mutant_runs import MutantRuns
from linehound.runtime.execute.testbench import Testbench
from linehound.runtime.suite.roles import Changes
from linehound.storage.contents import restored
from linehound.storage.stored import StoredRun
from linehound.targets import BuildName, side_names
from linehound.tests import Test, is_code
from linehound.verdicts import Execution, Trial

_MOST_FINDINGS, _MOST_MUTANTS, _SHRINKING_SECONDS = 4, 3, 10
_NOISE = re.compile(rb"[^\t\n -~]")
_MAX_NOISE = 40


class Code(NamedTuple):
    """The commit, with some of the product's files replaced."""

    name: str
    files: Mapping[str, bytes] = {}


class Aim(NamedTuple):
    choice: Choice
    good: Code
    bad: Code
    mutant: Mutant | None = None

    @property
    def build(self) -> BuildName:
        """The build in which the wrong code fails. A project's own may lack assertions."""
        failure = self.choice.trial.failure
        is_unseen = needs_sanitizer(self.choice) or (failure and failure.kind == "assertion")
        return "after" if is_unseen else "plain"

    @property
    def expected(self) -> Execution:
        return self.choice.trial.sides[self.choice.good]

    @property
    def expected_line(self) -> str:
        """The first line that only the right side prints."""
        partings, good = self.choice.trial.sides["after"].partings, self.choice.good
        lines = (first.before if good == "before" else first.after for first in partings)
        return next(itertools.chain.from_iterable(lines), "")

    @property
    def input_name(self) -> str | None:
        """The one file that the test's only step is given, if it has one."""
        test = self.choice.test
        names = [name for name in test.files if test.command.mentions(name) and name != test.source]
        return names[0] if len(names) == 1 and not test.earlier else None


class InDoubt(UsageError):
    """A patch that guessed which side is right could hold the project to a bug."""

    def __init__(self, names: Collection[str]) -> None:
        options = " ".join(f"--accept {name}" for name in sorted(names))
        super().__init__(
            f"It is in doubt which side is right. If the change is meant, add {options}. "
            "If not, leave out --native for a case that expects the old result."
        )


def findings_of(
    run: StoredRun, are_differences_caught: bool, accepted: Collection[str]
) -> list[Choice]:
    """Beside a regression or a suspicion, nothing else is worth a patch."""
    state = run.state
    choices = list(Chooser(run, True, lambda side, line: None, lambda text: None))

    def is_upheld(choice: Choice) -> bool:
        opinion = state.opinion_of(choice.trial)
        return bool(opinion and opinion.intent == "suspicious")

    doubted = [choice for choice in choices if choice.kind == "suspicion"]
    if faults := [c for c in choices if c.kind == "regression"] + [*filter(is_upheld, doubted)]:
        return faults
    if unsettled := {name_of_finding(state.subject, c.trial) for c in doubted} - {*accepted}:
        raise InDoubt(unsettled)
    meant = [c._replace(kind="behaviour") if c in doubted else c for c in choices]
    return [c for c in meant if c.kind != "coverage" and not are_differences_caught]


def aims(project: Project, run: StoredRun, findings: list[Choice]) -> Iterator[Aim]:
    """Each test is made small and readable when its turn comes."""
    names, before = side_names(project.subject.work), project.builds["before"]
    changed = Changes(before, project.build).code
    old = dict(before.sources().read([path for path in changed if path in before.sources().files]))
    commit, parent = Code(names["after"]), Code(names["before"], old)
    for choice in _of_each_program(findings)[:_MOST_FINDINGS]:
        good, bad = (commit, parent) if choice.good == "after" else (parent, commit)
        yield Aim(_shrunk(project, run, choice), good, bad)
    if not any(choice.good == "before" for choice in findings):
        yield from itertools.islice(_at_mutants(project, run, commit), _MOST_MUTANTS)


def _of_each_program(choices: list[Choice]) -> list[Choice]:
    """A small test reads best, and a second one of a program mostly fits the suite no better."""
    choices = sorted(choices, key=lambda choice: (not choice.is_bug, choice.test.size))
    programs = [choice.test.command.program for choice in choices]
    turns = {id(choice): programs[:at].count(programs[at]) for at, choice in enumerate(choices)}
    return sorted(choices, key=lambda choice: turns[id(choice)])


def _shrunk(project: Project, run: StoredRun, choice: Choice) -> Choice:
    test, trial = choice.test, choice.trial
    # What is in doubt may be no fault once the input is another.
    if choice.kind == "suspicion" or not project.settings.minimise_for:
        return choice
    with contextlib.closing(Testbench(project.subject, project.builds, project.settings)) as bench:
        if trial.input not in run.state.shrunk:
            test, trial = minimise(bench, test, trial, _SHRINKING_SECONDS) or (test, trial)
        readable = _readable(test, lambda other: trial.is_shown_by(bench.try_once(other)))
        return choice._replace(
            test=readable, trial=trial if readable == test else bench.prove(readable)
        )


def _at_mutants(project: Project, run: StoredRun, commit: Code) -> Iterator[Aim]:
    state = run.state
    for fate in state.mutant_standings().get("ours-alone", []):
        mutant, trial = fate.mutant, fate.inputs.caught
        assert trial
        content = run.contents([trial.input])[trial.input]
        stored = restored(state.corpus.inputs[trial.input], content, state.settings.command)
        test = project.subject.completed(stored)
        if build := named_build("mutants", project.builds, mutants=state.mutants.written):
            with contextlib.closing(MutantRuns(build, project.settings)) as runs:
                test = _shrunk_for(mutant, runs, test, trial)
                trial = runs.trial(trial.input, test, mutant.number) or trial
        text = project.build.source_bytes(mutant.line.path)
        edited = text[: mutant.start] + mutant.replacement.encode() + text[mutant.end :]
        bad = Code(f"the mutant at {mutant}", {mutant.line.path: edited})
        # In its trial the commit is the side before, as the right side of a suspicion is.
        choice = Choice("suspicion", trial, test, "", frozenset(), True)
        yield Aim(choice, commit, bad, mutant)


def _shrunk_for(mutant: Mutant, runs: MutantRuns, test: Test, caught: Trial) -> Test:
    def holds(other: Test) -> bool:
        trial = runs.trial("", other, mutant.number)
        return bool(trial and trial.differences == caught.differences)

    deadline = time.monotonic() + _SHRINKING_SECONDS
    return _readable(shrink_test(test, holds, lambda: time.monotonic() > deadline, False), holds)


def _readable(test: Test, holds: Callable[[Test], bool]) -> Test:
    """Puts a letter in the place of each unprintable byte that the test does not need."""
    for name in (name for name in test.files if not is_code(name)):
        places = [found.start() for found in _NOISE.finditer(test.files[name])]
        for at in places if len(places) <= _MAX_NOISE else ():
            content = test.files[name]
            if holds(other := test.with_files({name: content[:at] + b"a" + content[at + 1 :]})):
                test = other
    return test
