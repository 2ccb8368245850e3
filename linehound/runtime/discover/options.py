"""Learns a program's options from its source and its help, and which lie on the way to a change."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from linehound.runtime.source.conditionals import code_lines
from linehound.runtime.source.flow import way_through
from linehound.runtime.source.text import Source
from linehound.targets import Version

MAX_OPTIONS = 200
_HANDLER_CHARACTERS = 500
PARSES_ARGUMENTS = re.compile(r"\bargv\b|getopt")
_QUOTED = re.compile(r'"(--?[A-Za-z][\w-]*=?)"')
_LETTER = re.compile(r"\bcase\s+'(\w)'\s*:")
_LETTERS = re.compile(r'(?i:getopt\w*\s*\([^;"]*|opt\w*(?:\[\])?[\s=]+)"[-+:]*((?:\w:{0,2})+)"')
_TABLE_ROW = re.compile(
    r'\{\s*"([A-Za-z][\w-]+)"\s*,\s*(no_|req|opt|[012]\s*,)[^}]*?(?:\'(\w)\')?\s*}', re.I
)
_IN_HELP = re.compile(
    r"(?<![\w-])(--?[A-Za-z][\w-]*)(=|\[=| (?=[<\[A-Z]|[\w-]+(?:]|  |$| :)))?", re.M
)
_TAKES_A_VALUE = re.compile(
    r"optarg|argv\[\s*\+\+|\*\s*\+\+argv|argv\[\w+\s*\+\s*1]|\+\+;[^}]*?\bargv\[|NEXT"
)
_NUMERIC = re.compile(r"\b(ato[ilf]+|strto\w+|sto[ild]+)\b|%l*[du]")
_ASSIGNED = re.compile(r"(\w+)\s*(?:\|?=(?!=)|\+\+)")
_NAME = re.compile(r"[A-Za-z_]\w{2,}")


@dataclass
class Option:
    name: str
    # `takes_value` may be a guess, while `needs_value` is what the parser's table says.
    takes_value: bool = False
    needs_value: bool = False
    # The code that deals with it, and the places of that.
    handler: str = ""
    lines: set[tuple[str, int]] = field(default_factory=set)

    @property
    def is_numeric(self) -> bool:
        return bool(_NUMERIC.search(self.handler))

    def __str__(self) -> str:
        return self.name + (" " * (self.name[-1] != "=") + "VALUE") * self.takes_value


def learn(sources: Iterable[Source], help_text: str) -> list[Option]:
    options: dict[str, Option] = {}

    def option(name: str, takes_value: bool, is_sure: bool = False) -> Option:
        known = options.setdefault(name, Option(name))
        known.takes_value |= takes_value or name.endswith("=")
        known.needs_value |= (takes_value and is_sure) or name.endswith("=")
        return known

    for source in sources:
        code = "\n".join(code_lines(source.lines))
        if not PARSES_ARGUMENTS.search(code):
            continue
        for letters in _LETTERS.findall(code):
            for letter, colons in re.findall(r"(\w)(:*)", letters):
                option(f"-{letter}", colons == ":", is_sure=True)
        for name, handler, lines in _handlers(code):
            known = option(name, bool(_TAKES_A_VALUE.search(handler)))
            known.handler += handler
            known.lines |= {(source.path, number) for number in lines}
        for name, argument, letter in _TABLE_ROW.findall(code):
            if f"-{letter}" not in options:
                option(f"--{name}", argument.lower().startswith(("req", "1")), is_sure=True)
    for name, value in _IN_HELP.findall(help_text):
        option(name, bool(value) and not options.get(name, Option(name)).handler)
    # -name and --name are one.
    return [o for name, o in options.items() if f"-{name}" not in options or len(name) == 2]


def ranked(options: list[Option], version: Version, message: str) -> list[Option]:
    """First those that the change names, that call towards it, or that set what guards it."""
    changed = {(t.line.path, t.line.number) for t in version.targets}
    changed |= {(e.function.path, number) for e in version.functions for number in e.marked}
    leading = {function.name for function, _ in version.approaches} - {"main"}
    steps = (*version.call_path, *version.functions)
    places = (f"{step.function.path} {step.function.name}" for step in steps)
    about, guards = " ".join([message, *places]).lower(), set(_guards(version))

    def relevance(option: Option) -> int:
        word = re.sub(r"[\W_]", "", option.name).lower()
        return (
            4 * bool(option.lines & changed)
            + 3 * (len(word) > 2 and word in about)
            + 2 * bool(guards.intersection(_ASSIGNED.findall(option.handler)))
            + bool(leading.intersection(_NAME.findall(option.handler)))
        )

    return sorted(options, key=lambda option: -relevance(option))[:MAX_OPTIONS]


def _handlers(code: str) -> Iterator[tuple[str, str, range]]:
    """Each mention of an option, with the code up to the next one."""
    found = [(m.start(), m[1]) for m in _QUOTED.finditer(code)]
    found += [(m.start(), f"-{m[1]}") for m in _LETTER.finditer(code)]
    starts = [start for start, _ in sorted(found)]
    for index, (start, name) in enumerate(sorted(found)):
        # Another spelling may stand between an option and its statements.
        statement = code.find(";", start)
        end = next((later for later in starts[index:] if later > statement), len(code))
        handler = code[start : min(end, start + _HANDLER_CHARACTERS)]
        first = code.count("\n", 0, start) + 1
        yield name, handler, range(first, first + handler.count("\n") + 1)


def _guards(version: Version) -> Iterator[str]:
    """The names in the conditions that every run to the change passes."""
    for step in (*version.call_path, *version.functions[:1]):
        for line in map(step.line, way_through(step)):
            if re.search(r"\b(if|switch|while)\b", line):
                yield from _NAME.findall(line)
