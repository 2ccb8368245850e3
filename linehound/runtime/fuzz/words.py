"""Words for the fuzzer: the strings and constants of the change and of the code around it."""

import codecs
import contextlib
import itertools
import re
import warnings
from collections.abc import Iterable, Iterator

from linehound.runtime.build.built import Build
from linehound.runtime.source import diff, syntax
from linehound.runtime.source.definitions import constant_values
from linehound.runtime.source.git import Tree
from linehound.runtime.source.roles import is_header
from linehound.targets import Subject

_MAX_HEADERS = 2000
_MAX_MESSAGE_WORDS = 8
# AFL++ takes words up to 128 bytes, but one this long is a message and no token.
_MAX_WORD_BYTES = 32
_MAX_WORDS = 300
# Of a longer text, only the beginning is worth parsing for so few words.
_MAX_CHARACTERS = 1 << 18
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]{2,16}|[1-9]\d{1,18})[uUlL]*")
_CONVERSION = re.compile(r"%[-+ #0-9.*]*[lhzjt]*[a-zA-Z]")
# What a message quotes or writes in brackets, and names that no sentence has.
_QUOTED = re.compile(r"""[`'"]([^`'"\s]+)[`'"]|(<\w+>|(?<!\S)[_$%\\]\w+)""")


def of_subject(subject: Subject, build: Build, tree: Tree) -> tuple[str, ...]:
    """The nearer a word stands to the change, the earlier it comes."""
    after = subject.sides["after"]
    patch = "\n".join(change.patch for change in subject.changes)
    hunks = "\n".join(row.text for row in diff.rows(patch) if row.sign != "@")
    changed = "\n".join(row.text for row in diff.changed_rows(patch))
    functions = [shown.source for shown in after.functions]
    code = (*after.functions, *reversed(after.call_path))
    files = dict.fromkeys(shown.function.path for shown in code)
    constants = {source: _constants(source) for source in (changed, hunks, *functions)}
    defined = _definitions(tree, files, set(itertools.chain(*constants.values())))

    def with_values(source: str) -> Iterator[str]:
        yield source
        yield from (defined[name] for name in constants[source] if name in defined)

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


def _constants(source: str) -> list[str]:
    names = syntax.names_in(source[:_MAX_CHARACTERS].replace("#", " "))
    return list(dict.fromkeys(name for name in names if name.isupper() and len(name) > 2))


def _definitions(tree: Tree, sources: Iterable[str], names: set[str]) -> dict[str, str]:
    """The text of macros and enumerators, by name."""
    headers = list(filter(is_header, tree.files))
    paths = [*headers[:_MAX_HEADERS], *(path for path in sources if path in tree.files)]
    return {
        name: value
        for path, content in tree.read(paths if names else [])
        for name, value in constant_values(path, content, names)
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
    strings: list[list[bytes]] = []
    for token in syntax.literals(source[:_MAX_CHARACTERS]):
        if token.kind == "continued":
            strings[-1] += unescaped(_content(token))
        elif token.kind.endswith("string_literal"):
            strings.append(list(unescaped(_content(token))))
    return map(b"".join, strings)


def _content(literal: syntax.Token) -> str:
    """What stands between the quotes, with escapes."""
    if literal.text.lstrip("LuU8").startswith("R"):
        return literal.text.partition("(")[2].rpartition(")")[0].replace("\\", "\\\\")
    return literal.text.lstrip("LuU8")[1:-1]


def _words(source: str) -> Iterator[bytes]:
    for token in syntax.literals(source[:_MAX_CHARACTERS]):
        if token.kind == "number_literal":
            if not (integer := _INTEGER.fullmatch(token.text.lstrip("+-"))):
                continue
            value = int(integer[1], 0)
            size = 1 << max(0, (value.bit_length() - 1).bit_length() - 3)
            yield str(value).encode()
            yield from (value.to_bytes(size, "big"), value.to_bytes(size, "little"))
        # A sentence is something that the program says, not something that it reads.
        elif (text := _content(token)).count(" ") < 3:
            for part in _CONVERSION.split(text):
                yield from unescaped(part)


def unescaped(text: str) -> Iterator[bytes]:
    with contextlib.suppress(UnicodeError), warnings.catch_warnings(action="ignore"):
        yield codecs.decode(text.encode(), "unicode_escape").encode("latin-1")
