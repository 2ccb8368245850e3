"""The branches of a file's #if directives."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# A pattern for one string literal.
STRING = r'"(?:\\.|[^"\\\n])*"'
_NOT_CODE = re.compile(rf"""/\*.*?\*/|//[^\n]*|({STRING}|'(?:\\.|[^'\\\n])*')""", re.S)
_DIRECTIVE = re.compile(r"\s*#\s*(if|ifdef|ifndef|elif|elifdef|elifndef|else|endif)\b(.*)", re.S)
_TOKEN = re.compile(r"[A-Za-z_]\w*|==\s*0\b|!=|\d\w*|[!()]")


class Branch(NamedTuple):
    # From its directive to the line before the next.
    lines: range
    # Those of the branches before it in the same #if, and last its own.
    directives: tuple[str, ...]

    def wishes(self) -> dict[str, bool]:
        """Whether each macro being set speaks for this branch, unless it cuts both ways."""
        *earlier, own = self.directives
        wishes = {name: not wish for each in earlier for name, wish in _wishes(each)}
        stated = list(_wishes(own))
        return wishes | {name: wish for name, wish in stated if (name, not wish) not in stated}


def code_lines(lines: list[str]) -> list[str]:
    """The same lines, without comments."""
    text = "\n".join(lines)
    return _NOT_CODE.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text).split("\n")


def branches(code: list[str]) -> list[Branch]:
    """Outer ones come before those inside them. `code` has no comments."""
    found: list[Branch] = []
    opened: list[tuple[int, tuple[str, ...]]] = []
    for number, line in enumerate(code, 1):
        if not (directive := _DIRECTIVE.match(line)):
            continue
        text, last = f"#{directive[1]} {directive[2]}", number
        while text.endswith("\\") and last < len(code):
            text, last = text[:-1] + code[last], last + 1
        earlier: tuple[str, ...] = ()
        if not directive[1].startswith("if") and opened:
            first, earlier = opened.pop()
            found.append(Branch(range(first, number), earlier))
        if directive[1] != "endif":
            opened.append((number, (*earlier, " ".join(text.split()))))
    return sorted(found, key=lambda branch: branch.lines.start)


def _wishes(directive: str) -> Iterator[tuple[str, bool]]:
    keyword, _, condition = directive.partition(" ")
    tokens = _TOKEN.findall(condition)
    groups, wish = [not keyword.endswith("ndef")], True
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        if token == "!":
            wish = not wish
        elif token == "(":
            groups, wish = [*groups, groups[-1] == wish], True
        elif token == ")":
            groups = groups[:-1] or groups
        elif token.isidentifier() and token != "defined":
            yield token, (groups[-1] == wish) != following.startswith("==")
            wish = True
