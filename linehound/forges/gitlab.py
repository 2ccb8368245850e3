"""GitLab's API, and what GitLab CI tells a job."""

from collections.abc import Iterator, Mapping
from typing import Any

from linehound.forges.forge import Forge, PullRequest, Words

_DEVELOPER = 30


class GitLab(Forge):
    def __init__(self, job: Mapping[str, str]) -> None:
        def of_request(name: str) -> str:
            return job.get(f"CI_MERGE_REQUEST_{name}", "")

        self._api, self._number = job["CI_API_V4_URL"], of_request("IID")
        self._project = of_request("PROJECT_ID") or job["CI_PROJECT_ID"]
        # In a merged-results pipeline, the job's own commit is a merge that no branch has.
        self._commit = of_request("SOURCE_BRANCH_SHA") or job["CI_COMMIT_SHA"]
        self._branch = job.get("CI_COMMIT_BRANCH", "")
        super().__init__(f"{self._api}/projects/{self._project}", job.get("GITLAB_TOKEN", ""))
        self.job_url = job["CI_PIPELINE_URL"]
        self.announced = f"{of_request('TITLE')}\n\n{of_request('DESCRIPTION')}"

    def _requests(self) -> list[PullRequest]:
        found = []
        if self._number:
            found = [self._ask("GET", f"/merge_requests/{self._number}")]
        elif self._branch:
            listed = self._listed("/merge_requests", state="opened", source_branch=self._branch)
            found = [each for each in listed if not self._is_fork(each)]
        current = (r for r in found if r and r["state"] == "opened" and r["sha"] == self._commit)
        return list(map(self._read, current))

    def _merged(self) -> list[PullRequest]:
        found = self._listed(f"/repository/commits/{self._commit}/merge_requests")
        return [self._read(each) for each in found if each["state"] == "merged"]

    def _is_fork(self, request: Any) -> bool:
        return str(request["source_project_id"]) != self._project

    def _read(self, request: Any) -> PullRequest:
        return PullRequest(
            number=request["iid"],
            head=request["sha"],
            is_fork=self._is_fork(request),
            title=request["title"],
            description=Words(_id(request["author"]), request["description"] or ""),
            labels=request["labels"],
        )

    def _comments(self, request: PullRequest) -> Iterator[tuple[int, Words]]:
        for note in self._listed(f"/merge_requests/{request.number}/notes", sort="asc"):
            # A system note quotes titles and commits under the name of whoever pushed.
            if not note["system"]:
                yield note["id"], Words(_id(note["author"]), note["body"])

    def _labellings(self, request: PullRequest) -> Iterator[Words]:
        events = self._listed(f"/merge_requests/{request.number}/resource_label_events")
        for event in sorted(events, key=lambda event: event["id"]):
            if event["action"] == "add" and event["label"]:
                yield Words(_id(event["user"]), event["label"]["name"])

    def _may_push(self, account: str) -> bool:
        member = self._ask("GET", f"/members/all/{account}")
        return bool(member) and member["access_level"] >= _DEVELOPER

    def _own_account(self) -> str:
        return str(self._ask("GET", f"{self._api}/user")["id"])

    def _write(self, request: PullRequest, comment: int | None, text: str) -> None:
        notes = f"/merge_requests/{request.number}/notes"
        if comment is None:
            self._ask("POST", notes, {"body": text})
        else:
            self._ask("PUT", f"{notes}/{comment}", {"body": text})


def _id(user: Any) -> str:
    """A deleted account has no id."""
    return str(user["id"]) if user else ""
