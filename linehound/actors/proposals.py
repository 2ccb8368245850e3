"""Turns a Generator's reply into events. Nothing gets past here that the guard's rules refuse."""

from linehound import events
from linehound.actors.messages import Brief, Result
from linehound.errors import UsageError
from linehound.events import content_id
from linehound.runtime.build.built import matching_programs
from linehound.runtime.execute.command import Command
from linehound.runtime.llm.backends.base import Reply
from linehound.runtime.llm.guard import command_refusal, script_refusal
from linehound.runtime.llm.replies import Candidate, read_reply
from linehound.settings import MAX_INPUT_BYTES
from linehound.tasks import AskQueries, Generate

_NO_BLOCK = {
    "complete": "The reply held no closed, fenced block of the kind that was asked for.",
    "cut-off": "The reply was cut off before a block was closed. Keep it shorter.",
    "refused": "The model declined to answer.",
}


def accept(
    reply: Reply, task: Generate | AskQueries, task_id: int, brief: Brief
) -> tuple[Result, str | None]:
    """The events, and why the reply is unusable if it is."""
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
            input_id = content_id(content, command)
            result.contents[input_id] = content
            result.events.append(
                events.InputAdded(
                    id=input_id, origin="model", size=len(content), task_id=task_id, command=command
                )
            )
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
            matches = matching_programs(Command.parse(command).program, version.programs)
        except UsageError as error:
            return str(error)
        if len(matches) != 1:
            return f"Name the program by its path: {' or '.join(matches or version.programs[:20])}."
    return None
