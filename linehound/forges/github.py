"""GitHub's API, and what GitHub Actions tells a job."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from linehound.errors import UsageError
from linehound.files import reading
from linehound.forges.forge import Forge, PullRequest, Words


class GitHub(Forge):
    def __init__(self, job: Mapping[str, str]) -> None:
        with reading():
            self._event = json.loads(Path(job["GITHUB_EVENT_PATH"]).read_bytes())
        self._repository, self._commit = job["GITHUB_REPOSITORY"], job["GITHUB_SHA"]
        self._trigger, self._graphql = job["GITHUB_EVENT_NAME"], job["GITHUB_GRAPHQL_URL"]
        project_url = f"{job['GITHUB_API_URL']}/repos/{self._repository}"
        super().__init__(project_url, job.get("GITHUB_TOKEN", ""))
        run = self._event.get("workflow_run", {}).get("id") or job["GITHUB_RUN_ID"]
        self.job_url = f"{job['GITHUB_SERVER_URL']}/{self._repository}/actions/runs/{run}"
        if pull := self._event.get("pull_request"):
            self.announced = f"{pull['title']}\n\n{pull['body'] or ''}"

    def require_consent(self) -> None:
        if self._trigger != "pull_request_target":
            return
        # Those who may only triage can set a label too.
        if self._event["action"] != "labeled" or not self._may_push(_login(self._event["sender"])):
            raise UsageError(
                "A job of pull_request_target has your secrets, so it must be started by a label "
                "from someone who may push. See examples/github-model.yml."
            )

    def _requests(self) -> list[PullRequest]:
        if pull := self._event.get("pull_request"):
            commit, pulls = pull["head"]["sha"], [self._ask("GET", f"/pulls/{pull['number']}")]
        elif run := self._event.get("workflow_run"):
            # For a fork, the event's own list of pull requests is empty.
            commit, source = run["head_sha"], run["head_repository"]["full_name"]
            head = f"{source.partition('/')[0]}:{run['head_branch']}"
            pulls = [p for p in self._listed("/pulls", head=head) if _source(p) == source]
        else:
            return []
        current = (p for p in pulls if p and p["state"] == "open" and p["head"]["sha"] == commit)
        return list(map(self._read, current))

    def _merged(self) -> list[PullRequest]:
        if self._trigger != "push":
            return []
        pulls = self._listed(f"/commits/{self._commit}/pulls")
        return [self._read(pull) for pull in pulls if pull["merged_at"]]

    def _read(self, pull: Any) -> PullRequest:
        return PullRequest(
            number=pull["number"],
            head=pull["head"]["sha"],
            is_fork=_source(pull) != self._repository,
            title=pull["title"],
            description=Words(_login(pull["user"]), pull["body"] or ""),
            labels=[label["name"] for label in pull["labels"]],
        )

    def _comments(self, request: PullRequest) -> Iterator[tuple[int, Words]]:
        for comment in self._listed(f"/issues/{request.number}/comments"):
            yield comment["id"], Words(_login(comment["user"]), comment["body"] or "")

    def _labellings(self, request: PullRequest) -> Iterator[Words]:
        for event in self._listed(f"/issues/{request.number}/events"):
            if event["event"] == "labeled":
                yield Words(_login(event["actor"]), event["label"]["name"])

    def _may_push(self, account: str) -> bool:
        rights = self._ask("GET", f"/collaborators/{quote(account)}/permission")
        return bool(rights) and rights["permission"] in ("admin", "write")

    def _own_account(self) -> str:
        """REST's /user refuses the token of a job or an app."""
        answer = self._ask("POST", self._graphql, {"query": "{ viewer { login } }"})
        return _login(answer["data"]["viewer"])

    def _write(self, request: PullRequest, comment: int | None, text: str) -> None:
        if comment is None:
            self._ask("POST", f"/issues/{request.number}/comments", {"body": text})
        else:
            self._ask("PATCH", f"/issues/comments/{comment}", {"body": text})


def _login(user: Any) -> str:
    """A deleted account has no login."""
    return str(user["login"]) if user else ""


def _source(pull: Any) -> str:
    """A deleted fork has no name."""
    return str(pull["head"]["repo"]["full_name"]) if pull["head"]["repo"] else ""
