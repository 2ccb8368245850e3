"""Each real runner lists its cases, runs the chosen ones, and has their results read."""

import os
import subprocess

import pytest
from logs import commit_subject

from linehound.runtime.suite.batches import Batches, ParentRuns
from linehound.runtime.suite.detection import Suite
from linehound.runtime.suite.listing import list_cases
from linehound.runtime.suite.recording import Coverage
from linehound.runtime.suite.runners import RESULTS, Case, CTest, Prove, in_each_subfolder
from linehound.runtime.suite.signs import Ran
from linehound.targets import SIDES, Function

CTEST = """cmake_minimum_required(VERSION 3.10)
project(p NONE)
enable_testing()
add_test(NAME old COMMAND sh -c "touch made; echo wrong; exit 3")
add_test(NAME later COMMAND test -e made)
add_test(NAME skips COMMAND sh -c "exit 9")
add_test(NAME must_fail COMMAND true)
add_test(NAME slow COMMAND sleep 60)
add_test(NAME off COMMAND false)
set_tests_properties(later PROPERTIES DEPENDS old)
set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 9)
set_tests_properties(must_fail PROPERTIES WILL_FAIL 1)
set_tests_properties(slow PROPERTIES TIMEOUT 0.2)
set_tests_properties(off PROPERTIES DISABLED 1)
"""
MESON = """project('p')
sh = find_program('sh')
test('a b', sh, args: ['-c', 'true'], suite: 'x')
test('skips', sh, args: ['-c', 'exit 77'], suite: 'y')
test('may fail', sh, args: ['-c', 'false'], should_fail: true)
test('must fail', sh, args: ['-c', 'true'], should_fail: true)
test('tap', sh, args: ['-c', 'echo 1..1; echo not ok 1 wrong'], protocol: 'tap')
"""
AUTOMAKE = {
    "configure.ac": "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\n"
    "AC_CONFIG_FILES([Makefile data/Makefile a/b/c/Makefile])\nAC_OUTPUT\n",
    "Makefile.am": "SUBDIRS = data a/b/c\n",
    "data/Makefile.am": "check_DATA = made\nmade:\n\ttouch made\n",
    "a/b/c/Makefile.am": "TEST_EXTENSIONS = .sh\nSH_LOG_COMPILER = sh\n"
    "TESTS = good.sh bad.sh known.sh skips.sh\nXFAIL_TESTS = known.sh\n",
    "a/b/c/good.sh": "test -e ../../../data/made",
    "a/b/c/bad.sh": "echo wrong; exit 3",
    "a/b/c/known.sh": "false",
    "a/b/c/skips.sh": "exit 77",
}
PROVE = {
    "t/good.t": r'print "1..1\nok 1\n"',
    "t/bad.t": r'print "1..1\nnot ok 1 wrong\n"',
    "t/skips.t": r'print "1..0 # SKIP no\n"',
}
GOOGLETEST = """#include <gtest/gtest.h>
TEST(Sums, Good) { EXPECT_STREQ(getenv("MODE"), "set"); }
TEST(Sums, Bad) { EXPECT_EQ(1, 2) << "wrong"; }
TEST(Sums, Skips) { GTEST_SKIP(); }
TEST(Sums, DISABLED_Off) { FAIL(); }
"""
MACROS = """TEST_CASE("good, [odd]") { CHECK(getenv("MODE")); }
TEST_CASE("bad") { int wrong = 2; CHECK(wrong == 1); }
"""
# Lists its cases, runs one by its name, and tells of a skip in TAP with a status of its own.
HOME_MADE = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int main(int count, char **words) {
    const char *name = words[count - 1];
    if (!strcmp(name, "--list")) return puts("good\\nbad   (helpers: server)\\nskips") < 0;
    if (!strcmp(name, "good")) return !getenv("MODE");
    if (!strcmp(name, "bad")) return puts("wrong"), 1;
    if (!strcmp(name, "skips")) return puts("ok 1 - skips # SKIP no"), 7;
    return 255;
}
"""


def framework(source, libraries=""):
    listed = "cmake_minimum_required(VERSION 3.10)\nproject(p NONE)\nenable_testing()\n"
    listed += "add_test(NAME unit COMMAND ${CMAKE_SOURCE_DIR}/unit_test)\n"
    listed += "set_tests_properties(unit PROPERTIES ENVIRONMENT MODE=set)\n"
    build = f"clang++ unit.cpp {libraries} -o unit_test && cmake -B out"
    return {"CMakeLists.txt": listed, "unit.cpp": source}, Suite("CTest", ("out",), build)


TWO = {"unit: good, [odd]": "passed", "unit: bad": "failed"}
RUNNERS = {
    "CTest": (
        {"CMakeLists.txt": CTEST},
        Suite("CTest", ("out",), "cmake -B out"),
        {"later": "passed", "old": "failed", "skips": "skipped"}
        | {"must_fail": "failed", "slow": "stopped"},
    ),
    "Meson": (
        {"meson.build": MESON},
        Suite("Meson", ("out",), "meson setup out"),
        {"a b": "passed", "skips": "skipped", "may fail": "passed"}
        | {"must fail": "failed", "tap": "failed"},
    ),
    "automake": (
        AUTOMAKE,
        Suite(
            "automake",
            (".",),
            f"autoreconf -i && ./configure && {in_each_subfolder('$(MAKE) all-am $(check_DATA)')}",
        ),
        {"a/b/c/good.sh": "passed", "a/b/c/bad.sh": "failed"}
        | {"a/b/c/known.sh": "passed", "a/b/c/skips.sh": "skipped"},
    ),
    "prove": (
        PROVE,
        Suite("prove", ("t",)),
        {"t/good.t": "passed", "t/bad.t": "failed", "t/skips.t": "skipped"},
    ),
    "GoogleTest": (
        *framework(GOOGLETEST, "-lgtest -lgtest_main -pthread"),
        {"unit: Sums.Good": "passed", "unit: Sums.Bad": "failed", "unit: Sums.Skips": "skipped"},
    ),
    "Catch2": (
        *framework(f"#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\n{MACROS}"),
        TWO,
    ),
    "doctest": (
        *framework(
            f"#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN\n#include <doctest/doctest.h>\n{MACROS}"
        ),
        TWO,
    ),
    "home-made": (
        *framework(HOME_MADE),
        {"unit: good": "passed", "unit: bad": "failed", "unit: skips": "skipped"},
    ),
}


def prepared(folder, files, suite):
    """A shell in the built project, and its cases."""
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    subprocess.run(suite.build, shell=True, cwd=folder, check=True, capture_output=True)

    def shell(command):
        command = command.replace(RESULTS, str(folder / "results"))
        return subprocess.run(command, shell=True, cwd=folder, capture_output=True)

    return shell, list_cases(suite, lambda command: shell(command).stdout)


@pytest.mark.parametrize("name", RUNNERS)
def test_cases_are_listed_and_judged_alone_and_together(tmp_path, name):
    files, suite, endings = RUNNERS[name]
    if name == "Catch2" and not os.path.exists("/usr/include/catch2/catch.hpp"):
        pytest.skip("this system's Catch2 is not of version 2")
    shell, cases = prepared(tmp_path, files, suite)

    def run(*cases):
        runner = cases[0].runner
        done = shell(runner.command([s for case in cases for s in case.selectors or [case.key]]))
        results = dict(runner.read((tmp_path / "results").read_bytes(), done.returncode))
        return {case.name: results[case.key] for case in cases}

    first = next(iter(endings))
    assert run(cases[first])[first].ending == "passed"
    results = run(*cases.values())
    assert {name: result.ending for name, result in results.items()} == endings
    assert any("wrong" in r.output for r in results.values() if r.ending == "failed")


@pytest.mark.parametrize(
    "answer", ["return 0", 'return printf("unknown option %s", name), 2'], ids=["all", "none"]
)
def test_a_program_that_selects_no_case_by_its_name_stays_whole(tmp_path, answer):
    source = HOME_MADE.replace('if (!strcmp(name, "good"))', f"{answer}; //")
    assert list(prepared(tmp_path, *framework(source))[1]) == ["unit"]


@pytest.mark.slow
def test_cases_that_are_discovered_after_the_build_are_listed(tmp_path):
    files, suite = framework(GOOGLETEST)
    files["CMakeLists.txt"] = (
        "cmake_minimum_required(VERSION 3.10)\nproject(p CXX)\nenable_testing()\n"
        "include(GoogleTest)\nadd_executable(unit unit.cpp)\n"
        "target_link_libraries(unit gtest gtest_main pthread)\ngtest_discover_tests(unit)\n"
    )
    suite = suite._replace(build="CXX=clang++ cmake -B out && make -C out")
    assert list(prepared(tmp_path, files, suite)[1]) == ["Sums.Good", "Sums.Bad", "Sums.Skips"]


def test_the_parent_is_spared_only_where_it_has_nothing_to_show():
    subject = commit_subject("Copy faster")
    changed = {side: [Function("a.c", 1, 9, "copy")] for side in SIDES}
    lines = frozenset(line for _, line in subject.executable_targets())
    far, near = Ran("passed"), Ran("passed", coverage=Coverage(lines))
    parent = ParentRuns(subject, changed, "find")
    assert not parent.is_needed({"far": far})
    assert parent.is_needed({"near": near})
    parent.have_run({str(number): near for number in range(1000)})
    assert not parent.is_needed({"near": near})
    assert parent.is_needed({"leaks": Ran("passed", leakers=1)})
    assert ParentRuns(subject, changed, "reproduce").is_needed({"far": far})
    assert ParentRuns(subject, changed | {"after": []}, "find").is_needed({"far": far})


def test_a_test_that_is_stopped_hangs_only_after_ten_times_what_the_parent_takes():
    stopped = Ran("stopped", seconds=5)
    assert stopped.failure(Ran("passed", seconds=0.4)).kind == "hang"
    assert not stopped.failure(Ran("passed", seconds=0.6))


def test_a_batch_that_is_stopped_keeps_the_results_that_it_had():
    written = b"fine|a.t|0|wrong|b.t|1|cut short|c.t|".replace(b"|", b"\0")
    endings = {key: result.ending for key, result in Prove("t").read(written, 0)}
    assert endings == {"a.t": "passed", "b.t": "failed"}


def test_batches_grow_and_are_halved_until_the_odd_case_is_alone():
    cases = {str(n): Case(str(n), CTest("out")) for n in range(1000)}
    batches, waiting, starts = Batches(), dict(cases), 0
    while waiting:
        batch, starts = batches.next(list(waiting), cases), starts + 1
        if "700" in batch and batch[1:]:
            batches.was_unclear(batch, is_stopped=False)
            continue
        if "700" in batch:
            batches.was_found()
        else:
            batches.was_clear(batch, 0.1 + 0.01 * len(batch), ())
        for name in batch:
            del waiting[name]
    assert starts < 40
