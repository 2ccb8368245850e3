"""Tries each tool the way that a run uses it, on the demo's parser."""

import contextlib
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from msgspec.structs import replace

from linehound import cache
from linehound.actors.cluster import LOCAL_ADDRESS, environment
from linehound.errors import LinehoundError, ToolError
from linehound.folders import temporary_folder
from linehound.runtime import callgraph
from linehound.runtime.debug.queries import observe
from linehound.runtime.execute.testbench import Testbench
from linehound.runtime.fuzz.fuzzer import Fuzzer
from linehound.runtime.llm.scripts import run_script
from linehound.runtime.native import clang, toolchain, tools
from linehound.runtime.sandbox.bubblewrap import Sandbox
from linehound.settings import Settings
from linehound.tasks import Fuzz, Query
from linehound.tests import INPUT, Command, Test
from linehound.verdicts import Execution
from linehound.workflows import demo, single
from linehound.workflows.conductor import Silent
from linehound.workflows.prepare import Prepared, Preparer

_PATIENCE_SECONDS = 60
_VALID, _OVERFLOWING = b"key = value\n", b'key = "\\\n'
_OPTIONAL_TOOLS = {
    "cmake": ("cmake",),
    "meson": ("meson", "ninja"),
    "autotools": ("autoreconf", "automake", "libtoolize"),
}
_INSTALL = "run scripts/system-packages from a clone of linehound, or apt-get install"
_ALLOW_PTRACE = "allow ptrace (sysctl kernel.yama.ptrace_scope=1; in Docker: --cap-add SYS_PTRACE)"


@dataclass(frozen=True)
class Check:
    name: str
    # "missing": an optional tool failed. "skipped": one that this check rests on did.
    status: Literal["ok", "failed", "missing", "skipped"]
    detail: str
    remedy: str | None = None


class _Probe(NamedTuple):
    name: str
    attempt: Callable[[], str]
    remedy: str
    after: tuple[str, ...] = ()


def examine(sandboxed: bool) -> Iterator[Check]:
    yield _outcome(_Probe("cache", _try_cache, "name a folder of your own in LINEHOUND_CACHE"))
    # A cached build would hide a compiler that has broken since.
    with temporary_folder() as folder, environment({"LINEHOUND_CACHE": str(folder)}):
        working = set()
        for probe in _Machine(sandboxed).probes():
            if broken := [name for name in probe.after if name not in working]:
                yield Check(probe.name, "skipped", f"needs {' and '.join(broken)}")
                continue
            check = _outcome(probe)
            if check.status == "ok":
                working.add(probe.name)
            yield check


def _outcome(probe: _Probe) -> Check:
    try:
        return Check(probe.name, "ok", probe.attempt())
    except (LinehoundError, OSError, subprocess.SubprocessError) as error:
        is_optional = probe.name in _OPTIONAL_TOOLS
        return Check(probe.name, "missing" if is_optional else "failed", str(error), probe.remedy)


def _test(content: bytes) -> Test:
    return Test.of_input(Command.for_inputs(demo.RUN), content)


def _try_cache() -> str:
    cache.root().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=cache.root()):
        return f"{cache.root()} can be written"


class _Machine:
    """Later probes use what earlier ones have made."""

    _settings: Settings
    _prepared: Prepared

    def __init__(self, sandboxed: bool) -> None:
        self._sandboxed = sandboxed

    def probes(self) -> Iterator[_Probe]:
        boxed, built = ("sandbox",), ("line coverage",)
        yield _Probe("git", self._git, f"{_INSTALL} git")
        yield _Probe("sandbox", self._sandbox, f"{_INSTALL} bubblewrap; allow user namespaces")
        yield _Probe("clang", self._clang, f"{_INSTALL} what is named, or set {clang.VARIABLE}")
        remedy = f"{_INSTALL} make binutils, or try another clang in {clang.VARIABLE}"
        yield _Probe("line coverage", self._coverage, remedy, ("git", "sandbox", "clang"))
        yield _Probe("llvm-symbolizer", self._symbolizer, f"{_INSTALL} llvm", built)
        yield _Probe(
            "call graph", self._call_graph, f"try another clang in {clang.VARIABLE}", built
        )
        yield _Probe("c++filt", self._demangler, f"{_INSTALL} binutils", boxed)
        yield _Probe("gdb", self._gdb, f"{_INSTALL} gdb; {_ALLOW_PTRACE}", built)
        yield _Probe("AFL++", self._fuzzer, f"{_INSTALL} afl++", built)
        yield _Probe("python3", self._python, f"{_INSTALL} python3", built)
        for name in _OPTIONAL_TOOLS:
            packages = {"autotools": "autoconf automake libtool", "meson": "meson ninja-build"}
            remedy = f"if you want it, apt-get install {packages.get(name, name)}"
            yield _Probe(name, self._version_of(name), remedy, boxed)
        yield _Probe(
            "Ray", self._whole_run, "allow connections on loopback, and leave room in /tmp", built
        )

    def _git(self) -> str:
        self._settings = Settings(
            repo=str(demo.repository()), run=demo.RUN, sandbox=self._sandboxed
        )
        return "made a repository"

    def _sandbox(self) -> str:
        self._output("true")
        return "bubblewrap starts" if self._sandboxed else "switched off"

    def _clang(self) -> str:
        found = clang.chosen()
        return f"{found.c}, version {found.version}, has its sanitizer runtime and symbolizer"

    def _coverage(self) -> str:
        lines = (demo.repository() / "conf.c").read_text().splitlines()
        number = next(n for n, line in enumerate(lines, 1) if "free(value)" in line)
        preparer = Preparer(self._settings, lambda text: None, guided=False)
        self._prepared = preparer.line(f"conf.c:{number}", "HEAD")
        if not self._execute(_VALID).reached or self._execute(b"").reached:
            raise ToolError("The lines that were counted are not those that ran.")
        return "tells a line that ran from one that did not"

    def _symbolizer(self) -> str:
        failure = self._execute(_OVERFLOWING).failure
        if not failure or not failure.project_frames:
            raise ToolError("A heap overflow was not traced to its line.")
        return f"traced a {failure.kind} to {failure.project_frames[0].line}"

    def _call_graph(self) -> str:
        graph = callgraph.load(self._prepared.builds["after"])
        if graph.problems or not any(map(graph.callees, graph.named("main"))):
            raise ToolError(" ".join(graph.problems) or "No call of main was found.")
        return f"found {len(graph.functions)} functions and their calls"

    def _demangler(self) -> str:
        if self._output("c++filt", "_Z5parsei") != "parse(int)":
            raise ToolError("A C++ name was not demangled.")
        return "demangles a C++ name"

    def _gdb(self) -> str:
        build, query = self._prepared.builds["after"], Query(self._prepared.subject.name, "length")
        (seen,), ending = observe(build, _test(_VALID), "", [query], _PATIENCE_SECONDS)
        if seen.values != (str(len("key")),):
            raise ToolError(f"A variable was not read ({seen.status}): {seen.detail or ending}")
        return "read a variable at a breakpoint"

    def _fuzzer(self) -> str:
        tools.require_tool("afl-fuzz")
        if not toolchain.current().can_fuzz:
            raise ToolError("afl-compiler-rt.o is in neither /usr/lib/afl nor /usr/local/lib/afl.")
        task, subject = Fuzz(lane=0, side="after", seeds=()), self._prepared.subject
        build = self._prepared.builds["after"]
        fuzzer = Fuzzer(task, _test(_VALID), INPUT, [_VALID], build, subject, self._settings)
        with contextlib.closing(fuzzer):
            for _ in range(_PATIENCE_SECONDS * 2):
                harvest = fuzzer.harvest(0.5)
                if harvest.problem:
                    raise ToolError(harvest.problem)
                if harvest.finds:
                    return "found an input with new coverage"
        raise ToolError(f"It found no new input in {_PATIENCE_SECONDS} s.")

    def _python(self) -> str:
        inputs, problem = run_script(
            "import struct; open('input', 'w').write('x')", self._sandboxed
        )
        if problem or not inputs:
            raise ToolError(problem or "A script wrote nothing.")
        return "ran a script that writes an input"

    def _whole_run(self) -> str:
        with temporary_folder() as folder:
            settings = replace(
                self._settings, out=str(folder), workers=1, budget=_PATIENCE_SECONDS, minimise_for=0
            )
            (seed := folder / "seed").write_bytes(_OVERFLOWING)
            # With no address, the search would find this bug before Ray is up.
            settings = replace(settings, seeds=str(seed), address=LOCAL_ADDRESS)
            summary = single.search("commit", "HEAD", settings, Silent()).summary
        if not summary.regression:
            raise ToolError(summary.error or f"A known bug gave the outcome {summary.outcome}.")
        return "a whole run on loopback found the bug that a commit adds"

    def _version_of(self, name: str) -> Callable[[], str]:
        return lambda: ", ".join(self._output(tool, "--version") for tool in _OPTIONAL_TOOLS[name])

    def _execute(self, content: bytes) -> Execution:
        bench = Testbench(self._prepared.subject, self._prepared.builds, self._settings)
        with contextlib.closing(bench):
            return bench.try_once(_test(content)).sides["after"]

    def _output(self, tool: str, *arguments: str) -> str:
        """The first line that a tool prints in the sandbox."""
        if not (path := tools.find_tool(tool)):
            raise ToolError(f"{tool} is not installed in the system's folders.")
        done = Sandbox(self._sandboxed).run([path, *arguments], cwd="/", timeout=_PATIENCE_SECONDS)
        if done.returncode:
            raise ToolError(f"{tool} failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout.decode(errors="replace").partition("\n")[0]
