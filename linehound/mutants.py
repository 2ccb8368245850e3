"""Mutants: slips that the commit's author might have made, to see whether a test would notice."""

from typing import Literal

from msgspec import Struct

from linehound.targets import Line, Side

# What the replaced text is in the grammar: whole statements, a truth, or any other value.
Form = Literal["statements", "condition", "value"]


class Mutant(Struct, frozen=True, kw_only=True):
    """The commit, with the bytes from `start` to `end` of one file replaced."""

    # Mutants are numbered from 1.
    number: int = 0
    line: Line
    start: int
    end: int
    replacement: str
    form: Form
    # The edit as people read it, on one line: "OLD → NEW".
    edit: str
    # A test that runs none of these changed lines cannot notice it.
    reached_by: tuple[tuple[Side, Line], ...]

    def __str__(self) -> str:
        return f"{self.line}: {self.edit}"


def switch_of(number: int) -> str:
    """The variable that turns a mutant on in the build "mutants". That of 0 turns on none."""
    return f"LINEHOUND_MUTANT_{number:02}"
