"""Reads the functions that a header declares. It goes by tokens, since macros break a parse."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from linehound.runtime.source import syntax
from linehound.runtime.source.roles import is_private
from linehound.runtime.source.syntax import Token

_CLASSES = ("class", "struct", "union")
_ACCESS = ("public", "protected", "private")
_NOT_FUNCTIONS = ("typedef", "using", "friend", "static_assert", "_Static_assert")
# What may follow a name: f(, a macro's f, (, a parenthesised (f)( and an old f OF((.
_AFTER_A_NAME = re.compile(r"\(|[,)] \(|\w+ \( \(")
_MAX_COMMENT_LINES = 30


class Statement(NamedTuple):
    """Outside any function, up to its semicolon or its body."""

    tokens: tuple[Token, ...]
    # The namespaces and classes around it, the outermost first.
    scope: tuple[str, ...]
    is_member: bool
    is_public: bool

    @property
    def words(self) -> list[str]:
        return [token.text for token in self.tokens]

    def function_names(self) -> Iterator[tuple[int, str]]:
        """Each name that it may declare, with its position. A macro's is among them."""
        words = self.words
        is_local = (
            "static" in words and not self.is_member and "inline" not in " ".join(words).lower()
        )
        if is_local or not self.is_public or any(word in words for word in _NOT_FUNCTIONS):
            return
        for at, word in enumerate(words):
            is_name = word.isidentifier() and not word.startswith("_") and words[at - 1] != "~"
            if is_name and _AFTER_A_NAME.match(" ".join(words[at + 1 : at + 4])):
                yield at, word


@dataclass
class _Scope:
    name: str = ""
    is_class: bool = False
    is_public: bool = True


def statements(text: str) -> Iterator[Statement]:
    scopes: list[_Scope] = []
    pending: list[Token] = []
    depth = 0
    tokens = iter(syntax.code_tokens(_without_directives(text)))

    def finished() -> Statement:
        names = tuple(scope.name for scope in scopes if scope.name)
        is_member = bool(scopes) and scopes[-1].is_class
        return Statement(tuple(pending), names, is_member, all(s.is_public for s in scopes))

    for token in tokens:
        word = token.text
        depth = max(0, depth + (word == "(") - (word == ")"))
        if word == ":" and pending and pending[-1].text in _ACCESS and scopes:
            scopes[-1].is_public = pending[-1].text == "public"
        elif word == "}":
            del scopes[-1:]
        elif word == "{" and not depth and (scope := _scope_opened_by(pending)):
            scopes.append(scope)
        elif word == "{":
            _skip_block(tokens)
            if depth or ")" not in (each.text for each in pending):
                pending.append(token)
                continue
            yield finished()
        elif word != ";":
            pending.append(token)
            continue
        elif pending:
            yield finished()
        pending, depth = [], 0


def comment_below(lines: list[str], number: int) -> list[str]:
    """The comment that begins under that line and has no code under it: some have it so."""
    below = lines[number : number + _MAX_COMMENT_LINES]
    length = next((n for n, line in enumerate(below, 1) if "*/" in line), _MAX_COMMENT_LINES)
    is_set_off = not "".join(lines[number + length : number + length + 1]).strip(" \t")
    starts = below and re.match(r"\s+/\*", below[0])
    return below[:length] if starts and (is_set_off or length == _MAX_COMMENT_LINES) else []


def comment_above(lines: list[str], number: int) -> list[str]:
    """The comment that ends above that line, or one blank line higher."""
    if number > len(lines):  # By #line, a function can claim a place that no file has.
        return []
    end = number - 1 - (number > 1 and not lines[number - 2].strip())
    start = end
    if end and lines[end - 1].rstrip().endswith("*/"):
        start = next((n for n in reversed(range(end)) if "/*" in lines[n]), end)
        # It belongs to the code before it on its line.
        if start < end and not lines[start].lstrip().startswith("/*"):
            return []
    while start and lines[start - 1].lstrip().startswith("//"):
        start -= 1
    is_another_ones = end < number - 1 and start and lines[start - 1].rstrip().endswith(";")
    return [] if is_another_ones else lines[start:end][:_MAX_COMMENT_LINES]


def _without_directives(text: str) -> str:
    """With the same lines. A comment that begins in a directive goes with it."""
    directive = r"^[ \t]*#(?:/\*.*?\*/|\\\r?\n|[^\n])*"
    return re.sub(directive, lambda found: "\n" * found[0].count("\n"), text, flags=re.M | re.S)


def _scope_opened_by(head: list[Token]) -> _Scope | None:
    words = [token.text for token in head]
    if "namespace" in words:
        name = "".join(words[words.index("namespace") + 1 :])
        return _Scope(name, is_public=bool(name) and not is_private(name))
    if words[-2:-1] == ["extern"]:
        return _Scope()
    keys = [at for at, word in enumerate(words) if word in _CLASSES]
    if not keys or {"typedef", "enum", "="} & set(words[keys[-1] - 1 :] + words[:1]):
        return None
    rest = words[keys[-1] + 1 :]
    rest = rest[: rest.index(":")] if ":" in rest else rest
    # A function that returns a struct.
    if ")" in rest[-1:] or rest[-2:] == [")", "const"]:
        return None
    names = [word for word in rest if word.isidentifier() and word != "final"]
    if not names:
        return None
    return _Scope(names[0] if "<" in rest else names[-1], True, words[keys[-1]] != "class")


def _skip_block(tokens: Iterator[Token]) -> None:
    depth = 1
    for token in tokens:
        depth += (token.text == "{") - (token.text == "}")
        if not depth:
            return
