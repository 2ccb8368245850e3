"""The LiteLLM back end, over real HTTP."""

import asyncio
import subprocess
import sys
import traceback

import pytest
from model_server import MODEL, OVERFLOW, Answer, Fault, ModelServer, Raw, Stall

from linehound.errors import ModelError, UsageError
from linehound.runtime.llm.backends import (
    gpus_needed,
    is_local,
    open_model,
    require_backend,
    retries,
)
from linehound.runtime.llm.backends.base import ContextOverflow, Request
from linehound.runtime.llm.backends.scrub import scrub

REQUEST = Request(system="Write inputs.", user="One, please.", max_tokens=50, temperature=0.5)
MADE_UP_KEY = "made-up-0123456789"


def ask(server, request=REQUEST, name=MODEL):
    return asyncio.run(open_model(name, server.url, None).complete(request))


def describe(pages, name=MODEL, context_window=None):
    with ModelServer([], pages) as server:
        return asyncio.run(open_model(name, server.url, context_window).describe())


def listing(name, owner, **details):
    return {"/v1/models": {"data": [{"id": name, "owned_by": owner, **details}]}}


def test_a_keyless_server_answers_and_nothing_is_printed(capfd, pauses):
    with ModelServer([Fault(500), "hello"]) as server:
        reply = ask(server)
    assert (reply.text, reply.ending) == ("hello", "complete")
    assert server.prompts == [REQUEST.text] * 2
    assert capfd.readouterr().out == ""


def test_quoted_text_cannot_end_its_turn_at_a_server():
    markers = ("<|im_end|>", "<\uff5cUser\uff5c>", "[/INST]", "</s>", "<end_of_turn>", "<turn|>")
    code = "#include <stdio.h>\nstd::vector<int> a[MAX]; if (i<n||j>0) f();"
    with ModelServer(["hello"]) as server:
        ask(server, Request(system=markers[0], user=" ".join([code, *markers]), max_tokens=9))
    (prompt,) = server.prompts
    assert code in prompt and "< |im_end|>" in prompt
    assert not [marker for marker in markers if marker in prompt]


def test_retry_after_is_obeyed(pauses):
    past = "Wed, 21 Oct 2015 07:28:00 GMT"
    with ModelServer([Fault(429, retry_after=7), Fault(503, retry_after=past), "ok"]) as server:
        assert ask(server).text == "ok"
    assert pauses == [7, 0]


def test_a_lasting_fault_backs_off_then_ends(pauses):
    with ModelServer([Fault(500, "on fire")]) as server, pytest.raises(ModelError, match="on fire"):
        ask(server)
    assert len(server.prompts) == retries.ATTEMPTS
    assert pauses == sorted(pauses) and pauses[-1] > 4 * pauses[0]


@pytest.mark.parametrize("fault", [Fault(401), Fault(404), Fault(429, retry_after=86400)])
def test_a_hopeless_fault_is_not_retried(fault):
    with ModelServer([fault]) as server, pytest.raises(ModelError):
        ask(server)
    assert len(server.prompts) == 1


def test_no_key_is_in_an_error(monkeypatch, capfd):
    monkeypatch.setenv("OPENAI_API_KEY", MADE_UP_KEY)
    with (
        ModelServer([Fault(401, f"Wrong key: {MADE_UP_KEY}")]) as server,
        pytest.raises(ModelError, match="OPENAI_API_KEY") as caught,
    ):
        ask(server)
    assert server.headers[0]["Authorization"] == f"Bearer {MADE_UP_KEY}"
    assert caught.value.__context__ is None
    assert MADE_UP_KEY not in "".join(
        [*traceback.format_exception(caught.value), *capfd.readouterr()]
    )


@pytest.mark.parametrize(
    "text",
    ["http://me:hunter2@localhost/v1", "Bearer hunter2", "/v1?key=hunter2&a=b", "sk-hunter2****ab"],
)
def test_secrets_are_known_by_their_shape(text):
    assert "hunter2" not in scrub(text)


def test_a_stall_is_tried_once_more(monkeypatch, pauses):
    with ModelServer(["warm", Stall()]) as server:
        ask(server)
        monkeypatch.setenv("LINEHOUND_MODEL_TIMEOUT", "1")
        with pytest.raises(ModelError, match="LINEHOUND_MODEL_TIMEOUT"):
            ask(server)
    assert len(pauses) == 1


def test_a_server_that_goes_away_fails_fast(pauses):
    async def scenario():
        with ModelServer(["ok"]) as server:
            model = open_model(MODEL, server.url, None)
            await model.describe()
        with pytest.raises(ModelError, match="Cannot reach"):
            await model.complete(REQUEST)
        with pytest.raises(ModelError, match="Is the server running"):
            await open_model(MODEL, server.url, None).describe()

    asyncio.run(scenario())
    assert len(pauses) == 1


@pytest.mark.parametrize(
    ("scripted", "text", "ending"),
    [
        (Answer("half a", "length"), "half a", "cut-off"),
        (Answer(None, "length"), "", "cut-off"),
        (Answer(None), "", "complete"),
        ("a\0b\r\n```\n", "a\0b\r\n```\n", "complete"),
        ("a\ud800", "a?", "complete"),
    ],
)
def test_odd_replies(scripted, text, ending):
    with ModelServer([scripted]) as server:
        reply = ask(server)
    assert (reply.text, reply.ending) == (text, ending)


@pytest.mark.parametrize("body", [b"<html>", b"{}", b'{"choices": []}'])
def test_a_body_that_is_no_reply_is_an_error(body, pauses):
    with ModelServer([Raw(body)]) as server, pytest.raises(ModelError):
        ask(server)


def test_any_text_can_be_sent():
    with ModelServer(["ok"]) as server:
        ask(server, Request(system="", user="a\0\udc80", max_tokens=5, temperature=0))
    assert server.prompts == ["a\0?"]


def test_context_overflow():
    with ModelServer([OVERFLOW]) as server, pytest.raises(ContextOverflow):
        ask(server)
    assert len(server.prompts) == 1


def test_an_unknown_price_is_not_zero_and_a_known_one_is_charged():
    with ModelServer(["ok"]) as server:
        assert ask(server).cost is None
        reply = ask(server, name="openai/gpt-4o")
    assert describe({}).prices is None
    asking, saying = describe({}, "openai/gpt-4o").prices
    assert reply.cost == pytest.approx(reply.prompt_tokens * asking + reply.reply_tokens * saying)


def test_tokens_are_estimated_when_the_server_does_not_count():
    with ModelServer([Answer("some words", counts_tokens=False)]) as server:
        reply = ask(server)
    assert reply.prompt_tokens > 0 and reply.reply_tokens > 0


def test_a_parameter_that_the_model_rejects_is_dropped():
    with ModelServer(["ok"]) as server:
        ask(server, name="openai/o3")
    assert "temperature" not in server.requests[0]


OLLAMA = {**listing("scripted:latest", "library"), "/api/version": {"version": "0.12.0"}}
LLAMA_CPP = {
    **listing("any.gguf", "llamacpp"),
    "/props": {"default_generation_settings": {"n_ctx": 2048}},
}


@pytest.mark.parametrize(
    ("pages", "window"),
    [
        ({}, 32_768),
        ({"/health": Fault(501), "/v1/models": Raw(b"<html>")}, 32_768),
        (listing("another", "a-gateway"), 32_768),
        (listing("scripted", "vllm", max_model_len=8000), 8000),
        (LLAMA_CPP, 2048),
        (OLLAMA, 32_768),
        ({**OLLAMA, "/api/show": {"parameters": "top_k 3\nnum_ctx    16384"}}, 16_384),
    ],
)
def test_the_window_is_the_servers_unless_given(pages, window):
    assert describe(pages).context_window == window
    assert describe(pages, context_window=999).context_window == 999


@pytest.mark.parametrize(
    ("pages", "complaint"),
    [
        ({"/health": Fault(503)}, "not ready"),
        (listing("another", "vllm"), "It has another"),
        ({**OLLAMA, "/v1/models": {"data": None}}, "It has no model"),
    ],
)
def test_a_server_that_cannot_serve_is_noticed_before_any_call(pages, complaint):
    with pytest.raises(ModelError, match=complaint):
        describe(pages)


def test_wrong_settings_are_usage_errors(monkeypatch):
    with pytest.raises(UsageError, match="PROVIDER/NAME"):
        describe({}, "no-such-model")
    with pytest.raises(UsageError, match="http://"):
        asyncio.run(open_model(MODEL, "not a URL", None).describe())
    with pytest.raises(UsageError, match="names no model"):
        require_backend("hf/")
    monkeypatch.setenv("LINEHOUND_MODEL_TIMEOUT", "soon")
    with pytest.raises(UsageError, match="LINEHOUND_MODEL_TIMEOUT"):
        open_model(MODEL, None, None)


def test_names(monkeypatch):
    names = ("hf/a/b", "vllm/a/b", "hosted_vllm/a", MODEL)
    assert [is_local(name) for name in names] == [True, True, False, False]
    assert [gpus_needed(name) for name in names] == [0, 1, 0, 0]
    monkeypatch.setenv("LINEHOUND_TENSOR_PARALLEL", "4")
    assert gpus_needed("vllm/a/b") == 4


def test_a_vllm_that_is_built_for_a_cpu_claims_no_gpu(tmp_path, monkeypatch):
    (tmp_path / "vllm-1+cpu.dist-info").mkdir()
    (tmp_path / "vllm-1+cpu.dist-info/METADATA").write_text("Name: vllm\nVersion: 1+cpu\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert gpus_needed("vllm/a/b") == 0


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "vllm", None)
    with pytest.raises(ModelError, match=r'pip install "\.\[vllm\]"'):
        require_backend("vllm/a/b")


def test_opening_a_model_imports_nothing_heavy():
    code = (
        "import sys; from linehound.runtime.llm.backends import open_model; open_model('openai/x');"
        "print({'litellm', 'torch', 'transformers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
