"""The default policy, as a fold over events."""

from msgspec.structs import replace
from simulated_search import SLOTS, Simulation, added, called, trial

from linehound import events
from linehound.policies.allocations import fail_allocations
from linehound.policies.hound import FREE_READS, STALL_CALLS
from linehound.policies.steering import LONGEST_ROUND, LONGEST_ROUND_ASIDE, PATIENCE
from linehound.tasks import (
    AskQueries,
    Debug,
    Execute,
    FailAllocations,
    Fuzz,
    Generate,
    LookUp,
    Query,
    Stop,
)

NO_FUZZER = {**SLOTS, "mutator": 0}


def seeded(outcome="none", lines=(40,), **settings):
    search = Simulation("hound", **settings)
    seed = added("sample", origin="repository")
    search.record(seed)
    return search, search.execute(seed.id, outcome, lines)


def lanes(search):
    return {task.lane: (task_id, task) for task_id, task in search.running(Fuzz).items()}


def end_slices(search, after=1.0):
    for task_id, _ in lanes(search).values():
        search.finish(task_id, after=after)
        after = 0.0


def test_seeds_are_run_first_and_the_closest_is_the_models_example():
    search = Simulation("hound")
    far, near = added("far", origin="repository"), added("near", origin="repository")
    search.record(far, near)
    (task_id,) = search.running(Execute)
    assert len(search.state.running) == 1
    ran = [trial(far.id), trial(near.id, lines=(40, 41))]
    search.finish(task_id, *(events.TrialFinished(trial=one) for one in ran))
    (task,) = search.running(Generate).values()
    assert task.examples == (near.id,)
    assert task.candidates > 1


def test_seeds_that_a_batch_hands_back_keep_their_place():
    search = Simulation("hound", slots={**SLOTS, "executor": 1})
    seeds = [added(f"sample {number}", origin="repository") for number in range(100)]
    search.record(*seeds)
    (task_id,) = search.running(Execute)
    search.finish(task_id, events.TrialFinished(trial=trial(seeds[0].id)))
    (task,) = search.running(Execute).values()
    assert task.inputs[0] == seeds[1].id


def test_the_fuzzers_go_on_while_the_model_thinks():
    search, _ = seeded()
    asking = search.running(Generate)
    for _ in range(3):
        end_slices(search)
        assert sorted(lanes(search)) == [0, 1]
    assert search.running(Generate) == asking


def test_the_models_input_reaches_the_running_fuzzers():
    search, _ = seeded()
    (task_id,) = search.running(Generate)
    given = search.answer(task_id, "from the model", lines=(40,))
    end_slices(search)
    assert [(task.round, task.seeds) for _, task in lanes(search).values()] == [(0, (given,))] * 2


def test_a_fuzzers_find_is_shown_to_the_model():
    search, _ = seeded()
    task_id, _ = lanes(search)[0]
    find = added("mutant", origin="fuzzer", task_id=task_id)
    search.finish(task_id, find)
    search.execute(find.id, "reached", (40, 50))
    (task_id,) = search.running(Generate)
    search.answer(task_id, "a miss")
    (task,) = search.running(Generate).values()
    assert task.examples[0] == find.id


def test_finds_that_a_fuzzer_saw_differ_are_judged_first_and_in_their_order():
    search, _ = seeded(model="none", slots={**SLOTS, "executor": 1, "mutator": 1})
    task_id, _ = lanes(search)[0]
    labels = "reported/0", "differing/0", "differing/1"
    finds = [added(label, origin="fuzzer", task_id=task_id, label=label) for label in labels]
    search.finish(task_id, *finds, after=1.0)
    (task,) = search.running(Execute).values()
    assert task.inputs == (finds[1].id, finds[2].id, finds[0].id)


def test_a_slow_seed_joins_a_round_only_for_a_line_of_its_own():
    search = Simulation("hound", model="none", slots={**SLOTS, "executor": 1, "mutator": 1})
    seeds = [added(text, origin="repository") for text in ("quick", "slow", "slow but new")]
    search.record(*seeds)
    (task_id,) = search.running(Execute)
    ran = []
    for seed, seconds, lines in zip(seeds, (0.01, 0.2, 0.3), ((40,), (40,), (41,)), strict=True):
        one = trial(seed.id, lines=lines)
        sides = {side: replace(run, seconds=seconds) for side, run in one.sides.items()}
        ran.append(events.TrialFinished(trial=replace(one, sides=sides)))
    search.finish(task_id, *ran)
    assert set(lanes(search)[0][1].seeds) == {seeds[0].id, seeds[2].id}


def end_slices_with(search, discoveries, after, executions=100):
    for lane, (task_id, _) in lanes(search).items():
        fuzzed = events.Fuzzed(lane, executions, discoveries=discoveries)
        search.finish(task_id, fuzzed, after=after)
        after = 0.0


def test_a_round_goes_on_while_it_discovers_but_not_for_ever():
    search, _ = seeded(model="none", slots={**SLOTS, "generator": 0})
    assert [task.focus for _, task in lanes(search).values()] == [True, False]
    end_slices_with(search, 1, after=0)
    end_slices_with(search, 1, after=LONGEST_ROUND_ASIDE + 1)
    assert {lane: task.round for lane, (_, task) in lanes(search).items()} == {0: 0, 1: 1}
    end_slices_with(search, 1, after=LONGEST_ROUND)
    assert lanes(search)[0][1].round == 1


def test_a_stalled_round_gives_way_to_another():
    search, _ = seeded(model="none", without=("ranking",))
    end_slices_with(search, 0, after=0)
    end_slices_with(search, 0, after=PATIENCE + 1)
    assert [task.round for _, task in lanes(search).values()] == [1, 1]


def test_a_round_does_not_stall_while_a_large_program_starts():
    search, _ = seeded(model="none", without=("ranking",))
    end_slices_with(search, 0, after=2 * PATIENCE, executions=0)
    end_slices_with(search, 0, after=2 * PATIENCE)
    end_slices_with(search, 0, after=2 * PATIENCE)
    assert [task.round for _, task in lanes(search).values()] == [0, 0]
    end_slices_with(search, 0, after=8 * PATIENCE)
    assert [task.round for _, task in lanes(search).values()] == [1, 1]


def test_huge_samples_that_come_nowhere_near_are_no_seeds():
    search = Simulation("hound", model="none")
    huge, small = added("x" * 50_000, origin="repository"), added("x", origin="repository")
    search.record(huge, small)
    (task_id,) = search.running(Execute)
    search.finish(task_id, *(events.TrialFinished(trial(each.id)) for each in (huge, small)))
    assert {task.seeds for _, task in lanes(search).values()} == {(small.id,)}


def test_a_fix_is_fuzzed_on_the_side_that_has_the_bug():
    search, _ = seeded(goal="reproduce")
    end_slices(search, after=PATIENCE + 1)
    assert {task.side for _, task in lanes(search).values()} == {"before"}


def with_many_samples(allocating=()):
    """One has run, and the rest are still waiting when the fuzzer starts."""
    search, close = seeded(model="none", slots={**SLOTS, "executor": 1, "mutator": 1})
    search.state.subject = replace(search.state.subject, allocating=allocating)
    search.record(*(added(f"sample {n}", origin="repository") for n in range(300)), after=10)
    return search, close


def judge_batch(search, after):
    ((task_id, task),) = search.running(Execute).items()
    search.finish(task_id, *(events.TrialFinished(trial(i)) for i in task.inputs), after=after)
    return task.inputs


def test_samples_that_are_left_over_leave_time_to_the_fuzzer_and_its_finds():
    search, _ = with_many_samples()
    judge_batch(search, after=12.0)
    assert not search.running(Execute)
    task_id, _ = lanes(search)[0]
    find = added("mutant", origin="fuzzer", task_id=task_id)
    search.record(find)
    assert judge_batch(search, after=0.1) == (find.id,)
    assert not search.running(Execute)
    search.record(events.Tick(), after=2.5)
    assert len(judge_batch(search, after=1.0)) > 1


def test_a_slow_sample_at_a_new_line_gets_one_more_turn_behind_the_others():
    search, _ = with_many_samples()
    ((task_id, task),) = search.running(Execute).items()
    slow = trial(task.inputs[0], "reached")
    stopped = {side: replace(run, ending="timeout") for side, run in slow.sides.items()}
    glance = events.TrialFinished(replace(slow, sides=stopped, reruns=0))
    search.finish(task_id, glance)
    first, *_, last = search.state.corpus.routine
    assert (first, last) == (task.inputs[1], slow.input)
    search.state.corpus.take((slow.input,))
    search.record(glance)
    assert not search.state.corpus.is_pending(slow.input)


def test_with_no_fuzzer_the_samples_get_all_the_time():
    search, _ = with_many_samples()
    search.record(events.SlotsChanged({"executor": 1}))
    judge_batch(search, after=12.0)
    assert search.running(Execute)


def test_failed_allocations_pay_for_the_judging_of_their_tests():
    search, _ = with_many_samples(allocating=("parse",))
    search.finish(*search.running(FailAllocations), added("no memory", "allocation"), after=0.5)
    judge_batch(search, after=2.0)
    assert search.state.shares.seconds["allocations"] == 2.5


def test_a_program_that_only_makes_an_object_has_its_allocations_fail_next():
    search, close = with_many_samples(allocating=("parse",))
    files = (events.StoredFile("call_new.c", 9, "0"),)
    making = added("making", "declaration", command="call_new.c", files=files)
    same = replace(search.state.corpus.trials[close], input=making.id)
    search.record(making, events.TrialFinished(trial=same))
    assert making.id not in search.state.corpus.pioneers
    search.state.corpus.with_failed_allocations.clear()
    assert fail_allocations(search.state).task.input == making.id


def test_allocations_do_not_wait_for_the_samples():
    search, close = with_many_samples(allocating=("parse",))
    assert [task.input for task in search.running(FailAllocations).values()] == [close]


def test_queries_that_come_with_inputs_are_answered_before_the_next_call():
    search, _ = seeded(slots=NO_FUZZER)
    (task_id,) = search.running(Generate)
    given, queries = added("a miss", task_id=task_id), (Query("main.c:45", "length"),)
    proposed = events.QueriesProposed(task_id=task_id, queries=queries)
    search.finish(task_id, called(task_id), given, proposed)
    search.execute(given.id, lines=(40,))
    ((debug_id, debug),) = search.running(Debug).items()
    assert (debug.input, debug.queries) == (given.id, queries)
    assert not search.running(Generate)
    seen = events.ValuesObserved(asked_in=task_id, input=given.id, observations=(), ending="exit 0")
    search.finish(debug_id, seen)
    assert [task.observations for task in search.running(Generate).values()] == [(task_id,)]


def test_a_stalled_model_asks_the_debugger_and_then_restarts():
    search, _ = seeded(slots=NO_FUZZER)
    asked = []
    while len(asked) < STALL_CALLS + 2:
        ((task_id, task),) = search.running(Generate | AskQueries).items()
        asked.append("queries" if isinstance(task, AskQueries) else task.restart)
        if isinstance(task, AskQueries):
            search.finish(task_id, called(task_id, "queries"))
        else:
            search.answer(task_id, f"miss {task_id}")
    assert asked == [False, False, "queries", False, True]


def test_a_stalled_model_is_not_paid_again_at_once_while_fuzzers_run():
    search, _ = seeded(without=("debugger",))
    for number in range(2):
        (task_id,) = search.running(Generate)
        search.answer(task_id, f"miss {number}")
    assert not search.running(Generate)
    search.record(events.Tick(), after=5.0)
    assert search.running(Generate)


def test_it_stops_at_a_bug_unless_told_to_keep_going():
    assert seeded("bug")[0].consult() == [Stop("a bug is confirmed")]
    assert seeded("bug", keep_going=True)[0].running(Generate)


def converse(search, *steps):
    """Each step is an input, or None for a look-up. Gives whether each call began afresh."""
    fresh = []
    for step in steps:
        ((task_id, task),) = search.running(Generate).items()
        fresh.append(task.follows is None)
        call = replace(called(task_id), follows=task.follows, system_length=0)
        if step:
            search.finish(task_id, call, given := added(step, task_id=task_id))
            search.execute(given.id)
        else:
            search.finish(task_id, call, events.QuestionsAsked(task_id, ("search x",)))
            (look_up,) = search.running(LookUp)
            search.finish(look_up, events.LookedUp(task_id, {"search x": "x"}))
    return fresh


def test_reading_code_is_no_stall_and_a_stall_ends_the_conversation():
    search, _ = seeded(slots=NO_FUZZER, without=("debugger",))
    fresh = converse(search, None, None, None, "a", "b", None, "c", None, "d")
    assert [number for number, is_fresh in enumerate(fresh) if is_fresh] == [0, 7]


def test_a_model_that_only_reads_does_stall():
    search, _ = seeded(slots=NO_FUZZER, without=("debugger",))
    fresh = converse(search, *[None] * (FREE_READS + STALL_CALLS + 1))
    assert fresh[-1] and not any(fresh[1:-1])
