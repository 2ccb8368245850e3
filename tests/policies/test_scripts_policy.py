"""When test scripts are varied."""

import pytest
from msgspec.structs import replace
from simulated_search import Simulation, added

from linehound import events
from linehound.policies.scripts import vary_scripts
from linehound.tasks import VaryScripts


def with_a_sample(**settings):
    search = Simulation("hound", slots={"executor": 2}, model="none", **settings)
    search.state.started = replace(search.state.started, discovers=True)
    assert not vary_scripts(search.state)
    search.record(added("print(1)", origin="repository"))
    return search


def test_excerpts_are_judged_first_and_a_late_sample_starts_them_again():
    search, excerpt = with_a_sample(), added("part", origin="repository", task_id=1)
    dispatch = vary_scripts(search.state)
    assert dispatch.task == VaryScripts(round=0, seconds=3)
    search.record(events.Decided(decision=dispatch, by="policy", task_id=1))
    assert not vary_scripts(search.state)
    search.record(excerpt, events.TaskFinished(1, problem="none is left"))
    assert list(search.state.corpus.urgent) == [excerpt.id] and not vary_scripts(search.state)
    search.record(added("print(2)", origin="repository"))
    assert vary_scripts(search.state).task.round == 1


@pytest.mark.parametrize("settings", [{"without": ("excerpts",)}, {"sandbox": False}])
def test_they_can_be_switched_off_and_need_the_sandbox(settings):
    assert not vary_scripts(with_a_sample(**settings).state)
