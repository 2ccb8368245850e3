"""A library that turns an input away with an exception has no bug for that."""

import pytest
from judging import bench_for
from projects import make_repo
from searching import linehound

from linehound.tests import Command, Test

HEADER = """#include <stdexcept>
#include <string.h>
inline int width(const char *text) %s {
    if (strlen(text) > %d)
        throw %s;
    return 1;
}
"""
REFUSAL = 'std::length_error("too long")'
CALLER = """#include "width.hpp"
int main(int, char **argv) try { return !width("of a middling length"); } catch (int) { return 1; }
"""


def stricter(folder, thrown=REFUSAL, promise="", files={}):  # noqa: B006
    before, after = ({"width.hpp": HEADER % (promise, most, thrown)} for most in (1000, 10))
    return make_repo(folder / "repo", before | files, after)


@pytest.mark.parametrize(
    ("thrown", "promise", "outcome", "said"),
    [
        (REFUSAL, "", "differs", "threw too long"),
        ("7", "", "differs", "not taken for a regression"),
        (REFUSAL, "noexcept", "bug", "adds a bug"),
    ],
)
@pytest.mark.slow_beyond(1)
def test_a_written_harness(tmp_path, thrown, promise, outcome, said):
    repo, out = stricter(tmp_path, thrown, promise), tmp_path / "run"
    options = ("--without", "fuzzer,sequences,mutants", "--timeout", "30", "--minimise-for", "0")
    ending = linehound("commit", "--repo", repo, "--out", out, *options)
    assert (ending["outcome"], ending.status) == (outcome, int(outcome == "bug"))
    assert said in (out / "summary.md").read_text()


@pytest.mark.parametrize(("folder", "outcome"), [("examples", "differs"), ("src", "bug")])
@pytest.mark.slow
def test_an_example_need_not_catch_it_but_a_real_program_must(tmp_path, folder, outcome):
    makefile = f"prog:\n\t$(CXX) -I. {folder}/prog.cpp -o prog\n"
    repo = stricter(tmp_path, files={"Makefile": makefile, f"{folder}/prog.cpp": CALLER})
    with bench_for(repo) as bench:
        assert bench.prove(Test(Command("prog"), is_generated=True)).outcome == outcome
