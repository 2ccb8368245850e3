"""Holds a command to loopback, under strace in a network namespace of its own."""

import ipaddress
import os
import re
import shutil
import subprocess
import sys

import pytest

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


def traced_to(trace):
    """A wrapper for the command."""
    can_trace = shutil.which("strace") and shutil.which("unshare")
    if not can_trace or subprocess.run([*NAMESPACE, "strace", "-o", os.devnull, "true"]).returncode:
        pytest.skip("needs strace and a network namespace")
    calls = "trace=connect,bind,listen,sendto,sendmsg,sendmmsg"
    strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-yy", "-s0", "-e", calls, "-o", str(trace)]
    return [*NAMESPACE, sys.executable, "-c", LOOPBACK_UP, *strace]


def assert_only_loopback(trace):
    lines = trace.read_text(errors="replace").splitlines()
    assert any("connect(" in line and ADDRESS.search(line) for line in lines)
    # Binding alone, as Ray does to find a free port, lets nobody in.
    assert [line for line in lines if "bind(" not in line and beyond_loopback(line)] == []
    # A resolver on loopback would pass a name on.
    assert [line for line in lines if "htons(53)" in line] == []
    listeners = [line for line in lines if re.search(r"listen\(\d+<TCP", line)]
    assert listeners
    assert [line for line in listeners if not re.search(r"127\.0\.0\.1|\[::1\]", line)] == []
