"""What the real AFL++ finds between slices, and what is told when it stops."""

import time

import pytest
from projects import change, program
from searching import linehound, logged, on, seeds_in

from linehound import events
from linehound.actors.mutator import Mutator
from linehound.policies.base import Policy, is_idle, routine
from linehound.tasks import Dispatch, Fuzz, Stop, Wait

# Bounds a broken run; a working one needs a second or two.
PATIENCE_SECONDS = 120


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    before, after = (program('if (strcmp(text, "safe"))', end) for end in ("return 0;", "abort();"))
    return change(tmp_path_factory.mktemp("fragile"), before, after)


class OneRound(Policy):
    """Starts each round from all seeds, and gives none of them a second slice."""

    needs_fuzzer = True
    rounds = 1

    def decide(self, state):
        if not is_idle(state):
            return routine(state) or Wait("at work")
        number = state.lanes[0].task.round + 1 if state.lanes else 0
        if number == self.rounds:
            return Stop("all rounds have begun")
        seeds = tuple(state.corpus.seeds)
        task = Fuzz(lane=0, side="after", seeds=seeds, round=number, seconds=self.seconds(number))
        return Dispatch(task, "a new round")

    def seconds(self, number):
        return 0


class TwoRounds(OneRound):
    rounds = 2


class LongRounds(OneRound):
    rounds = 3

    def seconds(self, number):
        return PATIENCE_SECONDS


def search(repo, folder, policy, seed):
    name, seeds = f"{policy.__module__}:{policy.__name__}", seeds_in(folder / "seeds", seed)
    options = ["--policy", name, "--budget", 3 * PATIENCE_SECONDS, *seeds]
    return linehound("commit", *on(repo, folder / "run"), *options)


@pytest.fixture
def idle_lanes(monkeypatch):
    """Holds back the first slice's result until AFL++ has a crash that it has not handed over."""
    perform = Mutator.perform

    def perform_then_idle(mutator, job, result):
        perform(mutator, job, result)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (now := mutator._round) and not now.job.task.round and time.monotonic() < deadline:
            if now.fuzzer._new_in("crashes"):
                break
            time.sleep(0.05)
        time.sleep(0.1)

    monkeypatch.setattr(Mutator, "perform", perform_then_idle)


@pytest.mark.usefixtures("idle_lanes")
@pytest.mark.parametrize(("policy", "by"), [(OneRound, "controller"), (TwoRounds, "policy")])
def test_a_crash_after_the_last_slice_of_a_round_or_a_run_is_proved(repo, tmp_path, policy, by):
    ending = search(repo, tmp_path, policy, "safe")
    assert (ending.status, ending["outcome"]) == (1, "bug")
    added = logged(tmp_path / "run", events.InputAdded)
    crash = next(event for event in added if event.label.startswith("crashes/"))
    decided = {event.task_id: event for event in logged(tmp_path / "run", events.Decided)}
    assert decided[crash.task_id].by == by


@pytest.mark.slow
def test_fuzzers_that_stop_get_one_notice(repo, tmp_path):
    ending = search(repo, tmp_path, LongRounds, "this seed crashes")
    assert sum(bool(event.problem) for event in logged(tmp_path / "run", events.Fuzzed)) == 3
    (notice,) = [notice for notice in ending["notices"] if "AFL++" in notice]
    assert "seed" in notice
