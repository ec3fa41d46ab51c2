"""Hosts, logins and git's settings as people have them."""

import ast
import base64
import os
import re
import subprocess
import time
from email.utils import formatdate
from importlib import import_module

import pytest

from replicator.git import config_files
from replicator.git.address import parse_address
from replicator.git.gitconfig import GitConfig
from replicator.git.transports import https
from replicator.git.transports.logins import logins
from replicator.home import Home
from replicator.settings.network import Network
from replicator.system.errors import RemoteError, ReplicatorError
from support import servers
from support.servers import TOKEN_VARIABLE
from support.stores import contents, git, open_store, save
from support.tools import PROJECT, program

TEXT = {"Content-Type": "text/plain"}


@pytest.fixture
def http(tmp_path_factory):
    with servers.http_server(tmp_path_factory.mktemp("http")) as server:
        yield server


@pytest.fixture
def push(tmp_path):
    def push(url, data=b"a", **settings):
        with open_store(tmp_path / "home", url, **settings) as store:
            return save(store, store.fetch(None), {"a": data})

    return push


@pytest.fixture
def pauses(monkeypatch):
    """The HTTP transport's clock, which only its own pauses move."""

    class Clock(list):
        sleep = list.append

        def monotonic(self):
            return 1 + sum(self)

    monkeypatch.setattr(https, "time", clock := Clock())
    return clock


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def user_of(request):
    return base64.b64decode(request.headers.get("Authorization", "")[6:]).decode().partition(":")[0]


def answer_after_body(request, *answer):
    request._body()
    return request.answer(*answer)


def test_a_busy_host_is_asked_again_as_it_wishes(http, monkeypatch, push, pauses):
    repo = http.new_repo().use(monkeypatch)
    soon = formatdate(time.time() + 20, usegmt=True)
    answers = [(429, {"Retry-After": "3"}), (503, {}), (502, {"Retry-After": "soon"}), (500, {"Retry-After": soon})]

    def busy(request):
        is_the_pack = request.headers.get("Transfer-Encoding") == "chunked"
        if answers and is_the_pack:
            status, headers = answers.pop(0)
            return answer_after_body(request, status, b"", headers)
        return False

    http.intercept = busy
    assert push(repo.url, os.urandom(1_100_000)) == git(repo.path, "rev-parse", "main")
    assert pauses[:3] == [3, 1, 2] and len(pauses) == 4 and pauses[3] != 4


@pytest.mark.parametrize(("headers", "waited"), [({}, 23.5), ({"Retry-After": "600"}, 0)])
def test_the_waiting_ends_with_the_timeout(http, monkeypatch, push, pauses, headers, waited):
    http.intercept = lambda request: request.answer(429, b"Slow \x1b[31mdown.", TEXT | headers)
    with pytest.raises(RemoteError, match=r"HTTP 429.*\nSlow down\.") as caught:
        push(http.new_repo().use(monkeypatch).url)
    assert (caught.value.transient, sum(pauses)) == (True, waited)


@pytest.mark.parametrize("status", [400, 401, 403, 404])
def test_the_hosts_reason_is_shown_without_the_token(http, monkeypatch, push, status):
    http.intercept = lambda request: request.answer(status, f"Approve {http.token} first.".encode(), TEXT)
    with pytest.raises(RemoteError, match=r"Approve \*\*\* first\."):
        push(http.new_repo().use(monkeypatch).url)


@pytest.mark.parametrize("name", ["x-token-auth", "x-bitbucket-api-token-auth", "oauth2", "gitlab-ci-token"])
def test_a_host_that_checks_the_name_that_goes_with_a_token(http, monkeypatch, push, name):
    repo = http.new_repo().use(monkeypatch)
    http.intercept = lambda request: user_of(request) != name and answer_after_body(request, 401)
    assert push(repo.url) == git(repo.path, "rev-parse", "main")
    monkeypatch.setenv(TOKEN_VARIABLE, "wrong")
    with pytest.raises(RemoteError) as caught:
        push(repo.url)
    assert all(word in caught.value.hint for word in ("network.username", "x-token-auth", "oauth2"))


def test_a_known_host_gets_only_its_own_names(tmp_path, monkeypatch):
    def names(url, **settings):
        return [login.user for login in logins(parse_address(url), None, Home(tmp_path), Network(**settings)) if login]

    monkeypatch.setenv(TOKEN_VARIABLE, "made-up")
    assert names("https://github.com/a/b") == ["x-access-token"]
    assert names("https://bitbucket.org/a/b") == ["x-token-auth", "x-bitbucket-api-token-auth"]
    assert names("https://gitlab.com/a/b", username="me") == names("https://me@gitlab.com/a/b") == ["me"]


def test_a_login_that_is_asked_only_for_a_streamed_push(http, user, push):
    repo = http.new_repo()
    (user / ".netrc").write_text(f"machine 127.0.0.1 login me password {http.token}\n")

    def anyone_may_list(request):
        if request.command == "GET":
            service = request.path.rpartition("=git-")[2]
            refs = subprocess.check_output(["git", service, "--stateless-rpc", "--advertise-refs", repo.path])
            head = f"# service=git-{service}\n".encode()
            kind = {"Content-Type": f"application/x-git-{service}-advertisement"}
            return request.answer(200, b"%04x%s0000%s" % (len(head) + 4, head, refs), kind)
        return False

    http.intercept = anyone_may_list
    assert push(repo.url, os.urandom(1_100_000)) == git(repo.path, "rev-parse", "main")


def test_a_system_file_that_only_git_knows(http, tmp_path, monkeypatch, push):
    repo, system = http.new_repo(), tmp_path / "system"
    git(tmp_path, "config", "-f", system, "credential.helper", f"!echo username=me; echo password={http.token}; true")
    git(tmp_path, "config", "-f", system, f"url.{repo.url}.insteadOf", "short:agent")
    script(tmp_path / "bin/git", f'unset GIT_CONFIG_NOSYSTEM; GIT_CONFIG_SYSTEM={system} exec {program("git")} "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    assert push("short:agent") == git(repo.path, "rev-parse", "main")


def test_no_helper_is_a_reason_to_prompt(http, tmp_path, user, monkeypatch, push):
    asker = script(tmp_path / "ask", f"touch {tmp_path}/asked")
    git(user, "config", "--global", "core.askPass", asker)
    for name in ("GIT_ASKPASS", "SSH_ASKPASS"):
        monkeypatch.setenv(name, asker)
    with pytest.raises(RemoteError, match="needs a login"):
        push(http.new_repo().url)
    assert not (tmp_path / "asked").exists()


@pytest.mark.parametrize("variable", ["GIT_SSH", "GIT_SSH_COMMAND"])
def test_a_wrapper_for_ssh_gets_options_only_if_it_takes_them(tmp_path, monkeypatch, push, variable):
    path = servers.bare_repo(tmp_path)
    monkeypatch.setenv(variable, script(tmp_path / "plain", 'case $1 in -*) exit 2;; esac; shift; exec sh -c "$*"'))
    assert push(f"box:{path}") == git(path, "rev-parse", "main")
    strict = '[ "$1" = -G ] && exit; [ "$2" = BatchMode=yes ] || exit 2; shift 5; exec sh -c "$*"'
    monkeypatch.setenv(variable, script(tmp_path / "like-openssh", strict))
    assert push(f"box:{path}", b"b") == git(path, "rev-parse", "main")


SETTINGS = """\ufeff# A comment
[diff  "pic\\"tures"] binary
[Core]
\tsshCommand = ssh  -i "my # key" \\
  -v # the rest
\tEmpty =
[url "https://Example.com/a.b/"]
  insteadOf = one:
  insteadOf = "two: "
[old.Style]name=a\\tb\\\\c\\"d
[include]
path = ~/more
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_without_git_its_settings_are_read_as_git_reads_them(user, monkeypatch, newline):
    (user / ".gitconfig").write_bytes(SETTINGS.replace("\n", newline).encode())
    (user / "more").write_bytes(b"[user]\nname = Andr\xe9")
    listed = (entry.partition("\n") for entry in git(user, "config", "--list", "-z").split("\0") if entry)
    assert config_files.read_settings() == [(key, value) for key, _, value in listed]
    monkeypatch.setenv("PATH", "")
    assert GitConfig().resolve(parse_address("one:x"))[0].text == "https://Example.com/a.b/x"


def test_a_mistake_in_gits_settings_is_named(user):
    (user / ".gitconfig").write_text('[core]\neditor = "vi\n')
    with pytest.raises(ReplicatorError, match=r"line 2 of .*\.gitconfig"):
        GitConfig()


def test_objects_that_are_borrowed_twice_over_and_have_an_old_index(tmp_path):
    first, second, third = (tmp_path / f"{name}.git" for name in "abc")
    git(tmp_path, "init", "-q", "--bare", "-b", "main", first)
    text = "".join(f"line {number}\n" for number in range(500)).encode()
    with open_store(tmp_path / "a", first) as store:
        tip = save(store, save(store, None, {"a": text}), {"b": text + b"more"})
    git(first, "-c", "pack.indexVersion=1", "repack", "-adfq")
    assert [path.read_bytes()[:1] for path in first.glob("objects/pack/*.idx")] == [b"\0"]
    git(tmp_path, "clone", "-q", "--bare", "--shared", first, second)
    git(tmp_path, "clone", "-q", "--bare", "--shared", second, third)
    (first / "objects/info/alternates").write_text("../../c.git/objects\n")
    with open_store(tmp_path / "b", third) as store:
        assert contents(store, store.fetch(None)) == {"a": text, "b": text + b"more"}
        assert len(list(store.history(save(store, tip, {"c": b"c"})))) == 3
        assert store.check() == []


def test_packs_with_an_old_index_are_merged(tmp_path):
    path, tip = servers.bare_repo(tmp_path), None
    with open_store(tmp_path / "a", path) as store:
        tip = save(store, tip, {"a": b"first"})
    git(path, "-c", "pack.indexVersion=1", "repack", "-adfq")
    with open_store(tmp_path / "a", path) as store:
        for number in range(21):
            tip = save(store, tip, {"a": b"%d" % number})
        store.upkeep()
    assert len(list(path.glob("objects/pack/*.idx"))) == 1
    git(path, "fsck", "--strict")


def test_no_class_of_ours_touches_a_private_name_of_dulwich():

    def private(name):
        return name.startswith("_") and not name.endswith("__")

    checked = 0
    for path in (path for top in ("replicator", "strategies", "hooks") for path in (PROJECT / top).rglob("*.py")):
        if not re.search(r"(from|import) dulwich", text := path.read_text()):
            continue
        nodes, theirs = list(ast.walk(ast.parse(text))), set()
        for node in nodes:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("dulwich"):
                names = [alias.name for alias in node.names]
                assert not any(map(private, [*node.module.split("."), *names])), path
                theirs.update(*(dir(getattr(import_module(node.module), name)) for name in names))
        used = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
        used |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        assert not set(filter(private, used & theirs)), path
        checked += 1
    assert checked
