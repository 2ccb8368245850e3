"""The shape of a command that linehound makes up, before it is given a sample."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from linehound.runtime.discover.options import Option
from linehound.tests import INPUT, Command, Test

_FILE = re.compile(r"[^-].*\.[A-Za-z]\w{0,7}|.*/.*|(?i:\$?(poc|file|input|crash).*)")


class Form(NamedTuple):
    """A command, in which INPUT stands for a file that is called input, with the suffix."""

    program: str
    options: tuple[str, ...] = ()
    operands: tuple[str, ...] = ()
    feeds_stdin: bool = False
    suffix: str = ""

    @property
    def command(self) -> Command:
        stdin = INPUT if self.feeds_stdin else None
        return Command(self.program, (*self.options, *self.operands), stdin)

    def test(self, content: bytes, path: str = "") -> Test:
        name, command = path or f"input{self.suffix}", self.command
        files = {name: content} if command.mentions(INPUT) else {}
        return Test(command.with_input_at(name), files, is_generated=True)


def quoted_form(program: str, words: list[str]) -> Form:
    """A quoted command's first file becomes the input, and later ones are outputs."""
    arguments, feeds_stdin = words[: words.index("<")] if "<" in words else words, "<" in words
    files = [word for word in arguments if _FILE.fullmatch(word)]
    named = {file: f"out{PurePosixPath(file).suffix}" for file in files}
    named |= dict.fromkeys(files[: not feeds_stdin], INPUT)
    operands = () if files or feeds_stdin else (INPUT,)
    return Form(program, tuple(named.get(w, w) for w in arguments), operands, feeds_stdin)


def with_option(form: Form, option: Option) -> Iterator[tuple[Form, str]]:
    word = option.name.strip("-=").lower()
    values = ["1"] if option.is_numeric else [INPUT, "1"]
    for value in [*values * option.takes_value, *[""] * (not option.needs_value)]:
        is_joined = option.name.endswith("=") or not value
        added = (option.name + value,) if is_joined else (option.name, value)
        yield form._replace(options=(*form.options, *added)), word
    if option.takes_value and not form.options and not option.name.endswith("="):
        # Parsers often forget that the value may be missing.
        yield form._replace(operands=(*form.operands, option.name)), word
