"""Tells a run's events as steps. Routine work between two steps is counted, not listed."""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from linehound import events, tasks
from linehound.events import Record
from linehound.phrases import count, shorten, tallied
from linehound.report import wording
from linehound.report.text import duration, price
from linehound.state import State
from linehound.targets import Line, Side
from linehound.verdicts import Trial

# These keep the page quick however long the run was. `linehound sql` has everything.
_FIRST_STEPS, _LAST_STEPS, _REASONS = 1200, 300, 4
_BLOCK_CHARACTERS, _ALL_CHARACTERS, _LATE_BLOCK_CHARACTERS = 40_000, 6_000_000, 600


class Block(NamedTuple):
    label: str
    text: str


@dataclass
class Step:
    seconds: float
    title: str
    # The policy's own words.
    reason: str = ""
    tone: str = "plain"
    facts: list[str] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    observations: tuple[events.Observation, ...] = ()


@dataclass
class _Routine:
    seconds: float
    trials: int = 0
    executions: int = 0
    reasons: Counter[str] = field(default_factory=Counter)


class Trajectory:
    def __init__(self, state: State) -> None:
        """`state` is the run's last one, so that a step can say what came of it."""
        self._state = state
        self._first: list[Step] = []
        self._last: deque[Step] = deque(maxlen=_LAST_STEPS)
        self._left_out = 0
        self._characters = 0
        self._routine: _Routine | None = None
        self._running: dict[int, Step] = {}
        self._debugging: dict[int, Step] = {}
        self._rounds: dict[int, int] = {}
        self._keys: set[str | None] = set()
        self._reached: set[tuple[Side, Line]] = set()

    def steps(self) -> list[Step]:
        self._end_routine()
        gap = []
        if self._left_out:
            title = f"{count(self._left_out, 'step')} left out"
            hint = "linehound sql shows them all, in the views decisions and model_calls."
            gap.append(Step(self._first[-1].seconds, title, tone="routine", facts=[hint]))
        return [*self._first, *gap, *self._last]

    def take(self, record: Record) -> None:
        at = record.seconds
        match event := record.event:
            case events.TrialFinished():
                self._trial_finished(at, event.trial)
            case events.InputAdded():
                pass
            case events.Decided():
                self._decided(at, event)
            case events.Fuzzed():
                self._routine_at(at).executions += event.executions
                if event.problem:
                    self._add(at, f"Fuzzer {event.lane} could not run", event.problem)
            case events.TaskFinished():
                step = self._running.pop(event.task_id, None)
                if event.problem:
                    step = step or self._add(at, f"Task {event.task_id} had a problem")
                    step.facts.append(event.problem)
            case events.ModelCalled():
                self._model_called(self._step_of(at, event.task_id), event)
            case events.ScriptAdded():
                step = self._step_of(at, event.task_id)
                self._attach(step, "Generator script", event.source)
                if error := self._state.script_errors.get(event.id):
                    self._attach(step, "The script's error", error)
            case events.LookedUp():
                step = self._add(at, "Answered the model's questions about the code")
                for question, answer in event.answers.items():
                    self._attach(step, question, answer)
            case events.ValuesObserved():
                step = self._debugging.pop(event.asked_in, None) or self._add(at, "Debugger")
                step.observations = event.observations
                step.facts.append(event.ending)
            case events.Screened(refusal=str(refusal)):
                self._add(at, f"Refused by the guard's {event.by}", refusal, tone="notable")
            case events.Assessed():
                self._add(at, f"The judge's opinion: {event.intent}", event.reason)
            case events.Minimised():
                inputs = self._state.corpus.inputs
                old, new = inputs[event.original].size, inputs[event.trial.input].size
                self._add(at, f"Minimised an input from {old:,} to {count(new, 'byte')}")
            case events.TaskLost():
                self._add(at, f"Task {event.task_id} was lost", event.reason, tone="notable")
            case events.ModelSpent():
                self._add(at, "No more model calls", event.reason)
            case events.Resumed():
                self._add(at, "Resumed", tone="notable")
            case events.RunFinished(error=str(error)):
                self._attach(self._add(at, "Ended with an error", tone="bad"), "Error", error)

    def _decided(self, at: float, event: events.Decided) -> None:
        step = None
        match decision := event.decision:
            case tasks.Stop():
                step = self._add(at, f"Stopped by the {event.by}")
            case tasks.Cancel():
                if cancelled := self._running.pop(decision.task_id, None):
                    cancelled.facts.append(f"Cancelled: {decision.reason}")
                    return
                step = self._add(at, f"Cancelled task {decision.task_id}")
            case tasks.Dispatch() if event.task_id is not None:
                if step := self._dispatched(at, event.task_id, decision.task):
                    self._running[event.task_id] = step
        if step:
            step.reason = decision.reason
        else:
            self._routine_at(at).reasons[decision.reason] += 1

    def _dispatched(self, at: float, task_id: int, task: tasks.Task) -> Step | None:
        """A routine task is no step."""
        match task:
            case tasks.Generate():
                trials = map(self._state.corpus.trials.get, self._state.attempts[task_id].inputs)
                listed = tallied(trial.outcome if trial else "not judged" for trial in trials)
                facts = [f"Its inputs: {listed}"] if listed else []
                if task.restart:
                    title = "Restart: asked the model for a new design"
                    return self._add(at, title, *facts, tone="notable")
                return self._add(at, "Asked the model for inputs", *facts, tone="model")
            case tasks.AskQueries():
                title = "Asked the model what to look at in the debugger"
                return self._add(at, title, tone="model")
            case tasks.Assess():
                return self._add(
                    at, f"Asked the judge about {count(len(task.inputs), 'finding')}", tone="model"
                )
            case tasks.Screen():
                title = f"Asked the judge to screen the model's {task.kind}"
                return self._add(at, title, tone="model")
            case tasks.Debug():
                title = f"Ran input {task.input[:8]} in the debugger ({task.side})"
                self._debugging[task.asked_in] = self._add(at, title)
                return self._debugging[task.asked_in]
            case tasks.Fuzz() if self._rounds.get(task.lane) != task.round:
                verb = "Restarted" if task.lane in self._rounds else "Started"
                self._rounds[task.lane], seeds = task.round, count(len(task.seeds), "seed")
                return self._add(at, f"{verb} fuzzer {task.lane} ({task.side}) on {seeds}")
        return None

    def _trial_finished(self, at: float, trial: Trial) -> None:
        self._routine_at(at).trials += 1
        if not trial.confirmed:
            return
        lines = set(trial.reached) - self._reached
        self._reached |= lines
        origin = wording.ORIGINS[self._state.corpus.inputs[trial.input].origin]
        about = f"Input {trial.input[:8]}, {origin}"
        if (kind := trial.finding) and trial.signature and trial.key not in self._keys:
            self._keys.add(trial.key)
            tone = wording.KIND_TONES[kind]
            self._add(at, wording.KINDS[kind], trial.signature, about, tone=tone)
        elif lines:
            self._add(at, f"Reached {count(len(lines), 'new line')}", about, tone="good")

    def _model_called(self, step: Step, call: events.ModelCalled) -> None:
        tokens = f"{call.prompt_tokens:,} + {call.reply_tokens:,} tokens"
        step.facts.append(f"{call.model}, {tokens}, {price(call.cost)}, {duration(call.seconds)}")
        if call.problem:
            step.facts.append(call.problem)
        self._attach(step, "Added to the conversation" if call.follows else "Prompt", call.prompt)
        self._attach(step, "Reply", call.reply)
        for called in call.tool_calls:
            self._attach(step, f"Called {called.name}", called.arguments)

    def _attach(self, step: Step, label: str, text: str) -> None:
        has_room = self._characters < _ALL_CHARACTERS
        shown = shorten(text, _BLOCK_CHARACTERS if has_room else _LATE_BLOCK_CHARACTERS)
        self._characters += len(shown)
        step.blocks.append(Block(label, shown))

    def _step_of(self, at: float, task_id: int) -> Step:
        """A reply can arrive after its task was cancelled."""
        return self._running.get(task_id) or self._add(at, "The model replied", tone="model")

    def _routine_at(self, at: float) -> _Routine:
        self._routine = self._routine or _Routine(at)
        return self._routine

    def _end_routine(self) -> None:
        routine, self._routine = self._routine, None
        if routine is None:
            return
        done = [count(routine.trials, "input") + " judged"] if routine.trials else []
        done += [count(routine.executions, "fuzzer execution")] if routine.executions else []
        reasons = [
            reason if times == 1 else f"{reason} ({times:,} times)"
            for reason, times in routine.reasons.most_common(_REASONS)
        ]
        if len(routine.reasons) > _REASONS:
            reasons.append(count(len(routine.reasons) - _REASONS, "other reason"))
        self._keep(Step(routine.seconds, ", ".join(done), "; ".join(reasons), "routine"))

    def _add(self, at: float, title: str, *facts: str, tone: str = "plain") -> Step:
        self._end_routine()
        return self._keep(Step(at, title, tone=tone, facts=list(facts)))

    def _keep(self, step: Step) -> Step:
        if len(self._first) < _FIRST_STEPS:
            self._first.append(step)
        else:
            self._left_out += len(self._last) == _LAST_STEPS
            self._last.append(step)
        return step
