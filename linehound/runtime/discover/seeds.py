"""Starting inputs: the user's files, the repository's samples, and literals of its code."""

import itertools
import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import msgspec

from linehound import __version__, cache
from linehound.errors import UsageError
from linehound.events import Origin
from linehound.files import read_within
from linehound.runtime.discover.quoted import code_blocks, quotations
from linehound.runtime.fuzz.words import string_literals
from linehound.runtime.llm import embeddings
from linehound.runtime.source.git import Repository, Tree, is_source, printable
from linehound.runtime.source.tracked import Tracked
from linehound.settings import Settings
from linehound.targets import Subject
from linehound.tests import MAX_FILE_BYTES

MAX_GIVEN = 100_000
# Judging a seed takes about 10 ms, so these take a few seconds of the search.
MAX_SAMPLES = 400
_MAX_READ = 8000
# A file of many test cases can be this long.
_MAX_SAMPLE_BYTES = 256 << 10
_MAX_LITERALS = 120
_MAX_PAGES, _MAX_PAGE_BYTES, _MAX_EXAMPLES = 120, 1 << 19, 40
# About a second of parsing.
_MAX_TEST_CODE_BYTES = 2 << 20
_MAX_ADDED_FILES, _MAX_GROWN_FILES, _MAX_TAILS = 50, 4, 30
_EMBEDDED_CHARACTERS = 300
TRIVIAL = b"A" * 63 + b"\n"

_SAMPLE_FOLDER = re.compile(
    r"test|sample|example|corpus|seed|fixture|fuzz|regress|data|bench|demo", re.I
)
_EXPECTED = re.compile(r"result|expected|golden|baseline|\.(out|err|gold|ref)$", re.I)
_NOT_AN_INPUT = re.compile(
    r"(^|/)(\.|(makefile|cmakelists|configure|readme|changelog|news|authors|install|meson)[^/]*$)"
    r"|(^|[/._-])((un)?licen[sc]es?|copying|copyright|notice|patents|l?gpl(v?\d)?)([/._-]|$)"
    r"|\.(am|ac|in|m4|mk|cmake|sh|bat|cmd|sln|vcx?proj|filters)$",
    re.I,
)
# Most projects have such files, and those that read them keep some among their tests.
_MOSTLY_NO_INPUT = re.compile(r"\.(md|rst|pc|po|pot|patch|diff|[1-8])$", re.I)
# Doxygen, Sphinx and gtk-doc leave such a file in the folder that they fill.
_MADE_MANUAL = re.compile(r"(.+/)(doxygen\.(css|png|svg)|searchindex\.js|[^/]+\.devhelp2)")
_SUFFIX = re.compile(r"\.[\w+-]{1,32}")
_MANUAL = re.compile(r"\.(md|html?|rst)$|(^|/)readme[^/]*$", re.I)
_QUOTED_NAME, _HEAD_BYTES = re.compile(r"""["'<]([\w./+-]+)["'>]"""), 4096
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")


class Seed(NamedTuple):
    origin: Origin
    label: str
    content: bytes

    @property
    def is_quotation(self) -> bool:
        """Whether the seed comes from the commit's message, or from a bug report."""
        return self.origin == "literal" and bool(self.label)


PLAIN = Seed("literal", "", TRIVIAL)


def given(settings: Settings) -> list[Seed]:
    paths: Sequence[str | Path] = [settings.seeds] if settings.seeds else []
    if settings.seeds and settings.tracked_seeds:
        paths = Tracked().files_under(Path(settings.seeds), Repository(settings.repo).root)
        if not paths:
            raise UsageError(
                f"linehound.toml names the seeds {settings.seeds}, where git tracks no file. "
                "`git add` them, or use --seeds."
            )
    return list(each_given(paths))


def each_given(paths: Iterable[str | Path]) -> Iterator[Seed]:
    """Files as they are, and all files under folders."""
    files: list[Path] = []
    for path in map(Path, paths):
        inside = (file for file in path.rglob("*") if file.is_file())
        files += sorted(itertools.islice(inside, MAX_GIVEN + 1)) if path.is_dir() else [path]
        if len(files) > MAX_GIVEN:
            raise UsageError(f"There are more than {MAX_GIVEN} inputs. Give fewer at a time.")
    tracked = Tracked()
    for file in files:
        tracked.real_path(file, is_read=True)
        content = read_within(file, MAX_FILE_BYTES, "input")
        yield Seed("given", printable(os.path.abspath(file)), content)


def quoted(text: str, label: str) -> list[Seed]:
    return [Seed("literal", label, content) for content in quotations(text)]


def samples(tree: Tree, subject: Subject, settings: Settings) -> list[Seed]:
    """The repository's likely inputs, those that share rare words with the change first."""
    suffix = settings.suffix
    paths = _likely_inputs(tree, suffix)
    # A project may have more tests than can be read, and name some after the changed code.
    by_name = _relevance({path: PurePosixPath(path).stem for path in paths}, _names_of(subject))
    paths.sort(key=lambda path: -_prior(path, suffix) * (1 + by_name[path]))
    contents = {
        path: data for path, data in tree.read(paths[:_MAX_READ], _MAX_SAMPLE_BYTES) if data
    }
    texts = {path: f"{path} {data[:4096].decode('latin-1')}" for path, data in contents.items()}
    by_text = _relevance(texts, description(subject))
    relevance = {path: by_text[path] + by_name[path] for path in contents}
    # Taking turns among folders and types keeps one large family from crowding out the rest.
    families = defaultdict(list)
    for path in sorted(contents, key=lambda path: (-relevance[path], len(contents[path]))):
        families[PurePosixPath(path).parent, _suffix(path)].append(path)
    priority = {
        path: _prior(path, suffix) * (1 + 2 * relevance[path]) / math.sqrt(place)
        for family in families.values()
        for place, path in enumerate(family, 1)
    }
    chosen = sorted(priority, key=lambda path: -priority[path])
    if settings.embeddings:
        beginnings = [texts[path][:_EMBEDDED_CHARACTERS] for path in chosen[: 2 * MAX_SAMPLES]]
        chosen = [chosen[index] for index in embeddings.rank(description(subject), beginnings)]
    return [Seed("repository", printable(path), contents[path]) for path in chosen[:MAX_SAMPLES]]


def added_files(before: Tree, after: Tree, suffix: str) -> list[Seed]:
    """The samples that a commit adds or changes. A test of it need share no word with it."""
    paths = [
        path
        for path in _likely_inputs(after, suffix)
        if path not in before.files or before.files[path].blob != after.files[path].blob
    ]
    read = after.read(paths[:_MAX_ADDED_FILES], MAX_FILE_BYTES)
    return [Seed("repository", printable(path), content) for path, content in read if content]


def added_cases(before: Tree, after: Tree) -> list[Seed]:
    """What a commit adds to a file of many tests, from each line on: any may begin the input."""
    grown = [
        path
        for path, entry in after.files.items()
        if before.files.get(path, entry).blob != entry.blob
        and _SAMPLE_FOLDER.search(path)
        and not is_source(path)
    ][:_MAX_GROWN_FILES]
    old, found = dict(before.read(grown)), []
    for path, content in after.read(list(old)):
        was, lines = old[path].splitlines(keepends=True), content.splitlines(keepends=True)
        first = next((n for n, line in enumerate(lines) if was[n : n + 1] != [line]), len(lines))
        added = lines[first : first + max(len(lines) - len(was), 0) + 1]
        tails = (b"".join(added[n:]) for n, line in enumerate(added[:_MAX_TAILS]) if line.strip())
        found += [Seed("repository", printable(path), tail[:_MAX_SAMPLE_BYTES]) for tail in tails]
    return found


def literals(tree: Tree, subject: Subject) -> list[Seed]:
    """Inputs written into the project's tests, and the words of the code as a file's beginning."""
    roles = subject.sides["after"].roles
    tests = [path for path in tree.files if is_source(path) and roles.is_aside(path)]
    changed = {change.new_path for change in subject.changes}
    tests.sort(key=lambda path: path not in changed)
    codes = [source[: 1 << 18] for _, source in tree.read(tests[:200]) if b'"' in source]
    totals = itertools.accumulate(map(len, codes))
    codes = [c for c, total in zip(codes, totals, strict=True) if total <= _MAX_TEST_CODE_BYTES]
    strings = {text for text in _strings_in(codes) if len(text) >= 12 and b"%" not in text}
    written = most_relevant(strings, subject)[: _MAX_LITERALS // 2]
    words = [word.encode("latin-1") for word in subject.dictionary if len(word) > 1]
    starts = [word.ljust(64, b"\0") for word in words[: _MAX_LITERALS // 2]]
    return [Seed("literal", "", content) for content in (*written, *starts)]


def _strings_in(codes: list[bytes]) -> list[bytes]:
    """The strings are cached, since most commits leave the tests alone."""

    def make(folder: Path) -> None:
        found = {text for code in codes for text in string_literals(code.decode(errors="replace"))}
        (folder / "all").write_bytes(msgspec.msgpack.encode(found))

    folder = cache.obtain("strings", cache.key_of(__version__, codes), make)
    return msgspec.msgpack.decode((folder / "all").read_bytes(), type=list[bytes])


def documented(tree: Tree, subject: Subject) -> list[Seed]:
    """The examples in the project's manual."""
    paths = sorted(filter(_MANUAL.search, tree.files), key=lambda path: path.count("/"))
    pages = [page[:_MAX_PAGE_BYTES] for _, page in tree.read(paths[:_MAX_PAGES])]
    blocks = {block for page in pages for block in code_blocks(page) if 8 < len(block) < 2000}
    return [Seed("literal", "", block) for block in most_relevant(blocks, subject)[:_MAX_EXAMPLES]]


def most_relevant(contents: Iterable[bytes], subject: Subject) -> list[bytes]:
    texts = {content.decode("latin-1"): content for content in sorted(contents)}
    relevance = _relevance({text: text for text in texts}, description(subject))
    return [texts[text] for text in sorted(texts, key=lambda text: -relevance[text])]


def names_a_neighbour(sample: Seed, tree: Tree) -> bool:
    folder, head = os.path.dirname(sample.label), os.fsdecode(sample.content[:_HEAD_BYTES])
    names = (name + end for name in _QUOTED_NAME.findall(head) for end in ("", suffix_of(sample)))
    paths = {os.path.normpath(os.path.join(folder, name)) for name in names} - {sample.label}
    return sample.label in tree.files and not paths.isdisjoint(tree.files)


def one_of_each_kind(samples: Sequence[Seed]) -> list[Seed]:
    """The first sample with each suffix comes first, and the rest follow."""
    firsts = {suffix_of(sample): sample for sample in reversed(samples)}
    return sorted(samples, key=lambda sample: firsts[suffix_of(sample)] is not sample)


def suffix_of(sample: Seed) -> str:
    suffix = PurePosixPath(sample.label).suffix
    return suffix if _SUFFIX.fullmatch(suffix) else ""


def description(subject: Subject) -> str:
    functions = (e.source for version in subject.sides.values() for e in version.functions[:3])
    paths = (change.new_path or "" for change in subject.changes)
    patches = (change.patch for change in subject.changes[:50])
    return " ".join([subject.message, subject.name, *paths, *patches, *functions])


def _names_of(subject: Subject) -> str:
    """Those of the changed functions and their files."""
    functions = (e.function for version in subject.sides.values() for e in version.functions)
    return " ".join(f"{each.name} {PurePosixPath(each.path).stem}" for each in functions)


def _likely_inputs(tree: Tree, suffix: str) -> list[str]:
    manuals = tuple(found[1] for path in tree.files if (found := _MADE_MANUAL.fullmatch(path)))
    paths = (
        path
        for path, entry in tree.files.items()
        if entry.mode.startswith("100")
        and not path.startswith(manuals)
        and (
            _suffix(path) == suffix.lower() != ""
            or not (is_source(path) or _NOT_AN_INPUT.search(path) or _is_paperwork(path))
        )
    )
    return sorted(paths, key=lambda path: -_prior(path, suffix))


def _is_paperwork(path: str) -> bool:
    return bool(_MOSTLY_NO_INPUT.search(path)) and not _SAMPLE_FOLDER.search(os.path.dirname(path))


def _prior(path: str, suffix: str) -> float:
    weight = 3.0 if _SAMPLE_FOLDER.search(path) else 1.0
    weight *= 6 if suffix and _suffix(path) == suffix.lower() else 1
    return weight / 4 if _EXPECTED.search(path) else weight


def _suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


def _relevance(texts: dict[str, str], query: str) -> dict[str, float]:
    """From 0 to 1: the words shared with the query, each weighing more the fewer texts have it."""
    wanted = set(_words(query))
    shared = {name: wanted.intersection(_words(text)) for name, text in texts.items()}
    spread = Counter(word for words in shared.values() for word in words)
    scores = {
        name: math.fsum(math.log(1 + len(texts) / spread[word]) ** 2 for word in words)
        / math.log(8 + len(texts[name]))
        for name, words in shared.items()
    }
    best = max(scores.values(), default=0) or 1
    return {name: score / best for name, score in scores.items()}


def _words(text: str) -> Iterator[str]:
    return map(str.lower, set(_WORD.findall(text)))
