"""Everything that a user can set for a run."""

import re
from pathlib import PurePath
from typing import Annotated, Literal

from msgspec import Meta, Struct

from linehound.errors import UsageError
from linehound.tests import INPUT, Command

Goal = Literal["find", "reproduce", "auto"]
Level = Literal["reached", "differs", "bug"]
Sanitizer = Literal["address", "undefined", "leak"]
CommitInfo = Literal["both", "message", "diff", "neither"]
Effort = Literal["none", "minimal", "low", "medium", "high"]
MessageVariant = Literal["enhanced", "reduced"]
FailOn = Literal["suspicious", "allocation"]
Technique = Literal[
    "repository-seeds",
    "added-tests",
    "literal-seeds",
    "fuzzer",
    "dictionary",
    "comparisons",
    "tokens",
    "focus",
    "ranking",
    "code-context",
    "look-ups",
    "debugger",
    "project-tests",
    "harnesses",
    "sequences",
    "servers",
    "allocations",
    "leaks",
    "undefined",
    "values",
    "rewinding",
    "differences",
    "arguments",
    "test-commands",
    "environment",
    "variations",
    "excerpts",
    "mutants",
    # No such technique is left, but stored runs and settings may switch it off.
    "other-side",
    "shrinking",
]

Seconds = Annotated[float, Meta(gt=0, le=30 * 86400)]
Count = Annotated[int, Meta(ge=1)]

NO_MODEL = "none"
AGENT = "agent"

# A name alone before the @ is a key only on the web: Azure has its container there.
_KEY_IN_URI = re.compile(
    r"https?://[^/]*@|://[^/@]*:(?!\d+/)[^?]*@|://.*[?&][\w-]*(key|token|secret|password|sig)=",
    re.IGNORECASE,
)


class Settings(Struct, frozen=True, kw_only=True):
    """One field for each command-line option. Durations are seconds."""

    repo: str = "."
    run: str | None = None
    harness: str | None = None
    suffix: Annotated[str, Meta(pattern=r"^(\.[\w.+-]{1,32})?$")] = ""
    build: str | None = None
    define: tuple[Annotated[str, Meta(pattern=r"^[A-Za-z_][\w-]*(=[\w.+/-]+)?\Z")], ...] = ()
    mount: tuple[str, ...] = ()
    public_headers: tuple[str, ...] = ()
    test_cflags: str | None = None
    test_libs: str | None = None
    project_tests: str | None = None
    sanitizers: tuple[Sanitizer, ...] = ("address",)
    sandbox: bool = True
    timeout: Seconds = 5.0

    goal: Goal = "find"
    policy: str = "hound"
    without: tuple[Technique, ...] = ()
    seeds: str | None = None
    # This is no option. It says that linehound.toml named the seeds, so only tracked files count.
    tracked_seeds: bool = False
    report: str | None = None
    embeddings: bool = False
    seed: Annotated[int, Meta(ge=0, lt=1 << 32)] = 0
    keep_going: bool = False

    model: str = NO_MODEL
    api_base: str | None = None
    judge_model: str | None = None
    judge_api_base: str | None = None
    reasoning_effort: Effort | None = None
    model_guard: bool = False
    temperature: Annotated[float, Meta(ge=0, le=2)] = 0.5
    context_window: Annotated[int, Meta(ge=512)] | None = None
    iterations: Count = 5
    commit_info: CommitInfo = "both"
    message: str | None = None
    description: str | None = None
    message_variant: MessageVariant | None = None
    model_command: bool = False
    feedback: bool = True

    budget: Seconds = 300.0
    deadline: Seconds | None = None
    max_calls: Annotated[int, Meta(ge=0)] | None = None
    max_tokens: Count | None = None
    max_cost: Annotated[float, Meta(gt=0)] | None = None
    minimise_for: Annotated[float, Meta(ge=0)] = 15.0

    workers: Count | None = None
    address: str | None = None

    out: str | None = None
    require: Level | None = None
    fail_on: FailOn | None = None
    accept: tuple[Annotated[str, Meta(pattern=r"^[0-9a-f]{10}\Z")], ...] = ()
    hide_inputs: bool = False

    @property
    def command(self) -> Command | None:
        """The command to which inputs are fed."""
        if self.harness:
            return Command(PurePath(self.harness).name, (INPUT,))
        return Command.for_inputs(self.run) if self.run else None

    @property
    def has_model(self) -> bool:
        return self.model != NO_MODEL

    @property
    def has_reader(self) -> bool:
        """Whether a model, a judge or an agent reads the code."""
        return self.has_model or self.judge != NO_MODEL or self.policy == AGENT

    @property
    def model_chooses_command(self) -> bool:
        has_writer = self.has_model or self.policy == AGENT
        return has_writer and (self.model_command or not (self.run or self.harness))

    @property
    def runs_project_tests(self) -> bool:
        is_wanted = bool(self.project_tests or not self.command)
        return is_wanted and self.uses("project-tests") and self.policy != "check"

    @property
    def fails_on_suspicion(self) -> bool:
        return self.fail_on == "suspicious"

    @property
    def own_message(self) -> str | None:
        """The message that the user gave, unless a model has reworded it."""
        return None if self.message_variant else self.message

    @property
    def judge(self) -> str:
        """The model that gives opinions, which may be `NO_MODEL`."""
        return self.judge_model or self.model

    def uses(self, technique: Technique) -> bool:
        return technique not in self.without


def refuse_keys(uri: str, label: str) -> None:
    if _KEY_IN_URI.search(uri):
        raise UsageError(
            f"{label} is written to the log and the reports, so it may hold no password or key. "
            "Put that into the provider's variable, such as OPENAI_API_KEY or "
            "AWS_SECRET_ACCESS_KEY."
        )
