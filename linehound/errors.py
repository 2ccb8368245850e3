"""Faults that are told to the user in a sentence, each with its exit status."""

from collections.abc import Sequence

OWN_FAULT = "This is a fault in linehound itself."


class LinehoundError(Exception):
    exit_status = 3


class UsageError(LinehoundError):
    """The command, a setting or the target is wrong."""

    exit_status = 2


class ToolError(LinehoundError):
    """Git, the sandbox, coverage, gdb or AFL++ failed. Never a verdict."""


class BuildError(ToolError):
    """The tested project did not build."""


class ModelError(LinehoundError):
    """The model cannot be reached or used."""


class Interrupted(Exception):
    """Ctrl-C ended a run that can be resumed from `folder`, with `options`."""

    def __init__(self, folder: str, options: Sequence[str] = ()) -> None:
        super().__init__(folder)
        self.folder, self.options = folder, options
