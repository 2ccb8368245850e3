"""Makes a benchmark suite of published fixes from Debian 12's source packages.

Each package becomes a git repository with one commit for each of its patches. Each row of
debian-fixes.csv becomes a target in DIR/suite.toml, and each row of debian-library-fixes.csv one
in DIR/library.toml, for `linehound bench`.
"""

import argparse
import csv
import email
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

TABLES = ("debian-fixes.csv", "debian-library-fixes.csv")
RELEASES = {"Debian": "bookworm", "Debian-Security": "bookworm-security"}
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
TOOLS = ("dpkg-dev", "git", "patch")

LINES_PACKAGE = "libsndfile"
LINES = ("src/ogg_opus.c:996", "src/ogg_opus.c:1076")
LINES_RUN = "sndfile-convert -pcm16 @@ out.wav"

# With one identity and date, and nobody's git settings, commit ids are the same everywhere.
_GIT_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{
        f"GIT_{role}_{field}": value
        for role in ("AUTHOR", "COMMITTER")
        for field, value in (
            ("NAME", "Debian source package"),
            ("EMAIL", "source@example.invalid"),
            ("DATE", "2000-01-01T00:00:00Z"),
        )
    },
}
_DIFF_START = re.compile(r"^(---( |$)|diff |Index: )", re.MULTILINE)
_QUOTED_COMMIT = re.compile(r"^commit [0-9a-f]{40}\n(?:.+\n)+\n", re.MULTILINE)
_BOOKKEEPING = re.compile(
    r"^(Origin|Bug[\w-]*|Debian-Bug|Forwarded|Last-Update|Signed-off-by): .*\n?", re.MULTILINE
)


class Fix(NamedTuple):
    name: str
    package: str
    version: str
    patch: str
    # The best outcome that any input is known to give, the failure then, and how hard it is.
    attainable: str
    failure_kind: str
    difficulty: str
    # Debian packages that the build needs, and its command where detection fails. It does for Lua,
    # whose patched Makefile needs files that debian/rules makes.
    needs: str
    build: str
    # What exposes it: one file fed to `run`, api, options, alloc or wrong-result.
    kind: str = "file"
    run: str = ""
    suffix: str = ""


class Failure(Exception):
    pass


def main() -> None:
    fixes = [
        Fix(**row)
        for table in TABLES
        for row in csv.DictReader(Path(__file__).with_name(table).read_text().splitlines())
    ]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("cases", metavar="CASE", nargs="*", help="cases or packages; default: all")
    arguments = parser.parse_args()
    wanted = set(arguments.cases)
    if unknown := wanted - {name for fix in fixes for name in (fix.name, fix.package)}:
        names = "\n  ".join(fix.name for fix in fixes)
        parser.error(f"there is no case {min(unknown)}. The cases are:\n  {names}")
    chosen = [fix for fix in fixes if not wanted or wanted & {fix.name, fix.package}]
    try:
        make_suites(arguments.folder.resolve(), chosen)
    except (Failure, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")


def make_suites(folder: Path, fixes: list[Fix]) -> None:
    install({need for fix in fixes for need in fix.needs.split()})
    folder.mkdir(parents=True, exist_ok=True)
    commits: dict[str, str] = {}
    with tempfile.TemporaryDirectory() as temporary:
        apt = private_apt(Path(temporary))
        for package, version in {fix.package: fix.version for fix in fixes}.items():
            print(f"{package} {version}", flush=True)
            own = [fix for fix in fixes if fix.package == package]
            tree, patches = unpack(apt, package, version, Path(temporary, package))
            series = read_series(patches)
            if lost := [fix.patch for fix in own if fix.patch not in series]:
                raise Failure(f"{package} no longer has {lost[0]}. Name the other cases.")
            needed = 1 + max(series.index(fix.patch) for fix in own)
            made = {name: commit_patch(tree, patches / name) for name in series[:needed]}
            commits |= {fix.name: made[fix.patch] for fix in own}
            publish(tree, folder / package)
            if package == LINES_PACKAGE:
                for name in series[needed:]:
                    commit_patch(tree, patches / name)
                write_lines(folder, tree, own[0].build)
    suites: dict[str, list[dict[str, str]]] = {}
    for fix in fixes:
        notes = f"{fix.kind}, {fix.difficulty}; attainable: {fix.attainable} ({fix.failure_kind})"
        suites.setdefault("suite.toml" if fix.run else "library.toml", []).append(
            {"name": fix.name, "repo": fix.package, "commit": commits[fix.name]}
            | {"run": fix.run, "suffix": fix.suffix, "build": fix.build, "notes": notes}
            | {"sanitizers": "leak" if fix.failure_kind == "leak" else ""}
        )
    for name, targets in suites.items():
        write_suite(folder / name, {"goal": "reproduce"}, targets)


def write_lines(folder: Path, tree: Path, build: str) -> None:
    repo = f"{LINES_PACKAGE}-patched"
    publish(tree, folder / repo)
    targets = [{"name": f"{LINES_PACKAGE}-{Path(line).name}", "line": line} for line in LINES]
    write_suite(folder / "lines.toml", {"repo": repo, "run": LINES_RUN, "build": build}, targets)


def write_suite(
    file: Path, defaults: Mapping[str, str], targets: Iterable[Mapping[str, str]]
) -> None:
    def table(values: Mapping[str, str]) -> str:
        # A JSON string is also a TOML string.
        return "".join(f"{key} = {json.dumps(text)}\n" for key, text in values.items() if text)

    file.write_text("\n[[target]]\n".join(map(table, (defaults, *targets))))
    print(f"Wrote {file}")


def install(needs: set[str]) -> None:
    if not shutil.which("apt-get"):
        raise Failure("This needs Debian's apt-get. Run it on Debian, or in a Debian container.")
    packages = {*TOOLS, *needs}
    listed = run("dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}\n")
    missing = sorted(name for name in packages if f"installed {name}" not in listed.splitlines())
    if not missing:
        return
    if os.geteuid():
        raise Failure(f"Packages are missing. Run: sudo apt-get install {' '.join(missing)}")
    print(f"Installing {' '.join(missing)}", flush=True)
    run("apt-get", "install", "--yes", "--no-install-recommends", *missing)


def private_apt(folder: Path) -> list[str]:
    """An apt-get that knows the sources on this machine's mirrors and keeps state in `folder`."""
    known = run("apt-get", "indextargets", "--format", "$(LABEL)\t$(REPO_URI)")
    mirrors = dict(line.split("\t") for line in known.splitlines())
    if "Debian" not in mirrors:
        raise Failure(
            "apt knows no Debian mirror. Run `apt-get update` or, if this is not Debian, "
            "run this in a Debian container."
        )
    signed = f"[signed-by={KEYRING}] " if KEYRING.exists() else ""
    (folder / "sources.list").write_text(
        "".join(
            f"deb-src {signed}{mirrors[label]} {release} main\n"
            for label, release in RELEASES.items()
            if label in mirrors
        )
    )
    apt = ["apt-get", f"-oDir::Etc::SourceList={folder / 'sources.list'}"]
    for option in ("Etc::SourceParts", "State::Lists", "Cache"):
        private = folder / option.replace("::", "-")
        private.mkdir()
        apt.append(f"-oDir::{option}={private}")
    run(*apt, "update", "--error-on=any")
    return apt


def unpack(apt: list[str], package: str, version: str, folder: Path) -> tuple[Path, Path]:
    """A repository of the upstream sources, and the patches.

    debian/ is moved out, as it tells of later fixes.
    """
    folder.mkdir()
    wanted = package
    if f"Version: {version}" in run("apt-cache", *apt[1:], "showsrc", package).splitlines():
        wanted += f"={version}"
    else:
        # A mirror drops a version when an update replaces it. Updates add to the series' end.
        print(f"  {version} has left the mirror. Taking the newest; commit ids may differ.")
    run(*apt, "source", "--download-only", "--only-source", wanted, cwd=folder)
    run("dpkg-source", "--skip-patches", "--extract", *folder.glob("*.dsc"), "tree", cwd=folder)
    tree = folder / "tree"
    (tree / "debian").rename(folder / "debian")
    git(tree, "init", "--initial-branch=main")
    commit(tree, f"Import {package}")
    return tree, folder / "debian/patches"


def read_series(patches: Path) -> list[str]:
    series = patches / "series"
    text = series.read_text() if series.exists() else ""
    lines = (line.partition("#")[0].split() for line in text.split("\n"))
    return [words[0] for words in lines if words]


def description(patch: str) -> str:
    """A patch's header as a commit message, without the packager's links and mail headers."""
    header = _DIFF_START.split(patch, maxsplit=1)[0]
    if quoted := _QUOTED_COMMIT.search(header):
        message = textwrap.dedent(header[quoted.end() :])
    else:
        mail = email.message_from_string(header)
        subject, *rest = str(mail["Subject"] or mail["Description"] or "").split("\n")
        # One more line under Subject is a folded subject; any more are the body.
        if mail["Subject"] and len(rest) == 1:
            subject += rest.pop()
        body = "\n".join("" if line == " ." else line[1:] for line in rest)
        message = f"{subject.removeprefix('[PATCH] ')}\n\n{body}\n\n{mail.get_payload()}"
    title, _, text = message.strip().partition("\n")
    return re.sub(r"\n{3,}", "\n\n", f"{title}\n{_BOOKKEEPING.sub('', text)}").strip()


def commit_patch(tree: Path, patch: Path) -> str:
    options = ("--batch", "--forward", "--fuzz=0", "--no-backup-if-mismatch", "-E", "-p1")
    run("patch", *options, f"--input={patch}", cwd=tree)
    return commit(tree, description(patch.read_text("utf-8", "replace")) or patch.stem)


def commit(tree: Path, message: str) -> str:
    git(tree, "add", "--all", "--force")
    git(tree, "commit", "--allow-empty", f"--message={message}")
    return git(tree, "rev-parse", "HEAD").strip()


def publish(tree: Path, repo: Path) -> None:
    """Only ever fast-forwards, so that running again loses nothing that is in `repo`."""
    repo.mkdir(exist_ok=True)
    if not any(repo.iterdir()):
        git(repo, "init", "--initial-branch=main")
    try:
        git(repo, "--git-dir=.git", "pull", "--ff-only", str(tree), "main")
    except Failure as error:
        raise Failure(
            f"{repo} holds something else. Move it, or name another DIR.\n{error}"
        ) from None


def git(repo: Path, *arguments: str) -> str:
    return run("git", "-c", f"core.attributesFile={os.devnull}", *arguments, cwd=repo)


def run(*command: str | Path, cwd: Path | None = None) -> str:
    environment = {name: text for name, text in os.environ.items() if not name.startswith("GIT_")}
    environment |= {**_GIT_ENVIRONMENT, "LC_ALL": "C.UTF-8", "DEBIAN_FRONTEND": "noninteractive"}
    done = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise Failure(f"{command[0]} failed:\n{(done.stdout + done.stderr).strip()[-2000:]}")
    return done.stdout


if __name__ == "__main__":
    main()
