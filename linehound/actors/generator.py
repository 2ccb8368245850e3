"""The Generator: writes the prompt, calls the model, and turns its reply into events."""

from msgspec.structs import replace

from linehound import events
from linehound.actors.jobs import GenerateJob
from linehound.actors.messages import Brief, Input, Result
from linehound.actors.shared.model import REPLY_TOKENS, Caller, ModelActor, Purpose, notices
from linehound.errors import UsageError
from linehound.runtime.build.built import matching_programs
from linehound.runtime.llm.backends.base import Reply, Request
from linehound.runtime.llm.briefing import compose
from linehound.runtime.llm.guard import command_refusal, script_refusal
from linehound.runtime.llm.replies import Candidate, read_reply
from linehound.settings import MAX_INPUT_BYTES, Settings
from linehound.tasks import AskQueries, Generate
from linehound.tests import Command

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
    proposal = read_reply(reply.text, settings.suffix)
    result = Result()
    is_hound = isinstance(task, Generate) and task.style == "hound"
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
        command = candidate.command if settings.model_command else None
        content, name = candidate.text.encode(), f"{task_id}-{number}"
        if refusal := _refusal(candidate, command, brief):
            result.events.append(
                events.Screened(subject=name, written_in=task_id, refusal=refusal, by="rules")
            )
        elif candidate.is_script:
            result.events.append(
                events.ScriptAdded(id=name, task_id=task_id, source=candidate.text, command=command)
            )
        else:
            result.add(Input(content, command), "model", task_id)
    return result, None if proposal.candidates else _NO_BLOCK[reply.ending]


def _refusal(candidate: Candidate, command: str | None, brief: Brief) -> str | None:
    if len(candidate.text.encode()) > MAX_INPUT_BYTES:
        return f"An input may have at most {MAX_INPUT_BYTES} bytes."
    if command is None and not brief.settings.run:
        return "The input came with no `command` block."
    if refusal := command is not None and _command_refusal(command, brief):
        return refusal
    return script_refusal(candidate.text) if candidate.is_script else None


def _command_refusal(command: str, brief: Brief) -> str | None:
    for version in brief.subject.sides.values():
        if refusal := command_refusal(command, version.programs):
            return refusal
        try:
            matches = matching_programs(Command.for_inputs(command).program, version.programs)
        except UsageError as error:
            return str(error)
        if len(matches) != 1:
            return f"Name the program by its path: {' or '.join(matches or version.programs[:20])}."
    return None
