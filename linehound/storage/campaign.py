"""A campaign's plan, which lets it be resumed and tells its reports what belongs together."""

from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from linehound.errors import ToolError
from linehound.settings import Settings
from linehound.storage.folder import CAMPAIGN, Folder
from linehound.storage.log import FORMAT, refuse_later_format
from linehound.targets import SubjectKind, Work

GRADE = "grade.json"

Stored = TypeVar("Stored", bound=Struct)


class PlannedRun(Struct, frozen=True, kw_only=True):
    # The run's folder under runs/.
    name: Annotated[str, Meta(pattern=r"^[^./][^/]*$")]
    kind: SubjectKind
    # REV, BASE...HEAD or FILE:LINE. A line is meant in `rev`.
    target: str
    rev: str = "HEAD"
    settings: Settings
    # Why the suite's row cannot be run.
    problem: str | None = None
    # A benchmark's run names the suite's case, and the policy with its ablations.
    case: str = ""
    variant: str = ""
    work: Work | None = None
    # The later commit that fixed a regression of this one. No search is told of it.
    fixed: str = ""

    @property
    def paths(self) -> set[str]:
        """What it reads as it begins, besides the repository."""
        return set(filter(None, (self.settings.seeds, self.settings.harness, self.settings.report)))


class Limits(Struct, frozen=True, kw_only=True):
    """Budgets for all runs together, and how many run at once."""

    budget: float | None = None
    max_calls: int | None = None
    max_tokens: int | None = None
    max_cost: float | None = None
    jobs: int | None = None


class Plan(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    kind: Literal["campaign", "bench"]
    runs: tuple[PlannedRun, ...]
    limits: Limits = Limits()
    # Shows that this user named the `paths`.
    seal: str = ""

    @property
    def paths(self) -> set[str]:
        return {path for run in self.runs for path in run.paths}


class Grade(Struct, frozen=True, kw_only=True):
    """Whether a benchmark's run has caught the regression that its `fixed` mends."""

    format: int = FORMAT
    caught: bool
    # The finding's signature, or the name of the project's test.
    by: str | None = None
    # Why the fix could not be tried.
    problem: str | None = None


class _Versioned(Struct):
    format: int


def write_plan(folder: Folder, plan: Plan) -> None:
    write_versioned(folder, CAMPAIGN, plan)


def read_plan(folder: Folder) -> Plan:
    return read_versioned(folder, CAMPAIGN, Plan)


def read_grade(folder: Folder) -> Grade | None:
    return read_versioned(folder, GRADE, Grade) if GRADE in folder.names() else None


def write_versioned(folder: Folder, name: str, value: Struct) -> None:
    folder.write(name, msgspec.json.format(msgspec.json.encode(value)))


def read_versioned(folder: Folder, name: str, kind: type[Stored]) -> Stored:
    text = folder.read(name)
    try:
        refuse_later_format(str(folder), msgspec.json.decode(text, type=_Versioned).format)
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        raise ToolError(f"{folder.locate(name)} is damaged: {error}") from None
