"""What only the project's own build, its data or a single program's status can show."""

import math

import pytest
from projects import INCLUDES, commit, make_repo
from suites import run, standings

from linehound.report.project_tests import overview
from linehound.report.result import read_result
from linehound.runtime.suite import reruns

CODE = f"""{INCLUDES}int fill(int *out) {{ *out = 1; return 1; }}
int one(void) {{
    int value = 0;
    fill(&value);
    return value;
}}
int limit(void) {{ return fgetc(fopen("data/limit.txt", "r")) - '0'; }}
"""
FILES = {
    "Makefile": "CFLAGS = -O1 -DNDEBUG\nlibone.a: one.o\n\t$(AR) rcs $@ $^\n"
    "tests/%: tests/%.c libone.a\n\t$(CC) $(CFLAGS) -o $@ $^\n"
    "check: tests/first tests/last\n\tfor t in $^; do $$t; done\n",
    "one.c": CODE,
    "data/limit.txt": "3",
    "tests/first.c": "int one(void);\nint main(void) { return one() != 1; }\n",
    "tests/last.c": "int limit(void);\nint main(void) { return limit() != 3; }\n",
}
SANITIZED = "\n#if __has_feature(address_sanitizer)\nvalue++;\n#endif\n"


@pytest.fixture(scope="module")
def change(tmp_path_factory):
    repo = make_repo(tmp_path_factory.mktemp("own") / "repo", FILES)

    def change(files, parent=(), **options):
        commit(repo, FILES | dict(parent))
        commit(repo, files)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(reruns, "_QUICK_SECONDS", 0)
            patch.setattr(reruns, "_FEWEST_RERUNS", 1)
            return run(repo, **options)

    return change


def calling(text):
    return {"one.c": CODE.replace("fill(&value);", text)}


@pytest.mark.parametrize(
    ("files", "standing"),
    [
        pytest.param(calling(""), "regression", id="a failure that a loop hides"),
        pytest.param(calling("assert(fill(&value));"), "regression", id="only with NDEBUG"),
        pytest.param(calling(f"fill(&value);{SANITIZED}"), "fails-instrumented", id="only in ours"),
        pytest.param(calling('fill(&value), strdup("lost");'), "regression", id="a leak"),
        pytest.param({"data/limit.txt": "4"}, "regression", id="only data changes"),
    ],
)
@pytest.mark.slow_beyond(1)
def test_a_failure_counts_as_the_projects_own_build_has_it(change, files, standing):
    stored, result = change(files)
    assert standings(result) == {"make check": standing}
    assert stored.summary.exit_status == (standing == "regression")


@pytest.mark.slow
def test_a_leak_that_a_stale_pointer_hides_on_the_parent_is_no_regression(change):
    ending = 'char *volatile lost = strdup("lost");\n    {}exit(0);'
    result = change(calling(ending.format("lost = 0;\n    ")), calling(ending.format("")))[1]
    assert standings(result) == {"make check": "passes"}


def test_a_test_that_fails_on_the_parent_reproduces_its_bug(change):
    stored, result = change({"one.c": CODE}, calling(""), goal="reproduce", require="bug")
    assert result.reproductions == ("make check",)
    assert (stored.summary.outcome, stored.summary.exit_status) == ("bug", 0)


def test_a_pass_with_our_flags_alone_is_told_as_such(change, monkeypatch):
    stored, result = change(calling("value = 1;"))
    assert not result.only_instrumented
    assert "own build" not in " ".join(overview(read_result(stored)))

    monkeypatch.setattr("linehound.policies.suite._plain_seconds", lambda state: math.inf)
    stored, result = change(calling("assert(fill(&value));"))
    assert (standings(result), result.only_instrumented) == ({"make check": "passes"}, 1)
    assert "may still fail in the project's own build" in overview(read_result(stored))[0]


SLOW = "\n#if __has_feature(address_sanitizer)\nraise(SIGALRM);\n#endif\n"
RETURNS_TWO = {"tests/first.c": FILES["tests/first.c"].replace("!= 1", "!= 2")}


@pytest.mark.parametrize(
    ("files", "standing", "added"),
    [
        pytest.param({}, "regression", None, id="it breaks the test"),
        pytest.param(RETURNS_TWO, "passes-as-made", "fail", id="its test guards it"),
    ],
)
@pytest.mark.slow_beyond(1)
def test_a_test_that_our_flags_keep_from_finishing_runs_as_made(change, files, standing, added):
    changed = calling(f"fill(&value), value++;{SLOW}")
    command = "make -s tests/first && tests/first"
    parent = calling(f"fill(&value);{SLOW}")
    result = change(changed | files, parent, project_tests=command)[1]
    assert (standings(result), result.added_tests) == ({command: standing}, added)


@pytest.mark.slow
def test_a_failure_on_the_old_code_that_is_not_rerun_is_told_as_one_run(change, monkeypatch):
    monkeypatch.setattr(reruns, "_SLOW_SECONDS", 0)
    monkeypatch.setattr(reruns, "_SHARE_OF_A_SLOW_RERUN", 0)
    command = "make -s tests/first && tests/first"
    stored, result = change(calling("value = 2;") | RETURNS_TWO, project_tests=command)
    assert result.added_tests == "fail-once"
    assert "In one run without the change" in overview(read_result(stored))[-1]


@pytest.mark.slow
def test_one_run_of_a_single_case_also_judges_it_and_still_shows_a_new_leak(change):
    command = "make -s tests/first && tests/first"
    result = change(calling("value = 2;") | RETURNS_TWO, project_tests=command)[1]
    assert (standings(result), result.added_tests) == ({command: "passes"}, "fail")
    assert "before" not in result.tests[0].runs
    leaking = calling('value = 2, strdup("lost");')
    result = change(leaking | RETURNS_TWO, project_tests=command)[1]
    assert result.tests[0].runs["after"].failure.kind == "memory-leak"
