"""Searches in which the default policy talks with a model. Only its replies are scripted."""

import json
from pathlib import Path

import pytest
from model_server import MODEL, OVERFLOW, Fault, ModelServer, calling
from projects import line_of
from rich.console import Console
from searching import (
    AFTER,
    BUG,
    DIFFERENT,
    MISS,
    NEAR,
    block,
    linehound,
    logged,
    on,
    seeds_in,
    served_by,
)

from linehound import events
from linehound.report.live import Progress
from linehound.summary import Status

# What these two have shown by the time of a call goes into its prompt, and varies.
NO_FUZZER = ("--without", "fuzzer,mutants")
QUERY = f"main.c:{line_of(AFTER, 'memcpy')} size"
FLAGGED = "This content was flagged for possible cybersecurity risk."
REFUSAL = Fault(400, body={"error": {"message": FLAGGED, "param": None, "code": "cyber_policy"}})


@pytest.fixture
def search(repo, tmp_path):
    def run(replies, *options):
        with ModelServer(replies) as server:
            place = on(repo, tmp_path / "run")
            return linehound("commit", *place, *served_by(server), *options), server

    return run


def trying(*texts, **more):
    return calling(try_tests={"tests": [{"input": text} for text in texts]}, **more)


def goes_on(earlier, later):
    repeated = later["messages"][: len(earlier["messages"])]
    return repeated == earlier["messages"] and later["tools"] == earlier["tools"]


def words(text):
    return " ".join(text.split())


@pytest.mark.slow
def test_calls_and_blocks_make_one_conversation_that_resumes_and_replays(search, repo, tmp_path):
    replies = [
        calling(look_up={"questions": ["search malloc(8)"]}, shell="{"),
        block(MISS) + block(NEAR),
        calling(ask_debugger={"queries": [QUERY]}),
        Fault(401),
        trying(BUG.strip()),
    ]
    out = tmp_path / "run"
    with ModelServer(replies) as server:
        options = [*served_by(server), *NO_FUZZER, "--reasoning-effort", "low"]
        assert linehound("commit", *on(repo, out), *options).status == 3
        ending = linehound("resume", out, *served_by(server))
    assert (ending.status, Path(ending["input"]).read_text()) == (1, BUG.strip())
    *requests, failed, resumed = server.requests
    assert failed == resumed and resumed["reasoning_effort"] == "low"
    assert all(map(goes_on, requests, [*requests[1:], resumed]))

    first, looked_up, tried, debugged = calls = logged(out, events.ModelCalled)
    assert "char *key = malloc(8);" in looked_up.prompt and "no tool 'shell'" in looked_up.prompt
    assert "Your test 2 (4 bytes):\nResult: it reached" in tried.prompt
    assert MISS not in tried.prompt
    assert f"```\n{QUERY}: 4\n" in debugged.prompt
    assert [call.follows for call in calls] == [None, *(call.task_id for call in calls[:-1])]
    assert all(len(call.prompt) < len(first.prompt) / 3 for call in calls[1:])
    (run,) = json.loads(linehound("sql", out, "SELECT cached_tokens FROM runs").stdout)
    assert run["cached_tokens"] == ending["usage"]["cached_tokens"] > ending["usage"]["tokens"] / 2

    assert linehound("replay", out)["mismatches"] == []
    again = linehound("commit", *on(repo, tmp_path / "b"), "--model", f"replay/{out}", *NO_FUZZER)
    assert (again["outcome"], again["notices"]) == ("bug", ending["notices"])


def test_a_lost_reply_or_a_rejected_conversation_ends_no_search(search):
    garbled, rejected = Fault(500, "Failed to parse tool call"), Fault(400, "Bad history.")
    ending, server = search([garbled, trying(NEAR), rejected, rejected, trying(BUG)], *NO_FUZZER)
    assert (ending["outcome"], ending["error"]) == ("bug", None)
    assert "did not arrive" in server.prompts[1] and "could not pass on" in str(ending["notices"])
    requests = server.requests
    assert list(map(goes_on, requests, requests[1:])) == [True, True, True, False]


def test_a_stall_or_a_full_window_begins_a_new_conversation(search):
    replies = [trying(NEAR), OVERFLOW, trying("k1"), trying("k2"), block(f"{QUERY}\n", "queries")]
    ending, server = search([*replies, trying("k3"), trying(BUG)], *NO_FUZZER)
    assert ending["outcome"] == "bug"
    requests = server.requests
    assert list(map(goes_on, requests, requests[1:])) == [True, False, True, True, True, False]
    assert len({request["messages"][0]["content"] for request in requests}) == 1
    assert block(NEAR, "") in server.prompts[2] and "different design" in server.prompts[-1]


@pytest.mark.parametrize(
    "stop",
    [block("Only -x reaches it.\n", "stop"), calling(stop={"reason": "Only -x reaches it."})],
)
def test_the_model_may_stop_and_its_opinion_is_shown(search, stop):
    ending, server = search([block(DIFFERENT), stop], *NO_FUZZER, "--judge-model", "none")
    assert (ending.status, ending["outcome"], len(server.requests)) == (0, "differs", 2)
    assert ending["model_opinion"] == "Only -x reaches it."
    assert "Its opinion: Only -x reaches it." in words(ending.stderr)


def test_after_a_refusal_the_search_goes_on_with_no_model(search, tmp_path):
    ending, server = search([REFUSAL], *seeds_in(tmp_path / "seeds", NEAR))
    assert (ending.status, ending["outcome"], len(server.requests)) == (1, "bug", 1)
    assert ending["model_refusal"] == f"{FLAGGED} (cyber_policy)"
    assert FLAGGED in words(ending.stderr)


def test_a_refusal_that_leaves_nothing_tested_is_exit_3(search):
    ending, server = search([REFUSAL], "--policy", "cleverest")
    assert (ending.status, len(server.requests)) == (3, 1)
    assert FLAGGED in ending["model_refusal"]


def test_a_policy_that_asks_side_by_side_spends_at_most_four_calls_on_a_refusal(search):
    ending, server = search([REFUSAL], "--policy", "redig")
    assert FLAGGED in ending["model_refusal"]
    assert len(server.requests) == ending["usage"]["calls"] == 4


def test_a_judge_that_refuses_is_asked_no_more_and_another_model_goes_on(search):
    def model(prompt):
        if "as the judge of" in prompt:
            return REFUSAL
        return trying(BUG) if "Your test 1" in prompt else block("A.\n", "claim") + block(DIFFERENT)

    options = "--judge-model", "openai/judge", "--reasoning-effort", "low"
    ending, server = search(model, *NO_FUZZER, *options)
    assert (ending["outcome"], FLAGGED in ending["model_refusal"]) == ("bug", True)
    (asked,) = (request for request in server.requests if request["model"] == "judge")
    assert (asked["reasoning_effort"], asked["temperature"]) == ("low", 0.5)
    assert asked["max_tokens"] > 10_000


@pytest.mark.parametrize(("pause", "notices"), [(200, 0), (86400, 1)])
@pytest.mark.slow
def test_fuzzing_goes_on_under_a_rate_limit(search, tmp_path, pause, notices):
    limit = Fault(429, "Rate limit reached.", retry_after=pause)
    ending, server = search([limit], *seeds_in(tmp_path / "seeds", NEAR), "--judge-model", "none")
    assert (ending.status, ending["error"], len(server.requests)) == (1, None, 1)
    assert sum("Rate limit reached." in notice for notice in ending["notices"]) == notices


def test_a_provider_that_is_busy_throughout_is_exit_3(search):
    ending, _ = search([Fault(529, "Overloaded", retry_after=86400)], *NO_FUZZER)
    assert ending.status == 3 and "gave no reply" in ending["error"]
    assert "Overloaded" in words(ending.stderr)


@pytest.mark.parametrize("has_flag", [True, False])
def test_a_judge_of_another_provider_has_its_own_endpoint(search, monkeypatch, has_flag):
    content = [{"type": "text", "text": "intended: it says so"}]
    usage = {"input_tokens": 9, "output_tokens": 1}
    answer = {"model": "judge", "content": content, "stop_reason": "end_turn", "usage": usage}
    monkeypatch.setenv("ANTHROPIC_API_KEY", key := "made-up-0123456789")
    with ModelServer([answer]) as judge, ModelServer([Fault(401)]) as elsewhere:
        monkeypatch.setenv("ANTHROPIC_API_BASE", elsewhere.url if has_flag else judge.url)
        options = ["--judge-model", "anthropic/judge", *["--judge-api-base", judge.url] * has_flag]
        ending, server = search([trying(DIFFERENT, stop={"reason": "Done."})], *NO_FUZZER, *options)
    assert ending["findings"][0]["opinion"]["intent"] == "intended"
    assert judge.headers[0]["x-api-key"] == key
    assert [request["model"] for request in server.requests] == [MODEL.partition("/")[2]]


@pytest.mark.parametrize(
    ("calls", "cost", "end"), [(1, None, ", 1 model call"), (2, 0.5, ", 2 model calls, $0.50")]
)
def test_progress_counts_calls_in_plain_words(calls, cost, end):
    console = Console(width=200)
    with console.capture() as printed:
        Progress(console, None).show([Status("a", 1, 9, 8, "none", 0, 0, calls, cost, 0, 1, "")])
    assert printed.get().endswith(f"{end}; 8 s left\n")
