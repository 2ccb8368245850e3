"""The GuardJudge: asks a model what may run, and which findings are faults of the commit."""

from msgspec.structs import replace

from linehound import events
from linehound.actors.jobs import AssessJob, GuardJudgeJob, ScreenJob
from linehound.actors.messages import Brief, Result
from linehound.actors.shared.model import Caller, ModelActor
from linehound.runtime.llm import opinions
from linehound.runtime.llm.backends.base import Model, Reply, Request
from linehound.settings import Settings


class GuardJudge(ModelActor[GuardJudgeJob]):
    role = "judge"
    purposes = ("assess", "screen")

    def chosen(self, settings: Settings) -> tuple[str, str | None]:
        """Another provider's key must not go to the Generator's endpoint."""
        is_same = settings.judge.partition("/")[0] == settings.model.partition("/")[0]
        return settings.judge, settings.judge_api_base or (settings.api_base if is_same else None)

    def open(self, settings: Settings) -> Model:
        return opinions.CachedModel(super().open(settings))

    async def perform(self, job: GuardJudgeJob, brief: Brief, caller: Caller) -> Result:
        match job:
            case AssessJob() if not job.cases:
                return Result()
            case AssessJob():
                reply, said = await _assess(job, brief, caller)
            case ScreenJob():
                reply, said = await _screen(job, brief, caller)
        return Result(events=[*said, *self.consequences_of(reply, brief.settings)])


async def _assess(job: AssessJob, brief: Brief, caller: Caller) -> tuple[Reply, list[events.Event]]:
    message = brief.settings.own_message or brief.subject.message
    subject = replace(brief.subject, message=message)

    def write(characters: int) -> Request:
        return _with_effort(opinions.assess_request(subject, job.cases, characters), brief)

    reply, call = await caller.ask("assess", write)
    return reply, [call, *opinions.read_assessments(reply, job.cases)]


async def _screen(job: ScreenJob, brief: Brief, caller: Caller) -> tuple[Reply, list[events.Event]]:
    task = job.task
    request = _with_effort(opinions.screen_request(task.kind, task.text), brief)
    reply, call = await caller.ask("screen", lambda _: request)
    word = events.Screened(task.subject, task.written_in, opinions.read_screening(reply), "model")
    return reply, [call, word]


def _with_effort(request: Request, brief: Brief) -> Request:
    return replace(request, reasoning_effort=brief.settings.reasoning_effort)
