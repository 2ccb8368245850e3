"""Parses C and C++ as it is written, before the preprocessor has seen it.

Macros and #if can break a parse, so a tree may hold ERROR nodes. It may also be nested to any
depth: use `walk`, and never recurse.
"""

import functools
import re
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import tree_sitter_c
import tree_sitter_cpp
from tree_sitter import Language, Node, Parser, Query, QueryCursor

# A tree takes about 40 times its text's size. Text beyond either limit is left out of it.
MAX_BYTES = 4 << 20
MAX_SECONDS = 3.0
MAX_DEPTH = 400
_CHUNK = 1024

_C, _CPP = Language(tree_sitter_c.language()), Language(tree_sitter_cpp.language())

_ATOMS = frozenset({"string_literal", "raw_string_literal", "char_literal"})
_MAY_HOLD_LITERAL = re.compile(r"""["']|\b\d""")


class Token(NamedTuple):
    kind: str
    text: str
    line: int
    offset: int


@functools.lru_cache(maxsize=16)
def parse(path: str, text: bytes) -> Node:
    """The root of the tree. Only a .c file is known to be C; a header may be C++."""
    return _parse(_C if path.removesuffix(".in").endswith(".c") else _CPP, text)


def parse_fragment(text: str) -> Node:
    """A piece of code in either language, which is not worth a place in the cache."""
    return _parse(_CPP, text.encode(errors="replace"))


def _parse(language: Language, text: bytes) -> Node:
    deadline: float | None = time.thread_time() + MAX_SECONDS
    end = min(len(text), MAX_BYTES)

    def read(offset: int, _: object) -> bytes:
        nonlocal end
        if deadline and time.thread_time() > deadline:
            end = min(end, offset)
        return text[offset : min(offset + _CHUNK, end)]

    root = Parser(language).parse(read).root_node
    # The nodes go on reading their text through `read`.
    deadline = None
    return root


def walk(root: Node, enters: Callable[[Node], bool] = lambda _: True) -> Iterator[Node]:
    """The nodes in the order of the text, without the insides of those that `enters` refuses."""
    stack = [root]
    while stack:
        yield (node := stack.pop())
        if enters(node):
            stack += reversed(node.children)


def parts_of(node: Node | None) -> list[Node]:
    """Its named children without the comments, such as the arguments in a list."""
    return [child for child in node.named_children if child.type != "comment"] if node else []


def calls_in(node: Node) -> list[Node]:
    return [each for each in walk(node) if each.type == "call_expression"]


def first_name(node: Node) -> Node | None:
    """The first identifier in it, which in a declarator is the name that is declared."""
    return next((each for each in walk(node) if each.type == "identifier"), None)


def nodes_at(root: Node, offset: int) -> list[Node]:
    """The nodes from the root down to the token at a byte, unless that lies too deep."""
    nodes, cursor = [root], root.walk()
    while nodes[-1].type not in _ATOMS and cursor.goto_first_child_for_byte(offset) is not None:
        if len(nodes) > MAX_DEPTH:
            return []
        if not (node := cursor.node) or node.start_byte > offset:
            break
        nodes.append(node)
    return nodes


def tokens(root: Node, start: int = 0) -> Iterator[Token]:
    """All tokens from a byte on, comments too. They are right even where the tree is not."""
    cursor = root.walk()
    while node := cursor.node:
        if node.child_count and node.type not in _ATOMS:
            is_before = node.start_byte < start
            if is_before and cursor.goto_first_child_for_byte(start) is not None:
                continue
            if not is_before and cursor.goto_first_child():
                continue
        elif node.end_byte > start and (text := text_of(node)).strip():
            yield Token(node.type, text, first_line(node), node.start_byte)
        while not cursor.goto_next_sibling():
            if not cursor.goto_parent():
                return


def code_tokens(text: str) -> list[Token]:
    return [token for token in tokens(parse_fragment(text)) if token.kind != "comment"]


def names_in(text: str) -> list[str]:
    """The words of a piece of code, outside its comments and strings."""
    return [token.text for token in code_tokens(text) if token.text.isidentifier()]


def literals(text: str, is_macro: bool = False) -> Iterator[Token]:
    """Strings, characters and numbers, those in macros too. The name of an included file is none.

    A string that continues the one before it has the kind "continued".
    """
    data = text.encode(errors="replace")
    found = QueryCursor(_literal_query()).captures(_parse(_CPP, data)).get("literal", [])
    end, last = 0, ""
    for node in sorted(found, key=lambda node: node.start_byte):
        kind, word = node.type, data[node.start_byte : node.end_byte].decode(errors="replace")
        between = data[end : node.start_byte]
        end = node.end_byte
        if kind == "preproc_arg":
            if not is_macro and _MAY_HOLD_LITERAL.search(word):
                yield from literals(word.replace("#", " "), is_macro=True)
        elif kind == "comment":
            last = "" if between.strip() else last
            continue
        elif not between.rstrip().endswith(b"include"):
            is_joined = "string" in last and "string" in kind and not between.strip()
            yield Token("continued" if is_joined else kind, word, first_line(node), node.start_byte)
        last = kind


@functools.cache
def _literal_query() -> Query:
    kinds = (*sorted(_ATOMS), "number_literal", "preproc_arg", "comment")
    return Query(_CPP, f"[{' '.join(f'({kind})' for kind in kinds)}] @literal")


def first_line(node: Node) -> int:
    return node.start_point[0] + 1


def last_line(node: Node) -> int:
    """A directive ends with its line break, and so at the start of the next line."""
    row, column = node.end_point
    return max(first_line(node), row + 1 if column else row)


def lines_of(node: Node) -> range:
    return range(first_line(node), last_line(node) + 1)


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""
