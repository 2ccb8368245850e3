"""With no model, a run talks to nothing but itself."""

import ipaddress
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ray_runs import Driver
from searching import BUG, NEAR, keys_repo, on, seeds_in

NAMESPACE = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
# Without needing `ip`: SIOCSIFFLAGS with IFF_UP, IFF_LOOPBACK and IFF_RUNNING.
LOOPBACK_UP = """
import fcntl, os, socket, struct, sys
with socket.socket() as any_socket:
    fcntl.ioctl(any_socket, 0x8914, struct.pack("16sH22x", b"lo", 0x49))
os.execvp(sys.argv[1], sys.argv[1:])
"""
ADDRESS = re.compile(r'inet_addr\("([^"]+)"\)|inet_pton\(AF_INET6, "([^"]+)"')


def beyond_loopback(line):
    addresses = (ipaddress.ip_address(v4 or v6) for v4, v6 in ADDRESS.findall(line))
    return any(not (getattr(a, "ipv4_mapped", None) or a).is_loopback for a in addresses)


def test_a_run_tries_no_address_beyond_loopback_and_listens_on_no_other(tmp_path):
    can_trace = shutil.which("strace") and shutil.which("unshare")
    if not can_trace or subprocess.run([*NAMESPACE, "strace", "-o", os.devnull, "true"]).returncode:
        pytest.skip("needs strace and a network namespace")
    trace = tmp_path / "trace"
    calls = "trace=connect,bind,listen,sendto,sendmsg,sendmmsg"
    strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-yy", "-s0", "-e", calls, "-o", str(trace)]
    wrapper = [*NAMESPACE, sys.executable, "-c", LOOPBACK_UP, *strace]
    options = [*on(keys_repo(tmp_path / "keys"), tmp_path / "run"), *seeds_in(tmp_path / "s", NEAR)]
    with Driver("commit", *options, wrapper=wrapper) as driver:
        ending = driver.clean_ending()
    assert (ending.status, ending["outcome"]) == (1, "bug"), ending

    lines = trace.read_text(errors="replace").splitlines()
    assert any("connect(" in line and ADDRESS.search(line) for line in lines)
    # Binding alone, as Ray does to find a free port, lets nobody in.
    assert [line for line in lines if "bind(" not in line and beyond_loopback(line)] == []
    # A resolver on loopback would pass a name on.
    assert [line for line in lines if "htons(53)" in line] == []
    listeners = [line for line in lines if re.search(r"listen\(\d+<TCP", line)]
    assert listeners
    assert [line for line in listeners if not re.search(r"127\.0\.0\.1|\[::1\]", line)] == []


@pytest.mark.slow
def test_no_worker_imports_from_the_tested_project(tmp_path):
    repo, mark = keys_repo(tmp_path / "keys"), tmp_path / "imported"
    for name in ("msgspec", "pyarrow", "numpy"):
        (repo / f"{name}.py").write_text(f"open({str(mark)!r}, 'w')\n")
    options = [*on(repo, tmp_path / "run"), *seeds_in(tmp_path / "s", BUG)]
    # With an address, Ray's workers judge even the first seed.
    command = [Path(sys.executable).with_name("linehound"), "commit", "--address=local", *options]
    done = subprocess.run(command, cwd=repo, capture_output=True, text=True)
    assert (done.returncode, mark.exists()) == (1, False), done.stderr
