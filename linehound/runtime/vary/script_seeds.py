"""Picks out the seeds that are test scripts, and the command under which to run each."""

import posixpath
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from linehound.runtime.build.built import Build, matching_programs
from linehound.runtime.vary import scripts
from linehound.targets import Side
from linehound.tests import Test, is_code

# Cutting takes about a second for each megabyte.
_MAX_BYTES = 1 << 20
_RELATIVE_PATH = re.compile(rb"""["']\.\.?/\w""")


class Frame(NamedTuple):
    """A test, and the name of the file in it that holds the script."""

    test: Test
    name: str


class Script(NamedTuple):
    frame: Frame
    text: bytes
    # The project's file of which it is a part with nothing changed, or else empty.
    label: str = ""

    @property
    def test(self) -> Test:
        return self.frame.test.with_files({self.frame.name: self.text})

    def edited(self, text: bytes, guest: "Script") -> "Script":
        """It moves to the guest's folder if only the guest imports a file beside it."""
        moves = _RELATIVE_PATH.search(guest.text) and not _RELATIVE_PATH.search(self.text)
        return Script(guest.frame if moves else self.frame, text)


def scripts_among(seeds: Sequence[tuple[str, Test]], builds: Mapping[Side, Build]) -> list[Script]:
    """Each command costs a sandbox, so the scripts share as few as they can.

    Most projects have a script or two for other ends. They count only where a command's samples
    are mostly scripts.
    """
    found: dict[str, list[Script]] = {}
    others: Counter[str] = Counter()
    # A script that imports a file beside it must lie in its folder, which makes a run slower.
    in_folders: dict[str, Frame] = {}
    roles = builds["after"].roles
    for label, test in seeds:
        if not all(
            matching_programs(p, b.programs) for p in test.programs for b in builds.values()
        ):
            continue
        name = max(test.files, key=lambda name: len(test.files[name]))
        script, command = Script(Frame(test, name), test.files[name], label), test.command_text
        if is_code(label) or not roles.is_aside(label) or not scripts.is_script(script.text):
            others[command] += len(script.text)
            continue
        found.setdefault(command, []).append(script)
        if "/" in name and label.endswith(name):
            in_folders.setdefault(posixpath.dirname(label), script.frame)
    chosen: dict[bytes, Script] = {}
    room = _MAX_BYTES
    for command, group in sorted(found.items(), key=lambda pair: -len(pair[1])):
        if sum(len(script.text) for script in group) < others[command]:
            continue
        for script in (each for each in group if each.text not in chosen):
            if (room := room - len(script.text)) >= 0:
                beside = in_folders.get(posixpath.dirname(script.label))
                frame = beside if _RELATIVE_PATH.search(script.text) else None
                chosen[script.text] = script._replace(frame=frame or script.frame)
    return list(chosen.values())
