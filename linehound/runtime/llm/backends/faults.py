"""What a failed request means, by the response itself: LiteLLM's errors keep little of it."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from linehound.runtime.llm.backends.base import well_formed
from linehound.runtime.llm.backends.scrub import scrub

_WORDS_CHARACTERS = 600
_BUSY_STATUSES, _PASSING_STATUSES = (429, 503, 529), (408, 409, 425)
_POLICY_CODE = re.compile(r"_policy|policy_violation|content_filter|^invalid_prompt$")
# Those that LiteLLM does not know: Ollama's, and OpenAI's for more than a minute's tokens at once.
_TOO_LONG = re.compile(r"exceeds the context length|longer than the context|^Request too large")
# In Gemini's body, or else in a sentence.
_DELAYS = (r'"retryDelay\\?": *\\?"(\d+\.?\d*)s', r"try again in (\d+\.?\d*) ?s")


class Fault:
    def __init__(self, error: BaseException) -> None:
        causes = list(_causes(error))
        answers = [cause.response for cause in causes if isinstance(cause, httpx.HTTPStatusError)]
        # LiteLLM reports a refused connection as status 500, so the causes have to tell.
        self.is_silence = any(isinstance(c, OSError | httpx.TransportError) for c in causes)
        self._response = answers[-1] if answers else httpx.Response(_status_of(error))
        self.status = self._response.status_code
        self._text = str(error)
        with suppress(httpx.ResponseNotRead):
            self._text = self._response.text or self._text
        details = _details(self._response)
        self.code = str(details.get("code") or "")
        self.words = provider_words(str(details.get("message") or error))

    @property
    def is_refusal(self) -> bool:
        return self.status in (400, 403) and bool(_POLICY_CODE.search(self.code))

    @property
    def is_overflow(self) -> bool:
        return self.status == 413 or bool(_TOO_LONG.search(self.words))

    @property
    def is_busy(self) -> bool:
        """Waiting helps. It does not help an account that has no credit."""
        is_hopeless = self.is_overflow or self.code == "insufficient_quota"
        return self.status in _BUSY_STATUSES and not is_hopeless

    @property
    def may_pass(self) -> bool:
        return (self.status in _PASSING_STATUSES or self.status >= 500) and not self.is_overflow

    @property
    def asked_pause(self) -> float | None:
        header = self._response.headers.get("retry-after", "")
        with suppress(ValueError):
            return max(0.0, float(header))
        with suppress(ValueError):
            return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
        found = (re.search(pattern, self._text) for pattern in _DELAYS)
        return next((float(delay[1]) for delay in found if delay), None)

    def names(self, parameter: str) -> bool:
        """Whether the request was rejected for it. llama.cpp says that with status 500."""
        pattern = rf"\b{parameter.removesuffix('s')}s?\b"
        return self.status in (400, 404, 422, 500) and bool(re.search(pattern, self.words, re.I))


def provider_words(text: str) -> str:
    return " ".join(well_formed(scrub(text)).split())[:_WORDS_CHARACTERS]


def _details(response: httpx.Response) -> dict[str, Any]:
    try:
        body = response.json()
    except (ValueError, httpx.ResponseNotRead):
        return {}
    details = body.get("error", body) if isinstance(body, dict) else None
    return details if isinstance(details, dict) else {"message": details}


def _status_of(error: BaseException) -> int:
    status = getattr(error, "status_code", None)
    return status if isinstance(status, int) else 0


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
