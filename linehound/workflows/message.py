"""The Cleverest paper's two variants of a commit message: enhanced by a model, and reduced."""

import asyncio
import re
from collections.abc import Sequence
from typing import Literal

from linehound.errors import ModelError, UsageError
from linehound.prompts import render
from linehound.runtime.llm.backends import open_model
from linehound.runtime.llm.backends.base import Model
from linehound.runtime.llm.message import reduce
from linehound.runtime.llm.quoting import diff_text
from linehound.runtime.llm.replies import after_reasoning
from linehound.runtime.llm.single_call import ask
from linehound.settings import Settings
from linehound.targets import FileChange

# A message is short, but a reasoning model's thoughts count too.
REPLY_TOKENS = 4096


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
    def prompt_of(texts: list[str]) -> str:
        return render("message_enhance", message=texts[0], diff=texts[1], report=texts[2])

    system, texts = render("message_enhance_system"), [message, diff_text(changes), report]
    reply = await ask(model, system, texts, prompt_of, REPLY_TOKENS)
    if reply.ending == "refused":
        raise ModelError(f"The provider has refused to write the message: {reply.text}")
    answer = after_reasoning(reply.text).strip()
    text = re.sub(r"(?s)\A(`{3,})\w*\n(.*)\n\1\Z", r"\2", answer).strip()
    if reply.ending != "complete" or not text:
        problem = "empty" if reply.ending == "complete" else reply.ending
        raise ModelError(f"The model wrote no usable message: its reply was {problem}.")
    return text
