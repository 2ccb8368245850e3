"""A warm try through `linehound mcp`, against a bare run of both sides.

    python bench/agent.py SUITE_FOLDER [--subject tiny|lua|libxml2]...

The target is at most twice the bare run plus 50 ms. The subjects are those of speed.py; tiny needs
no suite. Each input is new, and is timed by the SDK's client from its call to its answer. The bare
run starts the project's own build, with AddressSanitizer and in no sandbox, once for each side.
"""

import argparse
import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mcp import Client, StdioServerParameters
from speed_subjects import Subject, plain_build, subject_named

from linehound.tests import Command

TRIES, ALLOWANCE_SECONDS = 100, 0.05


def bare_run(subject: Subject, program: Path, text: str) -> float:
    file = subject.work / "input"
    file.write_text(text)
    arguments = Command.for_inputs(subject.run).with_input_at(str(file)).arguments
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
    started = time.monotonic()
    for _side in range(2):
        subprocess.run([program, *arguments], env=environment, capture_output=True, check=True)
    return time.monotonic() - started


def plain_program(subject: Subject) -> Path:
    """Not the script that libtool puts in its place."""
    plain_build(subject)
    files = (subject.work / "plain").rglob(Command.for_inputs(subject.run).program)
    return next(path for path in files if path.is_file() and path.read_bytes()[:4] == b"\x7fELF")


async def measure(subject: Subject) -> tuple[list[float], list[float]]:
    """The two take turns, so that a load on the machine meets both."""
    program, tries, bare = plain_program(subject), [], []
    arguments = ["-m", "linehound", "mcp", *subject.options(), "--out", str(subject.work / "runs")]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    async with Client(server) as client:

        async def timed(tool: str, **given: object) -> float:
            started = time.monotonic()
            result = await client.call_tool(tool, given)
            assert not result.is_error and "was refused" not in str(result.content), result.content
            return time.monotonic() - started

        await timed("briefing", rev=subject.commit, search=False)
        # Every call waits for the build, but only for so long.
        while "Still at work" in str((await client.call_tool("status", {})).content):
            pass
        for number in range(1 + TRIES):
            text = subject.sample.format(number)
            tries.append(await timed("try_tests", tests=[{"input": text}]))
            bare.append(bare_run(subject, program, text))
    return tries, bare


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--subject", action="append", choices=["tiny", "lua", "libxml2"])
    arguments = parser.parse_args()
    print("subject   first ms   warm ms   90% ms   bare ms  allowed ms")
    for name in arguments.subject or ["tiny", "lua", "libxml2"]:
        with tempfile.TemporaryDirectory(prefix="linehound-agent-") as work:
            tries, bare = asyncio.run(measure(subject_named(name, arguments.suite, Path(work))))
        warm, plain = statistics.median(tries[1:]), statistics.median(bare)
        allowed = 2 * plain + ALLOWANCE_SECONDS
        figures = (tries[0], warm, statistics.quantiles(tries[1:], n=10)[-1], plain, allowed)
        cells = "".join(f"{1000 * seconds:10.1f}" for seconds in figures)
        print(f"{name:8}{cells}  {'met' if warm <= allowed else 'MISSED'}", flush=True)


if __name__ == "__main__":
    main()
