"""Reads LiteLLM's form of a chat response."""

import json
from collections.abc import Callable
from typing import Any

from linehound.events import Ending, ToolCall
from linehound.runtime.llm.backends.base import ModelInfo, Reply, Request, spelt, well_formed
from linehound.runtime.llm.backends.faults import provider_words

# Where LiteLLM puts the reasoning that providers want back. DeepSeek wants its own also from
# replies that call none of the offered tools.
_PLAIN_THOUGHTS = ("reasoning_content",)
_THOUGHTS = ("thinking_blocks", "reasoning_items", *_PLAIN_THOUGHTS)
# LiteLLM files these endings of Gemini under content_filter, but they say nothing of the request.
_ONE_OFF_ENDINGS = ("RECITATION", "OTHER", "LANGUAGE")
_REASONS = ("block_reason", "native_finish_reason", "stop_reason")


def read_response(
    response: Any, request: Request, info: ModelInfo, count: Callable[[str], int]
) -> Reply:
    # One reply may come as several choices: its text, and its calls.
    choices = [choice.model_dump() for choice in response.choices]
    messages = [choice["message"] for choice in choices]
    text = well_formed("".join(message["content"] or "" for message in messages))
    calls = tuple(
        ToolCall(*(well_formed(part or "") for part in (call["id"], *_function(call))))
        for message in messages
        for call in message.get("tool_calls") or ()
    )
    wanted = _THOUGHTS if calls else _PLAIN_THOUGHTS if request.tools else ()
    thoughts = {key: message[key] for message in messages for key in wanted if message.get(key)}
    # Caps must hold for a server that does not count, too.
    usage = getattr(response, "usage", None)
    asked = getattr(usage, "prompt_tokens", 0) or count(request.whole)
    said = getattr(usage, "completion_tokens", 0) or count(spelt(text, calls))
    # LiteLLM's own figure allows for cached tokens.
    billed = response._hidden_params.get("response_cost") if info.prices else None
    ending: Ending = "cut-off" if choices[-1]["finish_reason"] == "length" else "complete"
    if _fields(choices[-1]).get("native_finish_reason") in _ONE_OFF_ENDINGS and not calls:
        ending, text = "lost", ""
    elif refusal := next(filter(None, map(_refusal, choices)), None):
        ending, text, calls = "refused", provider_words(refusal), ()
    return Reply(
        text=text,
        calls=calls,
        thoughts=well_formed(json.dumps(thoughts, ensure_ascii=False)) if thoughts else "",
        prompt_tokens=asked,
        cached_tokens=getattr(getattr(usage, "prompt_tokens_details", 0), "cached_tokens", 0) or 0,
        reply_tokens=said,
        cost=billed or info.cost(asked, said),
        ending=ending,
    )


def _function(call: dict[str, Any]) -> tuple[str | None, str | None]:
    function = call.get("function") or {}
    return function.get("name"), function.get("arguments")


def _fields(choice: dict[str, Any]) -> dict[str, Any]:
    return {
        **(choice.get("provider_specific_fields") or {}),
        **(choice["message"].get("provider_specific_fields") or {}),
    }


def _refusal(choice: dict[str, Any]) -> str | None:
    """The provider's explanation or, failing that, its name for the reason."""
    fields = _fields(choice)
    words = choice["message"].get("refusal") or fields.get("refusal")
    if not words and choice["finish_reason"] == "content_filter":
        words = next(filter(None, map(fields.get, _REASONS)), "content_filter")
    return str(words) if words else None
