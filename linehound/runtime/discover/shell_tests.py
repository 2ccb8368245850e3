"""Reads how the project's shell scripts start its programs. Their runner need not be installed.

No script is run, so what only a run could tell is guessed from the project's files, or left out.
"""

import posixpath
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import groupby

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
_ONLY_NAMING = ("echo", "printf", "cp", "mv", "rm", "cd", "test", "[", "which", "type", "grep")


def commands_in(build: Build, programs: Collection[str]) -> list[tuple[str, Test]]:
    """Each test comes with its script's path. The sets of options and variables take turns."""
    tree, top = build.sources(), build.manifest.method.prefix
    paths = [p for p in tree.files if build.roles.is_test(p) and _SCRIPT.search(p)][:_MAX_SCRIPTS]
    scripts = {
        path: content.decode(errors="replace").replace("\r\n", "\n").replace("\\\n", " ")
        for path, content in tree.read(paths, _MAX_SCRIPT_BYTES)
        if b"\0" not in content and path.startswith(top)
    }
    reader = _Reader(build, programs, scripts.values())
    found: dict[str, tuple[int, str, Test]] = {}
    turns: Counter[object] = Counter()
    for path, script in scripts.items():
        for test in reader.tests_in(script, posixpath.dirname(path.removeprefix(top))):
            words = (*test.command.arguments, *(f"-{name}" for name, _ in test.command.variables))
            kind = frozenset(word.partition("=")[0] for word in words if word.startswith("-"))
            turns[kind] += 1
            found.setdefault(test.identity(None), (turns[kind], printable(path), test))
    ranked = sorted(found.values(), key=lambda each: each[0])[:_MAX_COMMANDS]
    return [(path, test) for _, path, test in ranked]


class _Reader:
    def __init__(self, build: Build, programs: Collection[str], scripts: Collection[str]) -> None:
        self._build, self._top = build, build.manifest.method.prefix
        self._programs = {posixpath.basename(p).lower(): p.replace(".libs/", "") for p in programs}
        # One script often sets what all the others use.
        constants = (found for script in scripts for found in _CONSTANT.findall(script))
        self._constants = {name: _expanded(value, {}) for name, _, value in constants}
        self._paths: dict[str, set[str]] = defaultdict(set)
        for path in build.sources().files:
            path = path.removeprefix(self._top) if path.startswith(self._top) else ""
            while path:
                self._paths[posixpath.basename(path)].add(path)
                path = posixpath.dirname(path)

    def tests_in(self, script: str, folder: str) -> Iterator[Test]:
        values, exported = dict(self._constants), list[str]()
        outside = values, exported
        for line in script.split("\n"):
            # What a function sets is taken to hold only inside it.
            if re.match(r"\S.*{\s*$|{", line):
                outside, values, exported = (values, exported), dict(values), list(exported)
            elif line.startswith("}"):
                values, exported = outside
            inner = ["".join(found) for found in _SUBSTITUTION.findall(line)]
            for text in (*inner, _SUBSTITUTION.sub(_UNKNOWN, line)):
                earlier: list[str] = []
                for lead, words, stdin in _simple_commands(_expanded(text, values)):
                    pairs = _assigned(words)
                    if words[0] == "export" or len(pairs) == len(words):
                        values |= pairs
                        exported += (w.partition("=")[0] for w in words[1:] if words[0] == "export")
                        continue
                    variables = {name: values[name] for name in exported if name in values}
                    piped = _printed_by(earlier) if lead == "|" else None
                    yield from self._test(words, variables, stdin, piped, folder)
                    earlier = words

    def _test(
        self, words: list[str], variables: dict[str, str], stdin: str, piped: bytes | None, at: str
    ) -> Iterator[Test]:
        names = [word.rpartition("/")[2].strip(_UNKNOWN).lower() for word in words]
        start = next((n for n, name in enumerate(names) if name in self._programs), None)
        if start is None or words[0] in _ONLY_NAMING:
            return
        variables |= _assigned(words[:start])
        pairs = ((name, self._placed(value, at)) for name, value in sorted(variables.items()))
        known = [pair for pair in pairs if _UNKNOWN not in pair[1] and not is_ours(pair[0])]
        arguments = tuple(self._placed(word, at) for word in words[start + 1 :])
        stdin = self._placed(stdin, at) or "stdin" * bool(piped)
        files = {
            path: content
            for path in (*(word.rpartition("=")[2] for word in arguments), stdin)
            if path in self._paths.get(posixpath.basename(path), ())
            if (content := self._build.source_bytes(self._top + path))
        }
        files |= {"stdin": piped} if piped else {}
        command = Command(self._programs[names[start]], arguments, stdin or None, tuple(known))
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


def _simple_commands(line: str) -> Iterator[tuple[str, list[str], str]]:
    """Each with the operator before it, and the file that is its standard input."""
    # A quoted operator is an argument, as in `prog 'a' '>' '1'`.
    line = re.sub(rf"""(["']){_OPERATOR.pattern}\1""", rf"{_QUOTED}\g<0>", line)
    lexer = shlex.shlex(re.sub(r"(?<=\s)\d>", ">", line), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        tokens = list(lexer)
    except ValueError:
        return
    lead, words, stdin, operator = "", list[str](), "", ""
    for is_operator, run in groupby(tokens, lambda token: bool(_OPERATOR.fullmatch(token))):
        if is_operator:
            operator = "".join(run)
        elif operator.startswith((">", "<")):
            stdin = next(run) if operator == "<" else stdin
        else:
            yield from [(lead, words, stdin)] * bool(words)
            lead, words, stdin = operator, [word.replace(_QUOTED, "") for word in run], ""
    yield from [(lead, words, stdin)] * bool(words)


def _printed_by(words: list[str]) -> bytes | None:
    if len(words) != 2 or words[0] not in ("echo", "printf") or _UNKNOWN in words[1]:
        return None
    return (words[1].replace("\\n", "\n") + "\n" * (words[0] == "echo")).encode()
