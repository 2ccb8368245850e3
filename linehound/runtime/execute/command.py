"""The command line of `--run`."""

import re
import shlex
from dataclasses import dataclass

from linehound.errors import UsageError

INPUT = "@@"
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=", re.ASCII)
_SHELL_WORDS = {
    "|",
    "||",
    "&&",
    ";",
    "&",
    "<",
    ">",
    ">>",
    "2>",
    "2>&1",
    ">/dev/null",
    "2>/dev/null",
}


@dataclass(frozen=True)
class Command:
    program: str
    arguments: tuple[str, ...]
    reads_stdin: bool
    variables: tuple[tuple[str, str], ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Command":
        try:
            words = shlex.split(text)
        except ValueError as error:
            raise UsageError(f"Cannot split --run into words: {error}.") from None
        closing = next(
            (end for end in (["<", INPUT], [f"<{INPUT}"]) if words[-len(end) :] == end), []
        )
        words = words[: len(words) - len(closing)]
        # A project may build a program called env.
        if words[:1] == ["env"] and _ASSIGNMENT.match("".join(words[1:2])):
            del words[0]
        variables = []
        while words and _ASSIGNMENT.match(words[0]):
            name, _, value = words.pop(0).partition("=")
            variables.append((name, value))
        if not words or "\0" in text:
            raise UsageError("--run must name a program, as in --run 'prog @@'.")
        # A quoted operator is an argument like any other.
        bare = _SHELL_WORDS.intersection(words, text.split())
        if bare:
            raise UsageError(
                f"--run is not given to a shell, so {min(bare)} has no meaning there. Only a "
                f"closing '< {INPUT}' does. Quote it if it is an argument of the program."
            )
        names_file = any(INPUT in word for word in (*words[1:], *dict(variables).values()))
        return cls(words[0], tuple(words[1:]), bool(closing) or not names_file, tuple(variables))

    def argv(self, program: str, input_path: str) -> list[str]:
        return [program, *(word.replace(INPUT, input_path) for word in self.arguments)]
