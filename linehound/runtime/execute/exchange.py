"""An exchange is the messages that a client sends to a server, in their order."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from linehound.tests import Command, Test

# An empty message ends the connection, and the next one begins another.
HANG_UP = b""
# A server that can be told where to listen is given one of these.
PORT, SOCKET = "7171", "server.sock"

Exchange = tuple[bytes, ...]


class Server(NamedTuple):
    """`start` holds the steps that start a server, with their files."""

    start: Test
    address: str

    @classmethod
    def of(cls, test: Test) -> "Server | None":
        sends = [at for at, step in enumerate(test.steps) if step.is_send]
        if not sends:
            return None
        steps = test.steps[: sends[0]]
        sent = {name for step in test.steps for name in step.messages}
        files = {name: content for name, content in test.files.items() if name not in sent}
        return cls(Test.of_steps(steps, files), test.steps[sends[0]].arguments[0])

    def test(self, exchange: Exchange) -> Test:
        """The test starts the server, and then has one step for each connection."""
        names = (f"message{number}" for number in itertools.count(1))
        files, steps = dict(self.start.files), list(self.start.steps)
        for is_sent, messages in itertools.groupby(exchange, bool):
            if is_sent:
                own = {next(n for n in names if n not in files): message for message in messages}
                steps.append(Command.sending(self.address, list(own)))
                files |= own
        return Test.of_steps(steps, files, is_generated=True)


def connections_of(test: Test) -> Iterator[Exchange]:
    for step in test.steps:
        if messages := tuple(filter(None, map(test.files.get, step.messages))):
            yield messages
