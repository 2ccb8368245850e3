"""A search does not end while a fuzzer may hold a crash, or a crash waits to be run."""

from simulated_search import SLOTS, Simulation, added, trial

from linehound import events
from linehound.policies.closing import GRACE_SECONDS
from linehound.tasks import Execute, Fuzz, Stop


def fuzzing(**settings):
    search = Simulation(
        "afl", slots={**SLOTS, "executor": 1, "mutator": 1}, minimise_for=0, **settings
    )
    seed = added("seed", "given")
    search.record(seed)
    search.execute(seed.id)
    (task_id,) = search.running(Fuzz)
    return search, task_id


def crash(text, task_id):
    return added(text, "fuzzer", task_id, label=f"crashes/{text}")


def test_a_lane_is_collected_once_after_its_last_slice():
    search, slice_id = fuzzing()
    search.stop()
    assert list(search.running(Fuzz)) == [slice_id]
    search.finish(slice_id)
    ((task_id, task),) = search.running(Fuzz).items()
    assert (task.round, task.seconds) == (0, 0)
    late = crash("late", task_id)
    search.finish(task_id, late)
    search.execute(late.id, "bug")
    assert search.consult() == [Stop("all is done")]


def test_a_crash_that_an_executor_handed_back_is_run_even_after_the_grace():
    search, slice_id = fuzzing()
    slow, waiting = crash("slow", slice_id), crash("waiting", slice_id)
    search.finish(slice_id, slow, waiting)
    (task_id,) = search.running(Execute)
    search.stop()
    search.finish(task_id, events.TrialFinished(trial(slow.id)), after=GRACE_SECONDS)
    assert [task.inputs for task in search.running(Execute).values()] == [(waiting.id,)]


def test_after_a_bug_crashes_are_collected_only_with_keep_going():
    for keep_going in (False, True):
        search, slice_id = fuzzing(keep_going=keep_going)
        first = crash("first", slice_id)
        search.finish(slice_id, first)
        search.execute(first.id, "bug")
        search.stop()
        for task_id in search.running(Fuzz):
            search.finish(task_id)
        assert [task.seconds for task in search.running(Fuzz).values()] == [0] * keep_going
