"""Makes temporary folders, and lists, copies and removes trees that untrusted code wrote."""

import contextlib
import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from linehound.errors import ToolError

# The watcher reads no line only if the owner was killed. The owner's children may still use the
# folder then: they name it in their arguments, or hold a file of it open. The name is piped so
# that grep does not find itself. It is a subshell because Ray kills a worker's direct children.
_WATCHER = """(
    read ended && exit
    for _ in $(seq 90); do
        sleep 1
        printf '%s\\n' "${FOLDER##*/}" | grep -qsFf - /proc/[0-9]*/cmdline && continue
        find /proc/[0-9]*/fd -lname "*/${FOLDER##*/}/*" | grep -q . || break
    done
    chmod -R u+rwX "$FOLDER"
    rm -rf "$FOLDER"
); exit"""


@contextlib.contextmanager
def temporary_folder(
    prefix: str = "linehound-", inside: Path | None = None, room: int = 1
) -> Iterator[Path]:
    """A private folder with `room` bytes free. If this process is killed, a watcher removes it."""
    # The folder is named before it is made, so that it is never there unwatched.
    folder = Path(inside or tempfile.gettempdir(), prefix + secrets.token_hex(4)).absolute()
    usage = shutil.disk_usage(folder.parent)
    # A file system with no limit gives its size as 0.
    if usage.total and usage.free < room:
        raise ToolError(
            f"There is no room for temporary files in {folder.parent}, which has "
            f"{usage.free >> 10} KiB free. Make room there, or name another folder in TMPDIR."
        )
    watcher = subprocess.Popen(
        ["/bin/sh", "-c", _WATCHER],
        env={"PATH": os.defpath, "FOLDER": str(folder)},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    with contextlib.ExitStack() as stack:
        stack.callback(watcher.communicate, b"\n")
        folder.mkdir(mode=0o700)
        stack.callback(remove_tree, folder)
        yield folder


def files_in(top: Path, links: bool = True) -> Iterator[str]:
    """Their paths from `top`, in a fixed order. Without `links`, only regular files count."""
    for parent, folders, names in os.walk(top):
        folders.sort()
        start = os.path.relpath(parent, top)
        for name in sorted(names):
            file = os.path.join(parent, name)
            if links or (os.path.isfile(file) and not os.path.islink(file)):
                yield name if start == "." else f"{start}/{name}"


def remove_tree(folder: Path) -> None:
    """Remove a folder that untrusted code may have locked, or nested beyond Python's reach."""
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):
        if folder.exists():
            # Neither command follows a link that it meets on the way.
            subprocess.run(["chmod", "-R", "u+rwX", folder.absolute()], capture_output=True)
            subprocess.run(["rm", "-rf", folder.absolute()], capture_output=True)


def copy_tree(tree: Path, to: Path) -> None:
    """Links and times are kept. On some file systems the copy takes no room."""
    if subprocess.run(["cp", "-a", "--reflink=auto", tree, to], capture_output=True).returncode:
        raise ToolError(f"Could not copy the project into {to}. Is the disk full?")
