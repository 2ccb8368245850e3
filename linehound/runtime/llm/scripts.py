"""Runs a model's generator script in the sandbox, and collects the files that it writes."""

import contextlib

from linehound.runtime.native import tools
from linehound.runtime.sandbox.bubblewrap import Sandbox
from linehound.runtime.sandbox.supervisor import Supervisor
from linehound.runtime.sandbox.workspace import Overgrown
from linehound.runtime.source.git import printable
from linehound.tests import MAX_FILE_BYTES

SCRIPT_SECONDS = 20
MAX_SCRIPT_INPUTS = 200
_MAX_TOTAL_BYTES = 32 << 20


def run_script(source: str, sandboxed: bool) -> tuple[dict[str, bytes], str | None]:
    """The files by name, and what went wrong, in words for the model.

    Raises `ConnectionError` if the sandbox is killed, which is no fault of the script.
    """
    python = tools.require_tool("python3")
    supervisor = Supervisor(
        Sandbox(sandboxed),
        lambda work: ([python, "-s", "-S", "-B", f"{work}/generator.py"], {"PYTHONHASHSEED": "0"}),
    )
    with contextlib.closing(supervisor):
        supervisor.workspace.make_folders("scratch")
        supervisor.workspace.write("generator.py", source.encode(errors="replace"))
        ended = supervisor.run(SCRIPT_SECONDS)
        try:
            files = {
                printable(path.removeprefix("scratch/")): content
                for path, content in supervisor.workspace.drain()
                if path.startswith("scratch/")
            }
        except Overgrown:
            limits = f"{MAX_SCRIPT_INPUTS} files or {_MAX_TOTAL_BYTES} bytes"
            return {}, f"It wrote far more than {limits}."

    problems = []
    if (ended.ending, ended.status) != ("exit", 0):
        how = f"{ended.ending} {ended.status}" if ended.status else ended.ending
        problems.append(f"It ended by {how}.\n{ended.stderr[-1500:].decode(errors='replace')}")
    elif not files:
        files = {"stdout": ended.stdout} if ended.stdout else {}
        problems += [] if files else ["It wrote no file into its current folder."]

    inputs: dict[str, bytes] = {}
    room = _MAX_TOTAL_BYTES
    for name, content in sorted(files.items(), key=lambda item: (len(item[1]), item[0])):
        room -= len(content)
        if len(content) <= MAX_FILE_BYTES and room >= 0 and len(inputs) < MAX_SCRIPT_INPUTS:
            inputs[name] = content
    if len(inputs) < len(files):
        problems.append(
            f"The {len(files) - len(inputs)} largest files were left out: the limits are "
            f"{MAX_SCRIPT_INPUTS} files, {MAX_FILE_BYTES} bytes each, {_MAX_TOTAL_BYTES} in all."
        )
    return inputs, "\n".join(problems) or None
