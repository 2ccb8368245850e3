"""Reads how the project's shell scripts start its programs. Their runner need not be installed.

No script is run, so what only a run could tell is guessed from the project's files, or left out.
"""

import math
import posixpath
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from more_itertools import interleave_longest

from linehound.runtime.build.built import Build
from linehound.runtime.llm.guard import is_ours
from linehound.runtime.source.git import printable
from linehound.tests import MAX_COMMAND_BYTES, Command, Test

_SCRIPT = re.compile(r"(\.(sh|bash|bats|test|at|t)|(^|/)[^./]+)(\.in)?$")
_MAX_SCRIPTS, _MAX_SCRIPT_BYTES, _MAX_COMMANDS = 500, 1 << 17, 100
# These mark a value that is not known, and an operator in quotes.
_UNKNOWN, _QUOTED = "\x01", "\x02"
_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)|`([^`]*)`")
_EXPANSION = re.compile(r"""'[^']*'|\\.|\$\{([^}]*)}|\$(\w+|[@*?#$])|@([A-Za-z_]+)@""")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL | re.ASCII)
_CONSTANT = re.compile(r"""^(?:export |: \$\{)?(\w+):?=(["']?)([^\s"'`;}]*)\2}?$""", re.MULTILINE)
_PLACEHOLDER = re.compile(rf"{_UNKNOWN}[^:,= ]*")
_OPERATOR = re.compile(r"[;&|()<>]+")
_HERE_DOCUMENT = re.compile(
    r"""^(.*?)<<(-?) *\\?["']?(\w+)["']?(.*)\n((?:.*\n){0,200}?)\t*\3$""", re.MULTILINE
)
_ESCAPE = re.compile(rb"\\([0-7]{1,3})|\\x([\da-fA-F]{1,2})|\\([nrt\\])|%%")
_LETTERS = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"\\": b"\\"}
_TELLING = re.compile(r"(?<![\w-])--?[A-Za-z][\w-]*|\\[A-Za-z]")
_ONLY_NAMING = ("echo", "printf", "cp", "mv", "rm", "cd", "test", "[", "which", "type", "grep")


class _Simple(NamedTuple):
    """A simple command."""

    # The operator before it.
    lead: str
    words: list[str]
    # Its files, by the operator of their redirection.
    files: dict[str, str]


def commands_in(build: Build, programs: Collection[str], told: str = "") -> list[tuple[str, Test]]:
    """Each test comes with its script's path. The sets of options and variables take turns.

    Every second one has an option or an escape that is `told` of, the rarest first. The others
    matter as much, since a commit often breaks what it does not speak of.
    """
    shell, named = ShellTests(build, programs), {*_TELLING.findall(told)}
    found: dict[str, tuple[int, str, Test]] = {}
    turns: Counter[object] = Counter()
    for path, script in shell.scripts.items():
        for test in shell.tests_in(script, path):
            words = (*test.command.arguments, *(f"-{name}" for name, _ in test.command.variables))
            kind = frozenset(word.partition("=")[0] for word in words if word.startswith("-"))
            turns[kind] += 1
            found.setdefault(test.identity(None), (turns[kind], printable(path), test))
    own = {key: named & {*_TELLING.findall(each[2].command_text)} for key, each in found.items()}
    counts = Counter(word for words in own.values() for word in words)
    usual = sorted(found, key=lambda key: found[key][0])
    telling = sorted(
        filter(own.get, usual), key=lambda k: -math.fsum(1 / counts[w] for w in own[k])
    )
    keys = dict.fromkeys(interleave_longest(usual, telling))
    return [found[key][1:] for key in keys][:_MAX_COMMANDS]


class ShellTests:
    def __init__(self, build: Build, programs: Collection[str]) -> None:
        self._build, self._top, tree = build, build.manifest.method.prefix, build.sources()
        self._programs = {posixpath.basename(p).lower(): p.replace(".libs/", "") for p in programs}
        paths = [p for p in tree.files if build.roles.is_test(p) and _SCRIPT.search(p)]
        self.scripts = {
            path: content.decode(errors="replace")
            for path, content in tree.read(paths[:_MAX_SCRIPTS], _MAX_SCRIPT_BYTES)
            if b"\0" not in content and path.startswith(self._top)
        }
        # One script often sets what all the others use.
        constants = _CONSTANT.findall("\n".join(self.scripts.values()).replace("\r\n", "\n"))
        self._constants = {name: _expanded(value, {}) for name, _, value in constants}
        self._paths: dict[str, set[str]] = defaultdict(set)
        for path in build.sources().files:
            path = path.removeprefix(self._top) if path.startswith(self._top) else ""
            while path:
                self._paths[posixpath.basename(path)].add(path)
                path = posixpath.dirname(path)

    def is_program(self, word: str) -> bool:
        """Whether a word, as a script has it, names one of the programs."""
        return bool(self._program_of(re.sub(r"[\"']", "", _expanded(word, self._constants))))

    def _program_of(self, word: str) -> str | None:
        return self._programs.get(word.rpartition("/")[2].strip(_UNKNOWN).lower())

    def tests_in(self, script: str, path: str) -> Iterator[Test]:
        """`script` is the text at `path`, or a part of it."""
        folder = posixpath.dirname(path.removeprefix(self._top))
        script = _HERE_DOCUMENT.sub(_as_pipe, script.replace("\r\n", "\n")).replace("\\\n", " ")
        values, exported = dict(self._constants), list[str]()
        # The files that the script has written, by their last names.
        written: dict[str, bytes] = {}
        outside = values, exported
        for line in script.split("\n"):
            # What a function sets is taken to hold only inside it.
            if re.match(r"\S.*{\s*$|{", line):
                outside, values, exported = (values, exported), dict(values), list(exported)
            elif line.startswith("}"):
                values, exported = outside
            inner = ["".join(found) for found in _SUBSTITUTION.findall(line)]
            for text in (*inner, _SUBSTITUTION.sub(_UNKNOWN, line)):
                printed: bytes | None = None
                for lead, words, files in _simple_commands(_expanded(text, values)):
                    pairs = _assigned(words)
                    if words[0] == "export" or len(pairs) == len(words):
                        values |= pairs
                        exported += (w.partition("=")[0] for w in words[1:] if words[0] == "export")
                        continue
                    variables = {name: values[name] for name in exported if name in values}
                    piped = printed if lead == "|" else None
                    at_hand = written | ({"stdin": piped} if piped else {})
                    stdin = files.get("<", "stdin" * bool(piped))
                    yield from self._test(words, variables, stdin, at_hand, folder)
                    printed = piped if words == ["cat"] else _printed_by(words)
                    if name := posixpath.basename(files.get(">") or files.get(">>", "")):
                        before = written.pop(name, b"") * (">>" in files)
                        written |= {} if printed is None else {name: before + printed}

    def _test(
        self,
        words: list[str],
        variables: dict[str, str],
        stdin: str,
        written: Mapping[str, bytes],
        at: str,
    ) -> Iterator[Test]:
        start = next((n for n, word in enumerate(words) if self._program_of(word)), None)
        if start is None or words[0] in _ONLY_NAMING:
            return

        def placed(word: str) -> str:
            option, sign, value = word.rpartition("=")
            name = posixpath.basename(value)
            return option + sign + name if name in written else self._placed(word, at)

        variables |= _assigned(words[:start])
        pairs = ((name, self._placed(value, at)) for name, value in sorted(variables.items()))
        known = [pair for pair in pairs if _UNKNOWN not in pair[1] and not is_ours(pair[0])]
        arguments, stdin = tuple(map(placed, words[start + 1 :])), placed(stdin)
        named = (*(word.rpartition("=")[2] for word in arguments), stdin)
        files = {
            path: content
            for path in named
            if path in self._paths.get(posixpath.basename(path), ())
            if (content := self._build.source_bytes(self._top + path))
        }
        files |= {name: written[name] for name in named if name in written}
        program = self._program_of(words[start]) or ""
        command = Command(program, arguments, stdin or None, tuple(known))
        # How the project starts a program is vouched for, but not how well it has been read.
        test = Test(command, files, is_generated=True)
        if (arguments or stdin) and _UNKNOWN not in str(command) and test.is_within_limits():
            yield test

    def _placed(self, word: str, folder: str) -> str:
        """A path that begins with what is unknown is the project's path that ends like it."""

        def ending_like(unknown: re.Match[str]) -> str:
            tail = posixpath.normpath(unknown[0].rpartition(_UNKNOWN)[2].partition("/")[2])
            tail = re.sub(r"^(\.\./)+", "", tail)
            paths = self._paths.get(posixpath.basename(tail), ())
            fitting = sorted(path for path in paths if f"/{path}".endswith(f"/{tail}"))
            return min(fitting, key=lambda p: (not p.startswith(folder), len(p)), default=_UNKNOWN)

        beside = posixpath.normpath(posixpath.join(folder, word))
        if "." in word and beside in self._paths.get(posixpath.basename(word), ()):
            return beside
        return _PLACEHOLDER.sub(ending_like, word)


def _assigned(words: list[str]) -> dict[str, str]:
    return {found[1]: found[2] for found in map(_ASSIGNMENT.fullmatch, words) if found}


def _expanded(line: str, values: dict[str, str]) -> str:
    """An unknown variable keeps its name, which may be that of a program."""

    def value(found: re.Match[str]) -> str:
        name = found[1] or found[2] or found[3]
        return values.get(name, _UNKNOWN + re.sub(r"\W", "", name)) if name else found[0]

    return _EXPANSION.sub(value, line)[:MAX_COMMAND_BYTES]


def _simple_commands(line: str) -> Iterator[_Simple]:
    # A quoted operator is an argument, as in `prog 'a' '>' '1'`.
    line = re.sub(rf"""(["']){_OPERATOR.pattern}\1""", rf"{_QUOTED}\g<0>", line)
    lexer = shlex.shlex(re.sub(r"(?<=\s)[2-9]>", "<>", line), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        tokens = list(lexer)
    except ValueError:
        return
    command, operator = _Simple("", [], {}), ""
    for is_operator, run in groupby(tokens, lambda token: bool(_OPERATOR.fullmatch(token))):
        if is_operator:
            operator = "".join(run)
        elif operator.startswith((">", "<")):
            command.files[operator] = next(run)
        else:
            yield from [command] * bool(command.words)
            command = _Simple(operator, [word.replace(_QUOTED, "") for word in run], {})
    yield from [command] * bool(command.words)


def _as_pipe(here: re.Match[str]) -> str:
    before, drops_tabs, _, after, text = here.groups()
    text = re.sub(r"(?m)^\t+", "", text) if drops_tabs else text
    return f"printf {printf_format(text.encode())} | {before}{after}"


def printf_format(content: bytes) -> str:
    """The word, with its quotes, for which any shell's `printf` prints the content."""
    escapes = {byte[0]: f"\\{letter.decode()}" for letter, byte in _LETTERS.items()} | {37: "%%"}
    text = "".join(
        escapes.get(byte)
        or (chr(byte) if 32 <= byte < 127 and byte not in b"'`" else f"\\{byte:03o}")
        for byte in content
    )
    return "'" + re.sub(r"^-|\$(?=\()", lambda sign: f"\\{ord(sign[0]):03o}", text) + "'"


def _printed_by(words: list[str]) -> bytes | None:
    if len(words) != 2 or words[0] not in ("echo", "printf") or _UNKNOWN in words[1]:
        return None

    def byte(escape: re.Match[bytes]) -> bytes:
        if digits := escape[1] or escape[2]:
            return bytes([int(digits, 8 if escape[1] else 16) % 256])
        return _LETTERS.get(escape[3], b"%")

    return _ESCAPE.sub(byte, words[1].encode()) + b"\n" * (words[0] == "echo")
