"""Tells which code is worth a mutant: that of a function's body, which a test should watch."""

import re

from tree_sitter import Node

from linehound.roles import words_in
from linehound.runtime.source import syntax
from linehound.runtime.source.syntax import text_of

# Nobody would write a test for the calls of a function with such a word in its name.
_IDLE_WORD = re.compile(
    r"(sys|d|v)?log(f|ger|ging)?|debug|dbg|trace|verbose|warn(ing|x)?|perror|assert\w*|d?check"
    r"|unused|reserve|prefetch|u?sleep|fflush|free"
)
_ERROR_STREAM = re.compile(r"\b(stderr|cerr|clog)\b|^\s*[A-Z_]*LOG\w*\b")
_ALLOCATES = re.compile(r"(alloc|dup|\bnew)\w*\s*\(", re.IGNORECASE)
BLOCKS = ("compound_statement", "case_statement")
# The compiler needs a constant in these, or does not evaluate them.
_FIXED = (
    *("array_declarator", "template_argument_list", "sizeof_expression", "enum_specifier"),
    *("static_assert_declaration", "initializer_list", "decltype", "gnu_asm_expression"),
)


def is_worth_a_mutant(node: Node) -> bool:
    """Whether it is code of a function's body that a test should care about."""
    around, is_in_body = list[Node](), False
    at: Node | None = node
    while at and at.type != "function_definition" and len(around) < syntax.MAX_DEPTH:
        around.append(at)
        is_in_body |= at.type == "compound_statement"
        at = at.parent
    is_sound = node.type in BLOCKS or not node.has_error
    return is_in_body and is_sound and not any(map(is_off_limits, around))


def is_off_limits(node: Node) -> bool:
    parent = node.parent
    if parent and parent.type == "case_statement" and node == parent.child_by_field_name("value"):
        return True
    if node.type == "declaration":
        return any(text_of(part) in ("static", "constexpr") for part in node.children[:3])
    return node.type in _FIXED or is_idle(node)


def is_idle(node: Node) -> bool:
    """Whether it only logs, asserts, frees or hints, guards such code, or checks an allocation."""
    if node.type == "expression_statement":
        callee = node.children[0].child_by_field_name("function")
        name = callee and (callee.child_by_field_name("field") or callee)
        # A macro called CHECK asserts, while a function called check does the project's work.
        words = [w for w in words_in(text_of(name)) if w != "check" or text_of(name).isupper()]
        return any(map(_IDLE_WORD.fullmatch, words)) or bool(_ERROR_STREAM.search(text_of(node)))
    if node.type != "if_statement" or node.child_by_field_name("alternative"):
        return False
    before = node.prev_named_sibling
    tested = re.fullmatch(r"!(\S+)|(\S+) *== *(?:NULL|nullptr|0)", text_of(condition_of(node)))
    if tested and before and before.type in ("declaration", "expression_statement"):
        filled, _, value = text_of(before).partition("=")
        if filled.strip().endswith(tested[1] or tested[2]) and _ALLOCATES.search(value):
            return True
    body = statements_of(node.child_by_field_name("consequence"))
    return all(each.type == "expression_statement" and is_idle(each) for each in body)


def condition_of(statement: Node) -> Node | None:
    clause = statement.child_by_field_name("condition")
    is_plain = clause and clause.named_child_count == 1 and clause == statement.children[1]
    if not (clause and is_plain and statement.type in ("if_statement", "while_statement")):
        return None
    return None if (inner := clause.named_children[0]).type == "declaration" else inner


def statements_of(body: Node | None) -> list[Node]:
    if body and body.type == "compound_statement":
        return syntax.parts_of(body)
    return [body] if body else []
