"""The budget ends a run that is under way. Only a proof or a model's reply may go beyond it."""

import time

import pytest
from judging import bench_for
from projects import MAKEFILE, commit, make_repo, program
from searching import InProcess, linehound, logged, on, seeds_in
from simulated_search import SLOTS, Simulation, added, called, trial

from linehound import events
from linehound.policies.closing import deadline_of
from linehound.runtime.sandbox import deadline
from linehound.tasks import Cancel, ConfirmCase, Dispatch, Execute, Generate, Minimise, Stop

BUDGET = 60.0


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    """Both sides hang on `b`, and the commit on `c` too."""

    def source(condition):
        return {"main.c": program("int pause(void);", f"if ({condition})", "pause();")}

    folder = tmp_path_factory.mktemp("budget") / "hangs"
    make_repo(folder, {"Makefile": MAKEFILE, **source("text[0] == 'b'")})
    commit(folder, source("text[0] == 'b' || text[0] == 'c'"), "Wait for more")
    return folder


def test_a_seed_that_hangs_is_ended_with_the_budget_and_gets_no_verdict(repo, tmp_path):
    options = (*seeds_in(tmp_path / "seeds", "b"), "--policy", "afl")
    # On a busy machine a short budget may end before the seed is started.
    for budget in (2, 6, 18):
        out = tmp_path / str(budget)
        ending = linehound("commit", *on(repo, out), *options, "--budget", budget)
        decisions = [event.decision for event in logged(out, events.Decided)]
        if any(isinstance(d, Dispatch) and isinstance(d.task, Execute) for d in decisions):
            break
    assert ending["verdict"] == "inconclusive"
    assert not logged(out, events.TrialFinished)
    assert {d.reason for d in decisions if isinstance(d, Cancel)} == {"its time is up"}
    times = ending["times"]
    assert times["proof"] == times["model"] == times["minimising"] == 0
    assert sum(times.values()) == pytest.approx(
        ending["build_seconds"] + ending["seconds"], abs=0.1
    )


def test_a_slow_start_of_ray_takes_only_a_part_of_a_short_budget(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(InProcess, "is_up", lambda _: True)
    monkeypatch.setattr(InProcess, "join", lambda _: time.sleep(1))
    out, seeds = tmp_path / "run", seeds_in(tmp_path / "seeds", "a")
    linehound("commit", *on(repo, out), *seeds, "--policy", "afl", "--budget", "2")
    assert logged(out, events.WorkersReady)[-1].waited >= 0.8


def test_a_hang_that_is_found_is_proved_after_the_deadline(repo):
    with bench_for(repo) as bench:
        calm = bench.try_input(b"a")
        # A stall can stop the parent too.
        tries = (bench.try_once(bench.test_of(b"c"), 0.3) for _ in range(100))
        hanging = next(trial for trial in tries if trial.differences)
        bench.try_once = lambda test: hanging if test.files["@@"] == b"c" else calm
        # Only the first try has to tell the sides apart, so the reruns can be short.
        run = bench.sides.run
        bench.sides.run = lambda test, **how: run(test, **how | {"timeout": 0.3})
        with deadline.after(0):
            assert bench.prove_input(b"c").confirmed
            with pytest.raises(deadline.OutOfTime):
                bench.prove_input(b"a")


def searching(policy):
    return Simulation(policy, slots={**SLOTS, "executor": 1, "mutator": 0}, budget=BUDGET)


def stop_at_the_budget(search):
    search.record(events.Tick(), after=BUDGET)
    search.stop()


def test_of_the_tasks_of_a_search_a_proof_may_outlast_the_budget():
    state = searching("check").state
    assert deadline_of(state, Execute(inputs=())) == BUDGET
    assert deadline_of(state, ConfirmCase(case="a", seconds=BUDGET)) > BUDGET


def test_inputs_that_no_model_wrote_are_not_started_after_the_budget():
    search = searching("check")
    search.record(added("late", "sequence"))
    stop_at_the_budget(search)
    assert search.consult() == [Stop("all is done")]


def test_the_time_after_the_budget_goes_to_the_proof_and_to_minimising():
    search = searching("check")
    search.record(seed := added("seed", "given"))
    (task_id,) = search.running(Execute)
    stop_at_the_budget(search)
    search.finish(task_id, events.TrialFinished(trial(seed.id, "bug")), after=7)
    (task_id,) = search.running(Minimise)
    search.finish(task_id, after=3)
    times = search.state.times
    assert (times.proof, times.minimising, times.model) == (7, 3, 0)


def test_a_late_reply_and_its_tests_are_the_models_time():
    search = searching("hound")
    (task_id,) = search.running(Generate)
    stop_at_the_budget(search)
    search.finish(task_id, called(task_id), late := added("late", task_id=task_id), after=20)
    (task_id,) = search.running(Execute)
    search.finish(task_id, events.TrialFinished(trial(late.id)), after=2)
    assert (search.state.times.model, search.state.times.proof) == (22, 0)
