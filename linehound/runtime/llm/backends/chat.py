"""A request as the list of messages that providers and chat templates take."""

import json
import re
from collections.abc import Iterator
from typing import Any

from linehound.events import ToolCall
from linehound.runtime.llm.backends.base import Exchange, Request, well_formed

Message = dict[str, Any]

# Providers want a result for each call, and refuse a message that is empty.
_ANSWERED_LATER = "The result of your last call answers this one too."
_SILENCE = "(no reply)"
_CACHED = {"cache_control": {"type": "ephemeral"}}
# No server lists its model's control tokens. These shapes begin or end a turn in open models.
USUAL_MARKERS = re.compile(
    r"<[|\uff5c][^\s<>]{1,40}>|<\w{1,40}\|>|</?s>|<(?:bos|eos|(?:start|end)_of_\w{1,20})>"
    r"|\[/?(?:INST|SYSTEM_PROMPT|TOOL_[A-Z]{1,12}|AVAILABLE_TOOLS)\]|<</?SYS>>"
)


def messages(request: Request, *, has_tools: bool) -> list[Message]:
    """Those of a conversation's earlier request are the beginning of these."""
    chat: list[Message] = []
    if request.system:
        chat.append({"role": "system", "content": well_formed(request.system)})
    calls: tuple[ToolCall, ...] = ()
    for exchange in request.earlier:
        chat += _told(exchange.asked, calls)
        calls = exchange.calls if has_tools else ()
        thoughts = json.loads(exchange.thoughts) if has_tools and exchange.thoughts else {}
        chat.append(thoughts | (_called(exchange) if calls else _said(exchange)))
    return [*chat, *_told(request.user, calls)]


def disarm(chat: list[Message], markers: re.Pattern[str]) -> None:
    """Quoted text must not be able to end its turn by spelling a control token."""
    for message in chat:
        if text := message["content"]:
            message["content"] = markers.sub(lambda found: f"{found[0][0]} {found[0][1:]}", text)


def mark_for_caching(chat: list[Message], request: Request) -> None:
    """Writing to the cache costs extra, so the end is marked only where a call may follow."""
    for message in chat:
        if message["role"] == "system" or (message is chat[-1] and request.may_go_on):
            if message["role"] == "tool":
                message |= _CACHED
            else:
                message["content"] = [{"type": "text", "text": message["content"], **_CACHED}]


def _told(text: str, calls: tuple[ToolCall, ...]) -> Iterator[Message]:
    """No user's message follows a tool's: some servers refuse that, others drop the thoughts."""
    if not calls:
        yield {"role": "user", "content": well_formed(text)}
    for number, call in enumerate(calls, 1):
        content = well_formed(text) if number == len(calls) else _ANSWERED_LATER
        yield {"role": "tool", "tool_call_id": call.id, "content": content}


def _said(exchange: Exchange) -> Message:
    return {"role": "assistant", "content": exchange.answered.strip() or _SILENCE}


def _called(exchange: Exchange) -> Message:
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": _an_object(call.arguments)},
        }
        for call in exchange.calls
    ]
    content = exchange.reply if exchange.reply.strip() else None
    return {"role": "assistant", "content": content, "tool_calls": calls}


def _an_object(arguments: str) -> str:
    """Servers parse the calls that are repeated to them, and fail on one that was cut off."""
    try:
        return arguments if isinstance(json.loads(arguments), dict) else "{}"
    except (ValueError, RecursionError):
        return "{}"
