"""Shrinks a test program by whole statements, so that it stays one that a person would write."""

import re
from collections.abc import Callable, Iterator

from tree_sitter import Node

from linehound.runtime.source import syntax
from linehound.runtime.source.names import RELEASE

# These go only with the variable that they serve, since without them the program would be wrong.
_HOUSEKEEPING = re.compile(
    rb"[^(]*(%b|init|memset)|return\b" % RELEASE.pattern.encode()
    + rb"|if\s*\([^;{]*\)[\s{]*(return|exit|goto)\b[^;]*;[\s}]*$",
    re.IGNORECASE,
)
_ENTRIES = re.compile(rb"\bmain\s*\(")

_Span = tuple[int, int]


def shrink_program(
    name: str, text: bytes, holds: Callable[[bytes], bool], out_of_time: Callable[[], bool]
) -> bytes:
    """Each try is a compilation, so long runs of statements go first, from the end."""
    tried = {text}
    length = max(1, len(_removable(syntax.parse(name, text))) // 2)
    while length and not out_of_time():
        end = len(text)
        while not out_of_time():
            root = syntax.parse(name, text)
            if not (run := _run_before(_removable(root), end, length)):
                break
            smaller = _without(text, _with_dependants(run))
            if smaller not in tried and holds(smaller):
                text = smaller
            tried.add(smaller)
            end = run[0].start_byte
        length //= 2
    return text


def _removable(root: Node) -> list[Node]:
    """Statements, and what stands beside main. Comments and includes cost a reader nothing."""
    blocks = (n for n in syntax.walk(root) if n.type in ("compound_statement", "translation_unit"))
    found = (node for block in blocks for node in block.named_children)
    return sorted(
        (
            node
            for node in found
            if not node.type.startswith(("comment", "preproc", "ERROR"))
            and not _ENTRIES.search(text := node.text or b"")
            and (
                node.type in ("declaration", "function_definition") or not _HOUSEKEEPING.match(text)
            )
        ),
        key=lambda node: node.start_byte,
    )


def _run_before(nodes: list[Node], end: int, length: int) -> list[Node]:
    """The last node that starts before `end`, and its siblings before it: `length` at most."""
    earlier = [node for node in nodes if node.start_byte < end]
    return [node for node in earlier if node.parent == earlier[-1].parent][-length:]


def _with_dependants(run: list[Node]) -> Iterator[_Span]:
    """A variable takes with it the later statements that name it, and a statement its comment."""
    gone: set[bytes] = set()
    node: Node | None = run[0]
    while node:
        words = {n.text for n in syntax.walk(node) if n.type == "identifier"}
        is_local = node.parent and node.parent.type == "compound_statement"
        if node in run or (is_local and gone & words and node.type != "return_statement"):
            gone.update(_declared(node))
            above = node.prev_named_sibling
            is_heading = (
                above and above.type == "comment" and above.start_point[1] == node.start_point[1]
            )
            yield (above if above and is_heading else node).start_byte, node.end_byte
        node = node.next_named_sibling


def _declared(node: Node) -> Iterator[bytes]:
    for declarator in node.children_by_field_name("declarator"):
        if first := syntax.first_name(declarator):
            yield first.text or b""


def _without(text: bytes, spans: Iterator[_Span]) -> bytes:
    for start, end in sorted(spans, reverse=True):
        head, tail = text[:start], text[end:]
        rest = re.match(rb"[ \t]*(//.*|/\*.*\*/[ \t]*)?\r?\n", tail)
        if rest and (bare := head.rstrip(b" \t")).endswith(b"\n"):
            head, tail = bare, tail[rest.end() :]
            if head.endswith((b"\n\n", b"{\n")):
                tail = tail.lstrip(b"\r\n")
        text = head + tail
    return text
