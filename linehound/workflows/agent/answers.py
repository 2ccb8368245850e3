"""What an agent is told. The briefing and a test's result are those that a model gets."""

from collections.abc import Callable, Container, Iterator, Sequence

from linehound import events
from linehound.actors.control.journal import Journal
from linehound.phrases import count, fenced, some_of, tallied
from linehound.prompts import render
from linehound.report import project_tests, wording
from linehound.report.answers import answers
from linehound.report.model import Result
from linehound.report.text import one_line
from linehound.runtime.llm.briefing import Shown, result_text
from linehound.state import Attempt
from linehound.storage.folder import Folder
from linehound.storage.stored import StoredRun
from linehound.summary import Summary, status_of, summarise
from linehound.suspicion import doubt_about
from linehound.verdicts import Trial
from linehound.workflows.agent import briefing
from linehound.workflows.agent.kept import Fate, Kept

_SHOWN_OF_MANY, _SHOWN_FINDINGS, _SHOWN_FRAMES, _SHOWN_REASONS = 2, 3, 8, 6
_ID_LENGTH = 10
_FATES: dict[Fate, str] = {
    "open": "NOT FIXED",
    "unknown": "NOT SHOWN FIXED, as it does not compile or its program is gone",
    "differs": "no longer fails, but the sides still differ",
    "fixed": "FIXED, and both sides now behave the same",
}
_UNJUDGED = (
    "No judge is at hand, so this does not count yet. Try to refute it: is the difference "
    "intended, is the test a misuse, or is the behaviour unspecified? If it stands, call `uphold`."
)


def nothing_to_test(run: StoredRun) -> str:
    notes = run.state.notices
    verdict = "Outcome: nothing-to-test. The sides differ in nothing that is compiled."
    return joined(verdict, *map(note, notes))


class Answers:
    """Each finding, mutant and notice is told once, and again by `briefing` and `status`."""

    def __init__(
        self, journal: Journal, folder: Folder, kept: Kept, is_searching: Callable[[], bool]
    ) -> None:
        self._journal, self._state, self._folder = journal, journal.state, folder
        self._kept, self._is_searching = kept, is_searching
        self._told: set[str] = set()

    def progress(self) -> str:
        status = status_of(self._state)
        done = f"{count(status.trials, 'test')} compared, {status.executions:,} fuzzed"
        return f"After {status.seconds:.0f} s: {done}, outcome {status.outcome}."

    def briefing(self) -> str:
        subject, settings = self._state.subject, self._state.settings
        self._told.clear()
        return self.news(
            f"The run's folder is {self._folder}",
            briefing.instructions(subject, settings),
            *self._fates(),
            *briefing.chapters(subject, settings),
        )

    def retested(self) -> str:
        fates = list(self._fates()) or ["No test was kept from before the edit."]
        return self.news(f"The run's folder is {self._folder}", *fates)

    def status(self, result: Result) -> str:
        """What the reports say, but for their advice, which is about the command line."""
        sections = {
            answer.question: [sentence.text for sentence in answer.sentences]
            for answer in answers(result)
            if answer.question not in ("Why", "Next")
        }
        sections["The project's tests that broke"] = [
            "\n".join([title, *details]) for title, details in project_tests.regressions(result)
        ]
        sections["Notes on the project's tests"] = project_tests.notes(result)
        listed = [
            f"# {title}\n" + fenced("\n".join(rows)) for title, rows in sections.items() if rows
        ]
        self._told.clear()
        return self.news(*self._fates(), *listed, most_findings=None)

    def news(
        self, *parts: str, most_findings: int | None = _SHOWN_FINDINGS, above: Container[str] = ()
    ) -> str:
        """The verdict, the parts, and all that is new. The parts show the tests `above`."""
        state, summary = self._state, summarise(self._state)
        findings = [f.trial for f in summary.findings if f.key not in self._told]
        shown = findings[:most_findings]
        mutants = [text for text in map(str, state.mutants.survivors) if text not in self._told]
        notices = [text for text in state.notices if text not in self._told]
        self._told.update(state.corpus.findings, mutants, notices)
        rest = len(findings) - len(shown)
        missed = "# Mutants that no test has noticed. Write tests that these slips would change"
        return joined(
            "\n".join(self._verdict(summary)),
            *map(note, notices),
            *parts,
            *(self._finding(trial, trial.input in above) for trial in shown),
            f"`status` has {count(rest, 'more finding')}." * bool(rest),
            (f"{missed}\n" + fenced("\n".join(mutants))) * bool(mutants),
        )

    def tried(self, written: Sequence[events.Event], attempt: Attempt) -> str:
        parts = []
        for number, event in enumerate(written, 1):
            match event:
                case events.InputAdded():
                    parts.append(self._result(f"# Test {number}", event.id, with_files=False))
                case events.Screened(refusal=str(refusal)):
                    parts.append(f"# Test {number} was refused\n{fenced(refusal)}")
                case events.ScriptAdded():
                    parts += self._generated(number, event.id, attempt)
        above = {event.id for event in written if isinstance(event, events.InputAdded)}
        return self.news(*parts, above=above)

    def looked_up(self, attempt: Attempt) -> str:
        answers = attempt.answers.items()
        return joined(*(render("answer", question=q, answer=answer) for q, answer in answers))

    def observed(self, attempt: Attempt) -> str:
        if not attempt.observed:
            return self.news("gdb gave no answer.")
        _, _, values = render("values", observed=attempt.observed).partition("\n")
        return joined(values)

    def fuzzed(self, executions: int, problems: Sequence[str], pioneers: Sequence[str]) -> str:
        parts = [f"AFL++ ran {count(executions, 'input')}."]
        parts += (f"A fuzzer ended early:\n{fenced(text)}" for text in dict.fromkeys(problems))
        if self._told.issuperset(self._state.corpus.findings):
            closest = sorted(pioneers, key=self._state.corpus.rank)[:_SHOWN_OF_MANY]
            parts.append("It has no new finding" + ("." if closest else ", and ran no new line."))
            parts += (self._result("# It got further with this", found) for found in closest)
        return self.news(*parts)

    def _fates(self) -> Iterator[str]:
        """What has become of the tests and the faults from before an edit."""
        trials, tests = self._state.corpus.trials, self._kept.tests
        rows, unfixed = [], []
        for input_id, kept in tests.items():
            if kept.fault:
                fate, name = kept.fate(trials.get(input_id)), input_id[:_ID_LENGTH]
                failure = kept.fault.failure
                was = failure.signature if failure else "a difference"
                rows.append(one_line(f"id {name}, which showed {was}: {_FATES[fate]}."))
                unfixed += [input_id] * (fate != "fixed" and input_id in trials)
        others = (i for i in tests if not tests[i].fault)
        if tally := tallied(trials[i].outcome if i in trials else "not run" for i in others):
            rows.append(f"Of the tests that showed no fault, the outcomes are now: {tally}.")
        rows += self._broken_cases()
        if rows:
            yield "# The tests from before the edit, run again\n" + fenced("\n".join(rows))
        for input_id in unfixed[:_SHOWN_OF_MANY]:
            yield self._result("## What is left", input_id, with_files=False)

    def _broken_cases(self) -> Iterator[str]:
        suite = self._state.suite.result
        standings = {test.name: test.standing for test in (suite.tests if suite else ())}
        for name in self._kept.broken_cases:
            now = standings.get(name, "it has not run yet, and `status` will tell")
            yield one_line(f"The project's test {name} was broken. Now: {now}.")

    def _generated(self, number: int, script: str, attempt: Attempt) -> Iterator[str]:
        corpus = self._state.corpus
        ran = filter(corpus.trials.__contains__, dict.fromkeys(attempt.inputs))
        made = [input_id for input_id in ran if corpus.inputs[input_id].script == script]
        tally = tallied(corpus.trials[i].outcome for i in made)
        yield f"# Test {number}, a generator, gave {tally or 'no new test'}"
        if error := self._state.script_errors.get(script):
            yield fenced(error)
        for input_id in sorted(made, key=corpus.rank)[:_SHOWN_OF_MANY]:
            label = one_line(corpus.inputs[input_id].label)
            yield self._result(f"## Its file {label!r}", input_id, with_files=False)

    def _result(self, title: str, input_id: str, *, with_files: bool = True) -> str:
        if not (trial := self._state.corpus.trials.get(input_id)):
            return f"{title}: the fuzzer has tried it, and it showed nothing new."
        return f"{title}: {self._standing(trial)}\n{self._shown(trial, with_files)}"

    def _standing(self, trial: Trial) -> str:
        words = f"id {trial.input[:_ID_LENGTH]}, outcome {trial.outcome}"
        if not trial.finding:
            return words
        words += f" ({wording.KINDS[trial.finding].lower()})"
        if trial.confirmed:
            return f"{words}, {wording.confirmation(trial)}"
        known = self._state.corpus.findings.get(trial.key or "")
        return f"{words}, the finding of {known.input[:_ID_LENGTH]} again" if known else words

    def _shown(self, trial: Trial, with_files: bool) -> str:
        state, info = self._state, self._state.corpus.inputs[trial.input]
        test = self._journal.test(trial.input)
        claim = trial.claim or state.corpus.claims.get(trial.input)
        shown = Shown(trial, test, info.sizes, info.origin, info.label, None, claim)
        return result_text(shown, with_files, state.subject, state.settings, "hound", True)

    def _finding(self, trial: Trial, is_shown_above: bool) -> str:
        is_minimal = trial.input in self._state.shrunk
        title = "# New finding" + ", minimised" * is_minimal
        frames = trial.failure.project_frames[:_SHOWN_FRAMES] if trial.failure else []
        stack = "\n".join(f"{frame.function} {frame.line}" for frame in frames)
        doubt, quotes = doubt_about(self._state, trial), trial.claim.quotes if trial.claim else ()
        unfound = [repr(quote.text) for quote in quotes if not quote.place]
        parts = [
            f"{title}: {self._standing(trial)}",
            "" if is_shown_above else self._shown(trial, with_files=True),
            stack and f"The failure's stack:\n{fenced(stack)}",
            doubt or wording.caveat_of(trial, self._state.subject.work),
            f"The project does not hold these quotes: {some_of(unfound)}" * bool(unfound),
            _UNJUDGED * bool(trial.claim and not doubt),
        ]
        return "\n".join(filter(None, parts))

    def _verdict(self, summary: Summary) -> Iterator[str]:
        verdict, reasons, evidence = summary.conclusion
        yield f"Verdict so far: {verdict}" + f", on {evidence} evidence" * bool(evidence)
        # Those reasons speak of a search that is over.
        if not (verdict == "inconclusive" and self._is_searching()):
            yield from map(one_line, reasons[:_SHOWN_REASONS])
        yield f"So far {summary.reached} of {summary.executable} changed lines have run."
        if self._is_searching():
            left = max(0.0, self._state.settings.budget - self._state.seconds)
            yield f"The project's tests and a search go on, for up to {left:.0f} s: see `status`."


def note(text: str) -> str:
    return f"Note: {one_line(text)}"


def joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
