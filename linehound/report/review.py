"""review.json: what a pull request's comment says, as plain text that is safe to publish.

Another job turns it into Markdown (`comment.py`), and trusts none of it.
"""

from collections.abc import Iterator
from pathlib import PurePosixPath

from msgspec import Struct

from linehound.conclusion import is_alarm
from linehound.phrases import count, shorten
from linehound.report import places, project_tests, wording
from linehound.report.answers import missed_lines, quoted
from linehound.report.model import FindingResult, Result

REVIEW_FILE = "review.json"
_ERROR_CHARACTERS = 3000


class Point(Struct, frozen=True, omit_defaults=True):
    """In each of its texts, what stands between backticks is code."""

    label: str
    text: str
    before: str = ""
    after: str = ""
    # The name by which a maintainer can accept it.
    name: str = ""


class Attachment(Struct, frozen=True):
    """Text that is shown as it is, folded away under a title of plain words."""

    title: str
    text: str


class Review(Struct, frozen=True, omit_defaults=True):
    headline: str
    summary: str
    revision: str = ""
    # The most pressing first.
    findings: list[Point] = []
    # What the reader must know beside them.
    remarks: list[Point] = []
    # Changes that nothing speaks against.
    differences: list[Point] = []
    attachments: list[Attachment] = []


def review_of(result: Result) -> Review:
    head = wording.head(result)
    return Review(
        headline=head.headline,
        summary=" ".join([head.meaning, *_extent(result)]),
        revision=result.revisions.get("after", ""),
        findings=list(dict.fromkeys(_findings(result))),
        remarks=list(_remarks(result)),
        differences=list(dict.fromkeys(_differences(result))),
        attachments=list(_attachments(result)),
    )


def _extent(result: Result) -> Iterator[str]:
    if result.verdict:
        model = "with" if result.usage.calls else "without"
        yield f"{wording.exercised(result)}, {model} a model."
    if result.mutants and result.mutants.total and not result.regression:
        yield f"Tests caught {result.mutants.caught} of {count(result.mutants.total, 'mutant')}."
    if result.accepted:
        yield f"{count(len(result.accepted), 'suspicious change')} accepted."


def _findings(result: Result) -> Iterator[Point]:
    for finding in wording.of_kind(result, "regression"):
        text = "A test fails."
        if result.hide_inputs:
            text += " It is hidden here: to see it, run `linehound commit` on this change."
        elif finding.failure and (frame := next(iter(finding.failure.frames), None)):
            text = f"A test fails in `{frame.function}`, at `{frame.path}:{frame.line}`."
        yield Point("Regression", text, *_sides(finding))
    for title, _ in project_tests.regressions(result):
        yield Point("Regression", f"{title[:1].upper()}{title[1:]}.", "it passes", "it fails")
    doubted: dict[tuple[str, str], FindingResult] = {}
    for finding in result.findings:
        if finding.doubt:
            doubted.setdefault((finding.name, finding.doubt), finding)
    for (name, doubt), finding in doubted.items():
        yield Point("Suspicious", doubt, *_sides(finding), name)
    for name, doubt in result.doubted_tests.items():
        yield Point("Suspicious", doubt, name=name)


def _remarks(result: Result) -> Iterator[Point]:
    """Only the first is sure to stay in sight."""
    if any(PurePosixPath(path).name == "linehound.toml" for path in result.changed_files):
        yield Point("Note", "The change edits `linehound.toml`, which says how it is tested.")
    if result.verdict == "inconclusive":
        yield from (Point("Open", reason) for reason in result.reasons)
    elif missed := missed_lines(result):
        yield Point("Untested", f"{places.listed(missed)}.")


def _differences(result: Result) -> Iterator[Point]:
    """The author's words can sway the judge, so what it clears stays in sight."""
    for finding in wording.telling(result):
        if is_alarm(finding) or finding.accepted:
            continue
        text = f"{wording.finding_title(finding)}."
        if finding.opinion and finding.opinion.intent == "intended":
            text += " The judge takes it for intended, on the author's word."
        elif finding.opinion and finding.opinion.intent != "unsure":
            text += f" The judge takes it for {finding.opinion.intent}."
        yield Point(wording.kind(finding), text, *_sides(finding))


def _attachments(result: Result) -> Iterator[Attachment]:
    """With `hide_inputs`, nothing here may hold a test."""
    if result.error:
        yield Attachment("The error", shorten(result.error, _ERROR_CHARACTERS))
    pressing = list(filter(is_alarm, result.findings))
    if pressing and not result.hide_inputs:
        shown = result.inputs[pressing[0].input]
        fed_to = f"$ {shown.command}\n" if shown.command and shown.files is None else ""
        yield Attachment(f"{wording.noun(shown)} of the first finding", fed_to + shown.preview)
    if result.patch:
        yield Attachment("Patch for your tests", result.patch.text)


def _sides(finding: FindingResult) -> tuple[str, str]:
    if "before" not in finding.sides:
        return "", ""
    old, new = finding.sides["before"].ending, finding.sides["after"].ending
    if finding.partings and not finding.failure:
        first = finding.partings[0]
        was, now = quoted(first.before, first.after), quoted(first.after, first.before)
        if old == new:
            return f"{was} in {first.where}", now
        return f"{old}, {was} in {first.where}", f"{new}, {now}"
    if old == new:
        return old, f"the same, with other {wording.channels(finding.differences)}"
    return old, new
