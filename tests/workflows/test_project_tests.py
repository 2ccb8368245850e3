"""The project's own tests, run on both sides of a commit."""

import contextlib

import pytest
from projects import INCLUDES, commit, line_of, make_repo
from suites import run, standings

from linehound.policies import suite as suite_policy
from linehound.runtime.execute.testbench import Testbench
from linehound.runtime.suite import bench, reruns, signs
from linehound.settings import Settings
from linehound.targets import SIDES, Line
from linehound.tests import Command, Test
from linehound.workflows.prepare import Preparer


@pytest.fixture(scope="module", autouse=True)
def few_reruns():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reruns, "_QUICK_SECONDS", 0)
        patch.setattr(reruns, "_FEWEST_RERUNS", 1)
        # On a busy machine, the parent may take more than a tenth of a test's short time limit.
        patch.setattr(signs, "HANG_FACTOR", 1)
        patch.setattr(suite_policy, "_ENOUGH_REGRESSIONS", 9)
        yield


TOOL = f"""{INCLUDES}#include <netinet/in.h>
#define IS(word) !strcmp(argv[1], word)
static int overflow(void) {{ char *one = malloc(1); return one[1]; }}
/* A port of the sandbox's own, on which nothing listens any more. */
static int ask_server(void) {{
    struct sockaddr_in at = {{AF_INET, 0, {{htonl(INADDR_LOOPBACK)}}}};
    socklen_t size = sizeof at;
    int server = socket(AF_INET, SOCK_DGRAM, 0), client = socket(AF_INET, SOCK_DGRAM, 0);
    bind(server, (void *)&at, size), getsockname(server, (void *)&at, &size), close(server);
    connect(client, (void *)&at, size), send(client, "?", 1, 0);
    return recv(client, &size, 1, 0) < 0;
}}
int main(int argc, char **argv) {{
    if (IS("old-overflow")) return overflow();
    if (IS("-n")) return getchar() != 'i' || !getenv("TOOL_MODE");
    NEW
    return 0;
}}
"""
CHANGED = TOOL.replace(
    "NEW",
    """if (IS("parse")) return puts("wrong answer"), 1;
    if (IS("new-overflow")) return overflow();
    if (IS("hang")) pause();
    if (IS("helper")) return !!system("a-missing-helper");
    if (IS("server")) return ask_server();
    if (IS("litter")) return !access("litter", F_OK);
    if (IS("untested"))
        return 3;""",
)
TESTS = {
    "writes": "touch litter; rm ../data.txt; echo 1 >> ../tool.c",
    "old_seed": "cp ../CMakeLists.txt in.qzq; echo in | TOOL_MODE=1 ./tool -n --from=in.qzq ./out",
    "new_seed": "echo content > in.qzq; ./tool fine in.qzq; rm in.qzq",
    "littered": "./tool litter",
    "broken": "false",
    "surroundings": "getent hosts localhost && [ $(id -un) != root ] && touch ~/own /tmp/own",
    "no_root": "perl -MPOSIX -e 'setuid 0; $!{EPERM} or die'",
    "skips": "exit 77",
    "hangs": "./tool hang",
    "missing_helper": "./tool helper",
    "network": "./tool server",
    "old_report": "! ./tool old-overflow",
    "new_report": "! ./tool new-overflow || true",
    "tool_parse": "./tool parse",
}


@pytest.fixture(scope="module")
def ctest(tmp_path_factory):
    listed = "".join(f"add_test(NAME {name} COMMAND sh ../t/{name})\n" for name in TESTS)
    files = {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.10)\nproject(p C)\nenable_testing()\n"
        f"add_executable(tool tool.c)\n{listed}"
        "set_tests_properties(hangs PROPERTIES TIMEOUT 1.5)\n"
        "set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)\n",
        "tool.c": TOOL.replace("NEW", ""),
        "data.txt": "data",
    } | {f"t/{name}": text for name, text in TESTS.items()}
    return run(make_repo(tmp_path_factory.mktemp("ctest"), files, {"tool.c": CHANGED}))


@pytest.fixture(scope="module")
def prepared(ctest):
    return Preparer(ctest[0].state.settings, print, guided=False).commit("HEAD")


def test_only_what_the_commit_breaks_is_a_regression(ctest):
    _, result = ctest
    assert standings(result) == dict.fromkeys(TESTS, "passes") | {
        "tool_parse": "regression",
        "new_report": "regression",
        "littered": "flaky",
        "broken": "fails-on-both",
        "skips": "skipped",
        "hangs": "regression",
        "missing_helper": "unable",
        "network": "unable",
    }
    runs = {test.name: test.runs["after"] for test in result.tests}
    assert runs["tool_parse"].output == "wrong answer"
    assert runs["new_report"].failure.signature == "heap-buffer-overflow in overflow < main"
    assert (runs["missing_helper"].obstacle, runs["network"].obstacle) == ("tool", "network")


def test_the_nearest_test_runs_first(ctest):
    assert ctest[1].tests[0].name == "tool_parse"


def test_what_tests_write_does_not_reach_the_build(prepared):
    build = prepared.builds["after"]
    assert (build.source_bytes("data.txt"), build.source_bytes("tool.c").decode()) == (
        b"data",
        CHANGED,
    )
    assert not (build.tree / "linehound-build/litter").exists()


def test_the_lines_that_ran_are_known(ctest):
    reached = {line.number for side, line in ctest[1].reached if side == "after"}
    assert line_of(CHANGED, '"untested"') in reached
    assert line_of(CHANGED, "return 3") not in reached


def test_calls_are_recorded_with_what_they_were_given(prepared):
    with contextlib.closing(
        bench.SuiteBench(prepared.subject, prepared.builds, Settings())
    ) as suite:
        for name in ("old_seed", "new_seed"):
            suite.run([name], SIDES, 60)
        recorded = suite.recorded()
    tool = "linehound-build/tool"
    near = Test(Command(tool, ("fine", "input")), {"input": b"content\n"}, True)
    far = Test(
        Command(tool, ("-n", "--from=input", "output"), "stdin", (("TOOL_MODE", "1"),)),
        {"stdin": b"in\n", "input": prepared.builds["after"].source_bytes("CMakeLists.txt")},
        is_generated=True,
    )
    assert recorded == [(near, True), (far, False)]
    with contextlib.closing(Testbench(prepared.subject, prepared.builds, Settings())) as both:
        assert both.try_once(far).sides["after"].status == 0


LIBRARY = f"""{INCLUDES}
int half(int n) {{ return n / 2; }}
int first(const char *text) {{ assert(text); return text[0]; }}
int at(int n) {{ char *one = calloc(1, 1); return one[n]; }}
"""
MAKEFILE = (
    "lib.so: lib.o\n\t$(CC) -shared $< -o $@\nCFLAGS = -fPIC\n"
    "test: lib.o\n\t$(CC) -c tests/cases.c && $(CC) cases.o lib.o -o cases\n"
    "\t./cases\n\trm cases\n"
)


def cases(*conditions):
    checks = "".join(f"    if (!({condition})) return 1;\n" for condition in conditions)
    return f"int half(), first(), at(), twice();\nint main(void) {{\n{checks}    return 0;\n}}\n"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    files = {"Makefile": MAKEFILE, "lib.c": LIBRARY, "tests/cases.c": cases("half(3) == 1")}
    repo = make_repo(tmp_path_factory.mktemp("library"), files)

    def change(old, new, *conditions, **options):
        commit(repo, files)
        commit(repo, {"lib.c": LIBRARY.replace(old, new), "tests/cases.c": cases(*conditions)})
        return run(repo, **options)[1]

    return change


ROUNDS_UP, SAME = ("n / 2", "(n + 1) / 2"), ("n / 2", "n >> 1")
ADDS_TWICE = ("int half", "int twice(int n) { return 2 * n; }\nint half")


@pytest.mark.parametrize(
    ("change", "standing", "added"),
    [
        pytest.param((*ROUNDS_UP, "half(3) == 2"), "passes", "fail", id="a fix with its test"),
        pytest.param((*SAME, "half(4) == 2"), "passes", "pass", id="a test that guards nothing"),
        pytest.param((*ADDS_TWICE, "twice(1) == 2"), "passes", "not-built", id="a new function"),
        pytest.param((*SAME, "at(1) == 0"), "new-test-fails", None, id="an old overflow"),
        pytest.param((*SAME, "undeclared"), "unable", None, id="a test that does not build"),
        pytest.param((*SAME, "first(0)"), "regression", None, id="an assertion of the library"),
        pytest.param((*SAME, "half(-1) == 0"), "regression", None, id="a new case that it breaks"),
        pytest.param(
            ("int half(int n) {", f"{ADDS_TWICE[1]}(int n) {{ n++;", "half(3) == 1", "twice(1)"),
            "regression",
            None,
            id="an old case that it breaks, beside a new function",
        ),
    ],
)
@pytest.mark.slow_beyond(2)
def test_a_commit_that_changes_its_tests(library, change, standing, added):
    result = library(*change)
    assert (standings(result), result.added_tests) == ({"make test": standing}, added)


def test_a_program_that_the_test_builds_and_removes_shows_its_lines(library):
    result = library(*ROUNDS_UP, "half(3) == 2", without=("added-tests",))
    assert result.added_tests is None
    assert result.reached == tuple(
        (side, Line("lib.c", line_of(LIBRARY, "n / 2"))) for side in ("after", "before")
    )


def test_a_removed_line_has_run_if_the_commits_test_runs_it_on_the_old_code(library):
    result = library("text[0]", "*text", "first(\"a\") == 'a'")
    assert ("before", Line("lib.c", line_of(LIBRARY, "text[0]"))) in result.reached


def printer(text):
    return f'{INCLUDES}int main(void) {{ puts("{text}"); return 0; }}\n'


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    files = {
        "Makefile": "prog: prog.c\n",
        "prog.c": printer("old"),
        "tests/unittest.sh": "../prog > baseline.txt\n",
        "tests/baseline.txt": "old\n",
    }
    return make_repo(tmp_path_factory.mktemp("script"), files, {"prog.c": printer("new")})


def test_expected_output_that_a_script_writes_anew_is_compared(script):
    (test,) = run(script)[1].tests
    assert test.standing == "regression"
    assert "tests/baseline.txt" in test.runs["after"].output


def test_the_suite_is_run_only_where_it_is_wanted(script):
    assert run(script, run="prog")[1] is None
    assert run(script, without=("project-tests",))[1] is None
    named = run(script, run="prog", project_tests="./prog > tests/log.txt")[1]
    assert standings(named) == {"./prog > tests/log.txt": "passes"}


def test_a_failure_that_is_only_printed_is_no_regression(script):
    (test,) = run(script, project_tests="./prog | grep old || echo 'FAIL: prog'")[1].tests
    assert (test.standing, test.runs["after"].output) == ("tells-of-failure", "FAIL: prog")


def test_a_slow_suite_is_stopped_within_the_budget(script):
    # On a busy machine a short budget may end before the test is started.
    runs = (run(script, budget=n, project_tests="./prog; sleep 600") for n in (3, 12, 48))
    stored, result = next(pair for pair in runs if pair[1] and pair[1].tests)
    assert list(standings(result).values()) == ["stopped"]
    assert stored.summary.exit_status == 0


def test_a_program_that_no_longer_builds_is_no_regression(tmp_path):
    files = {
        "Makefile": "all: prog helper\n",
        "prog.c": printer("old"),
        "helper.c": '#include "shared.h"\nint main(void) { return VALUE; }\n',
        "shared.h": "#define VALUE 0\n",
    }
    changes = {"prog.c": printer("new"), "shared.h": "\n"}
    (test,) = run(make_repo(tmp_path, files, changes), project_tests="test -x helper")[1].tests
    assert (test.standing, test.runs["after"].obstacle) == ("unable", "build")


@pytest.mark.slow
def test_meson_knows_which_tests_may_fail_and_a_new_one_needs_a_parent(tmp_path):
    listed = "project('p', 'c')\nprog = executable('prog', 'prog.c')\nsh = find_program('sh')\n"
    listed += "test('fails', sh, args: ['-c', 'false'], should_fail: true)\n"
    added = "test('new', sh, args: ['-c', './prog | grep other'])\n"
    files = {"meson.build": listed, "prog.c": printer("old")}
    repo = make_repo(tmp_path, files, {"meson.build": listed + added, "prog.c": printer("new")})
    assert standings(run(repo)[1]) == {"new": "new-test-fails", "fails": "passes"}


@pytest.mark.slow
def test_automake_runs_each_test_alone(tmp_path):
    files = {
        "configure.ac": "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\n"
        "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
        "Makefile.am": "bin_PROGRAMS = prog\ncheck_PROGRAMS = unit\nTESTS = unit old.sh skip.sh\n",
        "prog.c": printer("old"),
        "unit.c": printer("unit"),
        "old.sh": "#!/bin/sh\n./prog | grep old\n",
        "skip.sh": "#!/bin/sh\nexit 77\n",
    }
    result = run(make_repo(tmp_path, files, {"prog.c": printer("new")}))[1]
    assert standings(result) == {"unit": "passes", "old.sh": "regression", "skip.sh": "skipped"}


def test_a_commit_that_changes_only_a_test_has_it_run(tmp_path):
    files = {"Makefile": "prog: prog.c\n", "prog.c": printer("old"), "tests/test_a.sh": "./prog"}
    stored, _ = run(make_repo(tmp_path, files, {"tests/test_b.sh": "./prog | grep old"}))
    assert stored.summary.conclusion[:2] == (
        "no-sign",
        [
            "The commit changes no code outside tests.",
            "Of the tests that it adds or changes, these pass: `sh ./tests/test_b.sh`.",
        ],
    )


def test_a_test_under_valgrind_runs_and_its_overflow_is_seen(tmp_path):
    check = "valgrind -q --log-file=log --error-exitcode=1 ./prog && grep ' 0 errors' log"
    overflow = f"{INCLUDES}int main(void) {{ char *one = malloc(1); return one[1]; }}\n"
    files = {"Makefile": "prog: prog.c\n", "prog.c": printer("old")}
    (test,) = run(make_repo(tmp_path, files, {"prog.c": overflow}), project_tests=check)[1].tests
    assert (test.standing, test.runs["before"].ending) == ("regression", "passed")
    assert test.runs["after"].failure.kind == "heap-buffer-overflow"


@pytest.mark.slow
def test_a_test_that_the_build_runs_is_judged_though_it_fails_the_build(tmp_path):
    listed = (
        "cmake_minimum_required(VERSION 3.10)\nproject(p C)\nenable_testing()\n"
        "add_library(lib lib.c)\nadd_executable(cases tests/cases.c)\n"
        "target_link_libraries(cases lib)\nadd_test(NAME cases COMMAND cases)\n"
        "add_custom_command(TARGET cases POST_BUILD COMMAND cases)\n"
    )
    files = {"CMakeLists.txt": listed, "lib.c": LIBRARY, "tests/cases.c": cases("half(3) == 1")}
    result = run(make_repo(tmp_path, files, {"lib.c": LIBRARY.replace(*ROUNDS_UP)}))[1]
    assert standings(result) == {"cases": "regression"}
