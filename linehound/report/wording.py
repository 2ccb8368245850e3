"""The sentences about a run that all reports share, so that they say the same."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from linehound.conclusion import Verdict
from linehound.events import Origin
from linehound.phrases import count
from linehound.report import model, project_tests
from linehound.report.model import FindingResult, Result
from linehound.report.text import duration, price
from linehound.summary import EXIT_LEVEL_NOT_MET
from linehound.targets import Work, other_side, side_names, with_side_names
from linehound.verdicts import Channel, FindingKind, Trial

Tone = Literal["bad", "good", "notable", "quiet"]

KINDS: dict[FindingKind, str] = {
    "regression": "Regression",
    "fixed": "Fixed failure",
    "difference": "Difference",
    "new-code": "Failure in new code",
    "flaky": "Flaky",
    "pre-existing": "Pre-existing",
}
KIND_TONES: dict[FindingKind, Tone] = {
    "regression": "bad",
    "fixed": "good",
    "difference": "notable",
    "new-code": "notable",
    "flaky": "quiet",
    "pre-existing": "quiet",
}
# Findings that say nothing about the commit, and are listed after the others.
APART: dict[FindingKind, str] = {
    "flaky": "Flaky: did not show on every rerun",
    "pre-existing": "Pre-existing: the parent fails too",
}
ORIGINS: dict[Origin, str] = {
    "given": "given by the user",
    "repository": "found in the repository",
    "literal": "made from the code's literals",
    "declaration": "written from a function's declaration",
    "model": "written by the model",
    "script": "made by the model's script",
    "fuzzer": "found by the fuzzer",
    "minimiser": "minimised",
    "sequence": "made by varying a sequence of calls",
    "exchange": "made by varying the messages to a server",
    "allocation": "made by failing an allocation",
    "variation": "made by varying another test",
}
_CONTRACTS = {"kept": "keeps", "broken": "breaks", "unsure": "may or may not keep"}
_CHANNELS: dict[Channel, str] = {
    "ending": "whether it finishes",
    "status": "exit status",
    "failure": "failure",
    "stdout": "stdout",
    "stderr": "stderr",
    "files": "written files",
    "values": "what a function returns or writes",
}


VERDICTS: dict[Verdict, tuple[str, Tone]] = {
    "broken": ("A test fails on {after} in a way that it does not on {before}.", "bad"),
    "suspicious": ("A test shows something that {after} does not seem to intend.", "notable"),
    "inconclusive": ("Too little was tested to say whether {after} is broken.", "notable"),
    "no-sign": ("No test shows a bug that {after} adds.", "quiet"),
}


class Head(NamedTuple):
    headline: str
    meaning: str
    tone: Tone


def channels(differences: Iterable[Channel]) -> str:
    return ", ".join(_CHANNELS[channel] for channel in differences)


def head(result: Result) -> Head:
    """The verdict or, where there is none, what stands in its place."""
    names = side_names(result.work)
    if result.verdict:
        meaning, tone = VERDICTS[result.verdict]
        strength = f", on {result.evidence} evidence" if result.evidence else ""
        meaning = meaning.format(before=names["before"], after=names["after"])
        return Head(result.verdict + strength, meaning, tone)
    match result.outcome:
        case "none":
            return Head("Not exercised", "No test ran the target line.", "notable")
        case "nothing-to-test" if result.empty_range:
            meaning = f"The range {result.target} is empty. Write the older end first: OLD...NEW."
            return Head("Nothing to test", meaning, "quiet")
        case "nothing-to-test":
            meaning = f"{names['after'].capitalize()} changes nothing that this build compiles."
            return Head("Nothing to test", meaning, "quiet")
        case "error":
            return Head("Could not test", "A fault ended the run. This is no verdict.", "bad")
        case "not-run":
            return Head("Not run", "This run was planned but never began.", "quiet")
    if result.input:
        return Head("Line reached", "A test runs the target line.", "good")
    return Head("Line reached", "Only the project's own tests run the target line.", "good")


def exercised(result: Result) -> str:
    lines, which = result.changed_lines, "target" if result.kind == "line" else "changed"
    if result.kind == "commit" and not (lines.executable or lines.unmeasured):
        return "No changed line outside tests has code"
    more = f", {lines.unmeasured} more not measured" * bool(lines.unmeasured)
    return f"{lines.reached} of {lines.executable} {which} lines exercised{more}"


def kind(finding: FindingResult) -> str:
    return "Suspicious" if finding.doubt else KINDS[finding.kind]


def subject(result: Result) -> str:
    name = result.target
    if result.work:
        name += f" --{result.work}"
    elif result.kind == "commit" and ".." not in name:
        name = result.revisions.get("after", "")[:10] or name
    return " ".join(filter(None, [result.project, name]))


def caveats(result: Result) -> list[str]:
    """What a reader must know before relying on the verdict."""
    notes = []
    if not result.finished and result.out:
        notes.append("This run has not finished. `linehound resume` goes on with it.")
    if result.exit_status == EXIT_LEVEL_NOT_MET:
        notes.append(f"The required level, {result.require}, was not met.")
    if result.model_refusal:
        notes.append(f"The provider refused, and was not asked again: {result.model_refusal}")
    if result.model_opinion:
        notes.append(f"The model chose to stop. Its opinion: {result.model_opinion}")
    return [*notes, *project_tests.notes(result), *result.notices]


def telling(result: Result) -> list[FindingResult]:
    return [finding for finding in result.findings if finding.kind not in APART]


def of_kind(result: Result, kind: FindingKind) -> list[FindingResult]:
    return [finding for finding in result.findings if finding.kind == kind]


def set_apart(result: Result) -> list[tuple[str, list[FindingResult]]]:
    """The findings that say nothing about the commit, under their headings."""
    headings = {kind: with_side_names(text, result.work) for kind, text in APART.items()}
    if result.kind == "line":
        headings["pre-existing"] = "Failures met on the way"
    groups = ((heading, of_kind(result, kind)) for kind, heading in headings.items())
    return [(heading, findings) for heading, findings in groups if findings]


def stack(failure: model.FailureResult, limit: int | None = None) -> str:
    return "\n".join(
        f"#{number} {frame.function}  {frame.path}:{frame.line}"
        for number, frame in enumerate(failure.frames[:limit])
    )


def finding_title(finding: FindingResult) -> str:
    failure = finding.failure
    if failure and (finding.kind != "difference" or (finding.doubt and failure.side == "after")):
        return f"{failure.kind} in {failure.frames[0].function}" if failure.frames else failure.kind
    if failure and "ending" in finding.differences:
        return f"{failure.kind} on the side {failure.side}, while the other was stopped"
    named = channels(finding.differences)
    return f"the sides differ in {named}" if named else "the result changes between runs"


def caveat_of(trial: Trial, work: Work | None) -> str | None:
    """The caveat names no place, so it may be shown where inputs are hidden."""
    names = side_names(work)
    old, new = names["before"], names["after"]
    if trial.finding == "new-code":
        return f"The test compiles only on {new}, so {old} cannot vouch for it."
    for side, run in trial.sides.items():
        if run.failure and run.failure.excuse and trial.finding != "fixed":
            return (
                f"This is not taken for a regression: {with_side_names(run.failure.excuse, work)}."
            )
        if not run.failure or trial.finding not in ("difference", "fixed"):
            continue
        other = other_side(side)
        if trial.finding == "difference" and trial.sides[other].cut_short:
            limit = trial.sides[other].ending.replace("-", " ")
            return (
                f"{names[other].capitalize()} was stopped first ({limit}), so nothing shows that "
                "it would not have failed too."
            )
        if run.failure.is_uncovered:
            return (
                f"{new.capitalize()} fails later ({run.failure.kind}), in old code that {old} did "
                "not get to."
            )
    return None


def review(finding: FindingResult) -> list[str]:
    """The claim that a finding is about, and the judge's opinion."""
    lines = []
    if claim := finding.claim:
        lines += [f"Claim: {claim.statement}", *[f"Grounds: {claim.grounds}"] * bool(claim.grounds)]
        lines += (f'In {quote.place}: "{quote.text}"' for quote in claim.quotes if quote.place)
    if said := finding.opinion:
        word: str = said.intent + f", of {said.severity} severity" * bool(said.severity)
        if said.contract:
            word = f"that the test {_CONTRACTS[said.contract]} the documented contract"
        is_told = said.reason.removesuffix(".") in (finding.doubt or "")
        reason = "." if is_told else f": {said.reason}"
        lines.append(f"The judge's opinion, which proves nothing, is {word}{reason}")
    return lines


def noun(shown: model.InputResult) -> str:
    return "Input" if shown.files is None else "Test"


def size(shown: model.InputResult, separator: str = ", ") -> str:
    """A command with no files has no size to tell."""
    return "" if shown.files == [] else separator + count(shown.size, "byte")


def confirmation(finding: FindingResult | Trial) -> str:
    return f"shown in {finding.agreed} of {count(finding.reruns, 'fresh run')}"


def spending(usage: model.UsageResult) -> list[str]:
    parts = [f"{count(usage.trials, 'input')} judged"]
    if usage.fuzzer_executions:
        on_both = f" ({usage.fuzzer_comparisons:,} on both sides)" * bool(usage.fuzzer_comparisons)
        parts.append(count(usage.fuzzer_executions, "fuzzer execution") + on_both)
    if usage.calls:
        parts += [count(usage.calls, "model call"), count(usage.tokens, "token"), price(usage.cost)]
    return parts


def times(result: Result) -> str:
    own = result.times
    parts = {
        "building": own.building,
        "waiting for workers": own.waiting,
        "searching": own.search,
        "beyond the budget to prove a failure": own.proof,
        "beyond the budget for the model's replies": own.model,
        "minimising": own.minimising,
    }
    told = (f"{duration(seconds)} {what}" for what, seconds in parts.items() if seconds >= 0.05)
    return f"{duration(sum(parts.values()))} in all: {', '.join(told)}".removesuffix(": ")


def effort(result: Result) -> str:
    return ", ".join(spending(result.usage))


def standing(result: Result) -> str:
    """A run's verdict for one cell of a table."""
    headline = head(result).headline
    if result.error and result.outcome != "error":
        return f"{headline}, then an error"
    if result.grade and result.finished:
        return f"{headline}, {'caught' if result.grade.caught else 'missed'}"
    return f"{headline} (unfinished)" if result.out and not result.finished else headline
