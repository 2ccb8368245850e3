"""Adds a row to a table of inputs and results, or a call to a run of calls that differ only so."""

import itertools
import re
from collections.abc import Iterator

from tree_sitter import Node

from linehound.export.native import code
from linehound.export.native.aims import Shown
from linehound.export.native.code import STRINGS, callee, field, text_of
from linehound.export.native.edits import Files, Insertion, inserted
from linehound.export.native.neighbours import Neighbour, neighbours
from linehound.export.native.project import BYTES, Project
from linehound.runtime.source import syntax
from linehound.runtime.source.syntax import parts_of

# Each guess costs a compilation.
_NEIGHBOURS, _GUESSES, _FEWEST_ROWS, _MAX_BYTES = 3, 3, 3, 64


def as_rows(project: Project, aim: Shown) -> Iterator[Files]:
    test, calls, text = aim.choice.test, set[str](), None
    if test.source:
        root = code.parsed(test.source, test.files[test.source].decode(BYTES))
        own = [call for call in syntax.calls_in(root) if callee(call) not in ("printf", "puts")]
        calls = set(map(callee, own))
        strings = {text_of(node) for call in own for node in code.strings_in(call)}
        text = strings.pop() if len(strings) == 1 else None
    if aim.input_name:
        content = test.files[aim.input_name]
        text = code.literal(content) if len(content) <= _MAX_BYTES else None
    if text is None:
        return
    text = text.replace('"\n"', "").strip()
    closest = neighbours(project, calls)[:_NEIGHBOURS]
    found = (
        row for each in closest for rows in _tables(each) for row in _rows(each, rows, text, aim)
    )
    for row in itertools.islice(found, _GUESSES):
        yield inserted(project, [row])


def _tables(neighbour: Neighbour) -> Iterator[list[Node]]:
    """The rows of each table that stands in the case, or that the case names."""
    case, words = neighbour.case, {*re.findall(r"\w+", neighbour.body)}
    for node in syntax.walk(code.parsed(neighbour.path, neighbour.text)):
        is_own = case.body <= node.start_byte < case.end
        if (
            node.type == "initializer_list"
            and node.parent
            and node.parent.type == "init_declarator"
        ):
            name = re.findall(r"\w+", text_of(field(node.parent, "declarator")))[:1]
            declaration = node.parent.parent
            is_global = declaration and declaration.parent and not declaration.parent.parent
            if is_own or (is_global and words.intersection(name)):
                yield [row for row in parts_of(node) if _cells(row)]
        elif node.type == "compound_statement" and is_own:
            calls = [each for each in parts_of(node) if each.type == "expression_statement"]
            for _, run in itertools.groupby(calls, lambda each: text_of(each).partition("(")[0]):
                yield [row for row in run if _cells(row)]


def _cells(row: Node) -> list[Node]:
    """A row counts as having cells only if one of them is a string."""
    cells = parts_of(row) if row.type == "initializer_list" else [row]
    if row.type == "expression_statement":
        cells = [cell for call in parts_of(row) for cell in parts_of(field(call, "arguments"))]
    return cells if any(cell.type in STRINGS for cell in cells) else []


def _rows(neighbour: Neighbour, rows: list[Node], text: str, aim: Shown) -> Iterator[Insertion]:
    """Copies of the last row, with the input in its first string, and a guess at the result."""
    columns = list(zip(*map(_cells, rows), strict=False))
    varying = [column for column in columns if len({*map(text_of, column)}) > 1]
    inputs = [column for column in varying if column[-1].type in STRINGS][:1]
    results = [column for column in varying if column not in inputs]
    is_plain = all(code.is_constant(cell) for column in varying for cell in column)
    if len(rows) < _FEWEST_ROWS or not inputs or results[1:] or not is_plain:
        return
    last, whole = rows[-1], neighbour.text
    for guess in _guesses(results[0], aim) if results else [""]:
        cells = [(inputs[0][-1], text), *((column[-1], guess) for column in results)]
        row = whole[last.start_byte : last.end_byte]
        for cell, new in sorted(cells, key=lambda pair: -pair[0].start_byte):
            start, end = (offset - last.start_byte for offset in cell.byte_range)
            row = row[:start] + new + row[end:]
        indent, is_listed = code.indent_at(whole, last.start_byte), not row.endswith(";")
        line_start = whole.rfind("\n", 0, last.start_byte) + 1
        rest = whole[last.end_byte :].partition("\n")[0]
        if whole[line_start : last.start_byte] != indent:
            yield Insertion(neighbour.path, last.end_byte, f"{',' * is_listed} {row}")
        elif is_listed and not re.fullmatch(r",\s*(/[/*].*)?", rest):
            yield Insertion(neighbour.path, line_start, f"{indent}{row},\n")
        else:
            at = last.end_byte + len(rest) + 1
            yield Insertion(neighbour.path, at, f"{indent}{row}{',' * is_listed}\n")


def _guesses(column: tuple[Node, ...], aim: Shown) -> list[str]:
    """What the right side has printed, as the column would hold it, and then the rows' values."""
    line = aim.expected_line or aim.expected.stdout.text.strip().rpartition("\n")[2]
    values = [text_of(cell) for cell in reversed(column)]
    if column[-1].type in STRINGS:
        own = [code.literal(text.encode()) for text in (line.partition(": ")[2], line) if text]
    else:
        own = re.findall(r"-?\d+(?:\.\d+)?", line)[-1:] * (not values[0].isidentifier())
    return list(dict.fromkeys([*own, *values]))
