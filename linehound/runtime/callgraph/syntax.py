"""The little of LLVM's assembly syntax that is needed, with typed pointers or opaque ones."""

import os
import re
from collections.abc import Iterator

NAME = r'(?:[-\w$.]+|"[^"]*")'
GLOBAL = re.compile(rf"@({NAME})")

_PUNCTUATION = re.compile(r'"[^"]*"|[(\[{<>}\]),]')
_CONSTANT_PART = re.compile(rf'(?:(%{NAME}) )?(\{{)|@({NAME})|"[^"]*"|[(\[}}\]),]')
_NODE = re.compile(r"^(!\d+) = (.*)$", re.MULTILINE)
_ATTRIBUTE = re.compile(r'(\w+): ("[^"]*"|[^,)]*)')
_ESCAPE = re.compile(rb"\\([0-9A-F]{2}|\\)")


def operands(text: str) -> list[str]:
    """Split at the commas that lie outside all brackets and quotes."""
    parts, depth, start = [], 0, 0
    for mark in _PUNCTUATION.finditer(text):
        if mark[0] in "([{<":
            depth += 1
        elif mark[0] in ")]}>":
            depth -= 1
        elif mark[0] == "," and not depth:
            parts.append(text[start : mark.start()])
            start = mark.end() + 1
    return [*parts, text[start:]]


def globals_in(constant: str) -> Iterator[tuple[str, str | None, int]]:
    """Each global in a constant, with the type of the innermost struct around it and the field.

    Outside any struct the type is None, and in a struct that has no name it is empty.
    """
    # For each open bracket: the struct's type if it opens one, and the commas seen so far.
    structs: list[str | None] = [None]
    fields = [0]
    for part in _CONSTANT_PART.finditer(constant):
        if part[3]:
            depth = max((n for n, struct in enumerate(structs) if struct is not None), default=0)
            yield part[3], structs[depth], fields[depth]
        elif part[2] or part[0] in "([":
            structs.append((part[1] or "") if part[2] else None)
            fields.append(0)
        elif part[0] in ")]}" and len(structs) > 1:
            structs.pop()
            fields.pop()
        elif part[0] == ",":
            fields[-1] += 1


class Metadata:
    """The numbered nodes at the end of a module. Few are needed, so each is parsed on demand."""

    def __init__(self, module: str) -> None:
        self._nodes: dict[str, str] = dict(_NODE.findall(module, max(0, module.find("\n!0 = "))))
        self._files: dict[str, str] = {}

    def attributes(self, node: str) -> dict[str, str]:
        return dict(_ATTRIBUTE.findall(self._nodes.get(node, "")))

    def elements(self, node: str) -> list[str]:
        return operands(self._nodes[node].removeprefix("!{").removesuffix("}"))

    def file_of(self, scope: str) -> str:
        if scope not in self._files:
            file = self.attributes(self.attributes(scope).get("file", ""))
            parts = (_unquoted(file.get(part, "")) for part in ("directory", "filename"))
            self._files[scope] = os.path.join(*parts)
        return self._files[scope]


def _unquoted(text: str) -> str:
    def byte(escape: re.Match[bytes]) -> bytes:
        return b"\\" if escape[1] == b"\\" else bytes([int(escape[1], 16)])

    return _ESCAPE.sub(byte, text.strip('"').encode()).decode(errors="replace")
