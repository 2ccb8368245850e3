"""A search that keeps every kind of actor at work while its processes are killed."""

import contextlib
import functools
import itertools
import os
import signal
import threading
import time
from collections import Counter

from model_server import ModelServer
from projects import line_of
from ray_runs import Driver
from searching import AFTER, BUG, NEAR, block, linehound, logged, on, seeds_in, served_by

from linehound import events
from linehound.policies.base import generations
from linehound.policies.hound import Hound
from linehound.storage.folder import Folder
from linehound.storage.log import read_records
from linehound.storage.stored import StoredRun
from linehound.tasks import Dispatch, Generate, Stop, Wait

ACTORS = ("Executor", "Mutator", "Generator", "Debugger", "GuardJudge", "Controller")
DRIVER = "driver"
SANDBOXES = "sandboxes"
POLICY = ["--policy", "faulty_runs:UntilTold"]
_LAST_WORDS = "That is all."


class UntilTold(Hound):
    """Keeps asking, and ends on the model's word, so that no kill depends on the machine's pace."""

    def decide(self, state):
        attempts = generations(state)
        if any(_LAST_WORDS in a.reply and state.is_settled(a) for a in attempts):
            return Stop("the model has no more to say")
        decision = super().decide(state)
        is_paused = attempts and all(map(state.is_settled, state.attempts.values()))
        if is_paused and isinstance(decision, Wait) and state.seconds > attempts[-1].started + 1:
            return Dispatch(Generate(style="hound"), "keep the Generator at work")
        return decision


def survive(repo, folder, victims, chance):
    """Kill each of `victims` at a random moment, and check what the run has kept."""
    out, numbers, is_over = folder / "run", itertools.count(), threading.Event()
    queries = block(f"main.c:{line_of(AFTER, 'magic == 255')} size\n", "queries")

    def model(prompt):
        if "# How to answer" not in prompt:
            return "intended: the message says so"
        if is_over.is_set():
            return f"{_LAST_WORDS}\n{block(BUG)}"
        number = next(numbers)
        script = block(f"import time\ntime.sleep(0.3)\nprint('ks{number}')\n", "generator")
        return block(f"kd{number}\n") + script + queries

    def log():
        return list(read_records(Folder(out))) if Folder(out).parts() else []

    def finished_tasks():
        return sum(isinstance(record.event, events.TaskFinished) for record in log())

    def all_mutators_fuzz():
        """One that is killed as it starts has no task to lose."""
        lanes = {event.lane for event in logged(out, events.Fuzzed)}
        return lanes and len(lanes) >= len(driver.actors("Mutator"))

    kept = []
    with ModelServer(model) as server, contextlib.ExitStack() as stack:
        options = [*served_by(server), *POLICY, *seeds_in(folder / "seeds", NEAR)]
        driver = stack.enter_context(
            Driver("commit", *on(repo, out), *options, "--keep-going", "--budget", "1h")
        )
        for victim in victims:
            before = finished_tasks()
            driver.until(lambda before=before: finished_tasks() > before, "more work")
            time.sleep(chance.random())
            kept.append(log())
            if victim == DRIVER:
                driver.kill()
                driver.clean_ending()
                driver = stack.enter_context(Driver("resume", out, *POLICY, *served_by(server)))
            elif victim == SANDBOXES:
                driver.until(lambda: logged(out, events.Fuzzed), "a running fuzzer")
                for actor in ("Executor", "Mutator", "Debugger"):
                    started = functools.partial(driver.sandboxes_of, actor)
                    for child in driver.until(started, f"a sandbox of a {actor}"):
                        with contextlib.suppress(ProcessLookupError):
                            os.kill(child, signal.SIGKILL)
            else:
                if victim == "Mutator":
                    driver.until(all_mutators_fuzz, "a fuzzer in each Mutator")
                pids = driver.until(functools.partial(driver.actors, victim), f"a {victim}")
                with contextlib.suppress(ProcessLookupError):
                    os.kill(chance.choice(pids), signal.SIGKILL)
        is_over.set()
        ending = driver.clean_ending()

    assert (ending.status, ending["outcome"], ending["error"]) == (1, "bug", None), ending
    final = log()
    assert all(final[: len(earlier)] == earlier for earlier in kept)
    trials = [event.trial for event in logged(out, events.TrialFinished)]
    assert set(Counter(trial.input for trial in trials).values()) == {1}
    signatures = {trial.signature for trial in trials if trial.confirmed and trial.signature}
    assert signatures == {finding.signature for finding in StoredRun(out).summary.findings}
    assert set(Counter(call.task_id for call in logged(out, events.ModelCalled)).values()) == {1}
    # No kill was laid at the door of a script, or cost the model an answer.
    problems = [ran.error for ran in logged(out, events.ScriptRan)]
    problems += [notice.text for notice in logged(out, events.Notice)]
    assert not any(problems), problems
    assert linehound("replay", out, *POLICY)["mismatches"] == []
    return out
