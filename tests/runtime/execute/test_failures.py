"""The reader of sanitizer logs.

Each file in crash_logs/ has the expected answer, what llvm-symbolizer said of each address, a
blank line, and a log as the sanitizer wrote it.
"""

import signal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from linehound.errors import ToolError
from linehound.runtime.execute.failures import read_failure, signal_failure
from linehound.targets import Line
from linehound.verdicts import Frame

LOGS = sorted(Path(__file__).with_name("crash_logs").rglob("*.txt"))


def load(path):
    head, _, log = path.read_text().partition("\n\n")
    expected, *symbols = head.split("\n")
    known = {}
    for row in symbols:
        offset, place, function = row.split(" ", 2)
        file, _, number = place.partition(":")
        known[int(offset, 16)] = Frame(function, Line(file, int(number)) if number else None)
    return expected.removeprefix("EXPECTED: "), log, lambda _, at: [known.get(at, Frame("??"))]


@pytest.mark.parametrize("path", LOGS, ids=lambda path: path.stem)
def test_real_logs(path):
    expected, log, symbolize = load(path)
    failure = read_failure(log, symbolize)
    assert (failure.signature if failure else "no failure") == expected


@given(st.sampled_from(LOGS), st.integers(2, 99999), st.integers(1, 500))
def test_the_answer_depends_on_no_process_number_or_line(path, process, shift):
    expected, log, symbolize = load(path)

    def shifted(module, offset):
        (frame,) = symbolize(module, offset)
        return [Frame(frame.function, frame.line and Line("x.c", frame.line.number + shift))]

    failure = read_failure(log.replace("==2==", f"=={process}=="), shifted)
    assert (failure.signature if failure else "no failure") == expected


@given(st.sampled_from(LOGS), st.integers(0, 3000), st.integers(0, 3000), st.text(max_size=20))
def test_a_cut_or_garbled_log_gives_a_bounded_failure_or_none(path, cut, resume, noise):
    _, log, symbolize = load(path)
    failure = read_failure(log[:cut] + noise + log[resume:], symbolize)
    assert failure is None or (failure.kind and len(failure.report) <= 8000)


def test_a_host_on_which_the_sanitizer_cannot_start_is_an_error():
    log = "==2==Shadow memory range interleaves with an existing memory mapping.\n"
    with pytest.raises(ToolError, match="mmap_rnd_bits"):
        read_failure(log, lambda module, offset: [])


def test_a_kill_from_outside_is_no_failure():
    assert signal_failure(signal.SIGKILL) is None
    assert signal_failure(signal.SIGABRT).kind == "abort"
    assert signal_failure(signal.SIGRTMIN + 1).kind == str(signal.SIGRTMIN + 1)
