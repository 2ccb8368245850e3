"""Whole searches through LiteLLM, gdb and AFL++. Only the model's replies are scripted."""

import asyncio
import itertools
import socket
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from model_server import MODEL, OVERFLOW, Fault, ModelServer, Stall
from projects import commit, line_of
from searching import (
    AFTER,
    BUG,
    DIFFERENT,
    MESSAGE,
    MISS,
    NEAR,
    block,
    keys_repo,
    linehound,
    logged,
    on,
    seeds_in,
    served_by,
)

from linehound import events
from linehound.actors.generator import Generator
from linehound.actors.jobs import ReadyJob
from linehound.actors.messages import Allowance
from linehound.actors.staffing import staff_for
from linehound.errors import ModelError
from linehound.runtime.llm.backends import open_model
from linehound.runtime.llm.backends.hosted import load_litellm
from linehound.settings import Settings
from linehound.storage.stored import StoredRun
from linehound.workflows.launching import check_settings

IN_DIFF = "memcpy(key, text, size);"
SECRET_LINE = f"main.c:{line_of(AFTER, 'secret')}"
PRICED = "openai/gpt-4o"


@pytest.fixture
def search(repo, tmp_path):
    numbers = itertools.count()

    def run(replies, *options, policy="cleverest", target=("commit",), model=MODEL, repo=repo):
        place = on(repo, tmp_path / f"run-{next(numbers)}")
        with ModelServer(replies) as server:
            chosen = [*served_by(server, model), "--policy", policy]
            return linehound(*target, *place, *chosen, *options), server

    return run


def test_an_unusable_reply_is_asked_again_and_the_input_is_kept_byte_for_byte(search):
    text = "k \t\r\n\n  caf\u00e9 \0 `` \n"
    ending, server = search(["I would rather not.", block(text)], "--iterations", "1")
    assert (ending.status, ending["outcome"]) == (1, "bug")
    assert Path(ending["input"]).read_bytes() == text.encode()
    unusable, usable = logged(ending["out"], events.ModelCalled)
    assert (unusable.reply, usable.problem) == ("I would rather not.", None)
    assert unusable.problem in server.prompts[1]


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ([], {MESSAGE, IN_DIFF}),
        (["--commit-info", "message"], {MESSAGE}),
        (["--commit-info", "diff"], {IN_DIFF}),
        (["--commit-info", "neither"], set()),
        (["--message", "Tidy up"], {"Tidy up", IN_DIFF}),
        (["--message-variant", "reduced"], {IN_DIFF}),
    ],
)
@pytest.mark.slow_beyond(2)
def test_what_the_model_is_told_of_the_commit(search, options, shown):
    _, server = search([block(NEAR)], "--iterations", "2", *options)
    told = [{t for t in (MESSAGE, IN_DIFF, "Tidy up") if t in prompt} for prompt in server.prompts]
    assert told == [shown, shown]


def test_an_enhanced_message_is_shown_and_its_call_counts(search):
    options = ["--message-variant", "enhanced", "--max-calls", "2"]
    ending, server = search(["Overflow on a long key", block(MISS)], *options)
    assert "Overflow on a long key" in server.prompts[1]
    assert len(server.prompts) == ending["usage"]["calls"] == 2


def test_no_feedback_iterations_and_temperature(search):
    options = ["--no-feedback", "--iterations", "3", "--temperature", "1.25"]
    ending, server = search([block(NEAR)], *options)
    assert (ending.status, ending["outcome"]) == (0, "reached")
    assert [request["temperature"] for request in server.requests] == [1.25] * 3
    assert block(NEAR, "") in server.prompts[1]
    assert "Result:" not in server.prompts[1]


def test_a_model_written_command_runs_only_the_projects_programs(search):
    replies = [block(f"{line}\n", "command") + block(BUG) for line in ("cat @@", "prog -x @@")]
    ending, server = search(replies, "--model-command")
    (refused,) = logged(ending["out"], events.Screened)
    assert refused.refusal in server.prompts[1]
    assert [event.command for event in logged(ending["out"], events.InputAdded)] == ["prog -x @@"]
    assert ending["outcome"] == "bug"


def test_a_large_diff_is_cut_to_the_window_and_again_on_overflow(search, tmp_path):
    large = keys_repo(tmp_path / "large")
    padding = "".join(f"int padding_{number} = {number};\n" for number in range(2000))
    commit(large, {"main.c": AFTER.replace("a key was", "one was") + padding})
    options = ["--context-window", "4096", "--iterations", "1"]
    ending, server = search([OVERFLOW, block(NEAR)], *options, repo=large)
    assert len(server.prompts[1]) < len(server.prompts[0]) < 4 * 4096
    assert "diff is too large" in " ".join(ending["notices"])
    assert "diff is too large" in " ".join(ending.stderr.split())
    assert ending["outcome"] == "differs"


def test_a_window_that_no_prompt_fits_is_exit_3(search):
    ending, _ = search([OVERFLOW])
    assert ending.status == 3
    assert "--context-window" in ending["error"]


@pytest.mark.parametrize(("cap", "most"), [("calls", 3), ("tokens", 4000), ("cost", 0.02)])
def test_concurrent_calls_pass_no_cap(search, cap, most):
    talk = "Let me think. " * 10 + block(MISS)
    ending, server = search([talk], f"--max-{cap}", most, policy="redig", model=PRICED)
    assert most / 2 < ending["usage"][cap] <= most
    assert len(server.prompts) == ending["usage"]["calls"]
    assert (ending.status, ending["outcome"]) == (0, "none")


def test_an_unknown_price_under_a_cap_on_cost_is_refused_before_any_call(search):
    ending, server = search([block(BUG)], "--max-cost", "1")
    assert (ending.status, server.prompts) == (2, [])
    assert "price" in ending["error"]


def test_an_unreachable_model_is_exit_3(repo, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        model = ["--model", MODEL, "--api-base", f"http://127.0.0.1:{closed.getsockname()[1]}/v1"]
        ending = linehound("commit", *on(repo, tmp_path), *model)
    assert (ending.status, ending["outcome"]) == (3, "error")


def test_a_model_that_never_answers_is_exit_3(search):
    load_litellm()  # On a busy machine this would take the whole budget.
    ending, _ = search([Stall()], "--budget", "5")
    assert ending.status == 3
    assert "gave no reply" in ending["error"]


def test_no_key_reaches_the_log_or_a_report(search, monkeypatch):
    key = "sk-made-up-for-this-test-0123456789"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    ending, server = search([block(NEAR), Fault(401, f"Incorrect API key provided: {key}")])
    assert key in server.headers[0]["Authorization"]
    assert ending.status == 3
    out = Path(ending["out"])
    files = [file.read_bytes().decode("latin-1") for file in out.rglob("*") if file.is_file()]
    log = repr(list(StoredRun(out).records()))
    assert "refused the key" in log
    assert not any(key in text for text in (*files, log, ending.stdout, ending.stderr))


def test_clevfuzz_fuzzes_a_near_miss_into_a_bug(search):
    ending, _ = search([block(NEAR)], "--iterations", "1", policy="clevfuzz")
    assert (ending.status, ending["outcome"]) == (1, "bug")
    run = StoredRun(ending["out"])
    assert run.state.corpus.inputs[run.summary.best.input].origin == "fuzzer"


def test_redig_reaches_a_line_by_a_script_after_the_debugger_shows_a_value(search):
    def model(prompt):
        if "Answer with one block tagged `queries`" in prompt:
            return block(f"main.c:{line_of(AFTER, 'magic == 255')} magic\n", "queries")
        byte = 255 if "magic: 77" in prompt else 77
        return block(f"open('a', 'wb').write(bytes([0, {byte}]))\n", "generator")

    ending, _ = search(model, "--max-calls", "30", policy="redig", target=("line", SECRET_LINE))
    assert (ending.status, ending["outcome"]) == (0, "reached")
    assert Path(ending["input"]).read_bytes() == b"\0\xff"
    assert "255" in Path(ending["input"] + ".generator.py").read_text()


@pytest.mark.parametrize("policy", ["hound", "redig"])
def test_a_scripts_error_is_fed_back(search, policy):
    def model(prompt):
        byte = "255" if "ZeroDivisionError" in prompt else "1 // 0"
        return block(f"open('a', 'wb').write(bytes([0, {byte}]))\n", "generator")

    options = ["--max-calls", "10", "--without", "fuzzer"]
    ending, _ = search(model, *options, policy=policy, target=("line", SECRET_LINE))
    assert ending["outcome"] == "reached"


@pytest.mark.parametrize(
    ("intent", "options", "status"),
    [
        ("suspicious", [], 0),
        ("suspicious", ["--fail-on", "suspicious"], 1),
        ("intended", ["--fail-on", "suspicious"], 0),
    ],
)
def test_an_opinion_never_changes_the_verdict(search, intent, options, status):
    ending, _ = search([block(DIFFERENT), f"{intent}: the word"], "--iterations", "1", *options)
    assert (ending.status, ending["outcome"]) == (status, "differs")
    opinion = ending["findings"][0]["opinion"]
    assert (opinion["intent"], opinion["reason"]) == (intent, "the word")


def test_what_the_model_guard_refuses_is_fed_back_and_never_runs(search):
    def script(text):
        return block(f"open('a', 'w').write({text!r})\n", "generator")

    replies = [script(NEAR), "refuse: too bold", script(BUG), "allow: harmless"]
    ending, server = search(replies, "--model-guard")
    assert "too bold" in server.prompts[2]
    assert len(logged(ending["out"], events.ScriptRan)) == 1
    assert ending["outcome"] == "bug"


@pytest.mark.slow
def test_a_deadline_ends_the_search_and_still_reports(repo, tmp_path):
    assert linehound("commit", *on(repo, tmp_path / "built"), "--policy", "check").status == 0
    options = ["--policy", "afl", "--keep-going", "--budget", "1h", "--deadline", "8s"]
    seeds = seeds_in(tmp_path / "seeds", NEAR)
    ending = linehound("commit", *on(repo, tmp_path / "run"), *options, *seeds)
    # On a busy machine the deadline may come before the first input.
    assert "deadline" in (ending["stopped"] or ending["error"])
    assert (tmp_path / "run" / "report.html").is_file()


def test_vllm_without_a_gpu_is_a_clear_error(repo, tmp_path):
    with pytest.raises(ModelError, match=r"needs 1 GPU\(s\), and Ray sees 0"):
        staff_for(Settings(model="vllm/owner/name"), workers=2, gpus=0)
    ending = linehound("commit", *on(repo, tmp_path), "--model", "vllm/owner/name")
    assert ending.status == 3
    assert "GPU" in ending["error"] or "pip install" in ending["error"]


def test_the_head_of_a_cluster_needs_no_vllm(monkeypatch):
    monkeypatch.setitem(sys.modules, "vllm", None)
    check_settings(Settings(model="vllm/owner/name", address="auto"))
    with pytest.raises(ModelError, match="pip install"):
        check_settings(Settings(model="vllm/owner/name", address="local"))


def test_the_vllm_pool_grows_with_the_gpus_and_serves_both_roles(monkeypatch):
    monkeypatch.setenv("LINEHOUND_TENSOR_PARALLEL", "2")
    staff = staff_for(Settings(model="vllm/owner/name"), workers=2, gpus=7)
    assert [(s.roles, s.size, s.gpus) for s in staff if s.gpus] == [(("generator", "judge"), 3, 2)]


@pytest.mark.skipif(not find_spec("transformers"), reason="needs the hf extra")
@pytest.mark.slow
def test_a_whole_run_with_a_local_model_as_generator_and_judge(repo, tmp_path):
    model = ["--model", "hf/HuggingFaceTB/SmolLM2-135M-Instruct", "--context-window", "2048"]
    options = ["--policy", "searching:OneCall", "--fail-on", "suspicious", "--budget", "1h"]
    seeds = seeds_in(tmp_path / "seeds", DIFFERENT)
    ending = linehound("commit", *on(repo, tmp_path / "run"), *model, *options, *seeds)
    assert ending["error"] is None
    calls = logged(tmp_path / "run", events.ModelCalled)
    assert {call.purpose for call in calls} == {"generate", "assess"}
    assert all(call.reply and call.reply_tokens for call in calls)
    assert any(finding["opinion"] for finding in ending["findings"])


def test_searches_that_share_a_generator_each_keep_their_context_window():
    generator, job = Generator(open_model), ReadyJob("", b"", "generator", 0, Allowance())

    async def window(given):
        settings = Settings(model=MODEL, api_base=server.url, context_window=given)
        return (await generator.get_ready(job, settings)).info.context_window

    with ModelServer([]) as server:
        assert [asyncio.run(window(given)) for given in (4000, 9000)] == [4000, 9000]
