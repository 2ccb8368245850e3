"""A step of a test: its words, as people write them, with no shell to read them."""

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from linehound.errors import UsageError

# The name of an input that is fed to `--run`. It lies outside the program's folder, and a command
# has its path wherever this stands.
INPUT = "@@"


# A step with this for a program connects to a server, sends files and prints the replies.
SEND = "@send"


MAX_STEPS = 20

# The variable by which a test has an allocation fail. See native/preload/fail_allocation.c.
FAIL_ALLOCATION = "FAIL_ALLOCATION"

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=", re.ASCII)
_QUOTED = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*+)"|\\(.)""", re.DOTALL)
_WORD = re.compile(rf"""(?:{_QUOTED.pattern}|[^\s'"\\])++""", re.DOTALL)
_SHELL_SYNTAX = re.compile(r"[|&;<>]+|\$\(?|[()`]")
_SHELL_WORDS = frozenset("| || && ; & < > >> 2> 2>&1 >/dev/null 2>/dev/null".split())  # noqa: SIM905


class BadTest(UsageError):
    """Says what is wrong, and leaves it to the caller to say where."""


class _Word(NamedTuple):
    written: str
    value: str


class Command(Struct, frozen=True, omit_defaults=True):
    program: str
    arguments: tuple[str, ...] = ()
    # The name of the file that is the standard input.
    stdin: str | None = None
    variables: tuple[tuple[str, str], ...] = ()
    # A server goes on running, and the next step starts once it listens.
    is_server: bool = False

    @classmethod
    def parse(cls, text: str) -> "Command":
        """Reads a step as `str` writes it. Unquoted shell syntax is refused."""
        is_server = bool(re.search(r"[^&]&\s*\Z", _QUOTED.sub("_", text)))
        words, stdin = _split(text.rstrip()[:-1] if is_server else text, escapable='"\\$`')
        for word in (*words, *filter(None, [stdin])):
            if syntax := _SHELL_SYNTAX.search(_QUOTED.sub(" ", word.written)):
                raise BadTest(
                    f"There is no shell, so {syntax[0]} has no meaning. Only a closing '< FILE' "
                    "does, and a server's closing &. Quote it if it is an argument of the program."
                )
        return replace(cls._of(words, stdin.value if stdin else None), is_server=is_server)

    @classmethod
    def sending(cls, address: str, names: Sequence[str]) -> "Command":
        return cls(SEND, (address, *names)) if names[1:] else cls(SEND, (address,), names[0])

    @classmethod
    def for_inputs(cls, text: str) -> "Command":
        """Reads the text of `--run`, in which shell syntax is refused only as a word of its own."""
        try:
            words, stdin = _split(text, escapable='"\\', only_stdin=INPUT)
            command = cls._of([_Word(w.value, w.value) for w in words], INPUT if stdin else None)
        except BadTest as error:
            raise UsageError(
                f"--run must be a program with its arguments, as in --run 'prog @@'. {error}"
            ) from None
        if bare := _SHELL_WORDS.intersection(word.written for word in words):
            raise UsageError(
                f"--run is not given to a shell, so {min(bare)} has no meaning there. Only a "
                f"closing '< {INPUT}' does. Quote it if it is an argument of the program."
            )
        return command.fed_an_input()

    @classmethod
    def _of(cls, words: list[_Word], stdin: str | None) -> "Command":
        # A project may build a program called env.
        if words[1:] and words[0].written == "env" and _ASSIGNMENT.match(words[1].value):
            words = [_Word(word.value, word.value) for word in words[1:]]
        variables = []
        while words and _ASSIGNMENT.match(words[0].written):
            name, _, value = words.pop(0).value.partition("=")
            variables.append((name, value))
        if not words or not words[0].value:
            raise BadTest("It names no program.")
        return cls(words[0].value, tuple(w.value for w in words[1:]), stdin, tuple(variables))

    @property
    def words(self) -> tuple[str, ...]:
        """All the words that can name a file."""
        return (*self.arguments, *dict(self.variables).values(), self.stdin or "")

    @property
    def is_send(self) -> bool:
        return self.program == SEND

    @property
    def messages(self) -> tuple[str, ...]:
        """The names of the files that it sends to a server."""
        return (self.arguments[1:] or tuple(filter(None, [self.stdin]))) * self.is_send

    def mentions(self, name: str) -> bool:
        return any(name in word for word in self.words)

    @property
    def failed_allocation(self) -> str | None:
        return dict(self.variables).get(FAIL_ALLOCATION)

    def fed_an_input(self) -> "Command":
        """An input that is not named is the standard input."""
        return self if self.stdin or self.mentions(INPUT) else replace(self, stdin=INPUT)

    def with_variable(self, name: str, value: str) -> "Command":
        return replace(self, variables=(*self.variables, (name, value)))

    def with_input_at(self, path: str) -> "Command":
        return Command(
            self.program,
            tuple(word.replace(INPUT, path) for word in self.arguments),
            path if self.stdin == INPUT else self.stdin,
            tuple((name, value.replace(INPUT, path)) for name, value in self.variables),
            self.is_server,
        )

    def __str__(self) -> str:
        words = [f"{name}={shlex.quote(value)}" for name, value in self.variables]
        program = shlex.quote(self.program)
        is_mistakable = program == "env" or _ASSIGNMENT.match(program)
        words += [f"'{program}'" if is_mistakable else program, *map(shlex.quote, self.arguments)]
        words += ["<", shlex.quote(self.stdin)] if self.stdin else []
        return " ".join(words + ["&"] * self.is_server)


def parse_steps(text: str) -> tuple[Command, ...]:
    """Each line that is not blank is a step. A line end in quotes belongs to its word."""
    unquoted = _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), text)
    lines = [text[line.start() : line.end()] for line in re.finditer(r"\S[^\r\n]*", unquoted)]
    if len(lines) > MAX_STEPS:
        raise BadTest(f"It has {len(lines)} steps, and the limit for a test is {MAX_STEPS}.")
    steps = []
    for number, line in enumerate(lines or [""], 1):
        try:
            if line.startswith("#"):
                raise BadTest("Each line is a step, and none can be a comment.")
            steps.append(Command.parse(line))
        except BadTest as error:
            raise BadTest(f"Step {number}: " * (len(lines) > 1) + str(error)) from None
    return tuple(steps)


def _split(
    text: str, escapable: str, only_stdin: str | None = None
) -> tuple[list[_Word], _Word | None]:
    """The words, and apart from them the file of a closing `< FILE`."""
    if "\0" in text:
        raise BadTest("A command cannot hold a NUL byte.")

    def unquoted(part: re.Match[str]) -> str:
        return part[1] or part[3] or re.sub(rf"\\([{re.escape(escapable)}])", r"\1", part[2] or "")

    if _WORD.sub("", text).strip():
        raise BadTest("A quotation is not closed, or a backslash ends the line.")
    words = [_Word(found[0], _QUOTED.sub(unquoted, found[0])) for found in _WORD.finditer(text)]
    if words[1:] and words[-2].written == "<":
        rest, stdin = words[:-2], words[-1]
    elif words and re.match("<[^<&>(]", words[-1].written):
        rest, stdin = words[:-1], _Word(words[-1].written[1:], words[-1].value[1:])
    else:
        return words, None
    if only_stdin not in (None, stdin.value):
        return words, None
    return rest, _Word(stdin.written, re.sub(r"^(\./+)+", "", stdin.value))
