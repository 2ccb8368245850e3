"""What a run takes from the pull request of its CI job, and the comment that it leaves there."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from linehound.errors import UsageError
from linehound.files import read_within
from linehound.forges import forge_of_this_job
from linehound.forges.forge import ForgeError
from linehound.phrases import Tell
from linehound.report.comment import comment_of
from linehound.report.review import REVIEW_FILE, Review
from linehound.settings import Settings

_MAX_REVIEW_BYTES = 1 << 20
_NO_REVIEW = Review("Could not test", "The job left no result. This is no verdict.")


def with_request(settings: Settings, tell: Tell) -> Settings:
    """If the service cannot be asked, the run goes on with what the job was told."""
    forge = forge_of_this_job()
    forge.require_consent()
    description, accepted = forge.announced, []
    try:
        if request := forge.request(or_merged=True):
            description = f"{request.title}\n\n{request.description.text}"
            accepted = forge.accepted(request)
    except ForgeError as error:
        tell(f"What maintainers have accepted is not known. {error}")
    description = settings.description or description.encode(errors="replace").decode().strip()
    return replace(settings, description=description or None, accept=(*settings.accept, *accepted))


def read_review(folder: str) -> Review:
    file = Path(folder, REVIEW_FILE)
    # A link in a stranger's artifact could lead to the job's own files.
    if file.is_symlink() or not file.is_file():
        raise UsageError(f"{folder} has no {REVIEW_FILE}. `linehound report` writes it for a run.")
    try:
        return msgspec.json.decode(read_within(file, _MAX_REVIEW_BYTES, "review"), type=Review)
    except (ValueError, msgspec.MsgspecError, RecursionError):
        raise UsageError(f"{file} is damaged. `linehound report` writes it again.") from None


def post_comment(folder: str, name: str, tell: Tell) -> None:
    """Without a review the comment says so, lest that of an earlier push give comfort."""
    forge = forge_of_this_job()
    try:
        review = read_review(folder)
    except UsageError as error:
        tell(str(error))
        review = _NO_REVIEW
    try:
        if request := forge.request():
            text = comment_of(review, request.head, forge.job_url, request.is_fork)
            forge.comment(request, name, text)
            tell(f"The comment on number {request.number} is up to date.")
        else:
            tell("No comment was left: no open pull request has this commit as its head.")
    except ForgeError as error:
        tell(f"No comment was left. {error}")
