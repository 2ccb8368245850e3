"""What the Generator and the GuardJudge share: calls within limits, and a host to live in."""

import functools
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, TypeVar

import msgspec
from msgspec.structs import replace

from linehound import events
from linehound.actors.jobs import Job, ReadyJob
from linehound.actors.messages import Allowance, Brief, Result
from linehound.actors.shared.recorded import PREFIX, RecordedModel, RepliesUsedUp
from linehound.errors import LinehoundError, ModelError, UsageError
from linehound.runtime.llm.backends import open_model
from linehound.runtime.llm.backends.base import (
    ContextOverflow,
    Model,
    ModelInfo,
    Reply,
    Request,
    well_formed,
)
from linehound.settings import Settings
from linehound.tasks import Role

# Room for reasoning and for several scripts.
REPLY_TOKENS = 16_000
# A call that could not have at least this many is not worth making.
_LEAST_REPLY_TOKENS = 64
# A longer prompt costs more than it helps, whatever the window.
_MAX_PROMPT_CHARACTERS = 120_000
_LEAST_PROMPT_CHARACTERS = 300
# What a chat template adds around the messages.
_FRAMING_TOKENS = 32

Purpose = Literal["generate", "queries", "assess", "screen"]
# Given a model's name, its endpoint and its context window.
Opener = Callable[[str, str | None, int | None], Model]
OwnJob = TypeVar("OwnJob")


class _Unaffordable(Exception):
    pass


@dataclass(frozen=True)
class Caller:
    """A model that is ready to be called."""

    name: str
    model: Model
    info: ModelInfo

    async def ask(
        self, task_id: int, allowance: Allowance, purpose: Purpose, write: Callable[[int], Request]
    ) -> tuple[Reply, events.ModelCalled]:
        """Call with the longest prompt that fits. `write` is given a number of characters."""
        model, info, name = self.model, self.info, self.name
        for_reply = min(REPLY_TOKENS, info.max_reply_tokens, info.context_window // 3)
        room = info.context_window - for_reply - _FRAMING_TOKENS
        characters = min(_MAX_PROMPT_CHARACTERS, 4 * room)
        while characters >= _LEAST_PROMPT_CHARACTERS:
            request = write(characters)
            tokens = model.count_tokens(request.text)
            if tokens > room:
                characters = int(min(characters, len(request.text)) * min(0.9, room / tokens))
                continue
            affordable = affordable_tokens(allowance, info, tokens, request)
            if not affordable:
                raise _Unaffordable
            request = replace(request, max_tokens=min(for_reply, affordable))
            started = time.monotonic()
            try:
                reply = await model.complete(request)
            except ContextOverflow:
                characters = min(characters, len(request.text)) // 2
                continue
            reply = replace(reply, text=well_formed(reply.text))
            return reply, events.ModelCalled(
                task_id=task_id,
                purpose=purpose,
                model=name,
                prompt=request.text,
                reply=reply.text,
                prompt_tokens=reply.prompt_tokens,
                reply_tokens=reply.reply_tokens,
                cost=reply.cost,
                seconds=round(time.monotonic() - started, 3),
            )
        raise ModelError(
            f"Even the shortest prompt does not fit the context window of {name}. Use a model with "
            "a larger one, or correct --context-window."
        )


class ModelActor(ABC, Generic[OwnJob]):
    """Serves many jobs at once, for any number of searches."""

    role: ClassVar[Role]
    # Which of a stored run's replies are this actor's.
    purposes: ClassVar[tuple[Purpose, ...]]

    def __init__(self, open_model: Opener) -> None:
        self._open_model = open_model
        self._models: dict[str, Model] = {}

    @abstractmethod
    def model_name(self, settings: Settings) -> str: ...

    @abstractmethod
    async def perform(self, job: OwnJob, brief: Brief, caller: Caller) -> Result: ...

    def open(self, name: str, settings: Settings) -> Model:
        if name.startswith(PREFIX):
            return RecordedModel(name, self.purposes)
        return self._open_model(name, settings.api_base, settings.context_window)

    async def get_ready(self, settings: Settings) -> Caller:
        name = self.model_name(settings)
        if name not in self._models:
            self._models[name] = self.open(name, settings)
        info = await self._models[name].describe()
        check_price(name, info, settings)
        return Caller(name, self._models[name], info)


class ModelHost:
    """Keeps actors of several kinds, so that a local model that has both roles is loaded once."""

    def __init__(self, *kinds: type[ModelActor[Any]]) -> None:
        open_once = functools.cache(open_model)
        self._actors = {kind.role: kind(open_once) for kind in kinds}

    async def perform(self, job: Job) -> Result:
        started, result = time.monotonic(), Result()
        actor, brief = self._actors[job.role], msgspec.msgpack.decode(job.brief, type=Brief)
        try:
            caller = await actor.get_ready(brief.settings)
            if not isinstance(job, ReadyJob):
                result = await actor.perform(job, brief, caller)
        except _Unaffordable:
            result.unaffordable = True
        except RepliesUsedUp as used_up:
            if job.role == "generator":
                result.events.append(events.ModelSpent(reason=str(used_up)))
        except LinehoundError as error:
            result.error = (str(error), error.exit_status)
        result.seconds = round(time.monotonic() - started, 4)
        return result


def notices(reply: Reply) -> list[events.Notice]:
    return [events.Notice(text=reply.notice)] if reply.notice else []


def check_price(name: str, info: ModelInfo, settings: Settings) -> None:
    if settings.max_cost is not None and info.prices is None:
        raise UsageError(
            f"The price of {name} is unknown, so --max-cost cannot be kept. "
            "Limit the run with --max-tokens or --max-calls."
        )


def affordable_tokens(
    allowance: Allowance, info: ModelInfo, prompt_tokens: int, request: Request
) -> int:
    """The most reply tokens that keep the call within its allowance, or 0 if too few do."""
    prompt_tokens += _FRAMING_TOKENS
    most: float = request.max_tokens
    if allowance.tokens is not None:
        most = min(most, allowance.tokens - prompt_tokens)
    if allowance.cost is not None and info.prices and any(info.prices):
        # Writing a prompt into a provider's cache costs up to a quarter more.
        left = allowance.cost - 1.25 * prompt_tokens * info.prices[0]
        most = min(most, left / max(info.prices[1], 1e-12))
    return int(most) if most >= min(_LEAST_REPLY_TOKENS, request.max_tokens) else 0
