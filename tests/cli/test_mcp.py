"""`linehound mcp` as a coding agent meets it: a process of its own, and the SDK's client."""

import asyncio
import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from projects import MAKEFILE, commit, git, line_of, make_repo
from searching import (
    AFTER,
    BEFORE,
    BUG,
    DIFFERENT,
    MESSAGE,
    MISS,
    NEAR,
    linehound,
    logged,
)
from servers import MESSAGES, dangling_repo
from servers import server as server_source

from linehound import events
from linehound.phrases import fenced
from linehound.storage.stored import StoredRun
from linehound.workflows.agent.pages import pages

SERVER = [sys.executable, "-m", "linehound", "mcp", "--timeout", "30", "--workers", "1"]

HEADER = "#include <stddef.h>\nint sum(const char *text, size_t size);\n"
LIBRARY = """#include "sum.h"
#include <string.h>
int sum(const char *text, size_t size) {
    char kept[8] = {0};
    memcpy(kept, text, %s);
    return kept[0] + kept[7];
}
"""
ARCHIVE = "libsum.a: sum.o\n\t$(AR) rcs $@ $^\n"
PROGRAM = '#include "sum.h"\nint main(void) {\n    sum("0123456789", 10);\n    return 0;\n}\n'
SUITE = """#include <assert.h>
#include "sum.h"

static void test_one_letter(void) {
  assert(sum("a", 1) == 'a');
}

int main(void) {
  test_one_letter();
  return 0;
}
"""
HARNESS = """#include "sum.h"
int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
    sum((const char *)data, size);
    return 0;
}
"""


class Agent:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def call(self, tool, *, fails=False, **arguments):
        """All pages of the finished answer."""
        result = self.once(tool, **arguments)
        while waiting := re.fullmatch(r'Still at work.*\n.*"(.*)"\.', result.content[0].text):
            result = self.once("more", handle=waiting[1])
        self.pages = [result.content[0].text]
        assert result.is_error == fails, self.pages[0]
        while following := re.search(r'\n\[Page \d+ of .*\n"(.*?)"', self.pages[-1]):
            self.pages.append(self.once("more", handle=following[1]).content[0].text)
        return "\n".join(self.pages)

    def once(self, tool, on_progress=None, **arguments):
        call = partial(self.client.call_tool, tool, arguments, progress_callback=on_progress)
        return self.portal.call(call)

    def tries(self, *tests):
        return self.call("try_tests", tests=tests)

    def brief(self, **arguments):
        """The run's folder."""
        return folder_in(self.call("briefing", **{"search": False} | arguments))


@contextlib.contextmanager
def agent_in(repo, *options):
    arguments = [*SERVER[1:], "--out", str(repo.parent / "runs"), *options]
    server = StdioServerParameters(
        command=SERVER[0], args=arguments, cwd=repo, env=dict(os.environ)
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server)) as client,
    ):
        yield Agent(portal, client)


def id_in(answer):
    return re.search(r"\bid (\w+)", answer)[1]


def folder_in(answer):
    return re.search(r"folder is (.*)", answer)[1]


def verdict_in(folder):
    return json.loads((Path(folder) / "result.json").read_text())["verdict"]


def fed(text):
    return {"command": "prog @@", "input": text}


@pytest.fixture(scope="module")
def agent(repo):
    with agent_in(repo, "--run", "prog @@", "--minimise-for", "10m") as agent:
        assert "Call `briefing` first" in agent.call("try_tests", tests=[fed(NEAR)], fails=True)
        yield agent


def test_each_tool_is_described_and_none_that_runs_code_is_read_only(agent):
    tools = agent.portal.call(agent.client.list_tools).tools
    assert all(len(tool.description) > 80 for tool in tools)
    assert [tool.name for tool in tools if tool.annotations.read_only_hint] == [
        "look_up",
        "status",
        "more",
    ]


def test_from_a_commit_to_an_exported_test(agent, repo, tmp_path):
    briefing = agent.call("briefing", search=False)
    assert MESSAGE in briefing and "memcpy(key, text, size);" in briefing
    assert "fenced block" not in briefing
    run = agent.brief()
    assert run in briefing

    missed = agent.tries({"input": MISS})
    assert "outcome none" in missed
    place = f"main.c:{line_of(AFTER, 'text[0] ==')}"
    queries = [{"location": place, "expression": e} for e in ("text[0]", "exit(1)")]
    values = agent.call("debug", test=id_in(missed), queries=queries)
    assert "110 'n'" in values and "refused" in values
    assert "char *key = malloc(8);" in agent.call("look_up", questions=["definition main"])

    found = agent.tries({"input": NEAR}, {"input": BUG.encode().hex(), "encoding": "hex"})
    assert re.search(r"Test 1: .* outcome reached\n", found)
    assert re.search(r"Test 2: .* outcome bug \(regression\), shown in 12 of 12", found)
    smallest = id_in(found.partition("New finding, minimised")[2])
    again = agent.tries({"input": BUG + "!"})
    assert f"the finding of {smallest} again" in again and "New finding" not in again
    assert verdict_in(run) == "broken"

    (tmp_path / "bug").write_text(BUG)
    options = ["--repo", repo, "--run", "prog @@", "--timeout", "30", "--out", tmp_path / "check"]
    linehound("check", "HEAD", tmp_path / "bug", *options, "--minimise-for", "10m")
    ours, checked = (StoredRun(folder).summary.best for folder in (run, tmp_path / "check"))
    assert (ours.input, ours.key, ours.reruns) == (checked.input, checked.key, checked.reruns)
    assert ours.input.startswith(smallest)

    assert "heap-buffer-overflow" in agent.call("export", to="tests/kept")
    written = [path for path in (repo / "tests/kept").rglob("*") if path.is_file()]
    assert StoredRun(run).reported_tests[ours.input].files["@@"] in [
        p.read_bytes() for p in written
    ]

    # Another goal is another run, so the first one ends.
    assert agent.brief(goal="auto") != run
    reported = linehound("report", run)
    assert (reported["outcome"], reported["finished"]) == ("bug", True)
    assert linehound("replay", run).status == 0
    assert {added.origin for added in logged(run, events.InputAdded)} == {"model", "minimiser"}


def test_commands_and_scripts_pass_the_guard_or_are_told_why_not(agent):
    agent.brief()
    assert "ignore_run" in agent.tries(fed(NEAR))
    agent.brief(ignore_run=True)
    sweep = "for n in (1, 2): open(f'k{n}', 'w').write('k' * n)"
    told = {
        "outcome reached": {"command": "prog a/b.txt", "files": {"a/b.txt": NEAR}},
        "Step 2: prog < @@": {"command": "prog @@\r\nprog < @@", "input": NEAR},
        "limit for a test is 20": {"command": "prog @@\n" * 21, "input": NEAR},
        "gave 2 reached": {"command": "prog @@", "generator": sweep},
        "ZeroDivisionError": {"command": "prog @@", "generator": "1 / 0"},
        "uses subprocess": {"command": "prog @@", "generator": "import subprocess"},
        "not one of the project's programs": {"command": "cat @@", "input": NEAR},
        "not ASAN_OPTIONS": {"command": "ASAN_OPTIONS=x prog @@", "input": NEAR},
        "leaves the test's folder": {"command": "prog", "files": {"../up": ""}},
        "larger than the limit": fed("x" * ((1 << 20) + 1)),
        "not valid hex": {**fed("k"), "encoding": "hex"},
        "either a `command` or a `source`": {"input": NEAR},
        "no library": {"source": PROGRAM},
    }
    answers = re.split(r"(?m)^# Test \d+", agent.tries(*told.values()))[1:]
    assert [words for words, a in zip(told, answers, strict=True) if words not in a] == []


def test_a_wrong_call_is_explained_and_harms_nothing(agent):
    run = agent.brief(ignore_run=True)
    empty = id_in(agent.tries(fed("")))
    for words, tool, arguments in (
        ("is not a commit", "briefing", {"rev": "--help"}),
        ("names no test", "fuzz", {"test": "zz"}),
        ("no data to mutate", "fuzz", {"test": empty}),
        ("inside the repository", "export", {"to": "../elsewhere"}),
        ("out of .git", "export", {"to": ".git/hooks"}),
        ("no such handle", "more", {"handle": "x"}),
        ("needs no opinion", "uphold", {"test": empty, "reason": "It is wrong"}),
        ("tests.0.stdin", "try_tests", {"tests": [{"stdin": "x"}]}),
    ):
        assert words in agent.call(tool, fails=True, **arguments)

    async def side_by_side():
        calls = (agent.client.call_tool("try_tests", {"tests": [fed(t)]}) for t in (MISS, NEAR))
        return [result.content[0].text for result in await asyncio.gather(*calls)]

    missed, near = agent.portal.call(side_by_side)
    assert "outcome none" in missed and "outcome reached" in near
    assert agent.brief(ignore_run=True) == run


@pytest.mark.slow
def test_a_library_is_tested_by_programs_and_fuzzed_through_a_harness(tmp_path):
    files = {"Makefile": ARCHIVE, "sum.h": HEADER, "sum.c": LIBRARY % "size < 8 ? size : 8"}
    repo = make_repo(tmp_path / "sum", files)
    commit(repo, {"README.md": "Sums.\n"})
    with agent_in(repo, "--minimise-for", "0") as agent:
        assert "nothing-to-test" in agent.call("briefing")
        (repo / "sum.c").write_text(LIBRARY % "size")
        run = agent.brief(change="uncommitted")
        near = agent.tries({"source": HARNESS, "input": "short"}, {"source": "int main() { x; }"})
        assert "outcome reached" in near and "undeclared identifier" in near
        fuzzed = agent.call("fuzz", test=id_in(near), seconds=300)
        assert "outcome bug (regression)" in fuzzed and "stack-buffer-overflow" in fuzzed
        assert "outcome bug" in (answer := agent.tries({"source": PROGRAM}))
        assert "Out of date" not in answer

        (repo / "sum.c").write_text(LIBRARY % "undeclared")
        (repo / "new.h").touch()
        assert re.match(r"Out of date: .*new\.h.*sum\.c", agent.tries({"source": PROGRAM}))
        assert "undeclared" in agent.call("briefing", change="uncommitted", fails=True)
        assert "`briefing` first" in agent.call("look_up", questions=["search x"], fails=True)
    assert all(added.is_generated for added in logged(run, events.InputAdded))
    assert StoredRun(run).state.finished.outcome == "bug"


def test_long_work_gives_a_handle_and_holds_up_no_other_call(agent):
    told = []

    async def on_progress(done, total, message):
        told.append(message)

    agent.brief(goal="reproduce")
    near = id_in(agent.tries({"input": NEAR}))
    waiting = agent.once("fuzz", on_progress, test=near, seconds=300, wait_seconds=2).content[0]
    assert "Still at work" in waiting.text and "compared" in told[0]
    assert "outcome none" in agent.tries({"input": MISS})
    handle = re.search(r'"(.*)"', waiting.text)[1]
    assert "Still at work" in agent.once("more", handle=handle, wait_seconds=0).content[0].text
    agent.call("fuzz", test=near, seconds=0.1)
    assert "AFL++ ran" in agent.call("more", handle=handle)


@pytest.mark.parametrize(
    "line", ["int x = f(a[1], 0x7f);\n", "3fa9c0", "語", "\\x00", "# a\n```\n"]
)
def test_pages_lose_nothing_and_keep_quoted_text_quoted(line):
    found = pages(f"# One\n{fenced(line * 9000)}\n\n# Two\nThe end.")
    ticks = "````" if "`" in line else "```"
    quoted = [re.search(rf"(?ms)^{ticks}\n(.*)^{ticks}$", page.text) for page in found]
    assert "".join(q[1] for q in quoted if q).replace("\n", "") == line.replace("\n", "") * 9000
    assert [title for page in found for title in page.titles if "rest" not in title] == [
        "One",
        "Two",
    ]
    # Codex takes four bytes for a token.
    assert len(found) > 1 and max(len(page.text.encode()) for page in found) < 4 * 8000


@pytest.mark.slow
def test_a_claim_and_a_bug_are_kept_across_edits_until_they_are_shown_fixed(tmp_path):
    repo = make_repo(tmp_path / "keys", {"Makefile": MAKEFILE, "main.c": BEFORE})
    table = "".join(f"int case_{number} = {number * 7919};\n" for number in range(1500))
    commit(repo, {"a/tests/table.c": table, "main.c": AFTER}, MESSAGE)
    with agent_in(repo, "--run", "prog @@", "--minimise-for", "0") as agent:
        run = agent.brief()
        first, *_, last = agent.pages
        assert "+memcpy(key,text,size);" in first.replace(" ", "") and "case_1499" in last

        claim = {"claim": "The word for kd stays.", "quotes": ["a key was read", "not so said"]}
        claimed = agent.tries({"input": DIFFERENT, **claim})
        assert "call `uphold`" in claimed and "these quotes: 'not so said'\n" in claimed
        assert verdict_in(run) != "suspicious"
        upheld = agent.call("uphold", test=id_in(claimed), reason="The word is wrong")
        assert "The word is wrong. That is the agent's own opinion" in upheld
        assert verdict_in(run) == "suspicious"
        bug = id_in(agent.tries({"input": BUG}, {"input": NEAR}))

        (repo / "main.c").write_text("does not compile")
        agent.call("retest", fails=True)
        (repo / "main.c").write_text(mended := AFTER.replace("text, size)", "text, size % 8)"))
        half = agent.call("retest")
        assert re.search(rf"id {bug}, which showed heap-buffer-overflow.*: FIXED", half)
        assert "a difference: NOT FIXED" in half and "are now: 1 reached" in half
        assert verdict_in(folder_in(half)) == "suspicious"

        (repo / "main.c").write_text(mended.replace('"new"', '"old"'))
        whole = agent.call("retest")
        assert whole.count(": FIXED") == 2 and "Verdict so far: suspicious" not in whole
        assert "before your edit" in agent.call("export")
        cases = [path.read_text() for path in repo.glob("tests/regression/cases/*/*")]
        assert BUG in cases and DIFFERENT in cases and any("\nold\n" in case for case in cases)


@pytest.mark.slow
def test_the_project_s_tests_and_a_search_run_beside_the_agent(tmp_path):
    check = "check: prog\n\t./prog tests/key.txt\n"
    files = {"Makefile": MAKEFILE + check, "main.c": BEFORE, "tests/key.txt": NEAR}
    repo = make_repo(tmp_path / "keys", files)
    commit(repo, {"main.c": AFTER}, MESSAGE)
    with agent_in(repo, "--minimise-for", "0") as agent:
        run = agent.brief(search=True)
        found = agent.call("status", await_search=True)
        assert "Verdict so far: broken" in found and verdict_in(run) == "broken"

        (repo / "main.c").write_text(BEFORE.replace("size < 8 ? size : 8", "size > 8 ? 8 : size"))
    with agent_in(repo, "--budget", "40") as agent:
        agent.brief(change="uncommitted", rev="HEAD^", search=True)
        found = agent.call("status", await_search=True)
        assert "Of the project's own tests, 1 of 1 ran" in found
        assert "# Mutants that no test has noticed" in found


@pytest.mark.slow
def test_a_fixed_bug_gets_a_patch_to_the_project_s_suite(tmp_path):
    check = "check: tests/run\n\ttests/run\ntests/run: tests/run.c libsum.a\n\t$(CC) -I. -o $@ $^\n"
    safe = LIBRARY % "size < 8 ? size : 8"
    files = {"Makefile": ARCHIVE + check, "sum.h": HEADER, "sum.c": safe, "tests/run.c": SUITE}
    repo = make_repo(tmp_path / "sum", files, {"sum.c": LIBRARY % "size"})
    with agent_in(repo, "--minimise-for", "0") as agent:
        agent.brief()
        agent.tries({"source": PROGRAM})
        (repo / "sum.c").write_text(LIBRARY % "size > 8 ? 8 : size")
        assert ": FIXED" in agent.call("retest")
        patch = agent.call("export", native=True)
    assert "before your edit" in patch and "fails on the commit and passes on the parent" in patch
    assert git(repo, "status", "--porcelain").split() == ["M", "sum.c"]
    git(repo, *shlex.split(re.search(r"git (apply .*)", patch)[1]))
    assert '"0123456789", 10' in (repo / "tests/run.c").read_text()


@pytest.mark.slow
def test_the_agent_s_own_test_is_proved_where_linehound_can_write_none(tmp_path):
    makefile = MAKEFILE + "check: prog\n\tsh -e tests/run.sh\n"
    files = {"Makefile": makefile, "main.c": BEFORE, "tests/run.sh": "./prog </dev/null\n"}
    repo = make_repo(tmp_path / "keys", files, {"main.c": AFTER})

    def feeding(text):
        return [{"path": "tests/run.sh", "old": "", "new": f"echo {text.strip()} | ./prog\n"}]

    with agent_in(repo, "--minimise-for", "0") as agent:
        agent.brief()
        agent.tries({"command": "prog a\nprog b", "files": {"a": NEAR, "b": BUG}})
        refused = partial(agent.call, "export", fails=True)
        advice = refused(native=True)
        assert "as `edits`" in advice and "make check" in advice and "--model" not in advice
        assert "is the code under test" in refused(edits=[{"path": "main.c", "old": "", "new": ""}])
        assert "pass on the commit, where they must fail" in refused(edits=feeding(NEAR))
        patch = agent.call("export", edits=feeding(BUG))
    assert f"+echo {BUG.strip()} | ./prog" in patch and "fails on the commit" in patch


@pytest.mark.slow
def test_a_server_s_bug_is_shown_by_messages_and_then_shown_fixed(tmp_path):
    repo = dangling_repo(tmp_path / "store")
    messages = ("keep", "drop", "show")
    steps = "\n".join(["prog 7171 &", *(f"@send 7171 < {name}" for name in messages)])
    with agent_in(repo, "--minimise-for", "0") as agent:
        agent.brief()
        found = agent.tries(
            {"command": steps, "files": {m: MESSAGES[m].decode() for m in messages}}
        )
        assert "Verdict so far: broken" in found and "heap-use-after-free" in found
        assert "cannot talk to a server" in agent.call("fuzz", test=id_in(found), fails=True)
        (repo / "main.c").write_text(server_source("value = NULL;"))
        assert re.search(rf"id {id_in(found)}, .*: FIXED", agent.call("retest"))


@contextlib.contextmanager
def asked_for_a_briefing(repo, *options):
    client = {"name": "test", "version": "1"}
    opening = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    messages = [
        {"id": 1, "method": "initialize", "params": opening},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "briefing"}},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*SERVER, "--run", "prog @@", *options], cwd=repo, **pipes) as server:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            assert message.get("id") != 1 or "result" in json.loads(server.stdout.readline())
        yield server


@pytest.mark.parametrize("is_terminated", [False, True])
@pytest.mark.slow
def test_the_run_is_finished_however_the_agent_leaves(repo, tmp_path, is_terminated):
    with asked_for_a_briefing(repo, "--out", tmp_path) as server:
        assert "result" in json.loads(server.stdout.readline())
        server.terminate() if is_terminated else server.stdin.close()
        assert server.wait() == (-signal.SIGTERM if is_terminated else 0)
    (result,) = tmp_path.glob("*/result.json")
    assert json.loads(result.read_text())["finished"]


def test_a_build_ends_when_the_agent_leaves(repo, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    options = ("--build", f"exec sleep 3000 >{pipe}", "--mount", tmp_path)
    with asked_for_a_briefing(repo, *options) as server, pipe.open() as held_by_the_build:
        server.stdin.close()
        assert (server.wait(timeout=300), held_by_the_build.read()) == (0, "")
