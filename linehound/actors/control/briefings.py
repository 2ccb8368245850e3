"""Picks from the state what the Generator's next prompt tells."""

from collections.abc import Sequence

from msgspec.structs import replace

from linehound.actors.control.journal import Journal
from linehound.corpus import closeness
from linehound.runtime.llm.briefing import Briefing, PastAttempt, Shown
from linehound.runtime.llm.replies import prose
from linehound.state import Attempt, State
from linehound.targets import Line, Side
from linehound.tasks import AskQueries, Generate
from linehound.tests import Test

_SHOWN_BYTES = 8192
_SHOWN_OF_A_SCRIPT = 2
_SHOWN_OF_AN_ATTEMPT, _OWN_TESTS = 12, 20
_REASONING_CHARACTERS = 1200
_SURVIVORS = 5
_ANSWERS = 12
_NOTHING_TO_DEBUG = "The debugger was not asked, since no test has run."


def whole_briefing(task: Generate | AskQueries, journal: Journal) -> Briefing:
    """The briefing for a model that has been told nothing yet."""
    if isinstance(task, AskQueries):
        return Briefing(seed=next(iter(_shown(journal, task.input)), None))
    attempts = journal.state.attempts
    answers = {q: answer for attempt in attempts.values() for q, answer in attempt.answers.items()}
    # Designs that are to be given up need only be recognised.
    most = 1 if task.restart else _SHOWN_OF_AN_ATTEMPT
    history = [_past(attempts[number], journal, most) for number in task.history]
    if task.restart:
        history = [replace(past, inputs=tuple(map(_in_short, past.inputs))) for past in history]
    return Briefing(
        seed=next(iter(_shown(journal, task.seed or "")), None),
        examples=_shown(journal, *task.examples),
        history=tuple(history),
        observations=tuple(filter(None, (attempts[n].observed for n in task.observations))),
        answers=dict(list(answers.items())[-_ANSWERS:]),
        unreached=_unreached(journal.state),
        survivors=_survivors(journal.state),
        own_tests=_own_tests(journal.state),
        own_lines=tuple(sorted(n for side, n in journal.state.suite.reached if side == "after")),
        calls_left=_calls_left(journal.state),
    )


def news(task: Generate | AskQueries, thread: Sequence[Attempt], journal: Journal) -> Briefing:
    """What has come of the conversation's last reply, and what else the model does not know."""
    state, last = journal.state, thread[-1]
    past = _past(last, journal, _SHOWN_OF_AN_ATTEMPT)
    named = (
        shown if shown.script else replace(shown, label=str(last.places.get(shown.trial.input, "")))
        for shown in (*past.inputs[:1], *map(_in_short, past.inputs[1:]))
    )
    problems = past.problems + (_NOTHING_TO_DEBUG,) * bool(last.queries)
    result = PastAttempt("", problems, (), tuple(named), past.others)
    told = Briefing(
        history=(result,) if result.problems or result.inputs else (),
        observations=tuple(filter(None, [last.observed])),
        answers=last.answers,
    )
    if isinstance(task, AskQueries):
        return replace(told, seed=whole_briefing(task, journal).seed)
    has_moved = state.progress_at > last.started
    return replace(
        told,
        examples=_shown(journal, *_closer(task.examples, thread, state)),
        unreached=_unreached(state) if has_moved else (),
        survivors=_survivors(state),
        calls_left=_calls_left(state),
    )


def _survivors(state: State) -> tuple[str, ...]:
    return tuple(map(str, state.mutants.survivors[:_SURVIVORS]))


def _calls_left(state: State) -> int | None:
    return None if state.settings.max_calls is None else int(state.calls_left)


def _own_tests(state: State) -> tuple[str, ...]:
    """The project's passing tests near the change, each with its place, for a look-up."""
    suite = state.suite
    if not (suite.listed and (result := suite.result)):
        return ()
    passing, places = (
        {t.name for t in result.tests if t.standing == "passes"},
        suite.listed.definitions,
    )
    return tuple(
        f"{name}, at {at.path}:{at.first_line}-{at.last_line}" if (at := places.get(name)) else name
        for name in suite.near_cases
        if name in passing
    )[:_OWN_TESTS]


def _in_short(shown: Shown) -> Shown:
    """Leaves out the lines that ran, where the changed ones or the turning point tell enough."""
    sides = {
        side: replace(run, nearby=()) if run.reached or run.turned_away else run
        for side, run in shown.trial.sides.items()
    }
    return replace(shown, trial=replace(shown.trial, sides=sides))


def _closer(examples: Sequence[str], thread: Sequence[Attempt], state: State) -> list[str]:
    """The examples that get further than all that the conversation holds."""
    trials = state.corpus.trials
    seen = [i for attempt in thread for i in attempt.inputs]
    seen += [i for a in thread if isinstance(a.task, Generate) for i in a.task.examples]
    best = max((closeness(trials[i]) for i in seen if i in trials), default=())
    return [i for i in examples if i in trials and closeness(trials[i]) > best]


def _unreached(state: State) -> tuple[tuple[Side, Line], ...]:
    lines = state.subject.executable_targets()
    done = state.corpus.witnesses.keys() | state.corpus.needs_no_search
    return tuple(line for line in lines if line not in done)


def _past(attempt: Attempt, journal: Journal, most: int) -> PastAttempt:
    state, corpus = journal.state, journal.state.corpus
    ranked = sorted(dict.fromkeys(i for i in attempt.inputs if i in corpus.trials), key=corpus.rank)
    # Of a script's family the closest few tell enough.
    families: dict[str, list[str]] = {}
    for input_id in ranked:
        families.setdefault(corpus.inputs[input_id].script or input_id, []).append(input_id)
    for family in families.values():
        family.sort(key=lambda i: i not in state.assessing)
    shown = [i for family in families.values() for i in family[:_SHOWN_OF_A_SCRIPT]][:most]
    errors = (state.script_errors.get(script) for script in attempt.scripts)
    return PastAttempt(
        reasoning=prose(attempt.reply)[:_REASONING_CHARACTERS],
        problems=tuple(filter(None, (attempt.problem, *attempt.refusals, *errors))),
        scripts=tuple(state.scripts[script].source for script in attempt.scripts),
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
            script=state.script_of(input_id),
            claim=state.corpus.claims.get(input_id),
            opinion=state.opinion_of(state.corpus.trials[input_id]),
        )
        for input_id in input_ids
        if input_id in state.corpus.trials
    )
