"""The judge's accuracy, and its throughput batched and one at a time, on real differences.

python bench/judge.py --model hf/HuggingFaceTB/SmolLM2-135M-Instruct --throughput
python bench/judge.py --model openai/NAME --api-base URL
"""

import argparse
import asyncio
import itertools
import json
import random
import subprocess
import tempfile
import textwrap
import time
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import msgspec

from linehound.events import Intent
from linehound.runtime.execute.testbench import Testbench
from linehound.runtime.llm import opinions
from linehound.runtime.llm.backends import open_model
from linehound.runtime.llm.backends.base import Model, Reply, Request
from linehound.settings import Settings
from linehound.targets import Subject
from linehound.tests import INPUT, Command, Test
from linehound.verdicts import Trial
from linehound.workflows.prepare import Preparer

CASES = Path(__file__).with_name("judge-cases.toml")
PROMPT_CHARACTERS = 10_000
CALLS_OF_ONE_ACTOR = 32
MAKEFILE = "prog: main.c\n\t$(CC) $(CFLAGS) -o $@ $<\n"
PROGRAM = """\
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void) {{
    static char text[4096];
    size_t size = fread(text, 1, sizeof text - 1, stdin);
{body}    return 0;
}}
"""


class Commit(msgspec.Struct):
    message: str
    body: str
    announced: tuple[str, str]
    slip: tuple[str, str]
    inputs: list[str]


class Difference(NamedTuple):
    request: Request
    case: opinions.Case
    label: Intent
    subject: Subject


def write_history(folder: Path, commit: Commit) -> None:
    """Three commits: the program, then the announced edit, then the slip."""
    bodies = [commit.body]
    for old, new in (commit.announced, commit.slip):
        if bodies[-1].count(old) != 1:
            raise ValueError(f"{old!r} must occur once in {commit.message!r}")
        bodies.append(bodies[-1].replace(old, new))
    git = ["git", "-C", str(folder), "-c", "user.name=bench", "-c", "user.email=bench@invalid"]
    (folder / "Makefile").write_text(MAKEFILE)
    for body in bodies:
        (folder / "main.c").write_text(PROGRAM.format(body=textwrap.indent(body, "    ")))
        for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Step"]):
            subprocess.run([*git, *arguments], check=True)


def execute(folder: Path, revision: str, inputs: Sequence[str]) -> tuple[Subject, list[Trial]]:
    settings = Settings(repo=str(folder), run="prog")
    prepared = Preparer(settings, lambda _: None, guided=False).commit(revision)
    with closing(Testbench(prepared.subject, prepared.builds, settings)) as bench:
        return prepared.subject, [
            bench.prove(Test.of_input(bench.usual_command, text.encode())) for text in inputs
        ]


def differences(commit: Commit) -> Iterator[Difference]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_history(folder, commit)
        _, announced = execute(folder, "HEAD~1", commit.inputs)
        _, slipped = execute(folder, "HEAD", commit.inputs)
        subject, trials = execute(folder, "HEAD~2...HEAD", commit.inputs)
    subject = msgspec.structs.replace(subject, message=commit.message)
    for text, meant, slip, trial in zip(commit.inputs, announced, slipped, trials, strict=True):
        if not trial.differences or bool(meant.differences) == bool(slip.differences):
            raise ValueError(f"{text!r} must show exactly one edit of {commit.message!r}")
        case = opinions.Case(Test.of_input(Command("prog", stdin=INPUT), text.encode()), trial)
        request = opinions.assess_request(subject, [case], PROMPT_CHARACTERS)
        yield Difference(request, case, "intended" if meant.differences else "suspicious", subject)


def every_difference() -> Iterator[Difference]:
    for commit in msgspec.convert(tomllib.loads(CASES.read_text())["commit"], list[Commit]):
        yield from differences(commit)


def accuracy(cases: Sequence[Difference], replies: Sequence[Reply]) -> dict[str, object]:
    pairs = [
        (case.label, opinions.read_assessments(reply, [case.case])[0].intent)
        for case, reply in zip(cases, replies, strict=True)
    ]
    return {
        "differences": len(cases),
        "correct": sum(label == opinion for label, opinion in pairs),
        "majority_baseline": max(Counter(case.label for case in cases).values()),
        "confusion": Counter(f"{label}, judged {opinion}" for label, opinion in sorted(pairs)),
    }


async def together(model: Model, cases: Sequence[Difference]) -> list[Reply]:
    return await asyncio.gather(*(model.complete(case.request) for case in cases))


def clocks() -> dict[str, float]:
    """On a busy machine only CPU time means anything; for a GPU or a server only wall time."""
    return {"wall_seconds": time.perf_counter(), "cpu_seconds": time.process_time()}


async def throughput(model: Model, cases: Sequence[Difference]) -> dict[str, object]:
    """A commit's differences stay together, as in a run, so both ways reuse the same prefixes."""
    await model.complete(cases[-1].request)
    started = clocks()
    alone = [await model.complete(case.request) for case in cases]
    middle = clocks()
    batched = await together(model, cases)
    timings = {
        clock: {
            "one_at_a_time": round(middle[clock] - started[clock], 1),
            "batched": round(end - middle[clock], 1),
            "speed_up": round((middle[clock] - started[clock]) / (end - middle[clock]), 2),
        }
        for clock, end in clocks().items()
    }
    return {
        "differences": len(cases),
        "mean_prompt_tokens": round(sum(reply.prompt_tokens for reply in batched) / len(cases)),
        "mean_reply_tokens": round(sum(reply.reply_tokens for reply in batched) / len(cases)),
        **timings,
        "identical_replies": sum(a.text == b.text for a, b in zip(alone, batched, strict=True)),
    }


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--api-base")
    parser.add_argument(
        "--throughput",
        type=int,
        nargs="?",
        const=CALLS_OF_ONE_ACTOR,
        metavar="N",
        help="time the first N differences, batched and one at a time, in place of the accuracy",
    )
    arguments = parser.parse_args()
    cases = list(itertools.islice(every_difference(), arguments.throughput))
    model = open_model(arguments.model, arguments.api_base)
    if arguments.throughput:
        result = await throughput(model, cases)
    else:
        # The order in the file would give the labels away.
        random.Random(0).shuffle(cases)
        result = accuracy(cases, await together(model, cases))
    print(json.dumps({"model": arguments.model, **result}, indent=2))


if __name__ == "__main__":
    asyncio.run(main())
