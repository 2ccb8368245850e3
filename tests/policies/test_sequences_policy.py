"""When sequences of calls are varied."""

import pytest
from msgspec.structs import replace
from simulated_search import Simulation, added

from linehound import events
from linehound.targets import Api, Declaration
from linehound.tasks import Stop, VarySequences


def of_a_library(**settings):
    search = Simulation("hound", slots={"executor": 2}, model="none", **settings)
    api = Api(False, (Declaration("push", "list.h", "void push(void);"),))
    search.state.subject = replace(search.state.subject, api=api)
    return search


def test_they_go_on_until_they_are_spent_and_their_finds_are_judged_first():
    search, find = of_a_library(), added("program", origin="sequence")
    (first,) = search.running(VarySequences)
    search.finish(first, find)
    assert list(search.state.corpus.urgent) == [find.id]
    search.execute(find.id)
    ((second, task),) = search.running(VarySequences).items()
    assert task.round == 1
    search.record(events.TaskFinished(second, problem="nothing new"))
    assert isinstance(search.consult()[-1], Stop)


@pytest.mark.parametrize("settings", [{"without": ("sequences",)}, {"sandbox": False}])
def test_they_can_be_switched_off_and_need_the_sandbox(settings):
    assert not of_a_library(**settings).running(VarySequences)
