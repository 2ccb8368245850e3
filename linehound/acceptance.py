"""The names by which a maintainer accepts what is suspicious, and the line that does so."""

import hashlib
import re

from linehound.project_tests import ProjectTest
from linehound.targets import Subject, excerpt_at
from linehound.verdicts import Trial

_DIGITS = 10
_LINE = re.compile(
    rf"^ {{0,3}}`?linehound:? +accept:? +([0-9a-f]{{{_DIGITS}}})`?[ \t\r.]*$", re.I | re.M
)


def accepting_line(name: str) -> str:
    return f"linehound: accept {name}"


def accepted_in(text: str) -> set[str]:
    """Only a whole line counts, so that nobody accepts by quoting or discussing one."""
    return {name.lower() for name in _LINE.findall(text)}


def name_of_finding(subject: Subject, trial: Trial) -> str:
    """A name says what happens and where, since inputs and line numbers change with each push."""
    if failure := trial.failure:
        return _name(trial.finding, trial.failing_side, failure.kind, *failure.functions[:1])
    places = set()
    for side, line in trial.reached:
        excerpt = excerpt_at(line, subject.sides[side].functions)
        places.add(excerpt.function.name if excerpt else line.path)
    endings = (run.ended_by for _, run in sorted(trial.sides.items()))
    return _name(*trial.differences, *endings, *sorted(places))


def name_of_project_test(test: ProjectTest) -> str:
    return _name(test.name, test.standing)


def _name(*parts: str | None) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:_DIGITS]
