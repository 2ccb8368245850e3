"""Finds the executable lines that stand for a changed line which has no code of its own."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import islice

from linehound.runtime.build.built import Build
from linehound.runtime.build.copies import Copies
from linehound.runtime.build.line_map import LineMap
from linehound.runtime.source import flow, syntax
from linehound.runtime.source.git import is_source
from linehound.runtime.source.macros import Macro, Macros, mentioned_definitions
from linehound.runtime.source.text import Source
from linehound.targets import Line

_WORD = re.compile(r"\w+")
_UNITS = (".c", ".cc", ".cpp", ".cxx")
_MAX_USES = 200
_MAX_NAMES = 50
# A name that more lines than this mention says nothing about where a change takes effect.
_RARE = 12


class StandIns:
    """`tracked` are the repository's own files; any other file with code was generated."""

    def __init__(self, build: Build, lines: LineMap, tracked: Iterable[str]) -> None:
        self._build, self._lines = build, lines
        self._tracked = set(tracked)
        self._source = cache(lambda path: Source(path, build.source_lines(path)))
        self._flagged = cache(Copies(lines, self._tracked, self._source).flagged)
        # By where each macro begins, since one may have thousands of changed lines.
        self._blurred: dict[tuple[str, int], set[int]] = {}
        self._macros = cache(lambda path: Macros(self._source(path)))
        self._expanded = cache(self._expansions)
        self._definitions = cache(self._macros_named)

    def probes(self, line: Line) -> tuple[Line, ...]:
        """Lines of which one runs exactly when the text of `line` does."""
        source, own = self._source(line.path), self._flagged(line)
        text = source.line(line.number)
        # The code on a handler's first line is that of the block which ends there.
        if not text.strip() or (own and "catch" not in text):
            return own
        if not own and (macro := self._macros(line.path).at(line.number)):
            return self._expanded(macro.name, line.path)

        def has_code(number: int) -> bool:
            return bool(self._flagged(Line(line.path, number)))

        near = range(max(1, line.number - flow.MAX_DISTANCE), line.number + flow.MAX_DISTANCE)
        if not any(map(has_code, near)) or not source.first_token(line.number):
            return own
        number = flow.line_after_label(source, line.number, has_code)
        if not (number or own):
            number = flow.line_that_evaluates(
                source, line.number, has_code, lambda name: self._definitions(name, line.path)
            )
        return own + (self._flagged(Line(line.path, number)) if number else ())

    def is_blurred(self, line: Line, probes: tuple[Line, ...]) -> bool:
        """Whether it is code in a macro, of which its probes do not tell that it ran."""
        source = self._source(line.path)
        if self._flagged(line) or not (macro := self._macros(line.path).at(line.number)):
            return False
        if not probes:
            return macro.takes_arguments and ";" in source.line(line.number)
        if (key := (line.path, macro.lines.start)) not in self._blurred:
            self._blurred[key] = flow.lines_that_may_not_run(source, macro)
        return line.number in self._blurred[key]

    def in_a_template(self, line: Line) -> tuple[Line, ...]:
        """The line itself, if a test could give it code that the build lacks."""
        is_code = flow.begins_statement_of_template(self._source(line.path), line.number)
        return (line,) if is_code else ()

    def users(self, line: Line) -> list[Line]:
        """Where a changed table, field or declaration is used. A guide, and no proof of reach."""
        names = dict.fromkeys(self._declared_names(line))
        rare = (name for name in names if len(self._mentions.get(name, ())) <= _RARE)
        return [use for name in rare for use in self._uses(name)]

    def _declared_names(self, line: Line) -> Iterator[str]:
        """The names on a line, and those at the head of the declaration that it is part of."""
        source = self._source(line.path)
        if not (token := source.first_token(line.number)):
            return
        nodes = source.nodes_at(token.offset)
        around = (n for n in nodes if n.type.endswith(("declaration", "definition", "specifier")))
        for number in (line.number, *map(syntax.first_line, islice(around, 1))):
            for each in islice(source.tokens_on(number), _MAX_NAMES):
                yield from syntax.names_in(each.text) if each.kind == "preproc_arg" else [each.text]

    @cached_property
    def _mentions(self) -> dict[str, list[Line]]:
        """The executable lines that hold each word. Parsing them all would take too long."""
        mentions = defaultdict(list)
        for path in sorted(self._lines.files):
            source = self._source(path)
            for number in sorted(self._lines.executable(path)):
                for word in set(_WORD.findall(source.line(number))):
                    mentions[word].append(Line(path, number))
        return mentions

    def _uses(self, name: str) -> Iterator[Line]:
        for line in self._mentions.get(name, ()):
            if name in syntax.names_in(self._source(line.path).line(line.number)):
                yield line

    def _expansions(self, macro: str, path: str) -> tuple[Line, ...]:
        """The uses of a macro, also through other macros of its file."""
        macros = self._macros(path)
        # Of several definitions, the text does not tell which one the build has taken.
        if len(macros.named(macro)) > 1:
            return ()
        uses = (
            use
            for name in islice(macros.expanding_to(macro), _MAX_USES)
            for use in self._uses(name)
            if use.path == path or not path.endswith(_UNITS)
        )
        return tuple(islice(uses, _MAX_USES))

    def _macros_named(self, name: str, path: str) -> list[Macro]:
        """The definitions with parameters that may hold in a file: its own, or any header's."""
        found = self._macros(path).named(name) or [
            macro
            for header in self._headers_defining.get(name, ())
            for macro in self._macros(header).named(name)
        ]
        return [macro for macro in found if macro.takes_arguments]

    @cached_property
    def _headers_defining(self) -> dict[str, list[str]]:
        headers = defaultdict(list)
        for path in sorted(self._tracked):
            if is_source(path) and not path.endswith(_UNITS):
                for name in mentioned_definitions(self._build.source_bytes(path)):
                    headers[name].append(path)
        return headers
