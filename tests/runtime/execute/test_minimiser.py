import pytest
from hypothesis import given
from hypothesis import strategies as st
from judging import NEW, OLD, PATIENT, bench_for
from msgspec.structs import replace
from projects import change, program

from linehound.runtime.execute.minimiser import minimise, shrink, shrink_test
from linehound.runtime.sandbox import deadline
from linehound.tests import Command, Test


@given(st.binary(max_size=40), st.binary(min_size=1, max_size=4), st.binary(max_size=40))
def test_what_matters_is_kept(head, needle, tail):
    content = b" ".join([head, needle, tail])
    smaller = shrink(content, lambda candidate: needle in candidate, lambda: False)
    assert needle in smaller
    assert len(smaller) < len(content)


def test_text_stays_text_and_never_becomes_empty():
    smaller = shrink("añ€\nñ".encode(), lambda candidate: b"\xe2" in candidate, lambda: False)
    assert smaller.decode() == "€"
    assert len(shrink(b"anything", lambda candidate: True, lambda: False)) == 1


def test_with_no_time_nothing_changes():
    assert shrink(b"anything", lambda candidate: True, lambda: True) == b"anything"


def test_a_bug_shrinks_without_turning_into_another(tmp_path):
    after = program('if (strstr(text, "key")) abort();', "if (size < 3) raise(SIGUSR1);")
    content = b"first line\nthe monkey sleeps\nlast line\n"
    with bench_for(change(tmp_path / "repo", program(), after)) as bench:
        trial = bench.prove_input(content)
        smaller, confirmed = minimise(bench, bench.test_of(content), trial, PATIENT)
        assert (smaller, confirmed.signature) == (bench.test_of(b"key"), trial.signature)
        assert confirmed.confirmed
        assert minimise(bench, smaller, confirmed, PATIENT) is None


@pytest.fixture(scope="module")
def spinning(tmp_path_factory):
    spin = "while (!strchr(text, ';')) sleep(1);"
    return change(tmp_path_factory.mktemp("spin") / "repo", program(OLD, spin), program(NEW, spin))


def test_an_input_that_ends_does_not_shrink_to_one_that_hangs(spinning, monkeypatch):
    # Each try that hangs costs this long.
    monkeypatch.setattr("linehound.runtime.execute.testbench._SHORT_SECONDS", 0.5)
    with bench_for(spinning) as bench:
        test, trial = bench.test_of(b"ab;"), bench.prove_input(b"ab;")
        # A stall can pass for a hang, and only leaves more for another turn.
        for _ in range(5):
            if test.size > 1:
                test, trial = minimise(bench, test, trial, PATIENT) or (test, trial)
    assert (test.files["@@"], trial.sides["after"].ending) == (b";", "exit")


def test_a_try_that_outlasts_the_time_is_ended(spinning):
    with bench_for(spinning, timeout=86400) as bench:
        trial = bench.prove_input(b"a;")
        # A test that is so slow earns each try a day, and the first try never ends.
        slow = {side: replace(run, seconds=86400) for side, run in trial.sides.items()}
        with deadline.after(PATIENT):
            assert minimise(bench, bench.test_of(b"a;"), replace(trial, sides=slow), 0.2) is None
            assert bench.try_input(b"a;").reached == trial.reached


def test_a_generated_test_stays_so_with_fewer_arguments_and_files():
    test = Test(Command.parse("A=1 tool -v in < in"), {"in": b"x", "other": b"y"}, True)
    smaller = shrink_test(test, lambda candidate: True, lambda: False, is_free=True)
    assert smaller == Test(Command("tool"), {}, is_generated=True)
