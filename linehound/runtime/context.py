"""The code around the targets: their functions, the way to them, and words for the fuzzer."""

import codecs
import contextlib
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec.structs import replace

from linehound.runtime.build import Build
from linehound.runtime.callgraph import CallGraph
from linehound.targets import Excerpt, Function, Line, Version

MAX_FUNCTIONS = 40
MAX_APPROACHES = 600
# AFL++ takes words up to 128 bytes, but one this long is a message and no token.
_MAX_WORD_BYTES = 32
_MAX_WORDS = 300
_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|#\s*include[^\n]*|"((?:\\.|[^"\\\n])*)"|'((?:\\.|[^'\\\n])+)'"""
    r"|\b(0[xX][0-9a-fA-F]{2,16}|[1-9]\d{1,18})[uUlL]*\b",
    re.DOTALL,
)
_CONVERSION = re.compile(r"%[-+ #0-9.*]*[lhzjt]*[a-zA-Z]")


def with_context(
    version: Version,
    build: Build,
    graph: CallGraph,
    anchors: Sequence[Line],
    linked: Collection[str],
) -> tuple[Version, bool]:
    """Adds what the graph knows, and tells whether a call path was found.

    `anchors` are places that matter besides the targets; `linked` the program's source files.
    """
    probes = [probe for target in version.targets for probe in target.probes]
    marks: dict[Function, list[int]] = {}
    for line in (*probes, *anchors):
        if line.path in linked and (function := graph.function_at(line)):
            marks.setdefault(function, []).append(line.number)
    weight = Counter(graph.function_at(line) for line in probes)
    functions = sorted(marks, key=lambda function: -weight[function])[:MAX_FUNCTIONS]

    path = None
    for index, function in enumerate(functions):
        if (path := graph.shortest_path(function, linked)) is not None:
            functions.insert(0, functions.pop(index))
            break
    distances = sorted((d, f) for f, d in graph.distances(functions).items() if f.path in linked)
    return replace(
        version,
        functions=tuple(excerpt(build, function, marks[function]) for function in functions),
        call_path=tuple(excerpt(build, function, [site.number]) for function, site in path or []),
        approaches=tuple((f, d) for d, f in distances[:MAX_APPROACHES]),
    ), path is not None or not functions


def excerpt(build: Build, function: Function, marked: Iterable[int] = ()) -> Excerpt:
    lines = build.source_lines(function.path)[function.first_line - 1 : function.last_line]
    return Excerpt(function, "\n".join(lines), tuple(sorted(set(marked))))


def listing(shown: Excerpt, most_lines: int) -> str:
    """Numbered lines with `>>` at the marked ones. Of a long function, those near a mark."""
    first = shown.function.first_line
    lines = dict(enumerate(shown.source.split("\n"), first))

    def distance(number: int) -> int:
        return min(m - number if number <= m else 3 * (number - m) for m in (*shown.marked, first))

    rows = []
    previous = first - 1
    for number in sorted(sorted(lines, key=distance)[:most_lines]):
        rows += ["   ..."] if number > previous + 1 else []
        rows.append(f"{'>>' if number in shown.marked else '  '}{number:>5} {lines[number][:400]}")
        previous = number
    return "\n".join(rows + (["   ..."] if previous < max(lines) else []))


def dictionary(sources: Iterable[str]) -> tuple[str, ...]:
    """The strings and constants of source texts, the first text's first, as Latin-1."""
    words: dict[bytes, None] = {}
    for source in sources:
        words.update(dict.fromkeys(w for w in _words(source) if 0 < len(w) <= _MAX_WORD_BYTES))
        if len(words) >= _MAX_WORDS:
            break
    return tuple(word.decode("latin-1") for word in list(words)[:_MAX_WORDS])


def string_literals(source: str) -> Iterator[bytes]:
    """Whole string constants, with adjacent parts joined as the compiler joins them."""
    for literal in _LITERAL.finditer(re.sub(r'(?<!\\)"\s*\n\s*"', "", source)):
        if literal[1]:
            yield from _unescaped(literal[1])


def _words(source: str) -> Iterator[bytes]:
    for string, character, number in _LITERAL.findall(source):
        if number:
            value = int(number, 0)
            size = 1 << max(0, (value.bit_length() - 1).bit_length() - 3)
            yield from (
                str(value).encode(),
                value.to_bytes(size, "big"),
                value.to_bytes(size, "little"),
            )
        # A sentence is something that the program says, not something that it reads.
        elif (text := string or character) and text.count(" ") < 3:
            for part in _CONVERSION.split(text):
                yield from _unescaped(part)


def _unescaped(text: str) -> Iterator[bytes]:
    with contextlib.suppress(UnicodeError), warnings.catch_warnings(action="ignore"):
        yield codecs.decode(text.encode(), "unicode_escape").encode("latin-1")
