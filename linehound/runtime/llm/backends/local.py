"""What the back ends that hold the weights have in common: loading once, and making tokens."""

import abc
import asyncio
from typing import Any

from jinja2 import TemplateError

from linehound.errors import ModelError
from linehound.runtime.llm.backends.base import ContextOverflow, ModelInfo, Request, well_formed
from linehound.runtime.llm.backends.scrub import scrub

# One long sentence. A small model would go round in circles for as long as it is let.
EXPLANATION_TOKENS = 80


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
        self.info = ModelInfo(
            context_window=context_window, max_reply_tokens=context_window // 2, prices=(0.0, 0.0)
        )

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
        limit = EXPLANATION_TOKENS if request.explained else room
        return tokens, min(request.max_tokens, limit, room)

    def _chat(self, request: Request) -> list[int]:
        system, user = self._disarmed(request.system), self._disarmed(request.user)
        joined = f"{system}\n\n{user}".lstrip("\n")
        if not getattr(self.tokenizer, "chat_template", True):
            return list(self.tokenizer.encode(f"{joined}\n\n"))
        try:
            return self._templated({"system": system, "user": user}, request)
        except TemplateError:
            # Some templates know no system role.
            return self._templated({"user": joined}, request)

    def _templated(self, turns: dict[str, str], request: Request) -> list[int]:
        # A reply that is held to a form has no place for thoughts before it.
        options = {"enable_thinking": False} if request.choices or request.schema else {}
        return list(
            self.tokenizer.apply_chat_template(
                [{"role": role, "content": text} for role, text in turns.items() if text],
                add_generation_prompt=True,
                tokenize=True,
                return_dict=False,
                **options,
            )
        )

    def _disarmed(self, text: str) -> str:
        """Quoted text must not be able to end its turn by spelling a control token."""
        for token in self.tokenizer.all_special_tokens:
            text = text.replace(token, f"{token[0]} {token[1:]}")
        return well_formed(text)


def failure(action: str, error: Exception) -> ModelError:
    detail = " ".join(scrub(str(error)).split())[:600]
    return ModelError(f"Cannot {action}: {type(error).__name__}: {detail}")
