"""Cleverest, ClevFuzz, ReDig and the closing of a search, as folds over events."""

from simulated_search import SLOTS, Simulation, added, called

from linehound import events
from linehound.policies.cleverest import UNUSABLE_IN_A_ROW
from linehound.policies.closing import GRACE_SECONDS
from linehound.policies.redig import N
from linehound.tasks import (
    AskQueries,
    Assess,
    Cancel,
    Debug,
    Execute,
    Fuzz,
    Generate,
    Minimise,
    Query,
    Stop,
    Wait,
)


def iterate(search, text, outcome="none"):
    (task_id,) = search.running(Generate)
    return search.answer(task_id, text, outcome)


def test_cleverest_asks_once_at_a_time_with_all_its_history():
    search = Simulation("cleverest", iterations=3)
    for number in range(3):
        ((task_id, task),) = search.running(Generate).items()
        assert task.history == tuple(search.state.attempts)[:-1]
        assert len(task.history) == number
        search.answer(task_id, f"input {number}")
    assert search.consult() == [Stop("all 3 iterations are done")]


def test_cleverest_goes_past_a_difference_and_stops_at_a_bug():
    search = Simulation("cleverest")
    iterate(search, "a", "differs")
    iterate(search, "b", "bug")
    assert search.consult() == [Stop("a bug is confirmed")]


def test_keep_going_goes_past_a_bug():
    search = Simulation("cleverest", keep_going=True)
    iterate(search, "a", "bug")
    assert search.running(Generate)


def test_an_unusable_reply_is_no_iteration_but_many_end_the_search():
    search = Simulation("cleverest", iterations=1)
    for _ in range(UNUSABLE_IN_A_ROW):
        (task_id,) = search.running(Generate)
        search.finish(task_id, called(task_id, problem="no block"))
    assert "unusable" in search.consult()[-1].reason


def test_cleverest_stops_at_the_cap_on_calls():
    search = Simulation("cleverest", max_calls=1)
    iterate(search, "a")
    assert search.consult() == [Stop("the cap on model calls is reached")]


def test_a_script_that_no_call_is_left_to_screen_never_runs():
    search = Simulation("redig", max_calls=1, model_guard=True)
    (task_id,) = search.running(Generate)
    search.finish(task_id, called(task_id), events.ScriptAdded(id="s", task_id=task_id, source=""))
    assert search.consult() == [Stop("the cap on model calls is reached")]


def test_clevfuzz_fuzzes_only_the_near_misses_and_only_after_the_loop():
    search = Simulation("clevfuzz", iterations=3)
    iterate(search, "far")
    reached = iterate(search, "near", "reached")
    assert not search.running(Fuzz)
    differing = iterate(search, "nearer", "differs")
    assert [task.seeds for task in search.running(Fuzz).values()] == [(differing, reached)] * 2


def test_clevfuzz_with_no_near_miss_fuzzes_all_that_was_tried():
    search = Simulation("clevfuzz", iterations=1)
    far = iterate(search, "far")
    assert {task.seeds for task in search.running(Fuzz).values()} == {(far,)}


def play_round(search, *coverages):
    """Answer a round's generations with inputs that run these lines. Returns their ids."""
    return [
        search.answer(task_id, f"input {task_id}", lines=lines)
        for task_id, lines in zip(search.running(Generate), coverages, strict=True)
    ]


def seeds_in_use(search):
    return {task.seed for task in search.running(Generate).values()}


def test_redig_takes_the_input_with_most_new_lines_as_its_seed():
    search = Simulation("redig", "line")
    assert seeds_in_use(search) == {None}
    first = play_round(search, [1], [1, 2, 3], [1, 2], [], [])
    assert seeds_in_use(search) == {first[1]}
    second = play_round(search, [1, 2, 3, 4], [5, 6], [], [], [])
    assert seeds_in_use(search) == {second[1]}


def test_redig_breaks_a_tie_by_the_random_seed():
    def choice(seed):
        search = Simulation("redig", "line", seed=seed)
        ids = play_round(search, [1], [2], [3], [], [])
        return ids.index(*seeds_in_use(search))

    choices = [choice(seed) for seed in range(30)]
    assert set(choices) == {0, 1, 2}
    assert choices == [choice(seed) for seed in range(30)]


def stalled_with_feedback():
    search = Simulation("redig", "line")
    seed = play_round(search, [1], [], [], [], [])[0]
    play_round(search, *[[1]] * N)
    inquiries = search.running(AskQueries)
    assert [task.input for task in inquiries.values()] == [seed] * N
    for task_id in inquiries:
        proposed = events.QueriesProposed(task_id=task_id, queries=(Query("main.c:1", "size"),))
        search.finish(task_id, called(task_id, "queries"), proposed)
        (debug_id,) = search.running(Debug)
        values = events.ValuesObserved(asked_in=task_id, input=seed, observations=(), ending="")
        search.finish(debug_id, values)
    guided = [(task.seed, task.observations) for task in search.running(Generate).values()]
    assert guided == [(seed, (task_id,)) for task_id in inquiries]
    return search


def test_redig_goes_on_from_what_the_feedback_gained():
    search = stalled_with_feedback()
    ids = play_round(search, [1], [1], [1, 2], [], [])
    assert seeds_in_use(search) == {ids[2]}


def test_redig_restarts_when_the_feedback_gains_nothing():
    search = stalled_with_feedback()
    play_round(search, *[[1]] * N)
    assert seeds_in_use(search) == {None}
    # What ran before the restart is new again.
    ids = play_round(search, [], [1], [], [], [])
    assert seeds_in_use(search) == {ids[1]}


def test_redig_stops_at_the_line():
    search = Simulation("redig", "line")
    search.answer(min(search.running(Generate)), "hit", "reached")
    assert search.consult() == [Stop("the line was reached")]


def test_closing_cancels_a_call_and_counts_it_against_the_cap():
    search = Simulation("cleverest", max_calls=1)
    (task_id,) = search.running(Generate)
    search.stop()
    assert search.consult() == [Cancel(task_id, "the search is over"), Stop("all is done")]
    assert search.state.calls_left == 0


def test_closing_runs_a_paid_reply_then_minimises_then_asks_the_judge():
    search = Simulation("cleverest")
    (task_id,) = search.running(Generate)
    event = added("late", task_id=task_id)
    search.finish(task_id, called(task_id), event)
    search.stop()
    search.execute(event.id, "differs")
    for kind in (Minimise, Assess):
        ((task_id, task),) = search.running(object).items()
        assert (type(task), task.input) == (kind, event.id)
        search.finish(task_id)
    assert search.consult() == [Stop("all is done")]


def test_closing_waits_for_an_executor_but_not_for_ever():
    search = Simulation("check", timeout=1.0, slots={**SLOTS, "executor": 1})
    search.record(added("slow", "given"))
    (task_id,) = search.running(Execute)
    search.stop()
    search.record(events.Tick(), after=GRACE_SECONDS)
    assert [type(decision) for decision in search.consult()] == [Wait]
    search.record(events.Tick(), after=60)
    assert search.consult() == [Cancel(task_id, "the search is over"), Stop("all is done")]


def test_beside_a_bug_the_judge_is_asked_only_on_request():
    for settings, is_asked in (({}, False), ({"fail_on": "suspicious"}, True)):
        search = Simulation("cleverest", minimise_for=0, **settings)
        iterate(search, "a", "differs")
        iterate(search, "b", "bug")
        search.consult()
        assert bool(search.running(Assess)) == is_asked
