"""Forks store no stacks of allocations. That may change neither a failure nor a report."""

import pytest
from judging import bench_for
from projects import MAKEFILE, commit, make_repo, program

FAULTY = program(
    "char *volatile block = malloc(8);",
    "if (text[0] == 'o') block[8] = 1;",
    "if (text[0] == 'b') free(block + 1);",
    "if (text[0] == 'l') return (block = 0) != 0;",
    "free(block);",
    "if (text[0] == 'u') block[0] = 1;",
    "if (text[0] == 'd') free(block);",
    "if (text[0] == 'r') block = realloc(block, 16);",
)


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stacks") / "repo"
    make_repo(folder, {"Makefile": MAKEFILE, "main.c": program()})
    commit(folder, {"main.c": FAULTY})
    return folder


def test_a_fork_fails_as_a_fresh_process_does_whose_report_names_the_allocation(repo):
    kinds = {
        b"o": "heap-buffer-overflow",
        b"b": "bad-free",
        b"u": "heap-use-after-free",
        b"d": "double-free",
        b"r": "double-free",
    }
    with bench_for(repo) as bench:
        for content, kind in kinds.items():
            forked, proved = bench.try_input(content).failure, bench.prove_input(content).failure
            assert (forked.kind, forked.frames) == (kind, proved.frames)
            assert forked.project_frames
            assert "main.c" in proved.report.partition("allocated by thread")[2]


def test_a_fork_still_sees_a_leak(repo):
    with bench_for(repo, sanitizers=("address", "leak")) as bench:
        leak = bench.try_input(b"l").failure
    assert (leak.kind, bool(leak.project_frames)) == ("memory-leak", True)
