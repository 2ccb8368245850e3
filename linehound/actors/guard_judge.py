"""The GuardJudge: asks a model what may run, and which differences are intended."""

import functools

from linehound import events
from linehound.actors.jobs import AssessJob, GuardJudgeJob, ScreenJob
from linehound.actors.messages import Brief, Result
from linehound.actors.shared.model import Caller, ModelActor, notices
from linehound.runtime.llm import opinions
from linehound.runtime.llm.backends.base import Model
from linehound.settings import Settings


class GuardJudge(ModelActor[GuardJudgeJob]):
    role = "judge"
    purposes = ("assess", "screen")

    def model_name(self, settings: Settings) -> str:
        return settings.judge

    def open(self, name: str, settings: Settings) -> Model:
        return opinions.CachedModel(super().open(name, settings))

    async def perform(self, job: GuardJudgeJob, brief: Brief, caller: Caller) -> Result:
        match job:
            case AssessJob():
                return await _assess(job, brief, caller)
            case ScreenJob():
                return await _screen(job, caller)


async def _assess(job: AssessJob, brief: Brief, caller: Caller) -> Result:
    if not job.trial.signature:
        return Result()
    test = brief.subject.completed(job.test)
    if job.trial.is_failure_of_calls:
        write = functools.partial(opinions.contract_request, job.trial, test)
        reply, call = await caller.ask(job.task_id, job.allowance, "assess", write)
        contract, reason = opinions.read_contract(reply)
        opinion = events.Assessed(job.trial.signature, "unsure", reason, contract)
        return Result(events=[call, opinion, *notices(reply)])
    write = functools.partial(opinions.assess_request, brief.subject, job.trial, test)
    reply, call = await caller.ask(job.task_id, job.allowance, "assess", write)
    intent, reason = opinions.read_assessment(reply)
    opinion = events.Assessed(signature=job.trial.signature, intent=intent, reason=reason)
    return Result(events=[call, opinion, *notices(reply)])


async def _screen(job: ScreenJob, caller: Caller) -> Result:
    task = job.task
    reply, call = await caller.ask(
        job.task_id,
        job.allowance,
        "screen",
        lambda _: opinions.screen_request(task.kind, task.text),
    )
    word = events.Screened(
        subject=task.subject,
        written_in=task.written_in,
        refusal=opinions.read_screening(reply),
        by="model",
    )
    return Result(events=[call, word, *notices(reply)])
