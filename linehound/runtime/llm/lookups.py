"""Answers a model's questions about the code. Only the builds' own files are read."""

import itertools
import re
from collections.abc import Iterator, Mapping

from linehound.folders import files_in
from linehound.phrases import first_few
from linehound.runtime import callgraph
from linehound.runtime.build.built import Build
from linehound.runtime.callgraph.context import excerpt, listing
from linehound.runtime.llm.grounds import text_files
from linehound.runtime.llm.hunks import hunks_of
from linehound.runtime.llm.replies import QUESTION_FORMS
from linehound.runtime.source.definitions import definitions_of
from linehound.runtime.source.git import is_source, printable
from linehound.runtime.source.names import files_called
from linehound.runtime.source.text import Source
from linehound.targets import Excerpt, Function, Side, Subject

_MAX_ROWS = 30
_MAX_LINES = 250
_MAX_PARSED_FILES = 100


def answer(question: str, subject: Subject, builds: Mapping[Side, Build], side: Side) -> str:
    """`side` is meant unless the question names one."""
    verb, _, rest = question.partition(" ")
    for named in (own for own in builds if own == verb):
        side, question = named, rest.strip()
    if place := re.fullmatch(r"diff (.+?)(?::(\d{1,7}))?", question):
        return _diff(subject, place[1], int(place[2] or 0))
    return look_up(builds[side], question)


def _diff(subject: Subject, name: str, line: int) -> str:
    """The file's diff, from the hunk at that line on."""
    patches = {c.name: c.patch for c in subject.changes}
    for path in files_called(name, patches):
        hunks = list(hunks_of(patches[path]))
        first = max((at for at, (start, _) in enumerate(hunks) if start <= line), default=0)
        rows = "".join(text for _, text in hunks[first:]).split("\n")
        return "\n".join(first_few(rows, _MAX_LINES, "..."))
    return "The commit changes no such source file."


def look_up(build: Build, question: str) -> str:
    verb, _, subject = question.partition(" ")
    subject = subject.strip().strip("`")
    if verb == "definition":
        return _definition(build, subject.removesuffix("()"))
    if verb == "callers":
        return _callers(build, subject.removesuffix("()"))
    if verb == "search" and subject:
        rows = _search(build, subject)
        return "\n".join(itertools.islice(rows, _MAX_ROWS)) or "No line holds that text."
    if verb == "lines" and (place := re.fullmatch(r"(.+):(\d{1,7})-(\d{1,7})", subject)):
        return _lines(build, place[1], int(place[2]), int(place[3]))
    return f"Ask for: {QUESTION_FORMS}."


def _definition(build: Build, name: str) -> str:
    functions = callgraph.load(build).named(name)[:3]
    if functions:
        return "\n\n".join(f"{f.path}\n{listing(excerpt(build, f), _MAX_LINES)}" for f in functions)
    # Macros, types and tables are no part of the call graph.
    word = name.replace("::", " ").rpartition(" ")[2]
    paths = sorted(_sources(build), key=lambda path: (build.roles.is_test(path), ".h" not in path))
    sources = (Source(path, build.source_lines(path)) for path in paths if word)
    mentioning = (source for source in sources if word.encode() in source.text)
    found = (
        _lines(build, source.path, lines[0], lines[-1])
        for source in itertools.islice(mentioning, _MAX_PARSED_FILES)
        for lines in definitions_of(source, word)
    )
    shown = itertools.islice(found, 3)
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
    path = next(iter(files_called(name, _sources(build) + list(build.sources().files))), None)
    first = max(1, first)
    lines = build.source_lines(path)[first - 1 : last] if path else []
    if not path or not lines:
        return "No such source file or lines."
    shown = Excerpt(Function(path, first, last, ""), "\n".join(lines), ())
    return f"{path}\n{listing(shown, _MAX_LINES)}"


def _search(build: Build, wanted: str) -> Iterator[str]:
    """The sources first, and then the manual and all other text."""
    sources = ((path, build.source_lines(path)) for path in _sources(build))
    others = ((path, text.split("\n")) for path, text in text_files(build) if not is_source(path))
    for path, lines in itertools.chain(sources, others):
        for number, text in enumerate(lines, 1):
            if wanted in text[:500]:
                yield f"{path}:{number}: {text.strip()[:200]}"


def _sources(build: Build) -> list[str]:
    paths = map(printable, filter(is_source, files_in(build.tree)))
    return sorted(paths, key=lambda path: (build.roles.is_test(path), path))
