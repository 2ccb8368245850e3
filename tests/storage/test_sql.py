import csv
import io
import json
from datetime import datetime

import pyarrow.parquet as pq
import pytest
from logs import MARKUP, Log, eventful, plan, ran

from linehound import events, tasks
from linehound.cli.sql import sql
from linehound.errors import UsageError
from linehound.storage.folder import Folder
from linehound.storage.sql import query


def rows(folder, text):
    return [tuple(row.values()) for row in query(folder, text).to_pylist()]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return eventful(tmp_path_factory.mktemp("sql") / "it's [a] *run?", MARKUP)


def test_findings_are_those_of_the_reports(run):
    expected = {
        (f.kind, f.signature, f.trial.input, f.opinion and f.opinion.intent)
        for f in run.summary.findings
    }
    assert set(rows(run.folder, "SELECT kind, signature, input, intent FROM findings")) == expected


def test_the_views_are_typed(run):
    assert rows(
        run.folder, "SELECT outcome, started_at, trials, calls, tokens, cost FROM runs"
    ) == [("bug", datetime(2026, 1, 2, 3, 4, 5), 4, 3, 126, 0.75)]
    assert rows(
        run.folder,
        "SELECT content, after_failure, before_status, lines_reached, confirmed "
        "FROM trials JOIN inputs USING (run, input) WHERE outcome = 'bug'",
    ) == [(b"\x00\xffsecret and padding", "heap-buffer-overflow", 0, 1, True)]
    assert rows(
        run.folder,
        "SELECT task, reason, duration FROM decisions JOIN model_calls USING (run, task_id) "
        "WHERE (details ->> 'restart')::BOOLEAN",
    ) == [("generate", f"the design is stuck {MARKUP}", 1.5)]


def test_a_campaign_is_read_while_it_runs(tmp_path):
    plan(tmp_path, {"name": "a", "variant": "hound"}, "b", {"name": "c", "problem": "no commit"})
    folder = Folder(tmp_path.as_uri())
    standing = "SELECT run, variant, finished, outcome, trials, cost FROM runs ORDER BY run"
    assert rows(folder, "FROM trials") == []
    log = Log(tmp_path / "runs/a")
    log.trial(b"x", ran(), ran())
    log.call(tasks.Generate("hound"), cost=None)
    log.finish()
    assert rows(folder, standing) == [
        ("a", "hound", True, "none", 1, None),
        ("b", None, False, "not-run", 0, 0),
        ("c", None, False, "error", 0, 0),
    ]
    log.add(events.Resumed())
    log.flush()
    assert rows(folder, standing)[0] == ("a", "hound", False, None, 1, None)


def test_a_newer_format_is_refused_by_name(tmp_path):
    folder = Log(tmp_path).finish().folder
    part = folder.parts()[-1]
    pq.write_table(pq.read_table(part).replace_schema_metadata({"linehound.format": "99"}), part)
    with pytest.raises(UsageError, match="format 99"):
        query(folder, "FROM runs")


@pytest.mark.parametrize("text", ["FROM trails", "SELEC 1", "", "SELECT 'x'::INT"])
def test_a_bad_query_lists_the_views(run, text):
    with pytest.raises(UsageError, match=r"views are decisions, .*, project_tests, runs, trials"):
        query(run.folder, text)


def test_a_query_touches_nothing_but_the_log(run, tmp_path):
    with pytest.raises(UsageError, match="disabled"):
        query(run.folder, f"COPY (FROM runs) TO '{tmp_path}/runs.csv'")
    assert not list(tmp_path.iterdir())


def test_csv_holds_no_formulas(run, capsys):
    sql(str(run.folder), """SELECT '=1+1' AS "@a", -1 AS b, ' +x' AS c, 'a,b' AS d""", as_csv=True)
    assert list(csv.reader(io.StringIO(capsys.readouterr().out))) == [
        ["'@a", "b", "c", "d"],
        ["'=1+1", "-1", "' +x", "a,b"],
    ]


def test_json_keeps_numbers_and_the_table_keeps_text(run, capsys):
    text = "SELECT sum(reply_tokens) AS n, max(reply) AS reply, 'hi'::BLOB AS b FROM model_calls"
    sql(str(run.folder), text, as_json=True)
    expected = {"n": 36, "reply": f"the reply {MARKUP}", "b": "aGk="}
    assert json.loads(capsys.readouterr().out) == [expected]
    sql(str(run.folder), text)
    table = capsys.readouterr().out
    assert "[red]x[/]" in table
    assert "\\x1b[2J" in table
