"""The types of public functions, read from the preprocessed headers with typedefs resolved."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from linehound.folders import temporary_folder
from linehound.runtime.build.built import SOURCE
from linehound.runtime.library.declarations import Statement, statements
from linehound.runtime.library.library import Library
from linehound.targets import Api

_MARKER = re.compile(r'^# \d+ "(.*)".*\n', re.MULTILINE)
_IGNORED = frozenset(
    """extern static inline __inline __inline__ virtual explicit constexpr volatile register
    restrict __restrict __restrict__ struct class std ::""".split()  # noqa: SIM905
)
_ATTRIBUTES = ("__attribute__", "__declspec", "alignas")
_BUILT_IN = frozenset("void char short int long signed unsigned float double bool _Bool".split())  # noqa: SIM905
_BYTE = re.compile(r"((un)?signed )?char|u?int8_t|char8_t|void")
_INTEGER = re.compile(
    r"(((un)?signed|short|long|int|char) ?)+|_?[Bb]ool|s?size_t|u?int\w+_t|enum.*"
)


class Type(NamedTuple):
    base: str
    pointers: int = 0
    is_const: bool = False

    @property
    def is_buffer(self) -> bool:
        return self.pointers == 1 and bool(_BYTE.fullmatch(self.base))

    @property
    def is_integer(self) -> bool:
        return not self.pointers and bool(_INTEGER.fullmatch(self.base))

    @property
    def is_scalar(self) -> bool:
        return self.is_integer or (not self.pointers and self.base in ("float", "double"))


class Parameter(NamedTuple):
    type: Type
    # As the header has it, for a cast.
    written: str
    name: str
    has_default: bool


class Signature(NamedTuple):
    name: str
    scope: tuple[str, ...]
    needs_object: bool
    result: Type
    parameters: tuple[Parameter, ...]

    @property
    def is_constructor(self) -> bool:
        return self.needs_object and self.name == self.scope[-1]


def signatures(library: Library, api: Api) -> list[Signature]:
    """Of all in the headers that declare its functions."""
    headers, is_cxx = dict.fromkeys(function.header for function in api.functions), api.is_cxx
    with temporary_folder() as folder:
        name = "headers.cpp" if is_cxx else "headers.c"
        (folder / name).write_text("".join(f'#include "{header}"\n' for header in headers))
        argv = ["cc", *library.compile_flags, *library.standards(is_cxx)[-1], "-E", name]
        argv += (f"-D{macro}" for macro in api.macros)
        text = library.run(argv, folder).stdout.decode(errors="replace")
    root, (_, *pieces) = library.build.sandbox().path(SOURCE), _MARKER.split(text)
    own = (code for path, code in zip(pieces[::2], pieces[1::2], strict=True) if root in path)
    types: dict[str, Type] = {}
    found = []
    for statement in statements("".join(own)):
        words = _without_attributes(statement.words)
        if words[:1] == ["typedef"]:
            types[words[-1]] = _resolved(words[1:-1], types)
        elif words[:1] == ["enum"] and words[1:]:
            types[words[-2]] = Type("enum")
        elif signature := _signature(statement, words, types):
            found.append(signature)
    return found


def _signature(statement: Statement, words: list[str], types: dict[str, Type]) -> Signature | None:
    names = {name for _, name in statement.function_names()}
    if "(" not in words or "template" in words or "operator" in words:
        return None
    at = words.index("(")
    # int (f) (void)
    if words[at + 2 : at + 4] == [")", "("]:
        words[at : at + 3], at = [words[at + 1]], at + 1
    if at < 2 - statement.is_member or words[at - 1] not in names:
        return None
    parameters = [_parameter(each, types) for each in _split(words[at + 1 :]) if each != ["void"]]
    needs_object = statement.is_member and "static" not in words
    result = _resolved([word for word in words[: at - 1] if word[0] != '"'], types)
    return Signature(words[at - 1], statement.scope, needs_object, result, tuple(parameters))


def _parameter(words: list[str], types: dict[str, Type]) -> Parameter:
    has_default = "=" in words
    words = words[: words.index("=")] if has_default else words
    if words[-2:] == ["[", "]"]:
        words = [*words[:-3], "*", words[-3]]
    telling = [word for word in words if word not in _IGNORED and word != "const"]
    is_named = len(telling) > 1 and words[-1].isidentifier() and words[-1] not in _BUILT_IN
    kind = words[:-1] if is_named else words
    written = " ".join(word for word in kind if "restrict" not in word)
    written = written.replace(" :: ", "::").replace("* *", "**")
    return Parameter(_resolved(kind, types), written, words[-1] * is_named, has_default)


def _resolved(words: list[str], types: dict[str, Type]) -> Type:
    if "enum" in words:
        return Type("enum", words.count("*"))
    head = words[: words.index("*")] if "*" in words else words
    base = " ".join(word for word in head if word not in _IGNORED and word not in ("const", "{"))
    named = types.get(base, Type(base))
    if {"(", "["} & set(words):
        return Type("?")
    is_const = named.is_const or ("const" in head and not named.pointers)
    return Type(named.base, named.pointers + words.count("*"), is_const)


def _split(words: list[str]) -> Iterator[list[str]]:
    """The parameters, up to the closing parenthesis."""
    depth, current = 0, list[str]()
    for word in words:
        depth += (word in "(<") - (word in ")>")
        if depth < 0 or (word == "," and not depth):
            yield from filter(None, [current])
            current = []
            if depth < 0:
                return
        else:
            current.append(word)


def _without_attributes(words: list[str]) -> list[str]:
    kept, depth, is_inside = [], 0, False
    for word in words:
        is_inside |= word in _ATTRIBUTES
        if not is_inside:
            kept.append(word)
            continue
        depth += (word == "(") - (word == ")")
        is_inside = bool(depth) or word != ")"
    return kept
