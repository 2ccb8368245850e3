"""Makes a case of each chosen test, and keeps it only once it has told the sides apart."""

import functools
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from linehound.events import RunStarted
from linehound.export import naming, programs, scripts
from linehound.export.checks import STDERR, STDOUT, Check, Checks
from linehound.export.choosing import Choice, Chooser
from linehound.export.folder import SCRIPT, Case
from linehound.export.linking import Linking
from linehound.export.proving import FAILED, NotBuilt, Prover, Recording, Unproved, last_words
from linehound.phrases import Tell
from linehound.runtime.build.built import Build
from linehound.runtime.library.cases import is_case
from linehound.runtime.library.compiling import NotCompiled
from linehound.runtime.source.text import Source
from linehound.storage.stored import StoredRun
from linehound.targets import Line, Side, other_side
from linehound.tests import C_SUFFIXES, INPUT, Test, has_main, is_harness

_RECORDINGS = 4


class CaseMaker:
    """`project` leads from the tests' folder to the project's."""

    def __init__(
        self,
        started: RunStarted,
        get_builds: Callable[[], dict[Side, Build]],
        prover: Prover,
        project: str,
    ) -> None:
        self._started, self._prover, self._project = started, prover, project
        self._builds = functools.cache(get_builds)
        self._source = functools.cache(self._read_source)

    def cases(self, run: StoredRun, everything: bool, tell: Tell) -> Iterator[Case]:
        chooser = Chooser(run, everything, self._function_at, tell)
        for choice in chooser:
            try:
                case = self._with_some_compiler(choice)
            except (Unproved, NotCompiled) as reason:
                tell(f"Left out {choice.label}: {reason}.")
                continue
            chooser.accept(choice)
            yield case

    def _tracked(self, side: Side, name: str) -> bytes | None:
        return self._prover.tree(side).content(self._prover.prefix + name)

    def _function_at(self, side: Side, line: Line) -> str | None:
        return naming.function_at(self._source(side, line.path), line.number)

    def _read_source(self, side: Side, path: str) -> Source:
        return Source(path, self._builds()[side].source_lines(path))

    def _with_some_compiler(self, choice: Choice) -> Case:
        if is_case(self._builds()[choice.good], choice.test):
            raise Unproved(
                f"it needs the fixtures of {choice.test.source}. Paste it into that file under a "
                "new name, and make its assertions expect what is right"
            )
        try:
            return self._proved(choice, [])
        except Unproved as reason:
            # The test was found with clang. gcc may neither build the project nor see the bug.
            if not choice.is_bug and not isinstance(reason, NotBuilt):
                raise
            try:
                return self._proved(choice, [scripts.CLANG])
            except Unproved:
                raise reason from None

    def _proved(self, choice: Choice, compiler: list[str]) -> Case:
        subject, prover, good = self._started.subject, self._prover, choice.good
        build, test = self._builds()[good], self._standalone(choice)
        files, renaming = scripts.stored(test.files)
        place = naming.place_of(choice, self._function_at)
        about, starts = naming.about(choice, subject, place), scripts.starts(build, test)
        opening = scripts.opening(choice, build, self._started.settings, self._project)
        opening = [f"# {about}", *compiler, *opening, *renaming]
        chief = test.source or max(files, key=lambda name: len(files[name]), default=SCRIPT)
        tools, compiling = scripts.tools_for(test)
        files, opening = files | tools, opening + compiling
        # A recording runs all steps so far, since what varies in one can show in a later one.
        step = "\n".join(starts)
        opening, recordings = self._recorded(choice, test, files, opening, step)
        script = scripts.script(opening)
        sources = frozenset(path.rpartition("/")[2] for path in prover.tree(good).files)

        def original(name: str) -> bytes | None:
            return test.files[name] if name in test.files else self._tracked(good, name)

        def checks_after(step: str, right: list[Recording]) -> list[Check]:
            wrong, bad = [], other_side(good)
            if choice.is_difference and not choice.trial.sides[bad].cut_short:
                wrong = prover.record(bad, files, script, step, 1)
            found = Checks(choice, right, next(iter(wrong), None), sources, original)
            return list(found) if right else []

        checks, lines = list(last := checks_after(step, recordings)), []
        for at, start in enumerate(starts[:-1]):
            if choice.is_bug:
                earlier = _status_before_a_bug(choice, at)
            else:
                so_far = "\n".join(starts[: at + 1])
                seen = checks_after(so_far, prover.record(good, files, script, so_far, _RECORDINGS))
                earlier = [check for check in seen if check.file in ("", STDOUT, STDERR)]
            checks += earlier
            lines += [start, *(check.step for check in earlier)]
        if choice.kind == "coverage" and not _checks_output(checks):
            raise Unproved("its output or status varies, so a case would check nothing")
        name = naming.name_of(choice, place, next((c.news for c in checks if c.news), ""))
        for own, steps in _forms(test, last):
            script = scripts.script([*opening, *lines, starts[-1], *steps, "pass"])
            whole = files | own | {SCRIPT: script}
            if not (problem := self._problem(choice, whole)):
                return Case(name, about, chief, whole, step)
        raise Unproved(problem)

    def _standalone(self, choice: Choice) -> Test:
        """The test gets its input as a file beside the others, and a harness gets a `main`."""
        # The right side may have been spared the steps after the wrong one's end.
        test = choice.test.up_to(len(choice.trial.sides[choice.good].statuses) or 1)
        name = test.source
        files, command = dict(test.files), test.command
        if name and is_harness(text := files[name]) and not has_main(text):
            content = files.get(INPUT)
            if content is not None and len(content) <= programs.MAX_EMBEDDED_BYTES:
                del files[INPUT]
                command = replace(command, arguments=())
            main = programs.main_for(text, None if command.arguments else content)
            if all(self._tracked(side, name) == text for side in self._started.subject.sides):
                del files[name]
                text = f'#include "{name}"\n'.encode()
                name = f"regression_test.{'c' if name.endswith(C_SUFFIXES) else 'cpp'}"
            files[name], command = text + main, replace(command, program=name)
        steps = [*test.earlier, command]
        if INPUT in files:
            input_name = f"input{self._started.settings.suffix}"
            files[input_name] = files.pop(INPUT)
            steps = [step.with_input_at(input_name) for step in steps]
        return Test.of_steps(steps, files)

    def _recorded(
        self, choice: Choice, test: Test, files: dict[str, bytes], opening: list[str], step: str
    ) -> tuple[list[str], list[Recording]]:
        """The opening with the step that gets the program, and the right side's recordings."""
        build, prover, good = self._builds()[choice.good], self._prover, choice.good
        if test.source:
            linking = Linking(build, self._started.settings, prover.tree(good).files)
            ways: Iterator[str] = map(scripts.compiling, linking.commands(choice.test, test.source))
        else:
            ways = iter([scripts.finding(build, test)])
        errors = []
        for way in ways:
            try:
                script = scripts.script([*opening, way])
                recordings = prover.record(good, files, script, step, _RECORDINGS)
            except NotBuilt as error:
                errors.append(error)
                continue
            stored = choice.trial.sides[good].status
            if not recordings or any(stored != run.status >= 124 for run in recordings):
                raise Unproved(
                    f"it does not run cleanly on {prover.name_of(good)} without linehound"
                )
            return [*opening, way], recordings
        raise errors[0]

    def _problem(self, choice: Choice, files: dict[str, bytes]) -> str | None:
        prover, bad = self._prover, other_side(choice.good)
        try:
            if (done := prover.run(choice.good, files)).returncode:
                return f"it fails on {prover.name_of(choice.good)} too: {last_words(done.stdout)}"
            if choice.kind == "coverage":
                return None
            # Twice, unless that means waiting for a hang again.
            for _ in range(1 if choice.trial.sides[bad].cut_short else 2):
                if prover.run(bad, files).returncode != FAILED:
                    why = "the failure does not show" if choice.is_bug else "nothing steady differs"
                    return f"it passes on {prover.name_of(bad)} too. Without linehound, {why}"
        except NotBuilt as error:
            return str(error)
        return None


def _status_before_a_bug(choice: Choice, at: int) -> list[Check]:
    """A step before the bug is checked only if the commit leaves its status as it was."""
    right, wrong = (choice.trial.sides[s].statuses for s in (choice.good, other_side(choice.good)))
    is_changed = at < len(wrong) - 1 and wrong[at] != right[at]
    # A server's own status is known only once it has ended.
    is_changed |= choice.test.steps[at].is_server
    return [] if is_changed else [Check("", f"expect_status {right[at]}")]


def _checks_output(checks: list[Check]) -> bool:
    """Silence counts only if it is that of both streams."""
    silent = sum(check.pattern == "" for check in checks)
    has_output = silent >= 2 or any(check.file and check.pattern != "" for check in checks)
    return has_output and not checks[0].file


def _forms(test: Test, checks: list[Check]) -> Iterator[tuple[dict[str, bytes], list[str]]]:
    """Files to replace, and the script's checks. A program checks its own stdout if it can."""
    pattern = next((check.pattern for check in checks if check.file == STDOUT), None)
    if test.source and pattern:
        others = [check.step for check in checks if check.file != STDOUT]
        for source in programs.self_checking(test.source, test.files[test.source], pattern):
            yield {test.source: source}, others
    yield {}, [check.step for check in checks]
