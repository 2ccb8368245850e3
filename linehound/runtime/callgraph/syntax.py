"""The little of LLVM's assembly syntax that is needed, with typed pointers or opaque ones."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

NAME = r'(?:[-\w$.]+|"[^"]*")'
GLOBAL = re.compile(rf"@({NAME})")

_PUNCTUATION = re.compile(r'"[^"]*"|[(\[{<>}\]),]')
_CONSTANT_PART = re.compile(rf'(?:(%{NAME}) )?(\{{)|@({NAME})|"[^"]*"|[(\[}}\]),]')
_NAMED_TYPE = re.compile(rf"^(%{NAME}) = type (.*)$", re.MULTILINE)
_SEQUENCE = re.compile(r"([\[<])(\d+) x (.*)[\]>]")
_NODE = re.compile(r"^(!\d+) = (.*)$", re.MULTILINE)
_ATTRIBUTE = re.compile(r'(\w+): ("[^"]*"|[^,)]*)')
_BITS = {"ptr": 64, "half": 16, "bfloat": 16, "float": 32, "double": 64, "x86_fp80": 80}
_ESCAPE = re.compile(rb"\\([0-9A-F]{2}|\\)")


def operands(text: str) -> list[str]:
    """Split at the commas that lie outside all brackets and quotes, up to the end of their list."""
    parts, depth, start = list[str](), 0, 0
    for mark in _PUNCTUATION.finditer(text):
        if mark[0] in "([{<":
            depth += 1
        elif mark[0] in ")]}>":
            if not depth:
                return [*parts, text[start : mark.start()]]
            depth -= 1
        elif mark[0] == "," and not depth:
            parts.append(text[start : mark.start()])
            start = mark.end() + 1
    return [*parts, text[start:]]


def globals_in(constant: str) -> Iterator[tuple[str, str | None, int]]:
    """Each global in a constant, with the type of the innermost struct around it and the field.

    Outside any struct the type is None. That of a struct with no name is its list of fields,
    or empty if it is packed, as an array that is initialised in part is.
    """
    # For each open bracket: the struct's type if it opens one, and the commas seen so far.
    structs: list[str | None] = [None]
    fields, starts, last_closed = [0], [0], slice(0, 0)
    for part in _CONSTANT_PART.finditer(constant):
        if part[3]:
            depth = max((n for n, struct in enumerate(structs) if struct is not None), default=0)
            yield part[3], structs[depth], fields[depth]
        elif part[2] or part[0] in "([":
            spelled_out = constant[last_closed] if last_closed.stop + 1 == part.start() else ""
            structs.append((part[1] or spelled_out) if part[2] else None)
            fields.append(0)
            starts.append(part.start())
        elif part[0] in ")]}" and len(structs) > 1:
            structs.pop()
            fields.pop()
            last_closed = slice(starts.pop(), part.end())
        elif part[0] == ",":
            fields[-1] += 1


class Layout(NamedTuple):
    size: int
    alignment: int
    offsets: tuple[int, ...] = ()


class Types:
    """How a module's types lie in memory on x86-64."""

    def __init__(self, module: str) -> None:
        self._named: dict[str, str] = dict(_NAMED_TYPE.findall(module))
        self._layouts: dict[str, Layout] = {}

    def layout(self, type_: str) -> Layout:
        if type_ not in self._layouts:
            self._layouts[type_] = self._lay_out(self._named.get(type_, type_))
        return self._layouts[type_]

    def _lay_out(self, type_: str) -> Layout:
        if type_.endswith(("}", "}>")):
            return self._lay_out_struct(type_)
        if sequence := _SEQUENCE.fullmatch(type_):
            element = self.layout(sequence[3])
            size = int(sequence[2]) * element.size
            return Layout(size, element.alignment if sequence[1] == "[" else size)
        scalar = "ptr" if type_.endswith(("*", ")")) else type_
        bits = _BITS.get(scalar) or int(scalar.lstrip("ifp"))
        size = max(1, (1 << (bits - 1).bit_length()) // 8)
        return Layout(size, size)

    def _lay_out_struct(self, type_: str) -> Layout:
        listed = type_[type_.index("{") + 1 : type_.rindex("}")].strip()
        end, alignment, offsets = 0, 1, []
        for field in operands(listed) if listed else ():
            layout = self.layout(field.strip())
            needed = 1 if type_.startswith("<") else layout.alignment
            offsets.append(end + -end % needed)
            end, alignment = offsets[-1] + layout.size, max(alignment, needed)
        return Layout(end + -end % alignment, alignment, tuple(offsets))


class Metadata:
    """The numbered nodes at the end of a module. Few are needed, so each is parsed on demand."""

    def __init__(self, module: str) -> None:
        self._nodes: dict[str, str] = dict(_NODE.findall(module, max(0, module.find("\n!"))))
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
