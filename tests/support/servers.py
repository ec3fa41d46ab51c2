"""Real git servers on loopback. Each is a context manager whose `new_repo()` gives an empty `Repo`.

with ssh_server(folder) as server:
    repo = server.new_repo()
    repo.use(monkeypatch)  # or pass repo.env to a child process
"""

import base64
import getpass
import itertools
import json
import os
import secrets
import shlex
import socket
import sqlite3
import ssl
import subprocess
import threading
import time
import urllib.request
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from support.tools import program, tool

TOKEN_VARIABLE = "HERMES_REPLICATOR_TOKEN"
_numbers = itertools.count()


class Repo(NamedTuple):
    url: str
    path: Path
    env: dict

    def use(self, monkeypatch):
        for name, value in self.env.items():
            monkeypatch.setenv(name, value)
        return self


def bare_repo(folder, *options):
    path = Path(folder) / f"repo{next(_numbers)}.git"
    _run("git", "init", "-q", "--bare", "-b", "main", *options, path)
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def make_key(path):
    _run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path)
    return path


def make_certificate(folder):
    """A certificate for loopback that is its own authority, and its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=localhost -addext"
    _run("openssl", *options.split(), "subjectAltName=DNS:localhost,IP:127.0.0.1", "-keyout", key, "-out", certificate)
    return certificate, key


class SshServer:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.key, self.host_key = make_key(folder / "client"), make_key(folder / "host")
        self.known_hosts = folder / "known_hosts"
        self.known_hosts.write_text(f"[127.0.0.1]:{self.port} {(folder / 'host.pub').read_text()}")

    def command(self, key=None, known_hosts=None):
        hosts = f"UserKnownHostsFile={known_hosts or self.known_hosts}"
        quick = "KexAlgorithms=curve25519-sha256"
        return shlex.join(["ssh", "-F", "/dev/null", "-i", str(key or self.key), "-o", hosts, "-o", quick])

    def new_repo(self, *options):
        path = bare_repo(self.folder, *options)
        return Repo(f"ssh://{getpass.getuser()}@127.0.0.1:{self.port}{path}", path, {"GIT_SSH_COMMAND": self.command()})


@contextmanager
def ssh_server(folder):
    server = SshServer(folder)
    if os.geteuid() == 0:
        # Run as root, sshd needs this empty folder, which its service would have made.
        os.makedirs("/run/sshd", 0o755, exist_ok=True)
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{server.port}\nHostKey {server.host_key}\nAuthorizedKeysFile {server.key}.pub\n"
        f"SetEnv HOME={folder}\nPidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\n"
        "KbdInteractiveAuthentication no\nPermitUserRC no\nMaxStartups 100\n"
    )
    with _serving([program("sshd"), "-D", "-e", "-f", folder / "sshd_config"], server.port, folder):
        yield server


class HttpServer(ThreadingHTTPServer):
    """`git http-backend` behind a token. `intercept(request)` may answer first, and returns True if it did."""

    request_queue_size = 64

    def __init__(self, folder, tls):
        super().__init__(("127.0.0.1", 0), _Backend)
        self.folder, self.token = folder, secrets.token_hex(20)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.env = {TOKEN_VARIABLE: self.token}
        self.requests = []
        self.intercept = None
        if tls:
            self.certificate, key = make_certificate(folder)
            self.env["GIT_SSL_CAINFO"] = str(self.certificate)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.certificate, key)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def new_repo(self, *options):
        path = bare_repo(self.folder, *options)
        return Repo(f"{self.url}/{path.name}", path, self.env)


class _Backend(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in {**dict(headers), "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        return True

    def do_GET(self):
        login = self.headers.get("Authorization", "")
        self.server.requests.append((self.command, self.path, login))
        if self.server.intercept and self.server.intercept(self):
            return None
        body = self._body()
        if base64.b64decode(login[6:]).decode().partition(":")[2] != self.server.token:
            return self.answer(401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        path, _, query = self.path.partition("?")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "test",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        output = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return self.answer(int(headers.pop("Status", "200")[:3]), content, headers)

    do_POST = do_CONNECT = do_GET

    def _body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline().strip() or b"0", 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)


@contextmanager
def http_server(folder, tls=False):
    program("git")
    with HttpServer(folder, tls) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Gitea:
    def __init__(self, folder, port, certificate, token):
        self.folder, self.url, self.certificate, self.token = folder, f"https://127.0.0.1:{port}", certificate, token

    def api(self, path, values):
        headers = {"Authorization": f"token {self.token}", "Content-Type": "application/json"}
        request = urllib.request.Request(f"{self.url}/api/v1/{path}", json.dumps(values).encode(), headers)
        with urllib.request.urlopen(request, context=ssl.create_default_context(cafile=self.certificate)) as response:
            return json.load(response)

    def new_repo(self):
        name = f"repo{next(_numbers)}"
        self.api("user/repos", {"name": name, "private": True, "default_branch": "main"})
        env = {TOKEN_VARIABLE: self.token, "GIT_SSL_CAINFO": str(self.certificate)}
        return Repo(f"{self.url}/owner/{name}.git", self.folder / "repos" / "owner" / f"{name}.git", env)

    def protect(self, repo, branch="main", **rules):
        rule = {"rule_name": branch, "enable_push": False, **rules}
        self.api(f"repos/owner/{repo.path.stem}/branch_protections", rule)

    def trust(self, key):
        """Make it a signing key of the owner's. Only the web pages can mark one as verified, so the database is set."""
        self.api("user/keys", {"title": key.name, "key": Path(f"{key}.pub").read_text()})
        with closing(sqlite3.connect(self.folder / "gitea.db")) as database, database:
            database.execute("UPDATE public_key SET verified = 1")


@contextmanager
def gitea_server(folder):
    port, (certificate, key) = free_port(), make_certificate(folder)
    (folder / "app.ini").write_text(
        f"I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\nWORK_PATH = {folder}\n"
        f"[server]\nPROTOCOL = https\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = https://127.0.0.1:{port}/\n"
        f"CERT_FILE = {certificate}\nKEY_FILE = {key}\nDISABLE_SSH = true\nOFFLINE_MODE = true\n"
        f"[database]\nDB_TYPE = sqlite3\nPATH = {folder}/gitea.db\nSQLITE_JOURNAL_MODE = WAL\n"
        f"[repository]\nROOT = {folder}/repos\n[security]\nINSTALL_LOCK = true\n[log]\nLEVEL = Error\n"
        "[cron.update_checker]\nENABLED = false\n[actions]\nENABLED = false\n"
    )
    gitea = [tool("gitea/bin/gitea"), "--config", folder / "app.ini"]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "USER": getpass.getuser()}
    subprocess.run([*gitea, "migrate"], env=env, check=True, capture_output=True)
    create = "admin user create --username owner --email owner@example.com --random-password --access-token"
    created = subprocess.check_output([*gitea, *create.split(), "--must-change-password=false"], env=env, text=True)
    token = next(line.split()[-1] for line in created.splitlines() if "token" in line.lower())
    with _serving([*gitea, "web"], port, folder, env):
        yield Gitea(folder, port, certificate, token)


@contextmanager
def _serving(command, port, folder, env=None):
    log = folder / "server.log"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, env=env) as server:
        try:
            deadline = time.monotonic() + 60
            while not _listens(port):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            yield
        finally:
            server.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _run(name, *arguments):
    subprocess.run([program(name), *arguments], check=True, capture_output=True)
