"""Splits a built suite into tests that can each run alone."""

import os
import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec
from msgspec import Struct

from linehound.runtime.source.git import printable
from linehound.runtime.suite.detection import Suite, is_test_program

# Given a shell command, what it prints on stdout in the project's top folder.
Ask = Callable[[str], bytes]


class Case(NamedTuple):
    name: str
    command: str
    # The programs, scripts and files that it names.
    words: tuple[str, ...] = ()
    # What its runner prints for a test that it has skipped.
    skipped: str | None = None


class _Property(Struct):
    name: str
    value: object


class _CTest(Struct):
    name: str
    command: list[str] = []
    properties: list[_Property] = []

    def get(self, name: str) -> object:
        return next((each.value for each in self.properties if each.name == name), None)


class _CTests(Struct):
    tests: list[_CTest]


class _MesonTest(Struct):
    name: str
    cmd: list[str]
    env: dict[str, str] = {}
    workdir: str | None = None
    protocol: str = "exitcode"


def list_cases(suite: Suite, ask: Ask) -> dict[str, Case]:
    """By name, which is what pairs the tests of two sides."""
    each = {"CTest": _ctest, "Meson": _meson, "automake": _automake, "programs": _programs}
    cases, seen = {}, Counter[str]()
    for part in suite.parts:
        try:
            found = list(each.get(suite.kind, _command)(part, ask))
        except ValueError:
            continue
        for case in found:
            seen[case.name] += 1
            name = printable(case.name) + f" ({seen[case.name]})" * (seen[case.name] > 1)
            cases[name] = case._replace(name=name)
    return cases


def _command(command: str, ask: Ask) -> Iterator[Case]:
    yield Case(command, command, tuple(command.split()))


def _ctest(folder: str, ask: Ask) -> Iterator[Case]:
    ctest = f"cd {shlex.quote(folder)} && ctest"
    tests = msgspec.json.decode(ask(f"{ctest} --show-only=json-v1"), type=_CTests).tests
    numbers = {test.name: number for number, test in enumerate(tests, 1)}
    for number, test in enumerate(tests, 1):
        # CTest adds a test's fixtures by itself, but not the tests that it depends on.
        needed = [number]
        for each in needed:
            names = tests[each - 1].get("DEPENDS")
            earlier = map(numbers.get, names) if isinstance(names, list) else ()
            needed += [other for other in earlier if other and other not in needed]
        if not test.get("DISABLED"):
            command = f"{ctest} --output-on-failure -I 0,0,1,{','.join(map(str, needed))}"
            yield Case(test.name, command, tuple(test.command), r"\*\*\*Skipped")


def _meson(folder: str, ask: Ask) -> Iterator[Case]:
    listed = ask(f"cat {shlex.quote(folder)}/meson-info/intro-tests.json")
    for test in msgspec.json.decode(listed, type=list[_MesonTest]):
        options = ("--no-rebuild", "--print-errorlogs", "--timeout-multiplier=0", "-C", folder)
        command = shlex.join(["meson", "test", *options, "--", test.name])
        if test.protocol == "exitcode":
            # Meson takes longer to start than most tests to run. Only it knows which may fail.
            direct = shlex.join(["env", *(f"{n}={v}" for n, v in test.env.items()), *test.cmd])
            place = shlex.quote(test.workdir or folder)
            command = f"(cd {place} && {direct}) >/dev/null 2>&1 || {command}"
        yield Case(test.name, command, tuple(test.cmd), r"^Skipped: +[1-9]")


def _automake(folder: str, ask: Ask) -> Iterator[Case]:
    make = f"make -s --no-print-directory -C {shlex.quote(folder)}"
    listed = ask(f"{make} --eval 'linehound: ; @echo $(TESTS)' linehound")
    for test in os.fsdecode(listed).split():
        command = f"VERBOSE=1 {make} check-TESTS TESTS={shlex.quote(test)}"
        name = os.path.normpath(f"{folder}/{test}")
        yield Case(name, command, (name,), r"\A(?![\s\S]*^PASS:)[\s\S]*^SKIP:")


def _programs(folder: str, ask: Ask) -> Iterator[Case]:
    listed = ask(f"find {shlex.quote(folder)} -maxdepth 1 -type f -perm -u+x -print0")
    for path in sorted(filter(is_test_program, os.fsdecode(listed).split("\0"))):
        yield Case(os.path.basename(path), shlex.quote(path), (path,))
