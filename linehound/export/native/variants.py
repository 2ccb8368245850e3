"""Varies the project's cases that come near the change: with a step less, or another value.

Such a case has fixtures and a set-up that no search makes up. Unvaried, it may look at a value
more closely than its own assertion does.
"""

import itertools
import re
from collections.abc import Collection, Iterator

from more_itertools import interleave_longest
from tree_sitter import Node

from linehound.export.native import code
from linehound.export.native.assertions import observing
from linehound.export.native.code import callee, text_of
from linehound.export.native.drafts import Draft, bare, is_expected
from linehound.export.native.neighbours import CHECKS, Neighbour, closest_cases
from linehound.export.native.project import BYTES, Project
from linehound.runtime.source import syntax
from linehound.runtime.source.names import RELEASE
from linehound.runtime.source.slips.sites import is_off_limits
from linehound.runtime.source.syntax import parts_of
from linehound.runtime.vary.values import other_literals

_FILES, _CASES_OF_A_FILE, _OF_A_CASE = 2, 20, 16
_MAX_LITERAL, _WORDS_OF_AN_EDIT = 40, 4

# A node, the text that takes its place, and what a name says of that.
_Edit = tuple[Node, str, str]


def variants(project: Project, compiled: Collection[str]) -> Iterator[list[Draft]]:
    """Each list is for one file, and can be tried in one compilation."""
    cases = closest_cases(project)
    # A suite may also compile its programs only as it runs.
    if any(map(project.build.roles.is_test, compiled)):
        cases = [each for each in cases if each.path in compiled]
    for path in list(dict.fromkeys(each.path for each in cases))[:_FILES]:
        own = [each for each in cases if each.path == path][:_CASES_OF_A_FILE]
        yield [draft for each in own for draft in _of_case(project, each)]


def _of_case(project: Project, neighbour: Neighbour) -> Iterator[Draft]:
    body = bare(neighbour, neighbour.body)
    yield Draft(neighbour, body)
    block = code.block_of(neighbour.path, body)
    kinds = (_fewer_steps(block), _fewer_lines(block), _other_values(project, block))
    for node, new, said in itertools.islice(interleave_longest(*kinds), _OF_A_CASE):
        change = " ".join(re.findall(r"\w+", re.sub(r"\\\w", " ", said))[: _WORDS_OF_AN_EDIT + 1])
        yield Draft(neighbour, code.rewritten(body, [(node, new)]), change=change)


def _fewer_steps(block: Node) -> Iterator[_Edit]:
    """A call stays if it checks or frees something, or may be what gives a variable its value."""
    for statement in parts_of(block):
        calls = [part for part in parts_of(statement) if callee(part)]
        is_needed = CHECKS.search(text_of(statement)) or "&" in text_of(statement)
        if calls and not (is_needed or RELEASE.search(text_of(statement))):
            named = "".join(map(text_of, code.strings_in(statement)[:1])) or callee(calls[0])
            yield statement, "", f"without {named}"


def _fewer_lines(block: Node) -> Iterator[_Edit]:
    for string in _inputs(block):
        lines = parts_of(string) if string.type == "concatenated_string" else []
        yield from ((line, "", f"without {text_of(line)}") for line in reversed(lines))


def _other_values(project: Project, block: Node) -> Iterator[_Edit]:
    """The literals take turns."""

    def edits(node: Node) -> Iterator[_Edit]:
        old = text_of(node)
        if node.type in ("true", "false"):
            yield node, (new := "false" if old == "true" else "true"), f"with {new}"
        elif old.isdigit() or (node.type == "string_literal" and old.startswith('"')):
            for other in other_literals(old.encode(BYTES), project.subject.dictionary):
                if (new := other.decode(BYTES)) != old and len(new) <= _MAX_LITERAL:
                    yield node, new, f"with {re.sub('^-', 'minus ', new.strip(chr(34))) or 'none'}"

    return interleave_longest(*map(edits, _inputs(block)))


def _inputs(block: Node) -> list[Node]:
    """The literals that the case passes on, and does not merely expect."""
    checks = list(observing(block, False))

    def enters(node: Node) -> bool:
        is_fixed = node.type != "expression_statement" and is_off_limits(node)
        return not (is_fixed or node.type in (*code.STRINGS, "return_statement"))

    kinds = (*code.STRINGS, "number_literal", "true", "false")
    return [n for n in syntax.walk(block, enters) if n.type in kinds and not is_expected(n, checks)]
