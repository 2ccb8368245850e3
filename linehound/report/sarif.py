"""report.sarif: SARIF 2.1.0, for code scanning."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote

import msgspec

from linehound import __version__
from linehound.report import project_tests, wording
from linehound.report.answers import missed_lines
from linehound.report.model import FindingResult, Place, ProjectFrame, Result
from linehound.report.text import visible
from linehound.targets import Side, side_names

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
# Each rule's level and description.
_RULES = {
    "regression": ("error", "The commit fails in a way that its parent does not."),
    "fixed": ("note", "The parent has a failure that the commit does not."),
    "difference": ("note", "The commit and its parent behave differently."),
    "flaky": ("warning", "A failure that did not show on every rerun."),
    "new-code": ("warning", "A failure of a test that compiles only on the commit."),
    "pre-existing": ("note", "A failure that the parent has too."),
    "not-exercised": ("warning", "No input ran the code under test."),
}
_HELP = (
    "The job's summary has the details. If it hides the test, run `linehound commit` on the "
    "change yourself."
)
_PROOF = "It is found by running the code before and after the change."
Json = dict[str, object]


def sarif(results: Sequence[Result]) -> bytes:
    """A campaign is one SARIF run too: code scanning accepts only a few runs in a file."""
    rules = [
        {
            "id": name,
            "shortDescription": {"text": text},
            "fullDescription": {"text": f"{text} {_PROOF}"},
            "help": {"text": _HELP},
            "defaultConfiguration": {"level": level},
        }
        for name, (level, text) in _RULES.items()
    ]
    run = {
        "tool": {"driver": {"name": "linehound", "version": __version__, "rules": rules}},
        "properties": {"verdicts": {result.name: result.verdict for result in results}},
        "invocations": [
            {
                "executionSuccessful": all(result.tested for result in results),
                "toolExecutionNotifications": [n for r in results for n in _notifications(r)],
            }
        ],
        "results": list(_followed(alert for result in results for alert in _alerts(result))),
    }
    log = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
    return msgspec.json.format(msgspec.json.encode(log))


def _notifications(result: Result) -> Iterator[Json]:
    standing = wording.standing(result)
    if result.revisions:
        standing += f", {wording.exercised(result)}"
    notes = [
        ("note", " ".join([f"{standing}.", *result.reasons])),
        *(("warning", note) for note in wording.caveats(result)),
    ]
    if result.error:
        notes.append(("error", result.error))
    for level, text in notes:
        yield {"level": level, "message": _message(f"{result.name}: {text}")}


def _followed(alerts: Iterable[tuple[str, Json]]) -> Iterator[Json]:
    """GitHub follows an alert by `primaryLocationLineHash` alone, and merges those that share one.

    Its own hash of the source would change with the lines that a fix edits, and would be one for
    all failures at a line.
    """
    seen = Counter[str]()
    for fingerprint, alert in alerts:
        seen[fingerprint] += 1
        followed_by = f"{fingerprint[:16]}:{seen[fingerprint]}"
        both = {"signature/v1": fingerprint, "primaryLocationLineHash": followed_by}
        yield alert | {"partialFingerprints": both}


def _alerts(result: Result) -> Iterator[tuple[str, Json]]:
    raised = (finding for finding in result.findings if not finding.accepted)
    yield from (_finding_alert(result, finding) for finding in raised)
    for title, _ in project_tests.regressions(result):
        yield _alert(result, "regression", f"Regression: {title}.", None, identity=title)
    if result.outcome == "none" and result.verdict in (None, "inconclusive"):
        first = next(iter(missed_lines(result)), None)
        text = " ".join(
            [wording.head(result).meaning, *result.reasons, f"{wording.exercised(result)}."]
        )
        yield _alert(result, "not-exercised", text, first, identity=first.path if first else "")


def _finding_alert(result: Result, finding: FindingResult) -> tuple[str, Json]:
    frames = finding.failure.frames if finding.failure else []
    title = wording.finding_title(finding)
    text = f"{wording.kind(finding)}: {title}, {wording.confirmation(finding)}."
    side, place = _annotated(result, finding, frames)
    if side == "before":
        text += f" The location is in {side_names(result.work)['before']}."
    if finding.caveat:
        text += f" {finding.caveat}"
    text = " ".join([text, *wording.review(finding)])

    shown = result.inputs[finding.input]
    details: Json = {"input": shown.file, "reproduce": shown.reproduce}
    if shown.command:
        details["command"] = shown.command
    if shown.files is not None:
        details["files"] = [file.name for file in shown.files]
    details = {} if result.hide_inputs else details
    fingerprint, alert = _alert(
        result, finding.kind, text, place, identity=_known_by(result, finding), **details
    )
    if finding.fails_check:
        alert["level"] = "error"
    elif finding.doubt:
        alert["level"] = "warning"
    if frames:
        calls = [
            {"location": _location(frame) | {"message": _message(frame.function)}}
            for frame in reversed(frames)
        ]
        alert["codeFlows"] = [{"threadFlows": [{"locations": calls}]}]
    return fingerprint, alert


def _annotated(
    result: Result, finding: FindingResult, frames: list[ProjectFrame]
) -> tuple[Side, Place | ProjectFrame | None]:
    """A pull request shows only alerts on its changed lines, so a new failure points at one."""
    line, failure = finding.changed_line, finding.failure
    if not (failure and frames):
        return line.side if line else "after", line
    if failure.side == "before" or finding.kind in wording.APART:
        return failure.side, frames[0]
    changed = {(n.path, n.line) for n in result.changed_lines.lines if n.side == "after"}
    in_diff = (frame for frame in frames if (frame.path, frame.line) in changed)
    return "after", next(in_diff, line if line and line.side == "after" else frames[0])


def _known_by(result: Result, finding: FindingResult) -> str:
    """The signature outlasts edits that move lines, so the identity is added only for namesakes."""
    names = [(other.kind, other.signature) for other in result.findings]
    is_alone = names.count((finding.kind, finding.signature)) == 1
    return finding.signature if is_alone else f"{finding.signature}\0{finding.identity}"


def _alert(
    result: Result,
    rule: str,
    text: str,
    place: Place | ProjectFrame | None,
    *,
    identity: str,
    **details: object,
) -> tuple[str, Json]:
    """Returns the alert's fingerprint, and the alert."""
    # Code scanning refuses a whole file for one result that has no location.
    place = place or min(result.changed_lines.lines, key=lambda line: line.side, default=None)
    place = place or next((Place("after", path, 0) for path in result.changed_files), None)
    fingerprint = hashlib.sha256(f"{result.project}\0{rule}\0{identity}".encode()).hexdigest()
    return fingerprint, {
        "ruleId": rule,
        "ruleIndex": list(_RULES).index(rule),
        "level": _RULES[rule][0],
        "message": _message(text),
        "locations": [_location(place)] if place else [],
        "properties": {"run": result.name, "revisions": result.revisions, **details},
    }


def _location(place: Place | ProjectFrame) -> Json:
    physical: Json = {"artifactLocation": {"uri": quote(place.path), "uriBaseId": "%SRCROOT%"}}
    if place.line > 0:
        physical["region"] = {"startLine": place.line}
    location: Json = {"physicalLocation": physical}
    if isinstance(place, ProjectFrame):
        location["logicalLocations"] = [{"name": place.function, "kind": "function"}]
    return location


def _message(text: str) -> Json:
    """In a SARIF message, brackets make links and braces make placeholders."""
    escaped = re.sub(r"[\\\[\]]", r"\\\g<0>", visible(text))
    return {"text": escaped.replace("{", "{{").replace("}", "}}")}
