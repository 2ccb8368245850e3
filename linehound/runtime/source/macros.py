"""The macros of a file, and what becomes of an argument when one is expanded."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from linehound.runtime.source import syntax
from linehound.runtime.source.syntax import Token
from linehound.runtime.source.text import Source

# Finds candidates without a parse. The tree tells which of them are commented out.
_DEFINE = re.compile(rb"^[ \t]*#[ \t]*(define)[ \t]+(\w+)", re.MULTILINE)
_NOT_CODE = ("comment", "raw_string_literal")
_QUOTED = Token("string_literal", '""', 0, -1)


@dataclass(frozen=True)
class Macro:
    name: str
    lines: range
    # All that follows the name. The grammar leaves this unparsed, and ends it at a comment.
    text: str

    @property
    def takes_arguments(self) -> bool:
        return self.text.startswith("(")

    @cached_property
    def parameters(self) -> list[str]:
        names = (name.strip() for name in self.text[1:].partition(")")[0].split(","))
        return ["__VA_ARGS__..." if name == "..." else name for name in names]

    @cached_property
    def body(self) -> list[Token]:
        text = self.text.partition(")")[2] if self.takes_arguments else self.text
        # To the grammar, # begins a directive wherever it stands.
        found = syntax.code_tokens(text.replace("##", " ").replace("#", " __quoted__ "))
        return [token._replace(offset=-1) for token in found]

    def expand(self, call: Sequence[Token]) -> list[Token]:
        """`call` is what stands between the parentheses."""
        arguments: dict[str, list[Token]] = {p.rstrip(". "): [] for p in self.parameters}
        names, at, depth = list(arguments), 0, 0
        for token in call:
            depth += (token.text == "(") - (token.text == ")")
            if token.text == "," and not depth and at < len(names) - 1:
                at += 1
            else:
                arguments[names[at]].append(token)
        expanded: list[Token] = []
        for token in self.body:
            if expanded and expanded[-1].text == "__quoted__":
                expanded[-1] = _QUOTED
            else:
                expanded += arguments.get(token.text, [token])
        return expanded


def mentioned_definitions(text: bytes) -> set[str]:
    """The names that a text may define, to tell whether it is worth parsing."""
    return {name.decode() for _, name in _DEFINE.findall(text)}


class Macros:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._candidates: dict[str, list[tuple[int, Macro]]] = defaultdict(list)
        self._by_line: dict[int, tuple[int, Macro]] = {}
        last = 0
        for found in _DEFINE.finditer(source.text, 0, syntax.MAX_BYTES):
            if (first := source.line_at(found.start())) <= last:
                continue
            last = first
            while source.line(last).endswith("\\"):
                last += 1
            text = " ".join(line.removesuffix("\\") for line in source.lines[first - 1 : last])
            macro = Macro(found[2].decode(), range(first, last + 1), text[len(found[0]) :])
            self._candidates[macro.name].append((found.start(1), macro))
            self._by_line.update(dict.fromkeys(macro.lines, (found.start(1), macro)))

    def named(self, name: str) -> list[Macro]:
        return [macro for at, macro in self._candidates.get(name, ()) if self._is_code(at)]

    def at(self, number: int) -> Macro | None:
        found = self._by_line.get(number)
        return found[1] if found and self._is_code(found[0]) else None

    def expanding_to(self, name: str) -> Iterator[str]:
        """The macro, and then those that lead to it, the nearest first."""
        names, seen = [name], {name}
        for each in names:
            yield each
            for macro in self._mentioning.get(each, ()):
                if macro.name in seen or self.named(macro.name) != [macro]:
                    continue
                if any(token.text == each for token in macro.body):
                    names.append(macro.name)
                    seen.add(macro.name)

    @cached_property
    def _mentioning(self) -> dict[str, list[Macro]]:
        macros = defaultdict(list)
        for _, macro in chain(*self._candidates.values()):
            for word in dict.fromkeys(re.findall(r"\w+", macro.text)):
                macros[word].append(macro)
        return macros

    def _is_code(self, offset: int) -> bool:
        return not any(node.type in _NOT_CODE for node in self._source.nodes_at(offset)[-1:])
