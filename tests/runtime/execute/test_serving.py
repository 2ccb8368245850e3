import pytest
from judging import bench_for
from servers import dangling_repo, exchange

from linehound.errors import UsageError
from linehound.runtime.execute.serving import for_servers
from linehound.runtime.execute.volatile import Volatile
from linehound.runtime.llm import proposals
from linehound.runtime.sandbox.bubblewrap import Sandbox
from linehound.settings import Settings
from linehound.targets import Subject, Version
from linehound.tests import Test, parse_steps


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    with bench_for(dangling_repo(tmp_path_factory.mktemp("server"), slots=2)) as opened:
        yield opened


def test_steps_are_written_as_they_are_read():
    text = "A=1 prog 'a &' < in &\n@send 7171 < one\n@send a.sock one two\nprog '&'"
    steps = parse_steps(text.replace("in &", "in& ").replace("\n", "\r\n"))
    assert [step.is_server for step in steps] == [True, False, False, False]
    assert "\n".join(map(str, steps)) == text


@pytest.mark.parametrize(
    ("style", "address"),
    [("threads", "7171"), ("forks", "a.sock"), ("events", "7171"), ("daemon", "/tmp/a.sock")],
)
def test_each_style_of_server_is_heard_out_and_seen_to_fail(bench, style, address):
    start = f"STYLE={style} prog {address} &"
    trial = bench.try_once(exchange(start, f"@send {address} keep show drop show"))
    before, after = trial.sides["before"], trial.sides["after"]
    assert (before.stdout.text, before.statuses) == (
        "[step 2]\nkept\nit\ndropped\nnothing\n",
        (0, 0),
    )
    assert (trial.finding, after.failure.kind) == ("regression", "heap-use-after-free")
    assert after.failure.step == 1


def test_a_pause_in_a_reply_is_not_its_end(bench):
    trial = bench.try_once(exchange("SLOW=100000 prog 7171 &", "@send 7171 < other"))
    assert trial.sides["after"].stdout.text == "[step 2]\nwait\ndone\n"


@pytest.mark.parametrize(
    ("start", "ending", "trouble"),
    [
        ("prog &", "exit", "The server ended before it listened. It said: give a port"),
        ("STYLE=deaf prog 7171 &", "timeout", "The server did not listen on a TCP port or a Unix"),
        ("STYLE=mute prog 7171 &", "timeout", "The server did not answer within {} s."),
        ("prog 7172 &", "exit", "No server of the test listens on 7171. One listens on 7172."),
    ],
)
def test_a_server_that_cannot_be_talked_to_is_named(bench, start, ending, trouble):
    limit = 1 if ending == "timeout" else None
    test = exchange(start, "@send 7171 < show")
    trial = bench.try_once(test, limit)
    # On a busy machine even a server that listens may not do so within the limit.
    if "mute" in start and "did not listen" in trial.sides["after"].trouble:
        trial = bench.try_once(test, limit := 10)
    assert (trial.finding, trial.sides["after"].ending) == (None, ending)
    assert trial.sides["after"].trouble.startswith(trouble.format(limit))


def test_times_and_process_ids_do_not_hide_a_difference(bench):
    trial = bench.prove(exchange("prog 7171 &", "@send 7171 < stats"))
    assert (trial.finding, trial.differences) == ("difference", ("stdout",))
    (parting,) = trial.sides["after"].partings
    assert ([*parting.before], [*parting.after]) == (["slots 1"], ["slots 2"])


def test_only_the_number_that_varies_is_masked():
    volatile = Volatile()
    volatile.learn(b"at 12:30:01 sent 5 of 7\n", b"at 12:30:02 sent 5 of 7\n")
    assert volatile.masked(b"at 09:00:00 sent 6 of 7\nat 3\n") == b"at # sent 6 of 7\nat 3\n"


def test_a_model_or_an_agent_may_write_such_a_test():
    subject = Subject(kind="line", project="", name="", sides={"after": Version("", "", ("prog",))})
    test = proposals.test_of("prog 7171 &\n@send 7171 < @@", {"@@": b"show"}, subject, Settings())
    assert (test.programs, test.command.messages) == (["prog"], ("@@",))
    with pytest.raises(UsageError, match="not one of the project's programs"):
        proposals.test_of("sshd &\n@send 22 < a", {"a": b"a"}, subject, Settings())


def test_an_input_can_be_the_message(bench):
    test = Test.of_steps(parse_steps("prog 7171 &\n@send 7171 < @@"), {"@@": b"show"})
    assert bench.try_once(test).sides["after"].stdout.text == "[step 2]\nnothing\n"


def test_with_no_sandbox_nothing_is_sent():
    with pytest.raises(UsageError, match="loopback"):
        for_servers(Sandbox(enabled=False))
