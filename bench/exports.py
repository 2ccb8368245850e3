"""Exports stored runs, and tests each case on both sides with plain gcc and no linehound.

    python bench/exports.py RUN...

A RUN is a run, a campaign or a benchmark. Unlike `linehound export`, this builds the projects
outside the sandbox, as their maintainers would: use it only on code that you trust.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from linehound.config.trust import Trust
from linehound.errors import LinehoundError
from linehound.runtime.source.git import Repository
from linehound.runtime.source.snapshot import stored_tree
from linehound.storage.folder import Folder
from linehound.storage.stored import StoredRun
from linehound.targets import Side
from linehound.workflows.export import export

# By the kind with which a case's name begins: the statuses on the parent and on the commit.
WANTED = {"fix": (1, 0), "behaviour": (1, 0), "regression": (0, 1)}
OUR_PATH = re.compile(rb"(?<![\w.@/])/(src|work|tmp/regression)\b|linehound-build")


def statuses(run: StoredRun, side: Side, tests: Path, names: list[str]) -> list[int]:
    repository, source = Repository(run.state.settings.repo), tests.with_name(side)
    tree = stored_tree(repository, run.state.subject, side)
    source.mkdir()
    tree.export(source, list(tree.files), time.time())
    for git in (["init", "-q"], ["add", "-Af"]):
        subprocess.run(["git", *git], cwd=source, check=True, capture_output=True)
    options = ["--source", source / repository.prefix, "--keep", tests.with_name("builds")]
    environment = {"PATH": os.defpath, "CC": "gcc", "CXX": "g++"}
    commands = (["sh", tests / "run.sh", *options, name] for name in names)
    return [subprocess.run(c, env=environment, capture_output=True).returncode for c in commands]


def problem_of(run: StoredRun, folder: Path) -> str | None:
    trust, told = Trust(mount=run.state.settings.mount), list[str]()
    try:
        tests, cases = export(run.folder, folder / "tests", None, False, trust, told.append)
    except LinehoundError as error:
        return " ".join(line for line in told if line.startswith("Left out")) or str(error)
    cases = [case for case in cases if case.name.partition("-")[0] in WANTED]
    names = [case.name for case in cases]
    before, after = statuses(run, "before", tests, names), statuses(run, "after", tests, names)
    for case, *got in zip(cases, before, after, strict=True):
        if tuple(got) != WANTED[case.name.partition("-")[0]]:
            return f"{case.name} has status {got[0]} on the parent and {got[1]} on the commit"
        if OUR_PATH.search(re.sub(rb"(?m)^project=\S+", b"", case.files["case.sh"])):
            return f"{case.name} holds a path of linehound's"
    print(f"  {' '.join(names)}")
    return None if names else "only coverage cases were exported"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", metavar="RUN")
    runs = [StoredRun(run) for name in parser.parse_args().runs for run in Folder(name).runs()]
    telling = [run for run in runs if run.summary.outcome in ("bug", "differs")]
    proved = 0
    for run in telling:
        print(f"{run.folder} ({run.summary.outcome})", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            problem = problem_of(run, Path(folder))
        print(f"  MISSED: {problem}" if problem else "  fails on one side and passes on the other")
        proved += not problem
    print(f"{proved} of {len(telling)} runs with a bug or a difference gave a proved export")
    return int(proved < len(telling))


if __name__ == "__main__":
    sys.exit(main())
