"""Packs a task with everything that its worker needs to know."""

from msgspec.structs import replace

from linehound.actors import jobs
from linehound.actors.control.journal import Journal
from linehound.actors.messages import Allowance
from linehound.errors import UsageError
from linehound.runtime.llm.briefing import Briefing, PastAttempt, Shown
from linehound.runtime.llm.quoting import test_text
from linehound.runtime.llm.replies import prose
from linehound.state import Attempt, State
from linehound.tasks import (
    AskQueries,
    Assess,
    Debug,
    Execute,
    Fuzz,
    Generate,
    LookUp,
    Minimise,
    RunScript,
    Screen,
    Task,
)
from linehound.tests import Test
from linehound.verdicts import Trial

_SHOWN_BYTES = 8192
_SHOWN_OF_A_SCRIPT = 2
_SHOWN_OF_AN_ATTEMPT = 6
_REASONING_CHARACTERS = 1200
_ANSWERS = 12
_UNCHOSEN = ("repository", "literal", "declaration", "fuzzer")


def pack(
    task_id: int, task: Task, search: str, brief: bytes, journal: Journal, *, is_new_worker: bool
) -> jobs.Job:
    state, corpus, head = journal.state, journal.state.corpus, (search, brief)

    def trial(input_id: str) -> Trial:
        return corpus.trials.get(input_id) or corpus.covering[input_id]

    match task:
        case Execute():
            # A task that is tried again may have run some of its inputs already.
            left = [i for i in task.inputs if i in corpus.in_flight]
            return jobs.ExecuteJob(
                *head,
                tests={i: journal.test(i) for i in left},
                at_a_glance=frozenset(i for i in left if corpus.inputs[i].origin in _UNCHOSEN),
                known_keys=tuple(corpus.findings),
                known_lines=tuple(corpus.witnesses),
            )
        case RunScript():
            return jobs.ScriptJob(*head, task_id, state.conversation.scripts[task.script])
        case LookUp():
            return jobs.LookUpJob(*head, task)
        case Minimise():
            return jobs.MinimiseJob(
                *head, task_id, task, journal.test(task.input), trial(task.input)
            )
        case Fuzz() if state.fuzzers.lanes[task.lane].is_closed:
            return jobs.LastHarvestJob(*head, task_id, task.lane)
        case Fuzz():
            lane = state.fuzzers.lanes[task.lane]
            seeds = dict.fromkeys((*lane.seeds, *lane.finds) if is_new_worker else task.seeds)
            if not (first := next(iter(lane.seeds), None)):
                raise UsageError("The policy began a round of fuzzing with no seed.")
            test, name = journal.test(first), task.file or corpus.inputs[first].likeliest_file
            if name not in test.files:
                raise UsageError(f"The policy asked to fuzz a test that has no file {name}.")
            contents = (
                journal.test(i).files[name] for i in seeds if name in corpus.inputs[i].sizes
            )
            return jobs.FuzzJob(*head, task_id, task, test, name, tuple(contents))
        case Debug():
            return jobs.DebugJob(*head, task, journal.test(task.input))
        case AskQueries():
            briefing = Briefing(seed=next(iter(_shown(journal, task.input)), None))
            return jobs.GenerateJob(*head, task_id, task, briefing, _allowance(state))
        case Generate():
            briefing = _briefing(task, journal)
            return jobs.GenerateJob(*head, task_id, task, briefing, _allowance(state))
        case Assess():
            return jobs.AssessJob(
                *head, task_id, journal.test(task.input), trial(task.input), _allowance(state)
            )
        case Screen():
            if task.kind == "program":
                task = replace(task, text=test_text(journal.test(task.text)))
            return jobs.ScreenJob(*head, task_id, task, _allowance(state))


def _allowance(state: State) -> Allowance:
    settings, usage = state.settings, state.usage
    # What an abandoned call used is never told, so it is taken for an average one.
    scale = 1 + usage.abandoned_calls / max(1, usage.calls)
    return Allowance(
        None if settings.max_tokens is None else settings.max_tokens - int(usage.tokens * scale),
        None if settings.max_cost is None else settings.max_cost - usage.cost * scale,
    )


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


def _beginning(test: Test) -> Test:
    return test.with_files({name: content[:_SHOWN_BYTES] for name, content in test.files.items()})


def _shown(journal: Journal, *input_ids: str) -> tuple[Shown, ...]:
    state = journal.state
    return tuple(
        Shown(
            trial=state.corpus.trials[input_id],
            test=_beginning(journal.test(input_id)),
            sizes=(info := state.corpus.inputs[input_id]).sizes,
            origin=info.origin,
            label=info.label,
            script=state.conversation.scripts[info.script].source if info.script else None,
        )
        for input_id in input_ids
        if input_id in state.corpus.trials
    )
