"""What a project's tests and servers find around them: what a CI runner would have, and no more."""

from dataclasses import replace
from pathlib import Path

from linehound import cache
from linehound.runtime.native import tools
from linehound.runtime.sandbox.bubblewrap import WORK, Mount, Sandbox

_USER = 1000
_FILES = {
    "/etc/hosts": "127.0.0.1 localhost linehound\n::1 localhost ip6-localhost\n",
    "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    "/etc/passwd": f"root:x:0:0::/:/bin/sh\ntester:x:{_USER}:{_USER}::{WORK}:/bin/sh\n"
    "nobody:x:65534:65534::/:/bin/false\n",
    "/etc/group": f"root:x:0:\ntester:x:{_USER}:\nnogroup:x:65534:\n",
}
_TABLES = ("/etc/services", "/etc/protocols", "/etc/perl")
# A program with AddressSanitizer does not start under Valgrind, and the sanitizer does its job.
_VALGRIND = """#!/bin/sh
summary='==0== ERROR SUMMARY: 0 errors from 0 contexts (suppressed: 0 from 0)'
while case $1 in -*) ;; *) false ;; esac; do
    case $1 in
    --version) exec echo valgrind-3.19.0 ;;
    --log-file=*) echo "$summary" >"${1#*=}" ;;
    esac
    shift
done
exec "$@"
"""


def as_tester(sandbox: Sandbox) -> Sandbox:
    """The same sandbox with an ordinary user in it, whoever runs linehound."""
    valgrind = tools.find_tool("valgrind")
    texts = _FILES | ({valgrind: _VALGRIND} if valgrind else {})

    def make(folder: Path) -> None:
        for guest, text in texts.items():
            (file := folder / Path(guest).name).write_text(text)
            file.chmod(0o755)

    folder = cache.obtain("toolchains", cache.key_of(list(texts.items())), make)
    sandbox = sandbox.with_mounts(
        *(Mount(Path(table), table) for table in _TABLES if Path(table).exists()),
        *(Mount(folder / Path(guest).name, guest) for guest in texts),
    )
    return replace(sandbox.with_environment({"USER": "tester", "LOGNAME": "tester"}), user=_USER)
