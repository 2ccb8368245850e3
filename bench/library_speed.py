"""The rows of speed.py for test programs and harnesses, on libraries of the Debian suite.

A harness's rate is that of the policy `afl`, which runs one side and makes no edits of its own. So
it shows what the sandbox and the search cost. `hound` also spends up to 40% on the other side.
"""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from linehound.config.suite import load_suite
from linehound.events import Fuzzed
from linehound.runtime.execute.testbench import Testbench
from linehound.runtime.source.git import Repository
from linehound.storage.stored import StoredRun
from linehound.tests import Test
from linehound.workflows.prepare import Preparer

PROGRAMS, FUZZ_SECONDS = 9, 20
CORES = len(os.sched_getaffinity(0))
# By the beginning of a case's name: the suffix, the header, a call on `text`, and a sample.
LIBRARIES = {
    "cjson": (".c", "cJSON.h", "cJSON_Delete(cJSON_Parse(text));", '{"a": [1, "b"]}'),
    "tinyxml": (".cpp", "tinyxml.h", "TiXmlDocument d; d.Parse(text);", "<a b='c'>d</a>"),
}
SOURCES = {
    "cjson": "cJSON.c",
    "tinyxml": "tinyxml.cpp tinyxmlparser.cpp tinyxmlerror.cpp tinystr.cpp",
}
PROGRAM = """#include <stdio.h>
#include "%s"
int main(void) { const char *text = "%d"; %s puts(text); return 0; }
"""
HARNESS = """#include <stdlib.h>
#include <string.h>
#include "%s"
#ifdef __cplusplus
extern "C"
#endif
int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
    char *text = (char *)calloc(size + 1, 1);
    memcpy(text, data, size);
    { %s }
    free(text);
    return 0;
}
"""
# The fuzzed program is not ours, so it gets a read-only machine and no network.
READ_ONLY = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev"]


def rate_of(run: StoredRun) -> float:
    """Each lane's first slice holds its start, so the rate is taken from there on."""
    counts: dict[int, list[tuple[float, int]]] = {}
    for record in run.records():
        if isinstance(event := record.event, Fuzzed) and event.executions:
            counts.setdefault(event.lane, []).append((record.seconds, event.executions))
    return sum(sum(n for _, n in lane[1:]) / (lane[-1][0] - lane[0][0]) for lane in counts.values())


def rate_alone(argv: list[str], seeds: Path, work: Path, binds: bool = True) -> float:
    # Fuzzers that start together may bind to one core, so none chooses its own.
    switches = "NO_UI SKIP_CPUFREQ I_DONT_CARE_ABOUT_MISSING_CRASHES FAST_CAL NO_AFFINITY"
    environment = os.environ | {f"AFL_{name}": "1" for name in switches.split()}
    outs = [Path(tempfile.mkdtemp(dir=work)) for _ in range(CORES)]
    with contextlib.ExitStack() as stack:
        for lane, (core, out) in enumerate(zip(os.sched_getaffinity(0), outs, strict=True)):
            fuzzer = ["afl-fuzz", "-i", seeds, "-o", out, f"-V{FUZZ_SECONDS}", f"-s{lane}"]
            command = [
                *READ_ONLY,
                "--bind",
                work,
                work,
                *["taskset", "-c", str(core)] * binds,
                *fuzzer,
                "--",
                *argv,
            ]
            stack.enter_context(
                subprocess.Popen(command, env=environment, cwd=work, stdout=subprocess.DEVNULL)
            )
    stats = ((out / "default" / "fuzzer_stats").read_text() for out in outs)
    return sum(int(text.partition("execs_done")[2].split()[1]) for text in stats) / FUZZ_SECONDS


def rows(name: str, suite: Path, work: Path) -> Iterator[tuple[str, float, float]]:
    case = next(c for c in load_suite(str(suite / "library.toml"), {}) if c.name.startswith(name))
    suffix, header, call, sample = LIBRARIES[name]
    clang = f"{'clang' if suffix == '.c' else 'clang++'} -g -w -fsanitize=address"
    repository = Repository(case.settings.repo)

    def shell(side: str, script: str) -> None:
        environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
        subprocess.run(script, shell=True, cwd=work / side, env=environment, check=True)

    for side, revision in zip(("before", "after"), repository.sides(case.target), strict=True):
        (work / side).mkdir()
        (tree := repository.tree(revision)).export(work / side, list(tree.files), time.time())
        shell(side, f"{clang} -c {SOURCES[name]} && ar rcs plain.a *.o")

    def source(number: int) -> Test:
        return Test.of_source(f"test{suffix}", (PROGRAM % (header, number, call)).encode())

    prepared = Preparer(case.settings, lambda _: None, False, tests={"t": source(0)}).commit(
        case.target
    )
    ours, by_hand = [], []
    with contextlib.closing(Testbench(prepared.subject, prepared.builds, case.settings)) as bench:
        for test in map(source, range(1, PROGRAMS + 1)):
            started = time.monotonic()
            bench.try_once(test)
            middle = time.monotonic()
            for side in ("before", "after"):
                (work / side / f"by-hand{suffix}").write_bytes(test.files[test.command.program])
                shell(side, f"{clang} -I. by-hand{suffix} plain.a -o by-hand && ./by-hand >output")
            ours.append(middle - started)
            by_hand.append(time.monotonic() - middle)
    yield "a program on both sides / by hand (s)", *map(statistics.median, (ours, by_hand))

    harness, seeds = work / f"harness{suffix}", work / "seeds"
    harness.write_text(HARNESS % (header, call))
    seeds.mkdir()
    (seeds / "sample").write_text(sample)
    build = ["--build", case.settings.build] if case.settings.build else []
    options = ["--repo", case.settings.repo, "--harness", harness, "--seeds", seeds, *build]
    options += ["--policy", "afl", "--keep-going", "--budget", str(FUZZ_SECONDS)]
    options += ["--minimise-for", "0", "--out", work / "run"]
    subprocess.run(
        [sys.executable, "-m", "linehound", "commit", case.target, *options], capture_output=True
    )
    afl = f"AFL_QUIET=1 AFL_USE_ASAN=1 AFL_DONT_OPTIMIZE=1 afl-clang-fast{'++' * (suffix != '.c')}"
    shell("after", f"{afl} -g -w -fsanitize=fuzzer -I. {harness} {SOURCES[name]} -o fuzzer")
    rate = rate_of(StoredRun(work / "run"))
    for how, binds in {"unbound": False, "bound to cores": True}.items():
        alone = rate_alone([str(work / "after" / "fuzzer")], seeds, work, binds)
        yield f"harness / persistent afl-fuzz, {how} (1/s)", rate, alone
