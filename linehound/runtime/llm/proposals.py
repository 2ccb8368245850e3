"""Makes tests of what a model, or its script, wrote. The guard's rules apply here."""

import posixpath
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from linehound import tests
from linehound.events import ScriptAdded
from linehound.runtime.llm.guard import (
    command_refusal,
    script_refusal,
    source_refusal,
    variable_refusal,
)
from linehound.settings import Settings
from linehound.targets import Subject
from linehound.tests import INPUT, BadTest, Command, Test

_REFUSALS_TOLD = 3
# A harness that comes with no seed is given this.
_ANY_INPUT = b"A" * 16


def test_of(
    written: str | None, files: dict[str, bytes], subject: Subject, settings: Settings
) -> Test:
    """With no `written` command it takes that of `--run`. `BadTest` is worded for the model."""
    if written and (source := _source_test(written, files, subject)):
        return source
    if written is not None:
        *earlier, last = _screened(written, subject)
    elif settings.command and INPUT in files:
        earlier, last = [], settings.command
    else:
        raise BadTest("The input came with no `command` block.")
    if INPUT in files and not any(step.mentions(INPUT) for step in earlier):
        last = last.fed_an_input()
    steps = [*earlier, last]
    if INPUT not in files and any(INPUT in (*step.arguments, step.stdin) for step in steps):
        raise BadTest(f"The command has {INPUT}, which stands for an `input` block, and none came.")
    test = Test.of_steps(steps, files, is_generated=steps != [settings.command])
    test.check()
    return test


def check_script(script: ScriptAdded, subject: Subject) -> None:
    """Raises `BadTest`."""
    files = {name: text.encode() for name, text in script.files.items()}
    if script.command is not None and not _source_test(script.command, files, subject):
        _screened(script.command, subject)
    tests.check_names(script.files)
    if refusal := script_refusal(script.source):
        raise BadTest(refusal)


def tests_of_script(
    script: ScriptAdded, written: Mapping[str, bytes], subject: Subject, settings: Settings
) -> tuple[dict[str, Test], list[str]]:
    """The tests by their file or folder, and why others were refused."""
    given = {name: text.encode() for name, text in script.files.items()}
    made: dict[str, Test] = {}
    refusals: dict[str, str] = {}
    for label, command, files in _grouped(script, written, settings.model_chooses_command):
        try:
            made[label] = test_of(command, given | files, subject, settings)
        except BadTest as error:
            refusals.setdefault(str(error), f"{label} was refused. {error}")
    return made, list(refusals.values())[:_REFUSALS_TOLD]


def _grouped(
    script: ScriptAdded, written: Mapping[str, bytes], has_tests: bool
) -> Iterator[tuple[str, str | None, dict[str, bytes]]]:
    """A folder with a `command` file is a test. So are files that the reply's command names."""
    loose = dict(written)
    marks = [
        name for name in written if has_tests and posixpath.basename(name) == tests.COMMAND_FILE
    ]
    # The deepest first, so that no test holds another.
    for mark in sorted(marks, key=lambda name: -name.count("/")):
        folder, command = (
            mark.removesuffix(tests.COMMAND_FILE),
            loose.pop(mark).decode(errors="replace"),
        )
        inside = [name for name in loose if name.startswith(folder)]
        yield folder or "./", command, {n.removeprefix(folder): loose.pop(n) for n in inside}
    is_program = script.command in script.files
    if script.command and (is_program or _names_any(tests.parse_steps(script.command), loose)):
        yield "./", script.command, loose
        return
    for name, content in loose.items():
        yield name, script.command, {INPUT: content}


def _names_any(steps: tuple[Command, ...], files: Mapping[str, bytes]) -> bool:
    words = [word for step in steps for word in step.words]
    paths = {posixpath.normpath(word.rpartition("=")[2]) for word in words}
    is_named = any(name in paths or name.partition("/")[0] in paths for name in files)
    return is_named and not any(INPUT in word for word in words)


def _source_test(written: str, files: dict[str, bytes], subject: Subject) -> Test | None:
    """A program or a harness, if the command names a source among the files."""
    name = "".join(written.strip().removesuffix(INPUT).split()[-1:])
    if not (subject.api and name in files and name.endswith(tests.SOURCE_SUFFIXES)):
        return None
    first, *others = tests.parse_steps(written)
    if others or first.program != name:
        return None
    if refusal := variable_refusal(first):
        raise BadTest(refusal)
    for code in filter(tests.is_code, files):
        if refusal := source_refusal(files[code].decode(errors="replace")):
            raise BadTest(refusal)
    test = Test.of_source(name, files[name], is_generated=True).with_files(files)
    test = replace(test, command=replace(test.command, variables=first.variables))
    if test.command.arguments:
        test = test.with_files({INPUT: files.get(INPUT, _ANY_INPUT)})
    elif INPUT in files:
        test = replace(test, command=test.command.fed_an_input())
    test.check()
    return test


def _screened(written: str, subject: Subject) -> tuple[Command, ...]:
    for version in subject.sides.values():
        if refusal := command_refusal(written, version.programs):
            raise BadTest(refusal)
    return tests.parse_steps(written)
