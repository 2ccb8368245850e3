"""The one interface behind which every model lies."""

from typing import Any, Literal, Protocol

from msgspec import Struct

from linehound.errors import ModelError

DEFAULT_CONTEXT_WINDOW = 32_768


class Request(Struct, frozen=True, kw_only=True):
    # `system` stays the same from call to call, so that providers can cache it.
    system: str
    user: str
    max_tokens: int
    temperature: float
    seed: int | None = None
    # A JSON schema for the reply. Back ends that cannot enforce it ignore it.
    schema: dict[str, Any] | None = None
    # If set, the reply must be exactly one of these. Ignored in the same way.
    choices: tuple[str, ...] | None = None
    # The reply only opens with one of `choices`, and goes on freely to the end of that line.
    explained: bool = False

    @property
    def text(self) -> str:
        """The prompt as it is logged."""
        return f"{self.system}\n\n{self.user}"


class Reply(Struct, frozen=True, kw_only=True):
    text: str
    prompt_tokens: int
    reply_tokens: int
    # Dollars. None: the price is unknown.
    cost: float | None
    ending: Literal["complete", "cut-off", "refused"] = "complete"
    # Something that the user should be told, such as a replayed prompt that has diverged.
    notice: str | None = None


class ModelInfo(Struct, frozen=True, kw_only=True):
    # Tokens of prompt and reply together.
    context_window: int
    max_reply_tokens: int
    # Dollars for a prompt token and for a reply token. None: unknown.
    prices: tuple[float, float] | None


class ContextOverflow(ModelError):
    """The prompt does not fit. A shorter one may."""


class Model(Protocol):
    """Concurrent calls of `complete` are batched by the back ends that can batch."""

    async def describe(self) -> ModelInfo:
        """Load or reach the model, once. Raises `ModelError` with what to mend."""

    def count_tokens(self, text: str) -> int:
        """Exact or on the high side, and never over the network. Valid after `describe`."""

    async def complete(self, request: Request) -> Reply:
        """Retries what is worth retrying. Raises `ContextOverflow` or `ModelError`."""


def well_formed(text: str) -> str:
    """Lone surrogates can be neither sent, tokenized nor stored."""
    return text.encode(errors="replace").decode()
