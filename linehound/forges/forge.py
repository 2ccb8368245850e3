"""What is done alike on both services: finding the request, its acceptances and our comment."""

import contextlib
import functools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import httpx

from linehound.acceptance import accepted_in
from linehound.errors import LinehoundError

_SECONDS, _PER_PAGE, _MOST_PAGES = 20, 100, 100
_MARK = "<!-- linehound "


class ForgeError(LinehoundError):
    """The service refused, or did not answer as its documents say."""


class Words(NamedTuple):
    """A description, a comment or a label, with the account that put it there."""

    author: str
    text: str


class PullRequest(NamedTuple):
    number: int
    head: str
    is_fork: bool
    title: str
    description: Words
    labels: list[str]


class Forge(ABC):
    """Which request a job is about comes from the service alone, and never from a stored file."""

    # The title and the description as the job was told them, for when the service cannot be asked.
    announced = ""
    # The page of the job that tested the change.
    job_url = ""

    def __init__(self, project_url: str, token: str) -> None:
        self._project_url = project_url
        headers = {b"Authorization": f"Bearer {token.strip()}".encode()} if token.strip() else {}
        self._client = httpx.Client(headers=headers, timeout=_SECONDS)

    @abstractmethod
    def _requests(self) -> list[PullRequest]:
        """The open requests whose head is the job's commit."""

    @abstractmethod
    def _merged(self) -> list[PullRequest]:
        """The requests that brought the job's commit into its branch."""

    @abstractmethod
    def _comments(self, request: PullRequest) -> Iterator[tuple[int, Words]]:
        """The comments with their ids, the oldest first."""

    @abstractmethod
    def _labellings(self, request: PullRequest) -> Iterator[Words]:
        """Each time that a label was added, the oldest first."""

    @abstractmethod
    def _may_push(self, account: str) -> bool: ...

    @abstractmethod
    def _own_account(self) -> str: ...

    @abstractmethod
    def _write(self, request: PullRequest, comment: int | None, text: str) -> None: ...

    def require_consent(self) -> None:  # noqa: B027
        """Refuses a job that gives secrets to a fork's test without a maintainer's word."""

    def request(self, *, or_merged: bool = False) -> PullRequest | None:
        with _malformed_answers_as_errors():
            found = self._requests() or (self._merged() if or_merged else [])
        if len(found) > 1:
            raise ForgeError("Several pull requests have this commit as their head.")
        return next(iter(found), None)

    def accepted(self, request: PullRequest) -> list[str]:
        """A description counts as its author's, who can edit it whoever else has."""
        may_push = functools.cache(self._may_push)
        with _malformed_answers_as_errors():
            said = [request.description, *(words for _, words in self._comments(request))]
            if labels := set(filter(accepted_in, request.labels)):
                latest = {words.text: words for words in self._labellings(request)}
                said += (latest[label] for label in labels & latest.keys())
            # Our own comments quote a stranger's text under an account that may push.
            said = [w for w in said if w.author and not w.text.startswith(_MARK)]
            return sorted({n for w in said for n in accepted_in(w.text) if may_push(w.author)})

    def comment(self, request: PullRequest, name: str, text: str) -> None:
        """Anybody can copy the mark, so only a comment of the token's own account is edited."""
        mark = f"{_MARK}{name.encode().hex()} -->\n"
        with _malformed_answers_as_errors():
            account = self._own_account()
            own = (
                number
                for number, words in self._comments(request)
                if words.author == account and words.text.startswith(mark)
            )
            self._write(request, next(own, None), mark + text)

    def _ask(self, method: str, url: str, body: object = None, **query: str | int) -> Any:
        """Returns None if a GET finds nothing. A `url` with a leading slash is the project's."""
        response = self._send(method, url, body, query)
        return None if response is None else response.json()

    def _listed(self, url: str, **query: str) -> Iterator[Any]:
        """Pages are asked for by number, so that the token follows no link to another host."""
        for page in range(1, _MOST_PAGES + 1):
            response = self._send("GET", url, None, {**query, "per_page": _PER_PAGE, "page": page})
            if response is None:
                raise ForgeError(f"The token cannot see {self._project_url}{url}.")
            yield from response.json()
            if "next" not in response.links:
                return
        raise ForgeError(f"{url} has more than {_MOST_PAGES} pages.")

    def _send(
        self, method: str, url: str, body: object, query: Mapping[str, str | int]
    ) -> httpx.Response | None:
        url = self._project_url + url if url.startswith("/") else url
        try:
            response = self._client.request(method, url, params=query, json=body)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            # The error's own words may quote the token.
            raise ForgeError(f"{method} {url} failed ({type(error).__name__}).") from None
        status = response.status_code
        if response.is_success or (status, method) == (404, "GET"):
            return response if response.is_success else None
        why = "The token may not do that." if status in (401, 403, 404) else "Run the job again."
        is_spent = response.headers.get("x-ratelimit-remaining") == "0"
        if status == 429 or is_spent or "retry-after" in response.headers:
            why = "The rate limit is reached. Run the job again later."
        raise ForgeError(f"{method} {url} gave status {status}. {why}")


@contextlib.contextmanager
def _malformed_answers_as_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ForgeError("The service's answer does not have the documented form.") from None
