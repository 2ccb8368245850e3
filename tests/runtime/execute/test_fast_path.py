"""Speed may not cost truth: forks are held against fresh processes and against gcov."""

import contextlib
import json
import random
import subprocess

import pytest
from judging import NEW, OLD, PATIENT, bench_for, check, preparer, settings_for
from msgspec.structs import replace
from projects import MAKEFILE, change, make_repo, program

from linehound.runtime.execute.runner import Runner
from linehound.tests import Command, Test
from linehound.verdicts import compare

FUNCTIONS = 5


def statements(rng, function, depth, in_loop=False):
    """One to a line. Only the input's last byte can make a program fail."""
    for _ in range(rng.randint(2, 4)):
        byte, number = f"data[{rng.randrange(8)}]", rng.randint(2, 5)
        kind = rng.choice(["if", "if", "for", "switch", "plain"]) if depth else "plain"
        if kind == "if":
            yield f"if ({byte} % {number} == 0) {{"
            yield from statements(rng, function, depth - 1, in_loop)
            yield rng.choice(["return 1;", "sum += 1;", *(["break;", "continue;"] * in_loop)])
            yield "} else {"
            yield from statements(rng, function, depth - 1, in_loop)
            yield "}"
        elif kind == "for":
            yield f"for (int i = 0; i < {byte} % 3; i++) {{"
            yield from statements(rng, function, depth - 1, True)
            yield "}"
        elif kind == "switch":
            yield f"switch ({byte} % 4) {{"
            for case in range(3):
                yield from (f"case {case}:", f"sum += {number};", rng.choice(["break;", ""]))
            yield "}"
        elif function + 1 < FUNCTIONS and rng.random() < 0.3:
            yield f"sum += f{rng.randrange(function + 1, FUNCTIONS)}();"
        else:
            yield f"sum += {byte} * {number};"


def generated(seed):
    rng = random.Random(seed)
    lines = ["extern unsigned char data[9];", "unsigned sum;"]
    for function in reversed(range(FUNCTIONS)):
        lines += [f"int f{function}(void) {{", *statements(rng, function, 2), "return 0;", "}"]
    return lines


MAIN = program(
    "memcpy(data, text, 9);",
    "f0(); f1();",
    'printf("%u\\n", sum % 3);',
    "if (data[8] && sum % 2) data[9] = 0;",
    above="unsigned char data[9]; extern unsigned sum; int f0(void), f1(void);",
).replace("data[9] = 0", "data[size] = 0")


def lines_by_gcov(folder, content):
    for counts in folder.glob("*.gcda"):
        counts.unlink()
    subprocess.run(["./plain"], input=content, cwd=folder, check=True, capture_output=True)
    gcov = ["gcov", "--json-format", "--stdout", *folder.glob("*code.gcda")]
    (file,) = json.loads(subprocess.check_output(gcov, cwd=folder))["files"]
    return {line["line_number"] for line in file["lines"] if line["count"]}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow_beyond(1)
def test_forks_agree_with_fresh_processes_and_with_gcov(tmp_path, seed):
    code = generated(seed)
    old = [f"{line.replace('* 5', '* 6')} // old" for line in code]
    files = {"Makefile": MAKEFILE, "main.c": MAIN, "code.c": "\n".join(old)}
    repo = make_repo(tmp_path / "repo", files, {"code.c": "\n".join(code)})
    subprocess.run(["gcc", "--coverage", "-o", "plain", "main.c", "code.c"], cwd=repo, check=True)
    # Compilers disagree on whether a brace, a label or a bare jump has code of its own.
    compared = {n for n, line in enumerate(code, 1) if line.startswith(("sum", "if", "for", "ret"))}

    prepared, rng, outcomes = preparer(repo).commit("HEAD"), random.Random(seed), set()
    with contextlib.ExitStack() as stack:
        runners = {}
        for side, version in prepared.subject.sides.items():
            runner = Runner(prepared.builds[side], version, settings_for(repo))
            runners[side] = stack.enter_context(contextlib.closing(runner))
        for count in range(24):
            may_fail = count % 4 == 0
            content = rng.randbytes(8) + bytes([may_fail])
            test = Test.of_input(Command.for_inputs("prog @@"), content)
            fast, fresh = (
                {side: bare(r.run(test, fresh=is_fresh).execution) for side, r in runners.items()}
                for is_fresh in (False, True)
            )
            assert fast == fresh
            outcomes.add(compare("input", fast, "find").outcome)
            if not may_fail:
                ours = {line.number for line in fast["after"].reached}
                assert ours & compared == lines_by_gcov(repo, content) & compared
        assert not any(runner.why_not_forking for runner in runners.values())
    assert len(outcomes) > 1


def bare(run):
    """Without its time, and the report's addresses."""
    return replace(run, seconds=0, failure=run.failure and replace(run.failure, report=""))


def test_nothing_of_one_input_reaches_the_next(tmp_path):
    probes = (
        "static int runs;",
        'char *places[] = {"mark", "../mark", "/tmp/mark", "../input/mark", "/dev/shm/mark"};',
        'printf("%d %d", runs++, getenv("MARK") != 0);',
        'setenv("MARK", "1", 1);',
        "for (int i = 0; i < 5; i++) {",
        '    printf(" %d", !access(places[i], F_OK));',
        '    fopen(places[i], "w");',
        "}",
        "int made_anew = IPC_CREAT | IPC_EXCL;",
        'printf(" %d", shmget(7, 64, made_anew) < 0);',
        'printf(" %d %d", msgget(7, made_anew) < 0, semget(7, 1, made_anew) < 0);',
    )
    above = "#include <sys/msg.h>\n#include <sys/sem.h>\n#include <sys/shm.h>"
    repo = change(tmp_path / "repo", *(program(n, *probes, above=above) for n in (OLD, NEW)))
    with bench_for(repo) as bench:
        trials = [run(b"x") for run in (bench.try_input, bench.prove_input) * 2]
    assert {trial.sides["after"].stdout.text for trial in trials} == {" ".join("0" * 10)}


def test_a_short_limit_or_an_edit_that_keeps_a_program_from_starting_is_no_fault(tmp_path):
    # A preloaded library runs before the project's own code.
    early = (
        "#include <stdlib.h>\n#include <unistd.h>\n"
        "__attribute__((constructor)) void load(void) {\n"
        '    if (getenv("SLOW")) sleep(30);\n    if (!getenv("NEEDED")) _exit(1);\n}\n'
    )
    (tmp_path / "early.c").write_text(early)
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-o", "early.so", "early.c"], cwd=tmp_path, check=True
    )
    repo = change(tmp_path / "repo", program(OLD), program(NEW))

    def test_with(variables):
        command = Command.parse(f"LD_PRELOAD=./early.so {variables} prog")
        return Test(command, {"early.so": (tmp_path / "early.so").read_bytes()})

    with bench_for(repo) as bench:
        assert bench.sides.run(test_with("SLOW=1"), fresh=True, timeout=0.1)["after"].cut_short
        assert bench.try_edited(test_with(""), PATIENT) is None


def test_a_program_that_cannot_be_forked_takes_the_plain_path_and_the_run_says_so(tmp_path):
    library = "int ready;\n__attribute__((constructor)) void load(void) {{\n    ready = {};\n}}\n"
    files = {
        "Makefile": "prog:\n\t$(CC) -fPIC -shared -o libl.so l.c\n\t$(CC) -o $@ main.c -L. -ll\n",
        "main.c": program("return ready;", above="extern int ready;"),
        "l.c": library.format(1),
    }
    run = check(make_repo(tmp_path / "repo", files, {"l.c": library.format(2)}))
    assert (run.summary.outcome, run.summary.reached) == ("differs", run.summary.executable)
    assert any("as it loads" in notice for notice in run.state.notices)
