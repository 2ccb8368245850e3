"""What the judge is asked and how its answers are read. An opinion never proves a regression."""

import asyncio
import hashlib
import os
import re
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from typing import Literal, TypeVar, get_args

from msgspec import Struct
from msgspec.structs import replace

from linehound.events import Assessed, Contract, Intent, Severity
from linehound.phrases import shorten
from linehound.prompts import render
from linehound.runtime.llm import reading
from linehound.runtime.llm.backends.base import Model, ModelInfo, Reply, Request
from linehound.runtime.llm.quoting import fit, partings_text, sentence, test_text
from linehound.runtime.llm.replies import after_reasoning
from linehound.targets import Subject
from linehound.tests import INPUT, Test
from linehound.verdicts import Claim, Execution, Trial

INTENTS: tuple[Intent, ...] = get_args(Intent)
_SEVERITIES: tuple[Severity, ...] = get_args(Severity)
_CONTRACTS: dict[Intent, Contract] = {"misuse": "broken", "unsure": "unsure"}
# The answer is short, but a reasoning model's thoughts count against the limit too.
REPLY_TOKENS = 12_000
CACHED_REPLIES = 4096
_SCREENINGS = ("allow", "refuse")
_LEAD_IN, _PART_CHARACTERS = 200, 8000
_READ_KINDS = ("patch", "comment", "caller", "manual")
_SEVERITY = rf"(?:[\s,(*]+({'|'.join(_SEVERITIES)})(?: severity)?\)?(?=[*\s]*[:\u2013\u2014-]))?"
_SEPARATOR = r"""[*_`"']*\s*(?:[:.,]|[\u2013\u2014-](?=\s))?\**\s*"""
_NUMBERED = re.compile(
    rf"^\W*(?:case )?(\d{{1,2}})\W+({'|'.join(INTENTS)})\b{_SEVERITY}{_SEPARATOR}(.*)",
    re.IGNORECASE | re.MULTILINE | re.ASCII,
)

Word = TypeVar("Word", bound=str)


class Case(Struct, frozen=True):
    """A finding for the judge."""

    test: Test
    trial: Trial
    # The script that wrote the test, which tells what its bytes mean.
    script: str | None = None


def assess_request(subject: Subject, cases: Sequence[Case], characters: int) -> Request:
    """Ask whether the cases show faults of the commit, in about `characters`."""
    system = render("judge_assess_system")
    parts = [dict(_parts(case)) for case in cases]
    functions = reading.changed_functions(subject, ["after"])
    others = reading.background(subject, _READ_KINDS)

    def user(chapters: Sequence[tuple[str, str]], message: str, *texts: str) -> str:
        rest = iter(texts)
        shown = [list(zip(own, rest, strict=False)) for own in parts]
        return render("judge_assess", message=message, reading=chapters, cases=shown)

    quotes = [subject.message or "(no message)"]
    quotes += (shorten(text, _PART_CHARACTERS) for own in parts for text in own.values())
    titles = [(title, "-") for title in ("Diff", *functions, *others)]
    room = characters - len(system) - len(user(titles, *("-" for _ in quotes)))
    quotes = fit(quotes, 2 * room // 3)
    ran = [line for case in cases for line in case.trial.reached]
    diff, chapters = reading.fitted(subject, room - sum(map(len, quotes)), functions, others, ran)
    # A reply that is held to the choices is one line.
    choices = None if cases[1:] else INTENTS
    question = _question(system, user([("Diff", diff), *chapters], *quotes), choices)
    return replace(question, grades=_SEVERITIES)


def read_assessments(reply: Reply, cases: Sequence[Case]) -> list[Assessed]:
    """The last line for each case counts, since the judge may think aloud before it."""
    text = "" if reply.ending == "refused" else after_reasoning(reply.text)
    lines = {int(number): said for number, *said in _NUMBERED.findall(text)}
    if not (lines or cases[1:]) and (found := _opening(reply, INTENTS)):
        lines[1] = list(found.groups(""))
    opinions = []
    for number, case in enumerate(cases, 1):
        word, rated, reason = lines.get(number, ["unsure", "", "The judge gave no usable answer."])
        intent = _among(INTENTS, word)
        severity = _among(_SEVERITIES, rated or "medium") if intent == "suspicious" else None
        contract = _CONTRACTS.get(intent, "kept") if case.trial.is_failure_of_calls else None
        signature = case.trial.signature or ""
        opinions.append(Assessed(signature, intent, sentence(reason), contract, severity))
    return opinions


def screen_request(kind: Literal["command", "script", "queries", "program"], text: str) -> Request:
    """`text` is never cut: what the judge has not seen, it has not screened."""
    system = render("judge_screen_system", kind=kind)
    return _question(system, render("judge_screen", text=text), _SCREENINGS)


def read_screening(reply: Reply) -> str | None:
    """The reason for a refusal. Whatever is not a clear "allow" is one."""
    if not (found := _opening(reply, _SCREENINGS)):
        return "The guard gave no usable answer."
    return None if found[1].lower() == "allow" else sentence(found[3])


class CachedModel:
    """Answers identical requests once. A repeat has no tokens and no cost; a fault is not kept."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._replies: OrderedDict[bytes, Reply] = OrderedDict()
        self._asking: dict[bytes, asyncio.Event] = {}

    async def describe(self) -> ModelInfo:
        return await self._model.describe()

    def count_tokens(self, text: str) -> int:
        return self._model.count_tokens(text)

    async def complete(self, request: Request) -> Reply:
        key = hashlib.sha256(ascii(replace(request, patience=0)).encode()).digest()
        # If the first asker fails or is cancelled, the next in line asks, and pays.
        while key in self._asking:
            await self._asking[key].wait()
        if key in self._replies:
            self._replies.move_to_end(key)
            reply = self._replies[key]
            return replace(reply, prompt_tokens=0, cached_tokens=0, reply_tokens=0, cost=0.0)
        self._asking[key] = asyncio.Event()
        try:
            reply = self._replies[key] = await self._model.complete(request)
        finally:
            self._asking.pop(key).set()
        if len(self._replies) > CACHED_REPLIES:
            self._replies.popitem(last=False)
        return reply


def _question(system: str, user: str, choices: tuple[str, ...] | None) -> Request:
    return Request(system=system, user=user, max_tokens=REPLY_TOKENS, seed=1, choices=choices)


def _opening(reply: Reply, words: tuple[str, ...]) -> re.Match[str] | None:
    """Only a word that opens the reply counts: a later one may be negated, or quote the data."""
    opening = rf"\W*(?:(?:answer|verdict)\W+)?({'|'.join(words)})\b{_SEVERITY}{_SEPARATOR}(.*)"
    found = re.match(opening, after_reasoning(reply.text), re.IGNORECASE | re.DOTALL | re.ASCII)
    return None if reply.ending == "refused" else found


def _among(words: tuple[Word, ...], said: str) -> Word:
    return next(word for word in words if word == said.lower())


def _parts(case: Case) -> Iterator[tuple[str, str]]:
    """What the judge is shown of a case, as pairs of a title and a text."""
    trial = case.trial
    if trial.claim:
        yield from _claim_parts(trial.claim)
    if case.test.is_input:
        yield f"The command, in which {INPUT} is the input", case.test.command_text
    yield "The input" if case.test.is_input else "The test", test_text(case.test)
    if case.script:
        yield "The script that wrote it, perhaps among others", case.script
    if trial.calls:
        yield "The functions that it calls", "\n\n".join(trial.calls.values())
    sides = sorted(trial.sides.items(), reverse=True)
    yield "How it ended", "\n".join(f"{side} the commit: {_ending(run)}" for side, run in sides)
    if trial.failure and trial.failure.report:
        yield f"The failure {trial.failing_side} the commit", trial.failure.report
    if "before" in trial.sides:
        yield from _outputs(trial.sides["before"], trial.sides["after"])


def _claim_parts(claim: Claim) -> Iterator[tuple[str, str]]:
    yield "The reviewer's claim of what should stay true", claim.statement
    if claim.grounds:
        yield "Its grounds", claim.grounds
    for number, quote in enumerate(claim.quotes, 1):
        found = "found as shown below it" if quote.place else "NOT found in the repository"
        where = f"\n--- {quote.place}\n{quote.context}" * bool(quote.place)
        yield f"Its quotation {number}, {found}", quote.text + where


def _outputs(before: Execution, after: Execution) -> Iterator[tuple[str, str]]:
    if after.partings:
        yield "Where the runs first part (- before, + after)", partings_text(after)
    for name, old, new in (
        ("stdout", before.stdout.text, after.stdout.text),
        ("stderr", before.stderr.text, after.stderr.text),
    ):
        if old != new:
            # A long common beginning would push the difference out of the prompt.
            common = len(os.path.commonprefix([old, new]))  # noqa: RUF071
            skipped = common - _LEAD_IN if common > 3 * _LEAD_IN else 0
            mark = "[the same up to here]" if skipped else ""
            yield f"{name} before the commit", mark + old[skipped:]
            yield f"{name} after the commit", mark + new[skipped:]
        elif old:
            yield f"{name} on both sides", old
    if names := sorted({name for name, _ in before.files.items() ^ after.files.items()}):
        yield "Written files", "\n".join(_file_change(name, before, after) for name in names)


def _file_change(name: str, before: Execution, after: Execution) -> str:
    if name in before.files and name in after.files:
        return f"{name}: the content differs"
    return f"{name}: written only {'before' if name in before.files else 'after'} the commit"


def _ending(run: Execution) -> str:
    if not run.failure:
        return run.ended_by
    remark = run.failure.excuse or run.failure.doubt
    return run.failure.signature + f" (this proves no regression: {remark})" * bool(remark)
