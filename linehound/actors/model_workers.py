"""The work of the Generator and the GuardJudge, with no Ray in it."""

import functools
import time
from collections.abc import Callable
from typing import Literal

import msgspec
from msgspec.structs import replace

from linehound import events
from linehound.actors.messages import Allowance, Brief, Job, Result
from linehound.actors.proposals import accept
from linehound.actors.recorded import PREFIX, RecordedModel, RepliesUsedUp
from linehound.errors import LinehoundError, ModelError, UsageError
from linehound.runtime.llm import opinions
from linehound.runtime.llm.backends import open_model
from linehound.runtime.llm.backends.base import (
    ContextOverflow,
    Model,
    ModelInfo,
    Reply,
    Request,
    well_formed,
)
from linehound.runtime.llm.briefing import compose
from linehound.settings import Settings
from linehound.tasks import AskQueries, Assess, Generate, Screen

# Room for reasoning and for several scripts.
_REPLY_TOKENS = 16_000
# A call that could not have at least this many is not worth making.
_LEAST_REPLY_TOKENS = 64
# A longer prompt costs more than it helps, whatever the window.
_MAX_PROMPT_CHARACTERS = 120_000
_LEAST_PROMPT_CHARACTERS = 300
# What a chat template adds around the messages.
_FRAMING_TOKENS = 32

Purpose = Literal["generate", "queries", "assess", "screen"]


class _Unaffordable(Exception):
    pass


class ModelWorker:
    """Serves many jobs at once. A local model that has both roles is loaded once."""

    def __init__(self) -> None:
        self._open = functools.cache(open_model)
        self._models: dict[tuple[str, str], Model] = {}

    async def perform(self, job: Job) -> Result:
        started = time.monotonic()
        result = Result()
        try:
            await self._perform(job, msgspec.msgpack.decode(job.brief, type=Brief), result)
        except _Unaffordable:
            result.unaffordable = True
        except RepliesUsedUp as used_up:
            if job.role == "generator":
                result.events.append(events.ModelSpent(reason=str(used_up)))
        except LinehoundError as error:
            result.error = (str(error), error.exit_status)
        result.seconds = round(time.monotonic() - started, 4)
        return result

    async def _perform(self, job: Job, brief: Brief, result: Result) -> None:
        settings = brief.settings
        name = settings.model if job.role == "generator" else settings.judge
        model = self._model(name, job.role, settings)
        info = await model.describe()
        check_price(name, info, settings)
        ask = functools.partial(_ask, model, info, name, job)

        match task := job.task:
            case Generate() | AskQueries():
                is_cut = False

                def write(characters: int) -> Request:
                    nonlocal is_cut
                    prompt = compose(task, job.briefing, brief.subject, settings, characters)
                    is_cut = prompt.diff_was_cut
                    return Request(
                        system=prompt.system,
                        user=prompt.user,
                        max_tokens=_REPLY_TOKENS,
                        temperature=settings.temperature,
                        seed=(settings.seed * 1009 + job.task_id) % (1 << 31),
                    )

                reply, call = await ask(
                    "generate" if isinstance(task, Generate) else "queries", write
                )
                accepted, problem = accept(reply, task, job.task_id, brief)
                result.events += [replace(call, problem=problem), *accepted.events]
                result.contents = accepted.contents
                if is_cut:
                    result.events.append(
                        events.Notice(
                            text=f"The diff is too large for {name}, which saw only a part of it."
                        )
                    )
            case Assess() if (trial := job.trial) and trial.signature:
                content = job.inputs[task.input].content
                reply, call = await ask(
                    "assess",
                    functools.partial(opinions.assess_request, brief.subject, trial, content),
                )
                intent, reason = opinions.read_assessment(reply)
                result.events += [
                    call,
                    events.Assessed(signature=trial.signature, intent=intent, reason=reason),
                ]
            case Screen():
                reply, call = await ask(
                    "screen", lambda _: opinions.screen_request(task.kind, task.text)
                )
                refusal = opinions.read_screening(reply)
                result.events += [
                    call,
                    events.Screened(
                        subject=task.subject,
                        written_in=task.written_in,
                        refusal=refusal,
                        by="model",
                    ),
                ]
            case _:
                return
        if reply.notice:
            result.events.append(events.Notice(text=reply.notice))

    def _model(self, name: str, role: str, settings: Settings) -> Model:
        if (name, role) not in self._models:
            model: Model
            if name.startswith(PREFIX):
                model = RecordedModel(
                    name, ("generate", "queries") if role == "generator" else ("assess", "screen")
                )
            else:
                model = self._open(name, settings.api_base, settings.context_window)
            self._models[name, role] = model if role == "generator" else opinions.CachedModel(model)
        return self._models[name, role]


async def _ask(
    model: Model,
    info: ModelInfo,
    name: str,
    job: Job,
    purpose: Purpose,
    write: Callable[[int], Request],
) -> tuple[Reply, events.ModelCalled]:
    """Make the call with the longest prompt that fits. `write` is given a number of characters."""
    for_reply = min(_REPLY_TOKENS, info.max_reply_tokens, info.context_window // 3)
    room = info.context_window - for_reply - _FRAMING_TOKENS
    characters = min(_MAX_PROMPT_CHARACTERS, 4 * room)
    while characters >= _LEAST_PROMPT_CHARACTERS:
        request = write(characters)
        tokens = model.count_tokens(request.text)
        if tokens > room:
            characters = int(min(characters, len(request.text)) * min(0.9, room / tokens))
            continue
        affordable = affordable_tokens(job.allowance, info, tokens, request)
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
            task_id=job.task_id,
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
        f"Even the shortest prompt does not fit the context window of {name}. Use a model with a "
        "larger one, or correct --context-window."
    )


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
