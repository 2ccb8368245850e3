"""Runs the variations of a test once on each side, and picks those that tell something new."""

import itertools
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from more_itertools import interleave_longest
from msgspec.structs import replace

from linehound.runtime.build.built import Build
from linehound.runtime.execute.depth import Depth
from linehound.runtime.execute.testbench import Testbench
from linehound.runtime.vary import scripts, values
from linehound.runtime.vary.commands import Crossings
from linehound.runtime.vary.environment import Environment, switched_on
from linehound.settings import Settings, Technique
from linehound.targets import Subject
from linehound.tasks import Vary
from linehound.tests import Command, Test, is_code
from linehound.verdicts import Trial

# A longer text gets no other literals.
_SHORT_BYTES = 2 << 10
_MAX_OF_A_FILE = 150


class Variation(NamedTuple):
    technique: Technique
    test: Test
    # It may join several variations. These are tried singly only if it shows something new.
    members: Sequence[Test] = ()


@dataclass
class _Series:
    waiting: Iterator[Variation]
    position: int
    # The lines and findings that have been shown, by each technique.
    shown: dict[Technique, set[object]] = field(default_factory=lambda: defaultdict(set))


class Variations:
    def __init__(
        self, bench: Testbench, subject: Subject, build: Build, settings: Settings
    ) -> None:
        self._bench, self._subject, self._uses = bench, subject, settings.uses
        self._environment = Environment(bench.sides, subject, build)
        self._series: dict[str, _Series] = {}

    def telling(
        self,
        task: Vary,
        test: Test,
        trial: Trial,
        others: Sequence[Command],
        known: Collection[object],
    ) -> tuple[list[Variation], int | None]:
        """The variations that show something new, and the number of the next if any is left."""
        series, start = self._series.pop(task.input, None), task.start
        if not series or series.position != start:
            series = _Series(itertools.islice(self._of(test, trial, others), start, None), start)
        deadline, found = time.monotonic() + task.seconds, []
        known = {*known, *_shown_by(trial)}

        def news_of(each: Variation) -> set[object]:
            if each.test == test or not each.test.is_within_limits():
                return set()
            limit = self._bench.short_limit(trial.seconds)
            # To look for leaks under another command would cost two further sandboxes.
            depth: Depth = "sample" if each.test.command == test.command else "outputs"
            if not (tried := self._bench.try_edited(each.test, limit, depth)):
                return set()
            # That a sensible command shows a difference is news, even if a fuzzer was there first.
            is_anew = each.technique == "test-commands" and tried.differences
            shown = series.shown[each.technique]
            return _shown_by(tried).difference(shown, () if is_anew else known)

        for group in series.waiting:
            series.position += 1
            members = list(_by(group.technique, group.members))
            for each in (members if news_of(group) else ()) if members else [group]:
                if news := news_of(each):
                    series.shown[each.technique] |= news
                    found.append(each)
            if time.monotonic() > deadline:
                self._series[task.input] = series
                return found, series.position
        return found, None

    def _of(self, test: Test, trial: Trial, others: Sequence[Command]) -> Iterator[Variation]:
        texts = {n: text for n, text in test.files.items() if b"\0" not in text and not is_code(n)}
        if trial.is_cut_short:
            return
        sought, series = self._environment.sought_by(test), list[Iterator[Variation]]()
        is_varied = trial.is_near and self._uses("variations")
        if is_varied:
            series += self._of_command(test, others)
        if self._uses("environment"):
            groups = switched_on(test, sought)
            series.append(Variation("environment", group, members=each) for group, each in groups)
            series.append(_by("environment", self._environment.variations(test, sought, others)))
        if is_varied:
            for name, text in (texts | self._environment.data_of(test, sought)).items():
                # With other literals, an assertion that fails on one side would pass for a refusal.
                if len(text) <= _SHORT_BYTES and b"\0" not in text and not scripts.asserts(text):
                    series.append(_by("variations", self._with_other_literals(test, name, text)))
        yield from interleave_longest(*series)

    def _of_command(self, test: Test, others: Sequence[Command]) -> Iterator[Iterator[Variation]]:
        """Each series varies it in one way."""
        crossings = Crossings(test, others, self._subject)

        def tests(commands: Iterable[Command]) -> Iterator[Test]:
            return (replace(test, command=command) for command in commands)

        def succeeds(command: Command) -> bool:
            limit = self._bench.short_limit(0)
            tried = self._bench.try_edited(replace(test, command=command), limit, "outputs")
            return bool(tried and any(run.ended_by == "exit 0" for run in tried.sides.values()))

        yield _by("variations", tests(crossings.with_one_other_word()))
        if test.command in others and self._uses("test-commands"):
            yield _by("test-commands", tests(crossings.with_other_operands()))
            yield _by("test-commands", tests(crossings.with_other_options(test.command)))
        yield _by("variations", tests(crossings.with_names(succeeds)))

    def _with_other_literals(self, test: Test, name: str, text: bytes) -> Iterator[Test]:
        varied = values.with_other_literals(
            text, values.literals_in(text), self._subject.dictionary
        )
        return (test.with_files({name: each}) for each in itertools.islice(varied, _MAX_OF_A_FILE))


def _by(technique: Technique, tests: Iterable[Test]) -> Iterator[Variation]:
    return (Variation(technique, test) for test in tests)


def _shown_by(trial: Trial) -> set[object]:
    """A variation that fails alike on both sides has only broken the test."""
    if trial.differences:
        return {trial.key}
    runs = trial.sides.items()
    is_sound = not any(run.fails_or_is_stopped for _, run in runs)
    return {(s, line) for s, run in runs for line in (*run.reached, *run.nearby) if is_sound}
