"""Drives a policy with made-up results: no process, no model and no clock."""

from linehound import events
from linehound.events import Record, content_id
from linehound.policies import load_policy
from linehound.policies.closing import Closing
from linehound.settings import Settings
from linehound.state import State
from linehound.targets import Line, Subject, Target, Version
from linehound.tasks import Dispatch, Execute, Stop, Wait
from linehound.verdicts import Execution, Failure, Trial

TARGET = Line("main.c", 50)
SLOTS = {"executor": 2, "generator": 5, "mutator": 2, "debugger": 1, "judge": 1}


def started(kind="commit", **settings):
    version = Version("revision", "build", ("prog",), (Target(TARGET, (TARGET,)),))
    sides = {"before": version, "after": version} if kind == "commit" else {"after": version}
    return events.RunStarted(
        name="simulated",
        started_at="2026-01-01T00:00:00+00:00",
        version="0",
        settings=Settings(**{"model": "openai/scripted", "run": "prog @@", **settings}),
        subject=Subject(kind=kind, project="simulated", name="HEAD", sides=sides),
    )


def trial(input_id, outcome="none", lines=(), sides=("before", "after")):
    """`lines` are those that ran in the target's function."""
    reached = () if outcome == "none" else (TARGET,)
    nearby = tuple(Line("main.c", number) for number in lines)
    runs = dict.fromkeys(sides, Execution("exit", 0, reached=reached, nearby=nearby))
    found = {}
    if outcome == "bug":
        runs["after"] = Execution("signal", 6, failure=Failure("abort"), reached=reached)
        found = {"differences": ("failure",), "finding": "regression", "signature": "abort"}
    elif outcome == "differs":
        found = {"differences": ("stdout",), "finding": "difference", "signature": str(lines)}
    reruns = 0 if outcome == "none" else 2
    return Trial(input=input_id, outcome=outcome, sides=runs, reruns=reruns, agreed=reruns, **found)


def added(text, origin="model", task_id=None, **more):
    input_id = content_id(text.encode(), more.get("command"))
    return events.InputAdded(id=input_id, origin=origin, size=len(text), task_id=task_id, **more)


def called(task_id, purpose="generate", problem=None):
    return events.ModelCalled(
        task_id=task_id,
        purpose=purpose,
        model="openai/scripted",
        prompt="",
        reply="",
        prompt_tokens=1,
        reply_tokens=1,
        cost=0.0,
        seconds=0.0,
        problem=problem,
    )


class Simulation:
    def __init__(self, policy, kind="commit", slots=SLOTS, **settings):
        first = started(kind, policy=policy, **settings)
        self.state, self.records = State(first), [Record(0, 0.0, first)]
        self.policy = load_policy(policy)
        self.record(events.SlotsChanged(slots=slots))

    def record(self, *happened, after=0.0):
        for event in happened:
            self.records.append(Record(len(self.records), self.state.seconds + after, event))
            self.state.apply(self.records[-1])
            after = 0.0

    def stop(self):
        self.record(events.Decided(decision=Stop("the time budget is spent"), by="controller"))

    def consult(self):
        """Carry out decisions up to a Wait or a Stop, and return them all."""
        decisions = []
        while len(decisions) < 100:
            is_closing = self.state.stopped is not None
            decision = (Closing() if is_closing else self.policy).decide(self.state)
            task_id = self.state.next_task_id if isinstance(decision, Dispatch) else None
            by = "controller" if is_closing else "policy"
            self.record(events.Decided(decision=decision, by=by, task_id=task_id))
            decisions.append(decision)
            if isinstance(decision, Wait | Stop):
                return decisions
        raise AssertionError(f"it never waits: {decisions[-1]}")

    def running(self, kind):
        self.consult()
        return {n: task for n, task in self.state.running.items() if isinstance(task, kind)}

    def finish(self, task_id, *produced, after=0.0):
        self.record(*produced, events.TaskFinished(task_id, after), after=after)

    def execute(self, input_id, outcome="none", lines=()):
        ((task_id, task),) = self.running(Execute).items()
        assert task.inputs == (input_id,)
        ran = trial(input_id, outcome, lines, self.state.subject.sides)
        self.finish(task_id, events.TrialFinished(trial=ran))
        return input_id

    def answer(self, task_id, text, outcome="none", lines=()):
        """The model gives `text`, and it is run."""
        event = added(text, task_id=task_id)
        self.finish(task_id, called(task_id), event)
        return self.execute(event.id, outcome, lines)
