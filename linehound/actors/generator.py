"""The Generator: writes the prompt, calls the model, and turns its reply into events."""

from msgspec.structs import replace

from linehound import events
from linehound.actors.jobs import GenerateJob
from linehound.actors.messages import Brief, Result
from linehound.actors.shared.model import REPLY_TOKENS, Caller, ModelActor
from linehound.actors.shared.written import Intake
from linehound.prompts import render
from linehound.runtime.llm import tools
from linehound.runtime.llm.backends.base import Exchange, Reply, Request, Tool
from linehound.runtime.llm.briefing import compose
from linehound.runtime.llm.quoting import sentence
from linehound.runtime.llm.replies import Proposal, after_reasoning, read_reply
from linehound.settings import Settings
from linehound.tasks import AskQueries, Generate
from linehound.tests import INPUT

_NO_BLOCK = "The reply held no closed, fenced block of the kind that was asked for."
_BAD_ENDINGS = {
    "cut-off": "The reply was cut off before a block was closed. Keep it shorter.",
    "lost": "The reply did not arrive. Write another, with valid JSON in any tool call.",
}
_ONLY_QUERIES = "Only queries were asked for, so no test or look-up of this reply was run."
# In a smaller window, the descriptions of the tools would crowd out the code.
_WINDOW_FOR_TOOLS = 8192


class Generator(ModelActor[GenerateJob]):
    role = "generator"
    purposes = ("generate", "queries")

    def chosen(self, settings: Settings) -> tuple[str, str | None]:
        return settings.model, settings.api_base

    async def perform(self, job: GenerateJob, brief: Brief, caller: Caller) -> Result:
        purpose: events.Purpose = "generate" if isinstance(job.task, Generate) else "queries"
        writer, asked = _Writer(job, brief, caller), None
        if job.thread:
            last = job.thread[-1]
            known = last.prompt_tokens + (last.reply_tokens if last.thoughts else 0)
            asked = await caller.go_on(purpose, writer.sequel, known)
        reply, call = asked or await caller.ask(purpose, writer.opening)
        if asked:
            call = replace(call, follows=job.thread[-1].task_id)
        elif writer.is_hound:
            call = replace(call, system_length=writer.system_length)

        result = Result()
        if reply.ending != "refused":
            result, problems = _accept(reply, job, brief, writer.tools)
            call = replace(call, problem=" ".join(problems) or None)
        result.events.insert(0, call)
        if writer.diff_was_cut:
            text = f"The diff is too large for {caller.name}, which saw only a part of it."
            result.events.append(events.Notice(text=text))
        result.events += self.consequences_of(reply, brief.settings)
        return result


class _Writer:
    """Writes a job's requests, each for a given number of characters."""

    def __init__(self, job: GenerateJob, brief: Brief, caller: Caller) -> None:
        self._job, self._subject, self._settings = job, brief.subject, brief.settings
        self.is_hound = _is_hound(job.task)
        can_call = caller.info.has_tools and caller.info.context_window >= _WINDOW_FOR_TOOLS
        is_talk = self.is_hound or bool(job.thread)
        self.tools = tools.offered(brief.subject, brief.settings) if can_call and is_talk else ()
        # These two describe the last request that `opening` wrote.
        self.diff_was_cut, self.system_length = False, 0

    def opening(self, characters: int) -> Request:
        task = replace(self._job.task, follows=None)
        prompt = compose(task, self._job.briefing, self._subject, self._settings, characters)
        system = prompt.system
        if self.is_hound:
            is_review = self._subject.is_reviewed(self._settings.goal)
            system += "\n" + render("conversation", has_tools=bool(self.tools), is_review=is_review)
        self.diff_was_cut, self.system_length = prompt.diff_was_cut, len(system)
        return self._request(system, (), prompt.user)

    def sequel(self, characters: int) -> Request:
        """The earlier messages come from the log, and so stay the same to the byte."""
        job, first = self._job, self._job.thread[0]
        system = first.prompt[: first.system_length]
        asked = [first.prompt[len(system) :].lstrip("\n"), *(c.prompt for c in job.thread[1:])]
        earlier = tuple(
            Exchange(text, after_reasoning(call.reply), call.tool_calls, call.thoughts)
            for text, call in zip(asked, job.thread, strict=True)
        )
        prompt = compose(job.task, job.news, self._subject, self._settings, characters)
        return self._request(system, earlier, prompt.user)

    def _request(self, system: str, earlier: tuple[Exchange, ...], user: str) -> Request:
        settings, is_talk = self._settings, self.is_hound or bool(earlier)
        return Request(
            system=system,
            earlier=earlier,
            user=user,
            tools=self.tools if is_talk else (),
            may_go_on=is_talk,
            max_tokens=REPLY_TOKENS,
            temperature=settings.temperature,
            reasoning_effort=settings.reasoning_effort,
            seed=(settings.seed * 1009 + self._job.task_id) % (1 << 31),
        )


def _is_hound(task: Generate | AskQueries) -> bool:
    return isinstance(task, Generate) and task.style == "hound"


def _accept(
    reply: Reply, job: GenerateJob, brief: Brief, offered: tuple[Tool, ...]
) -> tuple[Result, list[str]]:
    """Returns the reply's events and its problems. The guard's rules apply here."""
    settings, task, task_id, result = brief.settings, job.task, job.task_id, Result()
    called, problems = tools.read_calls(reply.calls, offered)
    has_tests, api = settings.model_chooses_command, brief.subject.api
    proposal = read_reply(reply.text, settings.suffix, has_tests=has_tests, api=api, called=called)
    is_hound = _is_hound(task)
    may_query = isinstance(task, AskQueries) or (is_hound and tools.may_query(settings))
    if proposal.queries and may_query:
        result.events.append(events.QueriesProposed(task_id, tuple(proposal.queries)))
    if proposal.questions and is_hound and settings.uses("look-ups"):
        result.events.append(events.QuestionsAsked(task_id, tuple(proposal.questions)))
    # A claim's test may not compile, or be refuted, and its writer has to hear of that.
    has_claims = any(candidate.claim for candidate in proposal.candidates)
    if proposal.stop is not None and (is_hound or job.thread) and not has_claims:
        opinion = sentence(proposal.stop)
        reason = "the model sees no way further"
        result.events.append(events.ModelSpent(reason, ("generator",), opinion=opinion))
    if isinstance(task, Generate):
        problems += _add_all(proposal, task, task_id, brief, result)
    elif job.thread and (proposal.candidates or proposal.questions):
        problems.append(_ONLY_QUERIES)
    if not result.events and (reply.ending in _BAD_ENDINGS or not problems):
        problems.append(_BAD_ENDINGS.get(reply.ending, _NO_BLOCK))
    return result, problems + proposal.left_out * is_hound


def _add_all(
    proposal: Proposal, task: Generate, task_id: int, brief: Brief, result: Result
) -> list[str]:
    # A few more than were asked for are welcome, except where the method says one.
    most = 1 if task.candidates == 1 else 2 * task.candidates
    distinct = list(dict.fromkeys(proposal.candidates))
    intake = Intake(brief, task_id, result)
    for number, candidate in enumerate(distinct[:most]):
        command = candidate.command if brief.settings.model_chooses_command else None
        text, files = candidate.text, dict(candidate.files)
        with intake.screening(number):
            if candidate.is_script and text is not None:
                intake.add_script(number, text, command, files, candidate.claim)
            else:
                files |= {} if text is None else {INPUT: text}
                encoded = {name: content.encode() for name, content in files.items()}
                place = proposal.candidates.index(candidate) + 1
                intake.add_test(command, encoded, place, candidate.claim)
    return [f"Only the first {most} tests were tried."] * (1 < most < len(distinct))
