"""Where a source text defines a name."""

import re
from collections.abc import Collection, Iterator
from itertools import islice, pairwise

from tree_sitter import Node

from linehound.runtime.source import syntax
from linehound.runtime.source.macros import Macros, mentioned_definitions
from linehound.runtime.source.text import Source

_MAX_MENTIONS = 200
_MAX_LINES_BETWEEN_FUNCTIONS, _MAX_HEAD_LINES = 100, 8
_ASSIGNED = re.compile(rb"\b(\w+)[ \t]*=(?!=)")
_TYPES = ("struct_specifier", "union_specifier", "enum_specifier", "class_specifier")
_DECLARATIONS = ("type_definition", "declaration", "function_definition")
_ENDS_SOMETHING = (";", "{", "}", ":", "comment", "preproc_arg")


def definitions_of(source: Source, name: str) -> Iterator[range]:
    """The lines of each macro, type, enumerator, global variable or function of that name."""
    yield from (macro.lines for macro in Macros(source).named(name))
    mentions = re.finditer(rb"\b%b\b" % re.escape(name.encode()), source.text)
    for mention in islice(mentions, _MAX_MENTIONS):
        if node := _defined_by(source.nodes_at(mention.start())):
            yield syntax.lines_of(node)


def _defined_by(nodes: list[Node]) -> Node | None:
    """The definition whose name is the last of `nodes`."""
    is_local = any(node.type == "compound_statement" for node in nodes)
    is_prototype = False
    for node, parent in pairwise(reversed(nodes)):
        if parent.child_by_field_name("name") == node:
            has_body = parent.type in _TYPES and parent.child_by_field_name("body")
            return (
                parent if has_body or parent.type in ("enumerator", "alias_declaration") else None
            )
        is_declared = node in parent.children_by_field_name("declarator")
        if is_local or not (is_declared or parent.type == "parenthesized_declarator"):
            return None
        is_prototype |= parent.type == "function_declarator" and node == nodes[-1]
        if parent.type in _DECLARATIONS:
            is_elsewhere = is_prototype or syntax.text_of(parent.child(0)) == "extern"
            return None if is_elsewhere and parent.type == "declaration" else parent
    return None


def constant_values(path: str, text: bytes, names: Collection[str]) -> Iterator[tuple[str, str]]:
    """The text that each of those macros and enumerators stands for."""
    # With its last line end, it is the text whose tree `syntax` may have already.
    source = Source(path, (text[: syntax.MAX_BYTES] + b"\n").decode(errors="replace").splitlines())
    if wanted := mentioned_definitions(text).intersection(names):
        macros = Macros(source)
        for macro in (macro for name in sorted(wanted) for macro in macros.named(name)):
            if not macro.takes_arguments:
                yield macro.name, macro.text
    for assigned in _ASSIGNED.finditer(source.text):
        if (name := assigned[1].decode()) in names:
            for node in source.nodes_at(assigned.start(1))[-2:-1]:
                if node.type == "enumerator":
                    yield name, syntax.text_of(node.child_by_field_name("value"))


def head_length(above: list[str]) -> int:
    """How many of the lines above a function's name hold its type, attributes or template head.

    Macros in a head often break the parse, so this goes by tokens.
    """
    if not above or not above[-1].strip():
        return 0
    gap = Source("", above[-_MAX_LINES_BETWEEN_FUNCTIONS:])
    rows: dict[int, list[syntax.Token]] = {}
    start = len("\n".join(gap.lines[:-_MAX_HEAD_LINES]).encode())
    for token in syntax.tokens(syntax.parse_fragment("\n".join([*gap.lines, ""])), start):
        rows.setdefault(token.line + token.text.rstrip().count("\n"), []).append(token)
    length = 0
    while length < _MAX_HEAD_LINES and (row := rows.get(len(gap.lines) - length)):
        is_macro_call = row[-1].text == ")" and not row[0].text.startswith(("__", "static"))
        is_continued = gap.line(len(gap.lines) - length - 1).endswith("\\")
        if is_macro_call or is_continued or row[0].text.startswith("#"):
            break
        if any(token.kind in _ENDS_SOMETHING for token in row):
            break
        length += 1
    return length
