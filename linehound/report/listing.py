"""The code under test with coverage in its gutter, and two outputs set side by side."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice
from typing import NamedTuple

from linehound.phrases import clipped, shorten
from linehound.report.model import LineResult, Result
from linehound.report.mutants import missed_by_line
from linehound.runtime.source.diff import Row, rows
from linehound.targets import Side, Subject

# A commit that imports a library must not make a page that a browser cannot open.
_ALL_ROWS, _LINE_CHARACTERS, _OUTPUT_CHARACTERS, _OUTPUT_LINES = 6000, 500, 12_000, 400


class CodeRow(NamedTuple):
    row: Row
    coverage: LineResult | None
    # For each mutant of the line that tests missed: whose tests, and its edit.
    mutants: list[tuple[str, str]]


class Listing(NamedTuple):
    path: str
    rows: list[CodeRow]
    left_out: int


class OutputLine(NamedTuple):
    text: str
    differs: bool


def listings(subject: Subject, result: Result) -> list[Listing]:
    coverage: dict[tuple[Side, str | None, int], LineResult] = {
        (line.side, line.path, line.line): line for line in result.changed_lines.lines
    }
    built = {line.path for line in result.changed_lines.lines if line.status != "not-executable"}
    files = sorted(_files(subject), key=lambda file: built.isdisjoint(file[:2]))
    missed = missed_by_line(result)
    found, room = [], _ALL_ROWS
    for old_path, new_path, all_rows in files:
        shown = []
        for row in islice(all_rows, room):
            before = coverage.get(("before", old_path, row.old)) if row.sign in "- " else None
            after = coverage.get(("after", new_path, row.new)) if row.sign in "+ " else None
            text = clipped(row.text, _LINE_CHARACTERS)
            mutants = missed.get((new_path, row.new), []) if row.sign in "+ " else []
            shown.append(CodeRow(row._replace(text=text), after or before, mutants))
        room -= len(shown)
        path = " → ".join(dict.fromkeys(filter(None, (old_path, new_path))))
        found.append(Listing(path, shown, sum(1 for _ in all_rows)))
    return found


def side_by_side(before: str, after: str) -> tuple[list[OutputLine], list[OutputLine]]:
    old, new = (_output_lines(text) for text in (before, after))
    blocks = SequenceMatcher(None, old, new).get_matching_blocks()

    def marked(lines: list[str], side: int) -> list[OutputLine]:
        same = {block[side] + offset for block in blocks for offset in range(block.size)}
        return [OutputLine(text, number not in same) for number, text in enumerate(lines)]

    return marked(old, 0), marked(new, 1)


def _output_lines(text: str) -> list[str]:
    lines = shorten(text, _OUTPUT_CHARACTERS).removesuffix("\n").split("\n") if text else []
    if len(lines) > _OUTPUT_LINES:
        half = _OUTPUT_LINES // 2
        lines[half:-half] = [f"[… {len(lines) - 2 * half:,} lines left out …]"]
    return lines


def _files(subject: Subject) -> Iterator[tuple[str | None, str | None, Iterator[Row]]]:
    for change in subject.changes:
        yield change.old_path, change.new_path, rows(change.patch)
    if subject.kind == "line" and subject.sides:
        for excerpt in subject.sides["after"].functions:
            lines = enumerate(
                excerpt.source.removesuffix("\n").split("\n"), excerpt.function.first_line
            )
            yield None, excerpt.function.path, (Row(" ", 0, number, text) for number, text in lines)
