"""AFL++ in the sandbox, with what points it at a change: a focus, words and a custom mutator."""

from linehound.runtime.fuzz.fuzzer import Fuzzer, Harvest

__all__ = ["Fuzzer", "Harvest"]
