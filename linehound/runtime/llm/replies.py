"""Reads a model's reply: its fenced blocks are inputs, scripts, commands and questions."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from linehound.tasks import MAX_QUERIES, Query

MAX_QUESTIONS = 6
# Far more than a prompt asks for. Each may cost a pass over the reply, and a model can loop.
MAX_BLOCKS = 100

_FENCE = re.compile(r"( {0,8})(`{3,}+|~{3,}+)[ \t]*+([^`\r\n]*+)\r?\n?")
# What a model quotes in passing. Such a block is an input only if the reply has no other.
_QUOTATIONS = {"c", "cpp", "c++", "diff", "patch", "sh", "bash", "shell", "console", "output"}
_WRITES = re.compile(r"\bopen\(.{0,300}['\"]w|\.write(_bytes|_text)?\(")
_QUERY = re.compile(r"(?:[-*]\s+|\d+[.)]\s+)?(.+?:\d+|\S+)\s+(?:[|:]\s+)?(\S.*)")


class Block(NamedTuple):
    tag: str
    text: str


class Candidate(NamedTuple):
    text: str
    is_script: bool
    command: str | None


@dataclass
class Proposal:
    candidates: list[Candidate] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    queries: list[Query] = field(default_factory=list)


def read_reply(reply: str, suffix: str = "") -> Proposal:
    found = list(itertools.islice(blocks(reply), MAX_BLOCKS))
    special = ("command", "lookup", "queries")
    wanted = (
        [b for b in found if b.tag in ("input", "generator")]
        or [
            b
            for b in found
            if b.tag not in special and (b.tag not in _QUOTATIONS or f".{b.tag}" == suffix)
        ]
        or [b for b in found if b.tag not in special]
    )
    commands = [block.text.strip() for block in found if block.tag == "command"]
    proposal = Proposal()
    # A command goes with the inputs after it; those before the first command get that one.
    command = commands[0] if commands else None
    for block in found:
        rows = [row.strip() for row in block.text.split("\n") if row.strip()]
        if block.tag == "command":
            command = block.text.strip()
        elif block.tag == "lookup":
            proposal.questions += rows
        elif block.tag == "queries":
            proposal.queries += [Query(q[1], q[2]) for row in rows if (q := _QUERY.fullmatch(row))]
        elif block in wanted or _is_script(block, suffix):
            proposal.candidates.append(Candidate(block.text, _is_script(block, suffix), command))
    del proposal.questions[MAX_QUESTIONS:], proposal.queries[MAX_QUERIES:]
    return proposal


def blocks(reply: str) -> Iterator[Block]:
    """Closed blocks outside the model's reasoning, byte for byte, with their last line end."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", after_reasoning(reply))
    at = 0
    while at < len(lines):
        opening = _FENCE.fullmatch(lines[at])
        at += 1
        if opening and (end := _closing(lines, at, opening[2])) is not None:
            # As in Markdown, an indented fence indents its content.
            text = "".join(line.removeprefix(opening[1]) for line in lines[at:end])
            tags = re.split(r"[\s:]+", opening[3].lower())
            yield Block("generator" if "generator" in tags else tags[0], text)
            at = end + 1
        elif opening:
            return


def prose(reply: str) -> str:
    """What the model said around its blocks."""
    return re.sub(r"(?ms)^ *(`{3,}).*?^ *\1\s*$\n?", "", after_reasoning(reply)).strip()


def _closing(lines: list[str], start: int, fence: str) -> int | None:
    """A model often nests a tagged fence in one of the same length, so those are paired up."""
    depth, first = 0, None
    for at in range(start, len(lines)):
        found = _FENCE.fullmatch(lines[at])
        if not found or not found[2].startswith(fence):
            continue
        if found[3]:
            depth += 1
        elif depth:
            depth, first = depth - 1, at if first is None else first
        else:
            return at
    return first


def after_reasoning(reply: str) -> str:
    """Tags count only where a model puts them: an input may well hold such a tag itself."""
    closing = re.search(r"</think(?:ing)?>", reply)
    if re.match(r"\s*<think(?:ing)?>", reply):
        return reply[closing.end() :] if closing else ""
    # Some chat templates open the tag themselves.
    if closing and not _is_in_block(reply[: closing.start()]):
        return reply[closing.end() :]
    return reply


def _is_in_block(beginning: str) -> bool:
    fence = ""
    for found in filter(None, map(_FENCE.fullmatch, beginning.split("\n")[:-1])):
        if not fence:
            fence = found[2]
        elif found[2].startswith(fence) and not found[3]:
            fence = ""
    return bool(fence)


def _is_script(block: Block, suffix: str) -> bool:
    is_python = block.tag in ("python", "py", "python3") and suffix != ".py"
    return block.tag == "generator" or (is_python and bool(_WRITES.search(block.text)))
