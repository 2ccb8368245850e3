"""A test: one or more commands, which are its steps, and the files that they start with."""

import hashlib
import re
from collections.abc import Collection, Mapping, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

# Whoever makes a test needs its commands too, so both are imported from here.
from linehound.commands import FAIL_ALLOCATION as FAIL_ALLOCATION
from linehound.commands import INPUT as INPUT
from linehound.commands import MAX_STEPS as MAX_STEPS
from linehound.commands import SEND as SEND
from linehound.commands import BadTest as BadTest
from linehound.commands import Command as Command
from linehound.commands import parse_steps as parse_steps

# In a test's folder, the file that holds its steps, one to a line.
COMMAND_FILE = "command"

MAX_COMMAND_BYTES = 4 << 10
MAX_FILES = 256
# AFL++ refuses larger files, and a test that is larger is not one that anybody wants to commit.
MAX_FILE_BYTES = 1 << 20
MAX_TEST_BYTES = 4 << 20
MAX_NAME_BYTES, MAX_DEPTH = 255, 16

C_SUFFIXES, CXX_SUFFIXES = (".c",), (".cc", ".cpp", ".cxx", ".c++", ".C")
SOURCE_SUFFIXES = C_SUFFIXES + CXX_SUFFIXES
HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".h++", ".H")
HARNESS_ENTRY = "LLVMFuzzerTestOneInput"

_NOT_IN_A_NAME = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


class Test(Struct, frozen=True, omit_defaults=True):
    """`files` are by their path from the folder in which every step starts, or `INPUT`.

    If the command's program is a source file among them, that is compiled against the library.
    """

    __test__ = False

    # The last step, which is mostly the only one.
    command: Command
    files: dict[str, bytes] = {}
    # No person vouches that it uses the library, or starts the program, as it should.
    is_generated: bool = False
    # The steps that run first, in their order.
    earlier: tuple[Command, ...] = ()

    @classmethod
    def of_steps(
        cls, steps: Sequence[Command], files: dict[str, bytes], is_generated: bool = False
    ) -> "Test":
        return cls(steps[-1], files, is_generated, tuple(steps[:-1]))

    @classmethod
    def of_input(cls, command: Command, content: bytes) -> "Test":
        return cls(command, {INPUT: content})

    @classmethod
    def of_source(cls, name: str, text: bytes, is_generated: bool = False) -> "Test":
        """A program or, until it is given its input, a harness."""
        arguments = (INPUT,) if is_harness(text) else ()
        return cls(Command(name, arguments), {name: text}, is_generated)

    @property
    def steps(self) -> tuple[Command, ...]:
        return (*self.earlier, self.command)

    @property
    def programs(self) -> list[str]:
        """The project's programs, as the steps name them."""
        return [step.program for step in self.steps if not step.is_send]

    @property
    def has_server(self) -> bool:
        return any(step.is_server for step in self.steps)

    @property
    def command_text(self) -> str:
        """The steps as `parse_steps` reads them."""
        return "\n".join(map(str, self.steps))

    @property
    def fails_an_allocation(self) -> bool:
        return any(step.failed_allocation for step in self.steps)

    @property
    def source(self) -> str | None:
        """The name of the file that is compiled, for a program or a harness."""
        name = self.command.program
        return name if name.endswith(SOURCE_SUFFIXES) and name in self.files else None

    @property
    def size(self) -> int:
        return sum(map(len, self.files.values()))

    @property
    def is_input(self) -> bool:
        """Whether one file and a `--run` say all of it."""
        return self.files.keys() == {INPUT} and self.steps == (self.command.fed_an_input(),)

    def with_steps(self, steps: Sequence[Command]) -> "Test":
        return replace(self, command=steps[-1], earlier=tuple(steps[:-1]))

    def up_to(self, step: int) -> "Test":
        """The test without what follows that step. The first step is 1."""
        return self.with_steps(self.steps[:step])

    def with_files(self, files: Mapping[str, bytes]) -> "Test":
        return replace(self, files={**self.files, **files})

    def identity(self, usual: Command | None) -> str:
        """The hash of the whole test or, for an input to the `usual` command, of its bytes."""
        if not self.is_input:
            return hashlib.sha256(msgspec.msgpack.encode(self, order="sorted")).hexdigest()
        return content_id(self.files[INPUT], None if self.command == usual else str(self.command))

    def is_within_limits(self) -> bool:
        """Whether a test that linehound has put together can be logged and read again."""
        try:
            self.check()
            size = len(self.command_text.encode())
        except (BadTest, UnicodeEncodeError):
            return False
        return size <= MAX_COMMAND_BYTES and len(self.steps) <= MAX_STEPS

    def check(self) -> None:
        """Raises `BadTest` unless a folder can hold it, within the limits."""
        check_names(self.files)
        check_sizes({name: len(content) for name, content in self.files.items()})
        for at, step in enumerate(self.steps):
            if step.is_send:
                _check_send(step, self.steps[:at])
            for name in (n for n in (step.stdin, *step.messages) if n is not None):
                check_names([name] * (name not in self.files))
                # A step that names the file may write it.
                if not (name in self.files or any(e.mentions(name) for e in self.steps[:at])):
                    what = "message" if step.is_send else "standard input"
                    raise BadTest(f"The {what}, {name!r}, is not one of the test's files.")
            if not self.is_input and re.search(r"[\r\n]", str(step)):
                raise BadTest("A step is one line. Put longer text into a file.")
            if (self.earlier or step.is_server) and self.with_steps([step]).source:
                raise BadTest(f"{step.program} is a test by itself, and cannot be one of several.")


def _check_send(step: Command, earlier: Sequence[Command]) -> None:
    address = next(iter(step.arguments), "")
    is_mixed = step.stdin and step.arguments[1:]
    if not address or is_mixed or step.variables or step.is_server or re.search(r":\d+$", address):
        raise BadTest(
            f"Write {SEND} PORT < FILE. A socket's path may stand for the port, and there is no "
            "host: the server runs on the sandbox's loopback."
        )
    if not any(each.is_server for each in earlier):
        raise BadTest(f"{SEND} needs a server. Start one in an earlier step that ends in &.")


def is_harness(source: bytes) -> bool:
    """A harness that has a `main` too is given its input as an argument all the same."""
    return bool(re.search(rb"\b%b\s*\([^;{]*\{" % HARNESS_ENTRY.encode(), source))


def source_name(is_cxx: bool, is_fed: bool = False) -> str:
    """Names a program, or a harness that is fed an input, which came without a name."""
    return f"{'harness' if is_fed else 'test'}.{'cpp' if is_cxx else 'c'}"


def has_main(source: bytes) -> bool:
    return bool(re.search(rb"\bmain\s*\([^;{]*\{", source))


def is_code(name: str) -> bool:
    """Whether the compiler may read one of a test's files, which is then not to be mutated."""
    return name.endswith((*SOURCE_SUFFIXES, *HEADER_SUFFIXES, ".inc"))


def content_id(content: bytes, command: str | None = None) -> str:
    """An input's SHA-256. A command other than `--run` is part of the input that it goes with."""
    prefix = b"" if command is None else command.encode() + b"\0"
    return hashlib.sha256(prefix + content).hexdigest()


def check_names(names: Collection[str]) -> None:
    """Raises `BadTest` unless all can be files of one folder, and stay inside it."""
    for name in names:
        parts, shown = name.split("/"), ascii(name[:MAX_NAME_BYTES])
        if name.startswith("/") or ".." in parts:
            raise BadTest(f"The path {shown} leaves the test's folder. Use one inside it.")
        if "" in parts or "." in parts or _NOT_IN_A_NAME.search(name):
            raise BadTest(f"{shown} cannot name a file. Use UTF-8 with no control character.")
        if len(name.encode()) > MAX_NAME_BYTES or len(parts) > MAX_DEPTH:
            raise BadTest(
                f"The path {shown} passes the limit of {MAX_NAME_BYTES} bytes or {MAX_DEPTH} parts."
            )
        # Git would obey the settings in such a folder wherever a report puts it.
        if parts[0] == COMMAND_FILE or ".git" in map(str.lower, parts):
            raise BadTest(f"{shown} cannot be a test's file: {COMMAND_FILE} and .git are taken.")
        if any("/".join(parts[:end]) in names for end in range(1, len(parts))):
            raise BadTest(f"{shown} lies in a folder that has the name of another file.")


def check_sizes(sizes: Mapping[str, int]) -> None:
    if len(sizes) > MAX_FILES:
        raise BadTest(f"It has more files than the limit for a test, {MAX_FILES}.")
    for name in (name for name, size in sizes.items() if size > MAX_FILE_BYTES):
        raise BadTest(f"{name!r} is larger than the limit for a file, {MAX_FILE_BYTES} bytes.")
    if sum(sizes.values()) > MAX_TEST_BYTES:
        raise BadTest(f"Its files are larger than the limit for a test, {MAX_TEST_BYTES} bytes.")
