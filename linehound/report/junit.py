"""junit.xml: a suite for each run, with a case for the run as a whole and one for each finding."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from linehound.report import project_tests, wording
from linehound.report.model import FindingResult, Result
from linehound.report.text import one_line, visible
from linehound.summary import EXIT_LEVEL_NOT_MET, EXIT_REGRESSION

_UNTESTED = ("none", "nothing-to-test")
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(results: Sequence[Result]) -> bytes:
    root = Element("testsuites", name="linehound")
    for result in results:
        suite = SubElement(
            root, "testsuite", name=one_line(result.name), time=f"{result.seconds:.3f}"
        )
        properties = SubElement(suite, "properties")
        for name, value in (("verdict", result.verdict), ("evidence", result.evidence)):
            SubElement(properties, "property", name=name, value=value or "")
        _add_run_case(suite, result)
        for title, details in project_tests.regressions(result):
            case = _add_case(suite, result, f"Regression: {title}")
            _add_status(case, "failure", title, "\n".join(details))
        for number, finding in enumerate(result.findings, 1):
            _add_finding_case(suite, result, number, finding)
    for element in (root, *root):
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))


def _add_run_case(suite: Element, result: Result) -> None:
    name = "target line is exercised" if result.kind == "line" else "change is exercised"
    case = _add_case(suite, result, name)
    head = wording.head(result)
    said = [f"{head.headline}: {head.meaning}", *result.reasons]
    if result.revisions:
        said.append(f"{wording.exercised(result)}.")
    message = " ".join([*said, *wording.caveats(result)])
    # A doubt about one of the project's tests has no case of its own.
    is_unexplained = result.exit_status == EXIT_REGRESSION and not result.regression
    is_unexplained &= not any(finding.fails_check for finding in result.findings)
    if result.error:
        _add_status(case, "error", result.error.strip().partition("\n")[0], result.error)
    elif result.exit_status == EXIT_LEVEL_NOT_MET or is_unexplained:
        _add_status(case, "failure", message)
    elif not result.finished or result.outcome in _UNTESTED or result.verdict == "inconclusive":
        _add_status(case, "skipped", message)
    SubElement(case, "system-out").text = visible(message)


def _add_finding_case(suite: Element, result: Result, number: int, finding: FindingResult) -> None:
    title = wording.finding_title(finding)
    heading = f"{wording.kind(finding)}: {title}"
    # Viewers merge cases of one name.
    case = _add_case(suite, result, f"{number}. {heading}")
    message = f"{heading}, {wording.confirmation(finding)}"
    details = [message, *(f"{side}: {ran.ending}" for side, ran in finding.sides.items())]
    details += filter(None, [finding.caveat])
    details += wording.review(finding)
    if not result.hide_inputs:
        shown = result.inputs[finding.input]
        if finding.failure:
            details.append(wording.stack(finding.failure))
        details += [f"{wording.noun(shown)} {shown.file}:", shown.preview]
        details.append(f"To reproduce: {shown.reproduce}")
    if finding.fails_check:
        _add_status(case, "failure", message, "\n".join(details))
        return
    if finding.kind in wording.APART:
        _add_status(case, "skipped", message)
    SubElement(case, "system-out").text = visible("\n".join(details))


def _add_case(suite: Element, result: Result, name: str) -> Element:
    return SubElement(suite, "testcase", classname=one_line(result.name), name=one_line(name))


def _add_status(case: Element, status: str, message: str, details: str = "") -> None:
    SubElement(case, status, message=one_line(message)).text = visible(details)
