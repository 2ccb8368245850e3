"""The one interface behind which every model lies."""

import re
from typing import Any, Protocol

from msgspec import Struct

from linehound.errors import ModelError
from linehound.events import Ending, ToolCall

DEFAULT_CONTEXT_WINDOW = 32_768


class Tool(Struct, frozen=True):
    name: str
    description: str
    # A JSON schema.
    parameters: dict[str, Any]


class Exchange(Struct, frozen=True):
    """What was asked earlier in a conversation, and what the model answered."""

    asked: str
    reply: str
    calls: tuple[ToolCall, ...] = ()
    thoughts: str = ""

    @property
    def answered(self) -> str:
        return spelt(self.reply, self.calls)


class Request(Struct, frozen=True, kw_only=True):
    # `system` stays the same from call to call, so that providers can cache it.
    system: str
    user: str
    max_tokens: int
    # At 0, thinking models tend to repeat themselves until the tokens are used up.
    temperature: float = 0.5
    seed: int | None = None
    # If set, the reply opens with one of these, and goes on freely to the end of that line. Back
    # ends that cannot enforce that ignore it.
    choices: tuple[str, ...] | None = None
    # One of these may stand between the choice and its colon.
    grades: tuple[str, ...] = ()
    # What lies between `system` and `user`.
    earlier: tuple[Exchange, ...] = ()
    tools: tuple[Tool, ...] = ()
    # A later request may repeat this one, so all of it is worth caching.
    may_go_on: bool = False
    reasoning_effort: str | None = None
    # How many seconds to wait for a provider that is busy.
    patience: float = 120.0

    @property
    def local_temperature(self) -> float:
        """A reply that is held to the choices has no thoughts, so the likeliest one is the best."""
        return 0 if self.choices else self.temperature

    @property
    def form(self) -> str | None:
        """The choices, as a regular expression for the whole reply."""
        if not self.choices:
            return None
        choices, grades = ("|".join(map(re.escape, one)) for one in (self.choices, self.grades))
        return f"({choices})" + f"( ({grades}))?" * bool(grades) + r": [^\n]+\n?"

    @property
    def text(self) -> str:
        """The prompt as it is logged: without what an earlier call has logged."""
        return self.user if self.earlier else f"{self.system}\n\n{self.user}"

    @property
    def whole(self) -> str:
        """All that the model reads, for counting."""
        past = (text for one in self.earlier for text in (one.asked, one.answered))
        return "\n\n".join([*map(repr, self.tools), self.system, *past, self.user])


class Reply(Struct, frozen=True, kw_only=True):
    # If refused, the provider's words.
    text: str
    prompt_tokens: int
    reply_tokens: int
    # Dollars. None: the price is unknown.
    cost: float | None
    ending: Ending = "complete"
    # Something that the user should be told, such as a replayed prompt that has diverged.
    notice: str | None = None
    # These three fields are as in `ModelCalled`.
    cached_tokens: int = 0
    calls: tuple[ToolCall, ...] = ()
    thoughts: str = ""


class ModelInfo(Struct, frozen=True, kw_only=True):
    # Tokens of prompt and reply together.
    context_window: int
    max_reply_tokens: int
    # Dollars for a prompt token and for a reply token. None: unknown.
    prices: tuple[float, float] | None
    has_tools: bool = False

    def cost(self, prompt_tokens: int, reply_tokens: int) -> float | None:
        prices = self.prices
        return prompt_tokens * prices[0] + reply_tokens * prices[1] if prices else None


class ContextOverflow(ModelError):
    """The prompt does not fit. A shorter one may."""


class RequestFailed(ModelError):
    """The provider can be reached, but fails on this request. Another one may pass."""


class ModelBusy(ModelError):
    """The provider asks for a longer wait than the request allows."""


class ModelLost(ModelError):
    """The process that held the weights has died. A new worker may load them again."""


class Model(Protocol):
    """Concurrent calls of `complete` are batched by the back ends that can batch."""

    async def describe(self) -> ModelInfo:
        """Load or reach the model, once. Raises `ModelError` with what to mend."""

    def count_tokens(self, text: str) -> int:
        """Exact or on the high side, and never over the network. Valid after `describe`."""

    async def complete(self, request: Request) -> Reply:
        """Retries what is worth retrying. Raises `ContextOverflow` or `ModelError`."""


def spelt(text: str, calls: tuple[ToolCall, ...]) -> str:
    """A reply with its tool calls, as plain text."""
    return "\n".join([text, *(f"{call.name} {call.arguments}" for call in calls)])


def well_formed(text: str) -> str:
    """Lone surrogates can be neither sent, tokenized nor stored."""
    return text.encode(errors="replace").decode()
