"""How many call sequences are tried in a second on one core, on Debian's cJSON.

    python bench/debian.py SUITE_FOLDER cjson
    python bench/sequences.py SUITE_FOLDER

A sequence is made, run on the sound side and, unless that refuses it, on the other, and compared.
The baseline compiles and runs the programs that the search hands over. The target is 200 a second.
"""

import argparse
import contextlib
import os
import sys
import time
from pathlib import Path

from msgspec.structs import replace

from linehound.config.suite import load_suite
from linehound.runtime.build.built import Build
from linehound.runtime.execute.testbench import Testbench
from linehound.runtime.sequences.search import SequenceSearch
from linehound.workflows.prepare import Preparer

SECONDS, TARGET = 10.0, 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    cases = load_suite(str(parser.parse_args().suite / "library.toml"), {})
    case = next(case for case in cases if case.name.startswith("cjson"))
    settings = case.settings
    subject = Preparer(settings, lambda _: None, guided=True).commit(case.target).subject
    builds = {side: b for side, v in subject.sides.items() if (b := Build.load(v.build))}
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    with contextlib.closing(SequenceSearch(subject, builds, settings)) as search:
        started, tests = time.monotonic(), []
        while not search.why_spent and time.monotonic() < started + SECONDS:
            tests += search.run(SECONDS / 3, search.tried, ())
        rate = search.tried / (time.monotonic() - started)

    with contextlib.closing(Testbench(subject, builds, settings)) as bench:
        started = time.monotonic()
        for test in tests:
            # A new comment keeps the program out of the cache.
            files = {name: b"%b/* %f */" % (text, time.time()) for name, text in test.files.items()}
            bench.try_once(replace(test, files=files))
        compiled = len(tests) / (time.monotonic() - started)
    print(f"sequences a second: {rate:.0f} interpreted, {compiled:.2f} compiled")
    print(f"ratio {rate / compiled:.0f}; target {TARGET}: {'met' if rate >= TARGET else 'MISSED'}")
    sys.exit(rate < TARGET)


if __name__ == "__main__":
    main()
