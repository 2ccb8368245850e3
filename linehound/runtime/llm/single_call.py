"""One call of a model outside a search, with its texts cut to the model's window."""

from collections.abc import Callable, Sequence

from linehound.errors import ModelError
from linehound.runtime.llm.backends.base import ContextOverflow, Model, Reply, Request
from linehound.runtime.llm.quoting import fit

_MAX_CHARACTERS = 60_000
# Tried in turn: code usually has three characters to a token, and a hex dump has one.
_CHARACTERS_PER_TOKEN = (2.5, 1.0)


async def ask(
    model: Model,
    system: str,
    texts: Sequence[str],
    prompt_of: Callable[[list[str]], str],
    reply_tokens: int,
) -> Reply:
    info = await model.describe()
    reply_tokens = min(reply_tokens, info.max_reply_tokens)
    room = info.context_window - reply_tokens - model.count_tokens(system)
    for density in _CHARACTERS_PER_TOKEN:
        characters = int(density * min(room, _MAX_CHARACTERS / _CHARACTERS_PER_TOKEN[0]))
        user = prompt_of(fit(list(texts), characters))
        try:
            return await model.complete(
                Request(system=system, user=user, max_tokens=reply_tokens, temperature=0)
            )
        except ContextOverflow:
            continue
    raise ModelError(
        "The prompt does not fit the model's window. Give its size with --context-window."
    )
