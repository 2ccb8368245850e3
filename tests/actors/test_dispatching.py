"""Lost workers and faulty policies, with workers that run nothing."""

import asyncio

import pytest
from searching import logged
from simulated_search import added, started, trial

from linehound import events
from linehound.actors.control.dispatcher import MAX_TRIES
from linehound.actors.control.pool import Pool
from linehound.actors.controller import Controller
from linehound.actors.jobs import ReadyJob, WorkerLost
from linehound.actors.messages import Launch, Result
from linehound.policies.base import Policy
from linehound.storage.stored import StoredRun
from linehound.tasks import Cancel, Dispatch, Generate
from linehound.tests import Command, Test

SEEDS = [added(text, "given") for text in "abc"]


class Executing:
    def __init__(self, is_dead=False, dies_of_tasks=False, fails_after=None):
        self.is_dead, self.dies_of_tasks, self.fails_after = is_dead, dies_of_tasks, fails_after

    async def perform(self, job):
        if isinstance(job, ReadyJob):
            return Result()
        if self.is_dead or self.dies_of_tasks:
            raise WorkerLost("gone")
        inputs = list(job.tests)[: self.fails_after]
        error = ("the tools failed", 3) if self.fails_after else None
        return Result(events=[events.TrialFinished(trial=trial(i)) for i in inputs], error=error)

    async def is_alive(self):
        return not self.is_dead

    def forget(self, search):
        pass


def search(folder, make, policy="check", idle=0, **settings):
    """`idle` workers are up before the search begins. With no policy, the search is resumed."""

    async def start(is_only):
        return make()

    async def run():
        pool = Pool(start, max(1, idle))
        for worker in await asyncio.gather(*(pool.acquire() for _ in range(idle))):
            pool.release(worker)
        launch = Launch(
            folder=str(folder),
            started=policy and started(policy=policy, **settings),
            opening=tuple(SEEDS) if policy else (events.Resumed(),),
            tests={seed.id: Test.of_input(Command("prog"), b"x") for seed in SEEDS},
        )
        await Controller({"executor": pool}).run(launch)

    asyncio.run(run())
    return StoredRun(folder).state


def test_the_many_dead_workers_of_a_lost_node_cost_one_try(tmp_path):
    dead = [Executing(is_dead=True) for _ in range(3 * MAX_TRIES)]
    state = search(tmp_path, lambda: dead.pop() if dead else Executing(), idle=len(dead))
    assert (state.finished.error, state.corpus.judged) == (None, len(SEEDS))
    assert len(logged(tmp_path, events.TaskLost)) == 1


def test_an_error_from_a_worker_that_is_going_down_is_a_lost_task(tmp_path):
    class GoingDown(Executing):
        async def perform(self, job):
            self.is_dead = not isinstance(job, ReadyJob)
            return Result(error=("The sandbox did not start", 3) if self.is_dead else None)

    workers = [Executing(), GoingDown()]
    state = search(tmp_path, workers.pop)
    assert (state.finished.error, state.corpus.judged) == (None, len(SEEDS))
    assert len(logged(tmp_path, events.TaskLost)) == 1


def test_a_task_that_kills_every_worker_is_an_error(tmp_path):
    state = search(tmp_path, lambda: Executing(dies_of_tasks=True))
    assert state.finished.error == f"{MAX_TRIES} executor workers in a row were lost: gone"


def test_a_worker_that_cannot_start_is_an_error(tmp_path):
    def make():
        raise WorkerLost("no such module")

    assert "no such module" in search(tmp_path, make).finished.error


def test_a_batch_that_failed_halfway_is_resumed_without_running_twice(tmp_path):
    assert search(tmp_path, lambda: Executing(fails_after=1)).finished.error_status == 3
    state = search(tmp_path, Executing, policy=None)
    assert (state.finished.error, state.corpus.judged) == (None, len(SEEDS))


class Raises(Policy):
    def decide(self, state):
        raise KeyError("oops")


class Spends(Policy):
    def decide(self, state):
        return Dispatch(Generate(style="cleverest"), "more")


class CancelsNothing(Policy):
    def decide(self, state):
        return Cancel(99, "why not")


@pytest.mark.parametrize(
    ("policy", "words"), [(Raises, "oops"), (Spends, "calls_left"), (CancelsNothing, "not running")]
)
def test_a_faulty_policy_ends_its_run_with_exit_2(tmp_path, policy, words):
    state = search(tmp_path, Executing, f"{policy.__module__}:{policy.__name__}", max_calls=0)
    assert state.finished.error_status == 2
    assert words in state.finished.error
