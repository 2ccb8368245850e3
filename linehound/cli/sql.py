"""`linehound sql`: a query over stored runs, as a table, JSON or CSV."""

import sys
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from linehound.errors import UsageError

if TYPE_CHECKING:
    import pyarrow as pa

_TABLE_ROWS, _CELL_CHARACTERS = 200, 120
_FORMULA_STARTS = ("=", "+", "-", "@")


def sql(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="A run's or campaign's folder.")],
    query: Annotated[str, typer.Argument(metavar="QUERY", help="A query in DuckDB's SQL.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print an array of objects.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Query stored runs with SQL.

    Views: runs, trials, project_tests, model_calls, decisions, findings, inputs, files, events.

    Example: linehound sql DIR 'SELECT outcome, count(*) FROM trials GROUP BY outcome'
    """
    from linehound.storage import sql as stored
    from linehound.storage.folder import Folder

    if as_json and as_csv:
        raise UsageError("Choose one of --json and --csv.")
    show = _print_json if as_json else _print_csv if as_csv else _print_table
    show(stored.query(Folder(folder), query))


def _print_table(answer: "pa.Table") -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from linehound.phrases import clipped, count
    from linehound.report.text import one_line

    def cell(value: object) -> Text:
        if value is None:
            return Text("NULL", "dim")
        text = f"{round(value, 6)}" if isinstance(value, float) else _as_text(value)
        return Text(one_line(clipped(text, _CELL_CHARACTERS)))

    columns = (Column(cell(name), overflow="fold") for name in answer.column_names)
    table = Table(*columns, box=None, pad_edge=False)
    for row in islice(_rows(answer), _TABLE_ROWS):
        table.add_row(*map(cell, row))
    # Squeezed into a narrow terminal or a pipe, a wide answer would be unreadable.
    console = Console()
    if not console.is_terminal or console.width < 12 * answer.num_columns:
        console.width = (_CELL_CHARACTERS + 4) * answer.num_columns
    console.print(table)
    if answer.num_rows > _TABLE_ROWS:
        more = count(answer.num_rows - _TABLE_ROWS, "more row")
        print(f"{more}. --csv and --json print all.", file=sys.stderr)


def _print_json(answer: "pa.Table") -> None:
    names = answer.column_names
    if len(set(names)) < len(names):
        raise UsageError("Two columns have the same name. Rename one with AS.")
    print("[", end="")
    for number, row in enumerate(_rows(answer)):
        print(",\n" if number else "", _as_json(dict(zip(names, row, strict=True))), sep="", end="")
    print("]")


def _print_csv(answer: "pa.Table") -> None:
    import csv

    writer = csv.writer(sys.stdout)
    writer.writerow(map(_spreadsheet_cell, answer.column_names))
    writer.writerows(map(_spreadsheet_cell, row) for row in _rows(answer))


def _spreadsheet_cell(value: object) -> object:
    """A spreadsheet would run a program's output or a model's reply as a formula."""
    from linehound.report.text import visible

    if value is None or isinstance(value, int | float | Decimal):
        return value
    text = visible(_as_text(value))
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def _as_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return _as_json(value) if isinstance(value, list | dict) else str(value)


def _as_json(value: object) -> str:
    import msgspec

    return msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode(value).decode()


def _rows(answer: "pa.Table") -> Iterator[tuple[object, ...]]:
    for batch in answer.to_batches(max_chunksize=1024):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
