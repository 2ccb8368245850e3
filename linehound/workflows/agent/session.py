"""One run, whose builds and sandboxes stay open while an agent works on a change."""

import asyncio
import contextlib
from collections.abc import Sequence

from msgspec.structs import replace

from linehound import events
from linehound.actors.control.agent_search import AgentSearch
from linehound.actors.local import cores_for, thread_pools
from linehound.actors.messages import Launch, Result
from linehound.errors import LinehoundError, ToolError, UsageError
from linehound.policies.agent import SPARE_EXECUTORS, AgentFuzzing, minimise, search_unaided
from linehound.policies.families import can_seed
from linehound.runtime.llm.quoting import sentence
from linehound.state import Attempt
from linehound.storage.folder import Folder
from linehound.targets import Side
from linehound.tasks import AskQueries, Generate, Query, Stop
from linehound.workflows.agent.answers import Answers
from linehound.workflows.agent.drafts import Draft, accept
from linehound.workflows.agent.kept import Kept
from linehound.workflows.agent.reports import Reports

_REPORT_SECONDS = 5.0
_UNJUDGED = "That is the agent's own opinion, which no judge has checked."


class Session:
    """Each method answers in words for a model. Calls may overlap, in one event loop."""

    def __init__(self, launch: Launch, kept: Kept) -> None:
        assert launch.started
        self.folder, self.settings = Folder(launch.folder), launch.started.settings
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.folder.claimed(fresh=True))
            cores = cores_for(self.settings)
            pools = stack.enter_context(thread_pools(cores + SPARE_EXECUTORS))
            self._search = AgentSearch(launch, pools)
            self._search.share({"executor": cores, "mutator": cores, "debugger": 1})
            self._reports = Reports(self._search.journal, self.folder)
            stack.callback(self._reports.finish)
            stack.callback(self._search.end, "the agent is done")
            self._cleanup = stack.pop_all()
        self._state = self._search.state
        self._kept = kept.carried_to(self._state.subject, self.settings)
        self._answers = Answers(self._search.journal, self.folder, self._kept, self._is_searching)
        self._may_search = False
        self._searching: asyncio.Task[None] | None = None
        self._fuzzing: AgentFuzzing | None = None

    def close(self) -> Kept:
        with self._cleanup:
            return self._kept.with_run(self._search.journal, self.folder)

    def can_stand_for(self, launch: Launch) -> bool:
        started, own = launch.started, self._state.started
        assert started
        is_same = (started.subject, started.settings) == (own.subject, own.settings)
        return is_same and not self._search.has_failed

    def progress(self) -> str:
        return self._answers.progress()

    async def begin(self, may_search: bool) -> None:
        """Run the kept tests, and start the search."""
        await self._search.begin()
        if self._kept.tests and not self._state.attempts:
            await self._run_kept_tests()
        self._may_search = may_search
        await self._settle()

    def briefing(self) -> str:
        return self._answers.briefing()

    def retested(self) -> str:
        return self._answers.retested()

    async def try_tests(self, drafts: list[Draft]) -> str:
        written: list[events.Event] = []

        def reply(task_id: int) -> Result:
            result = accept(drafts, task_id, self._state.subject, self.settings)
            written.extend(result.events)
            return result

        task = Generate(style="hound", candidates=len(drafts))
        attempt = await self._search.follow_up(task, "the agent tries tests", reply)
        await self._settle(minimises=self._has_new_finding(attempt))
        return self._answers.tried(written, attempt)

    async def uphold(self, test: str, reason: str, severity: events.Severity) -> str:
        """The agent may be the change's author, so its word can raise a doubt but clear none."""
        trial = self._state.corpus.trials[self._named(test)]
        finding = self._state.corpus.findings.get(trial.key or "")
        if not (finding and finding.signature and finding.finding == "difference"):
            raise UsageError("That test shows no confirmed difference, and so needs no opinion.")
        if not finding.claim and finding.input != trial.input:
            raise UsageError(
                "That test is grouped with others that differ alike. Try it again with a `claim`."
            )
        said = f"{sentence(reason).removesuffix('.')}. {_UNJUDGED}"
        self._search.record(events.Assessed(finding.signature, "suspicious", said, None, severity))
        await self._settle()
        return self._answers.news()

    async def look_up(self, questions: Sequence[str]) -> str:
        attempt = await self._search.follow_up(
            Generate(style="hound"),
            "the agent asks about the code",
            lambda task_id: Result(events=[events.QuestionsAsked(task_id, tuple(questions))]),
        )
        return self._answers.looked_up(attempt)

    async def debug(self, test: str, queries: Sequence[Query], side: Side | None) -> str:
        listed = self._state.subject.listed_side(self.settings.goal)
        attempt = await self._search.follow_up(
            AskQueries(input=self._named(test), side=side or listed),
            "the agent asks the debugger",
            lambda task_id: Result(events=[events.QueriesProposed(task_id, tuple(queries))]),
        )
        return self._answers.observed(attempt)

    async def fuzz(self, test: str, seconds: float, file: str | None) -> str:
        state, input_id = self._state, self._named(test)
        own = AgentFuzzing.begin(state, input_id, self._file_to_fuzz(input_id, file), seconds)
        executions, pioneers = state.usage.executions, len(state.corpus.pioneers)
        self._fuzzing, replaced = own, Stop("the agent has another test fuzzed")
        try:
            await self._search.work(lambda s: own.decide(s) if self._fuzzing is own else replaced)
        finally:
            self._fuzzing = None if self._fuzzing is own else self._fuzzing
        problems = [lane.problem for lane in own.lanes(state).values() if lane.problem]
        await self._settle(minimises=not own.known.issuperset(state.corpus.findings))
        return self._answers.fuzzed(
            state.usage.executions - executions, problems, state.corpus.pioneers[pioneers:]
        )

    async def status(self, awaits_search: bool) -> str:
        while awaits_search and self._searching and self._is_searching():
            await asyncio.shield(self._searching)
        self._search.raise_fault()
        return self._answers.status(await self._reports.write())

    async def folders_to_export(self) -> tuple[Folder, ...]:
        """Once a fault is fixed, only the run that exposed it can prove a test for it."""
        folders = self._kept.exposing(self._state, self.folder) or (self.folder,)
        if self.folder in folders and not self._search.has_failed:
            await self._search.work(minimise)
        return folders

    async def _run_kept_tests(self) -> None:
        await self._search.follow_up(
            Generate(style="hound", candidates=len(self._kept.tests)),
            "the tests from before an edit run again",
            lambda task_id: self._kept.proposed(task_id, self._state.subject),
        )
        for input_id, kept in self._kept.tests.items():
            now = self._state.corpus.trials.get(input_id)
            if kept.opinion and now and now.signature and kept.fate(now) == "open":
                self._search.record(replace(kept.opinion, signature=now.signature))

    def _has_new_finding(self, attempt: Attempt) -> bool:
        return any(trial.input in attempt.inputs for trial in self._state.corpus.findings.values())

    async def _settle(self, minimises: bool = False) -> None:
        """After each call the search goes on, since the agent's tests may give it a new start."""
        if minimises:
            await self._search.work(minimise)
        await self._reports.refresh()
        if self._may_search and not self._is_searching():
            self._searching = asyncio.create_task(self._search_unaided())
            # It ends at once if it has nothing to do, and the answer is to say so.
            await asyncio.sleep(0)

    def _is_searching(self) -> bool:
        return bool(self._searching and not self._searching.done())

    async def _search_unaided(self) -> None:
        first_task = self._state.next_task_id
        reporting = asyncio.create_task(self._keep_reporting())
        # The agent hears of a fault at its next call.
        with contextlib.suppress(LinehoundError):
            try:
                await self._search.work(lambda state: search_unaided(state, not self._fuzzing))
            finally:
                reporting.cancel()
            if self._state.next_task_id > first_task:
                await self._search.work(minimise)
                await self._reports.write()

    async def _keep_reporting(self) -> None:
        while True:
            await asyncio.sleep(_REPORT_SECONDS)
            await self._reports.refresh()

    def _named(self, test: str) -> str:
        found = [input_id for input_id in self._state.corpus.trials if input_id.startswith(test)]
        if not test or len(found) != 1:
            raise UsageError(
                f"{test!r} names no test of this run. Give an id as `try_tests` or `fuzz` shows it."
            )
        return found[0]

    def _file_to_fuzz(self, input_id: str, file: str | None) -> str:
        state = self._state
        if "mutator" not in state.slots:
            raise ToolError("AFL++ is not installed. Install it: apt-get install afl++")
        if state.corpus.inputs[input_id].has_server:
            raise UsageError("AFL++ cannot talk to a server. Write more messages as tests instead.")
        files = state.corpus.inputs[input_id].mutable_files
        if not files:
            raise UsageError(
                "That test has no data to mutate. Give it an input or a file that is not empty, "
                "or write a harness."
            )
        if file is not None and file not in files:
            raise UsageError(f"{file!r} cannot be mutated. That test offers: {', '.join(files)}.")
        if not any(can_seed(state, side, input_id) for side in state.subject.sides):
            raise UsageError(
                "That test fails, hangs or does not compile on both sides, and AFL++ cannot start "
                "from it. Choose one that runs to its end."
            )
        return file or files[0]
