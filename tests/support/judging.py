"""Judges inputs on a test's repository, in this process."""

import contextlib
import tempfile
from pathlib import Path

from projects import program

from linehound.runtime.execute.testbench import Testbench
from linehound.settings import Settings
from linehound.tests import Test
from linehound.workflows import conductor, single
from linehound.workflows.prepare import Preparer

# Generous, so that a busy machine turns no run into a hang.
PATIENT = 60.0
COPY = "char *copy = malloc(size + {}); strcpy(copy, text); puts(copy); free(copy);"
SAFE, OVERFLOW = program(COPY.format(1)), program(COPY.format(0))
OLD, NEW = "volatile int n = 1 + text[0];", "volatile int n = text[0] + 1;"


class InputBench(Testbench):
    """Takes inputs for the command of --run."""

    def test_of(self, content):
        return Test.of_input(self.usual_command, content)

    def try_input(self, content):
        return self.try_once(self.test_of(content))

    def prove_input(self, content, known=None, **how):
        return self.prove(self.test_of(content), known, **how)


def settings_for(repo, **options):
    return Settings(**{"repo": str(repo), "run": "prog @@", "timeout": PATIENT} | options)


def preparer(repo, tell=lambda text: None, **options):
    return Preparer(settings_for(repo, **options), tell, guided=False)


def bench_for(repo, revision="HEAD", **options):
    prepared = preparer(repo, **options).commit(revision)
    bench = InputBench(prepared.subject, prepared.builds, settings_for(repo, **options))
    return contextlib.closing(bench)


def trial_of(repo, content=b"x", revision="HEAD", **options):
    with bench_for(repo, revision, **options) as bench:
        return bench.prove_input(content)


def check(repo, content=b"x", revision="HEAD", **options):
    """The whole of `linehound check`. Gives the stored run."""
    folder = Path(tempfile.mkdtemp(dir=repo.parent))
    (folder / "input").write_bytes(content)
    settings = settings_for(repo, out=str(folder / "out"), workers=1, **options)
    return single.check(revision, [str(folder / "input")], settings, conductor.Silent())


def reached(trial, side="after"):
    return [str(line) for line in trial.sides[side].reached]
