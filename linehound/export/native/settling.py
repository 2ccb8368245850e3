"""Makes a draft a case: it asserts what tells the sides apart, and does only what that needs."""

import functools
import re
from collections.abc import Callable, Iterator

from tree_sitter import Node

from linehound.export.native import code, names
from linehound.export.native.aims import Aim
from linehound.export.native.assertions import Observed, Style, Value, observing
from linehound.export.native.code import callee, field, text_of
from linehound.export.native.drafts import Draft
from linehound.export.native.edits import Files, inserted
from linehound.export.native.probing import Seen, inclusions
from linehound.export.native.project import Project
from linehound.roles import words_in
from linehound.runtime.source import syntax
from linehound.runtime.source.names import RELEASE
from linehound.runtime.source.syntax import parts_of

_MOST_ASSERTIONS = 2
_ONLY_READS = {
    "get",
    "is",
    "has",
    "as",
    "size",
    "length",
    "empty",
    "count",
    "strlen",
    "str",
    "data",
}
_BLOCK = "compound_statement"


def settled(project: Project, aim: Aim, seen: Seen) -> Iterator[Files]:
    """The lean form, which may have lost a step that it needs, and then the whole one."""
    draft = seen.draft
    path, neighbour = draft.neighbour.path, draft.neighbour
    block = code.block_of(path, draft.body)
    checks = list(observing(block, draft.is_program))
    observed = [each for _, own in checks for each in own]
    agreed = [n for n in sorted(seen.right) if seen.wrong.get(n) == {seen.right[n]}]
    # A commit that crashes may yet mean to change a result, so the parent's is no guide.
    is_crash = aim.is_regression
    differing = [] if is_crash else [n for n in sorted(seen.right) if n not in agreed]
    telling = [n for n in differing if n in seen.wrong] or differing[:1] * seen.is_cut_short
    # A failure may also come behind the last value, as a leak does.
    is_late = not telling and (seen.is_cut_short or (aim.failure and seen.right))
    if not (telling or is_late):
        return
    telling = sorted(telling, key=lambda n: len(seen.right[n].text))[:_MOST_ASSERTIONS]
    telling = sorted(telling) or agreed[-1:]
    wanted = {n: _wanted(observed[n], seen.right[n], seen.wrong.get(n), seen) for n in telling}
    first = [(_function(block, observed[n].node), *wanted[n]) for n in telling[:1]]
    words, style = names.words_for(project.subject, aim, *first), _style(project, path)
    words = names.of_variant(neighbour.name, draft.change) if draft.change else words
    asserted = {
        observed[n].node: style.assertion(observed[n].node, value, " ".join(words), is_equal)
        for n, (value, is_equal) in wanted.items()
    }

    def holds_one(node: Node) -> bool:
        return any(code.is_inside(each, node) for each in asserted)

    bodies = []
    for is_lean in (False,) if is_crash else (True, False):
        changes = [(node, "") for node in _needless(block, holds_one) if is_lean and not is_late]
        for statement, own in checks:
            lines = (asserted.get(each.node) or _effect(each.node, is_lean) for each in own)
            changes.append((statement, _in_place_of(statement, draft, list(filter(None, lines)))))
        bodies.append(_tidied(draft, code.rewritten(draft.body, changes), is_lean))
    for body in dict.fromkeys(bodies):
        added = [*inclusions(draft, body), *neighbour.beside(project, words, body, draft.helpers)]
        yield inserted(project, added)


@functools.lru_cache(4)
def _style(project: Project, path: str) -> Style:
    return Style(path, project.texts)


def _wanted(
    observed: Observed, value: Value, wrong: set[Value | None] | None, seen: Seen
) -> tuple[Value, bool]:
    """The value, as a named constant if it is one, and whether the expression is to equal it."""
    if value.kind not in ("signed", "unsigned"):
        return value, True
    own = seen.constants.get(observed.constant)
    if own == value.text or [each and each.text for each in wrong or ()] == [own or ""]:
        return value._replace(text=observed.constant), own == value.text
    # Too many constants have a small value for that to name one.
    named = [name for name, text in seen.constants.items() if text == value.text not in ("0", "1")]
    return value._replace(text=named[0]) if len(named) == 1 else value, True


def _function(block: Node, node: Node) -> str:
    """The function whose result the expression is, or else the last that was called before it."""
    pattern = re.compile(rf"\b{re.escape(text_of(node))} = \Z")
    calls = [call for call in syntax.calls_in(block) if call.start_byte < node.end_byte]
    calls = [call for call in calls if not callee(call).isupper()]
    own = [c for c in calls if c == node or pattern.search(text_of(block), 0, c.start_byte)]
    return next(map(callee, reversed(own or [c for c in calls if _effect(c, True)] or calls)), "")


def _effect(node: Node, is_lean: bool) -> str:
    """A statement that does what evaluating the expression does, if it does anything."""
    if any(n.type in ("assignment_expression", "update_expression") for n in syntax.walk(node)):
        return f"{text_of(node)};"
    for call in syntax.calls_in(node):
        only_reads = _ONLY_READS.intersection(words_in(callee(call))) and "&" not in text_of(call)
        is_plain = text_of(call).startswith(callee(call))
        has_no_object = is_plain and all(map(code.is_constant, parts_of(field(call, "arguments"))))
        if not (is_lean and (only_reads or has_no_object)):
            return f"{text_of(call)};"
    return ""


def _in_place_of(statement: Node, draft: Draft, lines: list[str]) -> str:
    indent = code.indent_at(draft.body, statement.start_byte)
    if statement.parent and statement.parent.type != _BLOCK and len(lines) != 1:
        return f"{{ {' '.join(lines)} }}"
    continued = f'\n{indent}{2 * draft.neighbour.step}"'
    return f"\n{indent}".join(line.replace('\n"', continued) for line in lines)


def _needless(block: Node, holds_one: Callable[[Node], bool]) -> Iterator[Node]:
    """Blocks with no assertion, and all behind the last one that does not release something."""
    statements, gone = parts_of(block), set[str]()
    last = max(
        (at for at, each in enumerate(statements) if holds_one(each)), default=len(statements)
    )
    for at, statement in enumerate(statements):
        text = text_of(statement)
        if holds_one(statement):
            yield from _needless(statement, holds_one) if statement.type == _BLOCK else ()
        elif statement.type == _BLOCK or (
            at > last and (not RELEASE.search(text) or gone & {*re.findall(r"\w+", text)})
        ):
            gone |= (
                {*re.findall(r"(\w+) ?(?:=(?!=)|\[|;)", text)}
                if statement.type != _BLOCK
                else set()
            )
            yield statement


def _tidied(draft: Draft, body: str, is_lean: bool) -> str:
    """Without what would now draw a compiler's warning, or a reader's question."""
    while change := next(_simplifications(draft, body, is_lean), None):
        body = code.rewritten(body, change)
    return re.sub(r"(?<=\{\n)\n+|(?<=\n)\n+(?=[ \t]*\})|(?<=\n\n)\n+", "", body)


def _simplifications(draft: Draft, body: str, is_lean: bool) -> Iterator[list[tuple[Node, str]]]:
    block = code.block_of(draft.neighbour.path, body)
    nodes = list(syntax.walk(block))
    for node in (node for node in nodes if node.parent and node.parent.type == _BLOCK):
        inner = field(node, "consequence") or field(node, "body") or node
        if inner.type == _BLOCK and not (parts_of(inner) or field(node, "alternative")):
            if not _effect(node, is_lean):
                yield [(node, "")]
        elif node.type == "declaration" and len(node.children_by_field_name("declarator")) == 1:
            yield from _without_unread(node, nodes, is_lean)
    blocks = [node for node in parts_of(block) if node.type == _BLOCK]
    if len(blocks) == 1 and is_lean:
        inside = text_of(blocks[0])[1:-1].strip()
        yield [(blocks[0], inside.replace(f"\n{draft.neighbour.step}", "\n"))]


def _without_unread(
    declaration: Node, nodes: list[Node], is_lean: bool
) -> Iterator[list[tuple[Node, str]]]:
    declarator, scope = field(declaration, "declarator"), declaration.parent
    # The making of an object may be all that it is for.
    is_object = declarator and declarator.type in ("identifier", "function_declarator")
    if not (declarator and scope) or (is_object and not is_lean):
        return
    own = syntax.first_name(declarator)
    # The grammar takes the arguments of a constructor for types.
    uses = [n for n in nodes if n.type.endswith("identifier") and code.is_inside(n, scope)]
    changes = [(declaration, field(declarator, "value"))]
    for use in (use for use in uses if use != own and text_of(use) == text_of(own)):
        around = use.parent
        is_set = around and around.type == "assignment_expression" and field(around, "left") == use
        if not (is_set and around and around.parent and around.parent.parent == scope):
            return
        changes.append((around.parent, field(around, "right")))
    yield [(node, _effect(value, is_lean) if value else "") for node, value in changes]
