"""A run that an earlier release stored still opens, whole. The fixture is never edited."""

import json
import shutil
from pathlib import Path

import duckdb
import msgspec
import pyarrow.parquet as pq
import pytest
from searching import linehound

from linehound.storage.stored import StoredRun

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-1"


@pytest.fixture
def run(tmp_path):
    return Path(shutil.copytree(FIXTURE, tmp_path / "run"))


def holds(read, stored):
    """Whether all that was stored was read. Later releases may add fields."""
    if isinstance(stored, dict):
        return all(key in read and holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds, read, stored))
    return read == stored


def test_every_field_of_every_event_is_read():
    stored = pq.read_table(FIXTURE / "log").sort_by("seq")["data"].to_pylist()
    for record, data in zip(StoredRun(FIXTURE).records(), stored, strict=True):
        assert holds(json.loads(msgspec.json.encode(record.event)), json.loads(data)), record


def test_it_reports(run):
    ending = linehound("report", run)
    assert (ending.status, ending["outcome"], ending["regression"]) == (0, "bug", True)
    regression, difference = ending["findings"]
    assert regression["failure"]["signature"] == "heap-buffer-overflow in main"
    assert difference["opinion"]["intent"] == "suspicious"
    assert Path(ending["input"]).read_bytes().startswith(b"k")
    assert "overflows" in (run / "report.html").read_text()


def test_it_answers_sql():
    def rows(query):
        return [tuple(row.values()) for row in json.loads(linehound("sql", FIXTURE, query).stdout)]

    assert rows("SELECT outcome, finished, calls FROM runs") == [("bug", True, 3)]
    assert rows("SELECT kind FROM findings ORDER BY 1") == [("difference",), ("regression",)]
    assert rows("SELECT DISTINCT purpose FROM model_calls ORDER BY 1") == [
        ("assess",),
        ("generate",),
    ]


def test_plain_duckdb_reads_it():
    first = duckdb.execute(
        "SELECT event FROM read_parquet(?) WHERE seq = 0", [f"{FIXTURE}/log/*.parquet"]
    )
    assert first.fetchall() == [("run_started",)]
