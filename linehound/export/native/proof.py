"""Proves a patch with the project's own build and runner.

Both sides have the commit's tests and build files, so one patch fits both. Only their code differs.
The new case alone tells them apart. Then the whole suite runs once, built as its makers build it.
"""

import contextlib
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from linehound import cache
from linehound.export.native.aims import Aim, Code
from linehound.export.native.alone import Alone, alone
from linehound.export.native.edits import (
    Files,
    NotCompiled,
    OffTarget,
    Patch,
    Rejected,
    patch_of,
)
from linehound.export.native.formatting import formatted
from linehound.export.native.gaps import Gaps
from linehound.export.native.patch_runs import CASE_SECONDS, PatchRuns, run_case
from linehound.export.native.patched_tree import PatchedTree
from linehound.export.native.project import Project
from linehound.folders import copy_tree, temporary_folder
from linehound.phrases import Tell
from linehound.runtime.build.line_map import LineMap, with_current_modules
from linehound.runtime.build.named import named_build
from linehound.runtime.build.progress import phase
from linehound.runtime.build.workshop import BUILD_SECONDS
from linehound.runtime.suite.detection import Suite, find_suite, find_test_command
from linehound.runtime.suite.runners import Case
from linehound.runtime.suite.view import BuiltSuite
from linehound.targets import BuildName

ADDED_LINES = 30
# So long is given to finding the case that runs a new file.
_SEEKING_SECONDS = 300.0
# So long to seeing that no other case is broken, and that none catches the wrong code already.
_OTHERS_SECONDS, _CATCHING_SECONDS = 60.0, 30.0
_WORD = re.compile(rb"[A-Za-z][\w-]{5,}")
_COMMIT = Code("the commit")


class Proof:
    """`cleanup` removes its builds."""

    def __init__(
        self, project: Project, gaps: Gaps, cleanup: contextlib.ExitStack, tell: Tell
    ) -> None:
        self._project, self._gaps, self._cleanup, self._tell = project, gaps, cleanup, tell
        self.command = find_test_command(project.build, project.settings.project_tests)
        self._folder = cleanup.enter_context(temporary_folder("patch-", cache.root().resolve()))
        self._units: Path | None = None
        self._copies: dict[tuple[BuildName, bool, bool], PatchedTree] = {}
        self._unpatched: dict[tuple[BuildName, frozenset[tuple[str, bytes]]], BuiltSuite] = {}
        # By the name of a wrong code: whether the project's tests catch it as they are.
        self._caught: dict[str, bool] = {}

    def patch(self, aim: Aim, files: Files) -> Patch:
        text, added = patch_of(self._project.tree, files)
        if not text:
            raise Rejected("Nothing is changed.")
        return Patch(aim, text, added, sorted(files))

    def unpatched(
        self, name: BuildName, code: Code = _COMMIT, emptied: Mapping[str, bytes] = {}
    ) -> BuiltSuite:
        key = name, frozenset({**code.files, **emptied}.items())
        if key not in self._unpatched and (code.files or emptied):
            self._unpatched[key] = self._cleanup.enter_context(self.built(name, code, emptied))
        elif key not in self._unpatched:
            self._unpatched[key] = self._whole(name)
        return self._unpatched[key]

    def _whole(self, name: BuildName) -> BuiltSuite:
        project, deadline = self._project, time.monotonic() + BUILD_SECONDS
        with phase(self._tell, "Building the project's tests for the proof"):
            build = named_build(name, project.builds, mutants=self._gaps.written)
            assert build
            suite = find_suite(build, project.settings.project_tests) or Suite("commands", ())
            return BuiltSuite(suite, build, project.settings, deadline, self._cleanup)

    @contextlib.contextmanager
    def built(
        self, name: BuildName, code: Code, files: Mapping[str, bytes]
    ) -> Iterator[BuiltSuite]:
        """Only its first view is sure to hold these files."""
        # The parent may differ in a header, and to go from it to a mutant would compile all again.
        if (key := (name, bool(code.files), code == self._project.parent)) not in self._copies:
            self._copies[key] = self._new_copy(self.unpatched(name))
        with contextlib.ExitStack() as cleanup:
            yield self._copies[key].built_with({**code.files, **files}, cleanup)

    def _new_copy(self, whole: BuiltSuite) -> PatchedTree:
        """All share their compiled units, borrow the parent's, and pass none on."""
        (folder := self._folder / str(len(self._copies))).mkdir()
        copy_tree(whole.build.tree, folder / "tree")
        if not self._units:
            parent = self._project.builds["before"].manifest
            store = replace(parent.lineage, revision="").compiler_cache(folder, parent.method)
            self._units = self._cleanup.enter_context(store).folder
        return PatchedTree(self._project, whole, folder, self._units)

    def alone(self, aim: Aim, files: Files) -> Alone:
        """The files as they are, if the suite does not pass with its cases emptied."""
        found = alone(self._project, files, len(self.unpatched(aim.build).cases))
        with contextlib.suppress(NotCompiled):
            if found.emptied:
                suite = self.unpatched(aim.build, aim.good, found.emptied)
                case = next(self.likely_cases(aim, suite, files), None)
                if case and run_case(suite, case, CASE_SECONDS).ending != "failed":
                    return found
        return Alone(files, {})

    def likely_cases(self, aim: Aim, suite: BuiltSuite, files: Files) -> Iterator[Case]:
        """The cases that may run what the files add: new or edited ones, else the nearest first."""
        project = self._project
        stems, near = {Path(path).stem for path in files}, set(project.near_cases)

        def rank(case: Case) -> tuple[bool, bool]:
            place = project.definitions.get(case.name)
            is_named = stems & {Path(word).stem for word in (case.name, *case.words)}
            return not (is_named or (place and place.path in files)), case.name not in near

        deadline = time.monotonic() + _SEEKING_SECONDS
        for case in self.new_cases(aim, suite, files) or sorted(suite.cases.values(), key=rank):
            if time.monotonic() < deadline:
                yield case

    def compiled_sources(self, name: BuildName) -> set[str]:
        """Those of the programs that are built before any test is run."""
        return set(LineMap.of(with_current_modules(self.unpatched(name).build), None).files)

    def new_cases(self, aim: Aim, suite: BuiltSuite, files: Files) -> list[Case]:
        old, top = self.unpatched(aim.build).cases, self._project.top
        return [
            case for name, case in suite.cases.items() if name not in old or top + name in files
        ]

    def is_caught(self, aim: Aim) -> bool:
        """Whether the project's tests fail on the wrong code with no patch."""
        if aim.may_be_caught and aim.bad.name not in self._caught:
            running = phase(self._tell, f"Running the project's tests on {aim.bad.name}")
            with self.built("plain", aim.bad, {}) as bad, running:
                runs = PatchRuns(self.unpatched, aim, "plain", {}, bad, set())
                try:
                    runs.unbroken(self._nearest_first(bad), _CATCHING_SECONDS)
                    self._caught[aim.bad.name] = False
                except Rejected:
                    self._caught[aim.bad.name] = True
                    self._tell(f"The project's tests already catch {aim.bad.name}")
        return self._caught.get(aim.bad.name, False)

    def uncaught(self, aims: Iterable[Aim]) -> list[Aim]:
        """Without those that the project's tests have been seen to catch."""
        return [aim for aim in aims if not self._caught.get(aim.bad.name)]

    def _nearest_first(self, suite: BuiltSuite) -> list[Case]:
        near = set(self._project.near_cases)
        return sorted(suite.cases.values(), key=lambda case: case.name not in near)

    def prove(self, aims: Sequence[Aim], files: Files) -> Patch:
        """For the first of the aims that it meets. Raises `Rejected`."""
        files = {path: formatted(self._project, path, content) for path, content in files.items()}
        reasons = []
        for aim in self.uncaught(aims):
            try:
                return self._proved(aim, files)
            except OffTarget as reason:
                reasons.append(reason)
        raise reasons[0] if reasons else OffTarget("The project's tests catch that already.")

    def _proved(self, aim: Aim, files: Files) -> Patch:
        patch = self.patch(aim, files)
        if patch.added_lines > ADDED_LINES:
            raise Rejected(f"The patch adds {patch.added_lines} lines, and may add {ADDED_LINES}.")
        self._tell(f"Proving a patch to {', '.join(patch.paths)}")
        words, (tried, emptied) = self._new_words(files), self.alone(aim, files)
        with (
            self.built(aim.build, aim.good, tried) as good,
            self.built(aim.build, aim.bad, tried) as bad,
        ):
            if lost := self.unpatched(aim.build).cases.keys() - good.cases.keys():
                raise Rejected(f"The test {min(lost)} is gone.")
            runs = PatchRuns(self.unpatched, aim, aim.build, emptied, good, words)
            witness = runs.witness(bad, self.likely_cases(aim, good, files))
        if self.is_caught(aim):
            raise OffTarget(f"The project's tests fail on {aim.bad.name} with no patch.")
        running = phase(self._tell, "Running the project's other tests with the patch")
        with self.built("plain", aim.good, files) as good, running:
            runs = PatchRuns(self.unpatched, aim, "plain", {}, good, words)
            if (emptied or aim.build != "plain") and witness in good.cases:
                runs.passing(good.cases[witness])
            others = [case for case in self._nearest_first(good) if case.name != witness]
            ran = runs.unbroken(others, _OTHERS_SECONDS)
        evidence = f"With it, `{witness}` fails on {aim.bad.name} and passes on {aim.good.name}"
        evidence += ", when built with assertions and a sanitizer" * (aim.build != "plain")
        rest = "It breaks no other test"
        if ran < len(others):
            rest = f"It broke none of the {ran} other tests that ran, of {len(others)}"
        return patch._replace(evidence=f"{evidence}. {rest}.", proved_by=self.command)

    def _new_words(self, files: Files) -> set[str]:
        """A runner that tells of the new test's failure names it by one of these."""
        words = set[bytes]()
        for path, content in files.items():
            if (old := self._project.read(path)) is None:
                content, old = os.fsencode(Path(path).stem), b""
            words |= {*_WORD.findall(content)} - {*_WORD.findall(old)}
        return set(map(os.fsdecode, words))
