"""A repository of our own, in which git has none of the user's settings, hooks or objects.

It borrows no objects, because git touches a borrowed object when it would write the same one.
"""

import os
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from linehound.errors import ToolError
from linehound.runtime.source.git import Tree

_SHA256_DIGITS = 64
_SHA256 = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
# The last two lead to the user's own list of ignored files.
_KEPT_VARIABLES = ("PATH", "HOME", "XDG_CONFIG_HOME")


class PrivateGit:
    def __init__(self, folder: Path, like: str, work_tree: Path | None = None) -> None:
        """Names of objects will be as long as `like`."""
        self.folder, self.git_folder = folder, folder / ".git"
        self.settings: dict[str, str] = {"core.fsync": "none", "core.compression": "1"}
        self._work_tree = work_tree or folder
        for name in ("objects", "refs", "info"):
            (self.git_folder / name).mkdir(parents=True)
        (self.git_folder / "HEAD").write_text("ref: refs/heads/main\n")
        (self.git_folder / "config").write_text(_SHA256 if len(like) == _SHA256_DIGITS else "")

    def run(self, *arguments: str, given: bytes = b"") -> bytes:
        environment = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
        environment |= {
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_DIR": str(self.git_folder),
            "GIT_WORK_TREE": str(self._work_tree),
        }
        settings = (word for pair in self.settings.items() for word in ("-c", "=".join(pair)))
        done = subprocess.run(
            ["git", *settings, *arguments],
            cwd=self._work_tree,
            env=environment,
            input=given,
            capture_output=True,
        )
        if done.returncode:
            raise ToolError(f"git: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    def commit(self, branches: Mapping[str, Tree]) -> None:
        """Copy each tree here, as the one commit of its branch."""
        stream = (part for name, tree in branches.items() for part in _commit(name, tree))
        self.run("fast-import", "--quiet", given=b"".join(stream))


def _commit(branch: str, tree: Tree) -> Iterator[bytes]:
    yield f"commit refs/heads/{branch}\ncommitter linehound <> 0 +0000\ndata 0\n".encode()
    for path, content in tree.read(list(tree.files)):
        quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
        yield f'M {tree.files[path].mode} inline "{quoted}"\ndata {len(content)}\n'.encode()
        yield content + b"\n"
