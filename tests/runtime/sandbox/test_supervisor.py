"""A supervised sandbox, apart from the programs that it runs."""

import contextlib
import os

from linehound.runtime.sandbox.bubblewrap import Sandbox
from linehound.runtime.sandbox.supervisor import Supervisor


def test_it_starts_however_many_files_are_open():
    """Each number near those of the launcher's own descriptors gets its turn."""
    with contextlib.ExitStack() as stack:
        highest = 0
        while highest < 198:
            stack.callback(os.close, highest := os.open(os.devnull, os.O_RDONLY))
            if highest > 190:
                started = Supervisor(Sandbox(True), lambda work: (["/bin/echo", "up"], {}))
                with contextlib.closing(started):
                    assert started.run(10).stdout == b"up\n"
