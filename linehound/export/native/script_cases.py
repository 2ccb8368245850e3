"""Adds a script to an interpreter's tests, with its checks written as theirs are.

No language is known. Each way to write a check comes from the project's scripts, and a run on both
sides tells whether it says what is meant.
"""

import itertools
import json
import math
import posixpath
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from linehound.export.native import names
from linehound.export.native.aims import Shown
from linehound.export.native.edits import Files, Insertion, inserted
from linehound.export.native.project import BYTES, LINES_OF_ONE_TEST, Project
from linehound.export.native.registering import named_like
from linehound.runtime.vary import scripts
from linehound.runtime.vary.scripts import FUNCTION, NAME, STRING

_READ, _STYLES, _TRIES = 40, 3, 120
# In a template they stand for what is checked, and for the value that it must have.
_SUBJECT, _VALUE = b"\0", b"\1"
_LITERAL = rb"(?:-?\d[\w.]*|true|false|%b)" % STRING
# In scripts, "require" imports.
_CHECKER = rb"(?:assert|check|expect)\w*"
_CHECK = re.compile(rb"^[ \t]*(%b ?\()(.*)\)(;?)[ \t\r]*$" % _CHECKER, re.MULTILINE)
_FORMS = (
    re.compile(rb"(?P<subject>[^=]+?)(?:, *| ===? )(?P<value>%b)" % _LITERAL),
    re.compile(rb"(?P<value>%b), *(?P<subject>[^,=]+)" % _LITERAL),
)
_AROUND_CODE = re.compile(
    rb".*?(?:%b ?\(\)|\(\) ?=>) ?\{? *(?P<subject>.+?)(?:(?: ?\}| end)\)?)?" % FUNCTION
)
_ERROR = re.compile(rb"\b(?:[A-Z]\w*)?(?:Error|Exception)\b")
# Some runners compare what a script prints with its comments.
_EXPECTING = re.compile(rb"\) +((?://|#|--) *(?:\w+:|=>) )")
_COMMENT = re.compile(rb"^(?://|#|--) ", re.MULTILINE)


def as_script(project: Project, aim: Shown) -> Iterator[Files]:
    name, test = aim.input_name, aim.choice.test
    if not name or test.source or not (kin := _kin(project, text := test.files[name])):
        return
    folder, closest = posixpath.split(sample := next(iter(kin)))
    stem, suffix = posixpath.splitext(closest)
    beside = [p for p in project.texts if p.endswith(suffix) and posixpath.dirname(p) == folder]
    words = names.words_for(project.subject, aim)
    stem, listed = named_like(
        project, words, [posixpath.basename(p)[: -len(suffix)] for p in beside], stem
    )
    path = posixpath.join(folder, stem + suffix)
    if not (checked := _checked(aim, path.removeprefix(project.top), text.strip() + b"\n", kin)):
        return
    if statistics.median(project.texts[p].count("\n") for p in beside) <= LINES_OF_ONE_TEST:
        yield listed | {path: checked}
    yield inserted(project, [_before_its_end(sample, kin[sample], checked, words)])


def _kin(project: Project, text: bytes) -> dict[str, bytes]:
    """The project's scripts in the language of ours. Those with its rarest words come first."""
    own, found = {*re.findall(rb"\w{3,}", text)}, defaultdict[str, dict[str, set[bytes]]](dict)
    for path in filter(project.is_script_or_data, project.texts):
        content, suffix = project.contents[path], posixpath.splitext(path)[1]
        if suffix and (scripts.asserts(content) or _EXPECTING.search(content)):
            found[suffix][path] = own.intersection(re.findall(rb"\w{3,}", content))
    group = max(found.values(), key=lambda group: len(set().union(*group.values())), default={})
    counts = Counter(word for words in group.values() for word in words)
    if 2 * len(counts) < max(1, len(own)):
        return {}
    ranked = sorted(group, key=lambda path: -math.fsum(1 / counts[word] for word in group[path]))
    return {path: project.contents[path] for path in ranked[:_READ]}


def _checked(aim: Shown, path: str, text: bytes, kin: Mapping[str, bytes]) -> bytes | None:
    """The script in a form that passes on the right side alone."""
    whole = b"\n".join(kin.values())
    printer = scripts.printer_of(kin.values())
    comments = Counter[bytes](_EXPECTING.findall(whole)).most_common(1)
    if comments and 2 * comments[0][1] > whole.count(printer):
        return None if aim.expected.status else _with_comments(aim, text, printer, comments[0][0])
    checks = list(_CHECK.finditer(whole))
    if aim.expected.status:
        forms = _expecting_an_error(aim, text, checks)
    else:
        forms = itertools.chain([text], _asserting(aim, text, printer, checks))
    prints = re.compile(rb"^([ \t]*)%b ?\((.*)\)(;?[ \t\r]*\n)" % re.escape(printer), re.MULTILINE)
    imports = _imports_in(kin.values())
    for form in itertools.islice(forms, _TRIES):
        # What is printed may be needed for its effect.
        for script in dict.fromkeys([prints.sub(b"", form), prints.sub(rb"\1\2\3", form), form]):
            if _tells(aim, path, script := _imports_for(script, imports) + script):
                return script
    return None


def _tells(aim: Shown, path: str, script: bytes) -> bool:
    if not (trial := aim.trial_of(aim.with_input(path, script))):
        return False
    passing = [side for side, run in trial.sides.items() if run.is_clean and not run.status]
    return passing == [aim.choice.good]


def _with_comments(aim: Shown, text: bytes, printer: bytes, comment: bytes) -> bytes:
    """Each stands beside the line that prints it, if it is clear which one that is."""
    said = [comment + line for line in aim.expected.stdout.text.encode().splitlines()]
    lines = text.splitlines()
    printing = [at for at, line in enumerate(lines) if printer in line]
    for at in printing if len(printing) == len(said) else ():
        lines[at] += b" " + said.pop(0)
    return b"\n".join([*lines, *said, b""])


def _asserting(
    aim: Shown, text: bytes, printer: bytes, checks: list[re.Match[bytes]]
) -> Iterator[bytes]:
    """In the place of one call that prints, a check of one of its values."""
    templates, line = _commonest(checks, _FORMS), aim.expected_line
    for call in reversed(list(re.finditer(rb"\b%b ?\(" % re.escape(printer), text))):
        arguments, end = _arguments(text, call.end())
        values = line.split("\t" if "\t" in line else " ", max(0, len(arguments) - 1))
        for (subject, value), template in itertools.product(
            zip(arguments, values, strict=False), templates
        ):
            is_word = re.fullmatch(r"-?[\w.+-]+", value)
            for literal in [value] * bool(is_word) + [json.dumps(value)]:
                check = template.replace(_VALUE, literal.encode()).replace(_SUBJECT, subject)
                yield text[: call.start()] + check.removesuffix(b";") + text[end:]


def _expecting_an_error(aim: Shown, text: bytes, checks: list[re.Match[bytes]]) -> Iterator[bytes]:
    """The last statement goes into a function, which a check calls."""
    *earlier, last = [each.text for each in scripts.statements(text)] or [text]
    said = (aim.expected.stderr.text or aim.expected.stdout.text).encode().partition(b"\n")[0]
    message = b"".join(re.findall(rb"[A-Za-z][A-Za-z ]*[a-z]", said.rpartition(b": ")[2])[:1])
    kind = b"".join(_ERROR.findall(said)[:1])
    for template in _commonest(checks, [_AROUND_CODE]):
        template = re.sub(STRING, b'"%b"' % message, _ERROR.sub(kind, template))
        body = last.strip().removesuffix(b";")
        yield b"".join(earlier) + template.replace(_SUBJECT, body) + b"\n"


def _commonest(checks: list[re.Match[bytes]], forms: Iterable[re.Pattern[bytes]]) -> list[bytes]:
    templates = Counter[bytes]()
    for form, check in itertools.product(forms, checks):
        if found := form.fullmatch(inside := check[2]):
            slots = {"subject": _SUBJECT, "value": _VALUE}
            for name in sorted(found.groupdict(), key=found.start, reverse=True):
                inside = inside[: found.start(name)] + slots[name] + inside[found.end(name) :]
            templates[b"%b%b)%b" % (check[1], inside, check[3])] += 1
    return [template for template, _ in templates.most_common(_STYLES)]


def _arguments(text: bytes, start: int) -> tuple[list[bytes], int]:
    """Those of the call that opens before `start`, and the offset behind it."""
    arguments, depth = [], 0
    for mark in re.compile(rb"%b|[][(){},]" % STRING).finditer(text, start):
        if not depth and mark[0] in (b",", b")"):
            arguments.append(text[start : mark.start()].strip())
            start = mark.end()
            if mark[0] == b")":
                return arguments, start
        depth += (mark[0] in (b"(", b"[", b"{")) - (mark[0] in (b")", b"]", b"}"))
    return [], start


def _imports_in(kin: Iterable[bytes]) -> list[scripts.Statement]:
    """The shortest come first."""
    heads = (b"\n".join(text.split(b"\n")[:_READ]) for text in kin)
    imports = (each for head in heads for each in scripts.statements(head) if each.is_import)
    return sorted(imports, key=lambda each: len(each.text))


def _imports_for(script: bytes, imports: Iterable[scripts.Statement]) -> bytes:
    """For each check that it calls and does not define, the first line that imports it."""
    defined = {name for each in scripts.statements(script) for name in each.defined}
    lacking = {*re.findall(rb"\b" + _CHECKER, script)} - defined
    lines = b""
    for each in imports:
        own = each.defined & {*NAME.findall(re.sub(STRING, b"", each.text))}
        if own & lacking and not own & defined:
            lines, lacking, defined = lines + each.text, lacking - own, defined | own
    return lines + b"\n" * bool(lines)


def _before_its_end(path: str, whole: bytes, script: bytes, words: list[str]) -> Insertion:
    """The last paragraph of a long script often says that all is well, or returns."""
    own = b"".join(each.text for each in scripts.statements(script) if not each.is_import)
    title = b"".join(_COMMENT.findall(whole)[:1])
    title += title and " ".join(words).encode() + b"\n"
    starts = [found.end() for found in re.finditer(rb"\n\r?\n(?=\S)", whole.rstrip())]
    return Insertion(path, max(starts, default=len(whole)), (title + own + b"\n").decode(BYTES))
