"""Packs a task with everything that its worker needs to know."""

from typing import Any

from linehound.actors.journal import Journal
from linehound.actors.messages import Input
from linehound.runtime.llm.briefing import Briefing, PastAttempt, Shown
from linehound.runtime.llm.replies import prose
from linehound.state import Attempt
from linehound.tasks import (
    AskQueries,
    Assess,
    Debug,
    Execute,
    Fuzz,
    Generate,
    Minimise,
    RunScript,
    Task,
)

_SHOWN_BYTES = 4096
_SHOWN_OF_A_SCRIPT = 2
_SHOWN_OF_AN_ATTEMPT = 6
_REASONING_CHARACTERS = 1200
_ANSWERS = 12
_UNCHOSEN = ("repository", "literal", "fuzzer")


def attachments(task: Task, journal: Journal, *, is_new_worker: bool) -> dict[str, Any]:
    """Fields of the task's `Job`."""
    state = journal.state

    def inputs(*ids: str) -> dict[str, Input]:
        known = state.corpus.inputs
        return {
            i: Input(journal.content(i), known[i].command, known[i].origin in _UNCHOSEN)
            for i in ids
        }

    match task:
        case Execute():
            return {
                # A task that is tried again may have judged some of its inputs already.
                "inputs": inputs(*filter(state.corpus.in_flight.__contains__, task.inputs)),
                "known_signatures": tuple(state.corpus.findings),
                "known_lines": tuple(state.corpus.witnesses),
            }
        case Fuzz():
            lane = state.fuzzers.lanes[task.lane]
            return {
                "inputs": inputs(*lane.seeds, *lane.finds) if is_new_worker else inputs(*task.seeds)
            }
        case RunScript():
            script = state.conversation.scripts[task.script]
            return {"script": script.source, "command": script.command}
        case Minimise() | Assess():
            trial = state.corpus.trials.get(task.input) or state.corpus.covering[task.input]
            return {"inputs": inputs(task.input), "trial": trial}
        case Debug():
            return {"inputs": inputs(task.input)}
        case AskQueries():
            return {"briefing": Briefing(seed=next(iter(_shown(journal, task.input)), None))}
        case Generate():
            return {"briefing": _briefing(task, journal)}
    return {}


def _briefing(task: Generate, journal: Journal) -> Briefing:
    state = journal.state
    answers = {
        q: answer
        for attempt in state.conversation.attempts.values()
        for q, answer in attempt.answers.items()
    }
    return Briefing(
        seed=next(iter(_shown(journal, task.seed or "")), None),
        examples=_shown(journal, *task.examples),
        history=tuple(
            _past(state.conversation.attempts[number], journal) for number in task.history
        ),
        observations=tuple(
            filter(None, (state.conversation.attempts[n].observed for n in task.observations))
        ),
        answers=dict(list(answers.items())[-_ANSWERS:]),
        unreached=tuple(
            line
            for line in state.subject.executable_targets()
            if line not in state.corpus.witnesses
        ),
    )


def _past(attempt: Attempt, journal: Journal) -> PastAttempt:
    state, corpus = journal.state, journal.state.corpus
    ranked = sorted(dict.fromkeys(i for i in attempt.inputs if i in corpus.trials), key=corpus.rank)
    # Of a script's family the closest few tell enough.
    families: dict[str, list[str]] = {}
    for input_id in ranked:
        families.setdefault(corpus.inputs[input_id].script or input_id, []).append(input_id)
    shown = [i for family in families.values() for i in family[:_SHOWN_OF_A_SCRIPT]][
        :_SHOWN_OF_AN_ATTEMPT
    ]
    errors = (state.conversation.script_errors.get(script) for script in attempt.scripts)
    return PastAttempt(
        reasoning=prose(attempt.reply)[:_REASONING_CHARACTERS],
        problems=tuple(filter(None, (attempt.problem, *attempt.refusals, *errors))),
        scripts=tuple(state.conversation.scripts[script].source for script in attempt.scripts),
        inputs=_shown(journal, *shown),
        others=tuple(corpus.trials[i].outcome for i in ranked if i not in shown),
    )


def _shown(journal: Journal, *input_ids: str) -> tuple[Shown, ...]:
    state = journal.state
    return tuple(
        Shown(
            trial=state.corpus.trials[input_id],
            content=journal.content(input_id, _SHOWN_BYTES),
            size=(info := state.corpus.inputs[input_id]).size,
            origin=info.origin,
            label=info.label,
            command=info.command,
            script=state.conversation.scripts[info.script].source if info.script else None,
        )
        for input_id in input_ids
        if input_id in state.corpus.trials
    )
