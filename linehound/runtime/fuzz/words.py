"""Words for the fuzzer: the strings and constants of the change and of the code around it."""

import codecs
import contextlib
import itertools
import re
import warnings
from collections.abc import Iterable, Iterator

from linehound.runtime.build.built import Build
from linehound.runtime.source import diff
from linehound.runtime.source.git import Tree
from linehound.targets import Subject

_MAX_HEADERS = 2000
_MAX_MESSAGE_WORDS = 8
# AFL++ takes words up to 128 bytes, but one this long is a message and no token.
_MAX_WORD_BYTES = 32
_MAX_WORDS = 300
_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|#\s*include[^\n]*|"((?:\\.|[^"\\\n])*)"|'((?:\\.|[^'\\\n])+)'"""
    r"|\b(0[xX][0-9a-fA-F]{2,16}|[1-9]\d{1,18})[uUlL]*\b",
    re.DOTALL,
)
_CONVERSION = re.compile(r"%[-+ #0-9.*]*[lhzjt]*[a-zA-Z]")
_CONSTANT = re.compile(r"\b[A-Z][A-Z0-9_]{2,}\b")
_DEFINITION = re.compile(
    r"^[ \t]*(?:#[ \t]*define[ \t]+(\w+)[ \t]+|(\w+)[ \t]*=[ \t]*)(\S.{0,80})", re.MULTILINE
)
# What a message quotes or writes in brackets, and names that no sentence has.
_QUOTED = re.compile(r"""[`'"]([^`'"\s]+)[`'"]|(<\w+>|(?<!\S)[_$%\\]\w+)""")


def of_subject(subject: Subject, build: Build, tree: Tree) -> tuple[str, ...]:
    """The nearer a word stands to the change, the earlier it comes."""
    after = subject.sides["after"]
    rows = [row for change in subject.changes for row in diff.rows(change.patch)]
    hunks = "\n".join(row.text for row in rows if row.sign in "+- ")
    changed = "\n".join(row.text for row in rows if row.sign in "+-")
    functions = [shown.source for shown in after.functions]
    code = (*after.functions, *reversed(after.call_path))
    files = dict.fromkeys(shown.function.path for shown in code)
    defined = _definitions(tree, files)

    def with_values(source: str) -> Iterator[str]:
        yield source
        yield from (defined.get(name, "") for name in dict.fromkeys(_CONSTANT.findall(source)))

    nearest = dictionary(itertools.chain(*map(with_values, [changed, hunks])))
    quoted = [a or b for a, b in _QUOTED.findall(subject.message)][:_MAX_MESSAGE_WORDS]
    others = dictionary(
        itertools.chain(
            *map(with_values, functions),
            (shown.source for shown in code),
            ("\n".join(build.source_lines(path)) for path in files),
        )
    )
    named = (word.encode()[:_MAX_WORD_BYTES].decode("latin-1") for word in quoted)
    return tuple(dict.fromkeys([*nearest, *named, *others]))[:_MAX_WORDS]


def _definitions(tree: Tree, sources: Iterable[str]) -> dict[str, str]:
    """The text of macros and enumerators, by name."""
    headers = [path for path in tree.files if path.endswith((".h", ".hh", ".hpp"))]
    paths = [*headers[:_MAX_HEADERS], *(path for path in sources if path in tree.files)]
    return {
        macro or enumerator: text
        for _, content in tree.read(paths)
        for macro, enumerator, text in _DEFINITION.findall(content.decode(errors="replace"))
    }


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
