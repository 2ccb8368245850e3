"""The Cleverest paper's two variants of a commit message: enhanced by a model, and reduced."""

import asyncio
import re
from collections.abc import Sequence
from typing import Literal

from linehound.errors import ModelError, UsageError
from linehound.prompts import render
from linehound.runtime.llm.backends import open_model
from linehound.runtime.llm.backends.base import ContextOverflow, Model, Request
from linehound.runtime.llm.message import reduce
from linehound.runtime.llm.quoting import diff_text, fit
from linehound.runtime.llm.replies import after_reasoning
from linehound.settings import Settings
from linehound.targets import FileChange

# A message is short, but a reasoning model's thoughts count too.
REPLY_TOKENS = 4096
MAX_PROMPT_CHARACTERS = 60_000
# Tried in turn: code usually has three characters to a token, and a hex dump has one.
_CHARACTERS_PER_TOKEN = (2.5, 1.0)


def variant(
    kind: Literal["enhanced", "reduced"],
    message: str,
    changes: Sequence[FileChange],
    settings: Settings,
    report: str = "",
) -> str:
    """Call it outside an event loop. Enhancing makes one call of the settings' model."""
    if kind == "reduced":
        return reduce(message)
    if not settings.has_model:
        raise UsageError("Enhancing a message needs a model. Name one with --model.")
    model = open_model(settings.model, settings.api_base, settings.context_window)
    return asyncio.run(enhance(model, message, changes, report))


async def enhance(
    model: Model, message: str, changes: Sequence[FileChange], report: str = ""
) -> str:
    info = await model.describe()
    system = render("message_enhance_system")
    reply_tokens = min(REPLY_TOKENS, info.max_reply_tokens)
    room = info.context_window - reply_tokens - model.count_tokens(system)
    for density in _CHARACTERS_PER_TOKEN:
        characters = int(density * min(room, MAX_PROMPT_CHARACTERS / _CHARACTERS_PER_TOKEN[0]))
        texts = fit([message, diff_text(changes), report], characters)
        user = render("message_enhance", message=texts[0], diff=texts[1], report=texts[2])
        try:
            reply = await model.complete(
                Request(system=system, user=user, max_tokens=reply_tokens, temperature=0)
            )
        except ContextOverflow:
            continue
        if reply.ending == "refused":
            raise ModelError(f"The provider has refused to write the message: {reply.text}")
        answer = after_reasoning(reply.text).strip()
        text = re.sub(r"(?s)\A(`{3,})\w*\n(.*)\n\1\Z", r"\2", answer).strip()
        if reply.ending != "complete" or not text:
            problem = "empty" if reply.ending == "complete" else reply.ending
            raise ModelError(f"The model wrote no usable message: its reply was {problem}.")
        return text
    raise ModelError(
        "The commit does not fit the model's window. Give its size with --context-window."
    )
