"""Proves a patch with the project's own build and runner.

Both sides have the commit's tests and build files, so one patch fits both. Only their code differs.
The new case alone tells them apart. Then the whole suite runs once, built as its makers build it.
"""

import contextlib
import dataclasses
import math
import os
import posixpath
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from linehound import cache
from linehound.export.folder import write_files
from linehound.export.native.aims import Aim, Code
from linehound.export.native.alone import Alone, alone
from linehound.export.native.edits import Files, Rejected, is_executable, patch_of
from linehound.export.native.formatting import formatted
from linehound.export.native.project import Project
from linehound.folders import copy_tree, temporary_folder
from linehound.phrases import Tell
from linehound.project_tests import FAILED_TEST
from linehound.runtime.build import build_log
from linehound.runtime.build.built import SOURCE, Build
from linehound.runtime.build.line_map import find_modules
from linehound.runtime.build.named import named_build, remove_compiled
from linehound.runtime.build.progress import phase
from linehound.runtime.build.workshop import BUILD_SECONDS, Workshop
from linehound.runtime.sandbox.bubblewrap import Mount
from linehound.runtime.source.git import is_source
from linehound.runtime.suite.detection import Suite, find_suite, find_test_command
from linehound.runtime.suite.runners import Case
from linehound.runtime.suite.signs import HANG_FACTOR, Ran
from linehound.runtime.suite.view import BuiltSuite
from linehound.targets import BuildName
from linehound.tests import SOURCE_SUFFIXES

ADDED_LINES = 30
CASE_SECONDS = 900.0
# For finding the case that runs a new file, and for seeing that no other case is broken.
_SEEKING_SECONDS, _OTHERS_SECONDS = 300.0, 60.0
_RERUNS, _SLOW_SECONDS, _BATCH, _SHOWN_LINES = 2, 20.0, 30, 40
_COMPLAINT = re.compile(r"fail|error\b|assert|not ok|\bbad\b|differ", re.IGNORECASE)
_WORD = re.compile(rb"[A-Za-z][\w-]{5,}")
_UNDEFINED = re.compile(r"undefined (reference to|symbol:)")
_EDITS, _COMMIT = "/edits", Code("the commit")
# Many a hand-written Makefile does not know which headers a unit reads.
_TRACKING_HEADERS = ("CMake", "Meson", "autotools")


class Patch(NamedTuple):
    text: bytes
    added_lines: int
    paths: list[str]
    # What has been shown, in a sentence or two.
    evidence: str = ""
    # The project's test command, if with the patch it failed on one side and passed on the other.
    proved_by: str | None = None


class NotCompiled(Rejected):
    pass


class _Copy:
    """A tree with the commit's tests built, in which each try compiles only what it changes."""

    def __init__(self, project: Project, whole: BuiltSuite, folder: Path, units: Path) -> None:
        self._project, self._suite, self._written = project, whole.suite, Files()
        self._build = Build(whole.build.key, folder, whole.build.manifest)
        self._workshop = Workshop(whole.build.manifest.method, True, folder / "log", units)
        self._had_errors = bool(whole.errors or whole.build.manifest.failure)

    def built_with(self, files: Files, cleanup: contextlib.ExitStack) -> BuiltSuite:
        build, manifest, log = self._build, self._build.manifest, self._workshop.log
        log.write_bytes(b"")
        self._write(files)
        for command in filter(
            None, (manifest.method.recipe.making(manifest.goals.now), self._suite.build)
        ):
            # A build may run the tests, and make would remove a program that fails them.
            self._workshop.run(f'export MAKEFLAGS="$MAKEFLAGS -i"; {command}', build.folder)
            rejected = {*build_log.rejected_files(log)} - {*manifest.rejected}
            is_unlinked = _UNDEFINED.search("\n".join(build_log.last_step(log)))
            # A part of the tests may never have been built here.
            is_ours = rejected & {*map(posixpath.basename, files)}
            if is_ours or ((rejected or is_unlinked) and not self._had_errors):
                raise NotCompiled(f"The tests do not compile.\n{_errors_in(log)}")
        manifest = replace(manifest, modules=tuple(find_modules(build.tree)))
        build, suite = Build(build.key, build.folder, manifest), self._suite._replace(build="")
        return BuiltSuite(suite, build, self._project.settings, math.inf, cleanup)

    def _may_be_included(self, path: str) -> bool:
        build = self._build
        is_test = build.roles.is_test(path) and path.endswith(SOURCE_SUFFIXES)
        is_unit = is_test or path in map(build.source_of, build.manifest.commands)
        return is_source(path) and not is_unit

    def _write(self, files: Files) -> None:
        """In the sandbox, since a build may have left links anywhere."""
        tree, read = self._project.tree, self._project.read
        wanted = {path: read(path) for path in self._written} | files
        changed = {path: new for path, new in wanted.items() if new != self._written.get(path, ...)}
        knows_headers = self._build.manifest.method.recipe.system in _TRACKING_HEADERS
        if not knows_headers and any(map(self._may_be_included, changed)):
            remove_compiled(self._build.tree)
        with temporary_folder() as new, self._workshop.opened(self._build.folder) as sandbox:
            for path, content in changed.items():
                if content is not None:
                    write_files(new, {path: content})
                    os.chmod(new / path, 0o755 if is_executable(tree, path, content) else 0o644)
            script = f'rm -f -- "$@" && cp -R {_EDITS}/. .'
            argv = ["sh", "-c", script, "sh", *changed]
            sandbox.with_mounts(Mount(new, _EDITS)).run(argv, cwd=SOURCE, timeout=BUILD_SECONDS)
        self._written = files


class Proof:
    """`cleanup` removes its builds."""

    def __init__(self, project: Project, cleanup: contextlib.ExitStack, tell: Tell) -> None:
        self._project, self._cleanup, self._tell = project, cleanup, tell
        self.command = find_test_command(project.build, project.settings.project_tests)
        self._folder = cleanup.enter_context(temporary_folder("patch-", cache.root().resolve()))
        self._units: Path | None = None
        self._copies: dict[tuple[BuildName, bool], _Copy] = {}
        self._unpatched: dict[tuple[BuildName, frozenset[tuple[str, bytes]]], BuiltSuite] = {}

    def patch(self, files: Files) -> Patch:
        text, added = patch_of(self._project.tree, files)
        if not text:
            raise Rejected("Nothing is changed.")
        return Patch(text, added, sorted(files))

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
            build = named_build(name, project.builds)
            assert build
            suite = find_suite(build, project.settings.project_tests) or Suite("commands", ())
            return BuiltSuite(suite, build, project.settings, deadline, self._cleanup)

    @contextlib.contextmanager
    def built(
        self, name: BuildName, code: Code, files: Mapping[str, bytes]
    ) -> Iterator[BuiltSuite]:
        """Only its first view is sure to hold these files."""
        if (key := (name, bool(code.files))) not in self._copies:
            self._copies[key] = self._new_copy(self.unpatched(name))
        with contextlib.ExitStack() as cleanup:
            yield self._copies[key].built_with({**code.files, **files}, cleanup)

    def _new_copy(self, whole: BuiltSuite) -> _Copy:
        """All share their compiled units, borrow the parent's, and pass none on."""
        (folder := self._folder / str(len(self._copies))).mkdir()
        copy_tree(whole.build.tree, folder / "tree")
        if not self._units:
            parent = self._project.builds["before"].manifest
            store = replace(parent.lineage, revision="").compiler_cache(folder, parent.method)
            self._units = self._cleanup.enter_context(store).folder
        return _Copy(self._project, whole, folder, self._units)

    def alone(self, aim: Aim, files: Files) -> Alone:
        """The files as they are, if the suite does not pass with its cases emptied."""
        found = alone(self._project, files, len(self.unpatched(aim.build).cases))
        with contextlib.suppress(NotCompiled):
            if found.emptied:
                suite = self.unpatched(aim.build, aim.good, found.emptied)
                case = next(self.likely_cases(aim, suite, files), None)
                if case and _run(suite, case, CASE_SECONDS).ending != "failed":
                    return found
        return Alone(files, {})

    def likely_cases(self, aim: Aim, suite: BuiltSuite, files: Files) -> Iterator[Case]:
        """Those that may run what the files add: the new or edited, or else the nearest first."""
        old, project = self.unpatched(aim.build).cases, self._project
        stems, near = {Path(path).stem for path in files}, set(project.near_cases)

        def rank(case: Case) -> tuple[bool, bool]:
            place = project.definitions.get(case.name)
            is_named = stems & {Path(word).stem for word in (case.name, *case.words)}
            return not (is_named or (place and place.path in files)), case.name not in near

        deadline = time.monotonic() + _SEEKING_SECONDS
        cases = [c for n, c in suite.cases.items() if n not in old or project.top + n in files]
        for case in cases or sorted(suite.cases.values(), key=rank):
            if time.monotonic() < deadline:
                yield case

    def prove(self, aim: Aim, files: Files) -> Patch:
        """Raises `Rejected`."""
        files = {path: formatted(self._project, path, content) for path, content in files.items()}
        patch = self.patch(files)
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
            trying = _Trying(self, aim, aim.build, emptied, good, words)
            witness = trying.witness(bad, self.likely_cases(aim, good, files))
        running = phase(self._tell, "Running the project's other tests with the patch")
        with self.built("plain", aim.good, files) as good, running:
            trying = _Trying(self, aim, "plain", {}, good, words)
            if (emptied or aim.build != "plain") and witness in good.cases:
                trying.passing(good.cases[witness])
            near = set(self._project.near_cases)
            others = sorted(good.cases.keys() - {witness}, key=lambda n: (n not in near, n))
            ran = trying.unbroken([good.cases[name] for name in others])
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


class _Trying(NamedTuple):
    """The runs of one patch. A case that failed before counts by what it says of the new test."""

    proof: Proof
    aim: Aim
    build: BuildName
    emptied: Files
    good: BuiltSuite
    new_words: set[str]
    # A run that has had no failure for so long is past the place of the one that is sought.
    enough: float = math.inf

    def witness(self, bad: BuiltSuite, cases: Iterator[Case]) -> str:
        """The case that the patch has fail on the wrong side alone."""
        said, name = "", self.aim.bad.name
        for case in cases:
            if case.name not in bad.cases:
                raise NotCompiled(f"The test {case.name} is not built on {name}.")
            trying, right, wrong = self._first_runs(bad, case)
            if (obstacle := wrong.obstacle(right)) and obstacle[0] == "build":
                raise NotCompiled(f"The tests do not compile on {name}.\n{obstacle[1]}")
            if not trying._is_caught(case, right, wrong):
                said = said or _excerpt(wrong)
                continue
            if right.seconds < _SLOW_SECONDS:
                for rerun in range(1, _RERUNS + 1):
                    trying.passing(case, rerun)
                if wrong.ending != "stopped" and not _fails(trying._run(bad, case, 1), right):
                    raise Rejected(f"The tests fail on {name} only at times.")
            return case.name
        raise Rejected(f"The tests pass on {name}, where they must fail.\n{said}")

    def _first_runs(self, bad: BuiltSuite, case: Case) -> tuple["_Trying", Ran, Ran]:
        """With how to go on. A sanitizer is slow, so its runs go only as far as its report."""
        if self.build == "plain":
            right = self.passing(case)
            return self, right, _run(bad, case, _SLOW_SECONDS + 2 * HANG_FACTOR * right.seconds)
        if not _fails(wrong := self._run(bad, case), passed := Ran("passed")):
            return self, passed, wrong
        trying = self._replace(enough=_SLOW_SECONDS + 2 * wrong.seconds) if wrong.failures else self
        return trying, trying.passing(case), wrong

    def unbroken(self, cases: Sequence[Case]) -> int:
        """How many there was time to run."""
        deadline, tried = time.monotonic() + _OTHERS_SECONDS, 0
        for runner, alike in groupby(cases, lambda case: case.runner):
            group, size = list(alike), _BATCH if runner.has_results else 1
            for batch in (group[at : at + size] for at in range(0, len(group), size)):
                if (left := deadline - time.monotonic()) <= 0:
                    return tried
                for name, ran in self.good.first_view.run(batch, left).items():
                    tried += ran.ending != "stopped"
                    if ran.ending == "failed":
                        self.passing(self.good.cases[name], 1)
        return tried

    def passing(self, case: Case, rerun: int = 0) -> Ran:
        ran = self._run(self.good, case, rerun)
        if ran.ending in ("failed", "stopped") and self._is_the_patchs(case, ran, self.aim.good):
            where = f"{self.aim.good.name}, where they must pass"
            raise Rejected(f"The tests fail on {where}.\n{_excerpt(ran)}")
        return ran

    def _run(self, suite: BuiltSuite, case: Case, rerun: int = 0) -> Ran:
        ran = _run(suite, case, min(self.enough, CASE_SECONDS), rerun)
        is_past = ran.ending == "stopped" and ran.seconds >= self.enough and not ran.failures
        return dataclasses.replace(ran, ending="passed") if is_past else ran

    def _is_caught(self, case: Case, right: Ran, wrong: Ran) -> bool:
        if right.ending != "passed":
            return self._names_it(wrong)
        return _fails(wrong, right) and self._is_the_patchs(case, wrong, self.aim.bad, right)

    def _is_the_patchs(self, case: Case, ran: Ran, code: Code, right: Ran | None = None) -> bool:
        if case.name not in self.proof.unpatched(self.build).cases or self._names_it(ran):
            return True
        old = self.proof.unpatched(self.build, code, self.emptied)
        before = self._run(old, old.cases.get(case.name, case))
        return before.ending == "passed" and not (right and _fails(before, right))

    def _names_it(self, ran: Ran) -> bool:
        for line in ran.lines if ran.ending == "failed" else ():
            named = [word for word in self.new_words if word in line]
            if any(_COMPLAINT.search(line.replace(word, "")) for word in named):
                return True
        return False


def _errors_in(log: Path) -> str:
    lines = [line for line in build_log.last_step(log) if re.search(r"error:|undefined", line)]
    return "\n".join(line[:300] for line in lines[:_SHOWN_LINES])


def _run(suite: BuiltSuite, case: Case, seconds: float, rerun: int = 0) -> Ran:
    return suite.first_view.run([case], seconds, rerun)[case.name]


def _fails(ran: Ran, right: Ran) -> bool:
    """By its runner's word, a sanitizer's report or a hang. A hidden status fails no suite."""
    failure = ran.failure(right)
    return ran.ending == "failed" or bool(failure and failure.kind != FAILED_TEST)


def _excerpt(ran: Ran) -> str:
    """A suite prints much, and its failures may stand anywhere."""
    early = list(filter(_COMPLAINT.search, ran.lines[:-_SHOWN_LINES]))
    return "\n".join([*early[-_SHOWN_LINES:], *ran.lines[-_SHOWN_LINES:]])
