"""Has a model write the patch, or word ours better, and tells it why a try was no proof."""

import asyncio
import itertools
import re
from collections.abc import Iterator, Sequence

from linehound.actors.messages import Allowance
from linehound.actors.shared.model import Caller
from linehound.errors import ModelError
from linehound.export.native.aims import Aim, Shown
from linehound.export.native.context import Context
from linehound.export.native.edits import Edit, Patch, Rejected, applied
from linehound.export.native.project import Project
from linehound.export.native.proof import ADDED_LINES, Proof
from linehound.phrases import Tell
from linehound.prompts import render
from linehound.runtime.llm.backends.base import Model, Request
from linehound.runtime.llm.quoting import QUOTED_CHARACTERS, diff_text, fit, input_text
from linehound.runtime.llm.replies import MAX_BLOCKS, Block, after_reasoning, blocks
from linehound.verdicts import Execution

CALLS = 5
_REPLY_TOKENS = 8192
_READS = 4
_REPLACEMENT = re.compile(
    r"^<{5,} *SEARCH *\r?\n(.*?)^={7} *\r?\n(.*?)^>{5,} *REPLACE *\r?$", re.MULTILINE | re.DOTALL
)


class Asker:
    """`draft` is the patch that was written with no model, if one was."""

    def __init__(
        self, project: Project, proof: Proof, aims: Sequence[Aim], draft: Patch | None, tell: Tell
    ) -> None:
        self._project, self._proof, self._aims, self._draft = project, proof, aims, draft
        self._shown = next((aim for aim in aims if isinstance(aim, Shown)), None)
        self._files = self._shown.choice.test.files if self._shown else {}
        self._tell, self._context = tell, Context(project, self._shown, proof.command or "", draft)

    def patch(self, model: Model) -> Patch:
        """Call it outside an event loop."""
        with asyncio.Runner() as loop:
            caller = loop.run(Caller.ready("the model", model, 0, Allowance()))
            shown, reply, problem = self._context.excerpts(), "", ""
            for number in range(1, CALLS + 1):
                self._tell(f"Asking the model for a patch, call {number} of at most {CALLS}")
                said = loop.run(self._ask(caller, shown, reply, problem))
                found = list(itertools.islice(blocks(said), MAX_BLOCKS))
                asked = [
                    row.strip() for b in found if b.tag == "read" for row in b.text.split("\n")
                ]
                shown |= {row: self._context.asked(row) for row in [*filter(None, asked)][:_READS]}
                try:
                    edits = [edit for block in found for edit in self._edits(block)]
                    if edits or not asked:
                        return self._proved_patch(edits)
                except Rejected as reason:
                    reply, problem = after_reasoning(said), str(reason)
                    self._tell(f"That was no proof. {problem.splitlines()[0]}")
        raise ModelError(
            f"In {CALLS} calls the model gave no patch that the project's tests prove. {problem}"
        )

    def _proved_patch(self, edits: list[Edit]) -> Patch:
        if not edits:
            raise Rejected("The reply has no complete `file` block.")
        aims = [each for aim in self._aims for each in aim.in_each_build]
        return self._proof.prove(aims, applied(self._project, edits))

    def _edits(self, block: Block) -> Iterator[Edit]:
        files = self._files
        if block.tag == "copy":
            for row in filter(str.strip, block.text.split("\n")):
                name, _, path = (part.strip() for part in row.partition(" -> "))
                if name not in files or not path:
                    raise Rejected(f"{row!r} is not NAME -> PATH for one of the test's files.")
                yield Edit(path, files[name])
        elif block.name and (pairs := _REPLACEMENT.findall(block.text)):
            yield from (Edit(block.name, _encoded(new), _encoded(old)) for old, new in pairs)
        elif block.name:
            yield Edit(block.name, _encoded(block.text))

    async def _ask(self, caller: Caller, shown: dict[str, str], reply: str, problem: str) -> str:
        subject, given = self._project.subject, self._shown
        system = render("native_system", good=self._aims[0].good.name, lines=ADDED_LINES)
        texts = {
            "message": subject.message,
            "diff": diff_text(subject.changes),
            "aims": "\n".join(dict.fromkeys(aim.bad.name for aim in self._aims)),
            "steps": given.choice.test.command_text if given else "",
            "right": _told(given.expected) if given else "",
            "wrong": _told(given.unexpected) if given else "",
            "draft": self._draft.text.decode(errors="replace") if self._draft else "",
            "listing": self._context.listing(),
            "reply": reply,
            "problem": problem,
        }
        own = {name: input_text(content) for name, content in self._files.items()}
        whole = [*texts.values(), *own.values(), *shown.values()]

        def write(characters: int) -> Request:
            fitted = iter(fit(whole, min(characters, QUOTED_CHARACTERS)))
            parts, files, tests = ({key: next(fitted) for key in d} for d in (texts, own, shown))
            user = render("native", **parts, files=files, tests=tests, command=self._proof.command)
            return Request(system=system, user=user, max_tokens=_REPLY_TOKENS)

        answer, _ = await caller.ask("generate", write)
        if answer.ending == "refused":
            raise ModelError(f"The model refused to write the test. {answer.text[:300]}".strip())
        return answer.text


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _told(run: Execution) -> str:
    streams = {"stdout": run.stdout.text, "stderr": run.stderr.text}
    said = (f"--- {name}\n{text}" for name, text in streams.items() if text)
    return "\n".join([run.failure_signature or run.ended_by, *said])
