"""Values from a running program: `launch` starts gdb, `mi` talks to it, `queries` asks."""

from linehound.runtime.debug.queries import observe

__all__ = ["observe"]
