"""A run's events as numbered Parquet parts. docs/storage.md describes the format."""

from collections.abc import Collection, Iterator
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from linehound.errors import ToolError, UsageError
from linehound.events import Event, Record
from linehound.storage.folder import LOG, Folder

# Raise it when an older linehound would misread the log, and see that older parts still open.
FORMAT = 2
_FORMAT_KEY = b"linehound.format"
_SCHEMA = pa.schema(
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
_decode = msgspec.json.Decoder(Event).decode


class LogWriter:
    """Each flush is one part, so what is on disk is always a whole prefix of the log."""

    def __init__(self, folder: Folder, run: str) -> None:
        self._folder, self._run = folder, run
        self._rows: list[tuple[str, int, float, object, bytes, str | None, bytes | None]] = []

    def append(
        self, record: Record, input_id: str | None = None, content: bytes | None = None
    ) -> None:
        kind, data = record.event.__struct_config__.tag, msgspec.json.encode(record.event)
        self._rows.append((self._run, record.seq, record.seconds, kind, data, input_id, content))

    def flush(self) -> None:
        if not self._rows:
            return
        table = pa.table(list(map(list, zip(*self._rows, strict=True))), schema=_SCHEMA)
        part = pa.BufferOutputStream()
        pq.write_table(
            table,
            part,
            compression="zstd",
            use_dictionary=["run", "event"],
            write_statistics=["seq", "event"],
            write_page_checksum=True,
        )
        self._folder.write(f"{LOG}/{self._rows[0][1]:012}.parquet", part.getvalue())
        self._rows.clear()


def read_records(folder: Folder) -> Iterator[Record]:
    """The whole log, a part at a time."""
    for part, (seq, seconds, data) in _numbered_rows(folder, ["seconds", "data"]):
        try:
            yield Record(seq, seconds, _decode(data))
        except msgspec.DecodeError as error:
            raise ToolError(f"Event {seq} in {part} is damaged: {error}") from None


def read_inputs(
    folder: Folder, wanted: Collection[str] | None = None
) -> Iterator[tuple[str, bytes]]:
    """The bytes of the wanted inputs, or of all, with their ids."""
    for _, columns in _columns(folder, ["input", "content"]):
        for input_id, content in zip(*columns, strict=True):
            if content is not None and (wanted is None or input_id in wanted):
                yield input_id, content


def check_parts(folder: Folder) -> None:
    for _ in _numbered_rows(folder, []):
        pass


def _numbered_rows(folder: Folder, names: list[str]) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """Each row with its part. A row opens with its `seq`."""
    expected = 0
    for part, columns in _columns(folder, ["seq", *names]):
        for row in zip(*columns, strict=True):
            if row[0] != expected:
                raise ToolError(f"The log has a gap before {part}: event {expected} is missing.")
            expected += 1
            yield part, row
    if not expected:
        raise UsageError(f"{folder} is not the folder of a run.")


def _columns(folder: Folder, names: list[str]) -> Iterator[tuple[str, list[list[Any]]]]:
    for part in folder.parts():
        try:
            with folder.filesystem.open_input_file(part) as file:
                table = _open(part, file).read(names, use_threads=False)
        except (pa.ArrowException, OSError) as error:
            raise ToolError(
                f"{part} is damaged ({str(error).strip()}). To keep what came before it, move it "
                "and all later parts out of the folder."
            ) from None
        yield part, [table[name].to_pylist() for name in names]


def _open(part: str, file: pa.NativeFile) -> pq.ParquetFile:
    parquet = pq.ParquetFile(file, page_checksum_verification=True)
    stored = (parquet.schema_arrow.metadata or {}).get(_FORMAT_KEY, b"")
    if not stored.isdigit():
        raise UsageError(f"{part} was not written by linehound.")
    if int(stored) > FORMAT:
        raise UsageError(
            f"{part} has format {int(stored)}, and this linehound reads up to format {FORMAT}. "
            "Upgrade linehound."
        )
    return parquet
