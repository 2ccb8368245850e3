"""Scheduling policies: the state goes in, one decision comes out. No Ray, no I/O, no clock."""

import difflib
import pkgutil
from importlib.metadata import entry_points

from linehound.errors import UsageError
from linehound.policies.base import Policy
from linehound.settings import AGENT

ENTRY_POINTS = "linehound.policies"
BUILT_IN = {
    "hound": "linehound.policies.hound:Hound",
    "cleverest": "linehound.policies.cleverest:Cleverest",
    "clevfuzz": "linehound.policies.cleverest:ClevFuzz",
    "redig": "linehound.policies.redig:ReDig",
    "afl": "linehound.policies.afl:Afl",
    "afl-seeded": "linehound.policies.afl:SeededAfl",
    "check": "linehound.policies.check:Check",
    # A run of `linehound mcp`. Without its agent, it finishes what was asked.
    AGENT: "linehound.policies.check:Check",
}


def load_policy(name: str) -> Policy:
    """`name` is built in, an entry point, or `module:Class`."""
    known = BUILT_IN
    if name not in known:
        known = known | {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}
    if name not in known and ":" not in name:
        close = difflib.get_close_matches(name, known, n=1)
        hint = f"Did you mean {close[0]}? " if close else ""
        raise UsageError(
            f"There is no policy {name!r}. {hint}Choose {', '.join(known)} or module:Class."
        )
    try:
        policy = pkgutil.resolve_name(known.get(name, name))
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise UsageError(f"Cannot load the policy {name}: {error}. Is it on PYTHONPATH?") from None
    if not (isinstance(policy, type) and issubclass(policy, Policy)):
        raise UsageError(f"{name} is not a subclass of linehound.policies.Policy.")
    return policy()


__all__ = ["Policy", "load_policy"]
