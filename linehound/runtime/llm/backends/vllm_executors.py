"""vLLM's executors, made to end with linehound. They run in the process of vLLM's engine.

Left alone, the engine outlives an actor that is killed, and keeps the GPUs from its successor.
"""

import multiprocessing
import os
import threading
from typing import Any

from vllm.v1.executor.multiproc_executor import MultiprocExecutor
from vllm.v1.executor.uniproc_executor import UniProcExecutor


def _end_with_the_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


class _EndsWithParent:
    def __init__(self, *arguments: Any, **options: Any) -> None:
        threading.Thread(target=_end_with_the_parent, daemon=True).start()
        super().__init__(*arguments, **options)


class OneDevice(_EndsWithParent, UniProcExecutor):  # type: ignore[misc]
    pass


class ManyDevices(_EndsWithParent, MultiprocExecutor):  # type: ignore[misc]
    """Its workers notice by themselves that the engine has ended."""
