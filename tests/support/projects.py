"""Small C projects in git repositories."""

import subprocess

from linehound.runtime.build.builder import Builder
from linehound.runtime.source.git import Repository
from linehound.settings import Settings

MAKEFILE = "prog: $(wildcard *.c)\n\t$(CC) $(CFLAGS) -o $@ $^\n"
INCLUDES = "".join(
    f"#include <{name}.h>\n"
    for name in ("assert", "signal", "stdio", "stdlib", "string", "time", "unistd")
)


def program(*lines, above=""):
    """A main() that runs `lines` with the input in `text` and its length in `size`."""
    body = "".join(f"    {line}\n" for line in lines)
    return (
        f"{INCLUDES}{above}\n"
        "int main(int argc, char **argv) {\n"
        "    static char text[65536];\n"
        '    FILE *in = argc > 1 ? fopen(argv[argc - 1], "rb") : stdin;\n'
        "    size_t size = fread(text, 1, sizeof text - 1, in);\n"
        f"{body}    return 0;\n}}\n"
    )


def program_of_kinds(kinds, side, *lines, above=""):
    """A program whose input names one of `kinds`, and which runs that kind's code for `side`."""
    functions = "".join(
        f"static void {name.replace('-', '_')}(size_t size) {{\n{bodies[side]}\n}}\n"
        for name, bodies in kinds.items()
    )
    calls = (f'if (!strcmp(text, "{n}")) {n.replace("-", "_")}(size);' for n in kinds)
    return program(*lines, *calls, above=above + functions)


def line_of(source, text):
    (number,) = [n for n, line in enumerate(source.split("\n"), 1) if text in line]
    return number


def git(repo, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    command = ["git", "-C", repo, *identity, "-c", "protocol.file.allow=always", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit(repo, files, message="Change how input is handled"):
    """`files` maps paths to their content, or to None for those to delete."""
    for name, content in files.items():
        path = repo / name
        if content is None:
            path.unlink()
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if path.suffix == ".sh":
            path.chmod(0o755)
    git(repo, "add", "-A")
    git(repo, "commit", "-q", "--allow-empty", "-m", message)
    return git(repo, "rev-parse", "HEAD")


def make_repo(folder, *commits):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-qb", "main")
    for files in commits:
        commit(folder, files)
    return folder


def change(folder, before, after):
    """A repository whose last commit turns main.c from `before` into `after`."""
    return make_repo(folder, {"Makefile": MAKEFILE, "main.c": before}, {"main.c": after})


def build_of(repo, revision="HEAD", **settings):
    repository = Repository(repo)
    builder = Builder(repository, Settings(**settings), lambda text: None, revision)
    return builder.build(repository.tree(repository.resolve(revision)), revision)
