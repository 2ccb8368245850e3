"""What a reader asks first, answered alike in the terminal, in summary.md and on the page.

Each question has one function, and a sentence that it yields appears in all three.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from linehound.phrases import clipped, count, failure_title, shared_start, some_of
from linehound.report import mutants, patch, places, project_tests, wording
from linehound.report.model import FailureResult, FindingResult, LineResult, Result
from linehound.report.text import shell_line
from linehound.targets import side_names

_FINDINGS, _REASONS, _QUOTED_CHARACTERS = 3, 6, 70


class Sentence(NamedTuple):
    """Text between backticks is code. A `command` stands on its own line, to be copied."""

    text: str
    command: str = ""


class Answer(NamedTuple):
    question: str
    sentences: list[Sentence]


def answers(result: Result) -> list[Answer]:
    if not result.revisions or result.outcome == "error":
        return []
    questions: dict[str, Callable[[Result], Iterator[Sentence]]] = {}
    if result.kind == "commit":
        questions = {"Why": _why, "Changed": _changed}
    questions |= {
        "Own tests": _own_tests,
        "Mutants": _mutants,
        "Untested": _untested,
        "Next": _next,
    }
    found = (Answer(question, list(answer(result))) for question, answer in questions.items())
    return [answer for answer in found if answer.sentences]


def _why(result: Result) -> Iterator[Sentence]:
    yield from map(Sentence, result.reasons[:_REASONS])
    if rest := result.reasons[_REASONS:]:
        yield Sentence(f"The JSON has {count(len(rest), 'more reason')}.")


def _changed(result: Result) -> Iterator[Sentence]:
    new = side_names(result.work)["after"].capitalize()
    fixed, differences = wording.of_kind(result, "fixed"), wording.of_kind(result, "difference")
    if fixed:
        titles = list(dict.fromkeys(_title(f.failure) for f in fixed if f.failure))
        bugs = "a bug" if len(titles) == 1 else "bugs"
        yield Sentence(f"{new} fixes {bugs}: {some_of(titles, _FINDINGS)}.")
    if names := result.project_tests and result.project_tests.reproductions:
        tests = some_of([f"`{name}`" for name in names], _FINDINGS)
        yield Sentence(f"{new} fixes what fails the project's own {tests}.")
    said = list(dict.fromkeys(_difference(finding) for finding in differences))
    yield from map(Sentence, said[:_FINDINGS])
    if rest := said[_FINDINGS:]:
        yield Sentence(f"And {count(len(rest), 'more difference')}.")
    if not (fixed or differences) and result.input:
        other = "other " * bool(wording.of_kind(result, "regression"))
        yield Sentence(f"No {other}difference showed in linehound's tests.")


def _difference(finding: FindingResult) -> str:
    before, after = finding.sides["before"], finding.sides["after"]
    if before.ending != after.ending:
        return f"A test ends with {after.ending}, where it ended with {before.ending}."
    if not finding.partings:
        return f"A test differs in {wording.channels(finding.differences)}."
    first = finding.partings[0]
    old, new = quoted(first.before, first.after), quoted(first.after, first.before)
    return f"In {first.where}, {first.at} was {old} and is now {new}."


def quoted(own: tuple[str, ...], other: tuple[str, ...]) -> str:
    """Quotes the first line, from a few words before the first that the other side lacks."""
    if not own or not own[0].strip():
        return "an empty line" if own else "nothing"
    words = own[0].replace("`", "'").split(" ")
    same = shared_start(words, "".join(other[:1]).split(" "))
    start = max(same - 4, 0) if len(own[0]) > _QUOTED_CHARACTERS else 0
    text = "… " * bool(start) + " ".join(words[start:]).strip()
    return f"`{clipped(text, _QUOTED_CHARACTERS)}`"


def _untested(result: Result) -> Iterator[Sentence]:
    if missed := missed_lines(result):
        groups: dict[str, list[LineResult]] = {}
        for line in missed:
            groups.setdefault(line.reason or "", []).append(line)
        for reason, group in list(groups.items())[:_REASONS]:
            yield Sentence(f"{places.listed(group)}: {reason[:1].lower()}{reason[1:]}")
        if rest := [line for group in list(groups.values())[_REASONS:] for line in group]:
            yield Sentence(f"The JSON has the reasons for {places.listed(rest)}.")
    for place in result.turned_away if missed else ():
        text = quoted((place.text,), ())
        runs = count(place.runs, "test")
        yield Sentence(f"{runs} turned away in `{place.function}`, at `{place}`: {text}")


def missed_lines(result: Result) -> list[LineResult]:
    """The changed lines that did not run, those of the new side first."""
    lines = (line for line in result.changed_lines.lines if line.status == "not-reached")
    return sorted(lines, key=lambda line: line.side)


def _own_tests(result: Result) -> Iterator[Sentence]:
    return map(Sentence, project_tests.overview(result))


def _mutants(result: Result) -> Iterator[Sentence]:
    return map(Sentence, mutants.overview(result))


def _next(result: Result) -> Iterator[Sentence]:
    if result.regression:
        yield Sentence("Mend the bug before you merge.")
    elif result.verdict == "suspicious":
        yield Sentence("Before you merge, see whether you meant this.")
    elif wording.of_kind(result, "difference") and not wording.of_kind(result, "fixed"):
        yield Sentence("See that the new behaviour is what you meant.")
    has_tried = result.usage.trials or result.usage.calls or result.regression
    if result.finished and not has_tried and not result.ran_out_of_time:
        yield Sentence(
            "Give linehound something to search from: a command with `--run`, a C or C++ program "
            "with `--test`, or a `--model`."
        )
    elif result.changed_lines.reached < result.changed_lines.executable and result.outcome != "bug":
        ways = "`--seeds` or `--test` with something that comes close, or a longer `--budget`"
        model = "" if result.usage.calls else ", or name a `--model`"
        what = "rest" if result.changed_lines.reached else "change"
        yield Sentence(f"To run the {what}, give {ways}{model}.")
        if line := next((line for line in missed_lines(result) if line.next), None):
            yield Sentence(f"For `{line}`, try:", line.next or "")
    if result.out and not result.hide_inputs:
        yield from _keeping(result, ["linehound", "export", result.out])


def _keeping(result: Result, export: list[str]) -> Iterator[Sentence]:
    found = wording.telling(result)
    if result.patch:
        yield Sentence("Add a test to your suite:", patch.applying(result.patch))
    elif patch.catch_everything(result) and not patch.has_open_mutants(result):
        yield Sentence(patch.NEEDLESS)
    elif result.project_tests and patch.has_something_to_show(result):
        yield Sentence("Get a patch for your own tests:", shell_line([*export, "--native"]))
    elif result.project_tests and result.project_tests.tests and result.changed_lines.reached:
        yield Sentence("Try for a patch to your own tests:", shell_line([*export, "--native"]))
    elif result.input and (not found or any(map(patch.shows_outwardly, found))):
        yield Sentence("Keep the test:", shell_line(export))


def _title(failure: FailureResult) -> str:
    return failure_title(failure.kind, [frame.function for frame in failure.frames])
