import os
import random
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from replicator.git.address import parse_address
from replicator.git.gitconfig import GitConfig
from replicator.git.transports.logins import logins
from replicator.git.transports.routes import is_private
from replicator.home import Home
from replicator.settings.fields import Duration
from replicator.settings.network import Network
from replicator.system.errors import RemoteError
from support import servers
from support.fleet import Fleet
from support.servers import TOKEN_VARIABLE, Repo
from support.stores import commit, contents, git, install_hook, open_store, save
from support.tools import program

HASTY = Network(timeout=Duration(1))


@pytest.fixture(scope="module")
def ssh(tmp_path_factory):
    with servers.ssh_server(tmp_path_factory.mktemp("ssh")) as server:
        yield server


@pytest.fixture(scope="module")
def gitea(tmp_path_factory):
    with servers.gitea_server(tmp_path_factory.mktemp("gitea")) as server:
        yield server


@pytest.fixture
def http(tmp_path_factory):
    with servers.http_server(tmp_path_factory.mktemp("http")) as server:
        yield server


@pytest.fixture(params=["local", "ssh", "http"])
def repo(request, tmp_path, monkeypatch):
    if request.param == "local":
        path = servers.bare_repo(tmp_path)
        return Repo(str(path), path, {})
    return request.getfixturevalue(request.param).new_repo().use(monkeypatch)


@pytest.fixture
def a(repo, tmp_path):
    with open_store(tmp_path / "a", repo.url) as store:
        yield store


@pytest.fixture
def b(repo, tmp_path):
    with open_store(tmp_path / "b", repo.url) as store:
        yield store


@pytest.fixture
def push(tmp_path):
    def push(url, data=b"a", **settings):
        with open_store(tmp_path / "home", url, **settings) as store:
            return save(store, store.fetch(None), {"a": data})

    return push


@pytest.fixture
def failure(push):
    def failure(*given, **named):
        with pytest.raises(RemoteError) as caught:
            push(*given, **named)
        return caught.value

    return failure


def test_two_homes_take_turns_and_never_force(repo, a, b, tmp_path):
    text = random.Random(1).randbytes(9000).hex("\n", 20).encode()
    assert a.fetch(None) is None
    first = save(a, None, {"x/a": text})
    second = save(a, first, {"x/b": text + b"more"}, "a")
    git(repo.path, "gc")
    assert b.fetch(None) == second
    assert git(tmp_path / "b/.replicator/cache", "rev-list", second) == second
    assert (contents(b, second), b.seen()) == ({"x/a": text, "x/b": text + b"more"}, {"a": second})
    third = save(a, second, {"c": b"c"})
    assert not b.push(commit(b, second, {"d": b"d"}), second, "b")
    assert b.fetch(second) == third == git(repo.path, "rev-parse", "main")
    assert [found.id for found in b.commits(third, second)] == [third]
    assert [found.id for found in b.history(third)] == [third, second, first]
    b.reset()
    assert len(b.commits(b.fetch(first), first)) == 2
    assert (b.check(), git(repo.path, "fsck", "--strict")) == ([], "")


def test_merges_and_rewrites_by_hand(repo, a, b):
    root = save(a, None, {"old": b"old"})
    known = save(a, root, {"old": None, "new": b"new"})
    b.fetch(None)
    side = git(repo.path, "commit-tree", "-m", "Side", "-p", root, f"{root}^{{tree}}")
    merge = git(repo.path, "commit-tree", "-m", "Merge", "-p", known, "-p", side, f"{root}^{{tree}}")
    git(repo.path, "update-ref", "refs/heads/main", merge)
    assert [found.id for found in b.commits(b.fetch(known), known)] == [merge, side]
    assert contents(b, merge) == {"old": b"old"}
    git(repo.path, "update-ref", "refs/heads/main", side)
    assert b.commits(b.fetch(merge), merge) is None


def test_notes_and_marks(repo, a, b):
    git(repo.path, "config", "receive.denyNonFastForwards", "true")
    tip = save(a, None, {"a": b"a"})
    for name, data in [("a", b"1"), ("a", b"2"), ("b", b"3")]:
        a.put_note("digest", name, data)
    git(repo.path, "pack-refs", "--all")
    a.put_note("digest", "b", None)
    a.mark_seen("a", tip)
    assert b.notes("digest") == {"a": b"2"}
    beats = [a.put_heartbeat("a", data) for data in (b"first", b"second")]
    b.fetch(None)
    assert (b.heartbeat_ids(), b.heartbeats()) == ({"a": beats[1]}, {"a": (beats[1], b"second")})
    assert git(repo.path, "rev-parse", "refs/replicator/seen/a") == tip
    git(repo.path, "fsck", "--strict")


def test_a_hook_is_heard_and_a_refused_mark_is_not_fatal(repo, a):
    install_hook(repo.path, "pre-receive", "echo 'no state.db here'; exit 1")
    with pytest.raises(RemoteError, match=r"no state\.db here") as caught:
        save(a, None, {"a": b"a"}, "a")
    assert (caught.value.kind, git(repo.path, "for-each-ref")) == ("refused", "")
    install_hook(repo.path, "pre-receive", "! grep -q refs/replicator")
    assert save(a, None, {"a": b"a"}, "a") == git(repo.path, "for-each-ref", "--format=%(objectname)")


def test_of_simultaneous_pushes_exactly_one_lands(repo, a, tmp_path):
    base = save(a, None, {"a": b"a"})

    def race(number):
        with open_store(tmp_path / str(number), repo.url) as store:
            store.fetch(base)
            new = commit(store, base, {"a": b"%d" % number})
            return store.push(new, base, str(number)) and new

    with ThreadPoolExecutor(6) as pool:
        assert list(filter(None, pool.map(race, range(6)))) == [git(repo.path, "rev-parse", "main")]


@pytest.mark.parametrize("name", ["ssh", "http"])
def test_missing_and_sha256_repos(request, name, monkeypatch, failure):
    repo = request.getfixturevalue(name).new_repo("--object-format=sha256").use(monkeypatch)
    assert failure(repo.url).kind == "sha256"
    assert failure(repo.url + "x").kind == "no-repo"


def test_ssh_failures_are_told_apart(ssh, tmp_path, monkeypatch, failure):
    repo = ssh.new_repo()
    commands = {
        "auth": ssh.command(key=servers.make_key(tmp_path / "other")),
        "unknown-host-key": ssh.command(known_hosts=tmp_path / "none"),
        "unknown-host": "echo 'ssh: Could not resolve hostname nas' >&2; false",
        "unreachable": ssh.command() + f" -p {servers.free_port()}",
        "protocol": "echo Welcome; true",
    }
    for kind, command in commands.items():
        monkeypatch.setenv("GIT_SSH_COMMAND", command)
        assert failure(repo.url).kind == kind


def test_agent_ssh_command_and_instead_of_in_the_real_home(ssh, tmp_path, user, monkeypatch, push):
    repo, agent_socket = ssh.new_repo(), user / "s"
    git(user, "config", "--global", "core.sshCommand", ssh.command(key=tmp_path / "none"))
    git(user, "config", "--global", f"url.{repo.url}.insteadOf", "short:agent")
    for name, value in {"HERMES_REAL_HOME": user, "HOME": tmp_path, "SSH_AUTH_SOCK": agent_socket}.items():
        monkeypatch.setenv(name, str(value))
    with subprocess.Popen([program("ssh-agent"), "-D", "-a", agent_socket], stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            subprocess.run(["ssh-add", "-q", ssh.key], check=True)
            assert push("short:agent") == git(repo.path, "rev-parse", "main")
        finally:
            agent.kill()


@pytest.mark.parametrize(("ending", "kind"), [("sleep 30", "timeout"), ("exit", "unreachable")])
def test_a_pipe_that_hangs_or_breaks_mid_push(tmp_path, monkeypatch, failure, ending, kind):
    path = servers.bare_repo(tmp_path)
    script = f"""case "$*" in *upload-pack*) exec git upload-pack {path};; esac
        git receive-pack --advertise-refs {path}; head -c 1000 >/dev/null; {ending}"""
    (tmp_path / "ssh").write_text(script)
    monkeypatch.setenv("GIT_SSH_COMMAND", f"sh {tmp_path}/ssh")
    error = failure("localhost:agent", os.urandom(500_000), network=HASTY)
    assert (error.kind, error.transient) == (kind, True)


@pytest.mark.parametrize(("pause", "kind"), [(3, "timeout"), (0, "unreachable")])
def test_http_that_hangs_or_breaks_mid_push(http, monkeypatch, failure, pause, kind):
    def stall(request):
        if request.command == "POST":
            time.sleep(pause)
            request.close_connection = True
        return request.command == "POST"

    http.intercept = stall
    error = failure(http.new_repo().use(monkeypatch).url, os.urandom(3_000_000), network=HASTY)
    assert (error.kind, error.transient) == (kind, True)


@pytest.mark.parametrize("source", ["dotenv", "netrc", "helper", "insteadOf"])
def test_each_source_of_a_login(http, tmp_path, user, push, failure, source):
    repo = http.new_repo()
    assert failure(repo.url).kind == "auth"
    if source == "dotenv":
        (tmp_path / "home/.env").write_text(f"MINE={http.token}\n")
    elif source == "netrc":
        (user / ".netrc").write_text(f"machine 127.0.0.1 login me password {http.token}\n")
    elif source == "helper":
        git(user, "config", "--global", "credential.helper", f"!echo username=me; echo password={http.token}; true")
    else:
        git(user, "config", "--global", f"url.{http.url.replace('//', f'//me:{http.token}@')}.insteadOf", http.url)
    assert push(repo.url, network=Network(token_variable="MINE")) == git(repo.path, "rev-parse", "main")
    written = [path.read_bytes() for path in (tmp_path / "home/.replicator").rglob("*") if path.is_file()]
    assert written and http.token.encode() not in b"".join(written)


def test_where_a_token_may_go(tmp_path, monkeypatch):
    def found(url):
        return [login.source for login in logins(parse_address(url), None, Home(tmp_path), Network()) if login]

    config = GitConfig()
    monkeypatch.setenv("GH_TOKEN", "made-up")
    assert (found("https://github.com/a/b"), found("https://github.com.example/a/b")) == (["GH_TOKEN"], [])
    assert is_private("http://127.0.0.1/a", config) and not is_private("http://example.com/a", config)
    monkeypatch.setenv("http_proxy", "proxy.example:3128")
    assert not is_private("http://127.0.0.1/a", config)


def test_a_redirect_elsewhere_gets_no_token(http, tmp_path, monkeypatch, failure):
    with servers.http_server(tmp_path) as other:
        http.intercept = lambda request: request.answer(302, headers={"Location": other.url + request.path})
        assert failure(http.new_repo().use(monkeypatch).url).kind == "redirect"
        assert [login for _, _, login in other.requests] == [""]


def test_http_failures_are_told_apart(http, monkeypatch, failure):
    def unknown(*_):
        raise socket.gaierror

    repo = http.new_repo().use(monkeypatch)
    install_hook(repo.path, "update", f"echo 'saw {http.token}'; exit 1")
    assert "saw ***" in failure(repo.url).message
    headers = {"Content-Type": "text/html", "Retry-After": "3600"}
    for status, kind in {200: "login-page", 403: "denied", 503: "unreachable"}.items():
        http.intercept = lambda request, status=status: request.answer(status, b"<p>", headers)
        assert failure(repo.url).kind == kind
    assert failure(f"http://127.0.0.1:{servers.free_port()}/a").kind == "unreachable"
    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    assert failure(repo.url).kind == "unknown-host"


def test_https_through_a_proxy(http, tmp_path, monkeypatch, push):
    def relay(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    def tunnel(request):
        with socket.create_connection(secure.server_address) as far, ThreadPoolExecutor(1) as pool:
            request.answer(200)
            pool.submit(relay, far, request.connection)
            relay(request.connection, far)
        return True

    http.intercept = tunnel
    monkeypatch.setenv("HTTPS_PROXY", http.url)
    with servers.http_server(tmp_path, tls=True) as secure:
        repo = secure.new_repo().use(monkeypatch)
        assert push(repo.url) == git(repo.path, "rev-parse", "main")
        assert set(http.requests) == {("CONNECT", f"127.0.0.1:{secure.server_port}", "")}


def test_gitea_over_tls(gitea, tmp_path, monkeypatch, push, failure):
    repo = gitea.new_repo()
    assert failure(repo.url).kind == "certificate"
    repo.use(monkeypatch)
    first = push(repo.url, os.urandom(2_000_000))
    with open_store(tmp_path / "b", repo.url) as store:
        second = save(store, store.fetch(None), {"b": b"b"}, "b")
        store.put_note("digest", "b", b"1")
        store.put_note("digest", "b", b"2")
        assert (store.fetch(first), store.seen(), store.notes("digest")) == (second, {"b": second}, {"b": b"2"})
    gitea.protect(repo)
    assert failure(repo.url).kind == "protected-branch"
    assert failure(repo.url.replace("repo", "none")).kind == "no-repo"
    monkeypatch.setenv(TOKEN_VARIABLE, "wrong")
    assert failure(repo.url).kind == "auth"
    git(repo.path, "fsck", "--strict")


def test_giteas_rules_on_signed_commits_and_on_files(gitea, tmp_path, monkeypatch):
    repo = gitea.new_repo().use(monkeypatch)
    fleet, key = Fleet(tmp_path, repo.url, repo.path), servers.make_key(tmp_path / "key")
    gitea.trust(key)
    a = fleet.join("a")
    gitea.protect(repo, enable_push=True, require_signed_commits=True, protected_file_patterns="scripts/*.exe")
    a.memory = ["Likes tea"]
    said = a.run("sync", expect=1).err
    assert "unverified commit" in said and "network.signing_key" in said

    a.set(f"network: {{author: Owner <owner@example.com>, signing_key: {key}}}")
    a.write("scripts/Tool.exe", "MZ")
    assert [note["path"] for note in a.sync(expect=3)["held"]] == ["scripts/Tool.exe"]
    assert "Likes tea" in fleet.show("memories/MEMORY.md")
    assert git(repo.path, "log", "-1", "--format=%an <%ae>, %ce") == "Owner <owner@example.com>, owner@example.com"

    a.remove(".")
    a.run("restore", repo.url, "--name", "a", expect=None)
    a.memory = [*a.memory, "Plays chess"]
    a.sync()
    assert "Likes tea\n§\nPlays chess" in fleet.show("memories/MEMORY.md")
    git(repo.path, "fsck", "--strict")


def test_git_verifies_our_signature_and_a_key_never_prompts(tmp_path, push, failure):
    path, key = servers.bare_repo(tmp_path), servers.make_key(tmp_path / "key")
    signing = Network(author="me@example.com", signing_key=str(key))
    (tmp_path / "signers").write_text(f"me@example.com {(tmp_path / 'key.pub').read_text()}")
    git(path, "-c", f"gpg.ssh.allowedSignersFile={tmp_path / 'signers'}", "verify-commit", push(path, network=signing))
    subprocess.run(["ssh-keygen", "-q", "-p", "-a", "1", "-N", "locked", "-f", key], check=True, capture_output=True)
    assert failure(path, b"b", network=signing).kind == "signing"
    assert failure(path, b"b", network=Network(author="Me")).kind == "settings"


def test_an_encrypted_fleet_passes_giteas_rule_on_signed_commits(gitea, tmp_path, monkeypatch):
    repo = gitea.new_repo().use(monkeypatch)
    fleet, key = Fleet(tmp_path, repo.url, repo.path), servers.make_key(tmp_path / "signing")
    gitea.trust(key)
    gitea.protect(repo, enable_push=True, require_signed_commits=True)
    a = fleet.home("a")
    a.write(".replicator/settings.yaml", f"network: {{author: owner@example.com, signing_key: {key}}}\n")
    a.run("init", repo.url, "--name", "a", "--encrypt", "--key-file", tmp_path / "repo.key")
    a.memory = ["Likes tea"]
    assert a.sync()["commit"] and b"Likes tea" not in fleet.everything()
    assert git(repo.path, "log", "-1", "--format=%an <%ae>") == "hermes-replicator <owner@example.com>"


def test_the_branches_and_the_default_one(repo, a):
    assert a.branches().tips == {}
    tip = save(a, None, {"a": b"a"}, "a")
    git(repo.path, "branch", "-m", "main", "team/trunk")
    git(repo.path, "branch", "other", tip)
    assert a.branches() == ({"team/trunk": tip, "other": tip}, "team/trunk")
