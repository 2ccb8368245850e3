"""What each worker is sent: a task, with all that it refers to."""

from typing import Protocol

from msgspec import Struct

from linehound import tasks
from linehound.actors.messages import Allowance, Result
from linehound.events import ModelCalled, Origin, ScriptAdded
from linehound.mutants import Mutant
from linehound.runtime.llm.briefing import Briefing
from linehound.runtime.llm.opinions import Case
from linehound.targets import Line, Side
from linehound.tasks import Role
from linehound.tests import Command, Test
from linehound.verdicts import Claim, Trial


class _Job(Struct, frozen=True, tag=True):
    search: str
    # An encoded `Brief`, which a worker need not decode for each job.
    brief: bytes
    role: Role
    task_id: int
    allowance: Allowance


class ReadyJob(_Job, frozen=True):
    """The worker only fetches the builds, or loads its model."""


class ExecuteJob(_Job, frozen=True):
    tests: dict[str, Test]
    # The tests that nobody chose. A benchmark or an endless loop among them gets little time.
    at_a_glance: frozenset[str]
    # Those of them that can wait for a later turn, if they are slow.
    may_wait: frozenset[str]
    known_keys: tuple[str, ...]
    known_lines: tuple[tuple[Side, Line], ...]
    # The claim behind each test that has one, by the test's id.
    claims: dict[str, Claim] = {}
    # The project's own files and calls, and the findings that those need not confirm again.
    examples: frozenset[str] = frozenset()
    keys_of_examples: tuple[str, ...] = ()


class FindJob(_Job, frozen=True):
    task: tasks.FindTests
    # Each sample comes with its origin and label.
    samples: tuple[tuple[Origin, str, bytes], ...]


class SuiteJob(_Job, frozen=True):
    task: tasks.SuiteTask
    # The trial that is to be confirmed.
    first: Trial | None = None


class ScriptJob(_Job, frozen=True):
    script: ScriptAdded


class LookUpJob(_Job, frozen=True):
    task: tasks.LookUp


class MinimiseJob(_Job, frozen=True):
    task: tasks.Minimise
    test: Test
    trial: Trial
    # Whether the judge has called its difference suspicious.
    is_upheld: bool = False


class AllocationsJob(_Job, frozen=True):
    test: Test
    seconds: float


class SequencesJob(_Job, frozen=True):
    task: tasks.VarySequences
    known_lines: tuple[tuple[Side, Line], ...]


class MutantsJob(_Job, frozen=True):
    task: tasks.MutantTask
    # All mutants of the build, and the inputs that the task names.
    written: tuple[Mutant, ...] = ()
    tests: dict[str, Test] = {}


class VaryJob(_Job, frozen=True):
    task: tasks.Vary
    test: Test
    trial: Trial
    # How the project's tests start its programs.
    others: tuple[Command, ...]
    # The lines of changed functions that have run, and the keys of the findings.
    known: tuple[tuple[Side, Line] | str, ...]


class VaryScriptsJob(_Job, frozen=True):
    task: tasks.VaryScripts
    # The project's own files and calls, each with its label.
    seeds: tuple[tuple[str, Test], ...]
    # As in a `VaryJob`.
    known: tuple[tuple[Side, Line] | str, ...]


class ExchangesJob(_Job, frozen=True):
    task: tasks.VaryExchanges
    seeds: tuple[Test, ...]
    known_lines: tuple[tuple[Side, Line], ...]


class FuzzJob(_Job, frozen=True):
    task: tasks.Fuzz
    # The round's test, the name of its file that is mutated, and contents of that file.
    test: Test
    file: str
    seeds: tuple[bytes, ...]
    # For a new fuzzer: the lines that trials have run, and for a changed line how many have.
    judged: tuple[tuple[Side, Line, int], ...]


class LastHarvestJob(_Job, frozen=True):
    """The search has stopped: hand over the last crashes, and end the fuzzer."""

    lane: int


class DebugJob(_Job, frozen=True):
    task: tasks.Debug
    test: Test


class GenerateJob(_Job, frozen=True):
    task: tasks.Generate | tasks.AskQueries
    briefing: Briefing
    # The calls of the conversation that the task goes on with, and what they have not been told.
    thread: tuple[ModelCalled, ...] = ()
    news: Briefing = Briefing()


class AssessJob(_Job, frozen=True):
    cases: tuple[Case, ...]


class ScreenJob(_Job, frozen=True):
    task: tasks.Screen


ExecutorJob = (
    ExecuteJob
    | FindJob
    | SuiteJob
    | ScriptJob
    | LookUpJob
    | MinimiseJob
    | AllocationsJob
    | VaryJob
    | MutantsJob
    | SequencesJob
    | VaryScriptsJob
    | ExchangesJob
)
MutatorJob = FuzzJob | LastHarvestJob
GuardJudgeJob = AssessJob | ScreenJob
Job = ReadyJob | ExecutorJob | MutatorJob | DebugJob | GenerateJob | GuardJudgeJob


class WorkerLost(Exception):
    """The worker's sandbox, process or node is gone."""


class Worker(Protocol):
    async def perform(self, job: Job) -> Result:
        """Raises `WorkerLost`."""

    async def is_alive(self) -> bool: ...

    def forget(self, search: str) -> None:
        """Let go of what was kept for a search that has ended."""

    def dismiss(self) -> None:
        """End its job as soon as that can be done. It is given no other."""
