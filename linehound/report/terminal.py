"""What a run or campaign prints when it ends."""

import msgspec
from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from linehound.phrases import clipped, count, first_few
from linehound.report import campaign_wording, model, project_tests, wording
from linehound.report.answers import Answer, answers
from linehound.report.model import FindingResult, Result
from linehound.report.result import read_result
from linehound.report.text import duration, one_line, visible
from linehound.storage.folder import Folder
from linehound.storage.stored import StoredRun
from linehound.tests import is_code

_STYLES: dict[wording.Tone, str] = {
    "bad": "bold red",
    "good": "bold green",
    "notable": "bold yellow",
    "quiet": "bold",
}
# The ending should fit on one screen. The report has the rest.
_FINDINGS, _FRAMES, _INPUT_LINES, _WIDTH = 5, 6, 8, 160
_FILES, _FILE_LINES, _SOURCE_LINES, _LABEL = 6, 4, 120, 11


def print_ending(run: StoredRun, console: Console) -> None:
    result = read_result(run)
    head = wording.head(result)
    console.print()
    title = "Verdict: " * bool(result.verdict) + head.headline
    outcome = (f" (outcome {result.outcome})", "dim")
    console.print(Text.assemble((title, _STYLES[head.tone]), outcome, f"\n{head.meaning}"))
    if result.revisions:
        console.print(
            Text.assemble(wording.exercised(result), (f"  {wording.effort(result)}", "dim"))
        )
        console.print(Text(wording.times(result), "dim"))
    if result.error:
        console.print(Text(visible(result.error), "red"), soft_wrap=True)
    if said := answers(result):
        console.print()
    for answer in said:
        _print_answer(answer, console)
    for title, details in project_tests.regressions(result):
        console.print(Text.assemble(("\nRegression: ", _STYLES["bad"]), one_line(title)))
        for line in details:
            _print_indented(console, line)
    _print_findings(result, console)
    for note in wording.caveats(result):
        console.print(Text.assemble(("Note: ", "yellow"), visible(note)))
    console.print()
    if result.input:
        _print_field(console, wording.noun(result.inputs[result.input]), result.input)
    if result.reproduce:
        _print_field(console, "Reproduce", result.reproduce)
    _print_field(console, "Report", run.folder.locate("report.html"))


def print_overview(result: dict[str, object], console: Console) -> None:
    overview = msgspec.convert(result, model.Overview)
    if benchmark := overview.benchmark:
        catches = campaign_wording.catches(benchmark)
        _print_runs([run for run in overview.runs if run.error or catches], console)
        _print_scores(benchmark, console)
        for sentence in catches:
            console.print(Text(f"\n{one_line(sentence)}", "bold"))
    else:
        _print_runs(overview.runs, console)
    console.print()
    if overview.verdict and not benchmark:
        head = campaign_wording.head(overview)
        console.print(Text(f"Verdict: {head.headline}", _STYLES[head.tone]))
    console.print(Text(campaign_wording.tally(overview), "bold"))
    console.print(Text(", ".join(wording.spending(overview.usage)), "dim"))
    _print_field(console, "Report", Folder(overview.out).locate("report.html"))


def _print_runs(runs: list[Result], console: Console) -> None:
    if not runs:
        return
    table = _table("Run", "Verdict", "Lines", "Time", "Finding")
    for run in runs:
        lines = run.changed_lines
        table.add_row(
            Text(one_line(run.name)),
            Text(wording.standing(run), _STYLES[wording.head(run).tone]),
            f"{lines.reached} of {lines.executable}" if run.revisions else "",
            duration(run.seconds) if run.revisions else "",
            Text(one_line(campaign_wording.remark(run))),
        )
    console.print()
    console.print(table)


def _print_scores(benchmark: model.Benchmark, console: Console) -> None:
    table = _table("Case", "Variant", *campaign_wording.SCORE_COLUMNS)
    for scores in (*benchmark.cases, *benchmark.overall):
        cells = [scores.case or "all", scores.variant, *campaign_wording.score_cells(scores)]
        table.add_row(
            *(Text(one_line(cell)) for cell in cells), style="bold" if scores.case is None else ""
        )
    console.print()
    console.print(table)
    console.print(Text(campaign_wording.SCORE_METHOD, "dim"))


def _table(*headings: str) -> Table:
    return Table(*(Column(name, overflow="fold") for name in headings), box=None, pad_edge=False)


def _print_answer(answer: Answer, console: Console) -> None:
    label = f"{answer.question}:"
    for text, command in answer.sentences:
        sentence = Text(one_line(text))
        sentence.highlight_regex("`[^`]*`", "cyan")
        for line in sentence.wrap(console, max(console.width - _LABEL, _LABEL)):
            line.rstrip()
            console.print(Text.assemble((f"{label:<{_LABEL}}", "bold"), line), soft_wrap=True)
            label = ""
        if command:
            console.print(Text(" " * _LABEL + one_line(command), "cyan"), soft_wrap=True)


def _print_findings(result: Result, console: Console) -> None:
    telling = wording.telling(result)
    for finding in telling[:_FINDINGS]:
        _print_finding(result, finding, console)
    if len(telling) > _FINDINGS:
        console.print(f"\n{count(len(telling) - _FINDINGS, 'more finding')} in the report.")
    if result.input and not telling and not result.hide_inputs:
        console.print()
        _print_input(result.inputs[result.input], console)
    for heading, apart in wording.set_apart(result):
        console.print(Text(f"\n{heading} ({len(apart)})", "bold"))
        for finding in apart[:_FINDINGS]:
            title = wording.finding_title(finding)
            details = f"  {wording.confirmation(finding)}, {result.inputs[finding.input].file}"
            _print_indented(console, title, (details, "dim"))


def _print_finding(result: Result, finding: FindingResult, console: Console) -> None:
    console.print()
    console.print(
        Text.assemble(
            (f"{wording.kind(finding)}: ", _STYLES[wording.KIND_TONES[finding.kind]]),
            one_line(wording.finding_title(finding)),
            (f"  {wording.confirmation(finding)}", "dim"),
        )
    )
    if finding.caveat and not (finding.doubt and result.reasons == [finding.doubt]):
        _print_indented(console, finding.caveat)
    if not result.hide_inputs:
        for number, frame in enumerate(finding.failure.frames[:_FRAMES] if finding.failure else ()):
            place = f"  {frame.path}:{frame.line}"
            _print_indented(console, f"#{number} {frame.function}", (place, "cyan"))
        _print_sides(finding, console)
        _print_input(result.inputs[finding.input], console)
        if finding.calls:
            _print_indented(console, f"It calls {', '.join(finding.calls)}.")
    for line in wording.review(finding):
        _print_indented(console, line)


def _print_sides(finding: FindingResult, console: Console) -> None:
    for side, ran in finding.sides.items():
        _print_indented(console, (f"{side:<7}", "dim"), ran.ending)
    for first in finding.partings:
        _print_indented(console, (f"{first.where}, {first.at}", "dim"))
        for line in first.diff_lines:
            style = "green" if line.startswith("+") else "red"
            console.print(Text(f"  {visible(line)}", style), soft_wrap=True)


def _print_input(shown: model.InputResult, console: Console) -> None:
    _print_indented(console, (f"{shown.file}{wording.size(shown)}", "dim"))
    if shown.source is not None:
        # The source is shown whole, so that a reader can rule out misuse.
        _print_lines(shown.source, _SOURCE_LINES, console)
    elif shown.command:
        for step in [shown.command] if shown.files is None else shown.command.split("\n"):
            console.print(Text.assemble(("  $ ", "dim"), one_line(step)), soft_wrap=True)
    if shown.files is None:
        _print_lines(shown.preview, _INPUT_LINES, console)
        return
    files = [file for file in shown.files if shown.source is None or not is_code(file.name)]
    for file in files[:_FILES]:
        _print_indented(console, (f"{file.name}, {count(file.size, 'byte')}", "dim"))
        _print_lines(file.preview, _FILE_LINES, console)
    if rest := files[_FILES:]:
        _print_indented(console, (f"and {count(len(rest), 'more file')}", "dim"))


def _print_lines(text: str, most: int, console: Console) -> None:
    for line in first_few(visible(text).splitlines(), most):
        console.print(Text.assemble(("  │ ", "dim"), clipped(line, _WIDTH)), soft_wrap=True)


def _print_indented(console: Console, *parts: str | tuple[str, str]) -> None:
    """A part is a text, or a text and its style."""
    pairs = ((part, "") if isinstance(part, str) else part for part in parts)
    console.print(Padding.indent(Text.assemble(*((one_line(t), style) for t, style in pairs)), 2))


def _print_field(console: Console, label: str, value: str) -> None:
    # The value is not wrapped, so that it can be copied.
    console.print(
        Text.assemble((f"{label + ':':<{_LABEL}}", "bold"), one_line(value)), soft_wrap=True
    )
