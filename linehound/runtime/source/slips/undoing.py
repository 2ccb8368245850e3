"""The slips that put back what one hunk of the commit has replaced."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from linehound.first_difference import shared_ends
from linehound.mutants import Form
from linehound.runtime.source import diff, syntax
from linehound.runtime.source.slips.edits import Slip
from linehound.runtime.source.slips.sites import (
    BLOCKS,
    condition_of,
    is_idle,
    is_worth_a_mutant,
    statements_of,
)
from linehound.runtime.source.syntax import first_line, last_line, lines_of
from linehound.targets import FileChange


def hunks_undone(change: FileChange, text: bytes, root: Node) -> Iterator[Slip]:
    starts = [0, *(found.end() for found in re.finditer(b"\n", text)), len(text)]
    for rows in diff.edits(change.patch):
        removed, count = [r for r in rows if r.sign == "-"], sum(r.sign == "+" for r in rows)
        if 0 < rows[0].new <= len(starts) - count:
            old = "".join(f"{row.text}\n" for row in removed)
            start, end = starts[rows[0].new - 1], starts[rows[0].new - 1 + count]
            is_real = _words(old) != _words(text[start:end].decode(errors="replace"))
            if is_real and (slip := _undone(root, text, start, end, old)):
                yield slip._replace(removed=tuple(row.old for row in removed))


def _undone(root: Node, text: bytes, start: int, end: int, old: str) -> Slip | None:
    """The slip replaces whole statements, or else the statement or condition that differs."""
    block = root.descendant_for_byte_range(max(start - 1, 0), end)
    if block and block.type in BLOCKS and is_worth_a_mutant(block) and _are_statements(old):
        inside = [n for n in block.children if n.start_byte < end and n.end_byte > start]
        inside = [node for node in inside if node.type != "comment"]
        if all(_is_movable(n) and start <= n.start_byte and n.end_byte <= end for n in inside):
            if all(map(is_idle, [*inside, *_parsed(old)])):
                return None
            if not inside:
                return Slip("undone", start, start, old, "statements", range(0))
            lines = range(first_line(inside[0]), last_line(inside[-1]) + 1)
            span = inside[0].start_byte, inside[-1].end_byte
            return Slip("undone", *span, old.strip(), "statements", lines)

    was, now = old.encode(), text[start:end].replace(b"\r\n", b"\n")
    head, tail = shared_ends(was, now)
    first, last = start + head, start + len(now) - tail
    node = root.descendant_for_byte_range(first, last) if len(now) == end - start else None
    while node and node.parent and not node.type.endswith(("statement", "declaration")):
        if node.parent.parent and node == condition_of(node.parent.parent):
            break
        node = node.parent
    if not node or not is_worth_a_mutant(node) or node.start_byte < start:
        return None
    pieces = text[node.start_byte : first], was[head : len(was) - tail], text[last : node.end_byte]
    before = b"".join(pieces).decode(errors="replace")
    is_statement = node.type.endswith(("statement", "declaration"))
    whole = before if is_statement else f"if ({before});"
    if (is_statement and not _is_movable(node)) or not _are_statements(whole):
        return None
    form: Form = "statements" if is_statement else "condition"
    slip = Slip("undone", node.start_byte, node.end_byte, before, form, lines_of(node))
    return slip if len(_parsed(whole)) == 1 else None


def _parsed(statements: str) -> list[Node]:
    function = syntax.parse_fragment(f"void f() {{\n{statements}\n}}").children
    is_sound = len(function) == 1 and not function[0].has_error
    return statements_of(function[0].child_by_field_name("body")) if is_sound else function


def _are_statements(text: str) -> bool:
    return all(map(_is_movable, _parsed(text)))


def _is_movable(node: Node) -> bool:
    """Whether it means the same in a block of its own."""
    is_target = node.type in ("labeled_statement", "case_statement")
    return node.type.endswith("_statement") and not (is_target or node.has_error)


def _words(code: str) -> list[str]:
    return [token.text for token in syntax.code_tokens(code)]
