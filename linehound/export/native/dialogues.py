"""Adds messages to a server, and its replies, to a script that sends and expects such lines.

No language is known. The lines are copies of two of the script's own, with other strings in them.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from linehound.export.native import code, names
from linehound.export.native.aims import Shown
from linehound.export.native.edits import Files, Insertion, inserted
from linehound.export.native.project import BYTES, Project
from linehound.runtime.source.conditionals import STRING

_FILES_TRIED = 3
_STRING = re.compile(STRING)
# A line whose first string ends as a line of a protocol does.
_SPEAKS = r'(?P<{0}_head>[^"#\n]*)"(?P<{0}>(?:[^"\\\n]|\\.)*\\n)"(?P<{0}_tail>.*)\n'
_TURN = re.compile(f"(?m)^(?={_SPEAKS.format('sent')}{_SPEAKS.format('heard')})")
_EXPECTS = re.compile(r"assert|expect|check|\bis\b|==|\beq\b", re.IGNORECASE)
# Some of these scripts say beforehand how many checks they have.
_PLAN = re.compile(rb"(?<=\btests => )\d+")
_ESCAPES = {ord("\r"): r"\r", ord("\n"): r"\n"}


class _Turn(NamedTuple):
    message: bytes
    replies: list[bytes]


def as_dialogue(project: Project, aim: Shown) -> Iterator[Files]:
    if not (turns := _turns(aim)):
        return
    title = " ".join(names.words_for(project.subject, aim))
    for path, sample in _samples(project, turns[-1].message)[:_FILES_TRIED]:
        tail = _STRING.sub(f'"{title}"', sample["heard_tail"])
        lines = []
        for message, replies in turns:
            lines.append(f'{sample["sent_head"]}"{_escaped(message)}"{sample["sent_tail"]}\n')
            lines += (f'{sample["heard_head"]}"{_escaped(reply)}"{tail}\n' for reply in replies)
        added = Insertion(path, sample.end("heard_tail") + 1, "".join(lines))
        yield {path: _planned(inserted(project, [added])[path], len(lines) - len(turns))}


def _samples(project: Project, message: bytes) -> list[tuple[str, re.Match[str]]]:
    """The closest scripts, each with its last turn, since a new one there disturbs few others."""
    word = "".join(re.findall(r"^\w+", message.decode(BYTES)))
    near = {place.path for place in project.near_places}
    samples = []
    for path, text in project.texts.items():
        is_script = project.is_script_or_data(path)
        if found := [m for m in _TURN.finditer(text) if _is_turn(m)] if is_script else []:
            best = min(
                found[::-1], key=lambda m: (_is_conditional(m), not m["sent"].startswith(word))
            )
            rank = path not in near, -len(re.findall(rf'"{word}\b', text))
            samples.append((rank, path, best))
    return [(path, turn) for _, path, turn in sorted(samples, key=lambda sample: sample[:2])]


def _is_turn(lines: re.Match[str]) -> bool:
    sends, hears = (lines[f"{each}_head"] + lines[f"{each}_tail"] for each in ("sent", "heard"))
    is_whole = all(line.count("(") == line.count(")") for line in (sends, hears))
    is_check = _EXPECTS.search(_STRING.sub("", hears)) and not _EXPECTS.search(sends)
    return bool(is_whole and is_check and '"' not in sends)


def _is_conditional(turn: re.Match[str]) -> bool:
    """By the nearest line above it that is indented less."""
    depth = len(code.indent_at(turn.string, turn.start()))
    lines = filter(str.strip, reversed(turn.string[: turn.start()].splitlines()))
    opening = next((line for line in lines if line[:depth].strip()), "")
    return bool(re.match(r"\W*(if|unless|els\w+|elif|for\w*|while)\b", opening))


def _turns(aim: Shown) -> list[_Turn]:
    """There are no turns unless all is said in whole lines, and the log has all the replies."""
    test, output = aim.choice.test, aim.expected.stdout
    _, *parts = re.split(r"(?:\A|\n)\[step (\d+)\]\n", output.text)
    printed = dict(zip(map(int, parts[::2]), parts[1::2], strict=True))
    turns = [
        _Turn(
            b"".join(test.files[name] for name in step.messages),
            re.findall(rb".*\n|.+", printed.get(number, "").encode()),
        )
        for number, step in enumerate(test.steps, 1)
        if step.messages
    ]
    are_lines = all(said.endswith(b"\n") for turn in turns for said in (turn[0], *turn.replies))
    return turns if are_lines and len(output.text.encode()) == output.size else []


def _escaped(content: bytes) -> str:
    """The result stands for the content between the double quotes of any scripting language."""
    plain = re.compile(r'[^"\\$@`\[\]{}]')
    return "".join(
        chr(byte)
        if 32 <= byte < 127 and plain.match(chr(byte))
        else _ESCAPES.get(byte, f"\\x{byte:02x}")
        for byte in content
    )


def _planned(script: bytes, checks: int) -> bytes:
    return _PLAN.sub(lambda count: b"%d" % (int(count[0]) + checks), script, count=1)
