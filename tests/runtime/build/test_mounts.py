"""--mount shows a folder of dependencies, and only the user can ask for that."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from judging import check, trial_of
from projects import build_of, make_repo
from searching import linehound

from linehound.config.loading import load_settings
from linehound.config.suite import load_suite
from linehound.config.trust import Trust
from linehound.errors import BuildError, UsageError
from linehound.runtime.native.clang import chosen
from linehound.storage.folder import Folder
from linehound.storage.log import LogWriter
from linehound.workflows import conductor, single

MAIN = """\
#include <depth.h>
int main() {{
    char items[4] = {{0}};
    return items[depth() + {}];
}}
"""


def install(prefix):
    files = {
        "include/depth.h": "int depth(void);\n",
        "lib/pkgconfig/depth.pc": "Name: depth\nDescription:\nVersion: 1\nLibs: -ldepth\n",
        "lib/cmake/Depth/DepthConfig.cmake": "set(Depth_LIBRARY depth)\n",
        "depth.c": "int depth(void) { return 3; }\n",
    }
    for name, text in files.items():
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text(text)
    command = [chosen().c, "-shared", "-fPIC", "-o", "lib/libdepth.so", "depth.c"]
    subprocess.run(command, cwd=prefix, check=True)


@pytest.fixture(scope="module")
def prefix():
    """Under /tmp, where the sandbox has a folder of its own."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        install(Path(folder))
        yield folder


def regression(folder, commands):
    files = {"Makefile": f"prog:\n\t{commands}\n", "main.c": MAIN.format(0)}
    return make_repo(folder / "repo", files, {"main.c": MAIN.format(1)})


def test_a_mounted_dependency_is_found_and_cannot_be_written(tmp_path, prefix):
    commands = f"! touch {prefix}/new && $(CC) -o prog main.c $$(pkg-config --libs depth)"
    repo = regression(tmp_path, commands)
    assert trial_of(repo, mount=(prefix,)).outcome == "bug"
    with pytest.raises(BuildError, match=r"(?s)'depth\.h' file not found.*--mount"):
        build_of(repo)
    with pytest.raises(UsageError, match="not a folder"):
        build_of(repo, mount=(f"{prefix}/none",))


def test_cmake_finds_a_mounted_package(tmp_path, prefix):
    script = "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nfind_package(Depth REQUIRED)\n"
    script += "add_executable(prog main.c)\ntarget_link_libraries(prog ${Depth_LIBRARY})\n"
    repo = make_repo(tmp_path / "repo", {"CMakeLists.txt": script, "main.c": MAIN.format(0)})
    assert build_of(repo, mount=(prefix,)).find_program("prog")


def test_a_dependency_that_is_replaced_is_built_against_anew(tmp_path, prefix):
    own = shutil.copytree(prefix, tmp_path / "prefix")
    os.renames(own / "include/depth.h", deep := own / "include/depth/detail/all.h")
    (own / "include/depth.h").write_text("#include <depth/detail/all.h>\n")
    repo = regression(tmp_path, "$(CC) -o prog main.c -ldepth")
    assert build_of(repo, mount=(str(own),)).key == build_of(repo, mount=(str(own),)).key
    deep.write_text("#error A newer version\n")
    with pytest.raises(BuildError, match="A newer version"):
        build_of(repo, mount=(str(own),))


def test_a_new_header_that_hides_another_is_read(tmp_path, prefix):
    (first := tmp_path / "first/include").mkdir(parents=True)
    repo, mount = regression(tmp_path, "$(CC) -o prog main.c -ldepth"), (str(first.parent), prefix)
    build_of(repo, mount=mount)
    (first / "depth.h").write_text("#error A newer version\n")
    with pytest.raises(BuildError, match="A newer version"):
        build_of(repo, mount=mount)


@pytest.mark.slow
def test_a_stored_run_gets_the_folder_only_if_it_is_named_again(tmp_path, prefix):
    # With its library where Debian would have it.
    prefix = str(shutil.copytree(prefix, tmp_path / "prefix"))
    os.renames(f"{prefix}/lib/libdepth.so", f"{prefix}/lib/x86_64-linux-gnu/libdepth.so")
    repo = regression(tmp_path, "$(CC) -o prog main.c -ldepth")
    stored = check(repo, mount=(prefix,))
    run = stored.folder.location
    for command in (["replay", run], ["export", run, "--to", tmp_path / "tests"]):
        assert f"add --mount {prefix}" in linehound(*command)["error"]
        assert linehound(*command, "--mount", prefix).status == 0

    cut = Folder(tmp_path / "cut")
    log = LogWriter(cut, "cut")
    log.append(next(iter(stored.records())))
    log.flush()
    with pytest.raises(UsageError, match="add --mount"):
        single.resume(cut, conductor.Silent())
    assert single.resume(cut, conductor.Silent(), trust=Trust(mount=[prefix])).state.finished


def test_only_a_flag_or_a_variable_names_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(make_repo(tmp_path / "repo", {"main.c": ""}, {}))
    monkeypatch.setenv("LINEHOUND_MOUNT", "/opt/one:/opt/two")
    assert load_settings({}).mount == ("/opt/one", "/opt/two")
    assert load_settings({"mount": ["deps"]}).mount == (str(Path.cwd() / "deps"),)
    for reserved in ("/", "//tmp", "/src/deps"):
        with pytest.raises(UsageError, match="--mount cannot name"):
            load_settings({"mount": [reserved]})
    Path("suite.toml").write_text('[[target]]\nrepo = "."\ncommit = "HEAD"\nmount = "/opt"\n')
    with pytest.raises(UsageError, match="show your folders"):
        load_suite("suite.toml", {})
    Path("linehound.toml").write_text('mount = ["/opt"]\n')
    with pytest.raises(UsageError, match="show your folders"):
        load_settings({})
