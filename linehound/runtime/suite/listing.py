"""Splits a built suite into cases that can each run alone."""

import contextlib
import os
import shlex
from collections import Counter
from collections.abc import Iterator

from linehound.runtime.source.git import printable
from linehound.runtime.suite.detection import Suite, is_test_program
from linehound.runtime.suite.frameworks import FRAMEWORKS, Framework
from linehound.runtime.suite.home_made import listed_by_itself
from linehound.runtime.suite.runners import (
    Ask,
    Automake,
    Case,
    CTest,
    Meson,
    Prove,
    Runner,
    Start,
    command_case,
)

# More might not fit into one shell command.
_PROGRAMS_AT_ONCE = 200


def list_cases(suite: Suite, ask: Ask) -> dict[str, Case]:
    """By name, which is what pairs the tests of two sides."""
    found: list[Case] = []
    for part in suite.parts:
        with contextlib.suppress(ValueError):
            found += list(_cases_of(suite, part, ask))
    found += map(_program_case, suite.programs)
    frameworks = _marked(found, ask)
    cases, seen = {}, Counter[str]()
    for whole in found:
        for case in _split(whole, frameworks, ask) or [whole]:
            seen[case.name] += 1
            name = printable(case.name) + f" ({seen[case.name]})" * (seen[case.name] > 1)
            cases[name] = case._replace(name=name)
    return cases


def _cases_of(suite: Suite, part: str, ask: Ask) -> Iterator[Case]:
    match suite.kind:
        case "CTest":
            yield from CTest(part).cases(ask)
        case "Meson":
            yield from Meson(part).cases(ask)
        case "automake":
            yield from Automake(part).cases(ask)
        case "prove":
            yield from Prove(part).cases(ask)
        case "commands":
            yield command_case(part, part)
        case "programs":
            listed = ask(f"find {shlex.quote(part)} -maxdepth 1 -type f -perm -u+x -print0")
            paths = filter(is_test_program, os.fsdecode(listed).split("\0"))
            yield from map(_program_case, sorted(paths))


def _program_case(path: str) -> Case:
    return command_case(os.path.basename(path), shlex.quote(path), Start(".", path))


def _marked(cases: list[Case], ask: Ask) -> dict[str, type[Framework] | None]:
    """By its path, the framework of each program that may list its cases. None: one of its own."""
    programs = sorted({case.start.program for case in cases if case.start})
    found: dict[str, type[Framework] | None] = {}

    def having(mark: str, some: list[str]) -> list[str]:
        return os.fsdecode(ask(f"grep -lZF -e {mark} -- {shlex.join(some)}")).split("\0")

    for at in range(0, len(programs), _PROGRAMS_AT_ONCE):
        some = programs[at : at + _PROGRAMS_AT_ONCE]
        found |= dict.fromkeys(filter(is_test_program, having("--list", some)))
        for framework in FRAMEWORKS:
            found |= dict.fromkeys(having(framework.mark, some), framework)
    return found


def _split(whole: Case, frameworks: dict[str, type[Framework] | None], ask: Ask) -> list[Case]:
    """Empty if the program does not list its cases."""
    if not (whole.start and whole.start.program in frameworks):
        return []
    listed: tuple[Runner, list[str]] | None = None
    if framework := frameworks[whole.start.program]:
        with contextlib.suppress(SyntaxError):
            listed = (own := framework(whole.start.command())), own.keys(ask)
    else:
        listed = listed_by_itself(whole.start, ask)
    runner, keys = listed or (whole.runner, [])
    words = (whole.name, *whole.words)
    return [Case(f"{whole.name}: {key}", runner, key, words) for key in dict.fromkeys(keys)]
