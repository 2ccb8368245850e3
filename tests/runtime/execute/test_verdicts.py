"""Commits on which a verdict is easy to get wrong."""

import pytest
from judging import NEW, OLD, OVERFLOW, SAFE, bench_for, check, preparer, reached, trial_of
from projects import MAKEFILE, change, commit, line_of, make_repo, program

from linehound.runtime.execute.testbench import Known

DANGLE = "static void dangle(void) {\n    char *p = malloc(4);\n    free(p);\n    p[0] = 1;\n}"


def outcome_and_status(run):
    return run.summary.outcome, run.summary.exit_status


@pytest.mark.parametrize(
    ("before", "after", "goal", "expected"),
    [
        (SAFE, OVERFLOW, "find", ("bug", 1)),
        (SAFE, OVERFLOW, "reproduce", ("differs", 1)),
        (OVERFLOW, SAFE, "reproduce", ("bug", 0)),
        (OVERFLOW, SAFE, "find", ("differs", 0)),
    ],
    ids=["added", "added-while-reproducing", "fixed", "fixed-while-finding"],
)
def test_the_goal_names_the_bug_and_any_regression_is_status_1(repo, before, after, goal, expected):
    run = check(change(repo, before, after), goal=goal)
    assert outcome_and_status(run) == expected
    assert run.summary.best.confirmed
    assert run.summary.best.failure.signature == "heap-buffer-overflow in main"


@pytest.mark.parametrize(("level", "status"), [("reached", 0), ("differs", 4), ("bug", 4)])
def test_a_required_level_that_is_not_met_is_status_4(repo, level, status):
    run = check(change(repo, program(OLD), program(NEW)), require=level)
    assert outcome_and_status(run) == ("reached", status)


def test_prose_is_nothing_to_test_and_meets_no_requirement(repo):
    make_repo(repo, {"Makefile": MAKEFILE, "main.c": SAFE}, {"docs/guide.md": "Words.\n"})
    assert outcome_and_status(check(repo)) == ("nothing-to-test", 0)
    assert outcome_and_status(check(repo, require="reached")) == ("nothing-to-test", 4)


@pytest.mark.parametrize(
    "above", ["/* a remark */\n", "#ifdef NEVER\nint spare(void) { return 2; }\n#endif\n"]
)
def test_a_change_that_is_never_compiled_is_nothing_to_test(repo, above):
    change(repo, program("assert(size);"), program("assert(size);", above=above))
    assert preparer(repo).commit("HEAD").subject.sides == {}


@pytest.mark.parametrize(
    ("crash", "kind"), [("dangle();", "heap-use-after-free"), ("assert(!size);", "assertion")]
)
def test_an_old_failure_that_moved_down_the_file_is_pre_existing(repo, crash, kind):
    change(repo, program(OLD, crash, above=DANGLE), program(NEW, crash, above="\n\n" + DANGLE))
    trial = trial_of(repo)
    assert (trial.outcome, trial.finding, trial.failure.kind) == ("reached", "pre-existing", kind)


def test_a_warning_that_gives_its_own_moved_line_is_no_difference(repo):
    warn = 'fprintf(stderr, "%s:%d: odd input\\n", __FILE__, __LINE__);'
    change(repo, program(OLD, warn), program(NEW, warn, above="\n\n"))
    assert trial_of(repo).outcome == "reached"


def test_assertions_are_on_whatever_the_makefile_says(repo):
    makefile = "prog: main.c\n\tgcc -O3 -DNDEBUG -Wall -Werror -s -o prog main.c\n"
    files = {"Makefile": makefile, "main.c": program(OLD)}
    trial = trial_of(make_repo(repo, files, {"main.c": program("assert(size > 5);")}))
    assert (trial.outcome, trial.signature) == ("bug", "after: assertion in main")


def test_a_line_behind_an_exit_or_a_crash_is_not_reached(repo):
    above = f"{DANGLE}\nstatic void leave(char c) {{ if (c == 'q') _exit(0); if (c) dangle(); }}"
    before, after = (program("leave(*text);", line, above=above) for line in (OLD, NEW))
    with bench_for(change(repo, before, after)) as bench:
        outcomes = [bench.prove_input(content).outcome for content in (b"q", b"c", b"")]
    assert outcomes == ["none", "none", "reached"]


def test_files_of_one_name_are_kept_apart(repo):
    part = "int {}(int n) {{\n    return n + {};\n}}\n"
    files = {
        "Makefile": "prog:\n\tcd x && $(CC) -c u.c\n\tcd y && $(CC) -c u.c\n"
        "\t$(CC) -o prog main.c x/u.o y/u.o\n",
        "x/u.c": part.format("fx", 1),
        "y/u.c": part.format("fy", 1),
        "main.c": program("*text == 'y' ? fy(1) : fx(1);", above="int fx(int), fy(int);"),
    }
    with bench_for(make_repo(repo, files, {"y/u.c": part.format("fy", 2)})) as bench:
        assert bench.prove_input(b"x").outcome == "none"
        assert reached(bench.prove_input(b"y")) == ["y/u.c:2"]


def test_an_inline_function_is_reached_through_any_unit(repo):
    header = "static inline int half(int n) {{\n    return {};\n}}\n"
    files = {
        "Makefile": MAKEFILE,
        "half.h": header.format("n / 2"),
        "idle.c": '#include "half.h"\nint idle(int n) { return half(n); }\n',
        "main.c": program("half(4);", above='#include "half.h"'),
    }
    make_repo(repo, files, {"half.h": header.format("n >> 1")})
    assert reached(trial_of(repo)) == ["half.h:2"]


def test_a_deleted_line_is_reached_on_the_parent(repo):
    before = program(OLD, "puts(text);")
    trial = trial_of(change(repo, before, program("puts(text);")))
    assert (trial.outcome, reached(trial)) == ("reached", [])
    assert reached(trial, "before") == [f"main.c:{line_of(before, OLD)}"]


def test_a_changed_macro_is_reached_where_it_is_expanded(repo):
    use = ("if (*text == 'm')", '    printf("%d\\n", OUTER(3));')
    macros = "#define INNER(n) \\\n    ((n) + {})\n#define OUTER(n) INNER(n)"
    before, after = (program(*use, above=macros.format(n)) for n in (1, 2))
    with bench_for(change(repo, before, after)) as bench:
        assert bench.prove_input(b"x").outcome == "none"
        trial = bench.prove_input(b"m")
    assert (trial.outcome, reached(trial)) == ("differs", [f"main.c:{line_of(after, '+ 2')}"])


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """One commit in which the input's first letter picks how the sides relate."""

    def source(new):
        return program(
            NEW if new else OLD,
            f"int is_new = {int(new)}; struct timespec t; char self[256] = {{0}}; FILE *f;",
            "clock_gettime(CLOCK_REALTIME, &t);",
            'readlink("/proc/self/exe", self, 255);',
            "switch (*text) {",
            """case 'n': printf("%ld %p\\n", t.tv_nsec, (void *)&t); break;""",
            """case 'N': printf("%ld\\n", t.tv_nsec); return is_new;""",
            """case 'T': printf("at %ld: %d\\n", t.tv_nsec, is_new && text[1]); break;""",
            """case 'R': sprintf(self, "/tmp/XXXXXX"); mktemp(self);""",
            """printf("%s\\nis %d\\n", self, is_new && text[1]); break;""",
            """case 'S': printf("at %ld: %d\\n", t.tv_sec, is_new); usleep(20000); break;""",
            """case 'A': if (is_new) printf("took %ld\\n", t.tv_nsec); break;""",
            """case 'p': printf("%s %s %s\\n", self, argv[1], __FILE__); break;""",
            """case 'd': puts(__DATE__ " " __TIME__ " " __TIMESTAMP__); break;""",
            "case 's': return is_new * 134;",
            "case '=': if (is_new) fputs(text, stderr); return is_new;",
            """case 'f': f = fopen("out.txt", "w"); fputc('0' + is_new, f); fclose(f); break;""",
            "case 'h': while (is_new) pause(); break;",
            "case 'k': if (is_new) raise(SIGUSR1); break;",
            "case 'u': t.tv_sec = 2147483647 + is_new; break;",
            "case 'l': for (int i = 0; i < 9 * is_new; i++) strdup(text); break;",
            "}",
        )

    return change(tmp_path_factory.mktemp("cases") / "repo", source(False), source(True))


@pytest.mark.parametrize(
    ("content", "outcome", "differences"),
    [
        pytest.param(b"n", "reached", (), id="noise"),
        pytest.param(b"N", "differs", ("status",), id="difference-beside-noise"),
        pytest.param(b"T", "reached", (), id="time-in-a-line"),
        pytest.param(b"R", "reached", (), id="random-line"),
        pytest.param(b"p", "reached", (), id="own-paths"),
        pytest.param(b"d", "reached", (), id="build-date"),
        pytest.param(b"s", "differs", ("status",), id="status-like-an-abort"),
        pytest.param(
            b"==1==ERROR: AddressSanitizer: SEGV\n", "differs", ("status", "stderr"), id="forged"
        ),
        pytest.param(b"f", "differs", ("files",), id="written-file"),
        pytest.param(b"k", "bug", ("status", "failure"), id="fatal-signal"),
        pytest.param(b"u", "differs", ("failure",), id="undefined"),
        pytest.param(b"l", "bug", ("failure",), id="leak"),
    ],
)
def test_what_counts_as_a_difference(cases, content, outcome, differences):
    trial = trial_of(cases, content)
    assert (trial.outcome, trial.differences) == (outcome, differences)


def test_the_steady_part_of_an_output_that_varies_is_compared(cases):
    with bench_for(cases, without=("leaks", "undefined")) as bench:
        trials = [bench.prove_input(content) for content in (b"T!", b"R!", b"A", b"S")]
    assert [trial.differences for trial in trials] == [("stdout",)] * 4
    runs = [trial.sides["after"] for trial in trials]
    assert [(run.partings[0].at, *run.partings[0].after) for run in runs[:3]] == [
        ("line 1", "at #: 1"),
        ("line 2", "is 1"),
        ("line 1", "took #"),
    ]
    assert not any("unsteady" in run.traits for run in runs)


def test_leaks_and_undefined_behaviour_can_be_left_alone(cases):
    with bench_for(cases, without=("leaks", "undefined")) as bench:
        assert [bench.try_input(content).outcome for content in (b"u", b"l")] == ["reached"] * 2


@pytest.mark.slow
def test_a_new_hang_is_in_doubt_and_keeps_its_lines(cases):
    trial = trial_of(cases, b"h", timeout=1.5)
    assert (trial.outcome, trial.sides["after"].ending) == ("differs", "timeout")
    assert reached(trial) and trial.doubt


@pytest.mark.parametrize(
    ("content", "sanitizer", "kind"),
    [(b"u", "undefined", "signed-integer-overflow"), (b"l", "leak", "memory-leak")],
)
def test_other_sanitizers_find_their_kinds(cases, content, sanitizer, kind):
    trial = trial_of(cases, content, sanitizers=("address", sanitizer))
    assert (trial.outcome, trial.failure.signature) == ("bug", f"{kind} in main")


@pytest.mark.slow
def test_with_no_sandbox_paths_are_no_difference_and_bugs_are_found(cases, tmp_path, monkeypatch):
    (tmp_path / "my temp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "my temp"))
    with bench_for(cases, sandbox=False) as bench:
        assert bench.prove_input(b"p").outcome == "reached"
    trial = trial_of(change(tmp_path / "repo", SAFE, OVERFLOW), sandbox=False)
    assert trial.signature == "after: heap-buffer-overflow in main"
    assert not list((tmp_path / "my temp").iterdir())


@pytest.mark.parametrize(
    ("run", "printed"), [("prog", "x|"), ("prog @@", "x|"), ("prog @@ < @@", "x|x")]
)
def test_the_input_is_a_file_or_standard_input_or_both(repo, run, printed):
    echo = ('printf("%s|", text);', "for (int c; (c = getchar()) > 0;) putchar(c);")
    change(repo, program(OLD, *echo), program(NEW, *echo))
    assert trial_of(repo, run=run).sides["after"].stdout.text == printed


def test_a_change_to_a_compile_flag_alone_is_tested(repo):
    makefile = "prog: main.c\n\t$(CC) -DROOM={} -o prog main.c\n"
    source = program("char *copy = malloc(size + ROOM);", "strcpy(copy, text);")
    make_repo(repo, {"Makefile": makefile.format(1), "main.c": source})
    commit(repo, {"Makefile": makefile.format(0)})
    run = check(repo)
    assert outcome_and_status(run) == ("bug", 1)
    assert any("No changed line is executable" in notice for notice in run.state.notices)


@pytest.mark.slow
def test_a_glance_gives_up_only_on_a_slow_input_that_shows_nothing(repo, monkeypatch):
    monkeypatch.setattr("linehound.runtime.execute.testbench._SHORT_SECONDS", 0.5)
    slow = "if (text[0] == 's') sleep(3);"
    change(repo, program(slow), program("if (text[1] == 'x') { sleep(3); abort(); }", slow))
    with bench_for(repo) as bench:
        known = Known()
        for quick in (b"a", b"b", b"c"):
            bench.prove_input(quick, known)
        dull = bench.prove_input(b"s", known, at_a_glance=True)
        assert [run.ending for run in dull.sides.values()] == ["timeout", "timeout"]
        assert (dull.finding, dull.confirmed) == (None, False)
        known.keys.add(bench.try_input(b"ax").key)
        assert bench.prove_input(b"ax", known, at_a_glance=True).outcome == "bug"


@pytest.mark.slow
def test_a_slow_sample_is_searched_for_leaks_if_it_is_the_first_at_a_line(repo, monkeypatch):
    monkeypatch.setattr("linehound.runtime.execute.testbench._SHORT_SECONDS", 0.1)
    old, new = ("free(strdup(text));", "size = !strdup(text);")
    change(repo, *(program("if (*text == 's') {", each, "usleep(3e5); }") for each in (old, new)))
    with bench_for(repo) as bench:
        bench.prove_input(b"quick", known := Known())
        assert bench.prove_input(b"s", known, at_a_glance=True).finding == "regression"


def test_a_grammar_that_was_not_generated_again_is_nothing_to_test(repo):
    rule = "int weight(int c) {{\n    return c + {};\n}}\n"
    files = {
        "Makefile": MAKEFILE,
        "main.c": program("weight(1);", above="int weight(int);"),
        "weight.rl": rule.format(1),
        "weight.c": '#line 1 "weight.rl"\n' + rule.format(1),
    }
    make_repo(repo, files, {"weight.rl": rule.format(2)})
    assert preparer(repo).commit("HEAD").subject.sides == {}


def test_tools_do_not_load_the_projects_build_of_a_library_that_they_use(repo):
    makefile = "prog:\n\t$(CC) -shared -fPIC -o libz.so.1 z.c\n\t$(CC) -o $@ main.c libz.so.1\n"
    files = {"Makefile": makefile, "z.c": "int zero(void) { return 0; }\n", "main.c": SAFE}
    make_repo(repo, files, {"main.c": f"/* a remark */\n{SAFE}"})
    assert preparer(repo).commit("HEAD").subject.sides == {}
