"""SeaweedFS as an S3 server on loopback, behind a relay that notes each request."""

import contextlib
import json
import os
import re
import select
import signal
import socket
import socketserver
import subprocess
import threading

from pyarrow import fs
from ray_runs import wait_until

BUCKET, PREFIX = "bucket", "team"
# The keys of a user who has rights on the prefix alone. No metadata service is asked for others.
VARIABLES = {
    "AWS_ACCESS_KEY_ID": "user",
    "AWS_SECRET_ACCESS_KEY": "user-secret",
    "AWS_EC2_METADATA_DISABLED": "true",
}
_RIGHTS = {
    "admin": ["Admin", "Read", "Write", "List"],
    "user": [f"{action}:{BUCKET}/{PREFIX}/*" for action in ("Read", "Write", "List")],
}
_REQUEST = re.compile(rb"([A-Z]+) (/\S*) HTTP/1.1\r\n")


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        store = self.server.store
        if store.is_cut_off:
            return
        with contextlib.suppress(OSError), socket.create_connection(store.own_address) as server:
            while True:
                for end in select.select([self.request, server], [], [])[0]:
                    if not (data := end.recv(1 << 16)) or store.is_cut_off:
                        return
                    if end is self.request and (found := _REQUEST.match(data)):
                        store.requests.append((found[1].decode(), found[2].decode()))
                    (server if end is self.request else self.request).sendall(data)


class ObjectStore:
    def __init__(self, folder):
        self._folder, self.requests, self.is_cut_off = folder, [], False
        with contextlib.ExitStack() as stack:
            taken = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(8)]
            ports = [each.getsockname()[1] for each in taken]
        parts = ("s3", "master", "volume", "filer")
        names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
        self._ports = dict(zip(names, ports, strict=True))
        self.own_address = ("127.0.0.1", self._ports["s3.port"])

    def __enter__(self):
        identities = [
            {
                "name": name,
                "credentials": [{"accessKey": name, "secretKey": f"{name}-secret"}],
                "actions": actions,
            }
            for name, actions in _RIGHTS.items()
        ]
        (self._folder / "rights.json").write_text(json.dumps({"identities": identities}))
        self._relay = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Relay)
        self._relay.store, self._relay.daemon_threads = self, True
        threading.Thread(target=self._relay.serve_forever, daemon=True).start()
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self._relay.shutdown()
        self._relay.server_close()

    def uri(self, path):
        endpoint = f"127.0.0.1:{self._relay.server_address[1]}"
        return f"s3://{BUCKET}/{path}?endpoint_override={endpoint}&scheme=http&region=us-east-1"

    def start(self):
        options = {
            **self._ports,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "dir": ".",
            "s3": "true",
            "s3.config": "rights.json",
            "s3.port.iceberg": 0,
            "s3.localSocket": "s3.sock",
            "filer.localSocket": "filer.sock",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 30,
            "volume.preStopSeconds": 0,
        }
        with open(self._folder / "server.log", "ab") as log:
            command = ["weed", "server", *(f"-{name}={value}" for name, value in options.items())]
            # It would take keys in its environment for those of an administrator.
            bare = {"PATH": os.environ["PATH"], "HOME": str(self._folder)}
            self._process = subprocess.Popen(
                command, cwd=self._folder, env=bare, stdout=log, stderr=log
            )
        admin = fs.S3FileSystem(
            access_key="admin",
            secret_key="admin-secret",
            endpoint_override="{}:{}".format(*self.own_address),
            scheme="http",
            region="us-east-1",
            allow_bucket_creation=True,
        )

        def takes_a_file():
            assert self._process.poll() is None, (self._folder / "server.log").read_text()
            with contextlib.suppress(OSError):
                admin.create_dir(BUCKET)
                with admin.open_output_stream(f"{BUCKET}/ready") as file:
                    file.write(b"yes")
                return True
            return False

        wait_until(takes_a_file, "the S3 server", patience=180)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    @contextlib.contextmanager
    def stalled(self):
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)
