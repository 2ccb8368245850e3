"""A run's events as numbered Parquet parts. docs/storage.md describes the format."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from linehound.errors import ToolError, UsageError
from linehound.events import Record
from linehound.storage.contents import check_opening
from linehound.storage.folder import LOG, Answer, Folder, is_transient
from linehound.storage.migration import Migration

# Raise it when an older linehound would misread the log, and add a step to `Migration`.
FORMAT = 3
_FORMAT_KEY = b"linehound.format"
SCHEMA = pa.schema(
    [
        ("run", pa.string()),
        ("seq", pa.int64()),
        ("seconds", pa.float64()),
        ("event", pa.string()),
        ("data", pa.string()),
        ("input", pa.string()),
        ("content", pa.large_binary()),
    ],
    metadata={_FORMAT_KEY: str(FORMAT).encode()},
)
# Contents are written and read a row group at a time, so this bounds the memory that they take.
_GROUP_BYTES = 8 << 20
# A test's bytes, or what fetches them when they are written.
_Content = bytes | Callable[[], bytes] | None


class LogWriter:
    """Each flush is one part, so what is on disk is always a whole prefix of the log."""

    def __init__(self, folder: Folder, run: str) -> None:
        self._folder, self._run = folder, run
        self._rows: list[tuple[str, int, float, object, bytes, str | None, _Content]] = []

    def append(self, record: Record, input_id: str | None = None, content: _Content = None) -> None:
        kind, data = record.event.__struct_config__.tag, msgspec.json.encode(record.event)
        self._rows.append((self._run, record.seq, record.seconds, kind, data, input_id, content))

    def flush(self) -> None:
        if self._rows:
            self._folder.write_with(f"{LOG}/{self._rows[0][1]:012}.parquet", self._write_part)
            self._rows.clear()

    def _write_part(self, file: pa.NativeFile) -> None:
        with pq.ParquetWriter(
            file,
            SCHEMA,
            compression="zstd",
            use_dictionary=["run", "event"],
            write_statistics=["seq", "event"],
            write_page_checksum=True,
        ) as part:
            for rows in self._groups():
                part.write_table(pa.table(list(map(list, zip(*rows, strict=True))), schema=SCHEMA))

    def _groups(self) -> Iterator[list[tuple[object, ...]]]:
        rows: list[tuple[object, ...]] = []
        size = 0
        for *head, content in self._rows:
            held = content() if callable(content) else content
            rows.append((*head, held))
            size += len(held or b"")
            if size >= _GROUP_BYTES:
                yield rows
                rows, size = [], 0
        if rows:
            yield rows


def read_records(folder: Folder, migration: Migration | None = None) -> Iterator[Record]:
    """The whole log, a part at a time. All that is made of one older event has its `seq`."""
    migration = migration or Migration()
    for part, stored_format, (seq, seconds, data) in _numbered_rows(folder, ["seconds", "data"]):
        try:
            events = migration.events(data, stored_format)
        except msgspec.DecodeError as error:
            raise ToolError(f"Event {seq} in {part} is damaged: {error}") from None
        if not seq:
            check_opening(events[0])
        for event in events:
            yield Record(seq, seconds, event)


def read_inputs(
    folder: Folder, wanted: Collection[str] | None = None
) -> Iterator[tuple[str, bytes]]:
    """The bytes of the wanted inputs, or of all, with their ids."""

    def is_wanted(input_id: str | None) -> bool:
        return input_id is not None and (wanted is None or input_id in wanted)

    def ids_by_group(parquet: pq.ParquetFile) -> list[list[Any]]:
        return [_column(parquet, group, "input") for group in range(parquet.num_row_groups)]

    for part in folder.parts():
        for group, ids in enumerate(_read(folder, part, ids_by_group)):
            if any(map(is_wanted, ids)):
                contents = _read(folder, part, partial(_column, group=group, name="content"))
                for input_id, content in zip(ids, contents, strict=True):
                    if content is not None and is_wanted(input_id):
                        yield input_id, content


def check_parts(folder: Folder) -> None:
    for _ in _numbered_rows(folder, []):
        pass


def _numbered_rows(folder: Folder, names: list[str]) -> Iterator[tuple[str, int, tuple[Any, ...]]]:
    """Each row with its part and that part's format. A row opens with its `seq`."""
    expected = 0
    for part in folder.parts():
        table = _read(folder, part, lambda file: file.read(["seq", *names], use_threads=False))
        stored_format = int(table.schema.metadata[_FORMAT_KEY])
        for row in zip(*(table[name].to_pylist() for name in ("seq", *names)), strict=True):
            if row[0] != expected:
                raise ToolError(f"The log has a gap before {part}: event {expected} is missing.")
            expected += 1
            yield part, stored_format, row
    if not expected:
        raise UsageError(f"{folder} is not the folder of a run.")


def _column(parquet: pq.ParquetFile, group: int, name: str) -> list[Any]:
    return list(parquet.read_row_group(group, [name], use_threads=False)[name].to_pylist())


def _read(folder: Folder, part: str, take: Callable[[pq.ParquetFile], Answer]) -> Answer:
    def attempt() -> Answer:
        with folder.filesystem.open_input_file(part) as file:
            return take(_open(part, file))

    try:
        return folder.patiently(attempt)
    except (pa.ArrowException, OSError) as error:
        if is_transient(error):
            raise ToolError(f"Cannot read {part}: {error}") from None
        raise ToolError(
            f"{part} is damaged ({str(error).strip()}). To keep what came before it, move it "
            "and all later parts out of the folder."
        ) from None


def _open(part: str, file: pa.NativeFile) -> pq.ParquetFile:
    parquet = pq.ParquetFile(file, page_checksum_verification=True)
    stored = (parquet.schema_arrow.metadata or {}).get(_FORMAT_KEY, b"")
    if not stored.isdigit():
        raise UsageError(f"{part} was not written by linehound.")
    refuse_later_format(part, int(stored))
    return parquet


def refuse_later_format(name: str, stored: int) -> None:
    if stored > FORMAT:
        raise UsageError(
            f"{name} has format {stored}, and this linehound reads up to format {FORMAT}. "
            "Upgrade linehound."
        )
