"""Finds by trial the programs, options and operands that come closest to a change.

Each step adds one thing to the best command so far, and runs that on a few samples.
"""

import contextlib
import itertools
import math
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from linehound.errors import ToolError
from linehound.runtime.build.built import Build
from linehound.runtime.discover import options, quoted
from linehound.runtime.discover.forms import Form, quoted_form, with_option
from linehound.runtime.discover.programs import Program
from linehound.runtime.discover.seeds import PLAIN, Seed, one_of_each_kind, suffix_of
from linehound.runtime.execute.runner import Runner
from linehound.runtime.execute.runs import Run
from linehound.settings import Settings
from linehound.targets import Usage, Version
from linehound.tests import INPUT, Test

_RUN_SECONDS = 0.7
_LONG_BYTES = 2 << 10
# Once a changed function has run, the fuzzer makes better use of the time than more trials would.
_SECONDS_AFTER_A_GAIN = 3.0
_FIRST_SAMPLES, _LATER_SAMPLES = 8, 3
_OUTPUT_SUFFIXES = 8
_MAX_ARGUMENTS, _MAX_DRIVERS, _MAX_NOVEL, _MAX_QUOTED = 8, 3, 30, 4
# A command that has not gained in so many steps lets the next one have a turn.
_PATIENCE = 30
# More lines are progress only if they are this many times more, as when a usage error is past.
_CLEAR_LEAD = 1.5
# Two runs differ if so many times more lines do than between two runs of one test.
_ABOVE_CHANCE = 3


class Closeness(NamedTuple):
    reached: int
    is_in_function: bool
    approach: float
    lines: int

    @classmethod
    def of(cls, run: Run) -> "Closeness":
        execution, lines = run.execution, np.count_nonzero(run.coverage[1] if run.coverage else [])
        return cls(len(execution.reached), bool(execution.nearby), execution.approach, int(lines))

    def beats(self, other: "Closeness") -> bool:
        if self[:2] != other[:2]:
            return self > other
        is_as_close = self.approach >= other.approach
        return self.approach > 1.1 * other.approach or (
            is_as_close and self.lines > _CLEAR_LEAD * other.lines
        )


@dataclass
class Tried:
    form: Form
    closeness: Closeness
    # The sample with which it came closest.
    sample: Seed
    # Whether what it runs depends on the sample.
    reads: bool
    # Whether it was the first to run some line of a changed function, or to fail in some new way.
    is_novel: bool
    steps: Iterator[tuple[Form, str]] = field(default_factory=lambda: iter(()))
    taken: int = 0

    def extends(self, other: "Tried") -> bool:
        """Whether it is that command and more."""
        own, others = (Counter(str(each.form.command).split()) for each in (self, other))
        return own > others


class Choice(NamedTuple):
    """In each list, the command that came closest is the first."""

    # These are worth trying on all samples, and fuzzing.
    drivers: list[Tried]
    # Each was the first to run some line of a changed function, or to fail in some way.
    novel: list[Tried]
    # The best of each program that reads its input.
    readers: list[Tried]
    usages: tuple[Usage, ...]


class Chooser:
    def __init__(
        self,
        build: Build,
        version: Version,
        settings: Settings,
        samples: Sequence[Seed],
        message: str = "",
    ) -> None:
        self._build, self._version, self._message = build, version, message
        self._runner = Runner(build, version, settings, keeps_coverage=True)
        self._samples, self._suffix = samples, settings.suffix
        self._options: dict[str, list[options.Option]] = {}
        self._tried: dict[Form, Tried | None] = {}
        self._enough_at = math.inf
        self._seen: set[object] = {None}
        self._accessories: set[str] = set()
        self._test_runners: list[Form] = []
        # By program: in how many lines two runs of one test have differed, as by a random seed.
        self._chance: dict[str, int] = {}

    def _usages(self) -> tuple[Usage, ...]:
        known = self._options.items()
        return tuple(Usage(name, tuple(map(str, found))) for name, found in known if found)

    def choose(self, programs: Sequence[Program], seconds: float) -> Choice:
        """The plainest commands of the first program are tried in any case."""
        deadline = time.monotonic() + seconds
        with contextlib.closing(self._runner):
            improving: list[Tried] = []
            for program in programs:
                improving += self._begin(program)
                if time.monotonic() > deadline:
                    break
            while improving and time.monotonic() < min(deadline, self._enough_at):
                self._step(improving)
            # They come last, so as to outshine no other. A trial finds leaks that the suite misses.
            for form in self._test_runners[:_MAX_DRIVERS]:
                self._try(form, [PLAIN._replace(content=b"")])
            # Of equals the first wins, which is the shorter.
            found = sorted(filter(None, self._tried.values()), key=_closeness, reverse=True)
            drivers = self._leading(found)
            novel = [tried for tried in found if tried.is_novel][:_MAX_NOVEL]
            # A program that reads no input may still ask for variables.
            novel = novel or found[: not drivers]
            readers = {tried.form.program: tried for tried in reversed(found) if tried.reads}
            for tried in novel:
                self._drop_unread_input(tried)
            for tried in (*drivers, *novel, *readers.values()):
                self._drop_suffix(tried)
        return Choice(drivers, novel, list(readers.values())[::-1], self._usages())

    def _leading(self, found: list[Tried]) -> list[Tried]:
        """The closest commands that read their input. One that extends another must beat it."""
        takers = [tried for tried in found if tried.form.command.mentions(INPUT)]
        readers = [tried for tried in takers if tried.reads]
        readers = readers or [
            tried
            for tried in takers[:_FIRST_SAMPLES]
            if self._misses_its_input(tried.form, tried.sample)
        ]
        leading = (
            tried
            for tried in readers
            if all(tried.closeness.beats(o.closeness) for o in readers if tried.extends(o))
        )
        return list(itertools.islice(leading, _MAX_DRIVERS))

    def _misses_its_input(self, form: Form, sample: Seed) -> bool:
        """A program may read its input, and turn all samples away at the same place."""
        test, empty = form.test(sample.content), form.test(b"")
        runs = map(self._run, (test, empty if form.feeds_stdin else Test(empty.command)))
        return self._differ(test, [run for run in runs if run and not run.execution.cut_short])

    def _runs_tests_by_itself(self, name: str, helped: Run | None, forms: list[Form]) -> bool:
        """Whether a test program has its work with no input, and heeds none."""
        if not (bare := self._run(Form(name, feeds_stdin=True).test(b""))):
            return False
        own, is_slow = Closeness.of(bare), bare.execution.cut_short
        has_work = is_slow or own.is_in_function or (helped and own.beats(Closeness.of(helped)))
        # The tests of a slow one would only be stopped again.
        ways = (form for form in forms if not (is_slow and form.feeds_stdin))
        return bool(has_work) and not any(self._misses_its_input(way, PLAIN) for way in ways)

    def _differ(self, test: Test, runs: Sequence[Run]) -> bool:
        """Whether any ran other lines than the first, which is of `test`."""
        most = max((_lines_apart(runs[0], other) for other in runs[1:]), default=0)
        program = test.command.program
        if most and program not in self._chance:
            again = filter(None, (self._run(test) for _ in range(2)))
            self._chance[program] = max((_lines_apart(runs[0], run) for run in again), default=0)
        return most > _ABOVE_CHANCE * self._chance.get(program, 0)

    def _drop_unread_input(self, tried: Tried) -> None:
        """A test program may come closest whatever it is given. With no input it is not fuzzed."""
        is_suspect = tried.form.program in self._accessories and not tried.reads
        if is_suspect and not self._misses_its_input(tried.form, tried.sample):
            tried.sample = PLAIN._replace(content=b"")

    def _drop_suffix(self, tried: Tried) -> None:
        """The input keeps its sample's suffix only if the program comes closer with it."""
        plain = tried.form._replace(suffix=self._suffix)
        if plain != tried.form and (run := self._run(plain.test(tried.sample.content))):
            tried.form = tried.form if tried.closeness > Closeness.of(run) else plain

    def _begin(self, program: Program) -> list[Tried]:
        short, name = PurePosixPath(program.path).name, program.name_in(self._build)
        self._accessories.update([name] * program.is_aside)
        helped = self._run(Form(name, ("--help",)).test(b""))
        said = (helped.stdout + helped.stderr).decode(errors="replace") if helped else ""
        learnt = options.learn(program.sources, said)
        self._options[name] = options.ranked(learnt, self._version, self._message)
        forms = [Form(name, (), (INPUT,)), Form(name, feeds_stdin=True)]
        is_test = self._build.roles.is_test(program.path)
        if is_test and self._runs_tests_by_itself(name, helped, forms):
            self._test_runners.append(forms[0])
            return []
        forms.append(Form(name, (), (INPUT, "out")))
        if {"-i", "-o"} <= {option.name for option in learnt}:
            forms.append(Form(name, ("-i", INPUT, "-o", "out")))
        told = itertools.islice(quoted.command_lines(self._message, short), _MAX_QUOTED)
        forms += (quoted_form(name, words) for words in told)
        leaders = one_of_each_kind(self._samples)[:_FIRST_SAMPLES]
        best: list[Tried] = []
        for tried in filter(None, (self._try(form, leaders) for form in forms)):
            if not best or tried.closeness.beats(best[0].closeness):
                best = [tried]
        return best

    def _step(self, improving: list[Tried]) -> None:
        improving.sort(key=_closeness, reverse=True)
        parent = min(improving, key=lambda tried: tried.taken // _PATIENCE)
        if not (step := next(parent.steps, None)):
            improving.remove(parent)
            return
        form, word = step
        if form in self._tried or len(form.command.arguments) > _MAX_ARGUMENTS:
            return
        parent.taken += 1
        # An option such as --schema wants a sample of its own kind.
        own = [s for s in self._samples if len(word) > 2 and word in s.label.lower()]
        samples = [parent.sample, *one_of_each_kind(own)[:2], *one_of_each_kind(self._samples)]
        child = self._try(form, list(dict.fromkeys(samples))[: _LATER_SAMPLES + bool(own)])
        if child and child.closeness.beats(parent.closeness):
            improving.append(child)

    def _steps_from(self, form: Form) -> Iterator[tuple[Form, str]]:
        """The commands with one thing more, each with the name of the option that it adds."""
        unused = [o for o in self._options[form.program] if o.name not in form.options]
        varied = (step for option in unused for step in with_option(form, option))
        yield from itertools.islice(varied, _PATIENCE // 2)
        yield form._replace(feeds_stdin=True), ""
        yield form._replace(operands=(*form.operands, "a")), ""
        for suffix in self._output_suffixes() if "out" in form.command.arguments else ():
            named = [
                tuple(word + suffix * (word == "out") for word in words)
                for words in (form.options, form.operands)
            ]
            yield form._replace(options=named[0], operands=named[1]), ""
        yield from varied

    def _output_suffixes(self) -> list[str]:
        """The name of a changed file or function often holds that of the format that it writes."""
        names = (f"{e.function.path} {e.function.name}" for e in self._version.functions)
        words = (f".{word}" for word in re.findall(r"\b[a-z]{3,4}(?![a-z])", " ".join(names)))
        known = (suffix_of(sample) for sample in one_of_each_kind(self._samples))
        return list(dict.fromkeys(filter(None, (*words, *known))))[:_OUTPUT_SUFFIXES]

    def _try(self, form: Form, samples: Sequence[Seed]) -> Tried | None:
        """The file has the suffix of the first sample, unless another comes closer with its own."""
        results: list[tuple[Closeness, Form, Seed]] = []
        known, runs = len(self._seen), list[Run]()
        for sample in samples if form.command.mentions(INPUT) else samples[:1]:
            named = form._replace(suffix=self._suffix or form.suffix or suffix_of(sample))
            if not (run := self._run(named.test(sample.content))) or not run.coverage:
                break
            execution = run.execution
            self._seen.update(execution.nearby, execution.reached, [execution.failure_key])
            # A long test script may be slow where the command is not.
            if execution.cut_short and sample is samples[0] and len(sample.content) > _LONG_BYTES:
                self._samples = [other for other in self._samples if other is not sample]
                continue
            runs.append(run)
            if execution.cut_short:
                break
            results.append((Closeness.of(run), named, sample))
        self._tried[form] = None
        if results:
            closeness, named, sample = max(results, key=lambda result: result[0])
            reads = self._differ(results[0][1].test(results[0][2].content), runs)
            tried = Tried(named, closeness, sample, reads, len(self._seen) > known)
            if tried.is_novel and (closeness.is_in_function or self._enough_at < math.inf):
                self._enough_at = time.monotonic() + _SECONDS_AFTER_A_GAIN
            tried.steps, self._tried[form] = self._steps_from(named), tried
        return self._tried[form]

    def _run(self, test: Test) -> Run | None:
        try:
            return self._runner.run(test, timeout=_RUN_SECONDS)
        except ToolError:
            return None


def _lines_apart(one: Run, other: Run) -> int:
    if not (one.coverage and other.coverage):
        return 0
    return int(np.count_nonzero(one.coverage[1] != other.coverage[1]))


def _closeness(tried: Tried) -> Closeness:
    return tried.closeness
