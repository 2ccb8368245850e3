import contextlib
import subprocess

import pytest
from judging import preparer, settings_for
from projects import MAKEFILE, git, make_repo
from searching import linehound
from servers import dangling_repo, server

from linehound.runtime.discover.programs import holding_change
from linehound.runtime.discover.servers import server_of
from linehound.runtime.exchanges.rounds import ExchangeRounds
from linehound.runtime.exchanges.search import ExchangeSearch, NoExchanges, _needed
from linehound.runtime.execute.exchange import Server
from linehound.runtime.execute.testbench import Testbench
from linehound.runtime.suite.bench import SuiteBench
from linehound.targets import SIDES
from linehound.tasks import VaryExchanges
from linehound.tests import Command, Test
from linehound.workflows.prepare import Preparer


def findings(repo):
    """Of the tests that a search hands over, up to the first finding."""
    settings = settings_for(repo, run=None)
    prepared = Preparer(settings, lambda _: None, guided=True).commit("HEAD")
    subject, builds = prepared.subject, prepared.builds
    (program,) = holding_change(builds["after"], subject.sides["after"], ())
    found = server_of(program, builds["after"], subject.sides["after"], settings)
    assert (found.start.command_text, found.address) == ("prog 7171 &", "7171")
    with (
        contextlib.closing(ExchangeSearch(found, subject, builds, settings)) as search,
        contextlib.closing(Testbench(subject, builds, settings)) as bench,
    ):
        for seed in range(20):
            for test in search.run(0.1, seed, subject.executable_targets()):
                if (trial := bench.try_once(test)).finding:
                    return test, trial
    return None


def test_only_the_exchanges_that_are_needed_stay():
    exchanges = [(b"%d" % number,) for number in range(300)]
    wanted = [(b"0",), (b"170",), (b"299",)]
    assert _needed(exchanges, lambda tried: set(wanted) <= set(tried)) == wanted
    assert _needed(exchanges, lambda _: False) == []


def test_a_server_that_the_commit_adds_does_not_end_the_search(tmp_path):
    makefile = "{}: main.c\n\t$(CC) $(CFLAGS) -o $@ $^\n"
    old = {"Makefile": makefile.format("old"), "main.c": "int main(void) { return 0; }\n"}
    new = {"Makefile": makefile.format("new"), "main.c": "int main(void) { return 1; }\n"}
    repo = make_repo(tmp_path, old, new)
    prepared = preparer(repo, run=None).commit("HEAD")
    rounds = ExchangeRounds(prepared.subject, prepared.builds, settings_for(repo, run=None))
    seed = Server(Test(Command("new", is_server=True)), "7171").test((b"hello",))
    with contextlib.closing(rounds), pytest.raises(NoExchanges, match="Only one side"):
        rounds.run(VaryExchanges(round=0, seconds=1, seeds=()), [seed], ())


@pytest.mark.slow
def test_a_reply_that_differs_is_found_among_times_and_process_ids(tmp_path):
    first = {"Makefile": MAKEFILE, "main.c": server()}
    test, trial = findings(make_repo(tmp_path, first, {"main.c": server(slots=2)}))
    assert trial.differences == ("stdout",)
    assert [message[:5] for message in test.files.values()] == [b"stats"]


@pytest.mark.slow
def test_a_bug_that_needs_two_messages_is_found_with_no_help_and_exported(tmp_path):
    repo = dangling_repo(tmp_path / "repo")
    ending = linehound("commit", "HEAD", "--repo", repo, "--out", tmp_path / "out")
    assert ending["verdict"] == "broken"
    # The freed text may be both read and freed again before the search ends.
    found = next(each for each in ending["findings"] if each["kind"] == "regression")
    test = ending["inputs"][found["input"]]
    assert test["command"].startswith("prog 7171 &\n@send 7171")
    assert len(test["files"]) > 1
    assert linehound("export", tmp_path / "out")["cases"]
    runner = ["sh", "tests/regression/run.sh"]
    assert subprocess.run(runner, cwd=repo).returncode == 1
    git(repo, "restore", "--source=HEAD^", "main.c")
    assert subprocess.run(runner, cwd=repo).returncode == 0


CLIENT = """import socket, subprocess
server = subprocess.Popen(["./prog", "/tmp/own.sock"])
with socket.socket(socket.AF_UNIX) as link:
    while link.connect_ex("/tmp/own.sock"):
        pass
    for message in (b"keep this\\n", b"show\\n"):
        link.sendall(message)
        link.recv(100)
server.kill()
"""


def test_what_the_tests_of_a_project_send_becomes_a_test(tmp_path):
    repo = dangling_repo(tmp_path, **{"client.py": CLIENT})
    options = {"run": None, "project_tests": "python3 client.py"}
    prepared, settings = preparer(repo, **options).commit("HEAD"), settings_for(repo, **options)
    with contextlib.closing(SuiteBench(prepared.subject, prepared.builds, settings)) as suite:
        suite.run(suite.listed(60).cases, SIDES, 60)
        ((test, _),) = suite.recorded()
    assert test.command_text == "prog server.sock &\n@send server.sock message1 message2"
    assert list(test.files.values()) == [b"keep this\n", b"show\n"]
