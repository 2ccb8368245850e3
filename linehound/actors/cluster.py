"""Starts or joins Ray without letting it contact anything, and drives the Controller actor."""

import contextlib
import json
import logging
import os
import secrets
import select
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from linehound import cache
from linehound.actors.messages import Launch
from linehound.actors.staffing import staff_for
from linehound.errors import ToolError
from linehound.folders import temporary_folder
from linehound.settings import Settings
from linehound.summary import Status

# Ray reads these as it is imported. By default it reports usage, and finds its own address by a
# socket to a public resolver. tests/actors/test_privacy.py holds this under strace.
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:1",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # A tested program's memory has limits of its own; Ray would kill a worker in its place.
    "RAY_memory_monitor_refresh_ms": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    # At Ray's own 15, anything else on the machine would starve a search that has a time budget.
    "RAY_worker_niceness": "0",
}
LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# The matrices here are tiny, and each idle thread of a numeric library slows a worker's start.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}
_PRIVATE_ONLY = {
    # Workers stay in the process group of `head`, and end with it.
    "RAY_process_group_cleanup_enabled": "0",
    # With no dashboard, nobody reads these.
    "RAY_enable_metrics_collection": "0",
    "RAY_event_stats": "0",
    "RAY_task_events_report_interval_ms": "0",
}
# Ray's sockets lie under its temporary folder, and a socket's path has at most 107 bytes.
_MAX_TEMPORARY_PATH = 20
# Without room for its logs and sockets, Ray waits half a minute and does not say why.
_TEMPORARY_BYTES = 8 << 20
# As an address, this names a Ray of our own.
LOCAL_ADDRESS = "local"
# Ray's workers import first from the folders in which Ray is started and joined, and the tested
# project's files must never run outside the sandbox. From "/", a clone at /linehound would be taken
# for the package.
_NO_PROJECT = "/proc"


class ControllerLost(Exception):
    """The Controller died. A new one can resume its searches from their logs."""


@contextlib.contextmanager
def private_home() -> Iterator[Path]:
    """A home in which Ray finds a cluster file, so that it probes no cloud's metadata address."""
    is_short = len(tempfile.gettempdirb()) <= _MAX_TEMPORARY_PATH
    with temporary_folder("lh-", None if is_short else Path("/tmp"), _TEMPORARY_BYTES) as folder:
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        # Ray would make this token itself, and announce that on stderr.
        (folder / ".ray").mkdir(mode=0o700)
        (folder / ".ray" / "auth_token").touch(mode=0o600)
        (folder / ".ray" / "auth_token").write_text(secrets.token_hex(32))
        yield folder


@contextlib.contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    saved = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in saved.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


class _PrivateRay:
    """A Ray of our own, which starts in the background."""

    def __init__(self, stack: contextlib.ExitStack, cpus: int | None) -> None:
        self.home = stack.enter_context(private_home())
        variables = {
            "HOME": str(self.home),
            # What the libraries of a killed worker leave behind goes with this folder.
            "TMPDIR": str(self.home),
            # Packages that were installed with --user lie under the real home.
            "PYTHONUSERBASE": os.environ.get("PYTHONUSERBASE") or os.path.expanduser("~/.local"),
        }
        # Ray opens its folder to every user, so that lies inside the private one.
        arguments = (Path(__file__).with_name("head.py"), self.home / "ray", str(cpus or 0))
        self._head = subprocess.Popen(
            [sys.executable, "-P", *arguments],
            cwd=_NO_PROJECT,
            env=os.environ | _PRIVATE_ONLY | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        stack.callback(self._end)

    def has_answered(self) -> bool:
        assert self._head.stdout
        answer = select.poll()
        answer.register(self._head.stdout, select.POLLIN)
        return bool(answer.poll(0))

    def address(self) -> str:
        """Waits until Ray is up."""
        assert self._head.stdout
        answer = json.loads(self._head.stdout.read() or '{"error": "its first process died"}')
        if "error" in answer:
            raise ToolError(f"Could not start Ray: {answer['error']}")
        return str(answer["address"])

    def _end(self) -> None:
        with self._head, contextlib.suppress(ProcessLookupError):
            os.killpg(self._head.pid, signal.SIGKILL)


class Cluster:
    """The driver's view of Ray. Use it from the main thread, as a context manager.

    To enter it only sets a private Ray going. `join` it before any work.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._address = None if settings.address == LOCAL_ADDRESS else settings.address
        self._is_here = (self._address or "localhost").startswith(("127.", "localhost", "[::1]"))
        self._stack = contextlib.ExitStack()
        self._private: _PrivateRay | None = None
        self._home: tuple[str, str] | None = None
        self._controller: Any = None
        self._running: dict[Any, str] = {}

    def __enter__(self) -> "Cluster":
        with self._stack:
            self._stack.enter_context(
                environment(QUIET | _ONE_THREAD | (LOOPBACK_ONLY if self._is_here else {}))
            )
            # Ray announces a lost worker or node on stdout, which is for the result alone.
            self._stack.enter_context(contextlib.redirect_stdout(sys.stderr))
            # A program that calls linehound may have a Ray already.
            has_ray = "ray" in sys.modules and sys.modules["ray"].is_initialized()
            if not self._address and not has_ray:
                self._home = (os.path.expanduser("~"), os.getcwd())
                self._private = _PrivateRay(self._stack, self._settings.workers)
            self._stack = self._stack.pop_all()
        return self

    def is_up(self) -> bool:
        return not self._private or self._private.has_answered()

    def join(self) -> None:
        import ray

        self._ray: Any = ray
        if self._private:
            # Ray reads its token from the private home.
            with environment({"HOME": str(self._private.home)}):
                self._connect(self._private.address())
        elif not ray.is_initialized():
            self._connect(self._address)
        resources = ray.cluster_resources()
        self.workers = self._settings.workers or max(1, int(resources.get("CPU", 1)))
        self._staff = staff_for(self._settings, self.workers, int(resources.get("GPU", 0)))
        self._stack.callback(self._dismiss)

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def open(self, ways: int) -> None:
        """Start a Controller for so many searches at once."""
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        from linehound.actors.ray_actors import Controller

        here = NodeAffinitySchedulingStrategy(
            self._ray.get_runtime_context().get_node_id(), soft=False
        )
        self._running.clear()
        actor = self._ray.remote(Controller).options(
            num_cpus=0, scheduling_strategy=here, max_concurrency=10_000
        )
        self._controller = actor.remote(
            self._home, str(cache.root().resolve()), sys.path, self._staff, ways
        )

    def start(self, launch: Launch) -> None:
        self._running[self._controller.run.remote(msgspec.msgpack.encode(launch))] = launch.folder

    def divide(self, ways: int) -> None:
        self._controller.divide.remote(ways)

    def poll(self, seconds: float) -> tuple[dict[str, str | None], list[Status]]:
        """The folders of the ended searches, each with its fault, and how the rest stand."""
        ray = self._ray
        try:
            done, _ = ray.wait(list(self._running), timeout=seconds)
            statuses = ray.get(self._controller.statuses.remote())
            faults = ray.get(done)
        except ray.exceptions.RayTaskError as error:
            raise ToolError(f"Internal error in the Controller:\n{error}") from None
        except ray.exceptions.RayError as error:
            raise ControllerLost(str(error)) from None
        return dict(zip(map(self._running.pop, done), faults, strict=True)), statuses

    def _dismiss(self) -> None:
        if self._controller is not None:
            with contextlib.suppress(self._ray.exceptions.RayError):
                if self._running:
                    self._ray.get(self._controller.interrupt.remote(), timeout=5)
                self._ray.kill(self._controller)

    def _connect(self, address: str | None) -> None:
        on_termination = signal.getsignal(signal.SIGTERM)
        if self._is_here:
            # A program that has imported Ray before linehound did had no LOOPBACK_ONLY then.
            constants = self._ray._private.ray_constants
            was = constants.ENABLE_RAY_CLUSTER
            self._stack.callback(setattr, constants, "ENABLE_RAY_CLUSTER", was)
            constants.ENABLE_RAY_CLUSTER = False
        self._stack.callback(self._ray.shutdown)
        # Ray would keep the token of the last cluster that this process has joined.
        self._ray._raylet.AuthenticationTokenLoader.instance().reset_cache()
        try:
            with contextlib.chdir(_NO_PROJECT):
                self._ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except Exception as error:  # Ray raises this very class too.
            verb = "start" if self._private else "join"
            raise ToolError(f"Could not {verb} Ray: {error}") from None
        # Ray's own handler would exit with no report.
        if signal.getsignal(signal.SIGTERM) != on_termination:
            signal.signal(signal.SIGTERM, on_termination)
