"""What one side did with a test, and how the runs of its steps add up to that."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from linehound.phrases import shorten
from linehound.runtime.build.line_map import LineMap
from linehound.runtime.execute.progress import Flags
from linehound.targets import Line
from linehound.verdicts import Execution, Failure, Output

_SHOWN_BYTES = 1500


@dataclass(frozen=True)
class Run:
    """An execution, with what comparing it needs and the log does not keep."""

    execution: Execution
    stdout: bytes = b""
    stderr: bytes = b""
    files: Mapping[str, bytes] = field(default_factory=dict)
    # It is kept for a run that failed or was inspected, and if the Runner is told to keep it.
    coverage: tuple[LineMap, Flags] | None = None
    # This is empty unless the test has several steps, or a server.
    steps: Sequence["Run"] = ()
    # An inspected run has its leaks, its undefined behaviour and its calls of exit() here.
    remarks: Sequence[Failure] = ()
    # The ports and sockets on which the test's servers listened.
    addresses: Sequence[str] = ()

    def has_run(self, line: Line) -> bool:
        return bool(self.coverage and self.coverage[1][self.coverage[0].slots([line])].any())

    def printed(self, stream: str, at: int) -> bytes:
        """What the step with the index `at` has written to "stdout" or "stderr"."""
        return b"".join(getattr(step, stream) for step in (self.steps or [self])[at : at + 1])


def joined(steps: Sequence[Run], addresses: Sequence[str], trouble: str) -> Run:
    """Makes one run of the steps' runs. A failure that ends the test outranks earlier ones."""
    last = steps[-1]
    failing = [number for number, step in enumerate(steps, 1) if step.execution.failure]
    number = len(steps) if last.execution.ending == "signal" or not failing else failing[0]
    failure = steps[number - 1].execution.failure
    stdout = _headed([step.stdout for step in steps])
    stderr = _headed([step.stderr for step in steps])
    execution = replace(
        last.execution,
        seconds=sum(step.execution.seconds for step in steps),
        stdout=output_of(stdout),
        stderr=output_of(stderr),
        failure=failure and replace(failure, step=number),
        statuses=tuple(step.execution.status for step in steps),
        trouble=trouble,
    )
    remarks = [replace(each, step=n) for n, step in enumerate(steps, 1) for each in step.remarks]
    coverage = steps[number - 1].coverage
    return Run(execution, stdout, stderr, last.files, coverage, steps, remarks, addresses)


def _headed(outputs: Sequence[bytes]) -> bytes:
    return b"\n".join(b"[step %d]\n%b" % (n, text) for n, text in enumerate(outputs, 1) if text)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def output_of(data: bytes) -> Output:
    if not data:
        return Output()
    return Output(shorten(data, _SHOWN_BYTES), len(data), digest(data))
