"""Reads what `--test` and `--harness` name. docs/commit.md describes them."""

import codecs
import os
import posixpath
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from linehound import tests
from linehound.errors import UsageError
from linehound.files import beginning, reading
from linehound.runtime.source.names import included_by
from linehound.runtime.source.tracked import Tracked
from linehound.tests import COMMAND_FILE, BadTest, Command, Test

# This counts files and folders, and bounds the walk through a folder that was named by mistake.
_MAX_ENTRIES = 4 * tests.MAX_FILES
# A program finds these in its sandbox too.
_SYSTEM = ("/dev", "/proc", "/usr")
_UTF_16 = "It is saved as UTF-16. Save it again as UTF-8."


def read_tests(
    paths: Iterable[str], mounts: Iterable[str] = (), repo: str | None = None
) -> dict[str, Test]:
    """Returns the tests by their absolute paths. `repo` is the project's folder."""
    shown = (*_SYSTEM, *mounts)
    with reading():
        return {os.path.abspath(path): _read(path, shown, repo) for path in paths}


def read_harness(given: str, repo: str) -> Test:
    """The harness as a test that has no input yet."""
    file = Path(given)
    if not file.is_file() or not given.endswith(tests.SOURCE_SUFFIXES):
        what = "is not a .c or .cpp file" if file.exists() else "does not exist"
        raise UsageError(f"--harness {given} {what}. Name one that defines {tests.HARNESS_ENTRY}.")
    with reading():
        harness = _read_source(file, repo)
    if not harness.command.arguments:
        raise UsageError(
            f"--harness {given} does not define {tests.HARNESS_ENTRY}. Give a program that has "
            "a main with --test."
        )
    return harness


def _read_source(file: Path, repo: str | None) -> Test:
    """A source in the project keeps its path, by which it finds each side's headers."""
    folder, top = file.parent.resolve(), Path(repo or os.devnull).resolve()
    is_inside = folder.is_relative_to(top)
    name = str(folder.relative_to(top) / file.name) if is_inside else file.name
    text = beginning(file, tests.MAX_FILE_BYTES)
    test = Test.of_source(name, text)
    try:
        if _is_utf_16(text):
            raise BadTest(_UTF_16)
        if not is_inside:
            test = test.with_files(dict(_included_beside(folder, text, top)))
        tests.check_names(test.files)
        tests.check_sizes({name: len(content) for name, content in test.files.items()})
    except BadTest as error:
        raise UsageError(f"{file}: {error}") from None
    return test


def _included_beside(folder: Path, text: bytes, top: Path) -> Iterator[tuple[str, bytes]]:
    """The test's own headers. Those of the project are each side's, and are not taken."""
    waiting, seen = [("", text)], set[str]()
    while waiting and len(seen) <= tests.MAX_FILES:
        parent, text = waiting.pop()
        for written in included_by(text, brackets=False):
            name = posixpath.normpath(posixpath.join(parent, written))
            if name in seen or not tests.is_code(name) or not os.path.isfile(folder / name):
                continue
            file = (folder / name).resolve()
            if file.is_relative_to(folder) and not file.is_relative_to(top):
                seen.add(name)
                yield name, (content := beginning(file, tests.MAX_FILE_BYTES))
                waiting.append((posixpath.dirname(name), content))


def _read(given: str, shown: tuple[str, ...], repo: str | None) -> Test:
    folder = Path(given)
    Tracked().real_path(folder, is_read=True)
    if folder.is_file() and given.endswith(tests.SOURCE_SUFFIXES):
        program = _read_source(folder, repo)
        if program.command.arguments:
            raise UsageError(
                f"--test {given} defines {tests.HARNESS_ENTRY}, and so needs inputs. Name it "
                "with --harness."
            )
        return program
    if not given or not folder.is_dir():
        what = (
            "is not a folder, a .c or a .cpp file"
            if given and folder.exists()
            else "does not exist"
        )
        raise UsageError(
            f"--test {given} {what}. Name a C or C++ program, or a folder that holds a file "
            f"`{COMMAND_FILE}` and the test's files."
        )
    file = folder / COMMAND_FILE
    try:
        for step in (steps := tests.parse_steps(text := _command_text(file))):
            _refuse_outside_files(step, folder, shown)
    except BadTest as error:
        raise UsageError(f"{file}: {error}") from None
    try:
        sizes = dict(_sizes(folder))
        tests.check_sizes(sizes)
        tests.check_names(sizes)
    except BadTest as error:
        raise UsageError(f"The test {folder}: {error}") from None
    files = {name: beginning(folder / name, tests.MAX_FILE_BYTES) for name in sorted(sizes)}
    try:
        (test := Test.of_steps(steps, files)).check()
        _refuse_split_names(text, test)
    except BadTest as error:
        raise UsageError(f"{file}: {error}") from None
    return test


def _command_text(file: Path) -> str:
    example = "It holds a line for each step, such as: prog --option input.txt"
    if not os.path.lexists(file):
        raise BadTest(f"The file is missing. {example}")
    _refuse_special("It", file.lstat().st_mode)
    content = beginning(file, tests.MAX_COMMAND_BYTES)
    if _is_utf_16(content):
        raise BadTest(_UTF_16)
    if len(content) > tests.MAX_COMMAND_BYTES:
        limit = f"{tests.MAX_STEPS} steps and {tests.MAX_COMMAND_BYTES} bytes"
        raise BadTest(f"It is longer than the limit of {limit}.")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadTest("It is not UTF-8 text. Save it again as UTF-8.") from None
    if not text.strip():
        raise BadTest(f"The file is empty. {example}")
    return text


def _is_utf_16(content: bytes) -> bool:
    return content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in content[:2]


def _refuse_outside_files(command: Command, folder: Path, shown: tuple[str, ...]) -> None:
    """An argument such as /a/b may be a pattern, so only one that names a real file is a path."""
    for word in (*command.arguments, *dict(command.variables).values()):
        for path in (word, word.partition("=")[2]):
            is_outside = os.path.normpath(path).startswith(("/", "../"))
            is_shown = any(map(Path(os.path.normpath(path)).is_relative_to, shown))
            if is_outside and not is_shown and os.path.isfile(folder / path):
                raise BadTest(f"The path {path!r} leaves the test's folder. Copy the file into it.")


def _refuse_split_names(text: str, test: Test) -> None:
    """A no-break space parts words as any space does, which is easy to miss in a file's name."""
    for name in test.files:
        is_named = any(step.mentions(name) for step in test.steps)
        if re.search(r"[^\S ]", name) and name in text and not is_named:
            raise BadTest(f"The name {name!a} holds a kind of space. Put it in quotes.")


def _sizes(folder: Path) -> Iterator[tuple[str, int]]:
    waiting, seen = [""], 0
    while waiting:
        prefix = waiting.pop()
        with os.scandir(folder / prefix) as entries:
            for entry in entries:
                seen += 1
                if seen > _MAX_ENTRIES:
                    raise BadTest(
                        f"It has more files than the limit for a test, {tests.MAX_FILES}."
                    )
                name, details = prefix + entry.name, entry.stat(follow_symlinks=False)
                if stat.S_ISDIR(details.st_mode):
                    tests.check_names([name])
                    waiting.append(f"{name}/")
                elif name != COMMAND_FILE:
                    _refuse_special(repr(name), details.st_mode)
                    yield name, details.st_size


def _refuse_special(name: str, mode: int) -> None:
    if not stat.S_ISREG(mode):
        kind = "a symbolic link" if stat.S_ISLNK(mode) else "not a plain file"
        raise BadTest(f"{name} is {kind}. Put a plain file in its place.")
