"""Chooses the run's findings that are worth a patch, and makes their tests fit to be read."""

import contextlib
import functools
import re
from collections.abc import Callable, Collection, Iterator

from linehound.acceptance import name_of_finding
from linehound.errors import UsageError
from linehound.export.choosing import Choice, Chooser
from linehound.export.native.aims import Shown, build_for
from linehound.export.native.project import Project
from linehound.runtime.execute.minimiser import minimise
from linehound.runtime.execute.testbench import Testbench
from linehound.storage.stored import StoredRun
from linehound.tests import Test, is_code

SHRINKING_SECONDS = 30
_MOST_FINDINGS = 4
_NOISE = re.compile(rb"[^\t\n -~]")
_MAX_NOISE = 40
# A person's test of this size says more as it is than with all left out that can be.
_TELLING_BYTES = 120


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


def aims_of(
    project: Project, run: StoredRun, findings: list[Choice], cleanup: contextlib.ExitStack
) -> Iterator[Shown]:
    """Each test is made small and readable when its turn comes."""
    if not findings:
        return
    bench = Testbench(project.subject, project.builds, project.settings)
    cleanup.callback(bench.close)
    trial_of = functools.partial(bench.try_edited, timeout=project.settings.timeout)
    suite, roles = run.state.suite, project.build.roles
    is_suite_unfinished = bool(suite.waiting or suite.stopped or not suite.listed)
    has_new_tests = any(map(roles.is_test, project.subject.touched))
    quoted = [found for choice in findings if (found := _as_quoted(run, choice))]
    for choice in [*quoted[:1], *_of_each_program(findings)][:_MOST_FINDINGS]:
        sides = project.commit, project.parent
        good, bad = sides if choice.good == "after" else reversed(sides)
        # What is in doubt may be no fault once the input is another.
        if choice not in quoted and choice.kind != "suspicion" and project.settings.minimise_for:
            choice = _shrunk(bench, choice, choice.trial.input in run.state.shrunk)
        yield Shown(
            good=good,
            bad=bad,
            build=build_for(choice),
            may_be_caught=is_suite_unfinished and (choice.good == "before" or has_new_tests),
            choice=choice,
            trial_of=trial_of,
        )


def _of_each_program(choices: list[Choice]) -> list[Choice]:
    """A small test reads best, and a second one of a program mostly fits the suite no better."""

    def rank(choice: Choice) -> tuple[bool, bool, int]:
        # The wording of a complaint or a log is the least that a commit is about.
        return not choice.is_bug, choice.trial.differences == ("stderr",), choice.test.size

    choices = sorted(choices, key=rank)
    programs = [choice.test.command.program for choice in choices]
    turns = {id(choice): programs[:at].count(programs[at]) for at, choice in enumerate(choices)}
    return sorted(choices, key=lambda choice: turns[id(choice)])


def _as_quoted(run: StoredRun, choice: Choice) -> Choice | None:
    """The same finding with an input that the commit's message or the user has given."""
    corpus = run.state.corpus
    for input_id, trial in corpus.trials.items() if choice.kind == "behaviour" else ():
        info = corpus.inputs[input_id]
        is_quoted = info.origin == "given" or (info.origin == "literal" and info.label)
        if is_quoted and trial.key == choice.trial.key and info.size <= _TELLING_BYTES:
            test = run.state.subject.completed(run.tests([input_id])[input_id])
            return choice._replace(trial=trial, test=test)
    return None


def _shrunk(bench: Testbench, choice: Choice, is_minimised: bool) -> Choice:
    test, trial = choice.test, choice.trial
    # The run may have had too little time for it.
    if not is_minimised or (test.size > _TELLING_BYTES and not test.source):
        test, trial = minimise(bench, test, trial, SHRINKING_SECONDS) or (test, trial)
    plain = readable(test, lambda other: trial.is_shown_by(bench.try_once(other)))
    return choice._replace(test=plain, trial=trial if plain == test else bench.prove(plain))


def readable(test: Test, holds: Callable[[Test], bool]) -> Test:
    """Puts a letter in the place of each unprintable byte that the test does not need."""
    for name in (name for name in test.files if not is_code(name)):
        places = [found.start() for found in _NOISE.finditer(test.files[name])]
        for at in places if len(places) <= _MAX_NOISE else ():
            content = test.files[name]
            if holds(other := test.with_files({name: content[:at] + b"a" + content[at + 1 :]})):
                test = other
    return test
