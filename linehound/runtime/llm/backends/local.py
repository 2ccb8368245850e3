"""What the back ends that hold the weights have in common: loading once, and making tokens."""

import abc
import asyncio
import re
from collections.abc import Sequence
from typing import Any

from jinja2 import TemplateError

from linehound.errors import ModelError
from linehound.runtime.llm.backends.base import ContextOverflow, ModelInfo, Request, well_formed
from linehound.runtime.llm.backends.chat import Message, disarm, messages
from linehound.runtime.llm.backends.scrub import scrub

# One long sentence. A small model would go round in circles for as long as it is let.
EXPLANATION_TOKENS = 80
# gpt-oss writes messages to channels, each named between these tokens. "final" holds its answer.
_CHANNEL, _MESSAGE = "<|channel|>", "<|message|>"


class LocalModel(abc.ABC):
    _prompter: "Prompter"

    def __init__(self, weights: str, context_window: int | None) -> None:
        self._weights = weights
        self._context_window = context_window
        self._loading: asyncio.Future[None] | None = None

    async def describe(self) -> ModelInfo:
        self._loading = self._loading or asyncio.ensure_future(asyncio.to_thread(self._load))
        await asyncio.shield(self._loading)
        return self._prompter.info

    def count_tokens(self, text: str) -> int:
        return len(self._prompter.encode(text))

    @abc.abstractmethod
    def _load(self) -> None:
        """Load the weights, and set `_prompter`."""


class Prompter:
    def __init__(self, tokenizer: Any, context_window: int) -> None:
        self.tokenizer = tokenizer
        tokenizer.clean_up_tokenization_spaces = False
        self.info = ModelInfo(
            context_window=context_window, max_reply_tokens=context_window // 2, prices=(0.0, 0.0)
        )
        added: dict[str, int] = tokenizer.get_added_vocab()
        marks = (token for token in added if re.fullmatch(r"<\|\w+\|>", token))
        controls = map(re.escape, sorted({*tokenizer.all_special_tokens, *marks}))
        self._markers = re.compile("|".join(controls) or "(?!)")
        self._channel, self._message = added.get(_CHANNEL), added.get(_MESSAGE)

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(well_formed(text), add_special_tokens=False))

    def prompt(self, request: Request) -> tuple[list[int], int]:
        """The prompt's tokens, and how many more the reply may have."""
        tokens = self._chat(request)
        room = self.info.context_window - len(tokens)
        if room < min(request.max_tokens, EXPLANATION_TOKENS):
            raise ContextOverflow(
                f"A prompt of {len(tokens)} tokens leaves no room for a reply in a window of "
                f"{self.info.context_window}."
            )
        limit = EXPLANATION_TOKENS if request.choices else room
        return tokens, min(request.max_tokens, limit, room)

    def answer(self, tokens: Sequence[int]) -> str:
        """A reply's text, without the channels in which the model only reasons."""
        if self._channel is not None and self._channel in tokens:
            last = list(tokens[len(tokens) - list(tokens)[::-1].index(self._channel) :])
            at = last.index(self._message) if self._message in last else len(last)
            tokens = last[at + 1 :] if self._decode(last[:at]).startswith("final") else []
        return self._decode(tokens)

    def _decode(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode(list(tokens), skip_special_tokens=True))

    def _chat(self, request: Request) -> list[int]:
        turns = messages(request, has_tools=False)
        disarm(turns, self._markers)
        if not getattr(self.tokenizer, "chat_template", True):
            return list(self.tokenizer.encode("".join(f"{t['content']}\n\n" for t in turns)))
        try:
            return self._templated(turns, request)
        except TemplateError:
            # Some templates know no system role.
            joined = "\n\n".join(turn["content"] for turn in turns[:2])
            return self._templated([{"role": "user", "content": joined}, *turns[2:]], request)

    def _templated(self, turns: list[Message], request: Request) -> list[int]:
        # A reply that is held to a form has no place for thoughts before it.
        is_direct = bool(request.choices) or request.reasoning_effort == "none"
        options: dict[str, object] = {"enable_thinking": False} if is_direct else {}
        if request.reasoning_effort and not is_direct:
            options["reasoning_effort"] = request.reasoning_effort
        tokens = self.tokenizer.apply_chat_template(
            turns, add_generation_prompt=True, tokenize=True, return_dict=False, **options
        )
        has_channels = self._channel is not None
        return [*tokens, *self.encode(f"{_CHANNEL}final{_MESSAGE}" * (is_direct and has_channels))]


def failure(action: str, cause: BaseException | str) -> ModelError:
    said = cause if isinstance(cause, str) else f"{type(cause).__name__}: {cause}"
    return ModelError(f"Cannot {action}: {' '.join(scrub(said).split())[:600]}")
