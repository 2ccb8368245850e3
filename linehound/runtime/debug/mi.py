"""A conversation with gdb over its machine interface."""

import contextlib
import socket
import time
from collections import deque
from typing import Any

from pygdbmi.gdbmiparser import parse_response

from linehound.errors import ToolError

Payload = dict[str, Any]

_MAX_RECORD_BYTES = 8 << 20


class CommandFailed(Exception):
    """gdb answered a command with an error."""


class Conversation:
    """Every wait raises `TimeoutError` after `deadline`, a time of the monotonic clock.

    pygdbmi's own controller waits a fixed time for each answer, and cannot start gdb in a sandbox.
    """

    def __init__(self, channel: socket.socket, deadline: float) -> None:
        self.deadline = deadline
        # By number, each as gdb last described it.
        self.breakpoints: dict[str, Payload] = {}
        self.program_id: int | None = None
        self.program_forked = False
        self._channel, self._unread = channel, b""
        self._token = 0
        self._printed: list[str] = []
        self._stops: deque[Payload] = deque()
        self._complaints: deque[str] = deque(maxlen=6)

    @property
    def complaints(self) -> str:
        """The last things that gdb said outside its answers."""
        return " ".join(" ".join(self._complaints).split())

    def ask(self, command: str, *arguments: str) -> Payload:
        self._token += 1
        self._printed.clear()
        words = [f"{self._token}{command}", *map(_quoted, arguments)]
        # If gdb has ended, reading finds its last words.
        with contextlib.suppress(ConnectionError):
            self._channel.sendall(" ".join(words).encode() + b"\n")
        while True:
            record = self._read()
            if record["type"] == "result" and record["token"] == self._token:
                payload: Payload = record["payload"] or {}
                if record["message"] == "error":
                    raise CommandFailed(payload.get("msg", ""))
                return payload

    def console(self, command: str) -> str:
        """What a command that the machine interface lacks prints."""
        self.ask("-interpreter-exec console", command)
        return "".join(self._printed)

    def next_stop(self) -> Payload:
        while not self._stops:
            self._read()
        return self._stops.popleft()

    def _read(self) -> Payload:
        record: Payload = parse_response(self._read_line())
        payload = record["payload"]
        if isinstance(payload, dict) and "bkpt" in payload:
            self.breakpoints[payload["bkpt"]["number"]] = payload["bkpt"]
        elif record["message"] == "stopped":
            self._stops.append(payload or {})
        elif record["message"] == "thread-group-started":
            self.program_id = int(payload["pid"])
        elif record["type"] in ("log", "output"):
            self._complaints.append(payload[:300])
        elif record["type"] == "console":
            self._printed.append(payload)
            self.program_forked |= payload.startswith("[Detaching after fork")
        return record

    def _read_line(self) -> str:
        while b"\n" not in self._unread:
            seconds = self.deadline - time.monotonic()
            if seconds <= 0:
                raise TimeoutError
            self._channel.settimeout(seconds)
            try:
                received = self._channel.recv(1 << 16)
            except ConnectionError:
                received = b""
            if not received:
                raise ToolError(f"gdb ended unexpectedly. {self.complaints}".strip())
            self._unread += received
            if len(self._unread) > _MAX_RECORD_BYTES:
                raise ToolError("gdb's answer has no end.")
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode(errors="replace")


def _quoted(argument: str) -> str:
    escaped = argument.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
