"""Which of the project's cases run first, and what is known of where they lie and what they run."""

import contextlib

from projects import INCLUDES, commit, git, line_of, make_repo

from linehound.runtime.suite.bench import SuiteBench
from linehound.settings import Settings
from linehound.state.discovery import Suite
from linehound.targets import SIDES, Function
from linehound.tasks import RunCases
from linehound.workflows.prepare import Preparer

CODE = """int first(int n) { return n + 1; }

int second(int n) { return n + 2; }
int third(int n) {
    if (n > 9)
        return 9;
    return n + 3;
}
int pick(int n) { return (n == 1 ? first : n == 2 ? second : third)(n); }
"""
CASES = f"""{INCLUDES}int pick(int);
#define CASE(name) static int case_##name(void)
CASE(a) {{
    return pick(1) != 2;
}}
CASE(b) {{ return pick(2) != 4; }}
CASE(c)
{{
    return pick(3) != 6;
}}
int main(int count, char **words) {{
    if (!strcmp(words[1], "--list")) return puts("a\\nb\\nc") < 0;
    int name = words[1][1] ? 0 : words[1][0];
    return name == 'a' ? case_a() : name == 'b' ? case_b() : name == 'c' ? case_c() : 9;
}}
"""
FILES = {"Makefile": "unit_tests: code.c tests/cases.c\n\t$(CC) -o $@ $^\n"}
A, B, C = (f"unit_tests: {name}" for name in "abc")


def ran(repo, files):
    """The state of the suite once all the cases of a new commit have run, each alone."""
    commit(repo, files)
    settings = Settings(repo=str(repo))
    suite = Suite(seeks_fixes=False, has_targets=True, has_parent=True)
    prepared = Preparer(settings, print, guided=True).commit("HEAD")
    with contextlib.closing(SuiteBench(prepared.subject, prepared.builds, settings)) as bench:
        suite.found(bench.listed(600))
        for name in suite.listed.cases:
            for trial in bench.run([name], SIDES, 600):
                suite.tried(trial, RunCases(cases=(name,), seconds=600))
    return suite


def test_changed_cases_come_first_and_then_those_that_ran_the_function_before(tmp_path):
    repo = make_repo(tmp_path / "repo", FILES | {"code.c": CODE, "tests/cases.c": CASES})
    code, cases = CODE.replace("n + 1", "1 + n"), CASES.replace("pick(2) != 4", "4 != pick(2)")
    suite = ran(repo, {"code.c": code, "tests/cases.c": cases})
    assert (suite.listed.cases, suite.result.changed) == ((B, A, C), (B,))
    assert (suite.listed.remembered, suite.near_cases) == ((), [A])
    start = line_of(CASES, "CASE(c)")
    assert suite.listed.definitions[C] == Function("tests/cases.c", start, start + 3, "c")

    # No case runs the changed line, and the function has moved.
    suite = ran(repo, {"code.c": "\n\n" + code.replace("return 9", "return 8")})
    assert suite.listed.cases[0] == C
    assert (suite.listed.remembered, suite.near_cases) == ((C,), [C])

    # The same sources, with none of those commits among their ancestors.
    git(repo, "checkout", "-q", "--orphan", "stranger")
    commit(repo, {"code.c": code + "// Another history.\n"})
    assert ran(repo, {"code.c": code.replace("n + 3", "3 + n")}).listed.remembered == ()
