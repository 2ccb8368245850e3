"""Builds the sides of a subject alike, with the programs that its tests need."""

import contextlib
from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePosixPath

from linehound.errors import BuildError, UsageError
from linehound.phrases import Tell
from linehound.runtime.build import build_log
from linehound.runtime.build.builder import Builder
from linehound.runtime.build.built import Build, MissingProgram
from linehound.runtime.build.goals import Needs
from linehound.runtime.build.line_map import LineMap
from linehound.runtime.source.git import Repository, Tree
from linehound.runtime.source.work import differing
from linehound.settings import Settings
from linehound.targets import Side, Subject, other_side, side_names

Builds = Mapping[Side, Build]
Trees = Mapping[Side, Tree]


class Building:
    def __init__(
        self,
        repository: Repository,
        settings: Settings,
        tell: Tell,
        deadline: float | None,
        tested_programs: Iterable[str],
        calls_library: bool,
    ) -> None:
        """`calls_library` says that a test may call the project's functions."""
        self._repository, self._settings = repository, settings
        self._tell, self._deadline = tell, deadline
        self._usual = [settings.command.program] if settings.command and settings.run else []
        self._programs = list(dict.fromkeys([*self._usual, *tested_programs]))
        starts_others = settings.model_chooses_command or settings.runs_project_tests
        self._needs = Needs(
            starts_no_others=bool(self._usual) and not starts_others, calls_library=calls_library
        )

    def both(self, subject: Subject, trees: Trees) -> dict[Side, Build]:
        builds: dict[Side, Build] = {}
        changed = differing(trees["before"].files, trees["after"].files)

        def build(side: Side, like: Build | None = None) -> Build:
            named_as = subject.base or trees["after"].revision
            label = side_names(subject.work)[side]
            earlier = subject.sides[side].programs if side in subject.sides else ()
            return self.one(trees[side], label, named_as, changed, earlier, like)

        # The parent comes first, since a build may reuse only what its ancestors compiled.
        builds["before"] = build("before")
        # An optimiser can hide a failure, so it is used on both sides or on neither.
        builds["after"] = build("after", builds["before"])
        before, after = (build.manifest.method for build in builds.values())
        if after.optimised > before.optimised:
            builds["before"] = build("before", builds["after"])
        elif after.recipe.name != before.recipe.name:
            # The commit has dropped the parent's build, and the parent may lack a working other.
            with contextlib.suppress(BuildError):
                builds["before"] = build("before", builds["after"])
        return builds

    def one(
        self,
        tree: Tree,
        label: str,
        named_as: str,
        changed: Collection[str],
        earlier: Iterable[str] = (),
        like: Build | None = None,
    ) -> Build:
        """`earlier` are the programs that a stored run had."""
        programs = (*self._programs, *earlier)
        suffix = self._settings.suffix.lower()
        lacks_samples = not any(path.lower().endswith(suffix) for path in tree.files)
        needs = self._needs._replace(
            changed=frozenset(changed), programs=programs, starts_any=lacks_samples
        )
        builder = Builder(self._repository, self._settings, self._tell, named_as, self._deadline)
        for program in self._programs or [""]:
            build = builder.build(tree, label, program or None, like, needs)
            try:
                if program:
                    build.find_program(program)
            except MissingProgram as error:
                place = "--run" if program in self._usual else "the test's `command` file"
                text = str(error).replace("--run", place)
                raise UsageError(f"In {label} ({tree.revision[:12]}): {text}") from None
        return build

    def line_map(self, build: Build) -> LineMap:
        is_fixed = len(self._programs) == 1 and not self._settings.model_chooses_command
        is_fixed &= not build.added
        return LineMap.of(build, build.find_program(self._programs[0]) if is_fixed else None)


def shortcomings(made: Builds, trees: Trees) -> list[str]:
    builds = made.values()
    notices = [
        f"{'The program' if build.programs else 'The library'} was built, though another part of "
        f"the project was not: {build.log}"
        for build in builds
        if build.manifest.failure is not None
    ][:1]
    if any(build.manifest.method.optimised for build in builds):
        notices.append(
            "The project builds only when optimised, so it was built as its makers do. Line "
            "coverage is then less exact, and the optimiser can hide a failure."
        )
    ways: dict[str, dict[str, None]] = {}
    for source, way in (pair for build in builds for pair in build.manifest.concessions):
        ways.setdefault(way, {})[source] = None
    notices += [
        f"Compiled only {way}: {', '.join(list(names)[:10])}" for way, names in ways.items()
    ]
    missing = {path for tree in trees.values() for path in tree.missing_submodules}
    if missing:
        notices.append(
            f"Built without submodules that are not checked out: {', '.join(sorted(missing))}"
        )
    return notices


def refuse_broken_changes(
    subject: Subject, builds: Builds, trees: Trees, lines: dict[Side, LineMap]
) -> None:
    """A plug-in, or a program behind a script, can fail to compile while the rest is made."""
    has_targets = bool(subject.executable_targets())
    for side, build in builds.items():
        other, rejected = other_side(side), set(build.manifest.rejected)
        for change in subject.changes if rejected else ():
            path = change.path(side)
            if not path or path in lines[side].files or PurePosixPath(path).name not in rejected:
                continue
            if not has_targets or change.path(other) in lines[other].files:
                errors = build.manifest.failure or ""
                label = side_names(subject.work)[side]
                raise build_log.build_error(label, trees[side], errors, build.log)
