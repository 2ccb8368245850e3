"""A whole review: claims, their tests, the judge, the reports and the exported case.

Only the replies of the model and of the judge are scripted.
"""

import subprocess
from pathlib import Path

import pytest
from model_server import ModelServer
from projects import MAKEFILE, commit, make_repo
from searching import block, linehound, seeds_in, served_by

BEFORE = """\
#include <stdio.h>
#include <string.h>
/* No word is longer. */
#define WIDTH 32
/* Prints a word. */
static void show(const char *word) {
    printf("%.*s\\n", WIDTH, word);
}
static void show_name(const char *word) { show(word); }
static void show_value(const char *word) { show(word); }
int main(int argc, char **argv) {
    char kind[9] = "", word[99] = "";
    if (argc > 1 && fscanf(fopen(argv[argc - 1], "r"), "%8s %98s", kind, word) == 2)
        (strcmp(kind, "name") ? show_value : show_name)(word);
    return 0;
}
"""
AFTER = BEFORE.replace("WIDTH, word", "WIDTH / 8, word")
MANUAL = "Values are printed\nin full, by show.\n"
# By itself, the second stands in main.c too.
IN_TWO_LINES = "values are printed in full, by\nQuote: show"
FAULT = "A value of more than four letters is now cut short."


def claiming(statement, text, quote=""):
    command = block("prog -v @@\n", "command")
    return block(f"{statement}\nQuote: {quote}\n", "claim") + command + block(text)


@pytest.fixture(scope="module")
def review(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    repo = make_repo(folder / "repo", {"Makefile": MAKEFILE, "main.c": BEFORE, "README": MANUAL})
    commit(repo, {"main.c": AFTER, "NEWS": "Names are short.\n"}, "Shorten names")
    replies = [
        claiming("Names stay whole.", "name abcdef\n", "made up") + block("Done.\n", "stop"),
        claiming("Short values stay.", "value ab\n")
        + claiming("Values stay whole.", "value abcdef and more\n", IN_TWO_LINES),
        block("No doubt is left.\n", "stop"),
    ]
    opinions = [
        "1. intended: The message says so.\n2. intended: Too.",
        f"1. suspicious high: {FAULT}",
    ]
    with ModelServer(replies) as model, ModelServer(opinions) as judge:
        ending = linehound(
            *("commit", "--repo", repo, "--run", "prog @@", "--model-command", "--timeout", "30"),
            *("--without", "fuzzer,repository-seeds,literal-seeds", "--out", folder / "run"),
            *(*served_by(model), "--judge-api-base", judge.url, "--fail-on", "suspicious"),
            *(*seeds_in(folder / "seeds", "name uvwxyz\n"), "--minimise-for", "10m"),
        )
    return ending, model.prompts, judge.prompts, repo


def test_the_briefing_has_both_versions_and_what_they_rely_on(review):
    briefing = review[1][0]
    for text in ("No word is longer", "Prints a word", "main.c, show_value", "in full, by show"):
        assert text in briefing
    assert "+Names are short." in briefing
    assert briefing.index("functions, after the") < briefing.index("functions, before the")


def test_a_refutation_goes_back_to_the_model_and_the_review_goes_on(review):
    ending, (_, second, third), (first_case, second_case), _ = review
    assert "refutes this as intended:\n```\nThe message says so." in second
    assert "both versions behave the same" in third and "The judge upholds this" in third
    assert "NOT found" in first_case and "--- README:1\n" in second_case
    assert "Short values" not in second_case
    (quote,) = ending["findings"][0]["claim"]["quotes"]
    assert (quote["text"], quote["place"]) == ("values are printed in full, by show", "README:1")
    assert ending["usage"]["calls"] == 5


def test_what_stands_is_in_every_report_with_the_difference_that_was_judged(review):
    ending, out = review[0], Path(review[0]["out"])
    assert (ending.status, ending["verdict"]) == (1, "suspicious")
    assert ending["reasons"] == [f"{FAULT} Severity: high."]
    finding = ending["findings"][0]
    assert finding["claim"]["statement"] == "Values stay whole."
    assert finding["opinion"]["severity"] == "high"
    # The option was not needed, and the input is the model's own.
    shown = ending["inputs"][finding["input"]]
    assert "-v" not in (shown["command"] or "") and shown["preview"] == "value abcdef and more\n"
    names = "report.html", "summary.md", "report.sarif", "junit.xml"
    for text in (" ".join(ending.stderr.split()), *((out / name).read_text() for name in names)):
        assert f"{FAULT} Severity: high." in text and "Claim: Values stay whole." in text
    assert linehound("replay", out)["mismatches"] == []


@pytest.mark.slow
def test_the_exported_case_expects_what_the_parent_does(review):
    ending, _, _, repo = review
    assert linehound("export", ending["out"], "--all").status == 0
    tests = repo / "tests" / "regression"
    (case,) = (tests / "cases").glob("suspicion-*")
    assert "abcdef\n" in (case / "case.sh").read_text()
    assert subprocess.run(["sh", tests / "run.sh"], capture_output=True).returncode == 1
