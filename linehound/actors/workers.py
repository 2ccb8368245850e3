"""The work of the Executor, the Mutator and the Debugger, with no Ray in it."""

import time
from collections.abc import Callable

import msgspec

from linehound import cache, events
from linehound.actors.messages import Brief, Job, Result
from linehound.actors.pool import WorkerLost
from linehound.errors import LinehoundError, ToolError
from linehound.events import InputAdded, content_id
from linehound.runtime.build.built import Build, DamagedBuild
from linehound.runtime.execute.command import Command
from linehound.runtime.execute.minimiser import minimise
from linehound.runtime.execute.testbench import Known, Testbench
from linehound.runtime.fuzz import Fuzzer
from linehound.runtime.llm.lookups import look_up
from linehound.runtime.llm.scripts import run_script
from linehound.runtime.sandbox.bubblewrap import SandboxLost
from linehound.targets import Side
from linehound.tasks import Debug, Execute, Fuzz, LookUp, Minimise, RunScript

# A batch is handed back after this long, so that a kill loses little and urgent inputs get a turn.
_BATCH_SECONDS = 1.0
_DEBUG_SECONDS = 20.0
# Searches whose sandboxes stay open in one worker.
_OPEN_SEARCHES = 8

# Given a build's key: the build, packed by the node that has it.
Fetch = Callable[[str], bytes]


class _Context:
    """What a worker keeps for one search."""

    def __init__(self, brief: bytes, fetch: Fetch) -> None:
        decoded = msgspec.msgpack.decode(brief, type=Brief)
        self.settings, self.subject = decoded.settings, decoded.subject
        self.builds: dict[Side, Build] = {
            side: _build_on_this_node(version.build, fetch)
            for side, version in self.subject.sides.items()
        }
        self.bench = Testbench(self.subject, self.builds, self.settings)
        self.fuzzer: tuple[int, int, Fuzzer] | None = None
        self.fuzzed_command: str | None = None
        self.has_told_of_plain_path = False

    def command(self, written: str | None) -> Command:
        return Command.parse(written or self.settings.run or "")

    def stop_fuzzer(self) -> None:
        if self.fuzzer:
            self.fuzzer[2].close()
            self.fuzzer = None

    def close(self) -> None:
        self.stop_fuzzer()
        self.bench.close()


class ProgramWorker:
    """Does whatever runs the tested program or reads its build. Use it from one thread."""

    def __init__(self, fetch: Fetch) -> None:
        self._fetch = fetch
        self._contexts: dict[str, _Context] = {}

    def perform(self, job: Job) -> Result:
        started = time.monotonic()
        try:
            result = self._perform(job, self._context(job))
        except (ConnectionError, SandboxLost) as error:
            self.forget(job.search)
            raise WorkerLost(str(error)) from None
        except LinehoundError as error:
            result = Result(error=(str(error), error.exit_status))
        except OSError as error:
            result = Result(
                error=(f"System error in the {job.role}: {error}", ToolError.exit_status)
            )
        result.seconds = round(time.monotonic() - started, 4)
        return result

    def forget(self, search: str) -> None:
        if context := self._contexts.pop(search, None):
            context.close()

    def _context(self, job: Job) -> _Context:
        context = self._contexts.pop(job.search, None) or _Context(job.brief, self._fetch)
        self._contexts[job.search] = context
        if len(self._contexts) > _OPEN_SEARCHES:
            self.forget(next(iter(self._contexts)))
        return context

    def _perform(self, job: Job, context: _Context) -> Result:
        match task := job.task:
            case Execute():
                return _execute(job, context)
            case Fuzz():
                return _fuzz(task, job, context)
            case RunScript():
                return _run_script(task, job, context)
            case Minimise():
                return _minimise(task, job, context)
            case Debug():
                return _debug(task, job, context)
            case LookUp():
                build = context.builds[context.subject.suspect(context.settings.goal)]
                answers = {question: look_up(build, question) for question in task.questions}
                return Result(events=[events.LookedUp(asked_in=task.asked_in, answers=answers)])
        return Result()


def packed_build(key: str) -> bytes:
    if build := Build.load(key):
        return build.pack()
    raise ToolError("The build has been removed from the cache during the run. Try again.")


def _build_on_this_node(key: str, fetch: Fetch) -> Build:
    """The cache's lock makes one worker fetch it for the whole node."""
    try:
        build = Build.load(key)
    except DamagedBuild:
        build = None
    if build is None:
        cache.obtain("builds", key, lambda folder: Build.unpack(fetch(key), folder))
        build = Build.load(key)
    assert build
    return build


def _execute(job: Job, context: _Context) -> Result:
    known = Known(set(job.known_signatures), set(job.known_lines))
    result, deadline = Result(), time.monotonic() + _BATCH_SECONDS
    for given in job.inputs.values():
        try:
            trial = context.bench.judge(
                given.content, given.command, known, at_a_glance=given.at_a_glance
            )
        except SandboxLost:
            raise
        except LinehoundError as error:
            result.error = (str(error), error.exit_status)
            break
        result.events.append(events.TrialFinished(trial=trial))
        if (trial.confirmed and trial.outcome == "bug") or time.monotonic() > deadline:
            break
    if (why := context.bench.why_not_forking()) and not context.has_told_of_plain_path:
        context.has_told_of_plain_path = True
        result.events.append(
            events.Notice(
                text=f"The program is started anew for each input, which is slower: {why}."
            )
        )
    return result


def _fuzz(task: Fuzz, job: Job, context: _Context) -> Result:
    seeds = [given.content for given in job.inputs.values()]
    if context.fuzzer and context.fuzzer[:2] == (task.lane, task.round):
        fuzzer = context.fuzzer[2]
        fuzzer.feed(seeds)
    else:
        context.stop_fuzzer()
        written = next(iter(job.inputs.values())).command
        build = context.builds[task.side]
        fuzzer = Fuzzer(
            task, seeds, build, context.subject, context.command(written), context.settings
        )
        context.fuzzer, context.fuzzed_command = (task.lane, task.round, fuzzer), written
    harvest = fuzzer.harvest(task.seconds)
    result = _added(harvest.finds, "fuzzer", job, context.fuzzed_command)
    result.events.append(
        events.Fuzzed(lane=task.lane, executions=harvest.executions, problem=harvest.problem)
    )
    return result


def _run_script(task: RunScript, job: Job, context: _Context) -> Result:
    files, error = run_script(job.script, context.settings.sandbox)
    if error:
        # It had only opened these, and they would make the attempt look as if it had worked.
        files = {name: content for name, content in files.items() if content}
    result = _added(files, "script", job, job.command, task.script)
    result.events.append(events.ScriptRan(id=task.script, error=error))
    return result


def _minimise(task: Minimise, job: Job, context: _Context) -> Result:
    assert job.trial
    given = job.inputs[task.input]
    found = minimise(context.bench, given.content, given.command, job.trial, task.seconds)
    if not found:
        return Result()
    result = _added({"": found[0]}, "minimiser", job, given.command)
    result.events.append(events.Minimised(original=task.input, trial=found[1]))
    return result


def _debug(task: Debug, job: Job, context: _Context) -> Result:
    from linehound.runtime.debug import observe

    given, build = job.inputs[task.input], context.builds[task.side]
    observations, ending = observe(
        build,
        context.command(given.command),
        given.content,
        context.settings.suffix,
        task.queries,
        _DEBUG_SECONDS,
    )
    observed = events.ValuesObserved(
        asked_in=task.asked_in, input=task.input, observations=observations, ending=ending
    )
    return Result(events=[observed])


def _added(
    files: dict[str, bytes],
    origin: events.Origin,
    job: Job,
    command: str | None,
    script: str | None = None,
) -> Result:
    result = Result()
    for label, content in files.items():
        input_id = content_id(content, command)
        result.contents[input_id] = content
        result.events.append(
            InputAdded(
                id=input_id,
                origin=origin,
                size=len(content),
                task_id=job.task_id,
                label=label,
                command=command,
                script=script,
            )
        )
    return result
