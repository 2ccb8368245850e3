"""Makes the variant of a commit's message, within the run's caps and for the run's log."""

import asyncio
import time

from msgspec.structs import replace

from linehound.actors.messages import Allowance
from linehound.actors.shared.model import affordable_tokens, check_price, logged_call
from linehound.actors.shared.recorded import PREFIX, RecordedModel
from linehound.errors import UsageError
from linehound.events import ModelCalled
from linehound.runtime.llm.backends import open_model
from linehound.runtime.llm.backends.base import Model, ModelInfo, Reply, Request
from linehound.settings import Settings
from linehound.targets import Subject
from linehound.workflows.message import enhance, variant


def message_variant(subject: Subject, settings: Settings) -> tuple[str, list[ModelCalled]]:
    message = subject.message if settings.message is None else settings.message
    if settings.message_variant == "reduced":
        return variant("reduced", message, subject.changes, settings), []
    model = _Metered(settings)
    return asyncio.run(enhance(model, message, subject.changes)), model.calls


class _Metered:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._model: Model = (
            RecordedModel(settings.model, ("message",))
            if settings.model.startswith(PREFIX)
            else open_model(settings.model, settings.api_base, settings.context_window)
        )
        self.calls: list[ModelCalled] = []

    async def describe(self) -> ModelInfo:
        return await self._model.describe()

    def count_tokens(self, text: str) -> int:
        return self._model.count_tokens(text)

    async def complete(self, request: Request) -> Reply:
        settings, info = self._settings, await self.describe()
        check_price(settings.model, info, settings)
        allowance = Allowance(settings.max_tokens, settings.max_cost)
        most = affordable_tokens(allowance, info, self.count_tokens(request.text), request)
        if not most or settings.max_calls == 0:
            raise UsageError("--message-variant enhanced needs a model call. Raise the caps.")
        started = time.monotonic()
        reply = await self._model.complete(replace(request, max_tokens=most))
        self.calls.append(logged_call(0, "message", settings.model, request, reply, started))
        return reply
