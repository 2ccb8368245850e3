"""The tools that a model is offered. A call stands for the fenced blocks that say the same."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from linehound.events import ToolCall
from linehound.runtime.llm import reading
from linehound.runtime.llm.backends.base import Tool
from linehound.runtime.llm.replies import MAX_BLOCKS, MAX_QUESTIONS, QUESTION_FORMS, Block
from linehound.settings import Settings
from linehound.targets import Subject
from linehound.tasks import MAX_QUERIES
from linehound.tests import INPUT


class _File(Struct):
    name: str
    content: str


class _Test(Struct, forbid_unknown_fields=True):
    """Some models fill each field that they do not use with null or an empty text."""

    claim: str | None = None
    grounds: str | None = None
    quotes: list[str] | None = None
    command: str | None = None
    program: str | None = None
    harness: str | None = None
    files: list[_File] | None = None
    input: str | None = None
    seeds: list[str] | None = None
    generator: str | None = None

    def blocks(self) -> list[Block]:
        source = Block("harness", self.harness) if self.harness else None
        source = Block("program", self.program) if self.program else source
        found = [
            source or Block("command", self.command or ""),
            Block("generator", self.generator or ""),
            *(Block("input", text or "") for text in (self.input, *(self.seeds or ()))),
        ]
        found = [block for block in found if block.text]
        found += [Block("file", f.content, f.name.removeprefix("./")) for f in self.files or ()]
        is_plain = all(block.tag == "command" and INPUT in block.text for block in found)
        cited = (f"Quote: {text}" for text in self.quotes or ())
        claim = "\n".join([self.claim or "", f"Grounds: {self.grounds or ''}", *cited])
        return [
            Block("claim", claim),
            *found,
            *[Block("input", "")] * (is_plain and self.input == ""),
        ]


def may_query(settings: Settings) -> bool:
    """Under the model guard, queries need a call of their own, whose reply is screened."""
    return settings.uses("debugger") and settings.feedback and not settings.model_guard


def offered(subject: Subject, settings: Settings) -> tuple[Tool, ...]:
    about = "Runs tests, and tells what each one did. Each field is the fenced block of its name."
    tools = [_tool("try_tests", about, tests=_list(_test_schema(subject, settings)))]
    sees_code = reading.sees_code(subject, settings)
    if sees_code and settings.uses("look-ups"):
        about = f"Reads the project's source. At most {MAX_QUESTIONS} questions in one reply."
        tools.append(_tool("look_up", about, questions=_list(_text(QUESTION_FORMS))))
    if sees_code and may_query(settings):
        about = (
            "Runs the closest test of this reply under gdb, or else that of your last reply with "
            f"tests. At most {MAX_QUERIES} queries in one reply."
        )
        tools.append(_tool("ask_debugger", about, queries=_list(_text("FILE:LINE EXPRESSION"))))
    about = "Ends your work, when no test that you may write can do better."
    if subject.is_reviewed(settings.goal):
        about = "Ends your review, when you have seen all results and have no doubt left."
    return (*tools, _tool("stop", about, reason=_text("One sentence for the maintainer.")))


def read_calls(
    calls: Sequence[ToolCall], tools: Sequence[Tool]
) -> tuple[list[list[Block]], list[str]]:
    """Groups of blocks that belong together, and what is wrong with the other calls."""
    groups: list[list[Block]] = []
    problems = []
    names = [tool.name for tool in tools]
    for call in calls[:MAX_BLOCKS]:
        if call.name not in names:
            problems.append(f"There is no tool {call.name[:80]!r}.")
            continue
        try:
            groups += _groups(call)
        except (msgspec.DecodeError, RecursionError) as error:
            problems.append(f"The arguments of {call.name} cannot be read: {error}.")
    return groups[:MAX_BLOCKS], problems


def _groups(call: ToolCall) -> Iterator[list[Block]]:
    def read(field: str, kind: Any) -> Any:
        arguments = msgspec.defstruct("Arguments", [(field, kind)])
        return getattr(msgspec.json.decode(call.arguments, type=arguments), field)

    if call.name == "try_tests":
        yield from (test.blocks()[:MAX_BLOCKS] for test in read("tests", list[_Test]))
    elif call.name == "look_up":
        yield [Block("lookup", "\n".join(read("questions", list[str])))]
    elif call.name == "ask_debugger":
        yield [Block("queries", "\n".join(read("queries", list[str])))]
    else:
        yield [Block("stop", read("reason", str))]


def _test_schema(subject: Subject, settings: Settings) -> dict[str, Any]:
    fields = {}
    if subject.is_reviewed(settings.goal):
        fields["claim"] = _text("What should stay true, in one sentence.")
        fields["grounds"] = _text("Why it should, and which hunk may break it.")
        fields["quotes"] = _list(_text("Exact words of the message, a comment, manual or test."))
    fields |= {
        "input": _text("The input file, as UTF-8. No line end is added."),
        "generator": _text("A Python 3 script that writes binary, long or many files."),
    }
    if settings.model_chooses_command:
        aside = (side.roles.is_aside(p) for side in subject.sides.values() for p in side.programs)
        if not (subject.api and all(aside)):
            fields["command"] = _text("A command line for each step. @@ stands for `input`.")
        file = _object({"name": {"type": "string"}, "content": {"type": "string"}})
        fields["files"] = _list(file)
    if settings.model_chooses_command and subject.api:
        fields["program"] = _text("Source with `main`. It needs no command.")
        fields["harness"] = _text("Source with `LLVMFuzzerTestOneInput`. It needs no command.")
        fields["seeds"] = _list(_text("An input for the harness."))
    return {"type": "object", "properties": fields}


def _tool(name: str, description: str, **parameters: dict[str, Any]) -> Tool:
    return Tool(name, description, _object(parameters))


# Schemas are spelt out, since not every provider takes references and unions.
def _object(fields: dict[str, dict[str, Any]]) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields)}


def _list(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}
