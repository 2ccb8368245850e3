"""A pull request's comment, from a review that may be a stranger's.

No text of the review starts a line, and all of it passes through `_label`, `prose`, `code` or
`fenced`.
"""

import itertools
import textwrap
from collections.abc import Iterator, Sequence

from linehound.acceptance import accepting_line
from linehound.phrases import count
from linehound.report.markdown import code, fenced, prose
from linehound.report.review import Attachment, Point, Review

# GitHub takes 65,536 characters, and GitLab more.
MAX_BYTES = 60_000
_POINTS, _CHARACTERS, _REVISION = 10, 400, 10
# With the heading, about 100 words stay in sight, which take half a minute to read.
_FINDING_WORDS, _WORDS = 55, 75
_TOO_LONG = "The rest is too long for a comment."


def comment_of(review: Review, head: str = "", job_url: str = "", is_fork: bool = False) -> str:
    """The arguments beside the review come from the service."""
    verdict, _, strength = review.headline.partition(",")
    title = f"**linehound: {_label(verdict)}**{' ' * bool(strength)}{_text(strength.strip())}"
    if revision := (head or review.revision)[:_REVISION]:
        title += f", at {code(revision)}"
    if job_url:
        title += f" ([{'run of a fork, which can alter it' if is_fork else 'run'}]({job_url}))"
    kept = [f"{title}\\\n**Result:** {_text(review.summary)}"]
    room = MAX_BYTES - len(kept[0].encode()) - len(_TOO_LONG)
    for block in filter(None, _blocks(review)):
        if (room := room - len(block.encode()) - 2) < 0:
            kept.append(_TOO_LONG)
            break
        kept.append(block)
    return "\n\n".join(kept) + "\n"


def _blocks(review: Review) -> Iterator[str]:
    findings = _fitting(review.findings, _FINDING_WORDS)
    remarks = _fitting(review.remarks, _WORDS - sum(map(_words, findings)))
    yield _list([*findings, *remarks])
    for noun, points in (
        ("more finding", review.findings[len(findings) :]),
        ("more remark", review.remarks[len(remarks) :]),
        ("other change", review.differences),
    ):
        if points:
            yield _folded(count(len(points), noun), _list(points))
    yield from map(_attached, review.attachments)


def _fitting(points: Sequence[Point], words: int) -> Sequence[Point]:
    """The first, and those after it that fit."""
    totals = itertools.accumulate(map(_words, points[:_POINTS]))
    return points[: max(1, sum(total <= words for total in totals))]


def _words(point: Point) -> int:
    return len(_item(point).split())


def _list(points: Sequence[Point]) -> str:
    items = list(map(_item, points[:_POINTS]))
    if rest := points[_POINTS:]:
        items.append(f"- The run's summary has {len(rest):,} more.")
    return "\n".join(items)


def _item(point: Point) -> str:
    lines = [f"- **{_label(point.label)}:** {_text(point.text)}"]
    if point.before or point.after:
        lines.append(f"Before: {_text(point.before)}. After: {_text(point.after)}.")
    if point.name:
        reply = code(accepting_line(point.name[:_CHARACTERS]))
        lines.append(f"If this is meant, a maintainer can reply {reply}")
    return "\\\n  ".join(lines)


def _attached(attachment: Attachment) -> str:
    # GitLab may obey a line that starts with a slash even in a fence. The indent is not shown.
    block = textwrap.indent(fenced(attachment.text), " ", lambda _: True)
    return _folded(_label(attachment.title), block)


def _folded(title: str, markdown: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{markdown}\n\n</details>"


def _label(text: str) -> str:
    """Only words of letters are kept, since no code span protects inside HTML."""
    words = text[:_CHARACTERS].split()
    return " ".join(word for word in words if word.replace("-", "").isalpha()) or "Note"


def _text(text: str) -> str:
    return prose(text[:_CHARACTERS] + " …" * (len(text) > _CHARACTERS))
