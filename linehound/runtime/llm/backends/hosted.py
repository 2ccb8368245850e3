"""Providers and running servers, through LiteLLM."""

import asyncio
import functools
import logging
import math
import os
import re
import warnings
from types import ModuleType
from typing import Any, Literal

import httpx

from linehound.errors import ModelError, UsageError
from linehound.runtime.llm.backends import retries
from linehound.runtime.llm.backends.base import (
    DEFAULT_CONTEXT_WINDOW,
    ContextOverflow,
    ModelInfo,
    Reply,
    Request,
    well_formed,
)
from linehound.runtime.llm.backends.scrub import scrub
from linehound.runtime.llm.backends.servers import CONNECT_SECONDS, check_server

# A reasoning model may think this long before its first byte.
DEFAULT_TIMEOUT_SECONDS = 1800.0
_ERROR_CHARACTERS = 600

# Without these, importing LiteLLM downloads a price list and reads the tested project's .env.
_OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_OFFLINE_MODE": "true",
}
# The providers whose servers `check_server` understands.
_SERVER_PROVIDERS = ("openai", "hosted_vllm", "ollama", "ollama_chat", "lm_studio", "llamafile")
# A short run of letters or blanks, or any other byte: finer than real tokenizers cut.
_TOKEN = re.compile(rb" ?[A-Za-z][a-z]{0,3}| {1,4}|.", re.DOTALL)


@functools.cache
def load_litellm() -> ModuleType:
    os.environ.update(_OFFLINE)
    # Remarks on LiteLLM's own types, which a user can do nothing about.
    warnings.filterwarnings("ignore", category=UserWarning, module="pydantic")
    import litellm

    litellm.suppress_debug_info = True
    # Its log repeats the provider's errors unscrubbed.
    logging.getLogger("LiteLLM").disabled = True
    return litellm


class HostedModel:
    def __init__(self, name: str, api_base: str | None, context_window: int | None) -> None:
        self._name = name
        self._api_base = api_base
        self._context_window = context_window
        self._timeout = _timeout_from_environment()
        self._describing = asyncio.Lock()
        self._info: ModelInfo | None = None
        self._provider = ""
        self._catalogued: dict[str, Any] = {}

    async def describe(self) -> ModelInfo:
        async with self._describing:
            self._info = self._info or await self._look_up()
            return self._info

    def count_tokens(self, text: str) -> int:
        return len(_TOKEN.findall(text.encode(errors="replace")))

    async def complete(self, request: Request) -> Reply:
        info = await self.describe()
        try:
            response: Any = await retries.retrying()(self._send, self._arguments(request, info))
        except load_litellm().ContentPolicyViolationError:
            tokens = self.count_tokens(request.text)
            cost = tokens * info.prices[0] if info.prices else None
            return Reply(text="", prompt_tokens=tokens, reply_tokens=0, cost=cost, ending="refused")
        except Exception as error:
            failure = self._explain(error)
        else:
            return self._read(response, request, info)
        # Raised out here so that the provider's error, which may quote a key, is not attached.
        raise failure

    async def _look_up(self) -> ModelInfo:
        litellm = await asyncio.to_thread(load_litellm)
        try:
            model, self._provider, key, _ = litellm.get_llm_provider(
                self._name, api_base=self._api_base
            )
        except litellm.BadRequestError:
            raise UsageError(
                f"No provider is known for the model {self._name!r}. Write PROVIDER/NAME; for an "
                "OpenAI-compatible server, openai/NAME with --api-base URL."
            ) from None
        served_window = None
        if self._api_base and self._provider in _SERVER_PROVIDERS:
            key = key or os.environ.get(f"{self._provider.upper()}_API_KEY")
            served_window = await check_server(self._api_base, model, key)

        # Not `get_model_info`, which asks some providers and prices unknown models at zero.
        names = (self._name, f"{self._provider}/{model}", model)
        known = self._catalogued = next(filter(None, map(litellm.model_cost.get, names)), {})
        window = (
            self._context_window
            or served_window
            or known.get("max_input_tokens")
            or DEFAULT_CONTEXT_WINDOW
        )
        prices = known.get("input_cost_per_token"), known.get("output_cost_per_token")
        return ModelInfo(
            context_window=window,
            max_reply_tokens=min(known.get("max_output_tokens") or window, window // 2),
            prices=None if prices[0] is None or prices[1] is None else (prices[0], prices[1]),
        )

    def _arguments(self, request: Request, info: ModelInfo) -> dict[str, Any]:
        system: dict[str, Any] = {"role": "system", "content": well_formed(request.system)}
        # Claude caches only what is marked; the others cache a repeated prefix unasked.
        if self._provider == "anthropic" or ("claude" in self._name and self._provider != "openai"):
            marked = {"text": system["content"], "cache_control": {"type": "ephemeral"}}
            system["content"] = [{"type": "text", **marked}]
        user = {"role": "user", "content": well_formed(request.user)}
        arguments: dict[str, Any] = {
            "model": self._name,
            "messages": [system, user] if request.system else [user],
            "max_tokens": min(request.max_tokens, info.max_reply_tokens),
            "temperature": request.temperature,
            "seed": request.seed,
            "api_base": self._api_base,
            "timeout": httpx.Timeout(self._timeout, connect=CONNECT_SECONDS),
            "max_retries": 0,
            "drop_params": True,
        }
        if request.schema and self._catalogued.get("supports_response_schema"):
            schema = {"name": "reply", "schema": request.schema}
            arguments["response_format"] = {"type": "json_schema", "json_schema": schema}
        if self._provider in ("ollama", "ollama_chat"):
            arguments["num_ctx"] = info.context_window
        if self._provider == "openai" and self._api_base and not os.environ.get("OPENAI_API_KEY"):
            # The client insists on a key even when the server wants none.
            arguments["api_key"] = "none"
        return arguments

    async def _send(self, arguments: dict[str, Any]) -> Any:
        # The client's time-out is for each read, so a server that drips bytes would outlast it.
        async with asyncio.timeout(self._timeout):
            return await load_litellm().acompletion(**arguments)

    def _read(self, response: Any, request: Request, info: ModelInfo) -> Reply:
        if not response.choices:
            raise ModelError(f"{self._name} answered with something that is not a chat reply.")
        choice = response.choices[0]
        text = well_formed(choice.message.content or "")
        extras = getattr(choice.message, "provider_specific_fields", None) or {}
        refusal = getattr(choice.message, "refusal", None) or extras.get("refusal")
        ending: Literal["complete", "cut-off", "refused"] = "complete"
        if refusal or choice.finish_reason == "content_filter":
            ending, text = "refused", text or str(refusal or "")
        elif choice.finish_reason == "length":
            ending = "cut-off"
        # Caps must hold for a server that does not count, too.
        usage = getattr(response, "usage", None)
        asked = getattr(usage, "prompt_tokens", 0) or self.count_tokens(request.text)
        said = getattr(usage, "completion_tokens", 0) or self.count_tokens(text)
        cost = None
        if info.prices:
            # LiteLLM's own figure allows for cached tokens.
            billed = response._hidden_params.get("response_cost")
            cost = billed or asked * info.prices[0] + said * info.prices[1]
        return Reply(text=text, prompt_tokens=asked, reply_tokens=said, cost=cost, ending=ending)

    def _explain(self, error: Exception) -> ModelError:
        litellm = load_litellm()
        detail = " ".join(scrub(str(error)).split())[:_ERROR_CHARACTERS]
        if isinstance(error, litellm.ContextWindowExceededError) or retries.status_of(error) == 413:
            return ContextOverflow(f"The prompt is too long for {self._name}: {detail}")
        if isinstance(error, TimeoutError):
            return ModelError(
                f"{self._name} did not answer within {self._timeout:g} s. "
                "LINEHOUND_MODEL_TIMEOUT sets that limit."
            )
        if retries.unanswered(error):
            return ModelError(f"Cannot reach {self._name}: {detail}")
        if retries.status_of(error) in (401, 403):
            return ModelError(
                f"{self._name} refused the key, or got none. Set the provider's variable, "
                f"such as {self._provider.upper()}_API_KEY. {detail}"
            )
        return ModelError(f"{self._name} failed: {detail}")


def _timeout_from_environment() -> float:
    value = os.environ.get("LINEHOUND_MODEL_TIMEOUT") or DEFAULT_TIMEOUT_SECONDS
    try:
        seconds = float(value)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise UsageError(f"LINEHOUND_MODEL_TIMEOUT must be a number of seconds, not {value!r}.")
    return seconds
