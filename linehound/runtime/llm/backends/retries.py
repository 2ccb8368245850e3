"""Which failed requests are worth another try, and when."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx
from tenacity import AsyncRetrying, RetryCallState, wait_exponential, wait_random

ATTEMPTS = 6
# A server that is gone or has stalled once is seldom back a moment later.
ATTEMPTS_WITHOUT_ANSWER = 2
# A provider that asks for a longer pause has run out of quota: better to say so than to hang.
LONGEST_PAUSE_SECONDS = 120.0
_PASSING_STATUSES = (408, 409, 425, 429)
_back_off = wait_exponential(multiplier=0.5, max=30) + wait_random(0, 0.5)


def retrying() -> AsyncRetrying:
    return AsyncRetrying(retry=_worth_retrying, wait=_pause, reraise=True)


def status_of(error: BaseException) -> int | None:
    status = getattr(error, "status_code", None)
    return status if isinstance(status, int) else None


def unanswered(error: BaseException) -> bool:
    """LiteLLM reports a refused connection as status 500, so the causes have to tell."""
    silence = (OSError, httpx.TransportError)
    return any(isinstance(cause, silence) for cause in _causes(error))


def retry_after(error: BaseException) -> float | None:
    headers: Mapping[str, str] = (
        getattr(error, "litellm_response_headers", None)
        or getattr(getattr(error, "response", None), "headers", None)
        or {}
    )
    value = httpx.Headers(headers).get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None


def _worth_retrying(state: RetryCallState) -> bool:
    error = state.outcome and state.outcome.exception()
    if not isinstance(error, Exception):
        return False
    if unanswered(error):
        return state.attempt_number < ATTEMPTS_WITHOUT_ANSWER
    status = status_of(error) or 0
    return (
        (status in _PASSING_STATUSES or status >= 500)
        and state.attempt_number < ATTEMPTS
        and (retry_after(error) or 0) <= LONGEST_PAUSE_SECONDS
    )


def _pause(state: RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    asked = retry_after(error) if error else None
    return _back_off(state) if asked is None else asked


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
