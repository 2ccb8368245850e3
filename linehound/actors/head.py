"""The process that starts a private Ray, and keeps it until its standard input ends.

`cluster` runs this file by its path, as the leader of a process group. So all of Ray can be ended
at any moment, and the driver is free while it starts. It prints one line of JSON.
"""

import contextlib
import json
import os
import resource
import signal
import sys
import threading
from typing import Any

_OBJECT_STORE_BYTES = 200 << 20
_OPEN_FILES = 65536


def _start(folder: str, cpus: int | None) -> Any:
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    class BareNode(Node):
        def start_api_server(self, **_: Any) -> None:
            """`ray.init` starts it even with no dashboard, and waits a second or two for it."""

    # `ray.init` would raise this limit too.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))
    options = RayParams(
        num_cpus=cpus,
        object_store_memory=_OBJECT_STORE_BYTES,
        temp_dir=folder,
        include_dashboard=False,
        # Nothing scales a private Ray, and nobody reads its workers' logs.
        no_monitor=True,
        include_log_monitor=False,  # type: ignore[arg-type]  # Ray calls it a string.
    )
    return BareNode(options, head=True, shutdown_at_exit=False, ray_init_cluster=True)


def _end_with_the_driver() -> None:
    with contextlib.suppress(OSError):
        os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGKILL)


def main(folder: str, cpus: str) -> None:
    threading.Thread(target=_end_with_the_driver).start()
    # No child holds it open, so the driver sees it end if this process dies.
    with open(os.dup(sys.stdout.fileno()), "w") as answer:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        try:
            node = _start(folder, int(cpus) or None)
            json.dump({"address": node.gcs_address}, answer)
        except Exception as error:  # Ray raises this very class too.
            json.dump({"error": str(error)}, answer)
    # Ray's processes die with the thread that started them.
    threading.Event().wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
