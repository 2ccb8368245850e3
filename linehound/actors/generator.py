"""The Generator: writes the prompt, calls the model, and turns its reply into events."""

from msgspec.structs import replace

from linehound import events
from linehound.actors.jobs import GenerateJob
from linehound.actors.messages import Brief, Result
from linehound.actors.shared.model import REPLY_TOKENS, Caller, ModelActor, Purpose, notices
from linehound.runtime.llm.backends.base import Reply, Request
from linehound.runtime.llm.briefing import compose
from linehound.runtime.llm.proposals import check_script, test_of
from linehound.runtime.llm.replies import Candidate, read_reply
from linehound.settings import Settings
from linehound.tasks import AskQueries, Generate
from linehound.tests import INPUT, BadTest

_NO_BLOCK = {
    "complete": "The reply held no closed, fenced block of the kind that was asked for.",
    "cut-off": "The reply was cut off before a block was closed. Keep it shorter.",
    "refused": "The model declined to answer.",
}


class Generator(ModelActor[GenerateJob]):
    role = "generator"
    purposes = ("generate", "queries")

    def model_name(self, settings: Settings) -> str:
        return settings.model

    async def perform(self, job: GenerateJob, brief: Brief, caller: Caller) -> Result:
        task, settings, is_cut = job.task, brief.settings, False

        def write(characters: int) -> Request:
            nonlocal is_cut
            prompt = compose(task, job.briefing, brief.subject, settings, characters)
            is_cut = prompt.diff_was_cut
            return Request(
                system=prompt.system,
                user=prompt.user,
                max_tokens=REPLY_TOKENS,
                temperature=settings.temperature,
                seed=(settings.seed * 1009 + job.task_id) % (1 << 31),
            )

        purpose: Purpose = "generate" if isinstance(task, Generate) else "queries"
        reply, call = await caller.ask(job.task_id, job.allowance, purpose, write)
        result, problem = _accept(reply, task, job.task_id, brief)
        result.events.insert(0, replace(call, problem=problem))
        if is_cut:
            text = f"The diff is too large for {caller.name}, which saw only a part of it."
            result.events.append(events.Notice(text=text))
        result.events += notices(reply)
        return result


def _accept(
    reply: Reply, task: Generate | AskQueries, task_id: int, brief: Brief
) -> tuple[Result, str | None]:
    """The events, and why the reply is unusable if it is. The guard's rules apply here."""
    settings = brief.settings
    is_hound = isinstance(task, Generate) and task.style == "hound"
    proposal = read_reply(
        reply.text, settings.suffix, has_tests=settings.model_chooses_command, api=brief.subject.api
    )
    result = Result()
    may_query = (
        is_hound and settings.uses("debugger") and settings.feedback and not settings.model_guard
    )
    if proposal.queries and (isinstance(task, AskQueries) or may_query):
        result.events.append(
            events.QueriesProposed(task_id=task_id, queries=tuple(proposal.queries))
        )
    if isinstance(task, AskQueries):
        return result, None if proposal.queries else _NO_BLOCK[reply.ending]
    if proposal.questions and is_hound and settings.uses("look-ups"):
        result.events.append(
            events.QuestionsAsked(task_id=task_id, questions=tuple(proposal.questions))
        )

    # A few more than were asked for are welcome, except where the method says one.
    most = 1 if task.candidates == 1 else 2 * task.candidates
    for number, candidate in enumerate(list(dict.fromkeys(proposal.candidates))[:most]):
        name = f"{task_id}-{number}"
        try:
            _add(candidate, name, task_id, brief, result)
        except BadTest as refusal:
            result.events.append(
                events.Screened(subject=name, written_in=task_id, refusal=str(refusal), by="rules")
            )
    return result, None if proposal.candidates else _NO_BLOCK[reply.ending]


def _add(candidate: Candidate, name: str, task_id: int, brief: Brief, result: Result) -> None:
    subject, settings = brief.subject, brief.settings
    command = candidate.command if settings.model_chooses_command else None
    if candidate.is_script and candidate.text is not None:
        script = events.ScriptAdded(name, task_id, candidate.text, command, dict(candidate.files))
        check_script(script, subject)
        result.events.append(script)
        return
    files = {file: text.encode() for file, text in candidate.files}
    if candidate.text is not None:
        files[INPUT] = candidate.text.encode()
    result.add(test_of(command, files, subject, settings), settings.command, "model", task_id)
