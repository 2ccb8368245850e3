"""The Executor: finds tests, runs and minimises them, runs scripts and answers look-ups."""

import functools
import time
from functools import cached_property

from msgspec.structs import replace

from linehound import events
from linehound.actors import jobs
from linehound.actors.messages import Brief, Result
from linehound.actors.shared.discovering import Discoverer
from linehound.actors.shared.mutating import MutantBench
from linehound.actors.shared.program import Fetch, ProgramActor
from linehound.runtime.discover.seeds import most_relevant
from linehound.runtime.exchanges.rounds import ExchangeRounds
from linehound.runtime.exchanges.search import NoExchanges
from linehound.runtime.execute.allocations import telling_failures
from linehound.runtime.execute.minimiser import minimise
from linehound.runtime.execute.testbench import Known, Testbench
from linehound.runtime.llm.grounds import checked
from linehound.runtime.llm.lookups import answer
from linehound.runtime.llm.proposals import tests_of_script
from linehound.runtime.llm.scripts import run_script
from linehound.runtime.sequences.search import NoSequences, SequenceSearch
from linehound.runtime.vary.script_search import ScriptSearch
from linehound.runtime.vary.trying import Variations
from linehound.verdicts import Claim

# A batch is handed back after this long, so that a kill loses little and urgent inputs get a turn.
_BATCH_SECONDS = 1.0


class Executor(ProgramActor[jobs.ExecutorJob]):
    def __init__(self, brief: Brief, fetch: Fetch) -> None:
        super().__init__(brief, fetch)
        self._bench = Testbench(self.subject, self.builds, self.settings)
        self._discoverer = Discoverer(self.subject, self.builds, self.settings)
        self._checked = functools.cache(
            functools.partial(checked, message=self.subject.message, builds=self.builds)
        )
        self._exchanges = ExchangeRounds(self.subject, self.builds, self.settings)
        self._sequences: SequenceSearch | None = None
        self._scripts: ScriptSearch | None = None
        self._mutants = MutantBench(self.subject, self.builds, self.settings)
        self._has_judged = self._has_told_of_plain_path = False

    def perform(self, job: jobs.ExecutorJob, result: Result) -> None:
        match job:
            case jobs.ExecuteJob():
                self._execute(job, result)
            case jobs.FindJob():
                self._discoverer.find(job, result)
            case jobs.SuiteJob():
                self._discoverer.run(job, result)
            case jobs.MutantsJob():
                self._mutants.perform(job, result)
            case jobs.ScriptJob():
                self._run_script(job, result)
            case jobs.LookUpJob():
                self._look_up(job, result)
            case jobs.MinimiseJob():
                self._minimise(job, result)
            case jobs.SequencesJob():
                self._vary_sequences(job, result)
            case jobs.VaryJob():
                self._vary(job, result)
            case jobs.VaryScriptsJob():
                self._vary_scripts(job, result)
            case jobs.ExchangesJob():
                self._vary_exchanges(job, result)
            case jobs.AllocationsJob():
                functions = self.subject.allocating
                for test in telling_failures(self._bench, job.test, functions, job.seconds):
                    result.add(test, self.usual, "allocation", job.task_id)

    def close(self) -> None:
        self._bench.close()
        self._discoverer.close()
        self._exchanges.close()
        self._mutants.close()
        if self._sequences:
            self._sequences.close()
        if self._scripts:
            self._scripts.close()

    def _execute(self, job: jobs.ExecuteJob, result: Result) -> None:
        lines = set(job.known_lines)

        @functools.cache
        def known(claim: Claim | None, is_example: bool) -> Known:
            """What other tests have shown confirms no claim, and none of the project's examples."""
            keys = job.keys_of_examples if is_example else job.known_keys
            mark = claim.mark if claim else ""
            return Known({k.removesuffix(mark) for k in keys if k.endswith(mark)}, lines)

        # The first verdict waits for no other.
        deadline = time.monotonic() + _BATCH_SECONDS * self._has_judged
        self._has_judged = True
        for input_id, test in job.tests.items():
            claim = job.claims.get(input_id)
            confirmed = known(claim, input_id in job.examples)
            trial = self._bench.prove(
                test,
                confirmed,
                at_a_glance=input_id in job.at_a_glance,
                may_wait=input_id in job.may_wait,
            )
            if claim and trial.finding == "difference":
                trial = trial.about(self._checked(claim))
            # A test keeps the id under which the log knows it.
            result.events.append(events.TrialFinished(trial=replace(trial, input=input_id)))
            troubles = (run.trouble for run in trial.sides.values() if not run.failure)
            if not test.is_generated and (trouble := next(filter(None, troubles), "")):
                result.events.append(
                    events.Notice(text=f"In the test that starts {test.programs[0]}: {trouble}")
                )
            if (trial.confirmed and trial.outcome == "bug") or time.monotonic() > deadline:
                break
        if (why := self._bench.sides.why_not_forking()) and not self._has_told_of_plain_path:
            self._has_told_of_plain_path = True
            text = f"The program is started anew for each input, which is slower: {why}."
            result.events.append(events.Notice(text=text))

    def _vary_sequences(self, job: jobs.SequencesJob, result: Result) -> None:
        try:
            search = self._sequences or SequenceSearch(self.subject, self.builds, self.settings)
        except NoSequences as reason:
            result.problem = str(reason)
            return
        self._sequences, seed = search, self.settings.seed + job.task.round
        for test in search.run(job.task.seconds, seed, job.known_lines):
            result.add(test, self.usual, "sequence", job.task_id)
        result.problem = search.why_spent

    def _vary_exchanges(self, job: jobs.ExchangesJob, result: Result) -> None:
        try:
            for test in self._exchanges.run(job.task, job.seeds, job.known_lines):
                result.add(test, self.usual, "exchange", job.task_id)
        except NoExchanges as trouble:
            result.problem = str(trouble)
            result.events.append(events.Notice(text=f"The server is not fuzzed. {trouble}"))

    def _run_script(self, job: jobs.ScriptJob, result: Result) -> None:
        script = job.script
        files, error = run_script(script.source, self.settings.sandbox)
        # A failed script had only opened its empty files, and they would look like a success.
        written = {name: content for name, content in files.items() if content or not error}
        tests, refusals = tests_of_script(script, written, self.subject, self.settings)
        for label, test in tests.items():
            result.add(test, self.usual, "script", job.task_id, label, script.id)
        error = "\n".join(filter(None, (error, *refusals))) or None
        result.events.append(events.ScriptRan(id=script.id, error=error))

    def _look_up(self, job: jobs.LookUpJob, result: Result) -> None:
        side = self.subject.listed_side(self.settings.goal)
        answers = {q: answer(q, self.subject, self.builds, side) for q in job.task.questions}
        result.events.append(events.LookedUp(asked_in=job.task.asked_in, answers=answers))

    @cached_property
    def _variations(self) -> Variations:
        return Variations(self._bench, self.subject, self.builds["after"], self.settings)

    def _vary(self, job: jobs.VaryJob, result: Result) -> None:
        found, left = self._variations.telling(job.task, job.test, job.trial, job.others, job.known)
        for each in found:
            result.add(each.test, self.usual, "variation", job.task_id, each.technique)
        result.events.append(events.Varied(job.task.input, left))

    def _vary_scripts(self, job: jobs.VaryScriptsJob, result: Result) -> None:
        ranked = functools.partial(most_relevant, subject=self.subject)
        given = self._bench, self.subject, self.builds, self.settings, ranked
        self._scripts = search = self._scripts or ScriptSearch(*given)
        seed = self.settings.seed + job.task.round
        for script in search.run(job.seeds, job.task.seconds, seed, job.known):
            if script.label:
                result.add(script.test, self.usual, "repository", job.task_id, script.label)
            else:
                result.add(script.test, self.usual, "variation", job.task_id, "excerpts")
        if search.is_spent:
            result.problem = "no test script is left to vary"

    def _minimise(self, job: jobs.MinimiseJob, result: Result) -> None:
        if found := minimise(self._bench, job.test, job.trial, job.task.seconds, job.is_upheld):
            smaller, trial = found
            result.add(smaller, self.usual, "minimiser", job.task_id)
            result.events.append(events.Minimised(original=job.task.input, trial=trial))
