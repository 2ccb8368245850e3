"""What executions showed, and the rules that turn them into a verdict."""

from linehound.verdicts.executions import (
    CRASHES,
    SIGNATURE_FRAMES,
    STACK_OVERFLOW,
    WANDERING,
    Channel,
    Ending,
    Execution,
    Failure,
    FirstDifference,
    Frame,
    Output,
    Trait,
)
from linehound.verdicts.rules import compare, differing_channels
from linehound.verdicts.trials import SCORE, Claim, FindingKind, Outcome, Quote, Trial

__all__ = [
    "CRASHES",
    "SCORE",
    "SIGNATURE_FRAMES",
    "STACK_OVERFLOW",
    "WANDERING",
    "Channel",
    "Claim",
    "Ending",
    "Execution",
    "Failure",
    "FindingKind",
    "FirstDifference",
    "Frame",
    "Outcome",
    "Output",
    "Quote",
    "Trait",
    "Trial",
    "compare",
    "differing_channels",
]
