"""The tests with which a search begins: what is run, and on which inputs."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice, takewhile
from pathlib import PurePosixPath
from typing import NamedTuple

from more_itertools import interleave_longest

from linehound.events import Origin
from linehound.runtime.build.built import Build
from linehound.runtime.discover import (
    examples,
    own_harnesses,
    programs,
    screening,
    seeds,
    shell_tests,
    writers,
)
from linehound.runtime.discover.commands import Chooser, Tried
from linehound.runtime.discover.forms import Form
from linehound.runtime.discover.servers import server_of
from linehound.runtime.execute.side import OneSide
from linehound.runtime.library.public_macros import changed_macros
from linehound.runtime.library.view import LibraryView, first_error
from linehound.runtime.library.writing import WrittenTests
from linehound.settings import Settings
from linehound.targets import Side, Subject, Usage, other_side
from linehound.tasks import FindTests
from linehound.tests import INPUT, Test

_MAX_OWN_HARNESSES, _MAX_WRITTEN_HARNESSES, _MAX_EXAMPLES = 4, 4, 4
_MAX_TRIED, _MAX_SERVERS, _MAX_MAKINGS = 12, 3, 2
# Each example with another number costs a compilation on each side, and gets only the best samples.
_MAX_VARIED_EXAMPLES, _SAMPLES_OF_A_VARIED_ONE = 4, 3
# At most this share of the time for choosing goes to telling which samples run the change.
_SCREENING_SHARE = 0.5
# With a short budget too, the harnesses of a small project are all to be tried.
_LEAST_COMPILING_SECONDS = 30.0
# The first command or harness gets the most samples, and later ones fewer. Each costs about 10 ms.
_MOST_SAMPLES, _FEWEST_SAMPLES, _FEWEST_OF_CORPUS = 300, 40, 80
_QUOTATIONS_FOR_ALL = 10
# Each has a command of its own, and so costs a new sandbox.
_MOST_IN_FOLDERS = 30


class Start(NamedTuple):
    origin: Origin
    label: str
    test: Test


class _Driver(NamedTuple):
    """A test whose one `file` is to be each of the samples in turn."""

    origin: Origin
    label: str
    test: Test
    corpus: Sequence[seeds.Seed] = ()
    file: str = INPUT
    # A harness has none.
    form: Form | None = None

    def starts(self, inputs: Sequence[seeds.Seed]) -> Iterator[Start]:
        for origin, label, content in inputs:
            yield Start(origin, label, self.test.with_files({self.file: content}))


@dataclass
class Found:
    starts: list[Start] = field(default_factory=list)
    # How many commands or harnesses read an input.
    readers: int = 0
    usages: tuple[Usage, ...] = ()
    # The fuzzer gets these, which come from the dictionaries of the project's harnesses.
    words: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    # The examples with other numbers, which are yet to get their samples.
    varied: list[Test] = field(default_factory=list)


class StartFinder:
    def __init__(self, subject: Subject, builds: Mapping[Side, Build], settings: Settings) -> None:
        self._subject, self._builds, self._settings = subject, builds, settings
        self._trees = {side: build.sources() for side, build in builds.items()}

    def find(self, task: FindTests, loose: Sequence[seeds.Seed] = ()) -> Found:
        """`loose` are the task's samples: the user's, and files that the project's tests made."""
        found, own = Found(), self.repository_seeds if task.fed == "all" else []
        if command := self._settings.command:
            inputs = [*own, seeds.PLAIN]
            found.starts = [Start(o, label, Test.of_input(command, c)) for o, label, c in inputs]
            return found
        given = [seed for seed in loose if seed.origin != "repository"]
        made = [seed for seed in loose if seed.origin == "repository"]
        samples = list(interleave_longest(own, made))
        quotations = [seed for seed in (*given, *samples) if seed.is_quotation]
        if task.source == "commands":
            drivers = self._commands([*given, *samples, seeds.PLAIN], task.seconds, found)
        else:
            drivers = list(self._harnesses(task.seconds, found))
        found.readers = len(drivers)
        if task.fed == "given":
            found.starts = [start for driver in drivers for start in driver.starts(given)]
            return found
        if task.source == "commands" and task.fed == "all":
            found.starts += (Start("repository", *each) for each in self._of_shell_tests())
        literals = [seed for seed in samples if seed.origin == "literal" and not seed.label]
        files = [seed for seed in samples if seed.origin != "literal"]
        if drivers and (form := drivers[0].form):
            found.starts += islice(self._in_their_folders(form, files), _MOST_IN_FOLDERS)
        telling = []
        if task.source == "harnesses":
            readers = [driver.test for driver in drivers] + found.varied[:1]
            telling = self._telling(readers, files, _SCREENING_SHARE * task.seconds)
        # With its label, a sample would make the other number pass for the project's own.
        best = [seeds.Seed("literal", "", each.content) for each in telling]
        for test in found.varied:
            found.starts += _Driver("literal", "", test).starts(best[:_SAMPLES_OF_A_VARIED_ONE])
        for place, driver in enumerate(drivers, 1):
            third = max(_FEWEST_SAMPLES, _MOST_SAMPLES // place) // 3
            plain = seeds.Seed(driver.origin, driver.label, seeds.TRIVIAL)
            count = max(2 * third, min(len(driver.corpus), _FEWEST_OF_CORPUS))
            chosen = list(dict.fromkeys([*telling, *driver.corpus, *files]))[:count]
            found.starts += driver.starts([plain, *given, *quotations, *chosen, *literals[:third]])
        return found

    @cached_property
    def repository_seeds(self) -> list[seeds.Seed]:
        subject, settings, parent = self._subject, self._settings, self._trees.get("before")
        side: Side = "after" if settings.uses("added-tests") or not parent else "before"
        tree, found = self._trees[side], []
        if settings.uses("repository-seeds"):
            if parent and side == "after":
                found += seeds.added_files(parent, tree, settings.suffix)
                found += seeds.added_cases(parent, tree)
            found += seeds.samples(tree, subject, settings)
            found[:0] = writers.written(self._builds[side], subject.sides[side], settings, found)
        if not settings.uses("literal-seeds"):
            return found
        return [
            *seeds.quoted(subject.message, "the commit's message"),
            *found,
            *seeds.documented(tree, subject),
            *seeds.literals(tree, subject),
        ]

    def _in_their_folders(self, form: Form, samples: list[seeds.Seed]) -> Iterator[Start]:
        """A sample that imports or includes a file beside it works only under its own path."""
        top, tree = self._builds["after"].manifest.method.prefix, self._trees["after"]
        for sample in samples:
            if sample.label.startswith(top) and seeds.names_a_neighbour(sample, tree):
                test = form.test(sample.content, sample.label.removeprefix(top))
                if test.is_within_limits():
                    yield Start(sample.origin, sample.label, test)

    def _telling(
        self, readers: list[Test], samples: list[seeds.Seed], seconds: float
    ) -> list[seeds.Seed]:
        counts = Counter(side for side, _ in self._subject.executable_targets())
        side: Side = "before" if counts["before"] > counts["after"] else "after"
        runner = OneSide(self._builds[side], self._subject.sides[side], self._settings)
        with contextlib.closing(runner):
            return screening.telling_samples(runner, readers, samples, seconds)

    def _of_shell_tests(self) -> Iterator[tuple[str, Test]]:
        """Like the project's tests themselves, these need the sandbox."""
        settings, sides = self._settings, self._subject.sides.values()
        if settings.sandbox and settings.uses("test-commands"):
            build = self._builds["after" if settings.uses("added-tests") else max(self._builds)]
            shared = set.intersection(*(set(version.programs) for version in sides))
            own = sorted(path for path in shared if not build.roles.is_test(path))
            yield from shell_tests.commands_in(build, own, self._subject.message)

    def _commands(self, samples: list[seeds.Seed], seconds: float, found: Found) -> list[_Driver]:
        subject = self._subject
        side = subject.suspect(self._settings.goal)
        if not subject.sides[side].functions and other_side(side) in subject.sides:
            side = other_side(side)
        build, version = self._builds[side], subject.sides[side]
        changed = {path for each in subject.changes for path in (each.old_path, each.new_path)}
        if not (holding := programs.holding_change(build, version, set(filter(None, changed)))):
            return []
        if self._settings.uses("servers") and self._settings.sandbox:
            for program in holding[:_MAX_SERVERS]:
                if server := server_of(program, build, version, self._settings):
                    found.starts.append(Start("literal", "", server.test((b"hello\r\n\r\n",))))
                    # Each command that was tried on it would run into the time limit.
                    holding.remove(program)
        quotations = [seed for seed in samples if seed.is_quotation]
        quoted = (seed.content.decode(errors="replace") for seed in quotations)
        files_first = sorted(samples, key=lambda seed: seed.origin == "literal")
        told = "\n".join([subject.message, *quoted])
        choice = Chooser(build, version, self._settings, files_first, told).choose(holding, seconds)
        found.usages = choice.usages
        for tried in choice.novel:
            origin, label, content = tried.sample
            found.starts.append(Start(origin, label, tried.form.test(content)))
        # What a message or a report quotes may fail in a program that does not come closest.
        for reader in map(_driver_of, choice.readers):
            found.starts += reader.starts(quotations[:_QUOTATIONS_FOR_ALL])
        return list(map(_driver_of, choice.drivers))

    def _harnesses(self, seconds: float, found: Found) -> Iterator[_Driver]:
        """The project's own that lead to the change, written ones, and the project's examples."""
        subject, tree, build = self._subject, self._trees["after"], self._builds["after"]
        view = LibraryView(self._builds, self._settings)
        enough_at = time.monotonic() + max(seconds, _LEAST_COMPILING_SECONDS)

        def compiles(driver: _Driver) -> bool:
            errors = view.errors_of(driver.test)
            if driver.origin == "repository" and len(errors) == len(view.interfaces):
                first = first_error(errors["after"])
                found.notices.append(f"The harness {driver.label} does not compile: {first}")
            return len(errors) < len(view.interfaces)

        def compiling(drivers: Iterator[_Driver], tries: int, most: int) -> Iterator[_Driver]:
            """The first is tried however late it is, so that each kind has a chance."""
            further = takewhile(lambda _: time.monotonic() < enough_at, drivers)
            return islice(filter(compiles, islice(chain(islice(drivers, 1), further), tries)), most)

        top = build.manifest.method.prefix
        own = (
            _Driver("repository", path, test, own_harnesses.corpus_of(path, tree))
            for path, test in own_harnesses.leading_to_change(tree, top, subject)
        )
        for driver in compiling(own, _MAX_TRIED, _MAX_OWN_HARNESSES):
            found.words += own_harnesses.words_of(driver.label, tree)
            yield driver
        if not (subject.api and subject.api.functions):
            return
        after = view.interfaces["after"]
        written = WrittenTests(after, subject.api, tree, changed_macros(view.interfaces, subject))
        harnesses = (_Driver("declaration", *each) for each in written.harnesses())
        yield from compiling(harnesses, _MAX_TRIED, _MAX_WRITTEN_HARNESSES)
        if self._settings.uses("allocations"):
            makings = islice(written.makings(), _MAX_MAKINGS)
            found.starts += (Start("declaration", *each) for each in makings)

        functions = subject.api.functions
        leading = {s: f.text for f in functions for s in after.signatures.get(f.name, ())}
        reading = dict(examples.reading_a_file(tree, top, subject))
        varied = (examples.with_other_numbers(example, leading) for example in reading.values())
        found.varied += islice(chain.from_iterable(varied), _MAX_VARIED_EXAMPLES)
        built = {PurePosixPath(command.source).name for command in build.manifest.commands}
        shown = (
            _Driver("literal", "", test)
            for path, example in reading.items()
            for test in [example] * (PurePosixPath(path).name not in built)
            + list(examples.switched(example, leading))
        )
        yield from compiling(shown, _MAX_TRIED // 2, _MAX_EXAMPLES)


def _driver_of(tried: Tried) -> _Driver:
    test = tried.form.test(b"")
    return _Driver("literal", "", test, [tried.sample], next(iter(test.files)), tried.form)
