"""Cuts a script of tests into excerpts that run alone, and has them show what they would assert.

No language is known. Blank lines, indentation, brackets and a few common words are all that it
goes by. It is often wrong, and running an excerpt tells when.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

NAME = re.compile(rb"(?<![\w.])[A-Za-z_]\w*|(?<=\.\.)[A-Za-z_]\w*")
STRING = rb""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
FUNCTION = rb"(?:function|def|fn|func|sub|proc)\b"
OPENS_THE_FILE = re.compile(rb"<\?|#!")

_COMMENT = re.compile(rb"\s*(--|//|/\*|[*#%](\s|/|$))")
_LONG_COMMENT = re.compile(rb"^[ \t]*/\*[\s*!](?:(?!\*/).){0,3000}\*/", re.MULTILINE | re.DOTALL)
_NO_CODE = re.compile(rb"%b|(?<!\S)(?:--|//|#) .*" % STRING)
_CLOSES = re.compile(
    rb"\s*([\])}]|(end|else\w*|elif|elsif|until|catch|except|finally|fi|done)\b)", re.I
)
_GOES_ON = re.compile(rb"%b|\s*\{\s*$" % _CLOSES.pattern, re.I)
_IMPORTS = re.compile(rb"(?:import|from|use|require)\b|.*= *require\b")
_WORDS_OF_IMPORTS = {b"import", b"from", b"use", b"require", b"as", b"for"}
_NAMES = rb"\w+(?: *, *\w+)*"
_DECLARES = re.compile(
    rb"\b(?:(?:%b\*?|class|(?i:create(?: \w+)+?(?= \w+ *(?:\(|as\b)))) +(\w+)\b(?![.:]\w)"
    rb"|(?:local|var|let|const|for) +(?!function)(%b))" % (FUNCTION, _NAMES)
)
# These have a meaning only in their block or list.
_BOUND = re.compile(rb"^(return|break|continue|case)\b|^\w+,\s*$")
_ASSIGNS = re.compile(rb"(?:^|;) *\$?(%b) *=(?![=>])" % _NAMES)
_PARAMETERS = re.compile(rb"\b%b[^()\n]*\(([^()]*)\)" % FUNCTION)
_SETS_A_MEMBER = re.compile(rb"\b(\w+)(?:\.\w+|\[[^]\n]*\])+ *=(?!=)")
_ACTS_ON = re.compile(
    rb"(?:^|;) *(?:(?:%b +)?(\w+)[.:]\w|(?i:insert into|update|alter table) +(\w+))" % FUNCTION
)
_PASSES_FIRST = re.compile(rb"(?:^|;) *(?!assert|print)(\w+)[\w.]* ?\((\w+),")
_PRINTS = re.compile(rb"\b((?:\w+\.)?(?:print(?:ln)?|puts)|console\.log) ?\(")
_ASSERTS = re.compile(rb"(^[ \t]*|; *)assert(\w*) ?\((?:not |!)?([^;\n]*)", re.MULTILINE)
_COMPARES = re.compile(rb" (?:===?|[!~]==?|and|&&) ")
_PARAGRAPH_BREAK, _MANY_CASES = re.compile(rb"\n\r?\n(?=\S)"), 40
# An excerpt ends with its paragraph, or when it has grown by this much since its first statement.
_STEP_BYTES = 500
MAX_BYTES = 6 << 10
# Deeper blocks seldom run alone, and a long history of a variable is seldom needed.
_MAX_DEPTH, _MAX_CHANGES = 2, 24
_MAX_BRACKETED_LINES = 40
# Some of the patterns take long on a long line.
_MAX_LINE_BYTES = 1 << 10


@dataclass(eq=False)
class Statement:
    """A line, with those that it opens."""

    number: int
    text: bytes
    starts_paragraph: bool
    # All that must run before it, once `excerpts` has worked that out.
    needs: set["Statement"] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.head = _NO_CODE.sub(b"0", self.text.partition(b"\n")[0])
        self.is_import = bool(_IMPORTS.match(self.head) or OPENS_THE_FILE.match(self.head))
        # What a function's first line declares after its name belongs to its body.
        opening = self.head.partition(b"(")[0]
        declared = _DECLARES.findall(self.head)[:1] if _DECLARES.search(opening + b"(") else []
        self.declared = _names_in(declared) if not opening.startswith(b"for") else set()
        if self.is_import and not self.declared:
            self.declared = set(NAME.findall(self.head)) - _WORDS_OF_IMPORTS
        self.defined = self.declared | _names_in([_ASSIGNS.findall(self.head)])

    def used(self) -> set[bytes]:
        """The names that it takes from outside. Those in a string count if that looks like code."""
        code = _NO_CODE.sub(lambda found: found[0] * bool(re.search(rb"\w\(", found[0])), self.text)
        own = _names_in([*_DECLARES.findall(code), _PARAMETERS.findall(code)])
        assigned = _ASSIGNS.match(code)
        return set(NAME.findall(code, assigned.end() if assigned else 0)) - own


def is_script(text: bytes) -> bool:
    """A long file of paragraphs counts too, since it may hold a case in each."""
    is_long = len(_PARAGRAPH_BREAK.findall(text)) >= _MANY_CASES
    return b"\0" not in text and bool(is_long or asserts(text) or _PRINTS.search(text))


def asserts(text: bytes) -> bool:
    return bool(_ASSERTS.search(text))


def statements(text: bytes, first_number: int = 0) -> Iterator[Statement]:
    """The outermost ones, without the comments between them."""
    lines = [line[:_MAX_LINE_BYTES] for line in _LONG_COMMENT.sub(b"", text).split(b"\n")]
    opened, end, has_gap = list(map(_opened, lines)), 0, True
    for at, line in enumerate(lines):
        if at < end:
            continue
        if not line.strip():
            has_gap = True
        elif not (_COMMENT.match(line) or _CLOSES.match(line)):
            end, margin = _end_of_statement(lines, opened, at), line[: _indentation(line)]
            own = b"".join(each.removeprefix(margin) + b"\n" for each in lines[at:end])
            yield Statement(first_number + at, own, has_gap)
            has_gap = False


def excerpts(script: bytes) -> Iterator[tuple[bytes, ...]]:
    """For each few statements, the texts to try until one works. Each has more of the script."""
    if len(script) <= MAX_BYTES:
        yield (script,)
    if len(script) > 2 * _STEP_BYTES:
        top = list(statements(script))
        opening = {first for first in top[:1] if OPENS_THE_FILE.match(first.text)}
        for choices in _cut(top, {}, 0):
            fitting = (_joined(each | opening) for each in choices if _size(each) <= MAX_BYTES)
            if texts := tuple(dict.fromkeys(fitting)):
                yield texts


def variables_in(text: bytes) -> set[bytes]:
    """The names that it declares or assigns to, at any depth."""
    return _names_in([*_DECLARES.findall(text), *map(_ASSIGNS.findall, text.split(b"\n"))])


def printer_of(scripts: Iterable[bytes]) -> bytes:
    names = Counter[bytes](name for script in scripts for name in _PRINTS.findall(script))
    return max(names, key=names.__getitem__, default=b"print")


def printing(excerpt: bytes, printer: bytes) -> bytes:
    """An assertion prints the values that it compares, and so stops nothing."""

    def printed(found: re.Match[bytes]) -> bytes:
        before, kind, rest = found.groups()
        if re.search(rb"(?i)throw|raise|err|fail", kind):
            return found[0]
        has_code = re.search(rb"\b%b|=>" % FUNCTION, rest)
        return b"%b%b(%b" % (before, printer, rest if has_code else _COMPARES.sub(b", ", rest))

    return _ASSERTS.sub(printed, excerpt)


def _cut(
    block: Iterable[Statement], outer: Mapping[bytes, Sequence[Statement]], depth: int
) -> Iterator[list[set[Statement]]]:
    """`outer` has, for each name, the statements that have given it its value."""
    scope = dict(outer)
    groups: list[list[Statement]] = []
    for each in block:
        used = each.used() & scope.keys()
        sources = {source for name in used for source in scope[name]}
        # A variable that gets a new value may still have to be declared.
        declarations = {
            name: [first for first in scope.get(name, ())[:1] if name in first.declared]
            for name in each.defined - each.declared
        }
        sources.update(*declarations.values())
        each.needs = {each}.union(*(source.needs for source in sources))
        if _size(each.needs) > MAX_BYTES:
            each.needs = {_TOO_MUCH}
        if each.starts_paragraph or not groups or _growth([*groups[-1], each]) > _STEP_BYTES:
            groups.append([])
        groups[-1].append(each)
        for name in _changed_by(each, scope) & used:
            if not scope[name][0].is_import:
                scope[name] = [*scope[name][:2], *scope[name][2:][-_MAX_CHANGES:], each]
        scope |= {name: [*declarations.get(name, ()), each] for name in each.defined}
        if depth < _MAX_DEPTH and len(each.text) > 2 * _STEP_BYTES:
            yield from _cut(_inside(each), scope, depth + 1)
    for earlier, group in zip([[], *groups], groups, strict=False):
        if not all(each.defined for each in group):
            yield [_needs_of(group), _needs_of([*earlier, *group])]


def _changed_by(statement: Statement, scope: Mapping[bytes, object]) -> set[bytes]:
    """A function of the script's own most likely checks what it is given, and changes nothing."""
    passed = _PASSES_FIRST.findall(statement.head)
    names = {name for function, name in passed if function not in scope}
    is_short = len(statement.text) < _STEP_BYTES and not statement.declared
    members = _SETS_A_MEMBER.findall(statement.text if is_short else statement.head)
    return names | _names_in([members, *_ACTS_ON.findall(statement.head)])


def _inside(statement: Statement) -> Iterator[Statement]:
    """The statements of its body, whose own first and last lines are the only ones unindented."""
    lines = statement.text.split(b"\n")
    body = b"\n".join(line if _indentation(line) else b"" for line in lines)
    return (each for each in statements(body, statement.number) if not _BOUND.search(each.head))


def _end_of_statement(lines: Sequence[bytes], opened: Sequence[int], start: int) -> int:
    """Brackets need not match, so they hold lines together only if they close soon."""
    margin, end = _indentation(lines[start]), start + 1
    for at in range(start, len(lines)):
        if at >= end:
            if not (line := lines[at]).strip() or _COMMENT.match(line):
                continue
            indentation = _indentation(line)
            if not (indentation > margin or (indentation == margin and _GOES_ON.match(line))):
                break
        depths = enumerate(itertools.accumulate(opened[at : at + _MAX_BRACKETED_LINES]), at + 1)
        end = max(end, next((after for after, depth in depths if depth <= 0), at + 1))
    return end


def _indentation(line: bytes) -> int:
    return len(line) - len(line.lstrip(b" \t"))


def _opened(line: bytes) -> int:
    code = _NO_CODE.sub(b"", line)
    return sum(map(code.count, b"([{")) - sum(map(code.count, b")]}"))


def _names_in(found: Iterable[Iterable[bytes]]) -> set[bytes]:
    return set(NAME.findall(b" ".join(text for groups in found for text in groups)))


def _needs_of(group: Iterable[Statement]) -> set[Statement]:
    return set[Statement]().union(*(each.needs for each in group))


def _growth(group: Sequence[Statement]) -> int:
    needs = _needs_of(group)
    return _size(needs if _TOO_MUCH in needs else needs - group[0].needs)


def _size(chosen: Iterable[Statement]) -> int:
    return sum(len(each.text) for each in chosen)


def _joined(chosen: Iterable[Statement]) -> bytes:
    ordered = sorted(chosen, key=lambda each: each.number)
    return b"".join(b"\n" * each.starts_paragraph + each.text for each in ordered).lstrip(b"\n")


# It stands for all that a statement needs, where no excerpt would have room for that.
_TOO_MUCH = Statement(0, b" " * (MAX_BYTES + 1), False)
