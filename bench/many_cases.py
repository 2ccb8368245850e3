"""Times linehound on a project of many quick CTest cases, against `ctest` on both of its sides.

`ctest` runs the plain builds one after the other, and then builds with AddressSanitizer, as
linehound's are. No build is timed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# These would go on for the whole budget.
SEARCHES = "fuzzer,mutants,environment,variations,excerpts"
MAIN = """#include <stdlib.h>
int look_up(int);
int main(int count, char **words) { return count > 1 && look_up(atoi(words[1])) < 0; }
"""
LISTS = """cmake_minimum_required(VERSION 3.16)
project(many C)
enable_testing()
add_executable(many main.c table.c)
foreach(number RANGE 1 {})
  add_test(NAME case${{number}} COMMAND many ${{number}})
endforeach()
"""


def run(*command: str | Path, cwd: Path) -> bytes:
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True).stdout


def commit(repo: Path, body: str) -> None:
    (repo / "table.c").write_text(f"int look_up(int n) {{\n    return {body};\n}}\n")
    run("git", "add", ".", cwd=repo)
    run("git", "-c", "user.name=bench", "-c", "user.email=", "commit", "-m", body, cwd=repo)


def ctest_seconds(repo: Path, build: Path, flags: str) -> float:
    run("cmake", "-B", build, "-DCMAKE_C_COMPILER=clang", f"-DCMAKE_C_FLAGS={flags}", cwd=repo)
    run("cmake", "--build", build, cwd=repo)
    started = time.monotonic()
    run("setarch", "-R", "ctest", "-Q", cwd=build)
    return time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=5000)
    cases = parser.parse_args().cases
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        (repo := work / "many").mkdir()
        (repo / "main.c").write_text(MAIN)
        (repo / "CMakeLists.txt").write_text(LISTS.format(cases))
        run("git", "init", cwd=repo)
        theirs = {"": 0.0, "-fsanitize=address": 0.0}
        for side, body in enumerate(("n + n", "2 * n")):
            commit(repo, body)
            for flags in theirs:
                theirs[flags] += ctest_seconds(repo, work / f"build{side}{bool(flags)}", flags)
        options = ("--budget", "1h", "--without", SEARCHES, "--out", work / "run", "--json")
        run(sys.executable, "-m", "linehound", "commit", *options, cwd=repo)
        query = (
            "SELECT count(*) AS ran, count(before_ending) AS compared, max(seconds) - (SELECT "
            "min(seconds) FROM decisions WHERE task = 'listcases') AS seconds "
            "FROM project_tests WHERE pair[2] = 'after'"
        )
        asked = run(sys.executable, "-m", "linehound", "sql", "run", query, "--json", cwd=work)
    (ours,) = json.loads(asked)
    print("linehound: {ran} cases, {compared} on the parent too, in {seconds:.1f} s".format(**ours))
    for flags, seconds in theirs.items():
        print(f"ctest {flags or 'plain'}: {seconds:.1f} s, ratio {ours['seconds'] / seconds:.2f}")


if __name__ == "__main__":
    main()
