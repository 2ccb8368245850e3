"""Reads a model's reply: its fenced blocks are claims, tests, scripts and questions."""

import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from linehound.runtime.llm.quoting import REASON_CHARACTERS, sentence
from linehound.targets import Api
from linehound.tasks import MAX_QUERIES, Query
from linehound.tests import INPUT, has_main, is_harness, source_name
from linehound.verdicts import Claim, Quote

MAX_QUESTIONS = 6
QUESTION_FORMS = (
    "definition NAME, callers NAME, search TEXT, lines FILE:FIRST-LAST or diff FILE[:LINE]; with "
    "`before` in front, of the commit's parent"
)
# Far more than a prompt asks for. Each may cost a pass over the reply, and a model can loop.
MAX_BLOCKS = 100

_FENCE = re.compile(r"( {0,8})(`{3,}+|~{3,}+)[ \t]*+([^`\r\n]*+)\r?\n?")
# What a model quotes in passing. Such a block is an input only if the reply has no other.
_QUOTATIONS = {"c", "cpp", "c++", "diff", "patch", "sh", "bash", "shell", "console", "output"}
_SOURCES, _LANGUAGES = ("program", "harness"), ("c", "cpp", "c++")
_REQUESTS = ("lookup", "queries", "stop")
_TAGS = ("claim", "input", "generator", "command", "file", *_SOURCES, *_REQUESTS)
_CXX = re.compile(r'#\s*include\s*<\w+>|\bstd::|^extern "C" int', re.MULTILINE)
_WRITES = re.compile(r"\bopen\(.{0,300}['\"]w|\.write(_bytes|_text)?\(")
_FILE = re.compile(r"""file[\s:]+(['"]?)(.+)\1""", re.IGNORECASE)
_CLAIM_PART = re.compile(r"^[ \t*-]*(claim|grounds?|quote)\**:\**", re.IGNORECASE | re.MULTILINE)
_MAX_QUOTES = 3
_QUERY = re.compile(r"(?:[-*]\s+|\d+[.)]\s+)?(.+?:\d+|\S+)\s+(?:[|:]\s+)?(\S.*)")


class Block(NamedTuple):
    tag: str
    text: str
    # Only a `file` block has a name.
    name: str = ""
    # The last claim that came before the block.
    claim: Claim | None = None


class Candidate(NamedTuple):
    # An input or a script. None for a test of named files alone, or of none.
    text: str | None
    is_script: bool
    command: str | None
    files: tuple[tuple[str, str], ...] = ()
    claim: Claim | None = None


@dataclass
class Proposal:
    candidates: list[Candidate] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    queries: list[Query] = field(default_factory=list)
    # Why the model wants to try no further.
    stop: str | None = None
    # In words for the model.
    left_out: list[str] = field(default_factory=list)


def read_reply(
    reply: str,
    suffix: str = "",
    *,
    has_tests: bool = False,
    api: Api | None = None,
    called: Sequence[list[Block]] = (),
) -> Proposal:
    """Unless it `has_tests`, a named file is an input like any other. Programs need an `api`.

    `called` is what the reply's tool calls stand for. Each group in it is read by itself.
    """
    written = list(itertools.islice(blocks(reply), MAX_BLOCKS))
    if called:
        # Beside a call, a block of any other kind is a quotation.
        written = [block for block in written if block.tag in _TAGS]
    proposal = Proposal()
    for found in (written, *called):
        _read(found, proposal, suffix, has_tests, api)
    for noun, asked, most in (
        ("look-ups", proposal.questions, MAX_QUESTIONS),
        ("queries", proposal.queries, MAX_QUERIES),
    ):
        if asked[most:]:
            del asked[most:]
            proposal.left_out.append(f"Only the first {most} {noun} were answered.")
    return proposal


def claim_of(statement: str, grounds: str = "", quotes: Iterable[str] = ()) -> Claim | None:
    """Each text is made one line, as a report needs it."""
    if not statement.strip():
        return None
    cited = [Quote(sentence(text).strip('"')) for text in quotes if text.strip()]
    why = grounds.strip() and sentence(grounds, 2 * REASON_CHARACTERS)
    return Claim(sentence(statement), why, tuple(cited[:_MAX_QUOTES]))


def _with_claims(found: list[Block]) -> Iterator[Block]:
    """The other blocks, each with its claim."""
    claim = None
    for block in found:
        if block.tag != "claim":
            yield block._replace(claim=claim)
            continue
        opening, *rest = _CLAIM_PART.split(block.text)
        parts: dict[str, list[str]] = {"claim": [opening], "ground": [], "quote": []}
        for label, text in zip(rest[::2], rest[1::2], strict=True):
            parts[label.lower().removesuffix("s")].append(text)
        claim = claim_of(" ".join(parts["claim"]), " ".join(parts["ground"]), parts["quote"])


def _read(
    found: list[Block], proposal: Proposal, suffix: str, has_tests: bool, api: Api | None
) -> None:
    if api:
        found = [part for block in found for part in _as_test(block, api)]
    found = list(_with_claims(found))
    if not has_tests:
        found = [block._replace(name="") for block in found]
    # What a model quotes when it asks a question or stops is not meant to run.
    is_asking = any(block.tag in _REQUESTS for block in found)
    others = [block for block in found if block.tag not in ("command", *_REQUESTS)]
    wanted = (
        [block for block in found if block.tag in ("input", "generator") or block.name]
        or [block for block in others if block.tag not in _QUOTATIONS or f".{block.tag}" == suffix]
        or ([] if is_asking else others)
    )
    commands = [block for block in found if block.tag == "command"]
    # A command goes with the blocks after it; those before the first command get that one.
    groups: list[list[Block]] = [[]]
    for block in found:
        rows = [row.strip() for row in block.text.split("\n") if row.strip()]
        if block.tag == "command":
            groups.append([])
        elif block.tag == "lookup":
            proposal.questions += rows
        elif block.tag == "queries":
            proposal.queries += [Query(q[1], q[2]) for row in rows if (q := _QUERY.fullmatch(row))]
        elif block.tag == "stop":
            proposal.stop = block.text
        elif block in wanted or _is_script(block, suffix):
            groups[-1].append(block)
    groups[:2] = [list(itertools.chain(*groups[:2]))]
    earlier: dict[str, str] = {}
    for command, group in itertools.zip_longest(commands, groups):
        if group or (has_tests and command and command.text.strip() and INPUT not in command.text):
            proposal.candidates += _candidates(command, group, earlier, suffix)
        earlier |= {block.name: block.text for block in group if block.name}


def _as_test(block: Block, api: Api) -> list[Block]:
    """A program or a harness is a command that names a source, and that source."""
    is_fed = is_harness(block.text.encode(errors="replace"))
    is_whole = is_fed or has_main(block.text.encode(errors="replace"))
    if block.tag not in _SOURCES and not (block.tag in _LANGUAGES and is_whole):
        return [block]
    is_cxx = api.is_cxx or block.tag in ("cpp", "c++") or _CXX.search(block.text)
    name = source_name(bool(is_cxx), is_fed)
    return [
        Block("command", f"{name} {INPUT}" if is_fed else name),
        Block("file", block.text, name),
    ]


def _candidates(
    opening: Block | None, group: list[Block], earlier: dict[str, str], suffix: str
) -> Iterator[Candidate]:
    """A command may name an earlier test's files. A file that comes again begins another test."""
    command = opening.text.strip() if opening else None
    words = re.split(r"[\s<=]+|(?<=\s)\./", command or "")
    quoted = re.findall(r"""['"](.+?)['"]""", command or "")
    versions = [{name: text for name, text in earlier.items() if name in (*words, *quoted)}]
    claims, own = [opening.claim if opening else None], set[str]()
    for block in (block for block in group if block.name):
        if block.name in own:
            versions.append(dict(versions[-1]))
            claims.append(None)
            own.clear()
        claims[-1] = block.claim
        own.add(block.name)
        versions[-1][block.name] = block.text
    unnamed = [block for block in group if not block.name]
    for files, claim in zip(versions, claims, strict=True):
        named = tuple(files.items())
        if not unnamed:
            yield Candidate(None, False, command, named, claim)
        for block in unnamed:
            yield Candidate(block.text, _is_script(block, suffix), command, named, block.claim)


def blocks(reply: str) -> Iterator[Block]:
    """Closed blocks outside the model's reasoning, byte for byte, with their last line end."""
    lines = io.StringIO(after_reasoning(reply)).readlines()
    at = 0
    while at < len(lines):
        opening = _FENCE.fullmatch(lines[at])
        at += 1
        if opening and (end := _closing(lines, at, opening[2])) is not None:
            # As in Markdown, an indented fence indents its content.
            text = "".join(line.removeprefix(opening[1]) for line in lines[at:end])
            tags = re.split(r"[\s:]+", opening[3].lower())
            if named := _FILE.fullmatch(opening[3].strip()):
                yield Block("file", text, named[2].removeprefix("./"))
            else:
                kinds = (kind for kind in ("generator", *_SOURCES) if kind in tags)
                yield Block(next(kinds, tags[0]), text)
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
