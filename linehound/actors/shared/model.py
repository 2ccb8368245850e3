"""What the Generator and the GuardJudge share: calls within limits, and a host to live in."""

import contextlib
import functools
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import msgspec
from msgspec.structs import replace

from linehound import events
from linehound.actors.jobs import Job, ReadyJob, WorkerLost
from linehound.actors.messages import Allowance, Brief, Result
from linehound.actors.shared.recorded import PREFIX, RecordedModel, RepliesUsedUp
from linehound.errors import LinehoundError, ModelError, UsageError
from linehound.events import Purpose
from linehound.runtime.llm.backends import base, open_model
from linehound.runtime.llm.backends.base import Model, ModelInfo, Reply, Request
from linehound.settings import Settings
from linehound.tasks import Role

# This leaves room for reasoning and for several scripts.
REPLY_TOKENS = 16_000
# A call that could not have at least this many is not worth making.
_LEAST_REPLY_TOKENS = 64
# A longer prompt costs more than it helps, whatever the window.
_MAX_PROMPT_CHARACTERS = 120_000
_MAX_CONVERSATION_CHARACTERS = 2 * _MAX_PROMPT_CHARACTERS
_LEAST_PROMPT_CHARACTERS = 300
# What a chat template adds around the messages.
_FRAMING_TOKENS = 32

# An opener is given a model's name, its endpoint and its context window.
Opener = Callable[[str, str | None, int | None], Model]
# A writer is given the number of characters that its request may have.
Writer = Callable[[int], Request]
Called = tuple[Reply, events.ModelCalled]
OwnJob = TypeVar("OwnJob")


class Unaffordable(Exception):
    pass


@dataclass(frozen=True)
class Caller:
    """A model that is ready to be called for one task."""

    name: str
    model: Model
    info: ModelInfo
    task_id: int
    allowance: Allowance

    @classmethod
    async def ready(cls, name: str, model: Model, task_id: int, allowance: Allowance) -> "Caller":
        info = await model.describe()
        if allowance.cost is not None and info.prices is None:
            raise UsageError(
                f"The price of {name} is unknown, so --max-cost cannot be kept. "
                "Limit the run with --max-tokens or --max-calls."
            )
        return cls(name, model, info, task_id, allowance)

    async def ask(self, purpose: Purpose, write: Writer) -> Called:
        """Call with the longest prompt that fits."""
        characters = self._characters
        while characters >= _LEAST_PROMPT_CHARACTERS:
            request = write(characters)
            tokens = self.model.count_tokens(request.whole)
            if tokens > self._room:
                share = min(0.9, self._room / tokens)
                characters = int(min(characters, len(request.text)) * share)
                continue
            try:
                return await self._call(purpose, request, tokens)
            except base.ContextOverflow:
                characters = min(characters, len(request.text)) // 2
        raise ModelError(
            f"Even the shortest prompt does not fit the context window of {self.name}. Use a "
            "model with a larger one, or correct --context-window."
        )

    async def go_on(self, purpose: Purpose, write: Writer, known_tokens: int) -> Called | None:
        """Adds to a conversation of `known_tokens`. Returns None if it is too long or rejected."""
        request, count = write(self._characters), self.model.count_tokens
        # The provider's count is lower than our estimate, but not all count what they had cached.
        added = count(request.earlier[-1].answered + request.user)
        tokens = max(known_tokens + added, count(request.whole) // 2)
        if tokens <= self._room and len(request.whole) <= _MAX_CONVERSATION_CHARACTERS:
            with contextlib.suppress(base.ContextOverflow, base.RequestFailed, Unaffordable):
                return await self._call(purpose, request, tokens)
        return None

    @property
    def _for_reply(self) -> int:
        return min(REPLY_TOKENS, self.info.max_reply_tokens, self.info.context_window // 3)

    @property
    def _room(self) -> int:
        return self.info.context_window - self._for_reply - _FRAMING_TOKENS

    @property
    def _characters(self) -> int:
        return min(_MAX_PROMPT_CHARACTERS, 4 * self._room)

    async def _call(self, purpose: Purpose, request: Request, tokens: int) -> Called:
        if not (affordable := _affordable_tokens(self.allowance, self.info, tokens, request)):
            raise Unaffordable
        most = min(self._for_reply, affordable)
        request = replace(request, max_tokens=most, patience=self.allowance.seconds)
        started = time.monotonic()
        reply = await self.model.complete(request)
        reply = replace(reply, text=base.well_formed(reply.text))
        return reply, events.ModelCalled(
            task_id=self.task_id,
            purpose=purpose,
            model=self.name,
            prompt=request.text,
            reply=reply.text,
            prompt_tokens=reply.prompt_tokens,
            cached_tokens=reply.cached_tokens,
            reply_tokens=reply.reply_tokens,
            cost=reply.cost,
            seconds=round(time.monotonic() - started, 3),
            ending=reply.ending,
            tool_calls=reply.calls,
            thoughts=reply.thoughts,
        )


class ModelActor(ABC, Generic[OwnJob]):
    """Serves many jobs at once, for any number of searches."""

    role: ClassVar[Role]
    # Which of a stored run's replies are this actor's.
    purposes: ClassVar[tuple[Purpose, ...]]

    def __init__(self, open_model: Opener) -> None:
        self._open_model = open_model
        self._models: dict[tuple[str, str | None, int | None], Model] = {}

    @abstractmethod
    def chosen(self, settings: Settings) -> tuple[str, str | None]:
        """The model's name and its endpoint."""

    @abstractmethod
    async def perform(self, job: OwnJob, brief: Brief, caller: Caller) -> Result: ...

    def open(self, settings: Settings) -> Model:
        name, endpoint = self.chosen(settings)
        if name.startswith(PREFIX):
            return RecordedModel(name, self.purposes)
        return self._open_model(name, endpoint, settings.context_window)

    async def get_ready(self, job: Job, settings: Settings) -> Caller:
        name, endpoint = self.chosen(settings)
        # The runs of a campaign or benchmark may give one model different windows.
        if (key := (name, endpoint, settings.context_window)) not in self._models:
            self._models[key] = self.open(settings)
        return await Caller.ready(name, self._models[key], job.task_id, job.allowance)

    def consequences_of(self, reply: Reply, settings: Settings) -> list[events.Event]:
        """What the user must be told of a reply. A refusal ends the calls of that model."""
        told: list[events.Event] = [events.Notice(text=reply.notice)] if reply.notice else []
        if reply.ending == "lost":
            text = f"The provider could not pass on a reply of {self.chosen(settings)[0]}."
            told.append(events.Notice(text=text))
        if reply.ending == "refused":
            # With no judge to screen it, nothing that the Generator writes could run.
            is_total = settings.judge == settings.model or (
                self.role == "judge" and settings.model_guard
            )
            reason = f"{self.chosen(settings)[0]} has refused"
            told.append(events.ModelSpent(reason, None if is_total else (self.role,), reply.text))
        return told


class ModelHost:
    """Keeps actors of several kinds, so that a local model that has both roles is loaded once."""

    def __init__(self, *kinds: type[ModelActor[Any]]) -> None:
        open_once = functools.cache(open_model)
        self._actors = {kind.role: kind(open_once) for kind in kinds}

    async def perform(self, job: Job) -> Result:
        started, result = time.monotonic(), Result()
        actor, brief = self._actors[job.role], msgspec.msgpack.decode(job.brief, type=Brief)
        try:
            caller = await actor.get_ready(job, brief.settings)
            if not isinstance(job, ReadyJob):
                result = await actor.perform(job, brief, caller)
        except Unaffordable:
            result.unaffordable = True
        except RepliesUsedUp as used_up:
            if job.role == "generator":
                result.events.append(events.ModelSpent(reason=str(used_up)))
        except base.ModelLost as lost:
            raise WorkerLost(str(lost)) from None
        except LinehoundError as error:
            if isinstance(error, base.ModelBusy) and job.role == "generator":
                spent = events.ModelSpent("the provider is busy", ("generator",))
                result.events += [events.Notice(text=str(error)), spent]
            else:
                result.error = (str(error), error.exit_status)
        result.seconds = round(time.monotonic() - started, 4)
        return result


def _affordable_tokens(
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
