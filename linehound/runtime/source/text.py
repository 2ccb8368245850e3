"""One source file, by lines and as a tree. It is parsed only if the tree is asked for."""

import bisect
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, takewhile

from tree_sitter import Node

from linehound.runtime.source import syntax


class Source:
    def __init__(self, path: str, lines: list[str]) -> None:
        self.path, self.lines = path, lines

    @cached_property
    def text(self) -> bytes:
        return "\n".join(self.lines).encode(errors="replace")

    @cached_property
    def root(self) -> Node:
        return syntax.parse(self.path, self.text)

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.text.split(b"\n")), initial=0))

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    def line_at(self, offset: int) -> int:
        return bisect.bisect_right(self._starts, offset)

    def nodes_at(self, offset: int) -> list[Node]:
        return syntax.nodes_at(self.root, offset)

    def tokens_from(self, number: int) -> Iterator[syntax.Token]:
        """The tokens from that line on, without comments, unless it lies too deep in the tree."""
        if 0 < number <= len(self.lines) and self.nodes_at(start := self._starts[number - 1]):
            yield from (t for t in syntax.tokens(self.root, start) if t.kind != "comment")

    def tokens_on(self, number: int) -> Iterator[syntax.Token]:
        if self.line(number).strip():
            yield from takewhile(lambda token: token.line <= number, self.tokens_from(number))

    def first_token(self, number: int) -> syntax.Token | None:
        """A blank line or a comment has no first token."""
        return next(self.tokens_on(number), None)
