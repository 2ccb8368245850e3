"""The Cleverest paper's two variants of a commit message: enhanced by a model, and reduced."""

import asyncio
import contextlib
import re
from collections.abc import Sequence

from linehound.actors.messages import Allowance
from linehound.actors.shared.model import Caller, Unaffordable
from linehound.actors.shared.recorded import PREFIX, RecordedModel
from linehound.errors import ModelError, UsageError
from linehound.events import ModelCalled
from linehound.prompts import render
from linehound.runtime.llm.backends import open_model
from linehound.runtime.llm.backends.base import Model, Request
from linehound.runtime.llm.message import reduce
from linehound.runtime.llm.quoting import QUOTED_CHARACTERS, diff_text, fit
from linehound.runtime.llm.replies import after_reasoning
from linehound.settings import Settings
from linehound.targets import FileChange, Subject

# A message is short, but a reasoning model's thoughts count too.
REPLY_TOKENS = 4096


def enhanced(
    message: str, changes: Sequence[FileChange], settings: Settings, report: str = ""
) -> str:
    """Makes one call of the settings' model. Call it outside an event loop."""
    if not settings.has_model:
        raise UsageError("Enhancing a message needs a model. Name one with --model.")
    return asyncio.run(_enhance([message, diff_text(changes), report], settings, Allowance()))[0]


def variant_for_a_run(subject: Subject, settings: Settings) -> tuple[str, list[ModelCalled]]:
    """Keeps within the run's caps, and returns the calls for its log too."""
    message = subject.message if settings.message is None else settings.message
    if settings.message_variant == "reduced":
        return reduce(message), []
    allowance = Allowance(settings.max_tokens, settings.max_cost)
    with contextlib.suppress(Unaffordable):
        if settings.max_calls != 0:
            texts = [message, diff_text(subject.changes), ""]
            return asyncio.run(_enhance(texts, settings, allowance))
    raise UsageError("--message-variant enhanced needs a model call. Raise the caps.")


async def _enhance(
    texts: list[str], settings: Settings, allowance: Allowance
) -> tuple[str, list[ModelCalled]]:
    def write(characters: int) -> Request:
        message, diff, report = fit(texts, min(characters, QUOTED_CHARACTERS))
        system = render("message_enhance_system")
        user = render("message_enhance", message=message, diff=diff, report=report)
        return Request(system=system, user=user, max_tokens=REPLY_TOKENS)

    model: Model = (
        RecordedModel(settings.model, ("message",))
        if settings.model.startswith(PREFIX)
        else open_model(settings.model, settings.api_base, settings.context_window)
    )
    caller = await Caller.ready(settings.model, model, 0, allowance)
    reply, call = await caller.ask("message", write)
    if reply.ending == "refused":
        raise ModelError(f"The provider has refused to write the message: {reply.text}")
    answer = after_reasoning(reply.text).strip()
    text = re.sub(r"(?s)\A(`{3,})\w*\n(.*)\n\1\Z", r"\2", answer).strip()
    if reply.ending != "complete" or not text:
        problem = "empty" if reply.ending == "complete" else reply.ending
        raise ModelError(f"The model wrote no usable message: its reply was {problem}.")
    return text, [call]
