"""Parses C and C++ as it is written, before the preprocessor has seen it.

Macros and #if can break a parse, so a tree may hold ERROR nodes. It may also be nested to any
depth: use `walk`, and never recurse.
"""

import functools
import time
from collections.abc import Callable, Iterator

import tree_sitter_c
import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

# A tree takes about 40 times its text's size. Text beyond either limit is left out of it.
MAX_BYTES = 4 << 20
MAX_SECONDS = 5.0
_CHUNK = 1024

_C, _CPP = Language(tree_sitter_c.language()), Language(tree_sitter_cpp.language())


@functools.lru_cache(maxsize=16)
def parse(path: str, text: bytes) -> Node:
    """The root of the tree. Only a .c file is known to be C; a header may be C++."""
    deadline: float | None = time.thread_time() + MAX_SECONDS
    end = min(len(text), MAX_BYTES)

    def read(offset: int, _: object) -> bytes:
        nonlocal end
        if deadline and time.thread_time() > deadline:
            end = min(end, offset)
        return text[offset : min(offset + _CHUNK, end)]

    root = Parser(_C if path.removesuffix(".in").endswith(".c") else _CPP).parse(read).root_node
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


def first_line(node: Node) -> int:
    return node.start_point[0] + 1


def last_line(node: Node) -> int:
    """A directive ends with its line break, and so at the start of the next line."""
    row, column = node.end_point
    return max(first_line(node), row + 1 if column else row)


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""
