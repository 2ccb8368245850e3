"""What only a real server can show. test_model_conformance.py holds them to the common tests."""

import asyncio

import pytest
from msgspec.structs import replace
from real_servers import ROUTES, SERVED_WINDOW, served
from searching import DIFFERENT, keys_repo, linehound, logged, on, seeds_in

from linehound import events
from linehound.errors import ModelError
from linehound.runtime.llm.backends import open_model
from linehound.runtime.llm.backends.base import ContextOverflow, Exchange, Request, Tool


@pytest.mark.parametrize("name", served())
def test_a_prompt_past_the_served_window_is_never_cut_in_silence(name):
    """Not even where the user has claimed a window that the server lacks."""
    claimed = 4 * SERVED_WINDOW
    model = open_model(ROUTES[name].model, ROUTES[name].url, claimed)
    with pytest.raises(ContextOverflow):
        asyncio.run(
            model.complete(Request(system="", user="word " * claimed, max_tokens=1, temperature=0))
        )


@pytest.mark.parametrize("name", served())
def test_a_conversation_goes_on_though_the_model_has_no_tools_and_cannot_reason(name):
    tool = Tool("look_up", "Reads.", {"type": "object", "properties": {}})
    first = Request(system="Be brief.", user="Name a city.", max_tokens=8, temperature=0)
    first = replace(first, tools=(tool,), reasoning_effort="low")
    call = events.ToolCall("one", tool.name, "{}")
    second = replace(first, earlier=(Exchange(first.user, "", (call,)),), user="Tokyo")

    async def talk(model):
        return await model.complete(first), await model.complete(second)

    opening, sequel = asyncio.run(talk(open_model(ROUTES[name].model, ROUTES[name].url, 1024)))
    assert opening.text and sequel.text and sequel.prompt_tokens > opening.prompt_tokens
    # Ollama reuses a prefix too, but does not tell.
    assert sequel.cached_tokens or name != "llama.cpp"


@pytest.mark.parametrize("name", served("llama.cpp", "vllm-server"))
def test_the_window_is_the_servers(name):
    info = asyncio.run(open_model(ROUTES[name].model, ROUTES[name].url).describe())
    assert info.context_window == SERVED_WINDOW


@pytest.mark.parametrize("name", served("ollama", "ollama-as-openai", "vllm-server"))
def test_a_model_that_is_not_served_is_noticed_before_any_call(name):
    with pytest.raises(ModelError, match=r"does not serve smaller\. It has small\b"):
        asyncio.run(open_model(ROUTES[name].model + "er", ROUTES[name].url).describe())


@pytest.mark.parametrize("name", served("llama.cpp", "ollama", "vllm-server"))
def test_a_whole_search_with_the_server_as_generator_and_judge(name, tmp_path, monkeypatch):
    """The model is too small to find anything, and would ramble on for minutes."""
    monkeypatch.setattr("linehound.actors.shared.model.REPLY_TOKENS", 64)
    out, route = tmp_path / "run", ROUTES[name]
    ending = linehound(
        *("commit", *on(keys_repo(tmp_path / "keys"), out), "--budget", "1h"),
        *("--model", route.model, "--api-base", route.url, "--policy", "real_servers:TwoCalls"),
        *("--without", "fuzzer,repository-seeds,literal-seeds", "--keep-going"),
        *("--fail-on", "suspicious", *seeds_in(tmp_path / "seeds", DIFFERENT)),
    )
    assert ending["error"] is None and ending["outcome"] in ("differs", "bug")
    calls = logged(out, events.ModelCalled)
    assert {call.purpose for call in calls} == {"generate", "assess"}
    assert all(call.prompt_tokens > 100 and call.reply_tokens for call in calls)
    assert ending["usage"]["tokens"] == sum(c.prompt_tokens + c.reply_tokens for c in calls)
