"""A test: a command, with its files, its standard input and its variables."""

import hashlib
import re
import shlex
from collections.abc import Mapping

import msgspec
from msgspec import Struct

from linehound.errors import UsageError

# The name of an input that is fed to `--run`. It lies outside the program's folder, and a command
# has its path wherever this stands.
INPUT = "@@"

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=", re.ASCII)
_SHELL_WORDS = frozenset("| || && ; & < > >> 2> 2>&1 >/dev/null 2>/dev/null".split())  # noqa: SIM905


class Command(Struct, frozen=True, omit_defaults=True):
    program: str
    arguments: tuple[str, ...] = ()
    # The name of the file that is the standard input.
    stdin: str | None = None
    variables: tuple[tuple[str, str], ...] = ()

    @classmethod
    def for_inputs(cls, text: str) -> "Command":
        """As `--run` has it: an input that is not named is the standard input."""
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
        stdin = INPUT if closing or not names_file else None
        return cls(words[0], tuple(words[1:]), stdin, tuple(variables))

    def with_input_at(self, path: str) -> "Command":
        return Command(
            self.program,
            tuple(word.replace(INPUT, path) for word in self.arguments),
            path if self.stdin == INPUT else self.stdin,
            tuple((name, value.replace(INPUT, path)) for name, value in self.variables),
        )

    def __str__(self) -> str:
        words = [f"{name}={shlex.quote(value)}" for name, value in self.variables]
        words.append(shlex.join([self.program, *self.arguments]))
        return " ".join(words + (["<", shlex.quote(self.stdin)] if self.stdin else []))


class Test(Struct, frozen=True):
    """`files` are by their path from the folder in which the program starts, or `INPUT`."""

    __test__ = False

    command: Command
    files: dict[str, bytes] = {}

    @classmethod
    def of_input(cls, command: Command, content: bytes) -> "Test":
        return cls(command, {INPUT: content})

    @property
    def size(self) -> int:
        return sum(map(len, self.files.values()))

    def with_files(self, files: Mapping[str, bytes]) -> "Test":
        return Test(self.command, {**self.files, **files})

    def identity(self, usual: Command | None) -> str:
        """The hash of all of it. That of an input to the run's `usual` command is its own."""
        is_input = self.command == usual and self.files.keys() == {INPUT}
        whole = self.files[INPUT] if is_input else msgspec.msgpack.encode(self, order="sorted")
        return hashlib.sha256(whole).hexdigest()
