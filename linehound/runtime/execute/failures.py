"""Turns a sanitizer's log, or a fatal signal, into a failure with frames inside the project."""

import contextlib
import json
import re
import signal
import subprocess
from collections.abc import Callable

from linehound.errors import ToolError
from linehound.runtime.build.built import ADDED, SOURCE, Build
from linehound.runtime.library.compiling import SOURCES
from linehound.runtime.native import clang
from linehound.runtime.sandbox.bubblewrap import raise_if_killed, stop
from linehound.runtime.source.names import ABI_TAG
from linehound.targets import Line
from linehound.verdicts import STACK_OVERFLOW, Failure, Frame

# A recursion needs many frames to show its cycle; anything else shows in the first few.
_KEPT_FRAMES, _KEPT_RECURSION_FRAMES, _SHOWN_FRAMES = 24, 150, 16
# A leak report can hold thousands of stacks, and each new frame costs a look-up.
_READ_LINES, _READ_REMARKS, _REPORT_CHARACTERS = 1000, 200, 8000
LEAK = "memory-leak"

_FRAME = re.compile(r"^ *#(\d+) 0x[0-9a-f]+ +(?:\((.+?)\+0x([0-9a-f]+)\))?")
_START = re.compile(r"^(==\d+==ERROR: \w+Sanitizer: |.*: runtime error: |.*CHECK failed: )", re.M)
_KIND = re.compile(r"^(?:SUMMARY|==\d+==ERROR): \w+Sanitizer: (?:attempting )?([\w-]+)", re.M)
# native/preload/assertions.c writes this.
_ASSERTION = re.compile(r"^Failed assertion: (.*)", re.M)
# native/preload/signals.c writes this.
_ENDING = "Ended by "
_REMARK = re.compile(rf"^(?=.*: runtime error: |(?:Direct|Indirect) leak of |{_ENDING}|==)", re.M)
_OUT_OF_MEMORY = re.compile(r"Sanitizer:? (failed to allocate|out of memory|allocator is out of)")
_HOST_FAULTS = {
    "LeakSanitizer has encountered a fatal error": (
        "Leak detection needs ptrace, which this host forbids. Leave leak out of --sanitizers."
    ),
    "Shadow memory range interleaves": (
        "AddressSanitizer cannot lay out its memory on this host. Install clang 18 or later, or "
        "ask the host's owner to set vm.mmap_rnd_bits to 28."
    ),
}
_RENAMED = {"abrt": "abort", "ill": "illegal-instruction", "fpe": "arithmetic-exception"}

# Given a module's path and an offset into it: the frames there, inlined ones first.
Symbolize = Callable[[str, int], list[Frame]]


def first_failure(logs: list[str], fatal: int | None, symbolize: Symbolize) -> Failure | None:
    """Each process has its own log. `fatal` is the signal that ended the first one, if any did."""
    for failure in filter(None, (read_failure(log, symbolize) for log in logs)):
        # A child may try an instruction, for its parent to see whether the processor has it.
        if fatal or failure.kind != _RENAMED["ill"]:
            return failure
    return signal_failure(fatal) if fatal else None


def read_failure(log: str, symbolize: Symbolize) -> Failure | None:
    """The first error of a sanitizer's log. Warnings are no failure."""
    for text, advice in _HOST_FAULTS.items():
        if text in log:
            raise ToolError(advice)
    start = _START.search(log)
    if not start or ran_out_of_memory(log):
        return None
    assertions = _ASSERTION.findall(log, 0, start.start())
    log = log[start.start() :].partition("\nShadow bytes around")[0]
    frames, report = _symbolized(log, symbolize)
    kind = _kind(log, frames)
    assertion = assertions[-1] if assertions and kind in ("abort", "assertion") else ""
    if assertion:
        kind, report = "assertion", f"Failed assertion: {assertion}\n{report}"
    kept = _KEPT_RECURSION_FRAMES if kind == STACK_OVERFLOW else _KEPT_FRAMES
    return Failure(kind, frames[:kept], report[:_REPORT_CHARACTERS], assertion)


def read_remarks(logs: list[str], symbolize: Symbolize) -> list[Failure]:
    """Each leak, undefined behaviour and ending. An ending's kind is "exit", "_exit" or such."""
    remarks = []
    for text in (text for log in logs for text in _REMARK.split(log)[1:_READ_REMARKS]):
        if text.startswith(_ENDING):
            kind = text.partition("\n")[0].removeprefix(_ENDING)
        elif text.startswith(("Direct", "Indirect")):
            kind, text = LEAK, text.partition("\n\n")[0]
        elif not text.startswith("=="):
            kind = _kind(text, ())
        else:
            continue
        frames, report = _symbolized(text, symbolize)
        remarks.append(Failure(kind, frames[:_KEPT_FRAMES], report[:_REPORT_CHARACTERS]))
    return remarks


def _symbolized(log: str, symbolize: Symbolize) -> tuple[tuple[Frame, ...], str]:
    """The first stack, and the log with names and lines for its addresses."""
    stacks: list[list[Frame]] = []
    report = []
    for line in log.split("\n")[:_READ_LINES]:
        if not (frame := _FRAME.match(line)):
            report.append(line.partition(" (/")[0] if line.startswith("SUMMARY") else line)
            continue
        if frame[1] == "0" or not stacks:
            stacks.append([])
        for found in symbolize(frame[2], int(frame[3], 16)) if frame[2] else [Frame("??")]:
            if len(stacks[-1]) < _SHOWN_FRAMES:
                place = found.line or found.in_test
                report.append(f"    #{len(stacks[-1])} {found.function} {place}".rstrip())
            stacks[-1].append(found)
    return tuple(stacks[0] if stacks else ()), "\n".join(report).strip()


def ran_out_of_memory(log: str) -> bool:
    return any(_OUT_OF_MEMORY.search(line) for line in log.split("\n") if "ERROR" in line)


def signal_failure(number: int) -> Failure | None:
    """A death with no report. SIGKILL comes from outside, such as a host short of memory."""
    if number == signal.SIGKILL:
        return None
    name = signal.Signals(number).name if number in set(signal.Signals) else f"SIG{number}"
    kind = name.removeprefix("SIG").lower()
    return Failure(_RENAMED.get(kind, kind), report=f"Killed by {name}")


def _kind(log: str, frames: tuple[Frame, ...]) -> str:
    if "LeakSanitizer" in log.partition("\n")[0]:
        return LEAK
    # The summary, which comes last, names the kind best; a log that was cut short has none.
    names = _KIND.findall(log)
    kind = names[-1].lower() if names else "sanitizer-error"
    if kind == "abrt" and any("__assert" in frame.function for frame in frames):
        return "assertion"
    return _RENAMED.get(kind, kind)


class Symbolizer:
    """llvm-symbolizer, started at the first failure. It reads untrusted files, so is sandboxed."""

    def __init__(self, build: Build) -> None:
        self._build = build
        self._test_sources = f"{build.sandbox().path(ADDED)}/{SOURCES}/"
        self._process: subprocess.Popen[bytes] | None = None
        self._known: dict[tuple[str, int], list[Frame]] = {}

    def __call__(self, module: str, offset: int) -> list[Frame]:
        if (module, offset) not in self._known:
            self._known[module, offset] = self._ask(module, offset)
        return self._known[module, offset]

    def close(self) -> None:
        if self._process:
            stop(self._process)
            self._process = None

    def _ask(self, module: str, offset: int) -> list[Frame]:
        if '"' in module or offset >= 1 << 64:
            return [Frame("??")]
        self._process = self._process or self._build.sandbox().start(
            [clang.chosen().symbolizer, "--output-style=JSON"],
            cwd=SOURCE,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(f'"{module}" {offset:#x}\n'.encode())
            self._process.stdin.flush()
            symbols = json.loads(self._process.stdout.readline()).get("Symbol", [])
        except (OSError, ValueError):
            with contextlib.closing(self):
                raise_if_killed(self._process, "llvm-symbolizer")
            raise ToolError("llvm-symbolizer failed. `linehound doctor` may tell why.") from None
        frames = []
        for symbol in symbols:
            path = self._build.relative(symbol["FileName"]) if symbol["FileName"] else None
            name = _without_parameters(ABI_TAG.sub("", symbol["FunctionName"])) or "??"
            place = (Line(path, symbol["Line"]), symbol["Column"]) if path else ()
            own = symbol["FileName"].partition(self._test_sources)[2]
            in_test = f"{own}:{symbol['Line']}"
            frames.append(Frame(name, in_test=in_test) if own else Frame(name, *place))
        return frames or [Frame("??")]


def _without_parameters(name: str) -> str:
    depth = 0
    for at in range(name.rfind(")"), -1, -1):
        depth += (name[at] == ")") - (name[at] == "(")
        if not depth:
            is_last = "::" not in name[name.rfind(")") :]
            return name[:at] if is_last else name
    return name
