"""What docs/api.md calls public exists, and what was written for a release still works.

The files in fixtures/release-0.1.0 are never edited.
"""

import ast
import importlib
import re
from pathlib import Path

import pytest
from simulated_search import Simulation, added, started

from linehound import events
from linehound.policies import load_policy
from linehound.state import Attempt, Lane, State
from linehound.storage.stored import StoredRun
from linehound.tasks import Fuzz, Generate, Stop

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests" / "fixtures"
RELEASE = FIXTURES / "release-0.1.0"

_SECTION = (ROOT / "docs" / "api.md").read_text().split("## Public names")[1]
_ROWS = (re.findall(r"`([\w.]+)`", row) for row in _SECTION.splitlines() if row.startswith("| `"))
PUBLIC = {owner: names for owner, *names in _ROWS}


def missing(owner, names):
    state = State(started())
    attempt, lane = Attempt(1, Generate("hound"), 0.0), Lane(Fuzz(0, "after", ()), 0.0, 0.0)
    examples = {
        type(one).__name__: one for one in (state, state.corpus, state.usage, attempt, lane)
    }
    holder = examples.get(owner) or importlib.import_module(owner)
    return [name for name in names if not hasattr(holder, name)]


@pytest.mark.parametrize("owner", PUBLIC)
def test_every_listed_name_exists(owner):
    assert PUBLIC[owner]
    assert not missing(owner, PUBLIC[owner])


def test_every_attribute_of_the_release_exists():
    for line in (RELEASE / "attributes.txt").read_text().splitlines():
        owner, *names = line.split()
        assert not missing(owner, names), owner


@pytest.mark.parametrize("folder", [ROOT / "examples", RELEASE], ids=lambda folder: folder.name)
def test_examples_import_only_listed_names(folder):
    imported = [
        (node.module, alias.name)
        for path in folder.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("linehound")
        for alias in node.names
    ]
    assert imported
    assert not [(module, name) for module, name in imported if name not in PUBLIC.get(module, ())]


def test_the_example_policy_of_the_release_fuzzes_asks_and_stops(monkeypatch):
    monkeypatch.syspath_prepend(RELEASE)
    search = Simulation("released_policy:FuzzThenAsk")
    seed = added("seed", "given")
    search.record(seed)
    search.execute(seed.id)
    assert not search.running(Generate)
    search.record(events.Tick(), after=11.0)
    (task_id,) = search.running(Generate)
    answer = search.answer(task_id, "an answer", "reached", (50,))
    search.finish(min(search.running(Fuzz)))
    task_id, task = max(search.running(Fuzz).items())
    assert task.seeds == (answer,)
    crash = added("crash", "fuzzer", task_id, label="crashes/0")
    search.finish(task_id, crash)
    search.execute(crash.id, "bug")
    assert search.consult() == [Stop("a bug is confirmed")]
    state = search.state
    assert (state.corpus.judged, state.first_bug_at, state.stopped_at) == (3, 11.0, 11.0)


def test_the_decisions_of_a_run_that_the_release_stored_are_made_again():
    run = StoredRun(FIXTURES / "format-1")
    state, policy = State(run.state.started), load_policy(run.state.settings.policy)
    compared = 0
    for record in run.records():
        if isinstance(record.event, events.Decided) and record.event.by == "policy":
            assert policy.decide(state) == record.event.decision
            compared += 1
        state.apply(record)
    assert compared
