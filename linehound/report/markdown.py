"""summary.md, for a job summary."""

import re
from collections.abc import Iterable, Iterator, Sequence

from linehound import phrases
from linehound.phrases import count, shorten
from linehound.report import campaign_wording, project_tests, wording
from linehound.report.answers import Answer, answers
from linehound.report.model import Benchmark, FindingResult, InputResult, Overview, Result
from linehound.report.text import duration, one_line, visible

# GitHub drops a job summary of more than 1 MiB.
_FINDINGS, _FRAMES, _ROWS, _ERROR_CHARACTERS = 10, 8, 300, 4000
_SOURCE_CHARACTERS = 6000
_WORD = re.compile(r"`([^`]+)`(?=[.,;:]?(?: |$))|[^ ]+")
# GitHub or GitLab make links of addresses, issues, milestones and commits, and pictures of :names:.
_LIVE = r"www\.|://|gh-\d|%[\w\"]|\b[\da-f]{7,}\b|:[\w+-]+:"
# The brackets and commas of the sentence stay outside a code span.
_PUNCTUATED = re.compile(r"(\(?)((?:[^()]|\([^()]*\))+?)(\)?[,.;]?)")
_PLAIN = re.compile(rf"(?!.*(?:{_LIVE}))(?:[^\W_]|[,.;:'\"()%/?+=-])+", re.IGNORECASE)


def run_markdown(result: Result) -> str:
    return "\n\n".join(_run_blocks(result)) + "\n"


def overview_markdown(overview: Overview) -> str:
    head = campaign_wording.head(overview)
    blocks = [
        f"## linehound: {head.headline}",
        head.meaning,
        ", ".join(wording.spending(overview.usage)),
    ]
    if overview.benchmark:
        blocks += _benchmark_blocks(overview.benchmark)
    pressing_first = sorted(
        overview.runs, key=lambda run: (not run.regression, run.verdict != "suspicious", run.tested)
    )
    rows = [
        [
            code(run.name),
            wording.standing(run),
            wording.exercised(run) if run.revisions else "",
            duration(run.seconds) if run.revisions else "",
            prose(campaign_wording.remark(run)),
        ]
        for run in pressing_first
    ]
    blocks += ["### Runs", _table(["Run", "Verdict", "Lines", "Time", "Finding"], rows)]
    return "\n\n".join(blocks) + "\n"


def code(text: str) -> str:
    """Inside a code span nothing is markup, a link or a mention."""
    ticks = phrases.ticks_around(text, 1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{one_line(text)}{padding}{ticks}" if text else ""


def prose(text: str) -> str:
    """Text for the middle of a line. Words that could be more than words become code."""
    return _WORD.sub(_harmless, one_line(text))


def _harmless(word: re.Match[str]) -> str:
    if _PLAIN.fullmatch(word[0]):
        return word[0]
    if word[1] or not (parts := _PUNCTUATED.fullmatch(word[0])):
        return code(word[1] or word[0])
    return parts[1] + code(parts[2]) + parts[3]


def fenced(text: str, language: str = "text") -> str:
    return phrases.fenced(visible(text), language)


def _run_blocks(result: Result) -> Iterator[str]:
    head = wording.head(result)
    yield f"## linehound: {head.headline} (outcome `{result.outcome}`)"
    title = f": {prose(result.title)}" if result.kind == "commit" and result.title else ""
    yield f"Tested {code(wording.subject(result))}{title}"
    yield prose(head.meaning)
    if said := answers(result):
        yield "\n".join(map(_answer_item, said))
    if result.revisions:
        yield f"**{wording.exercised(result)}.** {wording.effort(result)}. {wording.times(result)}."
    if result.error:
        yield fenced(shorten(result.error, _ERROR_CHARACTERS))
    yield from (f"> **Note:** {prose(note)}" for note in wording.caveats(result))
    for heading, details in project_tests.regressions(result):
        yield from (f"### Regression: {prose(heading)}", fenced("\n".join(details)))

    telling = wording.telling(result)
    for finding in telling[:_FINDINGS]:
        yield from _finding_blocks(result, finding)
    if len(telling) > _FINDINGS:
        yield f"report.html has {count(len(telling) - _FINDINGS, 'more finding')}."
    if result.input and not telling and not result.hide_inputs:
        yield from _input_blocks(result.inputs[result.input])
    for heading, findings in wording.set_apart(result):
        yield f"### {heading}"
        yield _list(
            f"{code(wording.finding_title(finding))}, {wording.confirmation(finding)}"
            for finding in findings
        )
    if result.hide_inputs and result.inputs:
        yield "Inputs, outputs and stacks are left out of this summary."


def _answer_item(answer: Answer) -> str:
    sentences = (f"{prose(text)} {code(command)}".strip() for text, command in answer.sentences)
    return f"- **{answer.question}:** " + "\\\n  ".join(sentences)


def _finding_blocks(result: Result, finding: FindingResult) -> Iterator[str]:
    title = wording.finding_title(finding)
    yield f"### {wording.kind(finding)}: {prose(title)}"
    endings = "; ".join(f"{side}: {prose(ran.ending)}" for side, ran in finding.sides.items())
    yield f"{wording.confirmation(finding).capitalize()} ({endings})."
    if finding.caveat:
        yield prose(finding.caveat)
    yield from map(prose, wording.review(finding))
    if result.hide_inputs:
        return
    if finding.failure and finding.failure.frames:
        yield fenced(wording.stack(finding.failure, _FRAMES))
    for first in finding.partings:
        yield f"{code(first.where)}, {prose(first.at)}:"
        yield fenced("\n".join(first.diff_lines), "diff")
    if finding.calls:
        yield f"It calls {', '.join(map(code, finding.calls))}."
    yield from _input_blocks(result.inputs[finding.input])


def _input_blocks(shown: InputResult) -> Iterator[str]:
    fed_to = f", for {code(shown.command)}" if shown.command and shown.files is None else ""
    yield f"{wording.noun(shown)} {code(shown.file)}{wording.size(shown)}{fed_to}:"
    if shown.source is not None:
        yield fenced(shorten(shown.source, _SOURCE_CHARACTERS))
    if shown.source is None or len(shown.files or ()) > 1:
        yield fenced(shown.preview)
    yield "To reproduce:"
    yield fenced(shown.reproduce)


def _benchmark_blocks(benchmark: Benchmark) -> Iterator[str]:
    yield from map(prose, campaign_wording.catches(benchmark))
    for heading, scores in (("Overall", benchmark.overall), ("By case", benchmark.cases)):
        yield f"### {heading}"
        rows = [
            [code(row.case or "all"), code(row.variant), *campaign_wording.score_cells(row)]
            for row in scores
        ]
        yield _table(["Case", "Variant", *campaign_wording.SCORE_COLUMNS], rows)
    yield campaign_wording.SCORE_METHOD


def _list(items: Iterable[str]) -> str:
    lines = [f"- {item}" for item in items]
    shown = 2 * _FINDINGS
    return "\n".join(lines[:shown] + [f"- and {len(lines) - shown:,} more"] * (len(lines) > shown))


def _table(columns: Sequence[str], rows: list[list[str]]) -> str:
    lines = [
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"
        for row in [columns, ["---"] * len(columns), *rows[:_ROWS]]
    ]
    if len(rows) > _ROWS:
        lines.append(f"\nreport.html has {count(len(rows) - _ROWS, 'more row')}.")
    return "\n".join(lines)
