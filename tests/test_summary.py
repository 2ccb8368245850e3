"""No reached line is lost when an input runs a second time and reaches fewer."""

import pytest
from logs import CHECK, COPY, Log, crashed, ran

from linehound import events
from linehound.summary import summarise


def reached(summary):
    return {(line.side, line.line) for line in summary.lines if line.status == "reached"}


@pytest.mark.parametrize("how", ["minimised to it", "minimised to itself", "run again"])
def test_an_input_keeps_the_lines_of_its_earlier_trial(tmp_path, how):
    log = Log(tmp_path)
    first = log.trial(b"k", ran(), ran(reached=(CHECK, COPY)))
    large = log.trial(b"k and more", ran(), crashed(reached=(CHECK,)))
    again = log.added(b"k", ran(), crashed(reached=(CHECK,)), "minimiser")
    if how == "run again":
        log.add(events.TrialFinished(again))
    else:
        log.add(events.Minimised((large if how == "minimised to it" else first).input, again))
    summary = log.flush().summary
    assert reached(summary) == {("after", CHECK), ("after", COPY)}
    assert [trial.input for trial in summary.cover] == [first.input]


def test_the_cover_ends_even_if_a_witness_has_no_trial(tmp_path):
    log = Log(tmp_path)
    log.trial(b"k", ran(), ran(reached=(CHECK,)))
    state = log.flush().state
    state.corpus.witnesses["after", COPY] = "gone"
    assert reached(summarise(state)) == {("after", CHECK)}
