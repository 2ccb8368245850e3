"""Values from a running program: `launch` starts gdb, `mi` talks to it, `queries` asks."""

from linehound.runtime.debug.queries import MAX_HITS, MAX_VALUE_LENGTH, observe

__all__ = ["MAX_HITS", "MAX_VALUE_LENGTH", "observe"]
