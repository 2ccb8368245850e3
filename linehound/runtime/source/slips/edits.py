"""The small slips that an author might make in one expression or statement."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from linehound.mutants import Form
from linehound.runtime.source.flow import JUMPS
from linehound.runtime.source.slips.sites import BLOCKS, condition_of, statements_of
from linehound.runtime.source.syntax import lines_of, text_of

_SWAPPED = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "+": "-", "-": "+"}
_OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_INTEGER = re.compile(r"(-?(?:0[xX][0-9a-fA-F]+|[1-9]\d*|0))([uUlL]*)")
_EFFECTS = ("call_expression", "assignment_expression", "update_expression")


class Slip(NamedTuple):
    kind: str
    start: int
    end: int
    replacement: str
    form: Form
    # A test can notice it only by running one of these lines of the commit, or of the parent.
    lines: range
    removed: tuple[int, ...] = ()


def slips_at(node: Node) -> Iterator[Slip]:
    def slip(kind: str, new: str, form: Form, at: Node = node, by: Node | None = None) -> Slip:
        return Slip(kind, at.start_byte, at.end_byte, new, form, lines_of(by or at))

    parent, parts = node.parent, node.children
    assert parent
    nothing = "" if parent.type in BLOCKS else ";"
    match node.type:
        case "binary_expression" if len(parts) == 3:
            left, operator, right = map(text_of, parts)
            if operator in ("&&", "||"):
                for kept, lost in ((left, parts[2]), (right, parts[0])):
                    if not _is_logic(lost):
                        yield slip("check", kept, "condition", by=lost)
            elif operator in _SWAPPED and not _picks_an_operand(node, left, right):
                kind = "bound" if operator in _OPPOSITE else "sign"
                # Strings that are joined cannot be subtracted.
                if kind == "bound" or '"' not in left + right:
                    yield slip(kind, f"{left} {_SWAPPED[operator]} {right}", "value")
        case "if_statement" if condition := condition_of(node):
            yield slip("negated", _negated(condition), "condition", condition)
            body = statements_of(node.child_by_field_name("consequence"))
            if body and body[-1].type in JUMPS and not node.child_by_field_name("alternative"):
                yield slip("check", nothing, "statements")
        case "expression_statement" if parts[0].type in _EFFECTS:
            # A macro may declare something, which the switch would put out of scope.
            if not text_of(parts[0].child_by_field_name("function")).isupper():
                yield slip("dropped", nothing, "statements")
        case "true" | "false" if _is_telling_constant(parent):
            yield slip("constant", "false" if node.type == "true" else "true", "value")
        case "number_literal" if found := _INTEGER.fullmatch(text_of(node)):
            if _is_telling_constant(parent):
                number = int(found[1], 0)
                wrong = 0 if abs(number) == 1 else number + 1
                digits = hex(wrong) if "x" in found[1].lower() else str(wrong)
                yield slip("constant", digits + found[2], "value")


def _is_telling_constant(parent: Node) -> bool:
    """A variable's first value is often never read, so a test cannot notice a slip in it."""
    declaration = parent.parent if parent.type == "init_declarator" else None
    return not (declaration and declaration.parent and declaration.parent.type != "for_statement")


def _picks_an_operand(comparison: Node, left: str, right: str) -> bool:
    """Whether it chooses an operand, as a minimum does. At the bound both give the same."""
    parent = comparison.parent
    while parent and parent.type in ("parenthesized_expression", "condition_clause"):
        parent = parent.parent
    chosen = statements_of(parent.child_by_field_name("consequence")) if parent else []
    if parent and parent.type == "conditional_expression":
        arms = (text_of(parent.child_by_field_name(n)) for n in ("consequence", "alternative"))
        return set(arms) == {left, right}
    return [text_of(each) for each in chosen] in ([f"{left} = {right};"], [f"{right} = {left};"])


def _negated(condition: Node) -> str:
    parts = [text_of(part) for part in condition.children]
    if condition.type == "binary_expression" and len(parts) == 3 and parts[1] in _OPPOSITE:
        return f"{parts[0]} {_OPPOSITE[parts[1]]} {parts[2]}"
    if parts[:1] == ["!"]:
        return parts[-1]
    is_tight = condition.type in ("identifier", "call_expression", "field_expression")
    return f"!{text_of(condition)}" if is_tight else f"!({text_of(condition)})"


def _is_logic(node: Node) -> bool:
    return text_of(node.child_by_field_name("operator")) in ("&&", "||")
