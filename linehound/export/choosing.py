"""Chooses the tests of a run that are worth a case: one for each distinct behaviour."""

from collections.abc import Callable, Hashable, Iterator
from typing import Literal, NamedTuple

from linehound.conclusion import Finding
from linehound.phrases import Tell, count, first_few
from linehound.runtime.source import diff
from linehound.storage.stored import StoredRun
from linehound.targets import Line, Side, Subject
from linehound.tests import Test
from linehound.verdicts import Trial

FunctionAt = Callable[[Side, Line], str | None]
Kind = Literal["regression", "suspicion", "fix", "behaviour", "coverage"]


class Choice(NamedTuple):
    kind: Kind
    trial: Trial
    test: Test
    # The test's file in the run's folder.
    label: str
    # What it shows. A choice that adds none of these to the earlier cases is not needed.
    traits: frozenset[Hashable]
    # Not so for a regression in a commit that changes the output too: mended, it may print the new.
    expects_stdout: bool

    @property
    def good(self) -> Side:
        """The side whose behaviour the case expects."""
        return _good(self.kind)

    @property
    def is_bug(self) -> bool:
        return self.kind in ("regression", "fix")

    @property
    def is_difference(self) -> bool:
        """Whether outputs tell the sides apart, and no failure."""
        return self.kind in ("suspicion", "behaviour")

    @property
    def is_pressing(self) -> bool:
        return self.is_bug or self.kind == "suspicion"


class Chooser:
    """Gives the most telling choice that is left. One that makes no case lets a like one follow."""

    def __init__(
        self, run: StoredRun, everything: bool, function_at: FunctionAt, tell: Tell
    ) -> None:
        self._run, self._everything, self._tell = run, everything, tell
        self._function_at = function_at
        self._edits = {} if everything else _edits(run.state.subject)
        self._shown: set[Hashable] = set()
        self._has_bug = False

    def accept(self, choice: Choice) -> None:
        self._shown |= choice.traits
        self._has_bug |= choice.is_pressing

    def __iter__(self) -> Iterator[Choice]:
        choices = list(self._choices())
        yield from self._needed([choice for choice in choices if choice.is_pressing])
        if self._has_bug and not self._everything:
            if others := sum(not choice.is_pressing for choice in choices):
                self._tell(
                    f"Left out {count(others, 'test')} with no bug. --all exports those too."
                )
            return
        for kind in ("behaviour", "coverage"):
            yield from self._needed([choice for choice in choices if choice.kind == kind])

    def _needed(self, choices: list[Choice]) -> Iterator[Choice]:
        while choices:
            best = max(choices, key=lambda c: (len(c.traits - self._shown), -c.test.size))
            if best.traits <= self._shown:
                names = ", ".join(first_few([choice.label for choice in choices], 5))
                self._tell(f"Left out {names}: another case shows the same change.")
                return
            choices.remove(best)
            yield best

    def _choices(self) -> Iterator[Choice]:
        summary = self._run.summary
        # Any other test that differs may show the very thing that is in doubt.
        is_doubted = any(
            finding.doubt or (finding.trial.claim and not _is_cleared(finding))
            for finding in summary.findings
        )
        for finding in summary.findings:
            trial, kind = finding.trial, _kind_of(finding)
            label = self._run.input_name(trial.input)
            if finding.kind in ("flaky", "pre-existing") or not trial.sides[_good(kind)].is_clean:
                self._tell(
                    f"Left out {label}: no side runs it cleanly each time "
                    f"({finding.kind}, {finding.signature})."
                )
            elif trial.differs_only_inside:
                self._tell(f"Left out {label}: no output shows the value that differs.")
            elif kind == "behaviour" and is_doubted and not _is_cleared(finding):
                self._tell(f"Left out {label}: the commit's behaviour is in doubt.")
            else:
                yield self._choice(kind, trial)
        judged = {finding.trial.input for finding in summary.findings}
        for trial in summary.cover:
            is_right = trial.sides["after"].is_clean and not (is_doubted and trial.differences)
            if trial.input not in judged and is_right:
                yield self._choice("coverage", trial)

    def _choice(self, kind: Kind, trial: Trial) -> Choice:
        test = self._run.state.subject.completed(self._run.reported_tests[trial.input])
        traits: set[Hashable] = {self._change_at(*place) for place in trial.reached}
        if kind == "suspicion":
            traits.add(trial.key)
        elif kind == "behaviour":
            program = None if test.source else test.programs[-1]
            traits |= {(program, channel) for channel in trial.differences}
            if "status" in trial.differences:
                traits.add(tuple(run.status for _, run in sorted(trial.sides.items())))
        elif kind != "coverage":
            # One fix often ends failures on several lines of a function.
            key = trial.signature if kind == "fix" and not self._everything else trial.key
            traits.add((kind, key if trial.failure else "hang"))
        differences = (f.trial for f in self._run.summary.findings if f.kind == "difference")
        is_outdated = kind == "regression" and any("stdout" in t.differences for t in differences)
        label = self._run.input_name(trial.input)
        return Choice(kind, trial, test, label, frozenset(traits), not is_outdated)

    def _change_at(self, side: Side, line: Line) -> Hashable:
        """The same edit in several places of a function is one change."""
        if edit := self._edits.get((side, line)):
            return self._function_at(side, line), edit
        return side, line


def _good(kind: Kind) -> Side:
    return "before" if kind in ("regression", "suspicion") else "after"


def _kind_of(finding: Finding) -> Kind:
    after = finding.trial.sides["after"]
    if finding.kind == "fixed":
        return "fix"
    is_hang = finding.kind == "difference" and after.cut_short
    if finding.kind == "regression" or is_hang or (finding.doubt and after.failure):
        return "regression"
    return "suspicion" if finding.doubt else "behaviour"


def _is_cleared(finding: Finding) -> bool:
    return finding.accepted or bool(finding.opinion and finding.opinion.clears)


def _edits(subject: Subject) -> dict[tuple[Side, Line], Hashable]:
    """For each changed line: its file, the text of its edit, and its place in that."""
    edits: dict[tuple[Side, Line], Hashable] = {}
    for change in subject.changes:
        for block in diff.edits(change.patch):
            text = tuple((row.sign, row.text.strip()) for row in block)
            for at, row in enumerate(block):
                side: Side = "after" if row.sign == "+" else "before"
                line = Line(change.path(side) or "", row.new if row.sign == "+" else row.old)
                edits[side, line] = line.path, text, at
    return edits
