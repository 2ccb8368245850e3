"""Packs a task with everything that its worker needs to know."""

from itertools import accumulate

from msgspec.structs import replace

from linehound import tasks
from linehound.actors import jobs
from linehound.actors.control.briefings import news, whole_briefing
from linehound.actors.control.journal import Journal
from linehound.actors.messages import Allowance
from linehound.corpus import InputInfo
from linehound.errors import UsageError
from linehound.runtime.fuzz.parts import part_of
from linehound.runtime.llm.opinions import Case
from linehound.runtime.llm.quoting import test_text
from linehound.state import State
from linehound.tasks import Role, Task
from linehound.tests import MAX_TEST_BYTES, parse_steps
from linehound.verdicts import Trial

# The judge is also asked after the budget has ended.
_JUDGE_PATIENCE = 60.0
# A last try must have its answer before the budget ends.
_LAST_TRY_SECONDS = 2.0
_MAX_SCRIPT_BYTES = 256 << 10
_UNCHOSEN = ("repository", "literal", "declaration", "fuzzer")


def pack(
    head: tuple[str, bytes, Role, int, Allowance], task: Task | None, journal: Journal, is_new: bool
) -> jobs.Job:
    """Every job begins with `head`. A worker that `is_new` has none of the lane's seeds."""
    state, corpus = journal.state, journal.state.corpus

    def trial(input_id: str) -> Trial:
        return corpus.trials.get(input_id) or corpus.covering[input_id]

    match task:
        case None:
            return jobs.ReadyJob(*head)
        case tasks.Execute():
            # A task that is tried again may have run some of its inputs already.
            left = [i for i in task.inputs if i in corpus.in_flight]
            # Large ones go a few at a time, and the rest is put back.
            totals = accumulate(corpus.inputs[i].size for i in left)
            left = left[: max(1, sum(total <= MAX_TEST_BYTES for total in totals))]
            unchosen = frozenset(i for i in left if corpus.inputs[i].origin in _UNCHOSEN)
            return jobs.ExecuteJob(
                *head,
                tests={i: journal.test(i) for i in left},
                at_a_glance=unchosen,
                may_wait=unchosen - corpus.put_off,
                known_keys=tuple(corpus.findings),
                known_lines=tuple(corpus.witnesses),
                claims={i: corpus.claims[i] for i in left if i in corpus.claims},
                examples=frozenset(i for i in left if state.tally.is_example(corpus.inputs[i])),
                keys_of_examples=tuple(
                    key
                    for key, shown in corpus.findings.items()
                    if shown.finding != "difference" or key in state.tally.examples
                ),
            )
        case tasks.FindTests():
            added = (state.starts.samples[i] for i in task.samples)
            samples = tuple((each.origin, each.label, journal.content(each.id)) for each in added)
            return jobs.FindJob(*head, task, samples)
        case tasks.ListCases() | tasks.RunCases():
            return jobs.SuiteJob(*head, task)
        case tasks.ConfirmCase():
            return jobs.SuiteJob(*head, task, state.suite.trials[task.case][-1])
        case tasks.MakeMutants():
            return jobs.MutantsJob(*head, task)
        case tasks.TryMutant():
            inputs = {} if task.are_cases else {i: journal.test(i) for i in task.tests}
            return jobs.MutantsJob(*head, task, state.mutants.written, inputs)
        case tasks.RunScript():
            return jobs.ScriptJob(*head, state.scripts[task.script])
        case tasks.LookUp():
            return jobs.LookUpJob(*head, task)
        case tasks.Minimise():
            shown = trial(task.input)
            opinion = state.opinion_of(shown)
            is_upheld = bool(opinion and opinion.severity)
            return jobs.MinimiseJob(*head, task, journal.test(task.input), shown, is_upheld)
        case tasks.VarySequences():
            return jobs.SequencesJob(*head, task, tuple(corpus.witnesses))
        case tasks.VaryExchanges():
            known = tuple(corpus.witnesses)
            return jobs.ExchangesJob(*head, task, tuple(map(journal.test, task.seeds)), known)
        case tasks.VaryScripts():
            plain = (i for i in corpus.seeds if _may_be_a_script(corpus.inputs[i]))
            labelled = tuple((corpus.inputs[i].label, journal.test(i)) for i in plain)
            return jobs.VaryScriptsJob(*head, task, labelled, (*corpus.lines_run, *corpus.findings))
        case tasks.FailAllocations():
            return jobs.AllocationsJob(*head, journal.test(task.input), task.seconds)
        case tasks.Vary():
            seen = (corpus.inputs[i] for i in corpus.seeds)
            texts = dict.fromkeys(info.command for info in seen if info.origin == "repository")
            return jobs.VaryJob(
                *head,
                task,
                journal.test(task.input),
                trial(task.input),
                tuple(parse_steps(text)[-1] for text in texts if text),
                (*corpus.lines_run, *corpus.findings),
            )
        case tasks.Fuzz() if state.lanes[task.lane].is_closed:
            return jobs.LastHarvestJob(*head, task.lane)
        case tasks.Fuzz():
            lane = state.lanes[task.lane]
            seeds = dict.fromkeys((*lane.seeds, *lane.finds) if is_new else task.seeds)
            if not (first := next(iter(lane.seeds), None)):
                raise UsageError("The policy began a round of fuzzing with no seed.")
            test, name = journal.test(first), task.file or corpus.inputs[first].likeliest_file
            if part_of(test, name) is None:
                raise UsageError(f"The policy asked to fuzz a test that has no file {name}.")
            contents = filter(None, (part_of(journal.test(i), name) for i in seeds))
            run = corpus.lines_run if is_new or not lane.has_begun else ()
            judged = tuple((*each, state.tally.runs_of_line[each]) for each in run)
            return jobs.FuzzJob(*head, task, test, name, tuple(contents), judged)
        case tasks.Debug():
            return jobs.DebugJob(*head, task, journal.test(task.input))
        case tasks.Generate() | tasks.AskQueries():
            briefing = whole_briefing(task, journal)
            job = jobs.GenerateJob(*head, task, briefing)
            if thread := state.thread(task.follows):
                calls = tuple(attempt.call for attempt in thread if attempt.call)
                return replace(job, thread=calls, news=news(task, thread, journal))
            return job
        case tasks.Assess():
            tests = {i: state.subject.completed(journal.test(i)) for i in task.inputs}
            cases = (Case(test, trial(i), state.script_of(i)) for i, test in tests.items())
            return jobs.AssessJob(*head, tuple(case for case in cases if case.trial.signature))
        case tasks.Screen():
            if task.kind == "program":
                task = replace(task, text=test_text(journal.test(task.text)))
            return jobs.ScreenJob(*head, task)


def allowance(state: State, role: Role, seconds: float) -> Allowance:
    """`seconds` are left until the task's deadline."""
    if role not in tasks.MODEL_ROLES:
        return Allowance(seconds=seconds)
    settings, usage = state.settings, state.usage
    left = settings.budget - state.seconds - _LAST_TRY_SECONDS
    return Allowance(
        None if settings.max_tokens is None else settings.max_tokens - usage.billed_tokens,
        None if settings.max_cost is None else settings.max_cost - usage.billed_cost,
        max(left, _JUDGE_PATIENCE) if role == "judge" else left,
    )


def _may_be_a_script(info: InputInfo) -> bool:
    is_read = bool(info.mutable_files) and not info.has_source
    return info.origin == "repository" and is_read and info.size <= _MAX_SCRIPT_BYTES
