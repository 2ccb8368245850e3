"""A library's public functions, and whether a test keeps to them."""

import functools
import re
import textwrap
from collections import defaultdict
from typing import NamedTuple

from linehound.runtime.library.compiling import Compiled, code_of
from linehound.runtime.library.declarations import (
    Statement,
    comment_above,
    comment_below,
    statements,
)
from linehound.runtime.library.library import Library
from linehound.runtime.source import syntax
from linehound.runtime.source.names import plain_name
from linehound.targets import Declaration, Function
from linehound.tests import Test

_MAX_OVERLOADS, _MAX_LINES, _MAX_CALLS = 4, 14, 40
_CALL = re.compile(r"\b(\w+)\s*\(")
_WORD = re.compile(r"[A-Za-z_]\w*")
_OPENS_CLASSES = re.compile(rb"#\s*define\s+(private|protected|class)\b")


class _Place(NamedTuple):
    header: str
    statement: Statement


class Interface:
    def __init__(self, library: Library) -> None:
        self.library, self._build = library, library.build
        self._lines = functools.cache(self._build.source_lines)
        self._declared_in = functools.cache(self._read)

    def declaration(self, function: Function) -> Declaration | None:
        """None unless it is public. With no comment of its own, it gets that of the definition."""
        *scope, name = plain_name(function.name).split("::")
        places = [p for p in self._places(name) if list(p.statement.scope[-1:]) == scope[-1:]]
        if not places:
            return None
        text = self._text(places)
        if not text.startswith(("/*", "//")) and function.path != places[0].header:
            lines = self._lines(function.path)
            # Its type may stand on the line above its name.
            comments = (comment_above(lines, function.first_line - up) for up in (0, 1))
            text = "\n".join([*next(filter(None, comments), []), text])
        return Declaration(function.name, self.library.included_as(places[0].header), text)

    def called_by(self, test: Test) -> dict[str, str]:
        """The public functions that its source names in a call, each with its declaration."""
        code = _code_text(test)
        words, calls = set(_WORD.findall(code)), {}
        for name in dict.fromkeys(_CALL.findall(code)):
            places = self._places(name) if self._is_function(name) else []
            named = [p for p in places if words.issuperset(p.statement.scope[-1:])]
            if places := named or places:
                scope = places[0].statement.scope
                alike = [place for place in places if place.statement.scope == scope]
                owner = scope[-1:] if places[0].statement.is_member else ()
                calls["::".join((*owner, name))] = self._text(alike)
        return dict(list(calls.items())[:_MAX_CALLS])

    def trespass(self, test: Test, compiled: Compiled) -> str | None:
        """How the test goes beyond the public headers, if it does."""
        for path in compiled.included:
            # Some builds gather copies of the public headers in one folder.
            if self._lines(path) not in map(self._lines, self.library.headers):
                return f"the test includes {path}, which is not a public header"
        if any(map(_OPENS_CLASSES.search, code_of(test).values())):
            return "the test makes private members public"
        used = set(_WORD.findall(_code_text(test))) & self.library.symbols
        if hidden := sorted(used - self._public_words - _defined_in(test)):
            return f"the test uses {hidden[0]}, which no public header declares"
        return None

    def _is_function(self, name: str) -> bool:
        """The tokens cannot tell one from a keyword, or from a macro around a declaration."""
        if name in self.library.symbols:
            return True
        is_word = syntax.code_tokens(name)[0].kind not in ("identifier", "type_identifier")
        return not (is_word or name.isupper() or name == "main")

    @functools.cached_property
    def _public_words(self) -> set[str]:
        texts = ("\n".join(self._lines(header)) for header in self.library.headers)
        return {word for text in texts for word in _WORD.findall(text)}

    def _places(self, name: str) -> list[_Place]:
        if name not in self._public_words:
            return []
        return [
            _Place(header, statement)
            for header in self.library.headers
            if any(name in line for line in self._lines(header))
            for statement in self._declared_in(header).get(name, ())
        ]

    def _read(self, header: str) -> dict[str, list[Statement]]:
        found = defaultdict(list)
        for statement in statements("\n".join(self._lines(header))):
            for name in {name for _, name in statement.function_names()}:
                found[name].append(statement)
        return found

    def _text(self, places: list[_Place]) -> str:
        texts = []
        for header, statement in places[:_MAX_OVERLOADS]:
            lines, last = self._lines(header), statement.tokens[-1].line
            first = max(statement.tokens[0].line, last - _MAX_LINES)
            own = [
                *comment_above(lines, first),
                *lines[first - 1 : last],
                *comment_below(lines, last),
            ]
            texts.append(textwrap.dedent("\n".join(own).expandtabs(4)).strip())
        return "\n".join(dict.fromkeys(texts))


def _code_text(test: Test) -> str:
    """Without comments and strings."""
    texts = (content.decode(errors="replace") for content in code_of(test).values())
    tokens = (token for text in texts for token in syntax.code_tokens(text))
    return " ".join(token.text for token in tokens if "literal" not in token.kind)


def _defined_in(test: Test) -> set[str]:
    """The names in it that cannot be the library's: all but those that it only declares."""
    texts = [content.decode(errors="replace") for content in code_of(test).values()]
    code = " ".join(token.text for text in texts for token in syntax.code_tokens(text))
    bodies = set(re.findall(r"(\w+) \([^;{()]*\) \{", code))
    declared = set(_CALL.findall(code))
    declared |= {w for found in re.findall(r"\bextern [^;{]*", code) for w in _WORD.findall(found)}
    return set(_WORD.findall(code)) - (declared - bodies)
