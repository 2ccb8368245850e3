"""Reads and rewrites pieces of C and C++ whose text is in `BYTES`."""

import re
from collections.abc import Iterable

from tree_sitter import Node

from linehound.export import programs
from linehound.export.native.project import BYTES
from linehound.runtime.source import syntax
from linehound.runtime.source.syntax import parts_of

STRINGS = ("string_literal", "raw_string_literal", "concatenated_string")
_CONSTANT = re.compile(r"-?\.?\d[\w.]*|'.*'|(\w*::)*k?[A-Z]\w+|true|false|nullptr")
_GONE = "\0"


def parsed(path: str, text: str) -> Node:
    return syntax.parse(path, text.encode(BYTES))


def block_of(path: str, body: str) -> Node:
    """`body` begins with a brace."""
    return parsed(path, body).children[0]


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(BYTES) if node else ""


def field(node: Node, name: str) -> Node | None:
    return node.child_by_field_name(name)


def callee(node: Node) -> str:
    """The name that is called, without its object or scope. It is empty for any other node."""
    function = text_of(field(node, "function")) if node.type == "call_expression" else ""
    return "".join(re.findall(r"\w+$", function))


def is_constant(node: Node) -> bool:
    """A literal, a name with a capital, or a macro around a string."""
    inside = parts_of(field(node, "arguments")) if callee(node).isupper() else []
    is_string = node.type in STRINGS or [each.type in STRINGS for each in inside] == [True]
    return is_string or bool(_CONSTANT.fullmatch(text_of(node)))


def strings_in(node: Node) -> list[Node]:
    return [n for n in syntax.walk(node, lambda n: n.type not in STRINGS) if n.type in STRINGS]


def literal(content: bytes, indent: str = "") -> str:
    """The content as a C string. Each of its lines gets a line of code."""
    text = programs.literal_lines(content, indent).removeprefix(" ")
    return text.encode(errors="surrogateescape").decode(BYTES)


def indent_at(text: str, offset: int) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 :]
    return line[: len(line) - len(line.lstrip(" \t"))]


def first_indent(body: str) -> str:
    """The indentation of the first line of a block that has any."""
    return "".join(re.findall(r"\n([ \t]+)\S", body)[:1])


def rewritten(text: str, changes: Iterable[tuple[Node, str]]) -> str:
    """A line that is left empty goes. Of changes inside each other, only the outer is made."""
    pieces, done = [], 0
    for node, new in sorted(changes, key=lambda pair: (pair[0].start_byte, -pair[0].end_byte)):
        if node.start_byte >= done:
            pieces += [text[done : node.start_byte], new or _GONE]
            done = node.end_byte
    whole = "".join(pieces) + text[done:]
    whole = re.sub(rf"(?m)^[ \t]*{_GONE}[ \t{_GONE}]*\n", "", whole)
    return re.sub(rf"[ \t]*{_GONE}|[ \t]+(?=\n)", "", whole)


def is_inside(node: Node, around: Node) -> bool:
    return around.start_byte <= node.start_byte and node.end_byte <= around.end_byte
