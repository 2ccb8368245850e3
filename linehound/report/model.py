"""The shape of result.json. Every other report but the HTML page is rendered from it alone."""

from typing import Literal

from msgspec import Struct

from linehound.conclusion import Evidence, LineStatus, Verdict
from linehound.events import Contract, Intent, Origin, Severity
from linehound.project_tests import SuiteResult
from linehound.settings import Goal
from linehound.storage.campaign import Grade
from linehound.targets import Side, SubjectKind, Work
from linehound.tasks import BUDGET_SPENT
from linehound.verdicts import Channel, Claim, FindingKind, FirstDifference, Outcome

RunOutcome = Outcome | Literal["error", "not-run"]


class Place(Struct, frozen=True):
    side: Side
    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


class TurnedAway(Place, frozen=True):
    """The last line on the way to the change that some runs passed."""

    function: str
    text: str
    runs: int


class ProjectFrame(Struct, frozen=True):
    function: str
    path: str
    line: int


class FailureResult(Struct, frozen=True):
    side: Side
    kind: str
    signature: str
    frames: list[ProjectFrame]
    # The step that failed, from 1, in a test that has several.
    step: int | None = None


class SideResult(Struct, frozen=True):
    # In words: "exit status 0", "timeout", or the kind of failure.
    ending: str
    stdout: str
    stderr: str
    files: dict[str, str]


class FileResult(Struct, frozen=True):
    name: str
    size: int
    binary: bool
    preview: str


class InputResult(Struct, frozen=True, kw_only=True):
    """An input, which is a file, or a test with files of its own, which is a folder."""

    location: str
    # Relative to the run's folder.
    file: str
    size: int
    origin: Origin
    # A seed's own file name.
    label: str
    binary: bool
    # A folder's preview is its command, and then its files.
    preview: str
    reproduce: str
    # An input to --run has no command of its own.
    command: str | None = None
    # A single input has no list of files.
    files: list[FileResult] | None = None
    # The whole text of a program or harness.
    source: str | None = None


class Opinion(Struct, frozen=True):
    intent: Intent
    reason: str
    # For a program's failure: whether it used the library as documented.
    contract: Contract | None = None
    # Only the intent "suspicious" has one.
    severity: Severity | None = None


class FindingResult(Struct, frozen=True, kw_only=True):
    kind: FindingKind
    outcome: Outcome
    signature: str
    # The file, whose key this is in `Result.inputs`.
    input: str
    reruns: int
    agreed: int
    differences: tuple[Channel, ...]
    failure: FailureResult | None
    # The first changed line that the input ran, or else the first that there is.
    changed_line: Place | None
    sides: dict[Side, SideResult]
    opinion: Opinion | None
    fails_check: bool
    # Tells apart findings that have one signature.
    identity: str = ""
    # What limits the finding's meaning.
    caveat: str | None = None
    # Why it is suspicious, if it is.
    doubt: str | None = None
    # By this name `--accept` takes its doubt away. Findings that are alike share one.
    name: str = ""
    accepted: bool = False
    # The library's functions that a program or harness calls.
    calls: list[str] = []
    # Where the outputs of a difference first part.
    partings: list[FirstDifference] = []
    # What the test's writer held should stay true.
    claim: Claim | None = None


class LineResult(Place, frozen=True):
    status: LineStatus
    # This is None also for a line that only the project's own tests reached.
    input: str | None
    by_project_tests: bool = False
    # Why it did not run, and a command that may run it.
    reason: str | None = None
    next: str | None = None


class ChangedLines(Struct, frozen=True):
    reached: int = 0
    executable: int = 0
    lines: list[LineResult] = []
    # A smallest set of inputs that reaches all the reached lines.
    cover: list[str] = []
    # How many more have code: this build leaves it out, or it lies inside a macro.
    unmeasured: int = 0


class PatchResult(Struct, frozen=True):
    file: str
    text: str
    # The paths lead from the top of the repository.
    files: list[str]
    added_lines: int
    # What has been shown, in a sentence or two.
    evidence: str
    proved_by: str | None


class MutantResult(Struct, frozen=True):
    path: str
    line: int
    # "OLD → NEW", on one line.
    edit: str


class MutantsResult(Struct, frozen=True, kw_only=True):
    # This counts the mutants that are caught or missed, and no untried ones.
    total: int
    caught: int
    caught_by_project_tests: int
    missed: list[MutantResult]
    # A test of ours catches these.
    missed_by_project_tests_alone: list[MutantResult]
    # No test has caught these, and some that reach them were not run against them.
    untried: int


class TimesResult(Struct, frozen=True):
    """Seconds that add up to the run's."""

    building: float = 0.0
    waiting: float = 0.0
    search: float = 0.0
    # These two are beyond the budget.
    proof: float = 0.0
    model: float = 0.0
    minimising: float = 0.0


class UsageResult(Struct, frozen=True):
    calls: int = 0
    tokens: int = 0
    # In dollars, or None if some call's price is unknown.
    cost: float | None = 0.0
    trials: int = 0
    fuzzer_executions: int = 0
    # Those of `tokens` that a provider's cache served.
    cached_tokens: int = 0
    # Those of `fuzzer_executions` that were compared with a run of the other side.
    fuzzer_comparisons: int = 0


class Result(Struct, frozen=True, kw_only=True):
    # There is no verdict where no commit was, or could be, tested.
    verdict: Verdict | None = None
    # How much a "no-sign" is worth.
    evidence: Evidence | None = None
    # Sentences, in which text between backticks is code.
    reasons: list[str] = []
    outcome: RunOutcome
    input: str | None = None
    regression: bool = False
    exit_status: int
    error: str | None = None
    finished: bool = False
    stopped: str | None = None
    out: str | None = None

    name: str
    kind: SubjectKind
    project: str = ""
    target: str
    title: str = ""
    revisions: dict[Side, str] = {}
    # Set where the side after is no commit.
    work: Work | None = None
    # The target is a range that holds no commit.
    empty_range: bool = False
    goal: Goal
    require: str | None = None
    hide_inputs: bool = False

    failure: FailureResult | None = None
    findings: list[FindingResult] = []
    # Why some of the project's own tests are suspicious, each by its name for `--accept`.
    doubted_tests: dict[str, str] = {}
    # The names of `--accept` that took a doubt away.
    accepted: list[str] = []
    changed_lines: ChangedLines = ChangedLines()
    # This is filled only if no test reached a changed line.
    turned_away: list[TurnedAway] = []
    # The first hundred changed files, source or not.
    changed_files: list[str] = []
    inputs: dict[str, InputResult] = {}
    reproduce: str | None = None
    notices: list[str] = []
    # Why the model chose to stop, and the words of a provider that refused.
    model_opinion: str | None = None
    model_refusal: str | None = None
    project_tests: SuiteResult | None = None
    mutants: MutantsResult | None = None
    # The patch is there once `export --native` has made it.
    patch: PatchResult | None = None

    usage: UsageResult = UsageResult()
    seconds: float = 0.0
    build_seconds: float = 0.0
    times: TimesResult = TimesResult()
    # Search time until the first confirmed bug whose other side runs clean.
    clean_bug_seconds: float | None = None
    # Only a benchmark's runs have these.
    case: str = ""
    variant: str = ""
    # Only a commit whose regression a later one is known to fix gets a grade.
    grade: Grade | None = None

    @property
    def tested(self) -> bool:
        return self.finished and self.error is None

    @property
    def ran_out_of_time(self) -> bool:
        return self.stopped == BUDGET_SPENT.reason

    @property
    def budget_hint(self) -> str:
        """To follow a sentence on what was left undone."""
        return " A longer `--budget` may help." * self.ran_out_of_time


class Estimate(Struct, frozen=True):
    """A figure with its 95% confidence interval, which takes at least two values."""

    value: float
    low: float | None
    high: float | None


class Scores(Struct, frozen=True, kw_only=True):
    """One variant, on one case or (`case` is None) on all."""

    case: str | None
    variant: str
    runs: int
    errors: int
    unfinished: int
    bugs: int
    score: Estimate | None
    bug_rate: Estimate | None
    seconds_to_bug: Estimate | None
    calls: Estimate | None
    cost: Estimate | None
    # The runs whose commit has a known regression, and those that caught it.
    regressions: int = 0
    caught: int = 0
    caught_rate: Estimate | None = None
    # How many of the other runs had these verdicts.
    broken: int = 0
    suspicious: int = 0


class Benchmark(Struct, frozen=True):
    overall: list[Scores]
    cases: list[Scores]


class Overview(Struct, frozen=True, kw_only=True):
    # This is the worst verdict of its runs.
    verdict: Verdict | None = None
    outcome: RunOutcome
    input: str | None
    regression: bool
    exit_status: int
    out: str
    kind: Literal["campaign", "bench"]
    usage: UsageResult
    benchmark: Benchmark | None = None
    runs: list[Result]
