"""What a reviewer reads besides the diff: comments, definitions, callers, the manual and tests."""

import difflib
import functools
import itertools
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence

from more_itertools import interleave_longest

from linehound.phrases import first_few, shorten
from linehound.runtime import callgraph
from linehound.runtime.build.built import Build
from linehound.runtime.callgraph.context import excerpt, listing
from linehound.runtime.library.comments import comment_above
from linehound.runtime.llm.grounds import text_files
from linehound.runtime.source import syntax
from linehound.runtime.source.definitions import definitions_of
from linehound.runtime.source.diff import changed_rows
from linehound.runtime.source.names import bare_name
from linehound.runtime.source.roles import is_header
from linehound.runtime.source.text import Source
from linehound.targets import Excerpt, Function, Passage, Side, Subject

_FUNCTIONS, _PUBLIC_FUNCTIONS, _CALLERS_EACH, _CALLER_LINES = 12, 4, 10, 24
_DEFINITION_LINES, _HEADERS, _DEFINITION_SECONDS = 60, 400, 3.0
# A definition of so few lines mostly hands on to another, which is then shown too.
_ALIAS_LINES = 4
_MENTIONS_EACH, _LINES_ABOVE, _LINES_BELOW = 2, 4, 14
_PATCHES, _PATCHED_BYTES = 20, 400_000
# No prompt has room for more of one passage, or of one kind.
_PASSAGE_CHARACTERS, _KIND_CHARACTERS = 5000, 16_000
_MANUAL = re.compile(r"(^|/)(docs?|man|manual)/|readme|\.(md|rst|adoc|txt|texi|pod|\d)$", re.I)
_OPTION = re.compile(r"(?<![\w-])--([a-z][\w-]{3,})")


def background_of(subject: Subject, builds: Mapping[Side, Build]) -> tuple[Passage, ...]:
    build, roles = builds["after"], builds["after"].roles
    changed = {
        side: [e for e in version.functions if not roles.is_aside(e.function.path)][:_FUNCTIONS]
        for side, version in subject.sides.items()
    }
    functions = [shown.function for shown in changed["after"]]
    names = [name for f in functions if (name := bare_name(f.name)) != "main"]
    names += _OPTION.findall(subject.message)
    public = [bare_name(each.name) for each in (subject.api.functions if subject.api else ())]
    texts = [
        (path, text)
        for path, text in text_files(build)
        if roles.is_test(path) or _MANUAL.search(path)
    ]
    manual, tests = ([t for t in texts if roles.is_test(t[0]) == own] for own in (False, True))
    definitions = itertools.chain(
        _callees(changed, builds), _definitions(subject, changed["after"], build)
    )
    found = (
        (Passage("comment", text) for text in _comments(functions, build)),
        (Passage("definition", text) for text in definitions),
        (Passage("caller", text) for text in _callers(functions, build)),
        (Passage("manual", t) for t in _mentions([*names, *public[:_PUBLIC_FUNCTIONS]], manual)),
        # `Api.uses` has the tests of the public functions.
        (Passage("test", t) for t in _mentions([n for n in names if n not in public], tests)),
        (Passage("patch", text) for text in _other_patches(subject, builds)),
    )
    return tuple(passage for passages in found for passage in _first(passages))


def _first(passages: Iterable[Passage]) -> Iterator[Passage]:
    seen, room = set(), _KIND_CHARACTERS
    for passage in passages:
        if passage not in seen:
            seen.add(passage)
            yield (short := Passage(passage.kind, shorten(passage.text, _PASSAGE_CHARACTERS)))
            if (room := room - len(short.text)) < 0:
                return


def _comments(functions: Sequence[Function], build: Build) -> Iterator[str]:
    for function in functions:
        if lines := comment_above(build.source_lines(function.path), function.first_line):
            yield "\n".join([f"// {function.path}, above {function.name}", *lines])


def _with_its_comment(path: str, lines: list[str], first: int, last: int) -> str:
    own = first_few(lines[first - 1 : last], _DEFINITION_LINES, "...")
    shown = [*comment_above(lines, first), *own]
    return "\n".join([f"// {path}:{first}", *(line[:400] for line in shown)])


def _callees(changed: Mapping[Side, list[Excerpt]], builds: Mapping[Side, Build]) -> Iterator[str]:
    """The functions that an added or removed line calls by name."""
    seen = {shown.function.name for own in changed.values() for shown in own}
    for side, excerpts in sorted(changed.items()):
        graph = callgraph.load(builds[side])
        for shown in excerpts:
            for callee, site in graph.callees(shown.function):
                is_named = bare_name(callee.name) in shown.line(site.number)
                if site.number in shown.marked and is_named and callee.name not in seen:
                    seen.add(callee.name)
                    lines = builds[side].source_lines(callee.path)
                    yield _with_its_comment(callee.path, lines, callee.first_line, callee.last_line)


def _definitions(subject: Subject, changed: Sequence[Excerpt], build: Build) -> Iterator[str]:
    """The macros, types and variables that the changed lines name, and then their functions."""
    changes = [c for c in subject.changes if c.new_path and not build.roles.is_aside(c.new_path)]
    own = [change.new_path for change in changes if change.new_path]
    headers = [p for p in build.sources().files if is_header(p) and not build.roles.is_aside(p)]
    headers.sort(key=lambda path: -len(os.path.commonprefix([path, *own[:1]])))  # noqa: RUF071
    paths = list(dict.fromkeys([*own, *headers]))[:_HEADERS]
    source = functools.cache(lambda path: Source(path, build.source_lines(path)))
    graph = callgraph.load(build)
    functions = {function.name.rpartition("::")[2] for function in graph.functions}

    deadline, seen = time.thread_time() + _DEFINITION_SECONDS, set(functions)

    def named_in(code: str, depth: int) -> Iterator[str]:
        for token in syntax.code_tokens(code.replace("#", " ")):
            name, is_name = token.text, token.kind in ("identifier", "type_identifier")
            if not is_name or len(name) < 3 or name in seen or time.thread_time() > deadline:
                continue
            seen.add(name)
            found = (
                (each, lines)
                for each in map(source, paths)
                if name.encode() in each.text
                for lines in definitions_of(each, name)
            )
            # The first may be for another platform, or only give a struct its short name.
            for each, lines in itertools.islice(found, 2):
                yield _with_its_comment(each.path, each.lines, lines[0], lines[-1])
                if depth and len(lines) <= _ALIAS_LINES:
                    yield from named_in("\n".join(map(each.line, lines)), depth - 1)

    for change in changes:
        yield from named_in("\n".join(row.text for row in changed_rows(change.patch)), 2)
    for shown in changed:
        yield from named_in(shown.source, 1)


def _callers(functions: Sequence[Function], build: Build) -> Iterator[str]:
    """Each changed function has its first caller shown before any has its second."""
    graph = callgraph.load(build)

    def of(function: Function) -> Iterator[str]:
        sites: dict[Function, list[int]] = {}
        for caller, site in graph.callers(function):
            if caller not in functions and not build.roles.is_aside(caller.path):
                sites.setdefault(caller, []).append(site.number)
        for caller, numbers in list(sites.items())[:_CALLERS_EACH]:
            outer = list(dict.fromkeys(each.name for each, _ in graph.callers(caller)))
            called = f" (called by {', '.join(outer[:_CALLERS_EACH])})" * bool(outer)
            shown = listing(excerpt(build, caller, numbers), _CALLER_LINES)
            yield f"{caller.path}, {caller.name}{called}:\n{shown}"

    return interleave_longest(*map(of, functions))


def _mentions(names: Sequence[str], texts: Sequence[tuple[str, str]]) -> Iterator[str]:
    shown = set[tuple[str, int]]()
    for name in dict.fromkeys(names):
        word = re.compile(rf"\b{re.escape(name)}\b")
        found = ((p, text, at) for p, text in texts if name in text and (at := word.search(text)))
        for path, text, at in itertools.islice(found, _MENTIONS_EACH):
            number = text.count("\n", 0, at.start())
            if (path, number) in shown:
                continue
            first = max(0, number - _LINES_ABOVE)
            shown.update((path, n) for n in range(first, number + _LINES_BELOW))
            lines = text.split("\n")[first : number + _LINES_BELOW]
            yield "\n".join([f"// {path}:{first + 1}", *(line[:400] for line in lines)])


def _other_patches(subject: Subject, builds: Mapping[Side, Build]) -> Iterator[str]:
    """A changed manual tells what is meant, and so comes first."""
    sources = {change.path(side) for change in subject.changes for side in builds}
    paths = sorted(set(subject.touched) - sources, key=lambda p: (not _MANUAL.search(p), p))
    for path in paths[:_PATCHES]:
        contents = builds["before"].source_bytes(path), builds["after"].source_bytes(path)
        if all(len(content) <= _PATCHED_BYTES and b"\0" not in content for content in contents):
            old, new = (content.decode(errors="replace").splitlines() for content in contents)
            _, _, *patch = *difflib.unified_diff(old, new, lineterm=""), "", ""
            yield "\n".join([f"--- {path}", *patch]).rstrip()
