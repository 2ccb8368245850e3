"""Answers a model's questions about the code. Only the build's sources are read."""

import itertools
import os
import re
from collections.abc import Iterator

from linehound.runtime import callgraph
from linehound.runtime.build.built import Build
from linehound.runtime.callgraph.context import excerpt, listing
from linehound.runtime.source.git import is_source, printable
from linehound.targets import Excerpt, Function

_MAX_ROWS = 30
_MAX_LINES = 250


def look_up(build: Build, question: str) -> str:
    verb, _, subject = question.partition(" ")
    subject = subject.strip().strip("`")
    if verb == "definition":
        return _definition(build, subject.removesuffix("()"))
    if verb == "callers":
        return _callers(build, subject.removesuffix("()"))
    if verb == "search" and subject:
        rows = (
            f"{path}:{n}: {lines[n - 1].strip()[:200]}"
            for path, n, lines in _find(build, re.escape(subject))
        )
        return "\n".join(itertools.islice(rows, _MAX_ROWS)) or "No line holds that text."
    if verb == "lines" and (place := re.fullmatch(r"(.+):(\d{1,7})-(\d{1,7})", subject)):
        return _lines(build, place[1], int(place[2]), int(place[3]))
    return "Ask for: definition NAME, callers NAME, search TEXT or lines FILE:FIRST-LAST."


def _definition(build: Build, name: str) -> str:
    functions = callgraph.load(build).named(name)[:3]
    if functions:
        return "\n\n".join(f"{f.path}\n{listing(excerpt(build, f), _MAX_LINES)}" for f in functions)
    # Macros, types and tables are no part of the call graph.
    word = re.escape(name.split()[-1]) if name else "(?!)"
    pattern = (
        rf"#\s*define\s+{word}\b"
        rf"|\b(struct|enum|union|class)\s+{word}\s*(\{{|:|$)"
        rf"|\}}\s*{word}\s*;"  # the end of a typedef
        rf"|^\w.*\b{word}\s*(\[.*)?[=;]"  # a global variable
        rf"|^\s*{word}\s*(=.*|,)$"  # an enumerator
    )
    shown = []
    for path, number, lines in itertools.islice(_find(build, pattern), 3):
        above, below = (40, 0) if lines[number - 1].lstrip().startswith("}") else (0, 30)
        shown.append(_lines(build, path, number - above, number + below))
    return "\n\n".join(shown) or "No definition found. Try search."


def _callers(build: Build, name: str) -> str:
    graph = callgraph.load(build)
    calls = [call for function in graph.named(name) for call in graph.callers(function)]
    rows = []
    for caller, site in calls[:_MAX_ROWS]:
        text = "".join(build.source_lines(site.path)[site.number - 1 : site.number])
        rows.append(f"{site} in {caller.name}: {text.strip()[:200]}")
    return "\n".join(rows) or "No caller found."


def _lines(build: Build, name: str, first: int, last: int) -> str:
    path = next((p for p in _sources(build) if p == name or p.endswith(f"/{name}")), None)
    first = max(1, first)
    lines = build.source_lines(path)[first - 1 : last] if path else []
    if not path or not lines:
        return "No such source file or lines."
    return f"{path}\n" + listing(
        Excerpt(Function(path, first, last, ""), "\n".join(lines), ()), _MAX_LINES
    )


def _find(build: Build, pattern: str) -> Iterator[tuple[str, int, list[str]]]:
    search = re.compile(pattern).search
    for path in _sources(build):
        lines = build.source_lines(path)
        yield from ((path, n, lines) for n, text in enumerate(lines, 1) if search(text[:500]))


def _sources(build: Build) -> list[str]:
    found = (
        os.path.join(parent, name) for parent, _, names in os.walk(build.tree) for name in names
    )
    paths = (printable(os.path.relpath(path, build.tree)) for path in found if is_source(path))
    return sorted(paths, key=lambda path: ("test" in path, path))
