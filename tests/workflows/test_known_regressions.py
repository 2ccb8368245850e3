"""A benchmark counts an alarm as a catch only if the later fix takes away what it shows."""

import pytest
from projects import MAKEFILE, commit, git, make_repo, program
from searching import linehound, on, seeds_in

from linehound.config.suite import load_suite
from linehound.runtime.source.backport import backported
from linehound.runtime.source.git import Repository
from linehound.storage.stored import StoredRun


def source(answer=1, greeting="hello", farewell="bye"):
    gap = ["size += 0;"] * 3
    lines = [f'puts("{greeting}");', *gap, f'printf("%d\\n", {answer});', *gap]
    return {"main.c": program(*lines, f'puts("{farewell}");')}


@pytest.mark.slow
def test_an_alarm_is_a_catch_only_if_the_fix_mends_it(tmp_path):
    repo = make_repo(tmp_path / "repo", {"Makefile": MAKEFILE, **source()})
    broke = commit(repo, source(2), "Tidy up. No functional change")
    other = commit(repo, source(2, "hi"), "Greet more briefly")
    # It lies behind a change of the greeting, so only its patch gives the parent's output.
    fixed = commit(repo, source(1, "hi"), "Give the right answer")
    rows = [f"hit,{broke},{fixed},x", f"luck,{broke},{other},x", f"sound,{other},,"]
    (suite := tmp_path / "suite.csv").write_text("\n".join(["name,broke,fixed,symptom", *rows]))
    options = ["--policy", "afl-seeded", "--repeats", "1", "--budget", "4s", "--jobs", "2"]
    options += [*on(repo, tmp_path / "out")[:6], *seeds_in(tmp_path / "seeds", "x")]
    ending = linehound("bench", suite, *options, "--without", "leaks", "--without", "undefined")
    # The commit's own tests are not kept from the search, as those of a fix would be.
    assert StoredRun(tmp_path / "out/runs/hit.1.1").state.settings.without == ("leaks", "undefined")

    grades = {run["case"]: run["grade"] and run["grade"]["caught"] for run in ending["runs"]}
    assert grades == {"hit": True, "luck": False, "sound": None}
    (scores,) = ending["benchmark"]["overall"]
    assert [scores[key] for key in ("regressions", "caught", "broken", "suspicious")] == [
        2,
        1,
        0,
        0,
    ]
    assert "caught 1 of 2 regressions" in (tmp_path / "out/summary.md").read_text()
    assert not any(fixed.encode() in log.read_bytes() for log in tmp_path.glob("out/runs/*/log/*"))


def test_a_fix_that_conflicts_is_not_applied(tmp_path):
    repo = make_repo(tmp_path / "repo", source(2), source(3), source(1))
    repository = Repository(repo)
    broke, between = (repository.tree(git(repo, "rev-parse", f"HEAD~{n}")) for n in (2, 1))
    assert backported(repository, "HEAD", broke, lambda _: False) is None
    patched = backported(repository, "HEAD", between, lambda _: False)
    assert dict(patched.read(["main.c"]))["main.c"].decode() == source(1)["main.c"]


def test_a_table_of_regressions_may_have_labels_but_no_slips(tmp_path):
    (suite := tmp_path / "suite.csv").write_text("Repo;Broke;Fixed;Class;Changed lines\n.;a;b;c;6")
    assert [(run.target, run.fixed) for run in load_suite(str(suite), {})] == [("a", "b")]
    suite.write_text("broke,fixd\na,b")
    assert "Did you mean fixed?" in linehound("bench", suite)["error"]
