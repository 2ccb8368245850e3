import io

import pytest
from logs import CHECK, Log, crashed, plan, ran
from rich.console import Console

from linehound.report import write_overview
from linehound.report.benchmark import bootstrap, wilson
from linehound.report.terminal import print_overview


def test_wilson_agrees_with_known_intervals():
    assert (wilson(0, 10).low, wilson(0, 10).high) == pytest.approx((0, 0.2775), abs=1e-4)
    assert (wilson(81, 263).low, wilson(81, 263).high) == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_the_bootstrap_is_seeded_and_near_the_normal_interval():
    estimate = bootstrap([[0, 1] * 200])
    assert estimate == bootstrap([[0, 1] * 200])
    assert (estimate.low, estimate.high) == pytest.approx((0.451, 0.549), abs=0.01)
    assert bootstrap([[2]]).low is None


def test_repeats_do_not_stand_in_for_cases():
    estimate = bootstrap([[0] * 100, [3] * 10])
    assert (estimate.low, estimate.value, estimate.high) == (0, 1.5, 3)


def test_only_clean_bugs_count_and_errors_are_shown(tmp_path):
    shown = {
        "clean": (ran(), crashed()),
        "both-fail": (crashed("elsewhere"), crashed()),
        "reached": (ran(), ran(reached=(CHECK,))),
    }
    for name, sides in shown.items():
        log = Log(tmp_path / "runs" / name)
        log.trial(b"x", *sides)
        log.finish()
    Log(tmp_path / "runs/broken").finish("the build failed")
    variants = {"clean": "A", "both-fail": "A", "reached": "B", "broken": "B", "late": "B"}
    runs = ({"name": name, "case": "one", "variant": own} for name, own in variants.items())
    result = write_overview(plan(tmp_path, *runs, kind="bench"))

    a, b = result["benchmark"]["overall"]
    assert (a["score"]["value"], a["bugs"], a["seconds_to_bug"]["value"]) == (2.5, 1, 0.5)
    assert (b["score"]["value"], b["runs"], b["errors"], b["unfinished"]) == (0.5, 2, 1, 1)
    assert result["exit_status"] == 3
    console = Console(file=io.StringIO(), width=200)
    print_overview(result, console)
    for text in (console.file.getvalue(), (tmp_path / "summary.md").read_text()):
        assert "2.50 (2.00 to 3.00)" in text
        assert "2, 1 error, 1 more unfinished" in text


def test_a_found_bug_does_not_fail_a_benchmark(tmp_path):
    log = Log(tmp_path / "runs/one")
    log.trial(b"x", ran(), crashed())
    log.finish()
    assert write_overview(plan(tmp_path, "one", kind="bench"))["exit_status"] == 0
