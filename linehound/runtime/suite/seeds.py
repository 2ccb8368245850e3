"""Turns the calls that a suite made into tests which stand on their own."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import PurePosixPath

from msgspec.structs import replace

from linehound.runtime.execute.exchange import PORT, SOCKET, Server
from linehound.runtime.suite.recording import RECORDING, Call
from linehound.tests import Command, Test

_PATH = re.compile(r"(/src|/tmp|/work|\.\.?)/[\w./+-]*")
# With a connection for each message, so many still leave a test within its steps.
_MESSAGES = 36
# How many tests are made of one server's messages, by whether it has run a changed line.
_TESTS_OF_A_SERVER = {True: 16, False: 1}


def seeds_of(calls: Iterable[Call], programs: Collection[str]) -> list[tuple[Test, bool]]:
    """Each with whether it ran changed lines, and those first. Commands take turns."""
    found: dict[str, tuple[Call, Test]] = {}
    names = {PurePosixPath(path).name for path in programs}
    for call in sorted(calls, key=lambda call: (not call.reached, not call.has_failed)):
        # A launcher, such as one that limits a server's time, is no program to vary.
        is_launcher = any(PurePosixPath(call.arguments[at]).name in names for at in call.files)
        is_own = call.program in programs and (call.reached or not is_launcher)
        # Nor is a framework's program, which linehound itself has told where to write its results.
        is_own = is_own and not any(RECORDING in word for word in call.arguments)
        for test in filter(_is_fit, _tests_of(call) if is_own else ()):
            found.setdefault(test.identity(None), (call, test))
    turns: Counter[object] = Counter()
    ranked = []
    for call, test in sorted(found.values(), key=lambda pair: (not pair[1].files, pair[1].size)):
        options = tuple(word for word in test.command.arguments if word.startswith("-"))
        turns[kind := (call.program, options, tuple(test.files), call.reached)] += 1
        ranked.append(((not call.reached, not call.has_failed, turns[kind]), test))
    return [(test, not rank[0]) for rank, test in sorted(ranked, key=lambda pair: pair[0])]


def _tests_of(call: Call) -> Iterator[Test]:
    if not call.address:
        yield _test_of(call)
        return
    # A test picks a free port or a new socket each time.
    own = re.compile(rf"(?<![\w./]){re.escape(call.address)}(?![\w./])")
    address = PORT if call.address.isdigit() else SOCKET
    arguments = [own.sub(address, word) for word in call.arguments]
    variables = {name: own.sub(address, value) for name, value in call.variables.items()}
    renamed = call._replace(arguments=arguments, variables=variables)
    start = _test_of(renamed)
    start = start.with_steps([replace(start.command, is_server=True)])
    server = Server(start, call.address if renamed == call else address)
    for at in range(0, len(call.sent), _MESSAGES)[: _TESTS_OF_A_SERVER[bool(call.reached)]]:
        if any(messages := call.sent[at : at + _MESSAGES]):
            yield server.test(messages)


def _test_of(call: Call) -> Test:
    """Files are named by their turn, so that calls which differ only in them are one family."""
    names: dict[str, str] = {}
    files = {"stdin": call.stdin} if call.stdin else {}

    def renamed(path: str, stem: str) -> str:
        number = sum(name.startswith(stem) for name in names.values()) + 1
        suffix = PurePosixPath(path).suffix
        suffix *= suffix[1:] in call.suffixes and not suffix[1:].isdigit()
        return names.setdefault(path, f"{stem}{number if number > 1 else ''}{suffix}")

    arguments = []
    for index, word in enumerate(call.arguments):
        option, _, value = word.partition("=")
        head, path = (f"{option}=", value) if value and "/" not in option else ("", word)
        if index in call.files:
            path = renamed(path, "input")
            files[path] = call.files[index]
        elif _PATH.fullmatch(path):
            path = renamed(path, "output")
        elif re.search(r"[\r\n]", word):
            # A command is one line.
            head, path = "", re.sub(r"[\r\n]+", " ", word)
        arguments.append(head + path)
    stdin = "stdin" if call.stdin else None
    command = Command(call.program, tuple(arguments), stdin, tuple(sorted(call.variables.items())))
    # How the project's tests start a program is vouched for, but not what a fuzzer makes of it.
    return Test(command, files, is_generated=True)


def _is_fit(test: Test) -> bool:
    return test.is_within_limits() and bool(test.command.arguments or test.files)
