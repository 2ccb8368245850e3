"""Which slips are made, and that one build holds them all."""

import contextlib

import pytest
from judging import preparer, settings_for
from projects import change, program

from linehound.runtime.build.named import named_build
from linehound.runtime.build.switchable import held_by
from linehound.runtime.execute.mutant_runs import MutantRuns
from linehound.runtime.source import diff, slips
from linehound.runtime.source.slips import choose_mutants
from linehound.targets import FileChange, Line, Subject, Target, Version
from linehound.tests import Test


def mutants_of(old, new, name="a.c", line_end="\n"):
    """Of a function whose middle changes from the lines `old` to `new`, which all have code."""
    text = line_end.join(["int f(int n, char *p) {", "  g();", *new, "  return n;", "}"]).encode()
    patch = "\n".join(["@@ -3 +3 @@", *(f"-{x}" for x in old), *(f"+{x}" for x in new)])
    numbers = {
        s: tuple(row.new if s == "+" else row.old for row in diff.rows(patch) if row.sign == s)
        for s in "-+"
    }
    sides = {
        side: Version(
            "", "", targets=tuple(Target(Line(name, n), (Line(name, n),)) for n in numbers[s])
        )
        for side, s in (("before", "-"), ("after", "+"))
    }
    changes = (FileChange(name, name, patch, numbers["-"], numbers["+"]),)
    subject = Subject(kind="commit", project="", name="", changes=changes, sides=sides)
    return text, choose_mutants(subject, lambda _: text, ())


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("old", "new", "edit"),
    [
        ([], ["while (n < m); // Why."], "while (n < m); → while (n <= m);"),
        ([], ["if (!p) return m;"], "if (!p) return m; → (nothing)"),
        ([], ["if (p && n) h(); else g();"], "if (p && n) h(); else g(); → if (p) h(); else g();"),
        ([], ["int m = 0x10u * n;"], "int m = 0x10u * n; → int m = 0x11u * n;"),
        (["n = h(m);"], ["n = h(p);"], "n = h(p); → n = h(m);"),
        (["if (n) return m;"], [], "(nothing) → if (n) return m;"),
    ],
)
def test_slips_of_each_kind(old, new, edit, line_end):
    assert edit in [mutant.edit for mutant in mutants_of(old, new, line_end=line_end)[1]]


def test_only_some_lines_of_a_huge_commit_are_examined(monkeypatch):
    monkeypatch.setattr(slips, "_MAX_LINES", 2)
    mutants = mutants_of([], [f"int m{n} = n + {n};" for n in range(30)])[1]
    assert len({mutant.line for mutant in mutants}) == 2


@pytest.mark.parametrize(
    "line",
    [
        'fprintf(stderr, "%d", n + 1);',
        'if (n > 2) { xmlDebugDump("a"); }',
        "assert(n < 3);",
        "LOG(INFO) << n + 1;",
        "static int table[3 + 1] = {1, 2};",
        "char *q = strdup(p); if (!q) return n;",
        "int m = n > k ? n : k;",
    ],
)
def test_nobody_cares_about_mutants_of(line):
    assert mutants_of([], [line], "a.cpp")[1] == []


def test_a_large_change_gets_twenty_on_as_many_lines():
    _, mutants = mutants_of([], [f"if (n > {n}) h(n + 1);" for n in range(200)])
    assert len(mutants) == len({mutant.line for mutant in mutants}) == 20


@pytest.mark.slow
def test_a_mutant_that_does_not_compile_costs_no_other_and_one_that_hangs_is_caught(tmp_path):
    def source(helper, *changed):
        head = ["char *end = text + size, copy[2];", "long i = 0;"]
        tail = ["    ;", 'printf("%ld\\n", left + copy[0]);']
        above = f"#define SAME(x) (x)\nint {helper}(void) {{ return getpid(); }}"
        return program(*head, f"{helper}();", "", *changed, *tail, above=above)

    changed = [
        "long left = SAME(end - text);",
        "copy[0] = copy[1] = 'a';",
        "for (; i != size;) i++;",
    ]
    repo = change(tmp_path / "repo", source("gone", "long left = 0;"), source("kept", *changed))
    prepared, settings = preparer(repo).commit("HEAD"), settings_for(repo)
    written = choose_mutants(prepared.subject, prepared.builds["after"].source_bytes, ())
    build = named_build("mutants", prepared.builds, mutants=written)
    held = {mutant.edit: mutant.number for mutant in held_by(build, written)}
    assert {mutant.edit for mutant in written} - held.keys() == {
        "kept(); → gone();",
        "long left = SAME(end - text); → long left = SAME(end + text);",
    }

    test = Test.of_input(settings.command, b"abc")
    with contextlib.closing(MutantRuns(build, settings)) as runs:
        ran = {edit.partition(" → ")[2]: runs.trial("", test, n) for edit, n in held.items()}
    assert ran["for (; i != size;) ;"].sides["after"].ending == "timeout"
    assert ran["for (; i != size;) ;"].differences == ("ending",)
    assert ran["copy[1] = copy[1] = 'a';"].differences == ("stdout",)
    assert not ran["copy[0] = copy[0] = 'a';"].differences
