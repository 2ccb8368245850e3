"""Providers and running servers, through LiteLLM."""

import asyncio
import contextlib
import functools
import logging
import math
import os
import re
import warnings
from types import ModuleType
from typing import Any

import httpx
import msgspec
from msgspec.structs import replace

from linehound.errors import ModelError, UsageError
from linehound.runtime.llm.backends import base, chat, retries
from linehound.runtime.llm.backends.base import ModelInfo, Reply, Request
from linehound.runtime.llm.backends.faults import Fault
from linehound.runtime.llm.backends.responses import read_response
from linehound.runtime.llm.backends.servers import CONNECT_SECONDS, Served, check_server

# A reasoning model may think this long before its first byte.
DEFAULT_TIMEOUT_SECONDS = 1800.0
# What a call can do without, by the word with which a server that rejects it says so.
_DISPENSABLE = {
    "max_tokens": "max_completion_tokens",
    "temperature": "temperature",
    "seed": "seed",
    "tools": "tools",
    "reasoning_effort": "(support thinking|reasoning.effort)",
}
# Google warns that Gemini 3 and later loop below their default temperature, which is 1.
_KEEPS_ITS_TEMPERATURE = re.compile(r"gemini-(?![12]\b)")

# Without these, importing LiteLLM downloads a price list and reads the tested project's .env.
_OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_OFFLINE_MODE": "true",
}
# The providers whose servers `check_server` understands.
_SERVER_PROVIDERS = ("openai", "hosted_vllm", "ollama_chat", "lm_studio", "llamafile")
_OLLAMA_BASE = "http://localhost:11434"
# A short run of letters or blanks, or any other byte: finer than real tokenizers cut.
_TOKEN = re.compile(rb" ?[A-Za-z][a-z]{0,3}| {1,4}|.", re.DOTALL)


@functools.cache
def load_litellm() -> ModuleType:
    os.environ.update(_OFFLINE)
    # Remarks on LiteLLM's own types, which a user can do nothing about.
    warnings.filterwarnings("ignore", category=UserWarning, module="pydantic")
    import litellm

    litellm.suppress_debug_info = True
    # LiteLLM's log repeats the provider's errors unscrubbed.
    logging.getLogger("LiteLLM").disabled = True
    return litellm


class HostedModel:
    def __init__(self, name: str, api_base: str | None, context_window: int | None) -> None:
        self._name = name
        # LiteLLM's `ollama/` flattens the messages with a template of its own, and has no tools.
        self._route = re.sub(r"^ollama/", "ollama_chat/", name)
        if self._route.startswith("ollama_chat/"):
            api_base = api_base or os.environ.get("OLLAMA_API_BASE") or _OLLAMA_BASE
            api_base = api_base.rstrip("/").removesuffix("/v1")
        self._api_base = api_base
        self._context_window = context_window
        self._timeout = _timeout_from_environment()
        self._describing = asyncio.Lock()
        self._info: ModelInfo | None = None
        self._provider = ""
        # Such a server puts messages into a template, and only then looks for control tokens.
        self._is_a_server = False
        self._can_hold_to_a_form = False
        self._key: str | None = None
        self._catalogued: dict[str, Any] = {}
        self._rejected: set[str] = set()
        self._taken: set[str] = set()
        # No server tells whether its slots share one window, so calls take turns once it was full.
        self._is_crowded, self._turn = False, asyncio.Lock()

    async def describe(self) -> ModelInfo:
        async with self._describing:
            self._info = self._info or await self._look_up()
            return self._info

    def count_tokens(self, text: str) -> int:
        return len(_TOKEN.findall(text.encode(errors="replace")))

    async def complete(self, request: Request) -> Reply:
        info = await self.describe()
        try:
            response: Any = await retries.retrying(request.patience)(self._send, request, info)
        except Exception as error:
            fault = Fault(error)
            if fault.is_garbled or fault.is_refusal:
                return self._in_place_of_a_reply(fault, request, info)
            failure = self._explain(error, fault)
        else:
            reply = read_response(response, request, info, self.count_tokens)
            return replace(reply, notice=self._ignored_effort(request))
        # Raised out here so that the provider's error, which may quote a key, is not attached.
        raise failure

    async def _look_up(self) -> ModelInfo:
        litellm = await asyncio.to_thread(load_litellm)
        try:
            model, self._provider, key, _ = litellm.get_llm_provider(
                self._route, api_base=self._api_base
            )
        except litellm.BadRequestError:
            raise UsageError(
                f"No provider is known for the model {self._name!r}. Write PROVIDER/NAME; for an "
                "OpenAI-compatible server, openai/NAME with --api-base URL."
            ) from None
        served = Served()
        if self._api_base and self._provider in _SERVER_PROVIDERS:
            self._is_a_server = True
            key = key or os.environ.get(f"{self._provider.upper()}_API_KEY")
            served = await check_server(self._api_base, model, key)
            self._can_hold_to_a_form = served.is_vllm
        if served.is_ollama and self._api_base:
            # Ollama's OpenAI route takes no window, and cuts a long prompt in silence.
            self._provider, self._route = "ollama_chat", f"ollama_chat/{model}"
            self._api_base, self._key = self._api_base.rstrip("/").removesuffix("/v1"), key

        # Not `get_model_info`, which asks some providers and prices unknown models at zero.
        names = (self._name, f"{self._provider}/{model}", model)
        known = self._catalogued = next(filter(None, map(litellm.model_cost.get, names)), {})
        # To Ollama each request names its window, which it silently lowers to that of the weights.
        listed = None if self._provider == "ollama_chat" else known.get("max_input_tokens")
        window = self._context_window or served.window or listed or base.DEFAULT_CONTEXT_WINDOW
        window = min(window, served.longest or window)
        prices = known.get("input_cost_per_token"), known.get("output_cost_per_token")
        return ModelInfo(
            context_window=window,
            max_reply_tokens=min(known.get("max_output_tokens") or window, window // 2),
            prices=None if prices[0] is None or prices[1] is None else (prices[0], prices[1]),
            # A model that is not listed is offered them, until its server objects.
            has_tools=known.get("supports_function_calling", not known),
        )

    async def _send(self, request: Request, info: ModelInfo) -> Any:
        """No list tells what a new model or a server rejects, so that is learnt from its answer."""
        while True:
            arguments = self._arguments(request, info)
            try:
                return await self._post(arguments)
            except Exception as error:
                fault = Fault(error)
                self._is_crowded |= fault.is_crowded
                # A server's own error may quote anything, so it counts only for what is untried.
                suspects = arguments.keys() - (self._taken if fault.may_pass else ())
                named = (
                    n for n, word in _DISPENSABLE.items() if n in suspects and fault.names(word)
                )
                if request.reasoning_effort and fault.names("budget_tokens"):
                    # Near a cap, this call has too few tokens for Claude's thinking.
                    request = replace(request, reasoning_effort=None)
                elif rejected := next(named, None):
                    self._rejected.add(rejected)
                else:
                    raise

    async def _post(self, arguments: dict[str, Any]) -> Any:
        turn = self._turn if self._is_crowded else contextlib.nullcontext()
        # The client's time-out is for each read, which a server that drips bytes outlasts.
        async with turn, asyncio.timeout(self._timeout):
            response = await load_litellm().acompletion(**arguments)
        if not response.choices:
            raise ModelError("Its answer is not a chat reply.")
        self._taken.update(arguments)
        return response

    def _arguments(self, request: Request, info: ModelInfo) -> dict[str, Any]:
        tools = [] if "tools" in self._rejected else msgspec.to_builtins(request.tools)
        messages = chat.messages(request, has_tools=bool(tools))
        if self._is_a_server:
            chat.disarm(messages, chat.USUAL_MARKERS)
        if self._needs_marks():
            chat.mark_for_caching(messages, request)
        limit = "max_completion_tokens" if "max_tokens" in self._rejected else "max_tokens"
        is_too_cold = request.temperature < 1 and _KEEPS_ITS_TEMPERATURE.search(self._name)
        optional = {
            "temperature": None if is_too_cold else request.temperature,
            "seed": request.seed,
            "reasoning_effort": request.reasoning_effort,
            "tools": [{"type": "function", "function": tool} for tool in tools] or None,
        }
        arguments: dict[str, Any] = {
            "model": self._route,
            "messages": messages,
            limit: min(request.max_tokens, info.max_reply_tokens),
            **{k: v for k, v in optional.items() if v is not None and k not in self._rejected},
            "api_base": self._api_base,
            "timeout": httpx.Timeout(self._timeout, connect=CONNECT_SECONDS),
            "max_retries": 0,
            "drop_params": True,
        }
        if self._provider == "ollama_chat":
            arguments["num_ctx"], arguments["api_key"] = info.context_window, self._key
            arguments["extra_body"] = {"truncate": False, "shift": False}
        if self._can_hold_to_a_form and request.form:
            arguments["extra_body"] = {"structured_outputs": {"regex": request.form}}
        if self._provider == "openai" and self._api_base and not os.environ.get("OPENAI_API_KEY"):
            # The client insists on a key even when the server wants none.
            arguments["api_key"] = "none"
        return arguments

    def _needs_marks(self) -> bool:
        """Claude and Bedrock cache only what is marked; others cache a repeated prefix unasked."""
        if self._provider == "bedrock" and self._catalogued:
            return bool(self._catalogued.get("supports_prompt_caching"))
        is_claude = "claude" in self._name and self._provider not in _SERVER_PROVIDERS
        return is_claude or self._provider == "anthropic"

    def _ignored_effort(self, request: Request) -> str | None:
        if not request.reasoning_effort:
            return None
        if "reasoning_effort" in self._rejected:
            return f"{self._name} rejects that reasoning effort, so none is asked for."
        model = self._route.removeprefix(f"{self._provider}/")
        taken = load_litellm().get_supported_openai_params(model, self._provider) or ()
        if "reasoning_effort" in taken:
            return None
        return f"LiteLLM knows no reasoning effort for {self._name}, so none was asked for."

    def _in_place_of_a_reply(self, fault: Fault, request: Request, info: ModelInfo) -> Reply:
        """An error tells no usage, so for the caps a lost reply counts as long as it may be."""
        asked, said = self.count_tokens(request.whole), request.max_tokens * fault.is_garbled
        words = f"{fault.words} ({fault.code})" if fault.code else fault.words
        return Reply(
            text="" if fault.is_garbled else words,
            prompt_tokens=asked,
            reply_tokens=said,
            cost=info.cost(asked, said),
            ending="lost" if fault.is_garbled else "refused",
        )

    def _explain(self, error: Exception, fault: Fault) -> ModelError:
        detail = fault.words
        if fault.is_overflow or fault.is_crowded:
            return base.ContextOverflow(f"The prompt is too long for {self._name}: {detail}")
        if fault.is_busy:
            return base.ModelBusy(f"{self._name} is busy for longer than there is time: {detail}")
        if isinstance(error, TimeoutError):
            return ModelError(
                f"{self._name} did not answer within {self._timeout:g} s. "
                "LINEHOUND_MODEL_TIMEOUT sets that limit."
            )
        if fault.is_silence:
            return ModelError(f"Cannot reach {self._name}: {detail}")
        if fault.status in (401, 403):
            return ModelError(
                f"{self._name} refused the key, or got none. Set the provider's variable, "
                f"such as {self._provider.upper()}_API_KEY. {detail}"
            )
        kind = ModelError if fault.is_final else base.RequestFailed
        return kind(f"{self._name} failed: {detail}")


def _timeout_from_environment() -> float:
    value = os.environ.get("LINEHOUND_MODEL_TIMEOUT") or DEFAULT_TIMEOUT_SECONDS
    try:
        seconds = float(value)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise UsageError(f"LINEHOUND_MODEL_TIMEOUT must be a number of seconds, not {value!r}.")
    return seconds
