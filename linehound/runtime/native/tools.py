"""Finds the system's tools."""

import functools
import shutil
import subprocess

from linehound.errors import ToolError

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"

_PACKAGES = {"afl-fuzz": "afl++"} | dict.fromkeys(("ar", "as", "objcopy", "c++filt"), "binutils")


def find_tool(name: str) -> str | None:
    """Tools must lie in the system's folders, since the sandbox shows no others."""
    return shutil.which(name, path=SYSTEM_PATH)


def require_tool(name: str) -> str:
    if path := find_tool(name):
        return path
    raise ToolError(
        f"{name} is not in {SYSTEM_PATH}. Install it: apt-get install {_PACKAGES.get(name, name)}"
    )


@functools.cache
def fixed_addresses() -> tuple[str, ...]:
    """A command prefix that turns address randomisation off, where the host lets us.

    With more than 28 bits of it, AddressSanitizer before LLVM 18 often dies as it starts.
    """
    prefix = ("setarch", "-R")
    allowed = not subprocess.run([*prefix, "true"], capture_output=True).returncode
    return prefix if allowed else ()
